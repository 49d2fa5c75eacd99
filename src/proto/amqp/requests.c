/* The methods that a client sends. */
#include <stdio.h>

#include "base/ascii.h"
#include "base/macros.h"
#include "base/text.h"
#include "proto/amqp/connection.h"

#define SHORTEST_ID 20
#define NEVER 0xff

static const struct request_kind {
    const char *name;
    uint32_t method;
    uint8_t strings;     /* before its flags. The first is an exchange or a queue, behind two unused bytes */
    uint8_t no_wait_bit; /* in those flags */
    bool is_one_way;
} KINDS[] = {
    {"basic.publish", BASIC_PUBLISH, 2, NEVER, false},   {"basic.ack", BASIC_ACK, 0, NEVER, true},
    {"basic.nack", BASIC_NACK, 0, NEVER, true},          {"basic.reject", BASIC_REJECT, 0, NEVER, true},
    {"basic.get", BASIC_GET, 1, NEVER, false},           {"basic.consume", BASIC_CONSUME, 2, 3, false},
    {"basic.cancel", BASIC_CANCEL, 0, 0, false},         {"basic.qos", METHOD(60, 10), 0, NEVER, false},
    {"basic.recover", METHOD(60, 110), 0, NEVER, false}, {"channel.open", CHANNEL_OPEN, 0, NEVER, false},
    {"channel.flow", METHOD(20, 20), 0, NEVER, false},   {"channel.close", CHANNEL_CLOSE, 0, NEVER, false},
    {"exchange.declare", METHOD(40, 10), 2, 4, false},   {"exchange.delete", METHOD(40, 20), 1, 1, false},
    {"exchange.bind", METHOD(40, 30), 3, 0, false},      {"exchange.unbind", EXCHANGE_UNBIND, 3, 0, false},
    {"queue.declare", METHOD(50, 10), 1, 4, false},      {"queue.bind", METHOD(50, 20), 3, 0, false},
    {"queue.purge", METHOD(50, 30), 1, 0, false},        {"queue.delete", METHOD(50, 40), 1, 2, false},
    {"queue.unbind", METHOD(50, 50), 3, NEVER, false},   {"confirm.select", CONFIRM_SELECT, 0, 0, false},
    {"tx.select", METHOD(90, 10), 0, NEVER, false},      {"tx.commit", METHOD(90, 20), 0, NEVER, false},
    {"tx.rollback", METHOD(90, 30), 0, NEVER, false},    {"connection.close", CONNECTION_CLOSE, 0, NEVER, false},
};

static const struct request_kind *find_kind(uint32_t method)
{
    for (const struct request_kind *kind = KINDS; kind < KINDS + ARRAY_LENGTH(KINDS); kind++) {
        if (kind->method == method)
            return kind;
    }
    return NULL;
}

bool amqp_is_request(uint32_t method)
{
    return find_kind(method) != NULL;
}

struct slice amqp_method_name(uint32_t method)
{
    return find_kind(method) ? slice_of(find_kind(method)->name) : UNKNOWN_NAME;
}

struct slice amqp_endpoint(struct slice method, struct slice name, char text[ENDPOINT_MAX_LENGTH])
{
    static const char *const GENERATED[] = {"amq.gen-", "amq.rabbitmq.reply-to."};
    char folded[ENDPOINT_MAX_LENGTH];
    size_t start = 0;
    size_t end = 0;

    while (start < name.length && (end = ascii_skip(name, start, "0123456789abcdef-")) < start + SHORTEST_ID)
        start = end + 1;
    for (size_t index = 0; index < ARRAY_LENGTH(GENERATED); index++) {
        if (slice_starts_with(name, slice_of(GENERATED[index]))) {
            start = strlen(GENERATED[index]);
            end = name.length;
        }
    }
    if (start < name.length) {
        snprintf(folded, sizeof folded, "%.*s{id}%.*s", (int)start, name.data, (int)(name.length - end),
                 name.data + end);
        name = slice_of(folded);
    }
    return endpoint_from_name(method, name, text);
}

void amqp_begin_login(struct amqp_connection *connection, struct parse_context *context, uint64_t start_ns)
{
    pairing_add(&connection->pairing, context,
                &(struct request){.start_ns = start_ns, .method = LOGIN_NAME, .name = LOGIN_NAME});
}

static bool is_in_doubt(const struct exchange *exchange, const void *unused)
{
    (void)unused;
    return exchange->unsure && exchange->tag != BASIC_PUBLISH;
}

