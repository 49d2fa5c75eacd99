#include "proto/http1/pairing.h"

#include "base/macros.h"
#include "talkmap/time.h"

#define OWED_UNKNOWN UINT32_MAX
#define REQUEST_TIMEOUT_STATUS 408

/* How long, or for how many calls, no surplus response must come before held calls are believed. */
#define PROOF_NS SECOND_NS
#define PROOF_CALLS 32
#define PIPELINED_PROOF_NS (5 * SECOND_NS)
#define PIPELINED_PROOF_CALLS 256

/* When the run ends, a silence this long, and this many times the slowest held call, shows that nothing is owed. */
#define LAST_SILENCE_NS (10 * MILLISECOND_NS)
#define LAST_SILENCE_FACTOR 4

static void queue_push(struct exchange_queue *queue, struct exchange *exchange)
{
    exchange->next = NULL;
    *(queue->last ? &queue->last->next : &queue->first) = exchange;
    queue->last = exchange;
    queue->count++;
}

static struct exchange *queue_pop(struct exchange_queue *queue)
{
    struct exchange *exchange = queue->first;

    queue->first = exchange->next;
    if (!queue->first)
        queue->last = NULL;
    queue->count--;
    return exchange;
}

static void destroy(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    if (pairing->sending == exchange)
        pairing->sending = NULL;
    exchange_destroy(exchange, context->pool);
}

static void give_up(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    if (!exchange->emitted)
        counters_hit_limit(context->counters, LIMIT_HTTP_UNPAIRED_REQUESTS, 1);
    destroy(pairing, context, exchange);
}

static void add_owed(struct pairing *pairing, uint64_t count)
{
    pairing->owed = (uint32_t)MIN(pairing->owed + count, OWED_UNKNOWN);
}

static void subtract_owed(struct pairing *pairing)
{
    if (pairing->owed && pairing->owed != OWED_UNKNOWN)
        pairing->owed--;
}

static void give_up_waiting(struct pairing *pairing, struct parse_context *context)
{
    add_owed(pairing, pairing->unrecorded);
    pairing->unrecorded = 0;
    while (pairing->waiting.first) {
        struct exchange *exchange = queue_pop(&pairing->waiting);

        add_owed(pairing, exchange->after_loss ? OWED_UNKNOWN : (uint64_t)exchange->unrecorded + 1);
        give_up(pairing, context, exchange);
    }
}

static void give_up_held(struct pairing *pairing, struct parse_context *context)
{
    while (pairing->held.first)
        give_up(pairing, context, queue_pop(&pairing->held));
    if (pairing->answering && !pairing->answering->certain) {
        give_up(pairing, context, pairing->answering);
        pairing->answering = NULL;
    }
}

static void emit_held(struct pairing *pairing, struct parse_context *context)
{
    while (pairing->held.first) {
        struct exchange *exchange = queue_pop(&pairing->held);

        exchange_emit(exchange, context);
        destroy(pairing, context, exchange);
    }
    if (pairing->answering)
        pairing->answering->certain = true;
}

static void begin_doubt(struct pairing *pairing)
{
    pairing->in_doubt = true;
    pairing->deepest_in_doubt = 0;
}

/* A new loss takes away the evidence that held calls were waiting for. */
static void decide_held(struct pairing *pairing, struct parse_context *context)
{
    if (pairing_pipelines(pairing))
        give_up_held(pairing, context);
    else
        emit_held(pairing, context);
}

void pairing_refute(struct pairing *pairing, struct parse_context *context)
{
    give_up_held(pairing, context);
    give_up_waiting(pairing, context);
    pairing->owed = OWED_UNKNOWN;
    begin_doubt(pairing);
}

void pairing_join_late(struct pairing *pairing)
{
    pairing->owed = OWED_UNKNOWN;
    begin_doubt(pairing);
}

static bool is_drained(const struct pairing *pairing)
{
    return !pairing->waiting.first && !pairing->answering && !pairing->unrecorded;
}

/* A client that keeps its window full looks shallower than it was by just the responses that are still owed. */
static bool seems_in_step(const struct pairing *pairing)
{
    return !pairing_pipelines(pairing) ||
           (is_drained(pairing) && (!pairing->owed || pairing->deepest_in_doubt >= pairing->deepest));
}

