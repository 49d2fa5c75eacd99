#ifndef TALKMAP_RECORDER_STACK_LOG_H
#define TALKMAP_RECORDER_STACK_LOG_H

#include "recorder/stack_table.h"
#include "talkmap/time.h"

/* When each thread was in which stack, for the latest part of a recording of wall time. Times are monotonic. */
struct stack_log;

#define STACK_LOG_MAX_MOMENTS ((size_t)1 << 18)
#define STACK_LOG_MAX_SHARES ((size_t)1 << 18) /* in all its excerpts */

struct moment {
    struct time_range range; /* of a block; a sample of a running thread has no length */
    const struct stack_weight *stack;
    uint32_t tid;
};

/* How much of a thread's time in some ranges each stack has. */
struct excerpt {
    struct stack_share *shares; /* the caller frees them */
    size_t count;
    uint64_t stackless_ns; /* the rest of that time */
    bool is_late;          /* some of it had been overwritten, or found no room */
};

/* NULL if memory ran out. */
struct stack_log *stack_log_create(void);
/* Accepts NULL. */
void stack_log_destroy(struct stack_log *log);

/* Overwrites the oldest once it is full. A thread's moments must come in order. Accepts a NULL log. */
void stack_log_add(struct stack_log *log, const struct moment *moment);

/* `ranges` are in order, and apart. Each block has its own time there. The thread's other time is shared among its
 * samples there. `ongoing` is the block that it is still in, or NULL. */
struct excerpt stack_log_cut(struct stack_log *log, uint32_t tid, const struct time_range *ranges, size_t range_count,
                             const struct moment *ongoing);

#endif
