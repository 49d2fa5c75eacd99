/* Finds the messages in datagrams and in streams. */
#include "proto/dns/dns.h"

#include "base/macros.h"
#include "proto/common/framer.h"
#include "proto/dns/probe.h"
#include "proto/dns/queries.h"

struct stream {
    struct framer framer;
    uint64_t end_ns;
    bool holed;    /* the newest message lacks some of its bytes */
    bool guessing; /* that a message began where reading did */
};

struct dns_connection {
    struct dns_queries queries;
    struct stream streams[2]; /* by direction */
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
        dns_take_query(&connection->queries, context, message, stream->framer.start_ns);
    else
        dns_take_response(&connection->queries, context, message, stream->end_ns);
    /* Two gaps come in no known order, so the earlier one may have held this query's response. */
    if (from == FROM_CLIENT && stream->holed && connection->streams[FROM_SERVER].guessing)
        pairing_doubt_waiting(&connection->queries.pairing);
}

static void feed_datagram(struct dns_connection *connection, struct parse_context *context, enum direction from,
                          struct slice bytes)
{
    struct stream *stream = &connection->streams[from];
    struct dns_message message;

    stream->framer.start_ns = stream->end_ns = context->time_ns;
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
    framer_reset(&connection->streams[from].framer, context->pool);
    connection->streams[from] = (struct stream){.guessing = true};
    if (from == FROM_SERVER)
        pairing_doubt_waiting(&connection->queries.pairing);
}

/* Takes as much of a message as there is. False if the stream has been given up. */
static bool end_message(struct dns_connection *connection, struct parse_context *context, enum direction from,
                        struct slice bytes)
{
    struct stream *stream = &connection->streams[from];
    struct dns_message message;
    bool readable = dns_read_message(&message, bytes) && is_in_turn(&message, from);

    if (stream->guessing ? !readable || !dns_is_whole(&message) : !readable && !stream->holed) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !stream->guessing);
        lose(connection, context, from);
        return false;
    }
    if (readable)
        take_message(connection, context, from, &message);
    else if (from == FROM_SERVER)
        pairing_doubt_waiting(&connection->queries.pairing);
    framer_reset(&stream->framer, context->pool);
    *stream = (struct stream){0};
    return true;
}

/* A false start may claim a length of up to 64 KiB, and its header gives it away sooner. */
static bool is_false_start(const struct stream *stream, enum direction from)
{
    const char *header = stream->framer.gathered.data;

    return stream->guessing && stream->framer.gathered.length >= DNS_HEADER_SIZE &&
           (!(read_big_16(header + 2) & DNS_RESPONSE) != (from == FROM_CLIENT) || read_big_16(header + 4) != 1);
}

/* False if the stream has been given up. */
static bool read_stream(struct dns_connection *connection, struct parse_context *context, enum direction from,
                        struct slice bytes)
{
    struct stream *stream = &connection->streams[from];
    struct framer *framer = &stream->framer;
    struct slice message;

    while (bytes.length) {
        stream->end_ns = context->time_ns;
        if (!framer->in_body) {
            if (!framer_take_header(framer, DNS_PREFIX_SIZE, &bytes, context->time_ns))
                return true;
            framer_begin_body(framer, read_big_16(framer->header));
        }
        if (!framer_gather(framer, context->pool, framer->length, &bytes, &message))
            break;
        stream->holed = message.length < framer->length;
        if (!end_message(connection, context, from, message))
            return false;
    }
    if (!is_false_start(stream, from))
        return true;
    lose(connection, context, from);
    return false;
}

static bool is_within_guess(const struct stream *stream)
{
    return stream->guessing && !framer_is_idle(&stream->framer);
}

static void feed_stream(struct dns_connection *connection, struct parse_context *context, enum direction from,
                        struct slice bytes)
{
    bool began_earlier = is_within_guess(&connection->streams[from]);

    /* At a turn the other side has most likely finished, whatever its reader still waits for. */
    if (is_within_guess(&connection->streams[!from]))
        lose(connection, context, !from);
    /* The segment that shows up a false start may itself be a true one. */
    if (!read_stream(connection, context, from, bytes) && began_earlier)
        read_stream(connection, context, from, bytes);
}

static struct dns_connection *start(struct dns_connection *connection, const struct parse_context *context)
{
    if (pairing_start(&connection->queries.pairing, &DNS_RULES, false))
        connection->streams[FROM_CLIENT].guessing = connection->streams[FROM_SERVER].guessing = context->joined_late;
    return connection;
}

static enum parse_result dns_feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct dns_connection *connection = start(state, context);

    (context->transport == TRANSPORT_UDP ? feed_datagram : feed_stream)(connection, context, from, bytes);
    return PARSE_OK;
}

/* A response that has begun is a call, if its question has come. */
static void cut_short(struct dns_connection *connection, struct parse_context *context, enum direction from)
{
    struct stream *stream = &connection->streams[from];

    if (!framer_is_idle(&stream->framer)) {
        stream->holed = true;
        end_message(connection, context, from, buffer_slice(&stream->framer.gathered));
    }
}

static enum parse_result dns_gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    struct dns_connection *connection = start(state, context);
    struct stream *stream = &connection->streams[from];
    struct dns_message message;

    if (context->transport == TRANSPORT_UDP && stream->holed) {
        stream->holed = false;
        return PARSE_OK;
    }
    if (is_within_guess(&connection->streams[!from]))
        lose(connection, context, !from);
    if (!stream->guessing && framer_skip(&stream->framer, length)) {
        bool has_question = dns_read_message(&message, buffer_slice(&stream->framer.gathered));

        stream->end_ns = context->time_ns;
        if (!framer_remaining(&stream->framer))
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

    pairing_expire(&connection->queries.pairing, context, false);
}

static void dns_close(void *state, struct parse_context *context, enum close_reason reason)
{
    struct dns_connection *connection = state;

    connection->queries.closing = true;
    cut_short(connection, context, FROM_SERVER);
    pairing_close(&connection->queries.pairing, context, reason);
    for (size_t index = 0; index < ARRAY_LENGTH(connection->streams); index++)
        framer_reset(&connection->streams[index].framer, context->pool);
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
