/* What the server's messages mean for the oldest waiting request. */
#include "base/ascii.h"
#include "proto/postgresql/connection.h"
#include "proto/postgresql/error.h"

#define DUPLICATE_STATEMENT SLICE("42P05")
#define IDLE_SESSION_TIMEOUT SLICE("57P05")
#define LOGIN_CLASS SLICE("28")
#define AUTHENTICATION_OK 0

/* The request that the server's next message is about, or NULL. */
static struct exchange *oldest_request(const struct pairing *pairing)
{
    return pairing->answering && pairing->answering->tag & PG_COMMITS ? pairing->waiting.first
                                                                      : pairing_current(pairing);
}

/* Makes `request`, the oldest, the one that is being answered. Its status is OK until an error comes. */
static void begin_reply(struct pg_connection *connection, struct parse_context *context, struct exchange *request)
{
    if (!request->answered) {
        pairing_end_response(&connection->pairing, context);
        pairing_begin_response(&connection->pairing, context, CAUSE_REQUEST);
        exchange_set_status(request, SLICE("OK"), false);
        exchange_begin_message(request, context, FROM_SERVER, (struct slice){0}, 0);
        connection->outcome_known = false;
    }
    request->last_ns = context->time_ns;
}

/* The end of a COPY that is over gets no reply. */
static void drop_copy_ends(struct pairing *pairing, struct parse_context *context)
{
    while (pairing->waiting.first && pg_type_of(pairing->waiting.first) == PG_COPY_DONE)
        pairing_withdraw(pairing, context, pairing->waiting.first);
}

static void end_reply(struct pg_connection *connection, struct parse_context *context, struct exchange *request)
{
    begin_reply(connection, context, request);
    kept_message_end(exchange_message(request, FROM_SERVER));
    pairing_end_response(&connection->pairing, context);
    drop_copy_ends(&connection->pairing, context);
}

void pg_break_off(struct pg_connection *connection, struct parse_context *context)
{
    connection->discarding = connection->copying_in = false;
    /* Rows can be followed by an error, so a response whose end is missing is not known to be OK. */
    if (connection->pairing.answering && !connection->outcome_known)
        exchange_set_status(connection->pairing.answering, UNKNOWN_NAME, false);
    pairing_end_response(&connection->pairing, context);
}

/* Ends a request that is a call only where it goes wrong. */
static void pass(struct pg_connection *connection, struct parse_context *context, struct exchange *request)
{
    begin_reply(connection, context, request);
    exchange_pass(request);
    end_reply(connection, context, request);
}

void pg_end_negotiation(struct pg_connection *connection, struct parse_context *context)
{
    if (pg_login(connection))
        pass(connection, context, pg_login(connection));
    connection->asked_to_encrypt = false;
}

static void name_after(struct exchange *request, struct parse_context *context, struct slice command)
{
    if (!*sql_statement_of(request))
        *sql_statement_of(request) = sql_statement_of_command(context, command);
}

/* Makes a failed call of `request`, which is the oldest. The error takes the place of any command tags before it. */
static void fail(struct pg_connection *connection, struct parse_context *context, struct exchange *request,
                 const struct pg_error *error)
{
    struct buffer text = {0};
    bool whole = pg_error_write(error, context, &text);

    /* The error may be that of a lost Execute, and no later reply would show it. */
    if (request->tag & PG_BEHIND_GAP && !request->answered) {
        sql_statement_release(*sql_statement_of(request), context->pool);
        *sql_statement_of(request) = NULL;
    }
    request->silent = request->overdue;
    begin_reply(connection, context, request);
    connection->outcome_known = true;
    exchange_set_status(request, error->code, true);
    exchange_begin_message(request, context, FROM_SERVER, (struct slice){0}, 0);

    struct kept_message *kept = exchange_message(request, FROM_SERVER);
    kept_message_append(kept, context->pool, buffer_slice(&text));
    kept_message_skip(kept, !whole);
    kept_message_end(kept);
    buffer_release(&text, context->pool);
}

/* The Execute of the statement that `request` prepares, or else `request` itself. */
static struct exchange *find_call(struct exchange *request)
{
    struct exchange *next = request;

    while (next && pg_leads_up_to_execute(pg_type_of(next)))
        next = next->next;
    if (!next || pg_type_of(next) != PG_EXECUTE)
        return request;
    return !*sql_statement_of(request) || *sql_statement_of(request) == *sql_statement_of(next) ? next : request;
}

