#ifndef TALKMAP_PROTO_COMMON_PAIRING_H
#define TALKMAP_PROTO_COMMON_PAIRING_H

#include "proto/common/exchange.h"

/* The pairing engine. It holds one connection's requests, gives each response its request, and emits the calls.
 * A parser tells it what it has read and what was lost; caps, timeouts and what a loss costs are decided here.
 *
 * By id, a loss only means that a request with no response may have had one.
 *
 * In order, a loss or a late start means that the server may owe responses to requests that were never seen. Pairs are
 * then made as if it owed none, and the connection is *in doubt*: its calls are held back. A surplus response, one that
 * no request waits for, shows that they were paired wrongly, and they are dropped. Once enough calls or enough time
 * have passed without one, they are emitted with their true times. */

/* The usual cap on waiting requests, and the cap on held calls. */
#define PAIRING_MAX_CALLS 1024

#define PATIENCE_ENDLESS UINT32_MAX

/* The method and the endpoint of a login that goes wrong. */
#define LOGIN_NAME SLICE("LOGIN")

struct pairing;

/* Room for what a call points at while it is emitted. */
struct call_storage {
    struct message request;
    struct message response;
    char endpoint[ENDPOINT_MAX_LENGTH];
    char code[3];
};

/* What differs between protocols. */
struct pairing_rules {
    const struct protocol *protocol;
    size_t exchange_size; /* of the struct that begins with `struct exchange`; under 256 */
    uint32_t max_waiting;
    enum limit full;     /* counts the requests past that */
    enum limit unpaired; /* counts the requests whose response was lost or can't be told */
    bool by_id;
    /* Its clients that pipeline keep a fixed number of requests in flight. With responses owed, such a client seems to
     * have fewer and never causes a surplus, so a doubt lasts until it has been seen at its full depth again. */
    bool fixed_window;
    /* Both may be NULL. `describe` completes a call, whose endpoint starts as the exchange's name. `release` frees what
     * the parser's own fields hold; unless the exchange is `silent` by then, it never became a call. */
    void (*describe)(const struct exchange *exchange, struct parse_context *context, struct call *call,
                     struct call_storage *storage);
    void (*release)(struct pairing *pairing, struct parse_context *context, struct exchange *exchange);
};

struct exchange_queue {
    struct exchange *first;
    struct exchange *last;
    uint32_t count;
};

/* Starts zeroed. A parser may read it, and changes only `sending`. */
struct pairing {
    const struct pairing_rules *rules;
    struct exchange_queue waiting; /* oldest first */
    struct exchange *sending;      /* the newest, for as long as the parser reads its request; or NULL */
    struct buffer by_id;           /* the waiting ones again, sorted */

    /* The rest serves pairing in order. */
    struct exchange *answering; /* whose response is being read, or NULL; it is in neither queue */
    struct exchange_queue held;
    uint32_t segment;    /* counts the client's segments and gaps */
    uint32_t turns;      /* waiting requests that are not batched */
    uint32_t unrecorded; /* responses due before that of the first waiting request */
    uint32_t owed;       /* at most this many responses are due to requests that are not in the queue */
    uint32_t deepest;    /* the most turns ever seen in flight */
    uint32_t deepest_in_doubt;
    bool in_doubt;
    bool mid_batch;        /* the newest response answered a batched request */
    bool requests_missed;  /* since the last one in the queue */
    bool responses_missed; /* in this doubt, so a waiting request may have been answered */
    bool after_gap;        /* no response has begun since the server's last gap */
};

struct request {
    uint64_t start_ns;
    struct slice method; /* both are copied */
    struct slice name;   /* the endpoint, or what `describe` makes one of */
    uint32_t id;
    uint32_t patience_ms; /* how long it asks the server to wait, as BRPOP does; or PATIENCE_ENDLESS */
    bool silent;          /* it is no call, but its response takes a turn among those of calls */
    bool quiet;           /* nobody waits for its answer; with none it is one-way */
    bool batched;         /* even a client that doesn't pipeline sends more before it waits */
    bool shapes_response; /* without this request, the end of its response can't be found */
};

/* Whether a response, as `clue` describes it, can belong to this exchange. */
typedef bool pairing_match(const struct exchange *exchange, const void *clue);

/* Call it before anything is added. It acts only the first time, and returns whether it did. */
bool pairing_start(struct pairing *pairing, const struct pairing_rules *rules, bool in_doubt);

/* Queues a request, and makes it `sending`. NULL, and counted, if there is no room; later ones still pair rightly. */
struct exchange *pairing_add(struct pairing *pairing, struct parse_context *context, const struct request *request);
/* Emits a message that gets no response by design. */
void pairing_add_one_way(const struct pairing *pairing, struct parse_context *context, const struct request *request);

