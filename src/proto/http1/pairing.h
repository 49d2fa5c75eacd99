#ifndef TALKMAP_PROTO_HTTP1_PAIRING_H
#define TALKMAP_PROTO_HTTP1_PAIRING_H

#include "proto/http1/exchange.h"

/* Gives each response its request. Only order ties the two together, so after a loss or a late start, when the server
 * may owe responses to requests that are not in the queue, the connection is in doubt: pairs are made as if it owed
 * none, and are held back. A response too many refutes them all. They are emitted once enough time or enough calls
 * have passed without one. Each request that is given up counts as the limit `http_unpaired_requests`. */

/* The most requests that wait (past it: the limit `http_pending_requests`), and the most calls that are held. */
#define PAIRING_MAX_PENDING 1024

struct exchange_queue {
    struct exchange *first;
    struct exchange *last;
    uint32_t count;
};

/* Starts zeroed. It owns every exchange. */
struct pairing {
    struct exchange_queue waiting;
    struct exchange_queue held;
    struct exchange *sending;   /* whose request is being read, or NULL */
    struct exchange *answering; /* whose response is being read, or NULL; in neither queue */
    uint32_t unrecorded;        /* responses due before that of the first waiting request */
    uint32_t owed;              /* at most this many responses are due to requests that are not in the queue */
    uint16_t deepest;           /* the most requests ever seen in flight */
    uint16_t deepest_in_doubt;
    bool in_doubt;
    bool requests_missed; /* since the last one in the queue */
};

/* What is known at a response's first byte. */
enum response_cause {
    CAUSE_NONE,    /* no request was waiting */
    CAUSE_CROSSED, /* the server had not received the first waiting request */
    CAUSE_REQUEST,
};

enum loss {
    LOSS_GAP,
    LOSS_BAD_BYTES,
};

static inline bool pairing_pipelines(const struct pairing *pairing)
{
    return pairing->deepest > 1;
}

void pairing_join_late(struct pairing *pairing);

/* Queues a request and makes it `sending`, if there is room. */
void pairing_add_request(struct pairing *pairing, struct parse_context *context, const struct head *head,
                         uint64_t start_ns, uint32_t segment);

/* `segment` is the number of the client's newest. */
enum response_cause pairing_find_cause(struct pairing *pairing, struct parse_context *context, uint32_t segment);

/* For a final response: sets `answering`, or leaves it NULL if the response is nobody's. */
void pairing_begin_response(struct pairing *pairing, struct parse_context *context, enum response_cause cause,
                            int status);
/* Emits or holds `answering`, if there is one. */
void pairing_end_response(struct pairing *pairing, struct parse_context *context);

void pairing_lose_requests(struct pairing *pairing, struct parse_context *context, enum loss loss);
/* `at_boundary`: the loss began with the first byte of a response. `answering` may stay, with its end unknown. */
void pairing_lose_responses(struct pairing *pairing, struct parse_context *context, enum loss loss, bool at_boundary);

/* Gives up every call that is not certain, and every waiting request. */
void pairing_refute(struct pairing *pairing, struct parse_context *context);

/* Believes the held calls now, if the end of the run would. Later ones are still doubted. */
void pairing_release(struct pairing *pairing, struct parse_context *context);

/* `response_begun`: the first waiting request has part of a response's head, so it can't time out. */
void pairing_expire(struct pairing *pairing, struct parse_context *context, bool response_begun);
void pairing_close(struct pairing *pairing, struct parse_context *context, enum close_reason reason);

#endif
