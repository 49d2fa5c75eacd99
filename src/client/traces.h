#ifndef TALKMAP_CLIENT_TRACES_H
#define TALKMAP_CLIENT_TRACES_H

#include "client/client.h"
#include "talkmap/trace.h"

/* Reads a daemon's traces, in the order in which it stored them. Zero what is not needed. */
struct trace_feed {
    struct client *client;
    bool (*on_trace)(void *listener, const struct trace *trace); /* false: no more are wanted */
    void *listener;
    uint64_t from_ns;
    uint64_t to_ns;
    const char *task_id;

    uint64_t after; /* the number of the last that was given or skipped */
    bool satisfied; /* `on_trace` has said so */
};

/* Skips all that the daemon has by now. */
bool trace_feed_skip(struct trace_feed *feed, struct error *error);
/* Gives the rest of what it has by now. */
bool trace_feed_read(struct trace_feed *feed, struct error *error);

#endif
