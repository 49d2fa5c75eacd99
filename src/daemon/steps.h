#ifndef TALKMAP_DAEMON_STEPS_H
#define TALKMAP_DAEMON_STEPS_H

#include "capture/source.h"
#include "task/network/runs.h"

/* Cuts the graph into steps, at each whole second of event time and wherever a task begins or ends, and hands each to
 * the metrics, the store, the policies and the runs. For the capture thread. The caller fills the pointers; the rest
 * starts zeroed.
 */
struct steps {
    struct flow *flow;
    struct graph *graph;
    const struct source *source;
    struct metrics *metrics;
    struct store *store;
    struct runs *runs;
    struct roster *roster; /* these two may be NULL */
    struct policies *policies;
    struct counters *counters; /* the totals of the capture */

    bool begun;
    uint64_t start_ns;      /* of the step that the graph holds */
    struct counters before; /* the totals then */
};

/* Sets the flow's first alarm. */
void steps_begin(struct steps *steps);
/* For the flow's alarm. */
void steps_advance(struct steps *steps, uint64_t now_ns);
/* Passes new orders on, to take effect once all before `clock_ns`, the wall clock, has been taken in. */
void steps_take_orders(struct steps *steps, uint64_t clock_ns);
/* Ends the last step, after the source has finished. `start_ns` is then the end of all. */
void steps_finish(struct steps *steps);

#endif
