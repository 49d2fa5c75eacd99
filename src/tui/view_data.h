#ifndef TALKMAP_TUI_VIEW_DATA_H
#define TALKMAP_TUI_VIEW_DATA_H

#include <stdatomic.h>

#include "talkmap/snapshot.h"

/* What the capture thread hands to the screen's thread. Steps and samples never change once made, so both threads
 * share them by reference count. A step is the graph of a short stretch of time. */

#define VIEW_DATA_MAX_STEPS 60

struct shared_step {
    atomic_uint references;
    struct snapshot *snapshot; /* with zeroed counters */
};

/* In the order in which they are shown. */
enum sample_kind {
    SAMPLE_FAILING, /* by `call_has_failed` */
    SAMPLE_4XX,     /* HTTP 400 to 499 */
    SAMPLE_ORDINARY,
};

/* Its slices lie in the same allocation. */
struct shared_sample {
    atomic_uint references;
    char edge_id[SNAPSHOT_ID_SIZE];
    struct slice endpoint; /* as the graph names it */
    enum sample_kind kind;
    bool answered;
    bool abandoned;
    bool refused_login;
    uint64_t end_ns;
    uint64_t serial;   /* higher is newer */
    struct slice text; /* printable lines; those that aren't indented are titles */
};

/* Holds a reference to each of its steps and samples. */
struct view_data {
    const char *backend;
    bool live;
    bool complete; /* the whole file has been read */
    uint64_t start_ns;
    uint64_t end_ns;
    struct counters counters;                       /* of the whole run */
    struct shared_step *steps[VIEW_DATA_MAX_STEPS]; /* oldest first; a stretch with no events may have none */
    size_t step_count;
    size_t sample_count;
    struct shared_sample *samples[];
};

/* Each accepts NULL. */
void shared_step_release(struct shared_step *step);
void shared_sample_release(struct shared_sample *sample);
void view_data_destroy(struct view_data *data);

#endif
