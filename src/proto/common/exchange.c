#include "proto/common/exchange.h"

#include "base/macros.h"

#define KEPT_SIZE (2 * sizeof(struct kept_message))

void exchange_set_status(struct exchange *exchange, struct slice status, bool error)
{
    exchange->status_length = (uint8_t)MIN(status.length, sizeof exchange->status);
    if (status.length)
        memcpy(exchange->status, status.data, exchange->status_length);
    exchange->error = error;
}

/* Gives an empty message, or NULL. */
static struct kept_message *reset_message(struct exchange *exchange, struct parse_context *context, enum direction from)
{
    if (!exchange || exchange->silent || !context->messages.keep)
        return NULL;
    if (!exchange->kept)
        exchange->kept = pool_take_zeroed(context->pool, KEPT_SIZE);
    kept_message_release(exchange_message(exchange, from), context->pool);
    return exchange_message(exchange, from);
}

void exchange_begin_message(struct exchange *exchange, struct parse_context *context, enum direction from,
                            struct slice headers, uint64_t declared_size)
{
    struct kept_message *kept = reset_message(exchange, context, from);

    if (kept)
        kept_message_begin(kept, context, from, headers, declared_size);
}

void exchange_adopt_message(struct exchange *exchange, struct parse_context *context, enum direction from,
                            struct kept_message *message)
{
    struct kept_message *kept = reset_message(exchange, context, from);

    if (!kept)
        return;
    *kept = *message;
    *message = (struct kept_message){0};
}

void exchange_release_messages(struct exchange *exchange, struct pool *pool)
{
    if (!exchange->kept)
        return;
    kept_message_release(&exchange->kept[FROM_CLIENT], pool);
    kept_message_release(&exchange->kept[FROM_SERVER], pool);
    pool_give(pool, exchange->kept, KEPT_SIZE);
    exchange->kept = NULL;
}
