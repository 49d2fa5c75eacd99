#include "proto/redis/redis.h"

#include "proto/redis/connection.h"
#include "proto/redis/probe.h"
#include "proto/redis/secrets.h"

static void describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                     struct call_storage *storage)
{
    (void)context;
    call->method = slice_of(((const struct redis_exchange *)exchange)->command->name);
    if (!call->endpoint.length || exchange->tag & REDIS_NAME_REFUSED)
        call->endpoint = call->method.length ? call->method : UNKNOWN_NAME;
    if (!call->method.length)
        call->method = call->endpoint;
    if (call->request && !storage->request.body_size)
        storage->request =
            (struct message){.body = call->endpoint, .body_size = call->endpoint.length, .truncated = true};
}

static const struct pairing_rules RULES = {
    .protocol = &REDIS_PROTOCOL,
    .exchange_size = sizeof(struct redis_exchange),
    .max_waiting = REDIS_MAX_WAITING,
    .full = LIMIT_PENDING_CALLS,
    .unpaired = LIMIT_UNPAIRED_CALLS,
    .describe = describe,
};

static struct redis_connection *start(void *state, const struct parse_context *context)
{
    struct redis_connection *connection = state;

    if (pairing_start(&connection->pairing, &RULES, context->joined_late))
        connection->guessing[FROM_CLIENT] = connection->guessing[FROM_SERVER] = context->joined_late;
    return connection;
}

static enum parse_result redis_feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    return (from == FROM_CLIENT ? redis_requests_feed : redis_replies_feed)(start(state, context), context, bytes);
}

static enum parse_result redis_gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    return (from == FROM_CLIENT ? redis_requests_gap : redis_replies_gap)(start(state, context), context, length);
}

static void redis_expire(void *state, struct parse_context *context)
{
    struct redis_connection *connection = state;

    pairing_expire(&connection->pairing, context, redis_replies_answering(connection));
}

static void redis_release(void *state, struct parse_context *context)
{
    struct redis_connection *connection = state;

    pairing_release(&connection->pairing, context);
}

static void redis_close(void *state, struct parse_context *context, enum close_reason reason)
{
    struct redis_connection *connection = state;

    /* A surplus reply refutes the held calls even if it never ends. */
    if (connection->guessing[FROM_SERVER] && connection->readers[FROM_SERVER].begun && !connection->reply.caused)
        pairing_begin_response(&connection->pairing, context, CAUSE_NONE);
    redis_replies_close(connection, context);
    pairing_close(&connection->pairing, context, reason);
    kept_message_release(&connection->request.text, context->pool);
    kept_message_release(&connection->reply.text, context->pool);
    buffer_release(&connection->queued, context->pool);
}

const struct protocol REDIS_PROTOCOL = {
    .name = "redis",
    .family = FAMILY_DATABASE,
    .state_size = sizeof(struct redis_connection),
    .probe = redis_probe,
    .feed = redis_feed,
    .gap = redis_gap,
    .expire = redis_expire,
    .release = redis_release,
    .close = redis_close,
    .redact = redis_redact,
};
