/* Runs the two readers, and finds the next message after a loss. */
#include "proto/postgresql/postgresql.h"

#include "proto/postgresql/connection.h"
#include "proto/sql/redact.h"

#define TLS_HANDSHAKE 22

static void start(struct pg_connection *connection, const struct parse_context *context)
{
    if (connection->started)
        return;
    connection->started = true;
    connection->pairing.unsure = context->joined_late;
    connection->readers[FROM_CLIENT].guessing = connection->readers[FROM_SERVER].guessing = context->joined_late;
}

/* Reading goes on at the next segment that begins like a message. */
static void lose_place(struct pg_connection *connection, struct parse_context *context, enum direction from)
{
    pg_reader_restart(&connection->readers[from]);
    if (from == FROM_CLIENT) {
        pg_forget_unnamed(connection, context->pool);
        connection->round_broken = true;
    }
    pg_lose_step(connection, context, false);
}

/* A side that has fallen silent in the middle of a guessed message was guessed wrongly. */
static void check_guess(struct pg_connection *connection, struct parse_context *context, enum direction silent)
{
    const struct pg_reader *reader = &connection->readers[silent];

    if (reader->guessing && !pg_reader_is_between_messages(reader))
        lose_place(connection, context, silent);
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

/* A row that is still coming has begun its response, or makes it last longer. */
static void note_open_row(struct pg_connection *connection, struct parse_context *context)
{
    const struct pg_reader *reader = &connection->readers[FROM_SERVER];
    char type = reader->message.type;

    if (reader->in_body && !reader->guessing && (type == PG_DATA_ROW || type == PG_COPY_DATA))
        pg_take_response(connection, context, &(struct pg_message){.type = type});
}

static enum parse_result postgresql_feed(void *state, struct parse_context *context, enum direction from,
                                         struct slice bytes)
{
    struct pg_connection *connection = state;
    struct pg_reader *reader = &connection->readers[from];

    start(connection, context);
    check_guess(connection, context, from == FROM_CLIENT ? FROM_SERVER : FROM_CLIENT);
    while (bytes.length) {
        if (connection->asked_to_encrypt && pg_reader_is_between_messages(reader)) {
            if (negotiate(connection, context, from, &bytes) == PARSE_OPAQUE)
                return PARSE_OPAQUE;
            if (!bytes.length)
                break;
        }
        enum pg_reading reading = pg_reader_take(reader, context, from, &bytes);
        if (reading == PG_READ_BAD) {
            counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !reader->guessing);
            lose_place(connection, context, from);
            break;
        }
        if (reading == PG_READ_MESSAGE && take_message(connection, context, from) == PARSE_OPAQUE)
            return PARSE_OPAQUE;
    }
    if (from == FROM_SERVER) {
        note_open_row(connection, context);
        /* A client that waits for its replies begins a new round after them. */
        connection->round_broken &= connection->pairing.pipelines;
    }
    return PARSE_OK;
}

static enum parse_result postgresql_gap(void *state, struct parse_context *context, enum direction from,
                                        uint64_t length)
{
    struct pg_connection *connection = state;

    if (!length)
        return PARSE_OK;
    start(connection, context);
    check_guess(connection, context, from == FROM_CLIENT ? FROM_SERVER : FROM_CLIENT);
    /* The client's next bytes tell what the answer was. */
    if (connection->asked_to_encrypt && from == FROM_SERVER && length == 1)
        return PARSE_OK;
    enum pg_reading reading = pg_reader_skip(&connection->readers[from], length);
    if (reading == PG_READ_BAD) {
        lose_place(connection, context, from);
        return PARSE_LOST;
    }
    return reading == PG_READ_MESSAGE ? take_message(connection, context, from) : PARSE_OK;
}

static void postgresql_expire(void *state, struct parse_context *context)
{
    struct pg_connection *connection = state;

    pg_pairing_expire(&connection->pairing, context);
    for (int from = FROM_CLIENT; from <= FROM_SERVER; from++) {
        if (!connection->readers[from].in_body)
            buffer_release(&connection->readers[from].gathered, context->pool);
    }
    if (!connection->discarding)
        buffer_release(&connection->failure.text, context->pool);
}

static void postgresql_release(void *state, struct parse_context *context)
{
    pg_pairing_release(&((struct pg_connection *)state)->pairing, context);
}

static void postgresql_close(void *state, struct parse_context *context, enum close_reason reason)
{
    struct pg_connection *connection = state;

    if (reason == CLOSE_ENDED)
        check_guess(connection, context, FROM_SERVER);
    pg_pairing_close(&connection->pairing, context, reason);
    pg_forget_unnamed(connection, context->pool);
    sql_statements_clear(&connection->statements, context->pool);
    buffer_release(&connection->readers[FROM_CLIENT].gathered, context->pool);
    buffer_release(&connection->readers[FROM_SERVER].gathered, context->pool);
    buffer_release(&connection->failure.text, context->pool);
}

static struct slice redact(const struct call *call, enum direction from, struct buffer *output, struct pool *pool)
{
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
