/* What the server's messages mean for the oldest waiting request. */
#include "base/macros.h"
#include "proto/postgresql/connection.h"

#define DUPLICATE_STATEMENT "42P05"

void pg_lose_step(struct pg_connection *connection, struct parse_context *context, bool contradicted)
{
    connection->discarding = connection->copying_in = false;
    pg_pairing_lose(&connection->pairing, context, contradicted);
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
    struct pending_call *call = connection->pairing.current;

    failure->unclaimed = false;
    if (!call)
        return;
    connection->pairing.current_complete = true;
    pending_respond(call, context, failure->has_code ? (struct slice){failure->code, SQLSTATE_LENGTH} : UNKNOWN_NAME,
                    true);
    counters_hit_limit(context->counters, LIMIT_UNNAMED_CALLS, !failure->has_code);
    if (!call->keeps)
        return;
    kept_message_release(&call->response, context->pool);
    call->response = (struct kept_message){0};
    kept_message_begin(&call->response, context->pool, (struct slice){0}, context->messages.response_body, 0);
    kept_message_append(&call->response, context->pool, buffer_slice(&failure->text));
    kept_message_skip(&call->response, !failure->whole);
    kept_message_end(&call->response);
}

void pg_claim_failure(struct pg_connection *connection, struct parse_context *context, struct pg_request *request)
{
    if (!connection->failure.unclaimed)
        return;
    struct pg_request failed = *request;

    /* The error may be that of a lost Execute, and no later reply would show it. */
    if (failed.behind_gap)
        failed.statement = NULL;
    pg_pairing_begin_call(&connection->pairing, context, &failed);
    request->counted = true;
    fail_current(connection, context);
    pg_pairing_end_call(&connection->pairing, context);
}

/* The first Execute is the call that failed. The server never runs those behind it, up to the Sync. */
static void discard_until_sync(struct pg_connection *connection, struct parse_context *context)
{
    struct pg_request *request = pg_pairing_at(&connection->pairing, 0);

    if (request->type == PG_PARSE && request->statement && connection->failure.has_code &&
        !memcmp(connection->failure.code, DUPLICATE_STATEMENT, SQLSTATE_LENGTH))
        request->statement->tag = PG_NAME_REFUSED;
    for (; request && request->type != PG_SYNC; request = pg_pairing_at(&connection->pairing, 0)) {
        if (request->type == PG_EXECUTE || (request->type == PG_QUERY && connection->failure.fatal))
            pg_claim_failure(connection, context, request);
        pg_pairing_pop(&connection->pairing, context->pool);
    }
    connection->discarding = !request;
}

/* False if no request can have caused it. */
static bool take_error(struct pg_connection *connection, struct parse_context *context,
                       const struct pg_message *message, struct pg_request *request)
{
    connection->copying_in = false;
    /* Nothing of a login is kept. */
    if (request && request->type == PG_OPENING)
        return true;
    read_failure(&connection->failure, context, message);
    if (!request)
        return connection->failure.fatal || !connection->pairing.unsure;
    if (request->type == PG_QUERY)
        pg_pairing_begin_call(&connection->pairing, context, request);
    /* At a Sync it is the commit that failed, and with it the Execute before. */
    if (request->type == PG_QUERY || request->type == PG_SYNC)
        fail_current(connection, context);
    else if (request->type != PG_FUNCTION_CALL)
        discard_until_sync(connection, context);
    return true;
}

static void begin_copy_in(struct pg_connection *connection)
{
    struct pg_pairing *pairing = &connection->pairing;

    connection->copying_in = true;
    for (uint32_t index = 1; index < pairing->count && connection->copying_in; index++) {
        struct pg_request *request = pg_pairing_at(pairing, index);
        connection->copying_in = request->type != PG_COPY_DONE;
        if (request->type == PG_SYNC || request->type == PG_COPY_DONE)
            pg_pairing_ignore(pairing, request);
    }
}

static void keep_tag(struct pending_call *call, struct pool *pool, const struct pg_message *message)
{
    struct slice rest = message->body;
    struct slice tag;

    if (!call || !call->keeps)
        return;
    if (call->response.body_size)
        kept_message_append(&call->response, pool, SLICE("\n"));
    bool whole = pg_take_string(&rest, &tag);
    kept_message_append(&call->response, pool, tag);
    kept_message_skip(&call->response, !whole);
}

