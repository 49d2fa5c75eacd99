#ifndef TALKMAP_TASK_NETWORK_RUNS_H
#define TALKMAP_TASK_NETWORK_RUNS_H

#include "task/network/sampling.h"
#include "task/tasks.h"

/* Where the other threads meet the capture thread. They place orders in slots; it begins and ends each at a point of
 * event time, samples for it in between, and hands back the steps. No thread holds its lock while it waits for
 * anything, and a call takes no lock. */
struct runs;

#define RUNS_MAX_STEPS 64 /* waiting to be collected; a further one counts as the limit `task_queue` */

struct run_order {
    char id[TASK_ID_SIZE];
    struct rules *rules;
    struct target target;
    uint64_t start_ns;    /* 0: at once */
    uint64_t end_ns;      /* 0: after `duration_ns` */
    uint64_t duration_ns; /* 0: when it is stopped */
};

enum run_phase {
    RUN_FREE,
    RUN_WAITING,
    RUN_ON,
    RUN_OVER,
};

struct run_status {
    enum run_phase phase;
    uint64_t began_ns; /* 0 if it never began */
    uint64_t ended_ns;
    bool out_of_memory; /* why it could not begin */
};

/* What has happened since the last one. A run that is over has all its steps in this report or an earlier one. */
struct run_report {
    struct run_status runs[TASKS_MAX_ACTIVE];
    struct run_step {
        struct snapshot *snapshot; /* the collector frees it */
        uint32_t slots;            /* a bit for each run that it belongs to */
    } steps[RUNS_MAX_STEPS];
    size_t step_count;
};

/* Takes over `rules`, the daemon's own, which may be NULL; also when it fails. `context` outlives it. */
struct runs *runs_create(struct sampling_context *context, struct rules *rules, struct error *error);
/* Accepts NULL. */
void runs_destroy(struct runs *runs);

/* For any thread but the one that captures. */

/* Fills a free slot, and takes over the order's rules. */
void runs_place(struct runs *runs, size_t slot, const struct run_order *order);
/* Asks for the run's end, once all that has happened until now is taken in. */
void runs_stop(struct runs *runs, size_t slot);
/* Waits until the run `id` has reached `phase` or left its slot. False if capture is over or doesn't answer. */
bool runs_await(struct runs *runs, size_t slot, const char *id, enum run_phase phase);
/* Waits until there is something to collect. False once capture is over. */
bool runs_await_news(struct runs *runs);
/* Frees the slots that it reports as over. */
void runs_collect(struct runs *runs, struct run_report *report);
/* Takes over the daemon's new rules, and waits until they are in use. For one thread. */
bool runs_replace_rules(struct runs *runs, struct rules *rules, struct error *error);

/* For the capture thread. */

/* Readable while `runs_have_orders`. */
int runs_descriptor(const struct runs *runs);
bool runs_have_orders(const struct runs *runs);
/* Reads the orders; "at once" means `present_ns`. The limits and the due time may change. */
void runs_review(struct runs *runs, uint64_t present_ns);
struct message_limits runs_message_limits(const struct runs *runs);
/* When `runs_switch` is next needed, or UINT64_MAX. */
uint64_t runs_due(const struct runs *runs);
/* Begins and ends what is due. A step must have ended just before. */
void runs_switch(struct runs *runs, uint64_t now_ns);
void runs_offer(struct runs *runs, const struct call_site *site, const struct call *call);
/* Takes over `step`. */
void runs_add_step(struct runs *runs, struct snapshot *step);
/* Capture is over: every wait ends. What is on stays so. */
void runs_close(struct runs *runs);

#endif
