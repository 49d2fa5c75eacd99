#include "proto/sql/token.h"

static char byte_at(struct slice sql, size_t at)
{
    if (at >= sql.length)
        return '\0';
    return sql.data[at];
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_blank(char byte)
{
    return (unsigned char)byte <= ' ';
}

static bool is_name_byte(char byte)
{
    return (unsigned)((byte | 0x20) - 'a') < 26 || is_digit(byte) || byte == '_' || byte & 0x80;
}

static size_t skip_name(struct slice sql, size_t at, bool with_dollars)
{
    while (at < sql.length && (is_name_byte(sql.data[at]) || (with_dollars && sql.data[at] == '$')))
        at++;
    return at;
}

static size_t skip_number(struct slice sql)
{
    size_t at = 0;

    while (is_digit(byte_at(sql, at)) || byte_at(sql, at) == '.')
        at++;
    return skip_name(sql, at, false);
}

/* A doubled quote stands for one. */
static size_t skip_quoted(struct slice sql, size_t at, bool backslash_escapes)
{
    char quote = sql.data[at];

    for (at++; at < sql.length; at++) {
        if (sql.data[at] == quote && byte_at(sql, at + 1) != quote)
            return at + 1;
        at += sql.data[at] == quote || (backslash_escapes && sql.data[at] == '\\');
    }
    return sql.length;
}

/* PostgreSQL ends a line at a carriage return too. */
static size_t skip_line(struct slice sql, bool mysql)
{
    size_t at = 0;

    while (at < sql.length && sql.data[at] != '\n' && (mysql || sql.data[at] != '\r'))
        at++;
    return at;
}

static size_t skip_block_comment(struct slice sql, bool nests)
{
    size_t depth = 1;

    for (size_t at = 2; at + 1 < sql.length; at++) {
        if (sql.data[at] == '*' && sql.data[at + 1] == '/') {
            if (!--depth)
                return at + 2;
            at++;
        } else if (nests && sql.data[at] == '/' && sql.data[at + 1] == '*') {
            depth++;
            at++;
        }
    }
    return sql.length;
}

static struct sql_token token_of(enum sql_token_kind kind, struct slice sql, size_t length)
{
    return (struct sql_token){.kind = kind, .text = {sql.data, length}};
}

/* MySQL runs what follows a `!`, and MariaDB an `M!`, so only the opening and its version are a comment. */
static struct sql_token read_block_comment(struct slice sql, bool mysql)
{
    size_t at = 2 + (byte_at(sql, 2) == 'M');

    if (!mysql || byte_at(sql, at++) != '!')
        return token_of(SQL_COMMENT, sql, skip_block_comment(sql, !mysql));
    while (is_digit(byte_at(sql, at)))
        at++;
    return token_of(SQL_COMMENT, sql, at);
}

/* PostgreSQL's `$1` is a placeholder, and `$tag$...$tag$` a string. */
static struct sql_token read_dollar(struct slice sql)
{
    size_t end = skip_name(sql, 1, false);

    if (byte_at(sql, end) != '$' || is_digit(byte_at(sql, 1)))
        return token_of(SQL_SYMBOL, sql, end);
    size_t tag_length = end + 1;
    const char *closer = memmem(sql.data + tag_length, sql.length - tag_length, sql.data, tag_length);
    return token_of(SQL_STRING, sql, closer ? (size_t)(closer - sql.data) + tag_length : sql.length);
}

static struct sql_token read_token(struct slice sql, bool mysql)
{
    char byte = sql.data[0];
    char next = byte_at(sql, 1);

    if (is_digit(byte))
        return token_of(SQL_NUMBER, sql, skip_number(sql));
    if (next == '\'' && (byte | 0x20) == 'e')
        return token_of(SQL_STRING, sql, skip_quoted(sql, 1, true));
    if (is_name_byte(byte))
        return token_of(SQL_WORD, sql, skip_name(sql, 1, true));
    if (is_blank(byte))
        return token_of(SQL_BLANK, sql, 1);
    if (byte == '\'' || (mysql && byte == '"'))
        return token_of(SQL_STRING, sql, skip_quoted(sql, 0, mysql));
    if (byte == '"' || (mysql && byte == '`'))
        return token_of(SQL_QUOTED_NAME, sql, skip_quoted(sql, 0, false));
    if ((byte == '-' && next == '-' && (!mysql || is_blank(byte_at(sql, 2)))) || (mysql && byte == '#'))
        return token_of(SQL_COMMENT, sql, skip_line(sql, mysql));
    if (byte == '/' && next == '*')
        return read_block_comment(sql, mysql);
    if (byte == '$' && !mysql)
        return read_dollar(sql);
    return token_of(SQL_SYMBOL, sql, 1);
}

struct sql_token sql_take_token(struct slice *rest, enum sql_dialect dialect)
{
    if (!rest->length)
        return token_of(SQL_END, *rest, 0);
    struct sql_token token = read_token(*rest, dialect == SQL_MYSQL);

    rest->data += token.text.length;
    rest->length -= token.text.length;
    return token;
}
