/* Pairs responses that only their order ties to their requests. pairing.h explains what a doubt is. */
#include "base/macros.h"
#include "proto/common/pairing_internal.h"

#define OWED_UNKNOWN UINT32_MAX

/* How long, or for how many calls, no surplus response must come before held calls are believed. */
#define PROOF_NS SECOND_NS
#define PROOF_CALLS 32
#define PIPELINED_PROOF_NS (5 * SECOND_NS)
#define PIPELINED_PROOF_CALLS 256

/* When the run ends, a silence this long, and this many times the slowest held call, shows that nothing is owed. */
#define LAST_SILENCE_NS (10 * MILLISECOND_NS)
#define LAST_SILENCE_FACTOR 4

static void begin_doubt(struct pairing *pairing)
{
    pairing->in_doubt = true;
    pairing->deepest_in_doubt = 0;
}

void in_order_doubt(struct pairing *pairing)
{
    pairing->owed = OWED_UNKNOWN;
    begin_doubt(pairing);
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

static struct exchange *remove_waiting(struct pairing *pairing, struct exchange *exchange)
{
    pairing->turns -= exchange->batched ? 0 : exchange->repeats + 1;
    return queue_remove(&pairing->waiting, exchange);
}

static void drop_waiting(struct pairing *pairing, struct parse_context *context)
{
    add_owed(pairing, pairing->unrecorded);
    pairing->unrecorded = 0;
    pairing->mid_batch = false;
    while (pairing->waiting.first) {
        struct exchange *exchange = remove_waiting(pairing, pairing->waiting.first);

        add_owed(pairing, exchange->after_loss ? OWED_UNKNOWN : (uint64_t)exchange->unrecorded + exchange->repeats + 1);
        pairing_drop(pairing, context, exchange);
    }
}

static void drop_held(struct pairing *pairing, struct parse_context *context)
{
    while (pairing->held.first)
        pairing_drop(pairing, context, queue_remove(&pairing->held, pairing->held.first));
    if (pairing->answering && pairing->answering->unsure) {
        pairing_drop(pairing, context, pairing->answering);
        pairing->answering = NULL;
    }
}

static void emit_held(struct pairing *pairing, struct parse_context *context)
{
    while (pairing->held.first) {
        struct exchange *exchange = queue_remove(&pairing->held, pairing->held.first);

        pairing_emit(pairing, context, exchange);
        pairing_destroy(pairing, context, exchange);
    }
    if (pairing->answering)
        pairing->answering->unsure = false;
}

/* A new loss may hide the surplus that would have refuted the held calls. Only a client that pipelines can have one. */
static void decide_held(struct pairing *pairing, struct parse_context *context)
{
    if (pairing_pipelines(pairing))
        drop_held(pairing, context);
    else
        emit_held(pairing, context);
}

static void end_doubt(struct pairing *pairing, struct parse_context *context)
{
    emit_held(pairing, context);
    pairing->in_doubt = pairing->responses_missed = false;
}

void pairing_trust(struct pairing *pairing, struct parse_context *context)
{
    end_doubt(pairing, context);
    pairing->owed = 0;
}

void pairing_note_pipelining(struct pairing *pairing)
{
    pairing->deepest = MAX(pairing->deepest, 2);
}

static bool seems_in_step(const struct pairing *pairing)
{
    if (!pairing_pipelines(pairing))
        return true;
    return pairing_is_drained(pairing) &&
           (!pairing->rules->fixed_window || !pairing->owed || pairing->deepest_in_doubt >= pairing->deepest);
}

/* A surplus comes right behind the responses that were paired, so this is never asked at a response's end.
 * `client_speaks` shows that the client was waiting for no more; otherwise only silence does, if it pipelines. */
static void review_held(struct pairing *pairing, struct parse_context *context, bool client_speaks)
{
    if (!pairing->held.first)
        return;
    bool pipelines = pairing_pipelines(pairing);
    bool drained = pairing_is_drained(pairing);
    uint64_t proof_ns = pipelines ? PIPELINED_PROOF_NS : PROOF_NS;
    bool silence = drained && time_between(pairing->held.last->last_ns, context->time_ns) >= proof_ns;
    bool lasted = pairing->held.count >= (pipelines ? PIPELINED_PROOF_CALLS : PROOF_CALLS) ||
                  time_between(pairing->held.first->last_ns, context->time_ns) >= proof_ns;

    if (silence ||
        (lasted && (client_speaks || !pipelines) && seems_in_step(pairing) && (drained || !pairing->mid_batch)))
        end_doubt(pairing, context);
}

static void note_depth(struct pairing *pairing, uint32_t depth)
{
    pairing->deepest = MAX(pairing->deepest, depth);
    pairing->deepest_in_doubt = MAX(pairing->deepest_in_doubt, depth);
}

static uint32_t turns_in_flight(const struct pairing *pairing)
{
    return pairing->turns + (pairing->answering && !pairing->answering->batched);
}

/* Takes the first waiting request out, and leaves its place in the order to what lies behind it. */
static struct exchange *take_first(struct pairing *pairing)
{
    struct exchange *first = remove_waiting(pairing, pairing->waiting.first);

    pairing->unrecorded += first->unrecorded;
    return first;
}

void pairing_withdraw(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    *(exchange->previous ? &exchange->previous->unrecorded : &pairing->unrecorded) += exchange->unrecorded;
    if (exchange->after_loss && exchange->next)
        exchange->next->after_loss = true;
    pairing->requests_missed |= exchange->after_loss && !exchange->next;
    pairing_destroy(pairing, context, remove_waiting(pairing, exchange));
}

static bool first_is_quiet(const struct pairing *pairing)
{
    return !pairing->unrecorded && pairing->waiting.first && pairing->waiting.first->quiet;
}

static void end_one_way(struct pairing *pairing, struct parse_context *context)
{
    pairing_emit(pairing, context, pairing->waiting.first);
    pairing_withdraw(pairing, context, pairing->waiting.first);
}

void pairing_skip_quiet(struct pairing *pairing, struct parse_context *context, pairing_match *match, const void *clue)
{
    while (first_is_quiet(pairing) && !match(pairing->waiting.first, clue))
        end_one_way(pairing, context);
}

/* Counting a request is enough to stay in step, if just one response will come for it and that can be read alone. */
static void add_unrecorded(struct pairing *pairing, const struct request *request)
{
    uint32_t *count = pairing->waiting.last ? &pairing->waiting.last->unrecorded : &pairing->unrecorded;

    pairing->requests_missed |= request->shapes_response || request->quiet || *count == UINT32_MAX;
    if (!pairing->requests_missed)
        ++*count;
}

struct exchange *in_order_add(struct pairing *pairing, struct parse_context *context, const struct request *request)
{
    /* The two directions' gaps come in no sure order. A client that has always waited had its response in that gap. */
    if (pairing->after_gap && pairing->turns && !pairing_pipelines(pairing)) {
        pairing->after_gap = false;
        drop_waiting(pairing, context);
    }
    uint32_t depth = turns_in_flight(pairing) + 1;

    pairing->deepest = MAX(pairing->deepest, depth);
    review_held(pairing, context, true);
    note_depth(pairing, depth);
    if (pairing->waiting.count >= pairing->rules->max_waiting && first_is_quiet(pairing))
        end_one_way(pairing, context);

    struct exchange *exchange = pairing_create(pairing, context, request);
    if (!exchange) {
        add_unrecorded(pairing, request);
        return NULL;
    }
    if (exchange->previous) /* its response can't come before that one's */
        exchange->patience_ms =
            (uint32_t)MIN((uint64_t)exchange->patience_ms + exchange->previous->patience_ms, PATIENCE_ENDLESS);
    exchange->id = pairing->segment;
    exchange->after_loss = pairing->requests_missed;
    pairing->requests_missed = false;
    pairing->turns += !request->batched;
    return exchange;
}

bool pairing_repeat(struct pairing *pairing)
{
    struct exchange *last = pairing->waiting.last;

    if (!last || last->kept || last->silent || last->unrecorded || pairing->requests_missed ||
        pairing->turns == UINT32_MAX - 1)
        return false;
    last->repeats++;
    pairing->turns += !last->batched;
    note_depth(pairing, turns_in_flight(pairing));
    return true;
}

enum response_cause pairing_find_cause(struct pairing *pairing, struct parse_context *context)
{
    struct exchange *first = pairing->waiting.first;

    if (pairing->unrecorded)
        return CAUSE_REQUEST;
    if (!first)
        return CAUSE_NONE;
    /* The outcome must not depend on when `expire` happened to be called. */
    if (exchange_has_timed_out(first, context))
        pairing_emit(pairing, context, first);
    return !context->caught_up && first->id == pairing->segment ? CAUSE_CROSSED : CAUSE_REQUEST;
}

/* Where nothing was ever lost, it is a response that the server sent unasked, and says nothing of the pairs. */
static void take_surplus(struct pairing *pairing, struct parse_context *context)
{
    if (!pairing->in_doubt && !pairing->owed)
        return;
    drop_held(pairing, context);
    subtract_owed(pairing);
    begin_doubt(pairing);
}

/* A copy for one of the requests that `first` stands for. NULL if the pool refuses. */
static struct exchange *split_repeat(struct pairing *pairing, struct pool *pool, struct exchange *first)
{
    struct exchange *copy = pool_take(pool, exchange_size(first));

    first->repeats--;
    pairing->turns -= !first->batched;
    if (copy) {
        memcpy(copy, first, exchange_size(first));
        copy->repeats = 0;
    }
    return copy;
}

struct exchange *pairing_begin_response(struct pairing *pairing, struct parse_context *context,
                                        enum response_cause cause)
{
    struct exchange *first = pairing->waiting.first;

    pairing->after_gap = false;
    if (pairing->unrecorded) {
        pairing->unrecorded--;
        return NULL;
    }
    if (first ? first->after_loss : pairing->requests_missed) {
        if (first) {
            decide_held(pairing, context);
            first->after_loss = false;
        }
        in_order_doubt(pairing);
    }
    if (!first || cause == CAUSE_NONE || (cause == CAUSE_CROSSED && pairing->in_doubt)) {
        take_surplus(pairing, context);
        return NULL;
    }
    struct exchange *exchange = first->repeats ? split_repeat(pairing, context->pool, first) : take_first(pairing);
    if (exchange) {
        exchange_answer(exchange, context);
        exchange->unsure = pairing->in_doubt;
        exchange->last_ns = context->time_ns;
        pairing->mid_batch = exchange->batched;
    }
    pairing->answering = exchange;
    return exchange;
}

void pairing_end_response(struct pairing *pairing, struct parse_context *context)
{
    struct exchange *exchange = pairing->answering;

    if (!exchange)
        return;
    pairing->answering = NULL;
    if (!exchange->unsure || exchange->silent) {
        pairing_emit(pairing, context, exchange);
        pairing_destroy(pairing, context, exchange);
        return;
    }
    if (pairing->sending == exchange)
        pairing->sending = NULL;
    if (pairing->held.count == PAIRING_MAX_CALLS)
        pairing_drop(pairing, context, queue_remove(&pairing->held, pairing->held.first));
    queue_push(&pairing->held, exchange);
}

void pairing_refute(struct pairing *pairing, struct parse_context *context)
{
    drop_held(pairing, context);
    drop_waiting(pairing, context);
    in_order_doubt(pairing);
}

void pairing_start_over(struct pairing *pairing, struct parse_context *context)
{
    decide_held(pairing, context);
    pairing_end_response(pairing, context);
    pairing_refute(pairing, context);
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

    /* Where a request says how its response is framed, a wrong pair is a likely cause of bad bytes. */
    if (loss == LOSS_BAD_BYTES && pairing->owed)
        drop_held(pairing, context);
    decide_held(pairing, context);
    if (pairing->answering)
        pairing->answering->end_unknown = true;
    if (others_wait || pairing->requests_missed) /* later bytes may be another response's */
        pairing_end_response(pairing, context);
    drop_waiting(pairing, context);
    if (others_wait && at_boundary && loss == LOSS_GAP)
        subtract_owed(pairing);
    pairing->responses_missed = true;
    pairing->after_gap = loss == LOSS_GAP;
    begin_doubt(pairing);
}

void in_order_expire(struct pairing *pairing, struct parse_context *context, bool response_begun)
{
    while (!response_begun && first_is_quiet(pairing) && exchange_has_timed_out(pairing->waiting.first, context))
        end_one_way(pairing, context);
    review_held(pairing, context, false);

    struct exchange *exchange = pairing->waiting.first;
    if (exchange && response_begun)
        exchange = exchange->next;
    bool overdue = exchange && exchange_has_timed_out(exchange, context);
    bool unproven = pairing->in_doubt && pairing_pipelines(pairing);

    if (!unproven || !pairing->responses_missed) {
        for (; exchange && exchange_has_timed_out(exchange, context); exchange = exchange->next)
            pairing_emit(pairing, context, exchange);
    }
    /* The queue may hold a request that never was one, or whose response was missed, and then would never drain. */
    bool stuck = pairing->held.count == PAIRING_MAX_CALLS && !seems_in_step(pairing);
    if (stuck || (unproven && overdue && (pairing->held.first || pairing->responses_missed)))
        pairing_refute(pairing, context);
}

void pairing_release(struct pairing *pairing, struct parse_context *context)
{
    if (pairing->held.first && seems_in_step(pairing))
        emit_held(pairing, context);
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

void in_order_close(struct pairing *pairing, struct parse_context *context, enum close_reason reason)
{
    while (first_is_quiet(pairing))
        end_one_way(pairing, context);
    if (seems_in_step(pairing) ||
        (pairing_is_drained(pairing) && (reason == CLOSE_ENDED || ended_in_silence(pairing, context))))
        emit_held(pairing, context);
    else if (pairing->responses_missed)
        pairing_refute(pairing, context);
    drop_held(pairing, context);
    if (pairing->answering)
        exchange_cut(pairing->answering, context);
    pairing_end_response(pairing, context);
    while (pairing->waiting.first) {
        struct exchange *exchange = take_first(pairing);
        bool patient = exchange->patience_ms && !exchange_has_waited(exchange, context, 0);

        if ((reason == CLOSE_ENDED && !patient) || exchange->quiet || exchange_has_timed_out(exchange, context))
            pairing_emit(pairing, context, exchange);
        pairing_destroy(pairing, context, exchange);
    }
}