/* Emits a refused login in place of `login`, which is NULL if the server refused unasked. Nothing of the request is
 * shown, and `message` must not quote it. */
void pairing_refuse_login(const struct pairing *pairing, struct parse_context *context, struct exchange *login,
                          struct slice status, struct slice message);
/* Emits a failed call for the error with which a server ends a connection that had asked nothing. */
void pairing_fail_idle(const struct pairing *pairing, struct parse_context *context, struct slice status,
                       struct slice text);

/* As those of `struct protocol`. `response_begun`: part of a response to the first waiting request has come, though too
 * little for `pairing_begin_response`, so that request can't time out. */
void pairing_expire(struct pairing *pairing, struct parse_context *context, bool response_begun);
void pairing_release(struct pairing *pairing, struct parse_context *context);
void pairing_close(struct pairing *pairing, struct parse_context *context, enum close_reason reason);

/* By id */

/* The oldest with this id that `match` accepts, or NULL. `match` may be NULL. */
struct exchange *pairing_find(const struct pairing *pairing, uint32_t id, pairing_match *match, const void *clue);
/* Takes an exchange out and emits it, as far as it got. With no response, CLOSE_RUN_OVER leaves nothing of it. */
void pairing_finish(struct pairing *pairing, struct parse_context *context, struct exchange *exchange,
                    enum close_reason reason);
/* The caller has cancelled it. One with no response stays for a while, since a late one makes it `abandoned`. */
void pairing_cancel(struct pairing *pairing, struct parse_context *context, struct exchange *exchange);
/* Some responses were lost: marks every waiting exchange `unsure`, so that none is taken for unanswered. */
void pairing_doubt_waiting(struct pairing *pairing);

/* In order */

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

/* Comes before each of the client's segments and gaps, where a parser uses `pairing_find_cause`. */
static inline void pairing_note_segment(struct pairing *pairing)
{
    pairing->segment++;
}

static inline bool pairing_pipelines(const struct pairing *pairing)
{
    return pairing->deepest > 1;
}

/* Every response so far had its request, and every request its response. */
static inline bool pairing_is_drained(const struct pairing *pairing)
{
    return !pairing->waiting.first && !pairing->answering && !pairing->unrecorded;
}

/* The exchange that the server's next bytes belong to; NULL if there is none, or there was no room for it. */
static inline struct exchange *pairing_current(const struct pairing *pairing)
{
    return pairing->answering || pairing->unrecorded ? pairing->answering : pairing->waiting.first;
}

/* For a parser with evidence of its own: that the client doesn't wait for responses, or that nothing is owed. */
void pairing_note_pipelining(struct pairing *pairing);
void pairing_trust(struct pairing *pairing, struct parse_context *context);

/* Counts one more request just like the newest, with no memory. False if that one keeps messages or has a successor. */
bool pairing_repeat(struct pairing *pairing);
/* Takes a waiting request out, since the server is known to ignore it. */
void pairing_withdraw(struct pairing *pairing, struct parse_context *context, struct exchange *exchange);
/* A response has begun, so the quiet requests at the front that `match` refuses got none. */
void pairing_skip_quiet(struct pairing *pairing, struct parse_context *context, pairing_match *match, const void *clue);

enum response_cause pairing_find_cause(struct pairing *pairing, struct parse_context *context);
/* Sets and returns `answering`, which is NULL if the response is a surplus or its request was not recorded. */
struct exchange *pairing_begin_response(struct pairing *pairing, struct parse_context *context,
                                        enum response_cause cause);
/* Emits or holds `answering`, if there is one. */
void pairing_end_response(struct pairing *pairing, struct parse_context *context);

/* Some requests went unread. Those that wait already will still get their own responses. */
void pairing_lose_requests(struct pairing *pairing, struct parse_context *context, enum loss loss);
/* Some responses went unread, so the waiting requests are given up. `answering` stays if the server's next bytes can
 * only be the rest of it. `at_boundary`: the loss began with the first byte of a response. */
void pairing_lose_responses(struct pairing *pairing, struct parse_context *context, enum loss loss, bool at_boundary);
/* The parser can't follow the responses that are due, though nothing shows the earlier pairs to be wrong. */
void pairing_start_over(struct pairing *pairing, struct parse_context *context);
/* Something contradicts the pairs: gives up every call that is not certain, and every waiting request. */
void pairing_refute(struct pairing *pairing, struct parse_context *context);

#endif