static void review_held(struct pairing *pairing, struct parse_context *context)
{
    if (!pairing->held.first)
        return;
    uint64_t proof_ns = pairing_pipelines(pairing) ? PIPELINED_PROOF_NS : PROOF_NS;
    bool silent = is_drained(pairing) && time_between(pairing->held.last->last_ns, context->time_ns) >= proof_ns;
    bool lasted = pairing->held.count > (pairing_pipelines(pairing) ? PIPELINED_PROOF_CALLS : PROOF_CALLS) ||
                  time_between(pairing->held.first->last_ns, context->time_ns) >= proof_ns;

    if (silent || (lasted && seems_in_step(pairing))) {
        emit_held(pairing, context);
        pairing->in_doubt = false;
    } else if (pairing->held.count >= PAIRING_MAX_PENDING) {
        pairing_refute(pairing, context);
    }
}

/* Counting is enough to stay in step, unless the request changes how its response is framed. */
static void add_unrecorded(struct pairing *pairing, const struct head *head)
{
    uint32_t *count = pairing->waiting.last ? &pairing->waiting.last->unrecorded : &pairing->unrecorded;

    if (exchange_method_kind(head->line.method) != METHOD_PLAIN || *count == UINT32_MAX)
        pairing->requests_missed = true;
    if (!pairing->requests_missed)
        ++*count;
}

void pairing_add_request(struct pairing *pairing, struct parse_context *context, const struct head *head,
                         uint64_t start_ns, uint32_t segment)
{
    uint16_t depth = (uint16_t)(pairing->waiting.count + (pairing->answering != NULL) + 1);

    pairing->deepest = MAX(pairing->deepest, depth);
    review_held(pairing, context);
    pairing->deepest_in_doubt = MAX(pairing->deepest_in_doubt, depth);
    pairing->sending = NULL;
    if (pairing->waiting.count < PAIRING_MAX_PENDING)
        pairing->sending = exchange_create(context, head, start_ns);
    else
        counters_hit_limit(context->counters, LIMIT_HTTP_PENDING_REQUESTS, 1);
    if (!pairing->sending) {
        add_unrecorded(pairing, head);
        return;
    }
    pairing->sending->segment = segment;
    pairing->sending->after_loss = pairing->requests_missed;
    pairing->requests_missed = false;
    queue_push(&pairing->waiting, pairing->sending);
}

static bool has_timed_out(const struct exchange *exchange, const struct parse_context *context)
{
    return context->request_timeout_ns &&
           time_between(exchange->last_ns, context->time_ns) >= context->request_timeout_ns;
}

enum response_cause pairing_find_cause(struct pairing *pairing, struct parse_context *context, uint32_t segment)
{
    struct exchange *first = pairing->waiting.first;

    if (pairing->unrecorded)
        return CAUSE_REQUEST;
    if (!first)
        return CAUSE_NONE;
    /* The outcome must not depend on when `expire` happened to be called. */
    if (has_timed_out(first, context))
        exchange_emit(first, context);
    return !context->caught_up && first->segment == segment ? CAUSE_CROSSED : CAUSE_REQUEST;
}

static void take_surplus_response(struct pairing *pairing, struct parse_context *context, int status)
{
    /* A server sends 408 unasked when it closes an idle connection. */
    if (status == REQUEST_TIMEOUT_STATUS || (!pairing->in_doubt && !pairing->owed))
        return;
    give_up_held(pairing, context);
    subtract_owed(pairing);
    begin_doubt(pairing);
}

void pairing_begin_response(struct pairing *pairing, struct parse_context *context, enum response_cause cause,
                            int status)
{
    struct exchange *first = pairing->waiting.first;

    if (pairing->unrecorded) {
        pairing->unrecorded--;
        return;
    }
    if (first ? first->after_loss : pairing->requests_missed) {
        if (first) {
            decide_held(pairing, context);
            first->after_loss = false;
        }
        pairing_join_late(pairing);
    }
    if (!first || cause == CAUSE_NONE ||
        (cause == CAUSE_CROSSED && (pairing->in_doubt || status == REQUEST_TIMEOUT_STATUS))) {
        take_surplus_response(pairing, context, status);
        return;
    }
    pairing->answering = queue_pop(&pairing->waiting);
    pairing->unrecorded = first->unrecorded;
    first->status = (uint16_t)status;
    first->certain = !pairing->in_doubt;
}

