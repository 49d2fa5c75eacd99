#ifndef TALKMAP_PROC_USAGE_METER_H
#define TALKMAP_PROC_USAGE_METER_H

#include "talkmap/snapshot.h"
#include "talkmap/time.h"

/* Measures the CPU time and resident memory of the nodes' processes, from the first step that lists a pid until that
 * process ends, whether or not its node is in the steps between. For one thread. */
struct meter;

#define METER_MAX_PROCESSES 4096
/* CPU time of one node that is reason enough to store a step. */
#define METER_NOTABLE_CPU_NS (50 * MILLISECOND_NS)

/* NULL if memory ran out. */
struct meter *meter_create(void);
/* Accepts NULL. */
void meter_destroy(struct meter *meter);

/* Fills in the step's usage, reading for at most a few milliseconds. `now_ns` is the monotonic clock. CPU time is given
 * once, and while the steps are `idle` it is held back until some node's usage is notable. */
void meter_fill_step(struct meter *meter, struct snapshot *step, bool idle, uint64_t now_ns);

#endif
