/* What the server's messages mean for the oldest waiting request. */
#include "base/macros.h"
#include "proto/postgresql/connection.h"

#define DUPLICATE_STATEMENT "42P05"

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

/* Each field stays on one line, so that redaction knows where a value must end. */
static bool append_line(struct buffer *text, struct pool *pool, struct slice label, struct slice field)
{
    if (!field.length)
        return true;
    if ((text->length && !buffer_append(text, pool, SLICE("\n"))) || !buffer_append(text, pool, label) ||
        !buffer_append(text, pool, SLICE(": ")) || !buffer_append(text, pool, field))
        return false;
    for (size_t at = text->length - field.length; at < text->length; at++) {
        if (text->data[at] == '\n')
            text->data[at] = ' ';
    }
    return true;
}

static bool is_sqlstate(struct slice code)
{
    for (size_t at = 0; at < code.length; at++) {
        if ((code.data[at] < '0' || code.data[at] > '9') && (code.data[at] < 'A' || code.data[at] > 'Z'))
            return false;
    }
    return code.length == SQLSTATE_LENGTH;
}

/* The context and the inner query are left out: they quote parameters, rows and other statements. */
static void read_failure(struct pg_failure *failure, struct parse_context *context, const struct pg_message *message)
{
    static const char WANTED[] = {'S', 'V', 'C', 'M', 'D', 'H'};
    enum {
        LOCAL_SEVERITY,
        SEVERITY,
        CODE,
        TEXT,
        DETAIL,
        HINT
    };
    struct slice fields[sizeof WANTED] = {[LOCAL_SEVERITY] = SLICE("ERROR")};
    struct slice rest = slice_head(message->body, MAX(context->messages.response_body, PG_ERROR_SIZE));
    bool whole = rest.length == message->size;

    for (struct slice field; rest.length;) {
        pg_take_string(&rest, &field);
        const char *wanted = field.length ? memchr(WANTED, *field.data, sizeof WANTED) : NULL;
        if (wanted)
            fields[wanted - WANTED] = slice_skip(field, 1);
    }
    struct slice severity = fields[fields[SEVERITY].length ? SEVERITY : LOCAL_SEVERITY];
    failure->fatal = slice_equals(severity, SLICE("FATAL")) || slice_equals(severity, SLICE("PANIC"));
    failure->has_code = is_sqlstate(fields[CODE]);
    if (failure->has_code)
        memcpy(failure->code, fields[CODE].data, SQLSTATE_LENGTH);
    failure->unclaimed = true;
    failure->text.length = 0;
    failure->whole = context->messages.keep && append_line(&failure->text, context->pool, severity, fields[TEXT]) &&
                     append_line(&failure->text, context->pool, SLICE("DETAIL"), fields[DETAIL]) &&
                     append_line(&failure->text, context->pool, SLICE("HINT"), fields[HINT]) && whole;
}

/* The error takes the place of any command tags before it. */
static void fail_current(struct pg_connection *connection, struct parse_context *context)
{
    struct pg_failure *failure = &connection->failure;
    struct exchange *call = connection->pairing.answering;

    failure->unclaimed = false;
    if (!call)
        return;
    connection->outcome_known = true;
    call->last_ns = context->time_ns;
    exchange_set_status(call, failure->has_code ? (struct slice){failure->code, SQLSTATE_LENGTH} : UNKNOWN_NAME, true);
    exchange_begin_message(call, context, FROM_SERVER, (struct slice){0}, 0);

    struct kept_message *kept = exchange_message(call, FROM_SERVER);
    kept_message_append(kept, context->pool, buffer_slice(&failure->text));
    kept_message_skip(kept, !failure->whole);
    kept_message_end(kept);
}

void pg_fail_request(struct pg_connection *connection, struct parse_context *context, struct exchange *request)
{
    /* The error may be that of a lost Execute, and no later reply would show it. */
    if (request->tag & PG_BEHIND_GAP && !request->answered) {
        sql_statement_release(*sql_statement_of(request), context->pool);
        *sql_statement_of(request) = NULL;
    }
    begin_reply(connection, context, request);
    fail_current(connection, context);
    pairing_end_response(&connection->pairing, context);
}

/* The first Execute is the call that failed. The server never runs those behind it, up to the Sync. */
static void discard_until_sync(struct pg_connection *connection, struct parse_context *context,
                               struct exchange *request)
{
    struct pg_failure *failure = &connection->failure;
    struct sql_statement *statement = *sql_statement_of(request);

    if (pg_type_of(request) == PG_PARSE && statement && failure->has_code &&
        !memcmp(failure->code, DUPLICATE_STATEMENT, SQLSTATE_LENGTH))
        statement->tag = PG_NAME_REFUSED;
    for (; request && pg_type_of(request) != PG_SYNC; request = oldest_request(&connection->pairing)) {
        if (failure->unclaimed &&
            (pg_type_of(request) == PG_EXECUTE || (pg_type_of(request) == PG_QUERY && failure->fatal)))
            pg_fail_request(connection, context, request);
        else
            pairing_withdraw(&connection->pairing, context, request);
    }
    connection->discarding = !request;
}

/* False if no request can have caused it. */
static bool take_error(struct pg_connection *connection, struct parse_context *context,
                       const struct pg_message *message, struct exchange *request)
{
    connection->copying_in = false;
    /* Nothing of a login is kept. */
    if (request && pg_type_of(request) == PG_OPENING)
        return true;
    read_failure(&connection->failure, context, message);
    if (!request)
        return connection->failure.fatal || !connection->pairing.in_doubt;
    char type = pg_type_of(request);

    if (type == PG_QUERY)
        begin_reply(connection, context, request);
    /* At a Sync it is the commit that failed, and with it the Execute before. */
    if (type == PG_QUERY || type == PG_SYNC)
        fail_current(connection, context);
    else if (type != PG_FUNCTION_CALL)
        discard_until_sync(connection, context, request);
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

static void keep_tag(struct kept_message *kept, struct pool *pool, const struct pg_message *message)
{
    struct slice rest = message->body;
    struct slice tag;

    if (!kept)
        return;
    if (kept->body_size)
        kept_message_append(kept, pool, SLICE("\n"));
    bool whole = pg_take_string(&rest, &tag);
    kept_message_append(kept, pool, tag);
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
        keep_tag(exchange_message(request, FROM_SERVER), context->pool, message);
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
    end_reply(connection, context, request);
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
    end_reply(connection, context, request);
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

enum parse_result pg_take_response(struct pg_connection *connection, struct parse_context *context,
                                   const struct pg_message *message)
{
    struct pairing *pairing = &connection->pairing;
    struct exchange *request = oldest_request(pairing);

    if (is_aside(message->type))
        return PARSE_OK;
    bool fits = message->type == PG_ERROR ? take_error(connection, context, message, request)
                                          : request && take_reply(connection, context, message, request);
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
