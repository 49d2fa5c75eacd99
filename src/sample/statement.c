#include "sample/statement.h"

#include "base/macros.h"
#include "sample/ascii.h"
#include "sample/error_text.h"
#include "sample/redact.h"

/* A name whose quote is never closed has swallowed the literals behind it. */
static struct slice shown_for(struct sql_token token)
{
    if (token.kind == SQL_NUMBER)
        return REDACTED;
    bool open_name = token.kind == SQL_QUOTED_NAME && token.text.data[token.text.length - 1] != token.text.data[0];
    return token.kind == SQL_STRING || open_name ? SLICE("'REDACTED'") : token.text;
}

static struct slice redact_sql(struct slice sql, enum sql_dialect dialect, struct buffer *output, struct pool *pool)
{
    output->length = 0;
    while (sql.length) {
        if (!buffer_append(output, pool, shown_for(sql_take_token(&sql, dialect))))
            return REDACTED;
    }
    return buffer_slice(output);
}

static bool speaks_sql(const struct call *call, enum sql_dialect *dialect)
{
    *dialect = !strcmp(call->protocol, "mysql") ? SQL_MYSQL : SQL_POSTGRESQL;
    return *dialect == SQL_MYSQL || !strcmp(call->protocol, "postgresql");
}

static bool carries_password(struct slice command)
{
    static const char *const commands[] = {"auth", "hello", "migrate", "acl", "config"};
    struct slice first_word = slice_head(command, ascii_find(command, 0, " "));

    for (size_t index = 0; index < ARRAY_LENGTH(commands); index++) {
        if (slice_equals_folded(first_word, slice_of(commands[index])))
            return true;
    }
    return false;
}

struct slice statement_redact(const struct call *call, struct slice statement, struct buffer *output, struct pool *pool)
{
    enum sql_dialect dialect;

    if (speaks_sql(call, &dialect))
        return redact_sql(statement, dialect, output, pool);
    return !strcmp(call->protocol, "redis") && carries_password(call->method) ? REDACTED : statement;
}

struct slice statement_redact_reply(const struct call *call, const struct message *reply, struct buffer *output,
                                    struct pool *pool)
{
    enum sql_dialect dialect;

    if (!call->error || !speaks_sql(call, &dialect))
        return reply->body;
    return error_text_redact(reply->body, reply->truncated, dialect, output, pool);
}
