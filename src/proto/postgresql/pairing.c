#include "proto/postgresql/pairing.h"

#include "base/macros.h"
#include "proto/postgresql/postgresql.h"
#include "proto/postgresql/wire.h"
#include "talkmap/time.h"

#define FIRST_CAPACITY 8

/* How long calls are held back. */
#define HOLD_CALLS 32
#define HOLD_NS SECOND_NS
#define PIPELINE_HOLD_CALLS 512
#define PIPELINE_HOLD_NS (5 * SECOND_NS)

static bool ends_round(char type)
{
    return type == PG_QUERY || type == PG_SYNC || type == PG_FUNCTION_CALL;
}

static bool is_uncounted_call(const struct pg_request *request)
{
    return (request->type == PG_QUERY || request->type == PG_EXECUTE) && !request->counted;
}

static void release_ring(struct pg_pairing *pairing, struct pool *pool)
{
    pool_give(pool, pairing->ring, pairing->capacity * sizeof *pairing->ring);
    pairing->ring = NULL;
    pairing->capacity = pairing->first = 0;
}

static bool grow(struct pg_pairing *pairing, struct parse_context *context)
{
    uint32_t capacity = MAX(2 * pairing->capacity, FIRST_CAPACITY);

    if (capacity > PG_MAX_REQUESTS) {
        counters_hit_limit(context->counters, LIMIT_PENDING_CALLS, 1);
        return false;
    }
    struct pg_request *ring = pool_take(context->pool, capacity * sizeof *ring);
    if (!ring)
        return false;
    for (uint32_t index = 0; index < pairing->count; index++)
        ring[index] = *pg_pairing_at(pairing, index);
    release_ring(pairing, context->pool);
    pairing->ring = ring;
    pairing->capacity = capacity;
    return true;
}

void pg_pairing_push(struct pg_pairing *pairing, struct parse_context *context, struct pg_request request)
{
    if (pairing->count == pairing->capacity && !grow(pairing, context)) {
        counters_hit_limit(context->counters, LIMIT_UNPAIRED_CALLS, is_uncounted_call(&request));
        pg_pairing_lose(pairing, context, false);
        return;
    }
    sql_statement_hold(request.statement);
    pairing->ring[(pairing->first + pairing->count++) & (pairing->capacity - 1)] = request;
    if (ends_round(request.type))
        pairing->pipelines |= pairing->rounds++ > 0 || !context->caught_up;
}

void pg_pairing_ignore(struct pg_pairing *pairing, struct pg_request *request)
{
    pairing->rounds -= ends_round(request->type);
    request->type = PG_IGNORED;
}

void pg_pairing_pop(struct pg_pairing *pairing, struct pool *pool)
{
    do {
        struct pg_request *request = &pairing->ring[pairing->first];
        pairing->rounds -= ends_round(request->type);
        sql_statement_release(request->statement, pool);
        pairing->first = (pairing->first + 1) & (pairing->capacity - 1);
        /* The end of a COPY that is over gets no reply either. */
    } while (--pairing->count &&
             (pairing->ring[pairing->first].type == PG_IGNORED || pairing->ring[pairing->first].type == PG_COPY_DONE));
}

static void emit_held(struct pg_pairing *pairing, struct parse_context *context)
{
    while (pairing->calls.first != pairing->current)
        pending_finish(&pairing->calls, context, POSTGRESQL_PROTOCOL.name, pairing->calls.first);
}

static void drop_oldest(struct pg_pairing *pairing, struct parse_context *context)
{
    counters_hit_limit(context->counters, LIMIT_UNPAIRED_CALLS, 1);
    pending_drop(&pairing->calls, context, pairing->calls.first);
}

void pg_pairing_begin_call(struct pg_pairing *pairing, struct parse_context *context, struct pg_request *request)
{
    if (request->counted)
        return;
    pg_pairing_end_call(pairing, context);
    if (pairing->calls.count == PENDING_MAX_CALLS)
        drop_oldest(pairing, context);
    request->counted = true;
    pairing->current_complete = false;
    pairing->current = sql_add_execution(&pairing->calls, context, request->start_ns, request->statement);
    if (pairing->current)
        pending_respond(pairing->current, context, SLICE("OK"), false);
}

