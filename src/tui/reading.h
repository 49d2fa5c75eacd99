#ifndef TALKMAP_TUI_READING_H
#define TALKMAP_TUI_READING_H

#include <stdatomic.h>

#include "talkmap/snapshot.h"

/* What the capture hands to the screen. Steps and samples never change once made, so both threads may hold them. */

#define READING_MAX_STEPS 60

struct shared_step {
    atomic_uint holders;
    struct snapshot *snapshot; /* with zeroed counters */
};

/* In the order in which they are offered. */
enum sample_kind {
    SAMPLE_FAILING, /* an error, or no answer */
    SAMPLE_REFUSED, /* HTTP 400 to 499 */
    SAMPLE_ORDINARY,
};

/* One allocation. */
struct shared_sample {
    atomic_uint holders;
    char edge_id[SNAPSHOT_ID_SIZE];
    struct slice endpoint; /* as the graph names it */
    enum sample_kind kind;
    bool answered;
    uint64_t end_ns;
    uint64_t serial;   /* higher is newer */
    struct slice text; /* printable lines; those that aren't indented are titles */
};

/* Holds each of its steps and samples. */
struct reading {
    const char *backend;
    bool live;
    bool complete; /* the file is over */
    uint64_t start_ns;
    uint64_t end_ns;
    struct counters counters;                     /* of the whole run */
    struct shared_step *steps[READING_MAX_STEPS]; /* oldest first; a stretch with no events may have none */
    size_t step_count;
    size_t sample_count;
    struct shared_sample *samples[];
};

/* Each accepts NULL. */
void shared_step_release(struct shared_step *step);
void shared_sample_release(struct shared_sample *sample);
void reading_destroy(struct reading *reading);

#endif
