#ifndef TALKMAP_SAMPLE_RATE_H
#define TALKMAP_SAMPLE_RATE_H

#include "sample/rules/rules.h"

/* How many pairs of a rule and an edge may give samples within one second. */
#define RATE_MAX_ENTRIES 16384

/* Holds each rule to its `max_per_second` on each edge. */
struct rate;

/* NULL if memory ran out. `counters` outlives it. */
struct rate *rate_create(struct counters *counters);
/* Accepts NULL. */
void rate_destroy(struct rate *rate);

/* Whether one more sample is allowed. A refusal counts as the limit `samples_per_second`, or as `sampled_edges` if
 * the table is full. */
bool rate_admit(struct rate *rate, const struct rule *rule, const char *edge_id, uint64_t time_ns);

#endif
