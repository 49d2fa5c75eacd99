#ifndef TALKMAP_RECORDER_BLOCKS_H
#define TALKMAP_RECORDER_BLOCKS_H

#include "recorder/stack_log.h"

/* Turns one thread's context switches, given in order, into weights. Every block has its two switches, but only some
 * may have a stack. */

/* Blocks are classed by duration, each class four times as long as the one before. */
#define BLOCK_CLASSES 12

/* What all threads share. */
struct block_window {
    uint64_t start_ns;           /* UINT64_MAX until it opens */
    uint64_t estimated;          /* blocks that were given the stack of one of similar length */
    uint64_t unsampled;          /* blocks with no stack at all */
    struct stack_log *stack_log; /* may be NULL */
};

/* Starts zeroed, but for `tid`. */
struct thread_blocks {
    uint32_t tid;
    bool blocked;
    uint64_t since_ns;
    struct stack_weight *sampled; /* the stack of this block, or of the switch that is about to come */
    bool typical;                 /* the filter skipped other stacks at its site, so it can stand for them */
    struct stack_weight *seen;    /* a stack read from /proc, perhaps before the block's switch was drained */
    uint64_t seen_ns;
    struct stack_weight *similar[BLOCK_CLASSES]; /* the latest typical stack of each class */
    uint64_t counted_ns;                         /* its time until then is in a block or in `running_ns` */
    uint64_t running_ns;                         /* outside blocks, and not yet taken */
};

void blocks_sample(struct thread_blocks *blocks, struct stack_weight *stack, bool typical);
/* /proc showed the thread waiting in `stack`. The reading began at `time_ns`. */
void blocks_see(struct thread_blocks *blocks, struct stack_weight *stack, uint64_t time_ns);
void blocks_leave(struct thread_blocks *blocks, bool blocked, uint64_t time_ns);
/* The thread runs again, or the window ends. A block that has no stack goes to `unsampled`. */
void blocks_resume(struct thread_blocks *blocks, struct block_window *window, struct stack_weight *unsampled,
                   uint64_t time_ns);

/* The time that it has run or been preempted since the last call. It must not be blocked at `time_ns`. */
uint64_t blocks_take_running(struct thread_blocks *blocks, const struct block_window *window, uint64_t time_ns);

/* Whether it has been blocked since before `time_ns`, in a stack that is not known. */
bool blocks_need_inspection(const struct thread_blocks *blocks, uint64_t time_ns);

#endif
