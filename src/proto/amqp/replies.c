/* The methods that a broker sends: replies, confirms, deliveries and errors. */
#include "proto/amqp/connection.h"

#define REPLY_SUCCESS 200
#define MULTIPLE 1

/* How a call ends. */
struct outcome {
    struct slice status;
    struct slice text;
    bool error;
    char digits[3];
};

static const struct outcome SUCCESS = {{"OK", 2}, {"", 0}, false, ""};

static void set_outcome(struct exchange *exchange, struct parse_context *context, const struct outcome *outcome)
{
    if (exchange->error)
        return;
    exchange_answer(exchange, context);
    exchange_set_status(exchange, outcome->status, outcome->error);
    exchange_begin_message(exchange, context, FROM_SERVER, SLICE(""), 0);
    kept_message_append(exchange_message(exchange, FROM_SERVER), context->pool, outcome->text);
    kept_message_end(exchange_message(exchange, FROM_SERVER));
}

static void finish(struct pairing *pairing, struct parse_context *context, struct exchange *exchange,
                   const struct outcome *outcome)
{
    set_outcome(exchange, context, outcome);
    exchange->last_ns = context->time_ns;
    if (!exchange->tag && outcome->error)
        pairing_refuse_login(pairing, context, exchange, outcome->status, outcome->text);
    else if (!exchange->tag)
        exchange_pass(exchange);
    pairing_finish(pairing, context, exchange, CLOSE_ENDED);
}

/* For a request that wanted no reply, and gets an error. */
static void fail_afterwards(struct pairing *pairing, struct parse_context *context, struct slice method,
                            struct slice name, const struct outcome *outcome)
{
    struct exchange *exchange =
        pairing_add(pairing, context, &(struct request){.start_ns = context->time_ns, .method = method, .name = name});

    if (!exchange)
        return;
    exchange->tag = BASIC_PUBLISH;
    finish(pairing, context, exchange, outcome);
}

static void read_outcome(struct cursor *arguments, struct outcome *outcome)
{
    uint64_t code = cursor_take_number(arguments, 2);

    outcome->error = code != REPLY_SUCCESS;
    outcome->status = arguments->ran_out || code > 999 ? UNKNOWN_NAME : status_of_number((int)code, outcome->digits);
    outcome->text = cursor_take_vector(arguments, 1);
}

/* A close ends all that waits on its channel, or on every channel, and names the method that caused it. */
static void take_close(struct amqp_connection *connection, struct parse_context *context, struct method_frame *frame)
{
    struct pairing *pairing = &connection->pairing;
    struct outcome outcome;
    bool is_blamed = false;

    read_outcome(&frame->arguments, &outcome);
    uint32_t cause = (uint32_t)cursor_take_number(&frame->arguments, 4);
    cause = frame->arguments.ran_out ? 0 : cause;
    for (struct exchange *exchange = pairing->waiting.first, *next; exchange; exchange = next) {
        next = exchange->next;
        if (frame->method == CHANNEL_CLOSE && exchange->id != frame->channel)
            continue;
        bool is_cause = exchange->tag == cause || !exchange->tag;
        is_blamed |= is_cause || (!cause && !exchange->quiet && !exchange->unsure);
        if (is_cause || (!exchange->quiet && !exchange->unsure))
            finish(pairing, context, exchange, &outcome);
        else
            pairing_finish(pairing, context, exchange, CLOSE_ENDED);
    }
    amqp_forget_channel(connection, frame->channel);
    if (is_blamed || !outcome.error)
        return;
    bool is_newest =
        cause == BASIC_PUBLISH && *connection->published && connection->published_channel == frame->channel;
    if (cause)
        fail_afterwards(pairing, context, amqp_method_name(cause),
                        is_newest ? slice_of(connection->published) : amqp_method_name(cause), &outcome);
    else
        pairing_fail_idle(pairing, context, outcome.status, outcome.text);
}

static bool is_unreturned(const struct exchange *exchange, const void *name)
{
    return exchange->tag == BASIC_PUBLISH && !exchange->error &&
           slice_equals(exchange_name(exchange), *(const struct slice *)name);
}

/* A message that no queue takes comes back before it is confirmed. */
static void take_return(struct amqp_connection *connection, struct parse_context *context, struct method_frame *frame)
{
    struct slice method = amqp_method_name(BASIC_PUBLISH);
    char text[ENDPOINT_MAX_LENGTH];
    struct outcome outcome;

    read_outcome(&frame->arguments, &outcome);
    struct slice target = cursor_take_vector(&frame->arguments, 1);
    struct slice name = amqp_endpoint(method, target.length ? target : cursor_take_vector(&frame->arguments, 1), text);
    struct exchange *exchange = pairing_find(&connection->pairing, frame->channel, is_unreturned, &name);
    if (exchange)
        set_outcome(exchange, context, &outcome);
    else
        fail_afterwards(&connection->pairing, context, method, name, &outcome);
}

