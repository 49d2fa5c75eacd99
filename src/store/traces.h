#ifndef TALKMAP_STORE_TRACES_H
#define TALKMAP_STORE_TRACES_H

#include "profile/profile.h"
#include "store/store.h"
#include "talkmap/trace.h"

/* Traces in the store. Each row is one tree, and several may have one id. */

struct stored_trace {
    uint64_t number;      /* given by the store: from 1, rising, never used again */
    struct slice summary; /* JSON objects, with no newline */
    struct slice json;
};

/* Queues it as a sample is, and gives its id to those samples of its selected calls that have none. */
void store_add_trace(struct store *store, const struct trace *trace, const struct stored_trace *texts,
                     const char *const *task_ids, size_t task_count);

/* A filter that is NULL or 0 lets all through. */
struct trace_query {
    const char *trace_id; /* with this each has its `json`, and else its `summary` */
    uint64_t number;
    const char *task_id;
    const char *service; /* of either end of any call */
    const char *edge_id;
    uint64_t from_ns;
    uint64_t to_ns;     /* not included */
    const char *cursor; /* an earlier answer's `next` */
    bool as_stored;     /* those with a number above `after`, the lowest first, in place of the newest first */
    uint64_t after;
    size_t limit; /* 0, or more than STORE_MAX_SAMPLES, means that many */
    /* It borrows the trace, and must not call the store. */
    void (*on_trace)(void *listener, const struct stored_trace *trace);
    void *listener;
};

struct trace_page {
    char next[STORE_CURSOR_SIZE]; /* empty on the last page */
    uint64_t last_number;         /* the greatest that is stored, whatever the filters */
};

bool store_read_traces(struct store *store, const struct trace_query *query, struct trace_page *page,
                       struct error *error);

struct span_name {
    const char *trace_id;
    const char *span_id;
};

/* As those of store/profiles.h, these wait for the disk. A profile is deleted with its trace, and is not kept if that
 * is gone. `profiles` are the one without the time of the span's children, and then the one with it. */
bool store_put_span_profiles(struct store *store, struct span_name span, struct profile *const profiles[2],
                             struct error *error);
/* `*profile` is NULL if the span has none; else the caller frees it. */
bool store_read_span_profile(struct store *store, struct span_name span, bool with_children, struct profile **profile,
                             struct error *error);

#endif
