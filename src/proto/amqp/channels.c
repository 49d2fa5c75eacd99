/* What a connection's later frames refer to: which channels confirm, and which queue each consumer reads. */
#include <stdio.h>

#include "base/hash.h"
#include "proto/amqp/connection.h"

static struct channel *channels_of(const struct amqp_connection *connection, size_t *count)
{
    *count = connection->channels.length / sizeof(struct channel);
    return (void *)connection->channels.data;
}

static struct consumer *consumers_of(const struct amqp_connection *connection, size_t *count)
{
    *count = connection->consumers.length / sizeof(struct consumer);
    return (void *)connection->consumers.data;
}

static bool add_item(struct buffer *items, struct parse_context *context, const void *item, size_t size, size_t most)
{
    bool is_full = items->length == most * size;

    counters_hit_limit(context->counters, LIMIT_BROKER_NAMES, is_full);
    return !is_full && buffer_append(items, context->pool, (struct slice){item, size});
}

/* The last takes its place. */
static void remove_item(struct buffer *items, void *item, size_t size)
{
    items->length -= size;
    memmove(item, items->data + items->length, size);
}

struct channel *amqp_find_channel(struct amqp_connection *connection, uint16_t id)
{
    size_t count;
    struct channel *channels = channels_of(connection, &count);

    while (count--) {
        if (channels[count].id == id)
            return &channels[count];
    }
    return NULL;
}

struct channel *amqp_add_channel(struct amqp_connection *connection, struct parse_context *context, uint16_t id)
{
    if (!amqp_find_channel(connection, id))
        add_item(&connection->channels, context, &(struct channel){.id = id}, sizeof(struct channel),
                 AMQP_MAX_CHANNELS);
    return amqp_find_channel(connection, id);
}

void amqp_forget_numbers(struct amqp_connection *connection)
{
    size_t count;
    struct channel *channels = channels_of(connection, &count);

    while (count--)
        channels[count].is_numbered = false;
}

void amqp_forget_channel(struct amqp_connection *connection, uint16_t id)
{
    struct channel *channel = amqp_find_channel(connection, id);
    size_t count;
    struct consumer *consumers = consumers_of(connection, &count);

    if (channel)
        remove_item(&connection->channels, channel, sizeof *channel);
    while (count--) {
        if (consumers[count].channel == id)
            remove_item(&connection->consumers, &consumers[count], sizeof *consumers);
    }
}

static struct consumer *find_consumer(const struct amqp_connection *connection, uint16_t channel, struct slice tag)
{
    uint64_t hash = hash_bytes(0, tag.data, tag.length);
    size_t count;
    struct consumer *consumers = consumers_of(connection, &count);

    while (count--) {
        if (consumers[count].channel == channel && consumers[count].tag_hash == hash)
            return &consumers[count];
    }
    return NULL;
}

void amqp_add_consumer(struct amqp_connection *connection, struct parse_context *context, uint16_t channel,
                       struct slice tag, struct slice queue)
{
    struct consumer consumer = {.channel = channel, .tag_hash = hash_bytes(0, tag.data, tag.length)};

    snprintf(consumer.queue, sizeof consumer.queue, "%.*s", (int)queue.length, queue.data);
    amqp_forget_consumer(connection, channel, tag);
    add_item(&connection->consumers, context, &consumer, sizeof consumer, AMQP_MAX_CONSUMERS);
}

void amqp_forget_consumer(struct amqp_connection *connection, uint16_t channel, struct slice tag)
{
    struct consumer *consumer = find_consumer(connection, channel, tag);

    if (consumer)
        remove_item(&connection->consumers, consumer, sizeof *consumer);
}

struct slice amqp_queue_of(struct amqp_connection *connection, uint16_t channel, struct slice tag)
{
    const struct consumer *consumer = find_consumer(connection, channel, tag);

    return consumer ? slice_of(consumer->queue) : SLICE("");
}
