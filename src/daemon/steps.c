#include "daemon/steps.h"

#include "base/clock.h"
#include "flow/flow.h"
#include "graph/graph.h"
#include "output/metrics/metrics.h"
#include "policy/policies.h"
#include "proc/usage/meter.h"
#include "store/store.h"

/* Event time does not follow when the wall clock is set, so a request waits no longer than this for it to catch up. */
#define LONGEST_LAG_NS (2 * SECOND_NS)

static uint64_t whole_second(uint64_t time_ns)
{
    return time_ns - time_ns % SECOND_NS;
}

static void keep_increase(struct counters *counters, struct counters *before)
{
    const struct counters totals = *counters;

    counters->lost_events -= before->lost_events;
    counters->gaps -= before->gaps;
    counters->limit_count = 0;
    for (const struct limit_count *limit = totals.limits; limit < totals.limits + totals.limit_count; limit++)
        counters_hit_named(counters, limit->name, limit->count - counters_limit(before, limit->name));
    *before = totals;
}

/* If memory for the snapshot runs out, the figures stay in the graph and go into the next step. */
static void end_step(struct steps *steps, uint64_t end_ns)
{
    flow_settle_known(steps->flow, end_ns);
    struct snapshot *step = graph_snapshot(steps->graph, steps->source->backend, steps->start_ns, end_ns);

    steps->start_ns = end_ns;
    if (!step)
        return;
    graph_reset(steps->graph);
    if (steps->blind_ns)
        step->watched_ns = time_between(step->start_ns, MIN(steps->blind_ns, end_ns));
    keep_increase(&step->counters, &steps->before);
    if (steps->meter)
        meter_fill_step(steps->meter, step, store_step_is_idle(steps->store, step), clock_read_ns(CLOCK_MONOTONIC));
    metrics_add(steps->metrics, step);
    size_t task_count = 0;
    const struct task_scope *tasks = schedule_running(steps->schedule, &task_count);
    store_add_step(steps->store, step, tasks, task_count);
    roster_add_step(steps->roster, step);
    policies_add_step(steps->policies, step, steps->counters);
    snapshot_destroy(step);
}

static void plan(struct steps *steps)
{
    uint64_t second_ns = steps->begun ? whole_second(steps->start_ns) + SECOND_NS : 0;

    flow_keep_messages(steps->flow, schedule_message_limits(steps->schedule));
    flow_link_calls(steps->flow, schedule_needs_links(steps->schedule));
    flow_set_alarm(steps->flow, MIN(second_ns, schedule_due(steps->schedule)));
}

void steps_begin(struct steps *steps)
{
    plan(steps);
}

static void note_start(struct steps *steps)
{
    if (!steps->begun)
        steps->start_ns = steps->source->start_ns;
    steps->begun = true;
}

/* In a stall the kernel's buffer fills, and takes nothing more until capture goes on, which is also when the loss is
 * seen. So event time leaps over the lost stretch, and lands at about that moment. Gives where it began, or 0. */
static uint64_t find_blind_stretch(struct steps *steps, uint64_t now_ns)
{
    uint64_t earlier_ns = steps->source->earlier_ns;

    if (steps->counters->lost_events != steps->lost_events && !steps->loss_seen_ns)
        steps->loss_seen_ns = clock_read_ns(CLOCK_REALTIME);
    steps->lost_events = steps->counters->lost_events;
    if (!steps->loss_seen_ns || now_ns + SECOND_NS < steps->loss_seen_ns)
        return 0;
    steps->loss_seen_ns = 0;
    return time_between(earlier_ns, now_ns) >= SECOND_NS ? earlier_ns : 0;
}

static void end_past_steps(struct steps *steps, uint64_t now_ns)
{
    note_start(steps);
    uint64_t second_ns = whole_second(steps->start_ns) + SECOND_NS;

    steps->blind_ns = find_blind_stretch(steps, now_ns);
    if (now_ns >= second_ns)
        end_step(steps, second_ns);
    /* One step stands for a whole stretch with no events, however long. */
    if (whole_second(now_ns) > steps->start_ns)
        end_step(steps, whole_second(now_ns));
    if (steps->blind_ns && now_ns > steps->start_ns)
        end_step(steps, now_ns);
    steps->blind_ns = 0;
}

void steps_advance(struct steps *steps, uint64_t now_ns)
{
    end_past_steps(steps, now_ns);
    if (now_ns >= schedule_due(steps->schedule)) {
        flow_release_calls(steps->flow, now_ns);
        end_step(steps, MAX(now_ns, steps->start_ns + 1));
        schedule_advance(steps->schedule, now_ns);
    }
    plan(steps);
}

void steps_take_requests(struct steps *steps, uint64_t clock_ns)
{
    uint64_t now_ns = steps->source->now_ns;

    schedule_take_requests(steps->schedule, MIN(MAX(clock_ns, now_ns + 1), now_ns + LONGEST_LAG_NS));
    plan(steps);
}

void steps_finish(struct steps *steps)
{
    flow_set_alarm(steps->flow, FLOW_NO_ALARM);
    flow_settle(steps->flow);
    end_past_steps(steps, steps->source->now_ns);
    end_step(steps, MAX(steps->source->now_ns, steps->start_ns + 1));
}
