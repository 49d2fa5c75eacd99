/* Reads what a server sends, and tells replies from the messages that it pushes. */
#include "proto/redis/connection.h"
#include "proto/redis/transcript.h"

#include "base/ascii.h"
#include "base/macros.h"

#define MAX_CODE_LENGTH 24
#define MAX_QUEUED_TEXT (8 * KIB) /* what later commands of a transaction read is hidden */

enum kind {
    REPLY,
    PUSHED,
    PUBLISHED,    /* pushed to a subscriber */
    CONFIRMATION, /* of one channel that was subscribed or unsubscribed */
    REPLICA_ACK,  /* the connection was joined late, and the primary was taken for its client */
};

static struct slice lead_of(const struct redis_reply *reply)
{
    return (struct slice){reply->lead, reply->lead_length};
}

bool redis_is_monitor_line(struct slice line)
{
    size_t seconds = ascii_skip(line, 0, ASCII_DIGITS);
    struct slice fraction = slice_skip(line, seconds + 1);

    return seconds >= 10 && ascii_skip(fraction, 0, ASCII_DIGITS) == 6 && line.data[seconds] == '.' &&
           slice_starts_with(slice_skip(fraction, 6), SLICE(" ["));
}

static bool is_confirmation(struct slice name)
{
    if (slice_starts_with(name, SLICE("p")) || slice_starts_with(name, SLICE("ss")) ||
        slice_starts_with(name, SLICE("sun")))
        name = slice_skip(name, 1);
    return slice_equals(name, SLICE("subscribe")) || slice_equals(name, SLICE("unsubscribe"));
}

/* By its shape alone. A list that a RESP2 client asked for can have the same. */
static enum kind shape_of(const struct redis_reply *reply)
{
    struct slice lead = lead_of(reply);

    if (reply->type == '+')
        return redis_is_monitor_line(lead) ? PUSHED : REPLY;
    if (reply->type != '*' && reply->type != '>')
        return REPLY;
    if (reply->length == 3 && is_confirmation(lead))
        return CONFIRMATION;
    if (reply->type == '>')
        return PUSHED;
    if (reply->length == 4
            ? slice_equals(lead, SLICE("pmessage"))
            : reply->length == 3 && (slice_equals(lead, SLICE("message")) || slice_equals(lead, SLICE("smessage"))))
        return PUBLISHED;
    return slice_equals(lead, SLICE("REPLCONF")) ? REPLICA_ACK : REPLY;
}

static enum kind kind_of(const struct redis_connection *connection)
{
    const struct redis_reply *reply = &connection->reply;
    const struct redis_command *command = redis_command_of(pairing_current(&connection->pairing));
    enum kind shape = shape_of(reply);

    if (shape == REPLICA_ACK)
        return connection->guessing[FROM_SERVER] ? REPLICA_ACK : REPLY;
    if (shape == REPLY || shape == PUSHED || reply->type == '>' || connection->subscribed || !reply->caused)
        return shape;
    return command && !(command->traits & REDIS_IN_PUBSUB) ? REPLY : shape;
}

/* Only the first confirmation of a command is taken for its reply. */
static bool is_answer(const struct redis_connection *connection, enum kind kind)
{
    const struct redis_command *command = redis_command_of(pairing_current(&connection->pairing));

    if (kind != CONFIRMATION)
        return kind == REPLY;
    if (connection->confirmations_due || !connection->reply.caused)
        return false;
    return !command || slice_equals_folded(lead_of(&connection->reply), slice_of(command->name));
}

static bool is_error(const struct redis_reply *reply)
{
    return reply->type == '-' || reply->type == '!';
}

/* A script may make an error of any text, so only a word in capitals is a code. */
static struct slice error_code(struct slice text)
{
    size_t length = 0;

    while (length < text.length && ((text.data[length] >= 'A' && text.data[length] <= 'Z') || text.data[length] == '_'))
        length++;
    struct slice code = slice_head(text, length);
    bool whole = length == text.length || text.data[length] == ' ';
    return whole && length && length <= MAX_CODE_LENGTH && !slice_equals(code, SLICE("OK")) ? code : SLICE("ERR");
}

