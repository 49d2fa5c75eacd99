/* Runs the two readers, and finds the next message after a loss. */
#include "proto/postgresql/postgresql.h"

#include "base/ascii.h"
#include "base/macros.h"
#include "proto/postgresql/connection.h"
#include "proto/postgresql/error.h"
#include "proto/sql/redact.h"

#define TLS_HANDSHAKE 22
#define NAMES_SIZE 512

static const struct pairing_rules RULES = {
    .protocol = &POSTGRESQL_PROTOCOL,
    .exchange_size = sizeof(struct sql_exchange),
    .max_waiting = PG_MAX_REQUESTS,
    .full = LIMIT_PENDING_CALLS,
    .unpaired = LIMIT_UNPAIRED_CALLS,
    .describe = sql_describe,
    .release = sql_release,
};

static void start(struct pg_connection *connection, const struct parse_context *context)
{
    if (pairing_start(&connection->pairing, &RULES, context->joined_late))
        connection->readers[FROM_CLIENT].guessing = connection->readers[FROM_SERVER].guessing = context->joined_late;
}

/* How much of a body is read. Logins and rows are not. */
static size_t wanted_size(const struct parse_context *context, enum direction from, char type)
{
    size_t sampled = from == FROM_CLIENT ? context->messages.request_body : context->messages.response_body;

    if (from == FROM_SERVER && type == PG_ERROR)
        return MAX(sampled, PG_ERROR_SIZE);
    if (from == FROM_SERVER)
        return type == PG_COMMAND_COMPLETE || type == PG_READY ? NAMES_SIZE : type == PG_AUTHENTICATION ? 4 : 0;
    if (type == PG_QUERY || type == PG_PARSE)
        return NAMES_SIZE + MAX(MIN(sampled, UINT32_MAX), SQL_NAME_MAX_TEXT);
    if (type == PG_OPENING)
        return 4;
    return type == PG_PASSWORD || type == PG_COPY_DATA ? 0 : NAMES_SIZE;
}

enum reading {
    READ_MESSAGE,
    READ_MORE,
    READ_BAD,
};

/* Takes bytes up to the end of one message. */
static enum reading read_message(struct pg_reader *reader, struct parse_context *context, enum direction from,
                                 struct slice *bytes)
{
    struct framer *framer = &reader->framer;
    struct pg_message *message = &reader->message;

    if (!framer->in_body) {
        const char *type = framer->header_length ? framer->header : bytes->data;

        if (!framer_take_header(framer, pg_header_size(*type), bytes, context->time_ns))
            return pg_is_type(from, *type) ? READ_MORE : READ_BAD;
        /* Text would pass for the header of a huge message. */
        if (!pg_read_header(from, framer->header, message) || (reader->guessing && framer->header[1]))
            return READ_BAD;
        message->start_ns = framer->start_ns;
        framer_begin_body(framer, message->size);
    }
    char type = message->type;
    if (!framer_gather(framer, context->pool, wanted_size(context, from, type), bytes, &message->body))
        return READ_MORE;
    if (!reader->guessing)
        return READ_MESSAGE;
    if (!pg_is_well_formed(from, message))
        return READ_BAD;
    /* Only a message with a strict shape proves the guess. */
    reader->guessing =
        from == FROM_SERVER ? type != PG_READY : type == PG_COPY_DATA || type == PG_PASSWORD || type == PG_OPENING;
    return READ_MESSAGE;
}

/* Reading goes on at the next segment that begins like a message. */
static void lose_place(struct pg_connection *connection, struct parse_context *context, enum direction from,
                       enum loss loss)
{
    framer_reset(&connection->readers[from].framer, context->pool);
    connection->readers[from].guessing = true;
    pg_break_off(connection, context);
    if (from == FROM_CLIENT) {
        pg_forget_unnamed(connection, context->pool);
        connection->round_broken = true;
    }
    if (from == FROM_SERVER && loss == LOSS_GAP)
        pairing_lose_responses(&connection->pairing, context, loss, false);
    else
        pairing_start_over(&connection->pairing, context);
}

/* A side that has fallen silent in the middle of a guessed message was guessed wrongly. */
static void check_guess(struct pg_connection *connection, struct parse_context *context, enum direction silent)
{
    const struct pg_reader *reader = &connection->readers[silent];

    if (reader->guessing && !framer_is_idle(&reader->framer))
        lose_place(connection, context, silent, LOSS_BAD_BYTES);
}

static enum parse_result take_message(struct pg_connection *connection, struct parse_context *context,
                                      enum direction from)
{
    const struct pg_message *message = &connection->readers[from].message;

    return from == FROM_CLIENT ? pg_take_request(connection, context, message)
                               : pg_take_response(connection, context, message);
}

/* Reads the first bytes after a request for encryption. They are the client's if the server's answer was lost. */
static enum parse_result negotiate(struct pg_connection *connection, struct parse_context *context, enum direction from,
                                   struct slice *bytes)
{
    char answer = *bytes->data;

    if (from == FROM_SERVER) {
        connection->asked_to_encrypt = false;
        if (answer != PG_ERROR)
            pg_end_negotiation(connection, context);
        if (answer == 'G')
            return PARSE_OPAQUE;
        if (answer == 'S' || answer == 'N')
            *bytes = slice_skip(*bytes, 1);
    }
    if (answer != (from == FROM_SERVER ? 'S' : TLS_HANDSHAKE))
        return PARSE_OK;
    context->successor = "tls";
    context->unread = *bytes;
    return PARSE_OPAQUE;
}

