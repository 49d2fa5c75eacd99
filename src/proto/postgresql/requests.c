/* What the client's messages mean: statements, portals, and the requests that await a reply. */
#include "proto/postgresql/connection.h"

/* The server tells names apart by this many bytes. */
#define MAX_NAME 63

/* Statements and portals are kept alike: the unnamed one, and a table of the others. */
struct names {
    struct sql_statement **unnamed;
    struct sql_statements *named;
};

static struct names statements_of(struct pg_connection *connection)
{
    return (struct names){&connection->unnamed_statement, &connection->statements};
}

static struct names portals_of(struct pg_connection *connection)
{
    return (struct names){&connection->unnamed_portal, &connection->portals};
}

/* NULL makes the name unknown. */
static void define(struct names space, struct parse_context *context, struct slice name,
                   struct sql_statement *statement)
{
    if (name.length) {
        sql_statements_put(space.named, context, slice_head(name, MAX_NAME), statement);
        return;
    }
    sql_statement_hold(statement);
    sql_statement_release(*space.unnamed, context->pool);
    *space.unnamed = statement;
}

/* Takes a name off `rest`, and gives what it stands for or NULL. */
static struct sql_statement *look_up(struct names space, struct slice *rest)
{
    struct slice name;

    if (!pg_take_string(rest, &name))
        return NULL;
    struct sql_statement *statement =
        name.length ? sql_statements_find(space.named, slice_head(name, MAX_NAME)) : *space.unnamed;
    return statement && statement->tag != PG_NAME_REFUSED ? statement : NULL;
}

void pg_forget_unnamed(struct pg_connection *connection, struct pool *pool)
{
    sql_statement_release(connection->unnamed_statement, pool);
    sql_statement_release(connection->unnamed_portal, pool);
    connection->unnamed_statement = connection->unnamed_portal = NULL;
    sql_statements_clear(&connection->portals, pool);
}

/* Some drivers free statements in SQL, and never use a name twice: the table would fill with dead ones. */
static void follow_deallocation(struct pg_connection *connection, struct pool *pool, struct slice command,
                                struct slice sql)
{
    bool deallocates = slice_equals(command, SLICE("DEALLOCATE"));
    struct sql_token last = {.kind = SQL_END};

    if (!deallocates && !slice_equals(command, SLICE("DISCARD")))
        return;
    while (sql.length && *sql.data != ';') {
        struct sql_token token = sql_take_token(&sql, SQL_POSTGRESQL);
        if (token.kind == SQL_WORD || token.kind == SQL_QUOTED_NAME)
            last = token;
    }
    if (last.kind == SQL_QUOTED_NAME)
        last.text = slice_skip(slice_head(last.text, last.text.length - 1), 1);
    if (last.kind == SQL_WORD && slice_equals_folded(last.text, SLICE("all")))
        sql_statements_clear(&connection->statements, pool);
    else if (deallocates)
        sql_statements_remove(&connection->statements, pool, slice_head(last.text, MAX_NAME));
}

/* `rest` is what is known of the last `size` bytes of a message, which begin with SQL. */
static struct sql_statement *read_statement(struct pg_connection *connection, struct parse_context *context,
                                            struct slice rest, size_t size)
{
    struct slice sql;
    bool whole = pg_take_string(&rest, &sql);
    struct sql_statement *statement =
        sql_statement_create(context, SQL_POSTGRESQL, sql, whole || size <= sql.length ? sql.length : size - 1);

    if (statement && connection->statements.count)
        follow_deallocation(connection, context->pool, statement->name.method, sql);
    return statement;
}

/* An Execute waits in place of the Parse that was sent with it. */
static void silence_parse(struct exchange *request)
{
    for (; request && pg_leads_up_to_execute(pg_type_of(request)); request = request->previous)
        request->silent = true;
}

static void await_reply(struct pg_connection *connection, struct parse_context *context,
                        const struct pg_message *message, struct sql_statement *statement)
{
    struct pairing *pairing = &connection->pairing;
    struct exchange *previous = pairing->waiting.last;
    char type = message->type;
    bool ends_round = type == PG_QUERY || type == PG_SYNC || type == PG_FUNCTION_CALL;
    bool behind_gap = connection->round_broken && type != PG_QUERY;
    /* An Execute's time begins with the Parse or Bind that leads up to it. */
    bool led_up_to = previous && pg_leads_up_to_execute(pg_type_of(previous)) && type != PG_QUERY;
    struct slice name = type == PG_OPENING ? LOGIN_NAME : type == PG_FUNCTION_CALL ? SLICE("FUNCTION_CALL") : SLICE("");
    struct request request = {.start_ns = led_up_to ? previous->start_ns : message->start_ns,
                              .method = name,
                              .name = name,
                              .silent =
                                  type != PG_QUERY && type != PG_EXECUTE && type != PG_PARSE && type != PG_OPENING,
                              .batched = !ends_round,
                              .shapes_response = true};

    connection->round_broken &= type != PG_SYNC && type != PG_QUERY;
    if (connection->discarding)
        return;
    if (type == PG_EXECUTE)
        silence_parse(previous);
    if (ends_round && !context->caught_up)
        pairing_note_pipelining(pairing);
    struct exchange *exchange = pairing_add(pairing, context, &request);
    if (!exchange)
        return;
    exchange->tag = (uint8_t)type | (behind_gap ? PG_BEHIND_GAP : 0);
    *sql_statement_of(exchange) = sql_statement_hold(statement);
}

