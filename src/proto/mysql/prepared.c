/* Ties prepared statements to the ids that the server gives them. */
#include "base/macros.h"
#include "proto/mysql/connection.h"

#define PREFIX SLICE("PREPARE ")

static struct slice key_of(const uint32_t *number)
{
    return (struct slice){(const char *)number, sizeof *number};
}

void mysql_forget_latest(struct mysql_connection *connection, struct pool *pool)
{
    sql_statement_release(connection->latest, pool);
    connection->latest = NULL;
}

void mysql_forget_statements(struct mysql_connection *connection, struct pool *pool)
{
    mysql_forget_latest(connection, pool);
    sql_statements_clear(&connection->statements, pool);
}

void mysql_describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                    struct call_storage *storage)
{
    sql_describe(exchange, context, call, storage);
    /* Preparing takes its own time, so it has an endpoint apart from the statement's runs. */
    if (mysql_reply_to(exchange) != MYSQL_REPLY_PREPARED || !((const struct sql_exchange *)exchange)->statement)
        return;
    struct slice name = slice_head(call->endpoint, sizeof storage->endpoint - PREFIX.length);

    memcpy(mempcpy(storage->endpoint, PREFIX.data, PREFIX.length), name.data, name.length);
    call->method = SLICE("PREPARE");
    call->endpoint = (struct slice){storage->endpoint, PREFIX.length + name.length};
}

void mysql_release(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    struct mysql_connection *connection = CONTAINER_OF(pairing, struct mysql_connection, pairing);
    const struct sql_statement *statement = *sql_statement_of(exchange);

    /* A prepare that is given up may have taken another one's id. */
    if (!exchange->silent && statement && mysql_reply_to(exchange) == MYSQL_REPLY_PREPARED)
        sql_statements_remove(&connection->statements, context->pool, key_of(&statement->tag));
    sql_release(pairing, context, exchange);
}

void mysql_prepared(struct mysql_connection *connection, struct parse_context *context, struct exchange *call,
                    uint32_t id)
{
    struct sql_statement *statement = *sql_statement_of(call);
    bool closed = statement && statement->tag == MYSQL_LATEST_STATEMENT;

    sql_statements_put(&connection->statements, context, key_of(&id), closed ? NULL : statement);
    if (statement)
        statement->tag = id;
}

struct sql_statement *mysql_statement_of(struct mysql_connection *connection, uint32_t id)
{
    return id == MYSQL_LATEST_STATEMENT ? connection->latest
                                        : sql_statements_find(&connection->statements, key_of(&id));
}

void mysql_close_statement(struct mysql_connection *connection, struct pool *pool, uint32_t id)
{
    struct sql_statement *latest = connection->latest;

    if (latest && (id == MYSQL_LATEST_STATEMENT || id == latest->tag)) {
        id = latest->tag;
        latest->tag = MYSQL_LATEST_STATEMENT; /* marks it as closed, in case its id is yet to come */
        mysql_forget_latest(connection, pool);
    }
    sql_statements_remove(&connection->statements, pool, key_of(&id));
}
