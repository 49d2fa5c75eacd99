#include "proto/memcached/memcached.h"

#include "proto/memcached/connection.h"

/* A line of words can be another protocol's. In mid-stream, the first few replies may be the ends of earlier ones. */
#define FOREIGN_REPLIES_IN_MID_STREAM 4

/* A server that is full says this unasked, whichever form its client speaks, and closes. */
#define FULL SLICE("ERROR Too many open connections")

static const struct pairing_rules RULES = {
    .protocol = &MEMCACHED_PROTOCOL,
    .exchange_size = sizeof(struct memcached_exchange),
    .max_waiting = 32 * PAIRING_MAX_CALLS, /* a binary multi-get is a command for each key */
    .full = LIMIT_PENDING_CALLS,
    .unpaired = LIMIT_UNPAIRED_CALLS,
};

void memcached_add_command(struct memcached_connection *connection, struct parse_context *context,
                           const struct request *request, uint32_t tag, uint32_t echo, struct slice text)
{
    struct exchange *exchange = pairing_add(&connection->pairing, context, request);

    if (!exchange)
        return;
    exchange->tag = tag;
    ((struct memcached_exchange *)exchange)->echo = echo;
    exchange_begin_message(exchange, context, FROM_CLIENT, (struct slice){0}, 0);
    kept_message_append(exchange_message(exchange, FROM_CLIENT), context->pool, text);
    kept_message_end(exchange_message(exchange, FROM_CLIENT));
}

struct exchange *memcached_pair_reply(struct memcached_connection *connection, struct parse_context *context,
                                      pairing_match *fits, const void *reply)
{
    struct pairing *pairing = &connection->pairing;
    bool begins = !pairing->answering;

    connection->understood = true;
    if (begins)
        pairing_skip_quiet(pairing, context, fits, reply);
    if (pairing_current(pairing) && !fits(pairing_current(pairing), reply)) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !pairing->in_doubt);
        pairing_end_response(pairing, context);
        pairing_refute(pairing, context);
    } else if (begins) {
        pairing_begin_response(pairing, context, pairing_find_cause(pairing, context));
        exchange_begin_message(pairing->answering, context, FROM_SERVER, (struct slice){0}, 0);
    }
    return pairing->answering;
}

void memcached_continue_reply(struct memcached_connection *connection, struct parse_context *context)
{
    struct pairing *pairing = &connection->pairing;
    const struct memcached_stream *stream = &connection->streams[FROM_SERVER];

    if (pairing->answering)
        pairing->answering->last_ns = context->time_ns;
    if (stream->framer.in_body || !stream->ends_reply)
        return;
    kept_message_end(exchange_message(pairing->answering, FROM_SERVER));
    pairing_end_response(pairing, context);
}

static enum probe_result probe(const struct probe_input *input)
{
    if (input->transport == TRANSPORT_UDP)
        return PROBE_NO;
    if (!input->head.length)
        return PROBE_MORE;
    if (slice_starts_with(input->head, FULL))
        return PROBE_FROM_SERVER;
    return (input->head.data[0] & 0x80 ? memcached_probe_binary : memcached_probe_text)(input);
}

static struct memcached_connection *start(struct memcached_connection *connection, const struct parse_context *context,
                                          struct slice bytes)
{
    if (pairing_start(&connection->pairing, &RULES, context->joined_late)) {
        connection->streams[FROM_CLIENT].guessing = connection->streams[FROM_SERVER].guessing = context->joined_late;
        connection->binary = bytes.length && bytes.data[0] & 0x80;
    }
    return connection;
}

static void reset(struct memcached_stream *stream, struct pool *pool)
{
    framer_reset(&stream->framer, pool);
    buffer_release(&stream->line, pool);
    *stream = (struct memcached_stream){.guessing = true};
}

/* Reading goes on with the next segment. */
static void lose_place(struct memcached_connection *connection, struct parse_context *context, enum direction from,
                       enum loss loss)
{
    reset(&connection->streams[from], context->pool);
    if (from == FROM_CLIENT) {
        pairing_lose_requests(&connection->pairing, context, loss);
        return;
    }
    pairing_end_response(&connection->pairing, context);
    pairing_lose_responses(&connection->pairing, context, loss, false);
}

static enum parse_result feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct memcached_connection *connection = start(state, context, bytes);
    const struct memcached_stream *other = &connection->streams[!from];

    if (from == FROM_SERVER && !connection->understood && slice_starts_with(bytes, FULL)) {
        pairing_refuse_login(&connection->pairing, context, NULL, SLICE("ERROR"), FULL);
        return PARSE_OPAQUE;
    }
    /* A side that falls silent in the middle of a guessed message was guessed wrongly. */
    if (other->guessing && (other->line.length || !framer_is_idle(&other->framer)))
        lose_place(connection, context, !from, LOSS_BAD_BYTES);
    if (from == FROM_CLIENT)
        pairing_note_segment(&connection->pairing);
    if ((connection->binary ? memcached_read_binary : memcached_read_text)(connection, context, from, bytes))
        return PARSE_OK;

    if (from == FROM_SERVER && !connection->understood && connection->pairing.waiting.first &&
        (!connection->pairing.in_doubt || ++connection->foreign_replies == FOREIGN_REPLIES_IN_MID_STREAM)) {
        context->successor = "unknown";
        return PARSE_OPAQUE;
    }
    counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !connection->streams[from].guessing);
    lose_place(connection, context, from, LOSS_BAD_BYTES);
    return PARSE_OK;
}

static enum parse_result gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    struct memcached_connection *connection = start(state, context, SLICE(""));
    struct memcached_stream *stream = &connection->streams[from];

    if (!stream->guessing && !stream->awaits_head && framer_skip(&stream->framer, length))
        return feed(state, context, from, SLICE(""));
    lose_place(connection, context, from, LOSS_GAP);
    return PARSE_LOST;
}

static void expire(void *state, struct parse_context *context)
{
    pairing_expire(&((struct memcached_connection *)state)->pairing, context, false);
}

static void release(void *state, struct parse_context *context)
{
    pairing_release(&((struct memcached_connection *)state)->pairing, context);
}

static void close_connection(void *state, struct parse_context *context, enum close_reason reason)
{
    struct memcached_connection *connection = state;

    pairing_close(&connection->pairing, context, reason);
    reset(&connection->streams[FROM_CLIENT], context->pool);
    reset(&connection->streams[FROM_SERVER], context->pool);
}

const struct protocol MEMCACHED_PROTOCOL = {
    .name = "memcached",
    .family = FAMILY_DATABASE,
    .state_size = sizeof(struct memcached_connection),
    .probe = probe,
    .feed = feed,
    .gap = gap,
    .expire = expire,
    .release = release,
    .close = close_connection,
    .redact = message_plain_body, /* values and logins are never kept */
};
