#ifndef TALKMAP_OUTPUT_PROFILE_CALLS_H
#define TALKMAP_OUTPUT_PROFILE_CALLS_H

#include "output/profile/format.h"

/* A view's stacks as rows of labels, with the process first, sorted and with equal rows merged. All that is below one
 * call is then in adjacent rows, so the call tree can be walked without being built. */

enum profile_side {
    PROFILE_OLD, /* all zeros, unless the view has a base */
    PROFILE_NEW,
    PROFILE_SIDES,
};

struct call_label {
    struct slice name; /* untrusted, and never empty */
    bool kernel;
    uint32_t line; /* this and `file` are empty unless the calls are `by_line` */
    struct slice file;
};

struct call_row {
    uint32_t *labels; /* root first */
    size_t depth;
    uint64_t weights[PROFILE_SIDES]; /* not both 0 */
};

/* Borrows the view and its profiles. */
struct profile_calls {
    const struct profile_view *view;
    size_t column; /* that the weights are from */
    enum profile_unit unit;
    bool by_line;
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

/* A function's frames make one call, or with `by_line` one for each file and line. NULL if memory ran out. */
struct profile_calls *profile_calls_create(const struct profile_view *view, bool by_line);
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

/* Calls narrower than `width` are left out. `count` and `depth` describe those that remain. */
struct call_floor {
    double width; /* 0 if none is left out */
    size_t count;
    size_t depth;
};

/* Raises the width until at most `most` calls remain. `most` must be over PROFILE_MAX_DEPTH + 1. */
struct call_floor profile_calls_floor(const struct profile_calls *calls, size_t most);

#endif
