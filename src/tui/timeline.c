#include "tui/timeline.h"

#include <stdlib.h>

#include "base/macros.h"
#include "graph/merge.h"
#include "talkmap/time.h"

#define FIRST_FILE_STEP_NS MILLISECOND_NS

void timeline_init(struct timeline *timeline, bool live, uint64_t start_ns, struct counters *counters)
{
    *timeline = (struct timeline){
        .live = live,
        .counters = counters,
        .start_ns = start_ns,
        .end_ns = start_ns,
        .step_ns = live ? SECOND_NS : FIRST_FILE_STEP_NS,
    };
}

void timeline_destroy(struct timeline *timeline)
{
    while (timeline->count)
        shared_step_release(timeline->steps[--timeline->count]);
}

static uint64_t step_number(const struct timeline *timeline, uint64_t time_ns)
{
    return time_between(timeline->start_ns, time_ns) / timeline->step_ns;
}

uint64_t timeline_due_ns(const struct timeline *timeline)
{
    return timeline->start_ns + (step_number(timeline, timeline->end_ns) + 1) * timeline->step_ns;
}

/* Takes `snapshot`, which may be NULL. */
static void append(struct timeline *timeline, struct snapshot *snapshot)
{
    struct shared_step *step = snapshot ? malloc(sizeof *step) : NULL;

    if (!step) {
        snapshot_destroy(snapshot);
        counters_hit_limit(timeline->counters, LIMIT_TOP_WINDOW, 1);
        return;
    }
    snapshot->counters = (struct counters){0};
    atomic_init(&step->references, 1);
    step->snapshot = snapshot;
    timeline->steps[timeline->count++] = step;
}

static bool is_too_large(const struct timeline *timeline)
{
    size_t rows = 0;

    for (size_t index = 0; index < timeline->count; index++) {
        const struct snapshot *step = timeline->steps[index]->snapshot;
        for (size_t edge = 0; edge < step->edge_count; edge++)
            rows += 1 + step->edges[edge].endpoint_count;
    }
    return timeline->count > 1 && rows > TIMELINE_MAX_ROWS;
}

static void forget_before(struct timeline *timeline, uint64_t start_ns)
{
    size_t kept = 0;

    timeline->start_ns = start_ns;
    for (size_t index = 0; index < timeline->count; index++) {
        if (timeline->steps[index]->snapshot->start_ns < start_ns)
            shared_step_release(timeline->steps[index]);
        else
            timeline->steps[kept++] = timeline->steps[index];
    }
    timeline->count = kept;
}

static void slide(struct timeline *timeline)
{
    uint64_t span_ns = VIEW_DATA_MAX_STEPS * timeline->step_ns;

    if (timeline->end_ns - timeline->start_ns > span_ns)
        forget_before(timeline, timeline->end_ns - span_ns);
    while (is_too_large(timeline)) {
        forget_before(timeline, timeline->steps[1]->snapshot->start_ns);
        counters_hit_limit(timeline->counters, LIMIT_TOP_WINDOW, 1);
    }
}

static void join_last_two(struct timeline *timeline)
{
    struct shared_step *later = timeline->steps[--timeline->count];
    struct shared_step *earlier = timeline->steps[--timeline->count];
    struct merge *merge = merge_create();
    bool whole = merge && merge_add(merge, earlier->snapshot) && merge_add(merge, later->snapshot);
    struct snapshot *sum = whole ? merge_snapshot(merge) : NULL;

    if (sum)
        counters_add_limits(timeline->counters, &sum->counters);
    append(timeline, sum);
    merge_destroy(merge);
    shared_step_release(earlier);
    shared_step_release(later);
}

static void join_steps_with_same_number(struct timeline *timeline)
{
    size_t count = timeline->count;

    timeline->count = 0;
    for (size_t index = 0; index < count; index++) {
        struct shared_step *step = timeline->steps[index];
        bool joins =
            timeline->count && step_number(timeline, timeline->steps[timeline->count - 1]->snapshot->start_ns) ==
                                   step_number(timeline, step->snapshot->start_ns);
        timeline->steps[timeline->count++] = step;
        if (joins)
            join_last_two(timeline);
    }
}

static void stretch(struct timeline *timeline)
{
    join_steps_with_same_number(timeline);
    while (step_number(timeline, timeline->end_ns) >= VIEW_DATA_MAX_STEPS || is_too_large(timeline)) {
        timeline->step_ns *= 2;
        join_steps_with_same_number(timeline);
    }
}

void timeline_add(struct timeline *timeline, struct snapshot *snapshot, uint64_t now_ns)
{
    append(timeline, snapshot);
    now_ns = MAX(now_ns, timeline->end_ns);
    if (timeline->live) {
        timeline->end_ns = timeline->start_ns + step_number(timeline, now_ns) * timeline->step_ns;
        slide(timeline);
    } else {
        timeline->end_ns = now_ns;
        stretch(timeline);
    }
}

void timeline_share(const struct timeline *timeline, struct view_data *data)
{
    data->start_ns = timeline->start_ns;
    data->end_ns = timeline->end_ns;
    for (size_t index = 0; index < timeline->count; index++) {
        atomic_fetch_add(&timeline->steps[index]->references, 1);
        data->steps[data->step_count++] = timeline->steps[index];
    }
}
