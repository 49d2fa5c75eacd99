#ifndef TALKMAP_OUTPUT_METRICS_METRICS_H
#define TALKMAP_OUTPUT_METRICS_METRICS_H

#include <stdio.h>

#include "talkmap/snapshot.h"

/* Running totals of the graph for Prometheus, by the services of caller and callee. One thread adds while any number
 * write: a writer holds the lock only to copy the totals, never while it formats or waits for its stream.
 *
 * A whole scrape is `metrics_write`, `metrics_write_cost`, then the caller's own figures through prometheus.h. */
struct metrics;

/* NULL if memory ran out. */
struct metrics *metrics_create(void);
/* Accepts NULL. */
void metrics_destroy(struct metrics *metrics);

/* Adds one step, which it borrows. The step's figures and `counters` are its increase, not totals so far. Steps
 * come in order of time. It cannot fail: what finds no room goes to `other`. */
void metrics_add(struct metrics *metrics, const struct snapshot *step);

/* Writes the graph's figures and the capture's losses. False if memory ran out; write errors show in ferror(stream). */
bool metrics_write(struct metrics *metrics, FILE *stream);

/* Writes this process's version, CPU time and memory. For any thread. */
void metrics_write_cost(FILE *stream);

#endif
