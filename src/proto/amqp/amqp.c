/* AMQP 0-9-1: cuts a connection into frames, and hands on the methods. */
#include "proto/amqp/amqp.h"

#include "base/bytes.h"
#include "base/macros.h"
#include "proto/amqp/connection.h"

/* A frame's type, channel and size, and here the next byte too: every frame has one, and a method's is 0. The greeting
 * is as long. */
#define HEADER_SIZE 8
#define GREETING SLICE("AMQP\0\0\x09\x01")
#define FRAME_END '\xce'
#define LARGEST_FRAME (128 * MIB)
#define METHOD_SIZE 4
#define METHOD_HEAD 1024 /* holds three names */
#define LARGEST_GUESS 512
#define BODY_SIZE_AT 3 /* in the rest of a content header */

enum frame_type {
    FRAME_METHOD = 1,
    FRAME_CONTENT_HEADER,
    FRAME_BODY,
    FRAME_HEARTBEAT = 8,
};

static uint16_t channel_of(const char *header)
{
    return read_big_16(header + 1);
}

static uint32_t size_of(const char *header)
{
    return read_big_32(header + 3);
}

static bool is_small_method(const char *header)
{
    return header[0] == FRAME_METHOD && size_of(header) >= METHOD_SIZE && size_of(header) <= LARGEST_GUESS &&
           !header[7];
}

/* Without the greeting, as behind a proxy that answers it, it takes a whole method that only one side sends. */
static enum probe_result probe(const struct probe_input *input)
{
    struct slice head = input->head;

    if (input->transport == TRANSPORT_UDP)
        return PROBE_NO;
    if (slice_starts_with(GREETING, slice_head(head, GREETING.length)))
        return head.length < GREETING.length ? PROBE_MORE : PROBE_FROM_CLIENT;
    if (head.data[0] != FRAME_METHOD || (head.length >= HEADER_SIZE && !is_small_method(head.data)))
        return PROBE_NO;
    if (head.length < HEADER_SIZE || head.length < HEADER_SIZE + size_of(head.data))
        return PROBE_MORE;
    uint32_t method = read_big_32(head.data + HEADER_SIZE - 1);
    if (head.data[HEADER_SIZE - 1 + size_of(head.data)] != FRAME_END)
        return PROBE_NO;
    bool both_send = method == BASIC_ACK || method == BASIC_NACK || method == BASIC_CANCEL || method >> 16 <= 20;
    if (method == BASIC_DELIVER)
        return PROBE_FROM_SERVER;
    return amqp_is_request(method) && (!both_send || method == CHANNEL_OPEN) ? PROBE_FROM_CLIENT : PROBE_NO;
}

static const struct pairing_rules RULES = {
    .protocol = &AMQP_PROTOCOL,
    .exchange_size = sizeof(struct amqp_exchange),
    .max_waiting = 8 * PAIRING_MAX_CALLS, /* publishers keep thousands in flight */
    .full = LIMIT_PENDING_CALLS,
    .unpaired = LIMIT_UNPAIRED_CALLS,
    .by_id = true,
};

/* The sample that a client's content belongs to, or NULL. */
static struct kept_message *content_of(const struct amqp_connection *connection, enum direction from)
{
    const struct exchange *publish = connection->pairing.sending;

    if (from == FROM_SERVER || !publish || publish->tag != BASIC_PUBLISH ||
        publish->id != channel_of(connection->frames.framers[from].header))
        return NULL;
    return exchange_message(publish, FROM_CLIENT);
}

static bool begin(void *state, struct parse_context *context, enum direction from, bool guessing,
                  struct frame_shape *shape)
{
    struct amqp_connection *connection = state;
    const struct framer *framer = &connection->frames.framers[from];
    const char *header = framer->header;