/* One call has failed. The server runs nothing else up to the Sync. */
static void discard_until_sync(struct pg_connection *connection, struct parse_context *context,
                               struct exchange *request, const struct pg_error *error)
{
    struct sql_statement *statement = *sql_statement_of(request);
    const struct exchange *call = find_call(request);

    if (pg_type_of(request) == PG_PARSE && statement && slice_equals(error->code, DUPLICATE_STATEMENT))
        statement->tag = PG_NAME_REFUSED;
    for (; request && pg_type_of(request) != PG_SYNC; request = oldest_request(&connection->pairing)) {
        if (request != call) {
            pairing_withdraw(&connection->pairing, context, request);
            continue;
        }
        fail(connection, context, request, error);
        pairing_end_response(&connection->pairing, context);
        call = NULL;
    }
    connection->discarding = !request;
}

/* The commit has failed, and with it the Execute before. If that was counted already, the commit is a call. */
static void fail_commit(struct pg_connection *connection, struct parse_context *context, struct exchange *sync,
                        const struct pg_error *error)
{
    struct exchange *call = connection->pairing.answering;

    if (!call && !connection->pairing.in_doubt)
        name_after(sync, context, SLICE("COMMIT"));
    fail(connection, context, call ? call : sync, error);
}

static void fail_idle(const struct pg_connection *connection, struct parse_context *context,
                      const struct pg_error *error)
{
    struct buffer text = {0};

    /* The server was set up to close idle sessions. */
    if (slice_equals(error->code, IDLE_SESSION_TIMEOUT))
        return;
    pg_error_write(error, context, &text);
    pairing_fail_idle(&connection->pairing, context, error->code, buffer_slice(&text));
    buffer_release(&text, context->pool);
}

/* False if no request can have caused it. */
static bool take_error(struct pg_connection *connection, struct parse_context *context, const struct pg_error *error,
                       struct exchange *request)
{
    connection->copying_in = false;
    if (!request) {
        if (error->fatal)
            fail_idle(connection, context, error);
        return error->fatal || !connection->pairing.in_doubt;
    }
    char type = pg_type_of(request);

    if (type == PG_SYNC)
        fail_commit(connection, context, request, error);
    else if (type == PG_QUERY || type == PG_FUNCTION_CALL)
        fail(connection, context, request, error);
    else
        discard_until_sync(connection, context, request, error);
    if (error->fatal) /* no ReadyForQuery follows */
        pairing_end_response(&connection->pairing, context);
    return true;
}

/* The server ignores each Sync up to the end of the data. */
static void begin_copy_in(struct pg_connection *connection, struct parse_context *context)
{
    connection->copying_in = true;
    for (struct exchange *request = connection->pairing.waiting.first, *next; request && connection->copying_in;
         request = next) {
        next = request->next;
        connection->copying_in = pg_type_of(request) != PG_COPY_DONE;
        if (pg_type_of(request) == PG_SYNC || pg_type_of(request) == PG_COPY_DONE)
            pairing_withdraw(&connection->pairing, context, request);
    }
}

/* A tag such as `INSERT 0 1` also names a statement that was prepared unseen. */
static void take_tag(struct exchange *request, struct parse_context *context, const struct pg_message *message)
{
    struct kept_message *kept = exchange_message(request, FROM_SERVER);
    struct slice rest = message->body;
    struct slice tag;
    bool whole = pg_take_string(&rest, &tag);

    if (whole && !*sql_statement_of(request))
        name_after(request, context, slice_head(tag, ascii_find(tag, 0, ASCII_DIGITS)));
    if (kept && kept->body_size)
        kept_message_append(kept, context->pool, SLICE("\n"));
    kept_message_append(kept, context->pool, tag);
    kept_message_skip(kept, !whole);
}

/* Part of the result of a Query or an Execute. */
static bool take_result(struct pg_connection *connection, struct parse_context *context,
                        const struct pg_message *message, struct exchange *request)
{
    struct pairing *pairing = &connection->pairing;
    bool executes = pg_type_of(request) == PG_EXECUTE;
    char type = message->type;

    if (!executes && (pg_type_of(request) != PG_QUERY || type == PG_PORTAL_SUSPENDED))
        return false;
    /* A Query describes its rows first, so these are the rest of an earlier result. */
    if (!executes && !request->answered && (type == PG_DATA_ROW || type == PG_COPY_DATA || type == PG_COPY_DONE))
        return false;
    begin_reply(connection, context, request);
    if (type == PG_COMMAND_COMPLETE)
        take_tag(request, context, message);
    else if (type == PG_COPY_IN)
        begin_copy_in(connection, context);

    bool completes = executes && (type == PG_COMMAND_COMPLETE || type == PG_EMPTY_QUERY || type == PG_PORTAL_SUSPENDED);
    if (!completes && type != PG_COPY_BOTH)
        return true;
    drop_copy_ends(pairing, context);
    if (pairing->waiting.first && pg_type_of(pairing->waiting.first) == PG_SYNC) {
        kept_message_end(exchange_message(request, FROM_SERVER));
        request->tag |= PG_COMMITS;
    } else {
        end_reply(connection, context, request);
    }
    return true;
}