void pairing_end_response(struct pairing *pairing, struct parse_context *context)
{
    struct exchange *exchange = pairing->answering;

    if (!exchange)
        return;
    pairing->answering = NULL;
    if (exchange->certain) {
        exchange_emit(exchange, context);
        destroy(pairing, context, exchange);
        return;
    }
    if (pairing->sending == exchange)
        pairing->sending = NULL;
    queue_push(&pairing->held, exchange);
    review_held(pairing, context);
}

void pairing_lose_requests(struct pairing *pairing, struct parse_context *context, enum loss loss)
{
    const struct exchange *last = pairing->waiting.last;

    /* Bad bytes behind the request at which reading resumed suggest that it was text in some body. */
    if (loss == LOSS_BAD_BYTES && last && last->after_loss) {
        decide_held(pairing, context);
        pairing_refute(pairing, context);
    } else if (pairing->in_doubt && pairing_pipelines(pairing)) {
        pairing_refute(pairing, context);
    } else {
        emit_held(pairing, context);
    }
    pairing->sending = NULL;
    pairing->requests_missed = true;
}

void pairing_lose_responses(struct pairing *pairing, struct parse_context *context, enum loss loss, bool at_boundary)
{
    bool others_wait = pairing->waiting.first || pairing->unrecorded;

    /* A wrong pair can misframe a response, since one to HEAD has no body. */
    if (loss == LOSS_BAD_BYTES && pairing->owed)
        give_up_held(pairing, context);
    decide_held(pairing, context);
    if (others_wait || pairing->requests_missed) /* later bytes may be another response's */
        pairing_end_response(pairing, context);
    give_up_waiting(pairing, context);
    if (others_wait && at_boundary && loss == LOSS_GAP)
        subtract_owed(pairing);
    begin_doubt(pairing);
}

void pairing_expire(struct pairing *pairing, struct parse_context *context, bool response_begun)
{
    struct exchange *exchange = pairing->waiting.first;

    review_held(pairing, context);
    if (!pairing->waiting.first)
        return;
    if (response_begun)
        exchange = exchange->next;
    /* The queue may hold a request that never was one, or whose response was missed, and then would never drain. */
    if (exchange && has_timed_out(exchange, context) && pairing->in_doubt && pairing_pipelines(pairing)) {
        pairing_refute(pairing, context);
        return;
    }
    for (; exchange && has_timed_out(exchange, context); exchange = exchange->next)
        exchange_emit(exchange, context);
}

static bool ended_in_silence(const struct pairing *pairing, const struct parse_context *context)
{
    uint64_t silence_ns = 0;
    uint64_t slowest_ns = 0;

    for (const struct exchange *exchange = pairing->held.first; exchange; exchange = exchange->next) {
        slowest_ns = MAX(slowest_ns, time_between(exchange->start_ns, exchange->last_ns));
        silence_ns = time_between(exchange->last_ns, context->time_ns);
    }
    return silence_ns >= LAST_SILENCE_NS && silence_ns / LAST_SILENCE_FACTOR >= slowest_ns;
}

void pairing_release(struct pairing *pairing, struct parse_context *context)
{
    if (pairing->held.first && seems_in_step(pairing))
        emit_held(pairing, context);
}

void pairing_close(struct pairing *pairing, struct parse_context *context, enum close_reason reason)
{
    if (seems_in_step(pairing) ||
        (is_drained(pairing) && (reason == CLOSE_ENDED || ended_in_silence(pairing, context))))
        emit_held(pairing, context);
    else if (pairing->in_doubt)
        pairing_refute(pairing, context);
    pairing_end_response(pairing, context);
    while (pairing->waiting.first) {
        struct exchange *exchange = queue_pop(&pairing->waiting);

        if (reason == CLOSE_ENDED || has_timed_out(exchange, context))
            exchange_emit(exchange, context);
        destroy(pairing, context, exchange);
    }
}
