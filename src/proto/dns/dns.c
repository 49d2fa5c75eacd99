/* Finds the messages in datagrams and in streams. */
#include "proto/dns/dns.h"

#include "base/macros.h"
#include "proto/dns/pairing.h"
#include "proto/dns/probe.h"

struct stream {
    struct buffer kept; /* a message that spans segments, as far as its first missing byte */
    uint64_t start_ns;
    uint64_t end_ns;
    size_t left; /* of the message, once its length has been read */
    uint8_t prefix_bytes;
    bool holed;  /* `kept` takes no more; over UDP, the newest datagram lacked its end */
    bool adrift; /* reading may not have begun at the start of a message */
};

struct dns_connection {
    struct dns_pairing pairing;
    struct stream streams[2]; /* by direction */
    bool started;
};

static bool is_in_turn(const struct dns_message *message, enum direction from)
{
    return !(message->flags & DNS_RESPONSE) == (from == FROM_CLIENT);
}

static void take_message(struct dns_connection *connection, struct parse_context *context, enum direction from,
                         const struct dns_message *message)
{
    const struct stream *stream = &connection->streams[from];

    if (from == FROM_CLIENT)
        dns_pairing_ask(&connection->pairing, context, message, stream->start_ns);
    else
        dns_pairing_answer(&connection->pairing, context, message, stream->end_ns);
    /* Two gaps come in no known order, so the earlier one may have held this query's response. */
    if (from == FROM_CLIENT && stream->holed && connection->streams[FROM_SERVER].adrift)
        dns_pairing_lose_responses(&connection->pairing);
}

static void feed_datagram(struct dns_connection *connection, struct parse_context *context, enum direction from,
                          struct slice bytes)
{
    struct stream *stream = &connection->streams[from];
    struct dns_message message;

    stream->start_ns = stream->end_ns = context->time_ns;
    stream->holed = false;
    if (!dns_read_message(&message, bytes)) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, 1);
        return;
    }
    stream->holed = !dns_is_whole(&message);
    if (is_in_turn(&message, from))
        take_message(connection, context, from, &message);
}

/* Reading resumes with the next segment. */
static void lose(struct dns_connection *connection, struct parse_context *context, enum direction from)
{
    buffer_release(&connection->streams[from].kept, context->pool);
    connection->streams[from] = (struct stream){.adrift = true};
    if (from == FROM_SERVER)
        dns_pairing_lose_responses(&connection->pairing);
}

/* Takes as much of a message as there is. False if the stream has been given up. */
static bool end_message(struct dns_connection *connection, struct parse_context *context, enum direction from,
                        struct slice bytes)
{
    struct stream *stream = &connection->streams[from];
    struct dns_message message;
    bool readable = dns_read_message(&message, bytes) && is_in_turn(&message, from);

    if (stream->adrift ? !readable || !dns_is_whole(&message) : !readable && !stream->holed) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !stream->adrift);
        lose(connection, context, from);
        return false;
    }
    if (readable)
        take_message(connection, context, from, &message);
    else if (from == FROM_SERVER)
        dns_pairing_lose_responses(&connection->pairing);
    buffer_release(&stream->kept, context->pool);
    *stream = (struct stream){0};
    return true;
}

/* A false start may claim a length of up to 64 KiB, and its header gives it away sooner. */
static bool is_false_start(const struct stream *stream, enum direction from)
{
    const char *header = stream->kept.data;

    return stream->adrift && stream->kept.length >= DNS_HEADER_SIZE &&
           (!(dns_number(header + 2) & DNS_RESPONSE) != (from == FROM_CLIENT) || dns_number(header + 4) != 1);
}

/* False if the stream has been given up. */
static bool read_stream(struct dns_connection *connection, struct parse_context *context, enum direction from,
                        struct slice bytes)
{
    struct stream *stream = &connection->streams[from];

