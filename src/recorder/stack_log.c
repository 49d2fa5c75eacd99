#include "recorder/stack_log.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/macros.h"

struct stack_log {
    uint64_t added;
    uint64_t overwritten_ns; /* the latest end of a moment that is gone */
    size_t share_count;
    struct moment moments[STACK_LOG_MAX_MOMENTS];
};

/* An excerpt in the making. A sample's share has no amount yet. */
struct cut {
    const struct time_range *range; /* the first that the next moment may be in */
    const struct time_range *end;
    struct excerpt excerpt;
    size_t capacity;
    uint64_t blocked_ns;
    uint64_t samples;
};

struct stack_log *stack_log_create(void)
{
    return calloc(1, sizeof(struct stack_log));
}

void stack_log_destroy(struct stack_log *log)
{
    free(log);
}

void stack_log_add(struct stack_log *log, const struct moment *moment)
{
    if (!log)
        return;
    struct moment *place = &log->moments[log->added++ % STACK_LOG_MAX_MOMENTS];
    log->overwritten_ns = MAX(log->overwritten_ns, place->range.end_ns);
    *place = *moment;
}

static void take_moment(struct cut *cut, const struct moment *moment)
{
    struct time_range time = moment->range;
    struct excerpt *excerpt = &cut->excerpt;
    uint64_t inside_ns = 0;

    while (cut->range < cut->end && cut->range->end_ns <= time.start_ns)
        cut->range++;
    if (cut->range == cut->end || cut->range->start_ns >= time.end_ns)
        return;
    for (const struct time_range *range = cut->range; range < cut->end && range->start_ns < time.end_ns; range++)
        inside_ns += time_between(MAX(range->start_ns, time.start_ns), MIN(range->end_ns, time.end_ns));
    cut->blocked_ns += inside_ns;
    if (!moment->stack || !moment->stack->in_table ||
        !array_reserve(&excerpt->shares, &cut->capacity, excerpt->count + 1, sizeof *excerpt->shares))
        return;
    cut->samples += !inside_ns;
    excerpt->shares[excerpt->count++] = (struct stack_share){moment->stack, 1, inside_ns};
}

static int compare_stacks(const void *left, const void *right)
{
    return COMPARE((uintptr_t)((const struct stack_share *)left)->stack,
                   (uintptr_t)((const struct stack_share *)right)->stack);
}

static void join_equal_stacks(struct excerpt *excerpt, size_t most)
{
    struct stack_share *shares = excerpt->shares;
    size_t count = 0;

    qsort(shares, excerpt->count, sizeof *shares, compare_stacks);
    for (const struct stack_share *share = shares; share < shares + excerpt->count; share++) {
        if (count && shares[count - 1].stack == share->stack) {
            shares[count - 1].count += share->count;
            shares[count - 1].amount += share->amount;
        } else if (count < most) {
            shares[count++] = *share;
        } else {
            excerpt->is_late = true;
            continue;
        }
        excerpt->stackless_ns -= MIN(excerpt->stackless_ns, share->amount);
    }
    struct stack_share *fitted = reallocarray(shares, count + 1, sizeof *shares);
    excerpt->shares = fitted ? fitted : shares;
    excerpt->count = count;
}

struct excerpt stack_log_cut(struct stack_log *log, uint32_t tid, const struct time_range *ranges, size_t range_count,
                             const struct moment *ongoing)
{
    struct cut cut = {.range = ranges, .end = ranges + range_count};
    struct excerpt *excerpt = &cut.excerpt;
    uint64_t forgotten_ns = 0;

    for (const struct time_range *range = ranges; range < cut.end; range++) {
        excerpt->stackless_ns += time_between(range->start_ns, range->end_ns);
        forgotten_ns += time_between(range->start_ns, MIN(range->end_ns, log->overwritten_ns));
    }
    excerpt->is_late = forgotten_ns > 0;
    for (uint64_t index = log->added - MIN(log->added, STACK_LOG_MAX_MOMENTS); index < log->added; index++) {
        if (log->moments[index % STACK_LOG_MAX_MOMENTS].tid == tid)
            take_moment(&cut, &log->moments[index % STACK_LOG_MAX_MOMENTS]);
    }
    if (ongoing)
        take_moment(&cut, ongoing);
    uint64_t running_ns = time_between(cut.blocked_ns + forgotten_ns, excerpt->stackless_ns);
    for (size_t index = 0; cut.samples && index < excerpt->count; index++)
        excerpt->shares[index].amount += excerpt->shares[index].amount ? 0 : running_ns / cut.samples;
    if (excerpt->count)
        join_equal_stacks(excerpt, STACK_LOG_MAX_SHARES - log->share_count);
    if (excerpt->stackless_ns < cut.samples) /* what the division left */
        excerpt->stackless_ns = 0;
    log->share_count += excerpt->count;
    return *excerpt;
}
