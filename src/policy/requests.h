#ifndef TALKMAP_POLICY_REQUESTS_H
#define TALKMAP_POLICY_REQUESTS_H

#include "policy/policy.h"
#include "proc/identity/name.h"
#include "talkmap/counters.h"
#include "talkmap/sample.h"

/* Counts each second's HTTP requests for the policies, on the capture thread, and hands the sums to another. */
struct requests;

#define REQUESTS_MAX_SERVICES 1024 /* pairs of a policy and a service in one second */
#define REQUESTS_MAX_WAITING 4096  /* sums that have not been taken */

struct request_tally {
    uint64_t requests;
    uint64_t errors; /* by `call_has_failed` */
    uint64_t answered;
    uint64_t answered_ns;
};

/* What one policy saw of one service in one second. */
struct request_sums {
    uint64_t serial; /* of the policy's entry */
    uint64_t second; /* since the epoch, at its end */
    char service[NAME_SIZE];
    /* By the target's place, and by `request_tally_place`. */
    struct request_tally tallies[TASK_TYPES][2];
};

/* For one of the two HTTP measurements. */
static inline size_t request_tally_place(enum policy_monitor monitor)
{
    return monitor == MONITOR_HTTP_AVG_RESPONSE_TIME;
}

struct request_watch {
    struct policy *policy;
    uint64_t serial;
};

/* NULL if memory ran out. */
struct requests *requests_create(void);
/* Accepts NULL. */
void requests_destroy(struct requests *requests);

/* Replaces all that is watched, from the next call on, and holds the policies. They come by rising service.
 * False if memory ran out. */
bool requests_watch(struct requests *requests, const struct request_watch *watches, size_t count);
/* The oldest sums of a second that has ended. False if there are none. */
bool requests_take(struct requests *requests, struct request_sums *sums);

/* These two are for the capture thread. The second returns how many requests were past a cap, and adds the limits
 * that patterns hit to `counters`. */
void requests_offer(struct requests *requests, const struct call_site *site, const struct call *call);
uint64_t requests_end_second(struct requests *requests, uint64_t second, struct counters *counters);

#endif