    while (bytes.length) {
        if (!stream->prefix_bytes)
            stream->start_ns = context->time_ns;
        stream->end_ns = context->time_ns;
        for (; stream->prefix_bytes < DNS_PREFIX_SIZE && bytes.length; bytes = slice_skip(bytes, 1)) {
            stream->left = stream->left << 8 | (uint8_t)bytes.data[0];
            stream->prefix_bytes++;
        }
        if (stream->prefix_bytes < DNS_PREFIX_SIZE)
            return true;
        struct slice part = slice_head(bytes, stream->left);

        bytes = slice_skip(bytes, part.length);
        stream->left -= part.length;
        if (stream->left || stream->kept.length || stream->holed) {
            stream->holed = stream->holed || !buffer_append(&stream->kept, context->pool, part);
            part = buffer_slice(&stream->kept);
        }
        if (!stream->left && !end_message(connection, context, from, part))
            return false;
    }
    if (!is_false_start(stream, from))
        return true;
    lose(connection, context, from);
    return false;
}

static bool is_trying(const struct stream *stream)
{
    return stream->adrift && stream->prefix_bytes;
}

static void feed_stream(struct dns_connection *connection, struct parse_context *context, enum direction from,
                        struct slice bytes)
{
    bool began_earlier = is_trying(&connection->streams[from]);

    /* At a turn the other side has most likely finished, whatever its reader still waits for. */
    if (is_trying(&connection->streams[!from]))
        lose(connection, context, !from);
    /* The segment that shows up a false start may itself be a true one. */
    if (!read_stream(connection, context, from, bytes) && began_earlier)
        read_stream(connection, context, from, bytes);
}

static enum parse_result dns_feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct dns_connection *connection = state;

    if (!connection->started && context->joined_late)
        connection->streams[FROM_CLIENT].adrift = connection->streams[FROM_SERVER].adrift = true;
    connection->started = true;
    (context->transport == TRANSPORT_UDP ? feed_datagram : feed_stream)(connection, context, from, bytes);
    return PARSE_OK;
}

/* A response that has begun is a call, if its question has come. */
static void cut_short(struct dns_connection *connection, struct parse_context *context, enum direction from)
{
    struct stream *stream = &connection->streams[from];

    if (stream->prefix_bytes) {
        stream->holed = true;
        end_message(connection, context, from, buffer_slice(&stream->kept));
    }
}

static enum parse_result dns_gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    struct dns_connection *connection = state;
    struct stream *stream = &connection->streams[from];
    struct dns_message message;

    if (context->transport == TRANSPORT_UDP && stream->holed) {
        stream->holed = false;
        return PARSE_OK;
    }
    if (is_trying(&connection->streams[!from]))
        lose(connection, context, !from);
    if (stream->prefix_bytes == DNS_PREFIX_SIZE && !stream->adrift && length <= stream->left) {
        bool has_question = dns_read_message(&message, buffer_slice(&stream->kept));

        stream->holed = true;
        stream->left -= length;
        stream->end_ns = context->time_ns;
        if (!stream->left)
            cut_short(connection, context, from);
        return has_question ? PARSE_OK : PARSE_LOST;
    }
    cut_short(connection, context, from);
    lose(connection, context, from);
    return PARSE_LOST;
}

static void dns_expire(void *state, struct parse_context *context)
{
    struct dns_connection *connection = state;

    dns_pairing_expire(&connection->pairing, context);
}

static void dns_close(void *state, struct parse_context *context, enum close_reason reason)
{
    struct dns_connection *connection = state;

    cut_short(connection, context, FROM_SERVER);
    dns_pairing_close(&connection->pairing, context, reason);
    for (size_t index = 0; index < ARRAY_LENGTH(connection->streams); index++)
        buffer_release(&connection->streams[index].kept, context->pool);
}

const struct protocol DNS_PROTOCOL = {
    .name = "dns",
    .family = FAMILY_NAMES,
    .state_size = sizeof(struct dns_connection),
    .probe = dns_probe,
    .feed = dns_feed,
    .gap = dns_gap,
    .expire = dns_expire,
    .close = dns_close,
    .redact = message_plain_body,
};