static bool take_ready(struct pg_connection *connection, struct parse_context *context,
                       const struct pg_message *message, struct exchange *request)
{
    char type = pg_type_of(request);

    if (type == PG_QUERY ? !request->answered : type != PG_SYNC && type != PG_FUNCTION_CALL && type != PG_OPENING)
        return false;
    if (connection->pairing.answering)
        connection->pairing.answering->last_ns = context->time_ns;
    (type == PG_OPENING ? pass : end_reply)(connection, context, request);
    /* Portals end with their transaction. */
    if (connection->portals.count && pairing_is_drained(&connection->pairing) &&
        slice_equals(message->body, SLICE("I")))
        sql_statements_clear(&connection->portals, context->pool);
    return true;
}

static bool acknowledge(struct pg_connection *connection, struct parse_context *context, struct exchange *request,
                        char type)
{
    if (pg_type_of(request) != type)
        return false;
    pass(connection, context, request);
    return true;
}

/* False if the message does not fit the request. */
static bool take_reply(struct pg_connection *connection, struct parse_context *context,
                       const struct pg_message *message, struct exchange *request)
{
    switch (message->type) {
    case PG_PARSE_COMPLETE:
        return acknowledge(connection, context, request, PG_PARSE);
    case PG_BIND_COMPLETE:
        return acknowledge(connection, context, request, PG_BIND);
    case PG_CLOSE_COMPLETE:
        return acknowledge(connection, context, request, PG_CLOSE);
    case PG_NO_DATA:
        return acknowledge(connection, context, request, PG_DESCRIBE);
    case PG_ROW_DESCRIPTION:
        if (pg_type_of(request) == PG_QUERY)
            return take_result(connection, context, message, request);
        return acknowledge(connection, context, request, PG_DESCRIBE);
    case PG_PARAMETER_DESCRIPTION:
        return pg_type_of(request) == PG_DESCRIBE;
    case PG_FUNCTION_RESULT:
        return pg_type_of(request) == PG_FUNCTION_CALL;
    case PG_READY:
        return take_ready(connection, context, message, request);
    default:
        return take_result(connection, context, message, request);
    }
}

/* These answer no request: they come at any time, or belong to the login. */
static bool is_aside(char type)
{
    return type == PG_NOTICE || type == PG_NOTIFICATION || type == PG_PARAMETER_STATUS || type == PG_AUTHENTICATION ||
           type == PG_BACKEND_KEY || type == PG_PROTOCOL_VERSION;
}

/* Whether an authentication message is a question. */
static bool asks_for_more(const struct pg_message *message)
{
    return message->body.length < 4 || read_big_32(message->body.data) != AUTHENTICATION_OK;
}

enum parse_result pg_take_response(struct pg_connection *connection, struct parse_context *context,
                                   const struct pg_message *message)
{
    struct pairing *pairing = &connection->pairing;
    struct exchange *request = oldest_request(pairing);

    if (message->type == PG_AUTHENTICATION && pg_login(connection))
        exchange_give_turn(pg_login(connection), context, asks_for_more(message) ? FROM_CLIENT : FROM_SERVER);
    if (is_aside(message->type))
        return PARSE_OK;
    bool fits;

    if (message->type == PG_ERROR) {
        struct pg_error error = pg_error_read(message, context);

        /* Where its start was missed, only the code tells a login. */
        if (pg_login(connection) || (!request && slice_starts_with(error.code, LOGIN_CLASS))) {
            pairing_refuse_login(pairing, context, pg_login(connection), error.code, error.message);
            return PARSE_OPAQUE;
        }
        fits = take_error(connection, context, &error, request);
    } else {
        fits = request && take_reply(connection, context, message, request);
    }
    if (!fits) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !pairing->in_doubt);
        /* A client that waits for each reply would not have been paired wrongly for a whole call. */
        if (pairing->held.first)
            pairing_note_pipelining(pairing);
        pg_break_off(connection, context);
        pairing_refute(pairing, context);
    }
    /* Replication: a stream of changes, with no call in it. */
    return fits && message->type == PG_COPY_BOTH ? PARSE_OPAQUE : PARSE_OK;
}
