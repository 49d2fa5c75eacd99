#ifndef TALKMAP_TRACE_LINKER_H
#define TALKMAP_TRACE_LINKER_H

#include "talkmap/activity.h"
#include "talkmap/counters.h"
#include "talkmap/protocol.h"
#include "talkmap/trace.h"

/* Finds the request behind each call, and hands over the trees in which a call was selected. For one thread. */
struct linker;
struct graph;
struct graph_edge;

/* What the linker knows of one connection. */
struct line;

struct linker_options {
    struct graph *graph; /* the pointers outlive the linker */
    struct counters *counters;
    bool counts_calls; /* in the graph: what each endpoint calls, and where failures begin */
    uint64_t request_timeout_ns;
    /* Redacts a call that has no messages. The result lasts until it is next called. Both are NULL if nothing is ever
     * selected. */
    struct sample (*redact)(void *listener, const struct call *call);
    void (*on_trace)(void *listener, struct trace *trace);
    void *listener;
};

/* NULL if memory ran out. */
struct linker *linker_create(const struct linker_options *options);
/* Every line must have been closed. What is unfinished is dropped. Accepts NULL. */
void linker_destroy(struct linker *linker);

/* The source tells what threads do. Without that, each process is taken for one thread that reads what arrives. */
void linker_expect_activity(struct linker *linker);

/* Selects the call that `line_add_call` gets next, for the users whose bits are in `audience`. `sample`, which may be
 * NULL, gives the span its messages and its query. */
void linker_select(struct linker *linker, uint32_t audience, const struct sample *sample);

/* Finishes the traces that can gain nothing more. */
void linker_advance(struct linker *linker, uint64_t now_ns);
/* Finishes them all. */
void linker_flush(struct linker *linker);

void linker_add_connect(struct linker *linker, const struct activity *activity);

/* `conversation` lasts until the line is closed, and may change meanwhile. NULL at the cap on memory. */
struct line *line_open(struct linker *linker, const struct conversation *conversation);
/* Accepts NULL. */
void line_close(struct line *line);

/* Bytes are about to be parsed as a protocol that has calls. */
void line_add_bytes(struct line *line, const struct protocol *protocol, bool from_client, uint64_t time_ns);
void line_add_activity(struct line *line, bool by_client, const struct activity *activity);
/* Its parser has no request that waits. */
void line_note_no_requests(struct line *line, uint64_t now_ns);
/* Takes each call, once the graph has it. `line` is NULL if it could not be opened. */
void line_add_call(struct linker *linker, struct line *line, struct graph_edge *edge, const struct call_site *site,
                   const struct call *call);

#endif