/* A client waits for a reply before its next method on that channel, so one that may have been lost was. */
static struct exchange *add_call(struct amqp_connection *connection, struct parse_context *context,
                                 const struct request *request, uint32_t method)
{
    struct exchange *exchange;

    while (method != BASIC_PUBLISH && (exchange = pairing_find(&connection->pairing, request->id, is_in_doubt, NULL)))
        pairing_finish(&connection->pairing, context, exchange, CLOSE_ENDED);
    exchange = pairing_add(&connection->pairing, context, request);
    if (exchange)
        exchange->tag = method;
    return exchange;
}

/* A publish is a call only where the broker confirms it. The default exchange routes to the queue that the key names.
 */
static void take_publish(struct amqp_connection *connection, struct parse_context *context, struct request request,
                         const struct slice strings[2])
{
    struct channel *channel = amqp_find_channel(connection, (uint16_t)request.id);
    char name[ENDPOINT_MAX_LENGTH];
    char key[ENDPOINT_MAX_LENGTH];
    char lines[sizeof key + 16];

    request.name = amqp_endpoint(request.method, strings[!strings[0].length], name);
    snprintf(connection->published, sizeof connection->published, "%.*s", (int)request.name.length, request.name.data);
    connection->published_channel = (uint16_t)request.id;
    connection->pairing.sending = NULL;
    if (!channel) {
        pairing_add_one_way(&connection->pairing, context, &request);
        return;
    }
    channel->published++;
    struct exchange *exchange = add_call(connection, context, &request, BASIC_PUBLISH);
    if (exchange)
        ((struct amqp_exchange *)exchange)->number = channel->published;
    if (!exchange || !context->messages.keep)
        return;
    snprintf(lines, sizeof lines, "routing-key: %s\n", text_printable(strings[1], key, sizeof key));
    exchange_begin_message(exchange, context, FROM_CLIENT, slice_of(lines), 0);
}

static void note_effects(struct amqp_connection *connection, struct parse_context *context,
                         const struct method_frame *frame, struct slice tag)
{
    if (frame->method == CHANNEL_OPEN) {
        amqp_forget_channel(connection, frame->channel);
    } else if (frame->method == BASIC_CANCEL) {
        amqp_forget_consumer(connection, frame->channel, tag);
    } else if (frame->method == CONFIRM_SELECT && !amqp_find_channel(connection, frame->channel)) {
        struct channel *channel = amqp_add_channel(connection, context, frame->channel);
        if (channel)
            channel->is_numbered = true;
    }
}

void amqp_take_request(struct amqp_connection *connection, struct parse_context *context, struct method_frame *frame)
{
    const struct request_kind *kind = find_kind(frame->method);
    struct slice strings[3] = {SLICE(""), SLICE(""), SLICE("")};
    char name[ENDPOINT_MAX_LENGTH];

    if (frame->method == CONNECTION_START_OK || frame->method == CONNECTION_SECURE_OK ||
        frame->method == CONNECTION_OPEN)
        amqp_begin_login(connection, context, frame->start_ns);
    if (!kind)
        return;
    cursor_take(&frame->arguments, kind->strings ? 2 : 0);
    for (size_t index = 0; index < kind->strings; index++)
        strings[index] = cursor_take_vector(&frame->arguments, 1);
    if (frame->arguments.ran_out)
        strings[0] = strings[1] = SLICE("");
    note_effects(connection, context, frame,
                 frame->method == BASIC_CANCEL ? cursor_take_vector(&frame->arguments, 1) : SLICE(""));
    struct request request = {.start_ns = frame->start_ns, .method = slice_of(kind->name), .id = frame->channel};
    if (frame->method == BASIC_PUBLISH) {
        take_publish(connection, context, request, strings);
        return;
    }
    request.name = amqp_endpoint(request.method, strings[0], name);
    /* Many clients hang up without waiting for the reply to a close. */
    request.quiet = frame->method == CONNECTION_CLOSE || frame->method == CHANNEL_CLOSE;
    if (frame->method == BASIC_CONSUME && strings[1].length)
        amqp_add_consumer(connection, context, frame->channel, strings[1], strings[0]);
    if (kind->is_one_way ||
        (kind->no_wait_bit != NEVER && cursor_take_number(&frame->arguments, 1) >> kind->no_wait_bit & 1)) {
        pairing_add_one_way(&connection->pairing, context, &request);
        return;
    }
    struct exchange *exchange = add_call(connection, context, &request, frame->method);
    if (exchange)
        exchange_begin_message(exchange, context, FROM_CLIENT, SLICE(""), 0);
    kept_message_end(exchange_message(exchange, FROM_CLIENT));
}
