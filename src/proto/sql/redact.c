#include "proto/sql/redact.h"

#include "proto/sql/error_text.h"
#include "redact/redact.h"

/* A name whose quote is never closed has swallowed the literals behind it. */
static struct slice shown_for(struct sql_token token)
{
    if (token.kind == SQL_NUMBER)
        return REDACTED;
    bool open_name = token.kind == SQL_QUOTED_NAME && token.text.data[token.text.length - 1] != token.text.data[0];
    return token.kind == SQL_STRING || open_name ? SLICE("'REDACTED'") : token.text;
}

struct slice sql_redact(const struct call *call, enum direction from, enum sql_dialect dialect, struct buffer *output,
                        struct pool *pool)
{
    if (from == FROM_SERVER) {
        const struct message *reply = call->response;
        return call->error ? error_text_redact(reply->body, reply->truncated, dialect, output, pool) : reply->body;
    }
    for (struct slice sql = call->request->body; sql.length;) {
        if (!buffer_append(output, pool, shown_for(sql_take_token(&sql, dialect))))
            return REDACTED;
    }
    return buffer_slice(output);
}
