#ifndef TALKMAP_PROTO_COMMON_PAIRING_INTERNAL_H
#define TALKMAP_PROTO_COMMON_PAIRING_INTERNAL_H

#include "proto/common/pairing.h"
#include "talkmap/time.h"

/* What the engine's files share: pairing.c has the life of an exchange, in_order.c and by_id.c the two ways to pair. */

static inline void queue_push(struct exchange_queue *queue, struct exchange *exchange)
{
    exchange->next = NULL;
    exchange->previous = queue->last;
    *(queue->last ? &queue->last->next : &queue->first) = exchange;
    queue->last = exchange;
    queue->count++;
}

static inline struct exchange *queue_remove(struct exchange_queue *queue, struct exchange *exchange)
{
    *(queue->first == exchange ? &queue->first : &exchange->previous->next) = exchange->next;
    *(exchange->next ? &exchange->next->previous : &queue->last) = exchange->previous;
    queue->count--;
    return exchange;
}

static inline size_t exchange_size(const struct exchange *exchange)
{
    return (size_t)exchange->text_offset + exchange->method_length + exchange->name_length;
}

/* Only the time beyond what the request asked to wait counts. */
static inline bool exchange_has_waited(const struct exchange *exchange, const struct parse_context *context,
                                       uint64_t duration_ns)
{
    return exchange->patience_ms != PATIENCE_ENDLESS &&
           time_between(exchange->last_ns, context->time_ns) >= exchange->patience_ms * MILLISECOND_NS + duration_ns;
}

static inline bool exchange_has_timed_out(const struct exchange *exchange, const struct parse_context *context)
{
    return context->request_timeout_ns && exchange_has_waited(exchange, context, context->request_timeout_ns);
}

/* Puts a new exchange at the end of `waiting`. NULL, and counted, if there is no room. */
struct exchange *pairing_create(struct pairing *pairing, struct parse_context *context, const struct request *request);
/* Emits it unless it is `silent`, and makes it so. */
void pairing_emit(const struct pairing *pairing, struct parse_context *context, struct exchange *exchange);
/* Both free an exchange that is in no queue. `pairing_drop` also counts it as unpaired, unless it is `silent`. */
void pairing_destroy(struct pairing *pairing, struct parse_context *context, struct exchange *exchange);
void pairing_drop(struct pairing *pairing, struct parse_context *context, struct exchange *exchange);

struct exchange *in_order_add(struct pairing *pairing, struct parse_context *context, const struct request *request);
void in_order_doubt(struct pairing *pairing);
void in_order_expire(struct pairing *pairing, struct parse_context *context, bool response_begun);
void in_order_close(struct pairing *pairing, struct parse_context *context, enum close_reason reason);

struct exchange *by_id_add(struct pairing *pairing, struct parse_context *context, const struct request *request);
void by_id_expire(struct pairing *pairing, struct parse_context *context);
void by_id_close(struct pairing *pairing, struct parse_context *context, enum close_reason reason);

#endif
