/* Ties prepared statements to the ids that the server gives them. */
#include "proto/mysql/connection.h"

/* Until its id comes, a statement is kept under the serial number of its prepare, beyond the range of ids. */
#define WAITING (UINT64_C(1) << 32)
#define PREFIX "PREPARE "

static struct slice key_of(const uint64_t *number)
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
    connection->unsure_prepares = false;
}

/* Preparing takes its own time, so it has an endpoint apart from the statement's runs. */
static struct pending_call *add_call(struct mysql_connection *connection, struct parse_context *context,
                                     uint64_t start_ns, const struct sql_statement *statement)
{
    char text[sizeof PREFIX + ENDPOINT_MAX_LENGTH] = PREFIX;
    struct sql_statement preparation = *statement;

    memcpy(text + strlen(PREFIX), statement->name.endpoint.data, statement->name.endpoint.length);
    preparation.name = (struct sql_name){.method = SLICE("PREPARE"),
                                         .endpoint = {text, strlen(PREFIX) + statement->name.endpoint.length}};
    return sql_add_execution(&connection->pending, context, start_ns, &preparation);
}

struct pending_call *mysql_prepare(struct mysql_connection *connection, struct parse_context *context,
                                   uint64_t start_ns, struct slice text, uint64_t text_size)
{
    mysql_forget_latest(connection, context->pool);
    connection->latest = sql_statement_create(context, SQL_MYSQL, text, text_size);
    struct pending_call *call = connection->latest ? add_call(connection, context, start_ns, connection->latest) : NULL;

    if (!call)
        return NULL;
    uint64_t key = WAITING | ++connection->prepare_serial;

    call->tag = (uint32_t)connection->prepare_serial << MYSQL_TAG_SERIAL_SHIFT;
    sql_statements_put(&connection->statements, context, key_of(&key), connection->latest);
    return call;
}

void mysql_prepared(struct mysql_connection *connection, struct parse_context *context, const struct pending_call *call,
                    uint32_t id)
{
    uint64_t key = WAITING | call->tag >> MYSQL_TAG_SERIAL_SHIFT;
    struct sql_statement *statement = sql_statement_hold(sql_statements_find(&connection->statements, key_of(&key)));

    sql_statements_remove(&connection->statements, context->pool, key_of(&key));
    key = id;
    if (id) {
        sql_statements_put(&connection->statements, context, key_of(&key), statement);
        connection->unsure_prepares |= !connection->sure;
    }
    if (statement)
        statement->tag = id;
    sql_statement_release(statement, context->pool);
}

struct sql_statement *mysql_statement_of(struct mysql_connection *connection, uint32_t id)
{
    uint64_t key = id;

    if (id == MYSQL_LATEST_STATEMENT)
        return connection->latest;
    return sql_statements_find(&connection->statements, key_of(&key));
}

void mysql_close_statement(struct mysql_connection *connection, struct pool *pool, uint32_t id)
{
    const struct sql_statement *latest = connection->latest;
    uint64_t key = id;

    if (latest && (id == MYSQL_LATEST_STATEMENT || id == latest->tag)) {
        key = latest->tag ? latest->tag : WAITING | connection->prepare_serial;
        mysql_forget_latest(connection, pool);
    }
    sql_statements_remove(&connection->statements, pool, key_of(&key));
}
