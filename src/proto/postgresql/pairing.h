#ifndef TALKMAP_PROTO_POSTGRESQL_PAIRING_H
#define TALKMAP_PROTO_POSTGRESQL_PAIRING_H

#include "proto/sql/statements.h"

/* The client's messages that await a reply, and the calls that come of them. Only their order pairs the two. */

/* Most are no calls, and drivers send thousands in one batch, so they wait in a ring of their own. */
#define PG_MAX_REQUESTS 32768

/* The type of a request that turned out to get no reply. */
#define PG_IGNORED '-'

struct pg_request {
    uint64_t start_ns;               /* of an Execute: that of the Parse or Bind that leads up to it */
    struct sql_statement *statement; /* held; may be NULL */
    char type;                       /* of its message */
    bool counted;                    /* it has become a call, answered or not */
    bool behind_gap;                 /* earlier requests of its round may have been lost */
};

/* Starts zeroed. */
struct pg_pairing {
    struct pg_request *ring;
    uint32_t capacity;
    uint32_t first;
    uint32_t count;
    uint32_t rounds; /* how many of them end with ReadyForQuery */
    /* The calls that are held back, and last `current`, whose response has begun. */
    struct pending_queue calls;
    struct pending_call *current;
    bool current_complete; /* its status is known */
    /* Replies may be due to requests that were not seen, so calls are held back until no reply too many has come. */
    bool unsure;
    bool pipelines; /* the client has been seen not to wait for ReadyForQuery */
};

static inline struct pg_request *pg_pairing_at(const struct pg_pairing *pairing, uint32_t index)
{
    return index < pairing->count ? &pairing->ring[(pairing->first + index) & (pairing->capacity - 1)] : NULL;
}

/* Holds the statement. If there is no room, that is counted and the pairing is lost. */
void pg_pairing_push(struct pg_pairing *pairing, struct parse_context *context, struct pg_request request);
void pg_pairing_pop(struct pg_pairing *pairing, struct pool *pool);
void pg_pairing_ignore(struct pg_pairing *pairing, struct pg_request *request);

/* Makes `request` the current call, with the status OK. Does nothing if it has been counted. */
void pg_pairing_begin_call(struct pg_pairing *pairing, struct parse_context *context, struct pg_request *request);
void pg_pairing_end_call(struct pg_pairing *pairing, struct parse_context *context);

/* Gives up the waiting requests, after missing bytes or after a reply that fits none (`contradicted`). */
void pg_pairing_lose(struct pg_pairing *pairing, struct parse_context *context, bool contradicted);
/* Emits the held calls once enough of them, or enough time, has passed without a contradiction. */
void pg_pairing_confirm(struct pg_pairing *pairing, struct parse_context *context);

/* As those of `struct protocol`. */
void pg_pairing_expire(struct pg_pairing *pairing, struct parse_context *context);
void pg_pairing_release(struct pg_pairing *pairing, struct parse_context *context);
void pg_pairing_close(struct pg_pairing *pairing, struct parse_context *context, enum close_reason reason);

#endif
