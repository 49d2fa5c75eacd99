#include "proto/sql/text.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/macros.h"
#include "redact/shapes.h"
#include "redact/wording.h"

#define MAX_READ 4096 /* of a statement, which bounds the cost of a bulk insert */
#define KEPT_HEAD 40
#define KEPT_REST 140
#define SHORTEST_TOKEN 20

struct text {
    char bytes[MAX_READ];
    size_t length;
    size_t from; /* where its first FROM begins, else 0 */
};

/* Other commands may hold a password as a bare word. */
static bool reads_or_changes_rows(struct slice method)
{
    static const char *const METHODS[] = {"SELECT", "INSERT", "UPDATE", "DELETE", "CALL", "MERGE", "REPLACE", "UPSERT"};

    for (size_t index = 0; index < ARRAY_LENGTH(METHODS); index++) {
        if (slice_equals(method, slice_of(METHODS[index])))
            return true;
    }
    return false;
}

static size_t without_space(const struct text *text, size_t end)
{
    return end - (end && text->bytes[end - 1] == ' ');
}

/* Whether one of `symbols` comes right before `end`, but for a space. */
static bool follows(const struct text *text, size_t end, const char *symbols)
{
    end = without_space(text, end);
    return end && strchr(symbols, text->bytes[end - 1]);
}

static bool is_value(const struct text *text, struct sql_token token)
{
    struct slice word = token.text;

    if (token.kind == SQL_WORD)
        return (slice_equals_folded(word, SLICE("null")) || slice_equals_folded(word, SLICE("true")) ||
                slice_equals_folded(word, SLICE("false"))) &&
               follows(text, text->length, "(,=");
    /* A quote that is never closed makes a name of all that follows, literals too. */
    if (token.kind == SQL_QUOTED_NAME)
        return word.length < 2 || word.data[word.length - 1] != word.data[0] || memchr(word.data, '\'', word.length) ||
               (word.length >= 10 && follows(text, text->length, "=") && wording_is_random(word));
    return token.kind != SQL_SYMBOL || word.data[0] == '$' || word.data[0] == '?';
}

/* Takes back the newest item, from `start` on, if it follows a comma and an equal item. */
static void drop_repeat(struct text *text, size_t start)
{
    size_t length = text->length - start;

    if (!follows(text, start, ","))
        return;
    size_t end = without_space(text, MAX(without_space(text, start), 1) - 1);
    if (end >= length && !memcmp(text->bytes + end - length, text->bytes + start, length))
        text->length = end;
}

static void append_value(struct text *text)
{
    if (text->length && text->bytes[text->length - 1] == '-' && follows(text, text->length - 1, "(,=<>"))
        text->length--;
    text->bytes[text->length++] = '?';
    drop_repeat(text, text->length - 1);
}

/* A token in the wrong quotes, or in none, passes for a name. Moves `rest` behind it. */
static bool skip_secret(struct sql_token token, struct slice *rest)
{
    if (token.text.length < SHORTEST_TOKEN || (token.kind != SQL_WORD && token.kind != SQL_QUOTED_NAME))
        return false;
    size_t start = token.kind == SQL_QUOTED_NAME;
    struct shapes shapes = {.text = {token.text.data, token.text.length + rest->length}};
    size_t end = shapes_find(&shapes, (struct span){start, start + 1}).end;

    *rest = slice_skip(shapes.text, MAX(end, token.text.length));
    return end;
}

/* No token makes the text longer than what was read. */
static void strip_literals(struct text *text, struct slice sql, enum sql_dialect dialect)
{
    size_t depth = 0;
    size_t row = 0; /* where the outermost parentheses begin */

    for (struct sql_token token; (token = sql_take_token(&sql, dialect)).kind != SQL_END;) {
        if (token.kind == SQL_BLANK || token.kind == SQL_COMMENT) {
            if (text->length && text->bytes[text->length - 1] != ' ')
                text->bytes[text->length++] = ' ';
            continue;
        }
        if (is_value(text, token) || skip_secret(token, &sql)) {
            append_value(text);
            continue;
        }
        if (*token.text.data == '(' && !depth++)
            row = text->length;
        if (!depth && !text->from && slice_equals_folded(token.text, SLICE("from")))
            text->from = text->length;
        memcpy(text->bytes + text->length, token.text.data, token.text.length);
        text->length += token.text.length;
        if (*token.text.data == ')' && depth && !--depth)
            drop_repeat(text, row);
    }
    while (text->length && strchr(" ;", text->bytes[text->length - 1]))
        text->length--;
}

struct slice sql_text_of(struct slice sql, bool cut, enum sql_dialect dialect, struct sql_name name,
                         char text[ENDPOINT_MAX_LENGTH])
{
    struct text whole;

    if (!reads_or_changes_rows(name.method))
        return SLICE("");
    whole.length = whole.from = 0;
    strip_literals(&whole, slice_head(sql, MAX_READ), dialect);
    if (whole.length <= KEPT_HEAD + KEPT_REST) {
        const char *end = cut || sql.length > MAX_READ ? " ..." : "";
        char *last = mempcpy(mempcpy(text, whole.bytes, whole.length), end, strlen(end));
        return (struct slice){text, (size_t)(last - text)};
    }
    /* A long list of columns says less than what follows it. */
    size_t rest = whole.length - KEPT_REST;
    rest = whole.from ? MAX(MIN(whole.from, rest), KEPT_HEAD) : rest;
    int length = snprintf(text, ENDPOINT_MAX_LENGTH, "%.*s ... %.*s #%06x", KEPT_HEAD, whole.bytes, KEPT_REST,
                          whole.bytes + rest, (unsigned)hash_bytes(0, whole.bytes, whole.length) & 0xffffff);
    return (struct slice){text, (size_t)length};
}