static void hide_secrets(struct redis_connection *connection, const struct redis_command *command, struct pool *pool)
{
    struct redis_reply *reply = &connection->reply;
    bool secret = command->traits & REDIS_SECRET_REPLY;

    /* Within MULTI, what a command has to say comes in the reply to EXEC. */
    if (connection->secret_queued && !strcmp(command->name, "EXEC")) {
        secret = !is_error(reply);
        connection->secret_queued = false;
    }
    connection->secret_queued |= command->public_words && slice_equals(lead_of(reply), SLICE("QUEUED"));
    if (!reply->keeps)
        return;
    if (is_error(reply) && command->public_words)
        transcript_hide_quotation(&reply->text, pool);
    else if (secret && reply->type != '+' && reply->type != ':')
        transcript_hide(&reply->text, pool, 0);
}

/* Redaction needs to know what EXEC's reply answers. Where that is in doubt, it is given no command. */
static void follow_transaction(struct redis_connection *connection, struct exchange *exchange, struct pool *pool)
{
    const struct redis_reply *reply = &connection->reply;
    struct kept_message *request = exchange_message(exchange, FROM_CLIENT);
    const char *name = redis_command_of(exchange)->name;
    struct buffer *queued = &connection->queued;

    if (reply->type == '+' && slice_equals(lead_of(reply), SLICE("QUEUED"))) {
        struct message command = kept_message_view(request);
        struct slice text = command.truncated || command.body.length > REDIS_KEPT_FOR_KEYS ? SLICE("") : command.body;

        connection->queued_count++;
        if (reply->keeps && queued->length < MAX_QUEUED_TEXT &&
            !(buffer_append(queued, pool, text) && buffer_append(queued, pool, SLICE("\0"))))
            connection->queued_in_doubt = true;
        connection->queued_in_doubt |= !reply->keeps;
        return;
    }
    if (request && name[0] == 'E' && !strcmp(name, "EXEC")) {
        bool matches = !connection->queued_in_doubt && connection->queued_count == reply->length;

        request->notes.length = 0;
        buffer_append(&request->notes, pool, matches ? buffer_slice(queued) : SLICE(""));
    }
    if (connection->queued_count)
        buffer_release(queued, pool);
    connection->queued_count = 0;
    connection->queued_in_doubt = false;
}

/* A cluster's redirections are routine: the client asks the node that they name. */
static bool is_failure(const struct redis_reply *reply, struct slice code)
{
    return is_error(reply) && !slice_equals(code, SLICE("MOVED")) && !slice_equals(code, SLICE("ASK"));
}

/* HELLO also fails where the server lacks RESP3, and NOAUTH answers a command that was no login. */
static bool refuses_login(const struct redis_command *command, struct slice code)
{
    return !strcmp(command->name, "AUTH") || slice_equals(code, SLICE("WRONGPASS"));
}

/* The message ends before any quotation, which may be of the password. */
static void refuse_login(struct redis_connection *connection, struct parse_context *context, struct exchange *login)
{
    struct slice error = lead_of(&connection->reply);

    pairing_refuse_login(&connection->pairing, context, login, error_code(error),
                         slice_head(error, ascii_find(error, 0, "'`\":")));
}

/* Gives the reply to its command. `pairing_end_response` must follow. */
static struct exchange *answer(struct redis_connection *connection, struct parse_context *context)
{
    struct redis_reply *reply = &connection->reply;
    struct exchange *exchange = pairing_begin_response(&connection->pairing, context, CAUSE_REQUEST);
    const struct redis_command *command = redis_command_of(exchange);
    struct slice lead = lead_of(reply);

    connection->confirmations_due =
        exchange && exchange->tag && shape_of(reply) == CONFIRMATION ? exchange->tag - 1 : 0;
    if (!exchange)
        return NULL;
    struct slice code = is_error(reply) ? error_code(lead) : SLICE("OK");

    exchange->last_ns = reply->end_ns;
    exchange->after_hang_up = reply->after_hang_up;
    exchange_set_status(exchange, code, is_failure(reply, code));
    if (exchange->error && refuses_login(command, code))
        refuse_login(connection, context, exchange);
    if (!is_error(reply))
        connection->subscribed &= command->traits & REDIS_IN_PUBSUB && !(command->traits & REDIS_STEERS_REPLIES);
    else if (ascii_has_folded(lead, 0, SLICE("ERR unknown command")) ||
             ascii_has_folded(lead, 0, SLICE("ERR unknown subcommand")))
        exchange->tag |= REDIS_NAME_REFUSED;
    hide_secrets(connection, command, context->pool);
    follow_transaction(connection, exchange, context->pool);
    if (reply->keeps)
        exchange_adopt_message(exchange, context, FROM_SERVER, &reply->text);
    return exchange;
}

