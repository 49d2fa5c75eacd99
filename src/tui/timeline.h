#ifndef TALKMAP_TUI_TIMELINE_H
#define TALKMAP_TUI_TIMELINE_H

#include "tui/view_data.h"

/* The edges and endpoints of all steps together. */
#define TIMELINE_MAX_ROWS 200000

/* The steps that `top` remembers. Live, they are the last minute's seconds. For a file they cover all of it, and
 * double in length whenever there would be too many. For one thread. */
struct timeline {
    bool live;
    struct counters *counters;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t step_ns;
    struct shared_step *steps[VIEW_DATA_MAX_STEPS + 1];
    size_t count;
};

/* `counters` outlive the timeline. */
void timeline_init(struct timeline *timeline, bool live, uint64_t start_ns, struct counters *counters);
/* Accepts a zeroed timeline. */
void timeline_destroy(struct timeline *timeline);

/* When the step that begins at `end_ns` is over. */
uint64_t timeline_due_ns(const struct timeline *timeline);

/* Takes the snapshot of the step that begins at `end_ns`, which may be NULL if memory ran out, and moves on to the
 * step that holds `now_ns`. */
void timeline_add(struct timeline *timeline, struct snapshot *snapshot, uint64_t now_ns);

/* Gives `data` a reference to each step, and their start and end. */
void timeline_share(const struct timeline *timeline, struct view_data *data);

#endif