/* A server that can't start a process has read no version, so it writes its error the oldest way: as bare text. */
static bool take_bare_refusal(struct pg_connection *connection, struct parse_context *context, struct slice bytes)
{
    if (!pg_login(connection) || !framer_is_idle(&connection->readers[FROM_SERVER].framer) || *bytes.data != PG_ERROR ||
        !ascii_at(bytes, 1))
        return false;
    pairing_refuse_login(&connection->pairing, context, pg_login(connection), UNKNOWN_NAME,
                         ascii_between(bytes, 1, ascii_find(bytes, 1, "\n")));
    return true;
}

/* A row that is still coming has begun its response, or makes it last longer. */
static void note_open_row(struct pg_connection *connection, struct parse_context *context)
{
    const struct pg_reader *reader = &connection->readers[FROM_SERVER];
    char type = reader->message.type;

    if (reader->framer.in_body && !reader->guessing && (type == PG_DATA_ROW || type == PG_COPY_DATA))
        pg_take_response(connection, context, &(struct pg_message){.type = type});
}

static enum parse_result postgresql_feed(void *state, struct parse_context *context, enum direction from,
                                         struct slice bytes)
{
    struct pg_connection *connection = state;
    struct pg_reader *reader = &connection->readers[from];

    start(connection, context);
    check_guess(connection, context, from == FROM_CLIENT ? FROM_SERVER : FROM_CLIENT);
    if (from == FROM_SERVER && bytes.length && take_bare_refusal(connection, context, bytes))
        return PARSE_OPAQUE;
    while (bytes.length) {
        if (connection->asked_to_encrypt && framer_is_idle(&reader->framer)) {
            if (negotiate(connection, context, from, &bytes) == PARSE_OPAQUE)
                return PARSE_OPAQUE;
            if (!bytes.length)
                break;
        }
        enum reading reading = read_message(reader, context, from, &bytes);
        if (reading == READ_BAD) {
            counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !reader->guessing);
            lose_place(connection, context, from, LOSS_BAD_BYTES);
            break;
        }
        if (reading == READ_MESSAGE && take_message(connection, context, from) == PARSE_OPAQUE)
            return PARSE_OPAQUE;
    }
    if (from == FROM_SERVER) {
        note_open_row(connection, context);
        /* A client that waits for its replies begins a new round after them. */
        connection->round_broken &= pairing_pipelines(&connection->pairing);
    }
    return PARSE_OK;
}

static enum parse_result postgresql_gap(void *state, struct parse_context *context, enum direction from,
                                        uint64_t length)
{
    struct pg_connection *connection = state;
    struct pg_reader *reader = &connection->readers[from];

    if (!length)
        return PARSE_OK;
    start(connection, context);
    check_guess(connection, context, from == FROM_CLIENT ? FROM_SERVER : FROM_CLIENT);
    /* The client's next bytes tell what the answer was. */
    if (connection->asked_to_encrypt && from == FROM_SERVER && length == 1)
        return PARSE_OK;
    if (reader->guessing || !framer_skip(&reader->framer, length)) {
        lose_place(connection, context, from, LOSS_GAP);
        return PARSE_LOST;
    }
    return read_message(reader, context, from, &SLICE("")) == READ_MESSAGE ? take_message(connection, context, from)
                                                                           : PARSE_OK;
}

static void postgresql_expire(void *state, struct parse_context *context)
{
    struct pg_connection *connection = state;

    pairing_expire(&connection->pairing, context, false);
    for (int from = FROM_CLIENT; from <= FROM_SERVER; from++) {
        if (framer_is_idle(&connection->readers[from].framer))
            framer_reset(&connection->readers[from].framer, context->pool);
    }
}

static void postgresql_release(void *state, struct parse_context *context)
{
    pairing_release(&((struct pg_connection *)state)->pairing, context);
}

static void postgresql_close(void *state, struct parse_context *context, enum close_reason reason)
{
    struct pg_connection *connection = state;

    if (reason == CLOSE_ENDED)
        check_guess(connection, context, FROM_SERVER);
    pairing_close(&connection->pairing, context, reason);
    pg_forget_unnamed(connection, context->pool);
    sql_statements_clear(&connection->statements, context->pool);
    framer_reset(&connection->readers[FROM_CLIENT].framer, context->pool);
    framer_reset(&connection->readers[FROM_SERVER].framer, context->pool);
}

static struct slice redact(const struct call *call, enum direction from, struct redactor *redactor,
                           struct buffer *output, struct pool *pool)
{
    (void)redactor;
    return sql_redact(call, from, SQL_POSTGRESQL, output, pool);
}

const struct protocol POSTGRESQL_PROTOCOL = {
    .name = "postgresql",
    .family = FAMILY_DATABASE,
    .state_size = sizeof(struct pg_connection),
    .probe = pg_probe,
    .feed = postgresql_feed,
    .gap = postgresql_gap,
    .expire = postgresql_expire,
    .release = postgresql_release,
    .close = postgresql_close,
    .redact = redact,
};
