#include "proto/postgresql/error.h"

#include "base/macros.h"
#include "proto/common/endpoint.h"

#define SQLSTATE_LENGTH 5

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

struct pg_error pg_error_read(const struct pg_message *message, const struct parse_context *context)
{
    static const char WANTED[] = {'S', 'V', 'C', 'M', 'D', 'H'};
    struct slice rest = slice_head(message->body, MAX(context->messages.response_body, PG_ERROR_SIZE));
    struct pg_error error = {.whole = rest.length == message->size};
    struct slice translated = SLICE("ERROR");
    struct slice *fields[] = {&translated, &error.severity, &error.code, &error.message, &error.detail, &error.hint};

    for (struct slice field; rest.length;) {
        pg_take_string(&rest, &field);
        const char *wanted = field.length ? memchr(WANTED, *field.data, sizeof WANTED) : NULL;
        if (wanted)
            *fields[wanted - WANTED] = slice_skip(field, 1);
    }
    if (!error.severity.length)
        error.severity = translated;
    if (!is_sqlstate(error.code))
        error.code = UNKNOWN_NAME;
    error.fatal = slice_equals(error.severity, SLICE("FATAL")) || slice_equals(error.severity, SLICE("PANIC"));
    return error;
}

bool pg_error_write(const struct pg_error *error, struct parse_context *context, struct buffer *text)
{
    return context->messages.keep && append_line(text, context->pool, error->severity, error->message) &&
           append_line(text, context->pool, SLICE("DETAIL"), error->detail) &&
           append_line(text, context->pool, SLICE("HINT"), error->hint) && error->whole;
}
