#ifndef TALKMAP_DAEMON_STEPS_H
#define TALKMAP_DAEMON_STEPS_H

#include "capture/source.h"
#include "task/network/schedule.h"

/* Cuts the graph into steps, at each whole second of event time and wherever a task begins or ends, and hands each to
 * the metrics, the store, the roster and the policies. For the capture thread. The caller fills the pointers; the
 * rest starts zeroed. */
struct steps {
    struct flow *flow;
    struct graph *graph;
    const struct source *source;
    struct metrics *metrics;
    struct store *store;
    struct schedule *schedule;
    struct roster *roster; /* these three may be NULL */
    struct meter *meter;
    struct policies *policies;
    struct counters *counters; /* the totals of the capture */

    bool begun;
    uint64_t start_ns;      /* of the step that the graph holds */
    struct counters before; /* the totals then */
    uint64_t lost_events;   /* the total at the last alarm */
    uint64_t loss_seen_ns;  /* by the wall clock, until event time has caught up with it; else 0 */
    uint64_t blind_ns;      /* where a stretch begins whose events were lost, while its steps are cut; else 0 */
};

/* Sets the flow's first alarm. */
void steps_begin(struct steps *steps);
/* For the flow's alarm. */
void steps_advance(struct steps *steps, uint64_t now_ns);
/* Takes the schedule's new requests, which apply once event time has reached `clock_ns`, the wall clock. */
void steps_take_requests(struct steps *steps, uint64_t clock_ns);
/* Ends the last step, after the source has finished. `start_ns` is then the end of all. */
void steps_finish(struct steps *steps);

#endif