    if (from == FROM_CLIENT && !memcmp(header, GREETING.data, HEADER_SIZE)) {
        amqp_begin_login(connection, context, framer->start_ns);
        return true;
    }
    bool is_known = (header[0] >= FRAME_METHOD && header[0] <= FRAME_BODY) || header[0] == FRAME_HEARTBEAT;
    if (guessing ? !is_small_method(header) : !is_known || size_of(header) > LARGEST_FRAME)
        return false;
    shape->length = size_of(header);
    shape->wanted = header[0] == FRAME_METHOD ? METHOD_HEAD : 0;
    if (header[0] == FRAME_CONTENT_HEADER && content_of(connection, from))
        shape->wanted = BODY_SIZE_AT + sizeof(uint64_t);
    if (header[0] == FRAME_BODY && shape->length)
        kept_message_append(content_of(connection, from), context->pool, (struct slice){header + HEADER_SIZE - 1, 1});
    return true;
}

static void pass(void *state, struct parse_context *context, enum direction from, struct slice piece)
{
    const struct amqp_connection *connection = state;
    const struct framer *framer = &connection->frames.framers[from];

    if (framer->header[0] != FRAME_BODY)
        return;
    if (!piece.data)
        kept_message_skip(content_of(connection, from), piece.length);
    else /* without the frame's end */
        kept_message_append(content_of(connection, from), context->pool,
                            slice_head(piece, framer_remaining(framer) - 1));
}

static void lose(void *state, struct parse_context *context, enum direction from)
{
    struct amqp_connection *connection = state;

    (void)context;
    if (from == FROM_SERVER) {
        pairing_doubt_waiting(&connection->pairing);
        return;
    }
    connection->pairing.sending = NULL;
    amqp_forget_numbers(connection);
}

static void take(void *state, struct parse_context *context, enum direction from, struct slice head)
{
    struct amqp_connection *connection = state;
    const struct framer *framer = &connection->frames.framers[from];
    struct method_frame frame = {channel_of(framer->header), 0, {head, false}, framer->start_ns};
    struct kept_message *content = content_of(connection, from);

    if (framer->header[0] == FRAME_METHOD) {
        frame.method = (uint32_t)cursor_take_number(&frame.arguments, METHOD_SIZE - 1);
        if (frame.arguments.ran_out)
            lose(state, context, from);
        else
            (from == FROM_CLIENT ? amqp_take_request : amqp_take_reply)(connection, context, &frame);
    } else if (content) {
        cursor_take(&frame.arguments, BODY_SIZE_AT);
        if (framer->header[0] == FRAME_CONTENT_HEADER)
            content->declared_size = cursor_take_number(&frame.arguments, sizeof(uint64_t));
        if (content->body_size == content->declared_size)
            kept_message_end(content);
    }
}

static const struct frame_rules FRAMES = {{HEADER_SIZE, HEADER_SIZE}, begin, pass, take, lose};

static enum parse_result feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct amqp_connection *connection = state;

    pairing_start(&connection->pairing, &RULES, false);
    frames_feed(&connection->frames, &FRAMES, context, from, bytes);
    return PARSE_OK;
}

static enum parse_result gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    return frames_gap(state, &FRAMES, context, from, length);
}

static void expire(void *state, struct parse_context *context)
{
    struct amqp_connection *connection = state;

    pairing_expire(&connection->pairing, context, false);
    frames_shrink(&connection->frames, context->pool, false);
}

static void close_connection(void *state, struct parse_context *context, enum close_reason reason)
{
    struct amqp_connection *connection = state;

    pairing_close(&connection->pairing, context, reason);
    frames_shrink(&connection->frames, context->pool, true);
    buffer_release(&connection->channels, context->pool);
    buffer_release(&connection->consumers, context->pool);
}

const struct protocol AMQP_PROTOCOL = {
    .name = "amqp",
    .family = FAMILY_MESSAGING,
    .multiplexes = true,
    .state_size = sizeof(struct amqp_connection),
    .probe = probe,
    .feed = feed,
    .gap = gap,
    .expire = expire,
    .close = close_connection,
    .redact = message_plain_body,
};
