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

/* How perf takes the stacks of one kind of profile. */
struct perf_source {
    uint64_t config; /* a software event */
    bool timed;      /* a stack for each period of CPU time, by a second event unless `config` is that clock */
    bool switches;   /* context switches are recorded too, to time each block */
    bool faults;     /* the stacks are of page faults */
    size_t ring_bytes;
    size_t wakeups;     /* the reader is woken when 1/wakeups of a ring has filled */
    size_t stack_bytes; /* to copy; with the call chain and the registers it must fit a record's 16-bit size */
    uint64_t tick_ns; /* the longest that a record waits, since mappings and names must be read while a process runs */
};

/* By `enum profile_kind`, up to PROFILE_HEAP. */
extern const struct perf_source PERF_SOURCES[];

struct perf_events_options {
    const struct perf_source *source;
    uint64_t period_ns; /* if it is timed */
    bool user_only;
    struct blocks_bpf *probes; /* may be NULL */
};

struct perf_events_totals {
    uint64_t counted; /* by the source's `config`: nanoseconds of CPU, context switches or faults */
    uint64_t lost_records;
};

typedef void record_taker(void *context, const struct record *record);

/* 0 if this process may open such events on itself, else an errno. It records nothing. */
int perf_events_try(bool user_only);
/* Whether that found a kernel on which only on-CPU profiles work. */
bool perf_events_are_old(void);

struct perf_events *perf_events_open(const struct perf_events_options *options, struct error *error);
/* Accepts NULL. */
void perf_events_close(struct perf_events *events);

/* Runs a BPF program, which must return 1, for each stack that is taken from now on. A thread that has inherited its
 * timer already goes without it. */
void perf_events_hook(struct perf_events *events, int program);

/* How many more threads can be followed on every CPU. */
size_t perf_events_room(const struct perf_events *events);
/* Starts to record a thread; if `by_affinity`, only on the CPUs that it may use. 0 or an errno: EMFILE at the cap. */
int perf_events_follow(struct perf_events *events, uint32_t tid, bool by_affinity);

/* Fills in what is readable when a ring wants draining, and returns how many. */
size_t perf_events_watch(const struct perf_events *events, struct pollfd watched[PERF_EVENTS_MAX_CPUS]);
/* Gives the records of all rings in the order of time, up to `until_ns`, which must have passed. */
void perf_events_drain(struct perf_events *events, uint64_t until_ns, record_taker *take, void *context);

/* Ends the recording. The rings can still be drained. */
struct perf_events_totals perf_events_stop(struct perf_events *events);

#endif
