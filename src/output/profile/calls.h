#ifndef TALKMAP_OUTPUT_PROFILE_CALLS_H
#define TALKMAP_OUTPUT_PROFILE_CALLS_H

#include "output/profile/format.h"

/* A view's stacks by name alone, with the process as their root, sorted and merged. The calls below any call are then
 * a run of rows, so the tree is walked without being built. */

enum profile_side {
    PROFILE_OLD, /* all zeros, unless the view has a base */
    PROFILE_NEW,
    PROFILE_SIDES,
};

struct call_label {
    struct slice name; /* untrusted, and never empty */
    bool kernel;
};

struct call_row {
    uint32_t *labels; /* root first */
    size_t depth;
    uint64_t weights[PROFILE_SIDES]; /* not both 0 */
};

/* Borrows the view and its profiles. */
struct profile_calls {
    const struct profile_view *view;
    enum profile_weight by; /* never the default */
    struct call_label *labels;
    size_t label_count;
    struct call_row *rows;
    size_t row_count;
    uint64_t totals[PROFILE_SIDES];
    const struct call_label *old_root; /* set by `profile_calls_join_roots` */
    uint32_t *numbers;                 /* private */
};

/* A function as reached by one path. */
struct profile_call {
    const struct call_label *label; /* NULL for the root above all processes */
    size_t depth;                   /* 0 for that root */
    size_t first_row;
    size_t end_row;
    uint64_t total[PROFILE_SIDES];
    uint64_t self[PROFILE_SIDES];
};

/* NULL if memory ran out. */
struct profile_calls *profile_calls_create(const struct profile_view *view);
/* Accepts NULL. */
void profile_calls_destroy(struct profile_calls *calls);

/* If each side is one process, and they differ in name as `app-1.0` and `app-1.1` do, gives both the new name. */
void profile_calls_join_roots(struct profile_calls *calls);

struct profile_call profile_calls_root(const struct profile_calls *calls);
/* Steps through the callees of `parent`, by name. `child` starts zeroed. */
bool profile_calls_next(const struct profile_calls *calls, const struct profile_call *parent,
                        struct profile_call *child);

/* From 0 to 1. */
double profile_calls_share(const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES],
                           enum profile_side side);
/* The new share less the old, in percentage points. */
double profile_calls_change(const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES]);
/* Its share; in a comparison, the mean of both, so that what vanished has a width too. */
double profile_calls_width(const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES]);

/* The calls that are at least `width` wide. */
struct call_floor {
    double width; /* 0 if that is all of them */
    size_t count;
    size_t depth;
};

/* A low floor that leaves at most `most` calls, which must be over PROFILE_MAX_DEPTH + 1. */
struct call_floor profile_calls_floor(const struct profile_calls *calls, size_t most);

#endif
