#include "recorder/blocks.h"

#include "base/macros.h"
#include "talkmap/time.h"

void blocks_sample(struct thread_blocks *blocks, struct stack_weight *stack, bool typical)
{
    /* A thread that gives a sample is running. If it was marked as blocked, the record of its waking was lost. */
    blocks->blocked = false;
    blocks->sampled = stack;
    blocks->typical = typical;
}

void blocks_see(struct thread_blocks *blocks, struct stack_weight *stack, uint64_t time_ns)
{
    blocks->seen = stack;
    blocks->seen_ns = time_ns;
}

void blocks_leave(struct thread_blocks *blocks, bool blocked, uint64_t time_ns)
{
    if (blocks->blocked || !blocked)
        blocks->sampled = NULL;
    if (blocks->seen_ns <= time_ns)
        blocks->seen = NULL;
    blocks->blocked = blocked;
    blocks->since_ns = time_ns;
}

static size_t class_of(uint64_t duration_ns)
{
    size_t class = 0;

    for (uint64_t bound = 4 * MICROSECOND_NS; duration_ns >= bound && class < BLOCK_CLASSES - 1; bound *= 4)
        class += 1;
    return class;
}

/* Tries only the same and the neighbouring classes, so that a long wait never gets the stack of a short one. */
static struct stack_weight *find_similar(const struct thread_blocks *blocks, size_t class)
{
    if (blocks->similar[class])
        return blocks->similar[class];
    if (class > 0 && blocks->similar[class - 1])
        return blocks->similar[class - 1];
    return class + 1 < BLOCK_CLASSES ? blocks->similar[class + 1] : NULL;
}

void blocks_resume(struct thread_blocks *blocks, struct block_window *window, struct stack_weight *unsampled,
                   uint64_t time_ns)
{
    bool seen = blocks->seen && blocks->seen_ns <= time_ns;
    bool blocked = blocks->blocked;
    uint64_t since_ns = blocked ? blocks->since_ns : blocks->seen_ns;
    size_t class = class_of(time_between(since_ns, time_ns));
    struct stack_weight *stack = seen ? blocks->seen : blocks->sampled;

    if (blocked && blocks->sampled && blocks->typical)
        blocks->similar[class] = blocks->sampled;
    blocks->blocked = false;
    blocks->sampled = NULL;
    if (seen)
        blocks->seen = NULL;
    if ((!blocked && !seen) || time_ns <= window->start_ns)
        return;
    if (!stack && (stack = find_similar(blocks, class))) {
        window->estimated++;
    } else if (!stack) {
        stack = unsampled;
        window->unsampled++;
    }
    stack_log_add(window->stack_log, &(struct moment){{since_ns, time_ns}, stack, blocks->tid});
    stack->count++;
    stack->amount += time_between(MAX(since_ns, window->start_ns), time_ns);
    blocks->running_ns += time_between(MAX(blocks->counted_ns, window->start_ns), since_ns);
    blocks->counted_ns = time_ns;
}

uint64_t blocks_take_running(struct thread_blocks *blocks, const struct block_window *window, uint64_t time_ns)
{
    uint64_t running_ns = blocks->running_ns + time_between(MAX(blocks->counted_ns, window->start_ns), time_ns);

    blocks->running_ns = 0;
    blocks->counted_ns = MAX(blocks->counted_ns, time_ns);
    return running_ns;
}

bool blocks_need_inspection(const struct thread_blocks *blocks, uint64_t time_ns)
{
    return blocks->blocked && !blocks->sampled && !blocks->seen && blocks->since_ns < time_ns;
}
