#ifndef TALKMAP_TASK_COMMON_HUNT_H
#define TALKMAP_TASK_COMMON_HUNT_H

#include "base/list.h"
#include "sample/trace_id.h"
#include "talkmap/time.h"
#include "talkmap/trace.h"

/* What a TRACE task looks for, and what the capture thread has found for the thread that records. */
struct hunt;

#define HUNT_ENDPOINT_SIZE 256
#define HUNT_MAX_TRACES 1000
#define HUNT_MAX_REQUESTS 4 /* of one trace, whose stacks are kept */
#define HUNT_ID_SIZE 17

struct hunt_options {
    char endpoint[HUNT_ENDPOINT_SIZE]; /* empty for all */
    uint64_t min_duration_ns;
    uint64_t dump_period_ns;
    uint32_t max_traces;
};

/* A slow request. One block. */
struct catch
{
    struct list link;
    char trace_id[TRACE_ID_SIZE + 1];
    char span_id[HUNT_ID_SIZE];
    uint32_t pid;
    uint32_t tid;
    bool own_thread;
    struct time_range whole;
    size_t alone_count;
    struct time_range alone[]; /* when none of its calls was under way */
};

/* NULL if memory ran out. */
struct hunt *hunt_create(const struct hunt_options *options);
/* Accepts NULL. */
void hunt_destroy(struct hunt *hunt);

/* For the capture thread. */
bool hunt_wants(const struct hunt *hunt, const struct call *call);
/* Takes the spans that have the bit `audience`, and marks them `profiled`. False if it has enough traces. */
bool hunt_take(struct hunt *hunt, struct trace *trace, uint32_t audience);
/* The trace is in the store's queue, so its catches may be collected. */
void hunt_publish(struct hunt *hunt);

/* For the thread that records. Moves the new catches to the end of `catches`, for the caller to free. True if there
 * will be no more. */
bool hunt_collect(struct hunt *hunt, struct list *catches);

#endif
