#ifndef TALKMAP_PROTO_COMMON_EXCHANGE_H
#define TALKMAP_PROTO_COMMON_EXCHANGE_H

#include "proto/common/endpoint.h"
#include "proto/common/message.h"

#define EXCHANGE_MAX_METHOD 64
#define EXCHANGE_MAX_STATUS 24

/* A request and what has come of its response, in one block of the pool. The pairing engine makes and frees it.
 * A parser that needs more fields begins a struct of its own with this one. The method and the name lie behind that. */
struct exchange {
    struct exchange *next;
    struct exchange *previous;
    uint64_t start_ns;
    uint64_t last_ns;          /* the newest byte of the request, and once it is answered, of the response */
    struct kept_message *kept; /* one for each direction; NULL if no messages are kept */
    uint32_t id;               /* its own; where order pairs, the number of the client's segment that it came in */
    uint32_t tag;              /* the parser's own; starts as 0 */
    uint32_t repeats;          /* further equal requests that it stands for */
    uint32_t unrecorded;       /* requests right behind it for which there was no room */
    uint32_t patience_ms;      /* as in `struct request` */
    uint32_t name_length;
    uint8_t text_offset;
    uint8_t method_length;
    uint8_t status_length;
    bool answered : 1; /* its response has begun */
    bool error : 1;
    bool aborted : 1; /* these four are as in `struct call` */
    bool abandoned : 1;
    bool after_hang_up : 1;
    bool only_if_abandoned : 1;
    bool end_unknown : 1; /* a loss has hidden where its response ends */
    bool overdue : 1;     /* it was emitted as unanswered, and still waits */
    bool silent : 1;      /* it only holds a place: it is no call, or has been emitted already */
    bool quiet : 1;       /* these two are as in `struct request` */
    bool batched : 1;
    bool after_loss : 1; /* unseen requests may lie right before it */
    bool unsure : 1;     /* in order: the response may be another's. By id: some of the response may have been lost */
    char status[EXCHANGE_MAX_STATUS];
};

static inline struct slice exchange_method(const struct exchange *exchange)
{
    return (struct slice){(const char *)exchange + exchange->text_offset, exchange->method_length};
}

static inline struct slice exchange_name(const struct exchange *exchange)
{
    return (struct slice){exchange_method(exchange).data + exchange->method_length, exchange->name_length};
}

static inline struct slice exchange_status(const struct exchange *exchange)
{
    return (struct slice){exchange->status, exchange->status_length};
}

/* Notes that its response has begun. Saying it again changes nothing. */
static inline void exchange_answer(struct exchange *exchange, const struct parse_context *context)
{
    exchange->after_hang_up |= !exchange->answered && context->client_hung_up;
    exchange->answered = true;
}

/* The connection ends before this response has. A caller that left while it came has caused no failure. */
static inline void exchange_cut(struct exchange *exchange, const struct parse_context *context)
{
    exchange->aborted |=
        context->server_left && !exchange->end_unknown && (!context->client_hung_up || exchange->after_hang_up);
}

/* For an answered request that is a call only where it goes wrong, such as a login: it has succeeded. */
static inline void exchange_pass(struct exchange *exchange)
{
    exchange->only_if_abandoned = true;
    exchange->silent |= !exchange->after_hang_up;
}

/* For a request that takes several turns, such as a login: it waits only while the turn is the server's. */
static inline void exchange_give_turn(struct exchange *exchange, const struct parse_context *context, enum direction to)
{
    exchange->silent = exchange->overdue || (to == FROM_CLIENT && !context->client_hung_up);
    exchange->last_ns = context->time_ns;
}

/* A caller may leave during a wait that it asked for. What the server then answers, even an error, is no call. */
static inline void exchange_answer_wait(struct exchange *exchange, const struct parse_context *context)
{
    exchange_answer(exchange, context);
    exchange->silent |= exchange->patience_ms && exchange->after_hang_up;
    exchange->unsure = false;
    exchange->last_ns = context->time_ns;
}

/* For `describe`: a wait that the request asked for is not slowness. */
static inline void exchange_discount_patience(const struct exchange *exchange, struct call *call)
{
    uint64_t asked_ns = exchange->patience_ms * MILLISECOND_NS;

    call->start_ns = call->end_ns - time_between(asked_ns, call->end_ns - call->start_ns);
}

/* The status is copied, and cut to its cap. It may be set again. */
void exchange_set_status(struct exchange *exchange, struct slice status, bool error);

/* NULL if `exchange` is, or if it keeps no messages. The functions of `struct kept_message` ignore NULL. */
static inline struct kept_message *exchange_message(const struct exchange *exchange, enum direction from)
{
    return exchange && exchange->kept ? &exchange->kept[from] : NULL;
}

/* Begins one of its messages anew, if samples want messages. The arguments are those of `kept_message_begin`. */
void exchange_begin_message(struct exchange *exchange, struct parse_context *context, enum direction from,
                            struct slice headers, uint64_t declared_size);
/* Takes over a message that was read before its exchange was known, if samples want messages. */
void exchange_adopt_message(struct exchange *exchange, struct parse_context *context, enum direction from,
                            struct kept_message *message);
void exchange_release_messages(struct exchange *exchange, struct pool *pool);

#endif
