#ifndef TALKMAP_RECORDER_PERF_EVENTS_H
#define TALKMAP_RECORDER_PERF_EVENTS_H

#include <poll.h>

#include "profile/profile.h"
#include "recorder/perf/probes.h"
#include "recorder/perf/records.h"

/* A recording's perf events, one for each thread and CPU, and the ring of each CPU. The kernel hands a thread's events
 * down to the threads that it starts, at no cost in descriptors, and never to another process. */
struct perf_events;

#define PERF_EVENTS_MAX_DESCRIPTORS 16384
#define PERF_EVENTS_MAX_CPUS 1024

struct perf_events_options {
    enum profile_kind kind;
    uint64_t period_ns; /* on-CPU */
    bool user_only;
    struct block_probes *probes; /* may be NULL */
};

struct perf_events_totals {
    uint64_t counted; /* nanoseconds of CPU, or context switches */
    uint64_t lost_records;
};

typedef void record_taker(void *context, const struct record *record);

/* 0 if this process may open such events on itself, else an errno. It records nothing. */
int perf_events_try(bool user_only);

struct perf_events *perf_events_open(const struct perf_events_options *options, struct error *error);
/* Accepts NULL. */
void perf_events_close(struct perf_events *events);

/* How many more threads can be followed on every CPU. */
size_t perf_events_room(const struct perf_events *events);
/* Starts to record a thread; if `sparing`, only on the CPUs that it may use now. 0 or an errno: EMFILE at the cap. */
int perf_events_follow(struct perf_events *events, uint32_t tid, bool sparing);

/* Fills in what is readable when a ring wants draining, and returns how many. */
size_t perf_events_watch(const struct perf_events *events, struct pollfd watched[PERF_EVENTS_MAX_CPUS]);
/* Gives the records of all rings in the order of time, up to `until_ns`, which must have passed. */
void perf_events_drain(struct perf_events *events, uint64_t until_ns, record_taker *take, void *context);

/* Ends the recording. The rings can still be drained. */
struct perf_events_totals perf_events_stop(struct perf_events *events);

#endif
