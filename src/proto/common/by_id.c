/* Pairs responses that carry their request's id. */
#include "base/array.h"
#include "proto/common/pairing_internal.h"

/* A sorted array, unlike a hash table, stays quick whatever ids a peer chooses. */
struct slot {
    uint64_t id;
    struct exchange *exchange;
};

static struct slot *slots_of(const struct pairing *pairing)
{
    return (struct slot *)(void *)pairing->by_id.data;
}

static size_t count_slots(const struct pairing *pairing)
{
    return pairing->by_id.length / sizeof(struct slot);
}

/* The place of the first slot whose id is not below `id`. */
static size_t place_of(const struct pairing *pairing, uint64_t id)
{
    const struct slot *slots = slots_of(pairing);
    size_t count = count_slots(pairing);

    /* Ids mostly rise, and the oldest is mostly answered first. */
    if (!count || slots[0].id >= id)
        return 0;
    return slots[count - 1].id < id ? count : array_count_below(slots, count, sizeof *slots, id);
}

struct exchange *by_id_add(struct pairing *pairing, struct parse_context *context, const struct request *request)
{
    if (!buffer_reserve(&pairing->by_id, context->pool, sizeof(struct slot)))
        return NULL;
    struct exchange *exchange = pairing_create(pairing, context, request);
    if (!exchange)
        return NULL;
    size_t place = place_of(pairing, (uint64_t)request->id + 1);
    struct slot *slot = &slots_of(pairing)[place];

    memmove(slot + 1, slot, (count_slots(pairing) - place) * sizeof *slot);
    *slot = (struct slot){request->id, exchange};
    pairing->by_id.length += sizeof *slot;
    return exchange;
}

struct exchange *pairing_find(const struct pairing *pairing, uint32_t id, pairing_match *match, const void *clue)
{
    const struct slot *slots = slots_of(pairing);

    for (size_t place = place_of(pairing, id); place < count_slots(pairing) && slots[place].id == id; place++) {
        if (!match || match(slots[place].exchange, clue))
            return slots[place].exchange;
    }
    return NULL;
}

void pairing_finish(struct pairing *pairing, struct parse_context *context, struct exchange *exchange,
                    enum close_reason reason)
{
    struct slot *slots = slots_of(pairing);
    size_t place = place_of(pairing, exchange->id);

    while (slots[place].exchange != exchange)
        place++;
    pairing->by_id.length -= sizeof *slots;
    memmove(&slots[place], &slots[place + 1], (count_slots(pairing) - place) * sizeof *slots);
    queue_remove(&pairing->waiting, exchange);

    if (!exchange->answered && exchange->unsure) {
        pairing_drop(pairing, context, exchange);
        return;
    }
    /* Within the time that it asked to wait, no answer was due. */
    bool is_due = exchange->patience_ms == PATIENCE_ENDLESS || exchange_has_waited(exchange, context, 0);
    if (exchange->answered || exchange->quiet || exchange->abandoned || (reason == CLOSE_ENDED && is_due))
        pairing_emit(pairing, context, exchange);
    pairing_destroy(pairing, context, exchange);
}

void pairing_cancel(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    /* Half of the room is kept for requests that are still wanted. */
    if (exchange->answered || pairing->waiting.count > pairing->rules->max_waiting / 2) {
        pairing_finish(pairing, context, exchange, CLOSE_ENDED);
        return;
    }
    exchange->abandoned = true;
    exchange->patience_ms = 0;
    exchange->last_ns = context->time_ns;
}

void pairing_doubt_waiting(struct pairing *pairing)
{
    for (struct exchange *exchange = pairing->waiting.first; exchange; exchange = exchange->next)
        exchange->unsure = true;
}

/* A response that has begun may be a long stream, so it times out only if its end may have been lost. */
void by_id_expire(struct pairing *pairing, struct parse_context *context)
{
    for (struct exchange *exchange = pairing->waiting.first, *next; exchange; exchange = next) {
        next = exchange->next;
        if (((!exchange->answered || exchange->unsure) && exchange_has_timed_out(exchange, context)) ||
            (exchange->abandoned && exchange_has_waited(exchange, context, WAITING_NS)))
            pairing_finish(pairing, context, exchange, CLOSE_ENDED);
    }
    if (!pairing->waiting.first)
        buffer_release(&pairing->by_id, context->pool);
}

void by_id_close(struct pairing *pairing, struct parse_context *context, enum close_reason reason)
{
    for (struct exchange *exchange; (exchange = pairing->waiting.first);) {
        if (exchange->answered && !exchange->unsure)
            exchange_cut(exchange, context);
        pairing_finish(pairing, context, exchange, reason);
    }
    buffer_release(&pairing->by_id, context->pool);
}
