#ifndef TALKMAP_OUTPUT_DIFF_JUDGE_H
#define TALKMAP_OUTPUT_DIFF_JUDGE_H

#include "output/diff/diff.h"

/* Tells a change of figures from noise, alike for edges, endpoints and statements. */

/* Means add up exactly; percentiles don't, so a side that is given calls twice has none. */
void judge_add_calls(struct diff_side *side, const struct diff_counts *counts, const double latency_ms[DIFF_LATENCIES]);

/* Fills in the row's `values` and `changed`, and says whether it differs. A row with one side always does. */
bool judge_row(struct diff_row *row, const double seconds[DIFF_SIDES], const struct diff_thresholds *limits);

#endif
