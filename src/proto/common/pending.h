#ifndef TALKMAP_PROTO_COMMON_PENDING_H
#define TALKMAP_PROTO_COMMON_PENDING_H

#include "proto/common/endpoint.h"
#include "proto/common/message.h"
#include "talkmap/protocol.h"

/* The requests of one connection that wait for their responses, oldest first, in pool memory. */

#define PENDING_MAX_CALLS 1024
#define PENDING_MAX_METHOD 32
#define PENDING_MAX_STATUS 32

struct pending_call {
    struct pending_call *next;
    uint64_t start_ns;
    uint64_t end_ns; /* of the response's newest byte; 0 until it begins */
    /* Begun if `keeps`: the parser appends to them and ends them. Otherwise they ignore that. */
    struct kept_message request;
    struct kept_message response;
    uint32_t tag; /* the parser's own: an id, or the kind of response to expect */
    bool keeps;
    bool error;
    bool silent; /* it only holds a place: it is no call, or has been emitted as unanswered */
    uint8_t status_length;
    uint8_t method_length;
    uint8_t endpoint_length;
    char status[PENDING_MAX_STATUS];
    char text[]; /* the method, then the endpoint */
};

/* Starts zeroed. */
struct pending_queue {
    struct pending_call *first;
    struct pending_call *last;
    uint32_t count;
};

/* Adds a request that began at `start_ns`. The texts are copied, and cut to their caps; with no endpoint the call is
 * `silent`. NULL, and counted as a limit, if the queue is full or the pool refuses. */
struct pending_call *pending_add(struct pending_queue *queue, struct parse_context *context, uint64_t start_ns,
                                 struct slice method, struct slice endpoint);

/* Notes that bytes of the response have just come. It may be said again, with a new status. */
void pending_respond(struct pending_call *call, const struct parse_context *context, struct slice status, bool error);

/* Takes a call out and emits it, as answered if its response began. Quickest for the first. */
void pending_finish(struct pending_queue *queue, struct parse_context *context, const char *protocol,
                    struct pending_call *call);
/* Takes a call out without emitting it. */
void pending_drop(struct pending_queue *queue, struct parse_context *context, struct pending_call *call);

/* After a loss: emits the calls whose responses began, and counts the rest as unpaired. Returns how many those are. */
uint32_t pending_abandon(struct pending_queue *queue, struct parse_context *context, const char *protocol);

/* Emits as unanswered what has waited for the request timeout. Each stays, `silent`, to take a late response. */
void pending_expire(struct pending_queue *queue, struct parse_context *context, const char *protocol);

/* Empties the queue as `struct protocol`'s `close` must. */
void pending_close(struct pending_queue *queue, struct parse_context *context, const char *protocol,
                   enum close_reason reason);

#endif
