#ifndef TALKMAP_OUTPUT_DIFF_PARTS_H
#define TALKMAP_OUTPUT_DIFF_PARTS_H

#include "output/diff/diff.h"

struct diff_entry {
    const struct diff_edge *edge;
    enum diff_side_name side;
};

int diff_compare_names(struct slice one, struct slice other);

/* Fills `row->parts` with the endpoints and statements that changed. `entries` are the row's edges, of which each file
 * has some. False if memory ran out; the caller frees the parts either way. */
bool diff_parts_compare(struct diff_row *row, const struct diff_entry *entries, size_t count,
                        const double seconds[DIFF_SIDES], const struct diff_thresholds *limits);

#endif