struct numbers {
    uint64_t first;
    uint64_t last;
};

static bool is_confirmed(const struct exchange *exchange, const void *clue)
{
    const struct numbers *numbers = clue;
    uint64_t number = ((const struct amqp_exchange *)exchange)->number;

    return exchange->tag == BASIC_PUBLISH && number >= numbers->first && number <= numbers->last;
}

/* Where the numbers are unknown, a confirm is for the oldest publish, and one of many for all. */
static void take_confirm(struct amqp_connection *connection, struct parse_context *context, struct method_frame *frame)
{
    const struct outcome refusal = {SLICE("NACK"), SLICE(""), true, ""};
    const struct channel *channel = amqp_add_channel(connection, context, frame->channel);
    uint64_t number = cursor_take_number(&frame->arguments, 8);
    bool is_multiple = cursor_take_number(&frame->arguments, 1) & MULTIPLE;
    struct numbers numbers = {is_multiple ? 0 : number, number};

    if (frame->arguments.ran_out) {
        pairing_doubt_waiting(&connection->pairing);
        return;
    }
    if (!channel || !channel->is_numbered)
        numbers = (struct numbers){0, UINT64_MAX};
    for (struct exchange *exchange;
         (exchange = pairing_find(&connection->pairing, frame->channel, is_confirmed, &numbers));) {
        finish(&connection->pairing, context, exchange, frame->method == BASIC_ACK ? &SUCCESS : &refusal);
        if (!is_multiple)
            break;
    }
}

/* It is named after its queue, or its exchange if the consumer is older than the run. */
static void take_delivery(struct amqp_connection *connection, struct parse_context *context, struct method_frame *frame)
{
    struct slice name = amqp_queue_of(connection, frame->channel, cursor_take_vector(&frame->arguments, 1));
    struct request request = {.start_ns = frame->start_ns, .method = SLICE("basic.deliver")};
    char text[ENDPOINT_MAX_LENGTH];

    cursor_take(&frame->arguments, 9); /* its number and flags */
    for (int tries = 0; tries < 2 && !name.length; tries++)
        name = cursor_take_vector(&frame->arguments, 1);
    request.name = amqp_endpoint(request.method, name, text);
    pairing_add_one_way(&connection->pairing, context, &request);
}

static bool is_answered_by(const struct exchange *exchange, const void *clue)
{
    uint32_t reply = *(const uint32_t *)clue;

    switch (exchange->tag) {
    case 0:
        return reply == CONNECTION_START || reply == CONNECTION_SECURE || reply == CONNECTION_TUNE ||
               reply == CONNECTION_OPEN_OK;
    case EXCHANGE_UNBIND:
        return reply == EXCHANGE_UNBIND_OK;
    default:
        return reply == exchange->tag + 1 || (exchange->tag == BASIC_GET && reply == BASIC_GET_EMPTY);
    }
}

static void take_answer(struct amqp_connection *connection, struct parse_context *context, struct method_frame *frame)
{
    const struct outcome empty = {SLICE("EMPTY"), SLICE(""), false, ""};
    struct exchange *exchange = pairing_find(&connection->pairing, frame->channel, is_answered_by, &frame->method);

    if (!exchange)
        return;
    if (frame->method == BASIC_CONSUME_OK)
        amqp_add_consumer(connection, context, frame->channel, cursor_take_vector(&frame->arguments, 1),
                          slice_skip(exchange_name(exchange), exchange->method_length + 1U));
    if (exchange->tag == CHANNEL_CLOSE)
        amqp_forget_channel(connection, frame->channel);
    finish(&connection->pairing, context, exchange, frame->method == BASIC_GET_EMPTY ? &empty : &SUCCESS);
}

void amqp_take_reply(struct amqp_connection *connection, struct parse_context *context, struct method_frame *frame)
{
    switch (frame->method) {
    case BASIC_DELIVER:
        take_delivery(connection, context, frame);
        break;
    case BASIC_ACK:
    case BASIC_NACK:
        take_confirm(connection, context, frame);
        break;
    case BASIC_RETURN:
        take_return(connection, context, frame);
        break;
    case CHANNEL_CLOSE:
    case CONNECTION_CLOSE:
        take_close(connection, context, frame);
        break;
    case CONNECTION_BLOCKED: /* it is short of memory or disk, and takes no more publishes */
        pairing_fail_idle(&connection->pairing, context, SLICE("BLOCKED"), cursor_take_vector(&frame->arguments, 1));
        break;
    default:
        take_answer(connection, context, frame);
    }
}
