#include "sample/statement.h"

#include "base/macros.h"
#include "sample/ascii.h"
#include "sample/redact.h"

struct token {
    size_t end;
    bool literal;
};

static bool is_name_byte(char byte)
{
    return ascii_is_alphanumeric(byte) || byte == '_' || byte & 0x80;
}

static size_t skip_name(struct slice sql, size_t at)
{
    while (is_name_byte(ascii_at(sql, at)))
        at++;
    return at;
}

/* A doubled quote stands for one. */
static size_t skip_quoted(struct slice sql, size_t at, bool backslash_escapes)
{
    char quote = sql.data[at];

    for (at++; at < sql.length; at++) {
        if (sql.data[at] == quote && ascii_at(sql, at + 1) != quote)
            return at + 1;
        at += sql.data[at] == quote || (backslash_escapes && sql.data[at] == '\\');
    }
    return sql.length;
}

static size_t skip_past(struct slice sql, size_t at, struct slice closer)
{
    return MIN(ascii_search(sql, at, closer) + closer.length, sql.length);
}

/* PostgreSQL's `$1` is a placeholder, and `$tag$...$tag$` a string. */
static struct token read_dollar(struct slice sql, size_t at)
{
    size_t end = skip_name(sql, at + 1);

    if (ascii_at(sql, end) != '$' || ascii_is_digit(ascii_at(sql, at + 1)))
        return (struct token){end, false};
    return (struct token){skip_past(sql, end + 1, ascii_between(sql, at, end + 1)), true};
}

/* Comments and quoted names are tokens too, so that an apostrophe in one does not turn strings inside out. */
static struct token read_token(struct slice sql, size_t at, bool mysql)
{
    char byte = sql.data[at];
    char next = ascii_at(sql, at + 1);
    bool dashes = byte == '-' && next == '-' && (!mysql || ascii_is_one_of(ascii_at(sql, at + 2), ASCII_SPACES));

    if (byte == '\'' || (mysql && byte == '"'))
        return (struct token){skip_quoted(sql, at, mysql), true};
    if (ascii_is_one_of(byte, "eE") && next == '\'')
        return (struct token){skip_quoted(sql, at + 1, true), true};
    if (byte == '"' || byte == '`')
        return (struct token){skip_quoted(sql, at, false), false};
    if (dashes || (mysql && byte == '#'))
        return (struct token){ascii_find(sql, at, "\n"), false};
    if (byte == '/' && next == '*' && ascii_at(sql, at + 2) != '!') /* MySQL runs what follows a `!` */
        return (struct token){skip_past(sql, at + 2, SLICE("*/")), false};
    if (byte == '$' && !mysql)
        return read_dollar(sql, at);
    if (ascii_is_digit(byte))
        return (struct token){skip_name(sql, ascii_skip(sql, at, ASCII_DIGITS ".")), true};
    return (struct token){MAX(skip_name(sql, at), at + 1), false};
}

static struct slice redact_sql(struct slice sql, bool mysql, struct buffer *output, struct pool *pool)
{
    output->length = 0;
    for (size_t at = 0; at < sql.length;) {
        struct token token = read_token(sql, at, mysql);
        struct slice marker = ascii_is_digit(sql.data[at]) ? REDACTED : SLICE("'REDACTED'");
        if (!buffer_append(output, pool, token.literal ? marker : ascii_between(sql, at, token.end)))
            return REDACTED;
        at = token.end;
    }
    return buffer_slice(output);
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
    bool mysql = !strcmp(call->protocol, "mysql");

    if (mysql || !strcmp(call->protocol, "postgresql"))
        return redact_sql(statement, mysql, output, pool);
    return !strcmp(call->protocol, "redis") && carries_password(call->method) ? REDACTED : statement;
}
