#include "proto/http1/http1.h"

#include "proto/http1/connection.h"
#include "talkmap/time.h"

static void describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                     struct call_storage *storage)
{
    const struct http1_exchange *own = (const struct http1_exchange *)exchange;

    (void)context;
    call->version = (struct slice){own->version, own->version_length};
    call->uri = exchange_name(exchange);
    call->endpoint = endpoint_from_uri(call->method, call->uri, storage->endpoint);
    call->http_status = (int)exchange->tag;
}

static const struct pairing_rules RULES = {
    .protocol = &HTTP1_PROTOCOL,
    .exchange_size = sizeof(struct http1_exchange),
    .max_waiting = PAIRING_MAX_CALLS,
    .full = LIMIT_HTTP_PENDING_REQUESTS,
    .unpaired = LIMIT_HTTP_UNPAIRED_REQUESTS,
    .fixed_window = true,
    .describe = describe,
};

static struct http1_connection *connection_of(void *state, struct parse_context *context)
{
    struct http1_connection *connection = state;

    if (pairing_start(&connection->pairing, &RULES, context->joined_late) && context->joined_late) {
        connection->requests.reader.phase = PHASE_LOST;
        connection->requests.needs_turn = true;
        connection->requests.has_turn = true;
        connection->responses.reader.phase = PHASE_LOST;
        pairing_lose_requests(&connection->pairing, context, LOSS_GAP);
    }
    return connection;
}

static enum parse_result http1_feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct http1_connection *connection = connection_of(state, context);

    if (bytes.length && !connection->opaque) {
        if (from == FROM_CLIENT)
            requests_feed(connection, context, bytes);
        else
            responses_feed(connection, context, bytes);
    }
    return connection->opaque ? PARSE_OPAQUE : PARSE_OK;
}

static enum parse_result http1_gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    struct http1_connection *connection = connection_of(state, context);

    if (connection->opaque)
        return PARSE_OPAQUE;
    if (!length)
        return PARSE_OK;
    return from == FROM_CLIENT ? requests_gap(connection, context, length) : responses_gap(connection, context, length);
}

static void http1_expire(void *state, struct parse_context *context)
{
    struct http1_connection *connection = state;

    if (context->request_timeout_ns &&
        time_between(connection->requests.last_ns, context->time_ns) >= context->request_timeout_ns) {
        requests_queue_partial(connection, context);
        if (time_between(connection->responses.last_ns, context->time_ns) >= context->request_timeout_ns)
            responses_end_unframed(connection, context);
    }
    pairing_expire(&connection->pairing, context, connection->responses.reader.phase == PHASE_HEAD);
}

static void http1_release(void *state, struct parse_context *context)
{
    pairing_release(&((struct http1_connection *)state)->pairing, context);
}

static void http1_close(void *state, struct parse_context *context, enum close_reason reason)
{
    struct http1_connection *connection = state;

    responses_close(connection, context, reason);
    if (!connection->opaque)
        requests_queue_partial(connection, context);
    pairing_close(&connection->pairing, context, reason);
    reader_reset(&connection->requests.reader, context->pool, PHASE_IDLE);
    buffer_release(&connection->requests.undecided, context->pool);
}

const struct protocol HTTP1_PROTOCOL = {
    .name = "http1",
    .family = FAMILY_HTTP,
    .errors_are_5xx = true,
    .state_size = sizeof(struct http1_connection),
    .probe = start_line_probe,
    .feed = http1_feed,
    .gap = http1_gap,
    .expire = http1_expire,
    .release = http1_release,
    .close = http1_close,
    .redact = message_plain_body,
};
