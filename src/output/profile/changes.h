#ifndef TALKMAP_OUTPUT_PROFILE_CHANGES_H
#define TALKMAP_OUTPUT_PROFILE_CHANGES_H

#include "output/profile/calls.h"

/* A function, over all the paths that reach it. A stack counts once in its total, however often it recurs there. */
struct function_change {
    const struct call_label *label;
    uint64_t total[PROFILE_SIDES];
    uint64_t self[PROFILE_SIDES];
    bool grew;   /* by whichever of the two shares moved further */
    double rank; /* how far both moved, so the function that does the work comes before its callers */
};

/* The functions whose share differs between two profiles. Borrows the view. */
struct profile_changes {
    struct profile_calls *calls;
    struct function_change *rows; /* those that grew, then those that shrank */
    size_t row_count;
    size_t grown;
    size_t unchanged;
};

/* `view` has a base. NULL if memory ran out. */
struct profile_changes *profile_changes_create(const struct profile_view *view, double least_points);
/* Accepts NULL. */
void profile_changes_destroy(struct profile_changes *changes);

/* Write errors show in ferror(stream). */
void profile_changes_write_table(FILE *stream, const struct profile_changes *changes);
void profile_changes_write_json(FILE *stream, const struct profile_changes *changes);

#endif