static void take_query(struct pg_connection *connection, struct parse_context *context,
                       const struct pg_message *message)
{
    struct sql_statement *statement = read_statement(connection, context, message->body, message->size);

    await_reply(connection, context, message, statement);
    sql_statement_release(statement, context->pool);
}

static void take_parse(struct pg_connection *connection, struct parse_context *context,
                       const struct pg_message *message)
{
    struct slice rest = message->body;
    struct sql_statement *statement = NULL;
    struct slice name;

    if (pg_take_string(&rest, &name)) {
        statement = read_statement(connection, context, rest, message->size - name.length - 1);
        define(statements_of(connection), context, name, statement);
    } else {
        pg_forget_unnamed(connection, context->pool);
    }
    await_reply(connection, context, message, statement);
    sql_statement_release(statement, context->pool);
}

static void take_bind(struct pg_connection *connection, struct parse_context *context, const struct pg_message *message)
{
    struct slice rest = message->body;
    struct sql_statement *statement = NULL;
    struct slice portal;

    if (pg_take_string(&rest, &portal)) {
        statement = look_up(statements_of(connection), &rest);
        define(portals_of(connection), context, portal, statement);
    } else {
        pg_forget_unnamed(connection, context->pool);
    }
    await_reply(connection, context, message, statement);
}

/* A Describe and a Close begin with what kind of name follows. */
static struct names names_in(struct pg_connection *connection, const struct pg_message *message)
{
    return slice_starts_with(message->body, SLICE("S")) ? statements_of(connection) : portals_of(connection);
}

static void take_close(struct pg_connection *connection, struct parse_context *context,
                       const struct pg_message *message)
{
    struct slice rest = slice_skip(message->body, 1);
    struct slice name;

    if (pg_take_string(&rest, &name) && !connection->discarding)
        define(names_in(connection, message), context, name, NULL);
    await_reply(connection, context, message, NULL);
}

static enum parse_result take_opening(struct pg_connection *connection, struct parse_context *context,
                                      const struct pg_message *message)
{
    uint32_t code = message->body.length >= 4 ? read_big_32(message->body.data) : 0;

    if (connection->asked_to_encrypt) /* the answer was lost */
        pg_end_negotiation(connection, context);
    connection->asked_to_encrypt = code == PG_SSL_REQUEST || code == PG_GSS_REQUEST;
    if (code == PG_CANCEL_REQUEST)
        return PARSE_OPAQUE;
    if (connection->asked_to_encrypt || code >> 16 == 3 || message->body.length < 4)
        await_reply(connection, context, message, NULL);
    return PARSE_OK;
}

enum parse_result pg_take_request(struct pg_connection *connection, struct parse_context *context,
                                  const struct pg_message *message)
{
    struct slice rest = message->body;

    switch ((enum pg_client_type)message->type) {
    case PG_OPENING:
        return take_opening(connection, context, message);
    case PG_QUERY:
        take_query(connection, context, message);
        break;
    case PG_PARSE:
        take_parse(connection, context, message);
        break;
    case PG_BIND:
        take_bind(connection, context, message);
        break;
    case PG_CLOSE:
        take_close(connection, context, message);
        break;
    case PG_EXECUTE:
        await_reply(connection, context, message, look_up(portals_of(connection), &rest));
        break;
    case PG_DESCRIBE:
        rest = slice_skip(rest, 1);
        await_reply(connection, context, message, look_up(names_in(connection, message), &rest));
        break;
    case PG_FUNCTION_CALL:
        await_reply(connection, context, message, NULL);
        break;
    case PG_SYNC:
        connection->discarding = false;
        if (!connection->copying_in)
            await_reply(connection, context, message, NULL);
        break;
    case PG_COPY_DONE:
    case PG_COPY_FAIL:
        /* The client did not wait for the server to begin the COPY, so this marks its end among the requests. */
        if (!connection->copying_in && !pairing_is_drained(&connection->pairing))
            await_reply(connection, context, &(struct pg_message){.type = PG_COPY_DONE}, NULL);
        connection->copying_in = false;
        break;
    case PG_PASSWORD:
        if (pg_login(connection))
            exchange_give_turn(pg_login(connection), context, FROM_SERVER);
        break;
    case PG_COPY_DATA:
    case PG_FLUSH:
    case PG_TERMINATE:
        break;
    }
    return PARSE_OK;
}
