#ifndef TALKMAP_OUTPUT_DIFF_CALLS_OUT_H
#define TALKMAP_OUTPUT_DIFF_CALLS_OUT_H

#include "output/diff/parts.h"

/* Fills `row->calls_out` with the changes in what its endpoints call. The arguments are as for `diff_parts_compare`. */
bool diff_calls_out_compare(struct diff_row *row, const struct diff_entry *entries, size_t count,
                            const struct diff_thresholds *limits);

#endif