static void complete_current(struct pg_pairing *pairing, const struct parse_context *context)
{
    if (!pairing->current)
        return;
    pairing->current->end_ns = MAX(context->time_ns, 1);
    pairing->current_complete = true;
    kept_message_end(&pairing->current->response);
}

/* Part of the result of a Query or an Execute. */
static bool take_result(struct pg_connection *connection, struct parse_context *context,
                        const struct pg_message *message, struct pg_request *request)
{
    struct pg_pairing *pairing = &connection->pairing;
    bool executes = request->type == PG_EXECUTE;
    char type = message->type;

    if (!executes && (request->type != PG_QUERY || type == PG_PORTAL_SUSPENDED))
        return false;
    /* A Query describes its rows first, so these are the rest of an earlier result. */
    if (!executes && !request->counted && (type == PG_DATA_ROW || type == PG_COPY_DATA || type == PG_COPY_DONE))
        return false;
    if (!request->counted)
        pg_pairing_begin_call(pairing, context, request);
    else if (pairing->current)
        pairing->current->end_ns = MAX(context->time_ns, 1);

    if (type == PG_COMMAND_COMPLETE)
        keep_tag(pairing->current, context->pool, message);
    else if (type == PG_COPY_IN)
        begin_copy_in(connection);
    else if (type == PG_COPY_BOTH)
        complete_current(pairing, context);
    if (!executes || (type != PG_COMMAND_COMPLETE && type != PG_EMPTY_QUERY && type != PG_PORTAL_SUSPENDED))
        return true;

    complete_current(pairing, context);
    pg_pairing_pop(pairing, context->pool);
    /* The last Execute before a Sync waits for the commit. */
    pairing->current_complete = !pairing->count || pg_pairing_at(pairing, 0)->type != PG_SYNC;
    if (pairing->current_complete)
        pg_pairing_end_call(pairing, context);
    return true;
}

static bool take_ready(struct pg_connection *connection, struct parse_context *context,
                       const struct pg_message *message, const struct pg_request *request)
{
    struct pg_pairing *pairing = &connection->pairing;
    char type = request->type;

    if (type == PG_QUERY ? !request->counted : type != PG_SYNC && type != PG_FUNCTION_CALL && type != PG_OPENING)
        return false;
    complete_current(pairing, context);
    pg_pairing_end_call(pairing, context);
    pg_pairing_pop(pairing, context->pool);
    /* Portals end with their transaction. */
    if (connection->portals.count && !pairing->count && slice_equals(message->body, SLICE("I")))
        sql_statements_clear(&connection->portals, context->pool);
    return true;
}

static bool acknowledge(struct pg_pairing *pairing, struct pool *pool, const struct pg_request *request, char type)
{
    if (request->type != type)
        return false;
    pg_pairing_pop(pairing, pool);
    return true;
}

/* False if the message does not fit the request. */
static bool take_reply(struct pg_connection *connection, struct parse_context *context,
                       const struct pg_message *message, struct pg_request *request)
{
    struct pg_pairing *pairing = &connection->pairing;

    switch (message->type) {
    case PG_PARSE_COMPLETE:
        return acknowledge(pairing, context->pool, request, PG_PARSE);
    case PG_BIND_COMPLETE:
        return acknowledge(pairing, context->pool, request, PG_BIND);
    case PG_CLOSE_COMPLETE:
        return acknowledge(pairing, context->pool, request, PG_CLOSE);
    case PG_NO_DATA:
        return acknowledge(pairing, context->pool, request, PG_DESCRIBE);
    case PG_ROW_DESCRIPTION:
        if (request->type == PG_QUERY)
            return take_result(connection, context, message, request);
        return acknowledge(pairing, context->pool, request, PG_DESCRIBE);
    case PG_PARAMETER_DESCRIPTION:
        return request->type == PG_DESCRIBE;
    case PG_FUNCTION_RESULT:
        return request->type == PG_FUNCTION_CALL;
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
    struct pg_request *request = pg_pairing_at(&connection->pairing, 0);

    if (is_aside(message->type))
        return PARSE_OK;
    bool fits = message->type == PG_ERROR ? take_error(connection, context, message, request)
                                          : request && take_reply(connection, context, message, request);
    if (!fits) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !connection->pairing.unsure);
        pg_lose_step(connection, context, true);
    }
    if (connection->pairing.unsure)
        pg_pairing_confirm(&connection->pairing, context);
    /* Replication: a stream of changes, with no call in it. */
    return fits && message->type == PG_COPY_BOTH ? PARSE_OPAQUE : PARSE_OK;
}