static void forget_reply(struct redis_reply *reply, struct pool *pool)
{
    if (reply->keeps)
        kept_message_release(&reply->text, pool);
    *reply = (struct redis_reply){0};
}

static void take_surplus(struct redis_connection *connection, struct parse_context *context)
{
    connection->replies_off = false;
    pairing_begin_response(&connection->pairing, context, CAUSE_NONE);
    /* A server that closes a connection may say why without being asked. */
    if (!connection->pairing.in_doubt && !is_error(&connection->reply)) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, 1);
        pairing_refute(&connection->pairing, context);
    }
}

/* Such a server has read no command, and closes the connection. */
static bool refuses_connection(const struct redis_connection *connection)
{
    struct slice lead = lead_of(&connection->reply);

    return !connection->server_understood && is_error(&connection->reply) &&
           (slice_starts_with(lead, SLICE("ERR max number of clients")) || slice_starts_with(lead, SLICE("DENIED ")));
}

static enum parse_result end_reply(struct redis_connection *connection, struct parse_context *context)
{
    struct redis_reply *reply = &connection->reply;
    enum kind kind = kind_of(connection);

    if (kind == REPLICA_ACK)
        return PARSE_OPAQUE;
    if (refuses_connection(connection)) {
        refuse_login(connection, context, NULL);
        forget_reply(reply, context->pool);
        return PARSE_OPAQUE;
    }
    kept_message_end(&reply->text);
    if (!reply->caused && is_error(reply) && !connection->pairing.in_doubt &&
        pairing_is_drained(&connection->pairing)) {
        redis_requests_cut_short(connection, context);
        reply->caused = !pairing_is_drained(&connection->pairing);
    }
    if (!is_answer(connection, kind))
        connection->confirmations_due -= kind == CONFIRMATION && connection->confirmations_due;
    else if (reply->caused)
        answer(connection, context);
    else
        take_surplus(connection, context);
    pairing_end_response(&connection->pairing, context);
    if (reply->type == '*' && kind != REPLY)
        connection->subscribed = kind == PUBLISHED || reply->count_digit != '0';
    connection->guessing[FROM_SERVER] &= kind == REPLY && !reply->caused;
    connection->server_understood = true;
    forget_reply(reply, context->pool);
    return PARSE_OK;
}

/* Notes the little that decides what a message is. */
static void note_token(struct redis_reply *reply, const struct resp_token *token)
{
    if (!reply->type) {
        if (token->depth || token->type == '|')
            return;
        reply->type = token->type;
        reply->length = token->length;
    }
    if (token->depth == 1 && token->opens && reply->elements < UINT8_MAX)
        reply->elements++;
    if (token->depth ? token->depth == 1 && reply->elements == 1 : reply->type == '+' || is_error(reply)) {
        struct slice text = slice_head(token->text, reply->lead_ended ? 0 : sizeof reply->lead - reply->lead_length);

        if (text.length)
            memcpy(reply->lead + reply->lead_length, text.data, text.length);
        reply->lead_length += (uint8_t)text.length;
        reply->lead_ended |= token->ends || reply->lead_length == sizeof reply->lead;
    }
    if (token->type == ':' && token->text.length && !reply->count_digit)
        reply->count_digit = token->text.data[0];
}

static enum parse_result take_token(struct redis_connection *connection, struct parse_context *context,
                                    const struct resp_token *token)
{
    struct redis_reply *reply = &connection->reply;

    reply->end_ns = context->time_ns;
    note_token(reply, token);
    if (reply->keeps && reply->type)
        transcript_add_token(&reply->text, context->pool, &connection->readers[FROM_SERVER], token,
                             &reply->after_opening);
    return token->ends_message ? end_reply(connection, context) : PARSE_OK;
}

