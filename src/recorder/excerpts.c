/* What a recording gives to the one who follows it. */
#include "recorder/internal.h"

static uint64_t to_monotonic(const struct recorder *recorder, uint64_t time_ns)
{
    return time_between(profile_read_facts(recorder->profile)->start_ns, time_ns + recorder->window.start_ns);
}

bool recorder_has_reached(const struct recorder *recorder, uint64_t time_ns)
{
    return to_monotonic(recorder, time_ns) <= recorder->drained_ns;
}

struct excerpt recorder_cut(struct recorder *recorder, uint32_t tid, struct time_range *ranges, size_t count)
{
    const struct thread *thread = threads_find(recorder, tid);
    struct moment ongoing = {.tid = tid};

    for (struct time_range *range = ranges; range < ranges + count; range++)
        *range = (struct time_range){to_monotonic(recorder, range->start_ns), to_monotonic(recorder, range->end_ns)};
    if (thread && thread->blocks.blocked) {
        ongoing.range = (struct time_range){thread->blocks.since_ns, recorder->drained_ns};
        ongoing.stack = thread->blocks.seen ? thread->blocks.seen : thread->blocks.sampled;
    }
    return stack_log_cut(recorder->window.stack_log, tid, ranges, count, ongoing.range.end_ns ? &ongoing : NULL);
}

void recorder_name_excerpt(struct recorder *recorder, uint32_t pid, const struct excerpt *excerpt,
                           struct profile *profile)
{
    const struct target *target = recorder_find_target(recorder, pid);
    struct stack_owner owner = {.pid = pid, .unsampled.amount = excerpt->stackless_ns};

    stack_table_name(excerpt->shares, excerpt->count, recorder->symbols, profile);
    if (target)
        memcpy(owner.name, target->program->owner.name, sizeof owner.name);
    stack_table_flush_owner(&owner, profile);
}

bool recorder_has_process(struct recorder *recorder, uint32_t pid)
{
    return recorder_find_target(recorder, pid) != NULL;
}