void pg_pairing_end_call(struct pg_pairing *pairing, struct parse_context *context)
{
    pairing->current = NULL;
    if (!pairing->unsure)
        emit_held(pairing, context);
}

/* Rows can be followed by an error, so a response whose end is missing is not known to be OK. */
static void end_broken_call(struct pg_pairing *pairing, struct parse_context *context)
{
    struct pending_call *call = pairing->current;

    if (call && !pairing->current_complete) {
        uint64_t end_ns = call->end_ns;
        pending_respond(call, context, UNKNOWN_NAME, false);
        call->end_ns = end_ns;
        counters_hit_limit(context->counters, LIMIT_UNNAMED_CALLS, 1);
    }
    pg_pairing_end_call(pairing, context);
}

void pg_pairing_lose(struct pg_pairing *pairing, struct parse_context *context, bool contradicted)
{
    /* A client that waits for each reply would not have been paired wrongly for a whole call. */
    pairing->pipelines |= contradicted && pairing->unsure && pairing->calls.first != pairing->current;
    end_broken_call(pairing, context);
    while (pairing->calls.first && (contradicted || pairing->pipelines))
        drop_oldest(pairing, context);
    emit_held(pairing, context);
    for (; pairing->count; pg_pairing_pop(pairing, context->pool))
        counters_hit_limit(context->counters, LIMIT_UNPAIRED_CALLS, is_uncounted_call(pg_pairing_at(pairing, 0)));
    pairing->unsure = true;
}

void pg_pairing_confirm(struct pg_pairing *pairing, struct parse_context *context)
{
    const struct pending_call *oldest = pairing->calls.first;

    if (!pairing->unsure || pairing->count || !oldest)
        return;
    if (pairing->calls.count < (pairing->pipelines ? PIPELINE_HOLD_CALLS : HOLD_CALLS) &&
        time_between(oldest->end_ns, context->time_ns) < (pairing->pipelines ? PIPELINE_HOLD_NS : HOLD_NS))
        return;
    pairing->unsure = false;
    emit_held(pairing, context);
}

static void emit_unanswered(struct pg_request *request, struct parse_context *context)
{
    struct pending_queue alone = {0};

    if (!is_uncounted_call(request))
        return;
    request->counted = true;
    sql_add_execution(&alone, context, request->start_ns, request->statement);
    pending_close(&alone, context, POSTGRESQL_PROTOCOL.name, CLOSE_ENDED);
}

void pg_pairing_expire(struct pg_pairing *pairing, struct parse_context *context)
{
    for (uint32_t index = 0; index < pairing->count; index++) {
        struct pg_request *request = pg_pairing_at(pairing, index);
        if (time_between(request->start_ns, context->time_ns) < context->request_timeout_ns)
            break;
        emit_unanswered(request, context);
    }
    pg_pairing_confirm(pairing, context);
    /* A slow call must not keep those before it out of the figures. */
    if (!pairing->pipelines && pairing->calls.first &&
        time_between(pairing->calls.first->end_ns, context->time_ns) >= HOLD_NS)
        emit_held(pairing, context);
    if (!pairing->count)
        release_ring(pairing, context->pool);
}

void pg_pairing_release(struct pg_pairing *pairing, struct parse_context *context)
{
    if (!pairing->pipelines || !pairing->count)
        emit_held(pairing, context);
}

void pg_pairing_close(struct pg_pairing *pairing, struct parse_context *context, enum close_reason reason)
{
    pg_pairing_end_call(pairing, context);
    pg_pairing_release(pairing, context);
    while (pairing->calls.first)
        drop_oldest(pairing, context);
    for (; pairing->count; pg_pairing_pop(pairing, context->pool)) {
        if (reason == CLOSE_ENDED)
            emit_unanswered(pg_pairing_at(pairing, 0), context);
    }
    release_ring(pairing, context->pool);
}