static void begin_reply(struct redis_connection *connection, struct parse_context *context)
{
    struct redis_reply *reply = &connection->reply;
    enum response_cause cause = pairing_find_cause(&connection->pairing, context);

    reply->caused = cause == CAUSE_REQUEST || (cause == CAUSE_CROSSED && !connection->pairing.in_doubt);
    reply->after_hang_up = context->client_hung_up;
    reply->keeps = reply->after_opening = reply->caused && context->messages.keep;
    if (reply->keeps)
        kept_message_begin(&reply->text, context, FROM_SERVER, (struct slice){0}, 0);
}

static bool begins_replication(const struct redis_connection *connection, char first_byte)
{
    const struct redis_command *command = redis_command_of(pairing_current(&connection->pairing));

    return command && command->traits & REDIS_REPLICATES && first_byte != '-';
}

static enum parse_result take_bad_bytes(struct redis_connection *connection, struct parse_context *context)
{
    /* An inline command is only a line of words, and this server is no Redis. */
    if (!connection->server_understood && !connection->sends_arrays && !connection->pairing.in_doubt) {
        forget_reply(&connection->reply, context->pool);
        context->successor = "unknown";
        return PARSE_OPAQUE;
    }
    counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !connection->guessing[FROM_SERVER]);
    redis_replies_lose(connection, context, LOSS_BAD_BYTES);
    return PARSE_OK;
}

enum parse_result redis_replies_feed(struct redis_connection *connection, struct parse_context *context,
                                     struct slice bytes)
{
    struct resp_reader *reader = &connection->readers[FROM_SERVER];
    struct resp_token token;

    while (bytes.length) {
        if (!reader->begun) {
            if (begins_replication(connection, bytes.data[0]))
                return PARSE_OPAQUE;
            begin_reply(connection, context);
        }
        enum resp_result result = resp_read(reader, &bytes, &token);
        if (result == RESP_BAD)
            return take_bad_bytes(connection, context);
        if (result == RESP_TOKEN && take_token(connection, context, &token) == PARSE_OPAQUE)
            return PARSE_OPAQUE;
    }
    return PARSE_OK;
}

/* No more of the message will be read. */
static void cut_short(struct redis_connection *connection, struct parse_context *context, bool closing)
{
    struct exchange *exchange = redis_replies_answering(connection) ? answer(connection, context) : NULL;

    if (exchange && closing)
        exchange_cut(exchange, context);
    pairing_end_response(&connection->pairing, context);
    connection->reply.caused = false;
}

enum parse_result redis_replies_gap(struct redis_connection *connection, struct parse_context *context, uint64_t length)
{
    struct redis_reply *reply = &connection->reply;
    struct resp_token token;
    bool hides_kind = reply->elements == 1 && !reply->lead_ended && reply->length >= 3 && reply->length <= 4 &&
                      (connection->subscribed || reply->type == '>');

    if (!hides_kind && reply->type != '!' && resp_skip(&connection->readers[FROM_SERVER], length, &token)) {
        reply->lead_ended |= reply->elements == 1;
        kept_message_skip(&reply->text, length);
        return take_token(connection, context, &token);
    }
    cut_short(connection, context, false);
    redis_replies_lose(connection, context, LOSS_GAP);
    connection->request.replies_lost = connection->request.begun;
    return PARSE_LOST;
}

bool redis_replies_answering(const struct redis_connection *connection)
{
    const struct redis_reply *reply = &connection->reply;
    bool may_be_pushed = reply->type == '>' || (reply->type == '*' && connection->subscribed);

    if (!reply->caused || !reply->type)
        return false;
    if (!reply->lead_ended && (may_be_pushed || (is_error(reply) && !memchr(reply->lead, ' ', reply->lead_length))))
        return false;
    return is_answer(connection, kind_of(connection));
}

void redis_replies_close(struct redis_connection *connection, struct parse_context *context)
{
    cut_short(connection, context, true);
}

void redis_replies_lose(struct redis_connection *connection, struct parse_context *context, enum loss loss)
{
    forget_reply(&connection->reply, context->pool);
    connection->readers[FROM_SERVER] = (struct resp_reader){0};
    connection->guessing[FROM_SERVER] = true;
    connection->confirmations_due = 0;
    pairing_lose_responses(&connection->pairing, context, loss, false);
}
