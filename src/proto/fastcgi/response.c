/* Reads what an application writes: a CGI response, and its error stream. */
#include "base/ascii.h"
#include "base/headers.h"
#include "proto/fastcgi/connection.h"

#define ERROR_HEADER SLICE("fastcgi-stderr: ")
#define PROTOCOL_STATUS_AT 4

/* The length of the headers with their blank line, or 0 if that has not come. No earlier one ends before `from`. */
static size_t measure_head(struct slice bytes, size_t from)
{
    for (size_t at = from; (at = ascii_find(bytes, at, "\n")) < bytes.length; at++) {
        size_t start = at - (at && bytes.data[at - 1] == '\r');
        if (!start || bytes.data[start - 1] == '\n')
            return at + 1;
    }
    return 0;
}

/* 0 for one that is no status. */
static int read_status(struct slice headers)
{
    struct slice status = headers_find(headers, SLICE("status"));

    if (!status.length)
        return headers_find(headers, SLICE("location")).length ? 302 : 200;
    if (ascii_skip(status, 0, ASCII_DIGITS) != 3 || status.data[0] == '0')
        return 0;
    return (status.data[0] - '0') * 100 + (status.data[1] - '0') * 10 + status.data[2] - '0';
}

static void begin_body(struct fastcgi_exchange *call, struct parse_context *context, struct slice headers)
{
    struct exchange *exchange = &call->exchange;
    int code = read_status(headers);
    char digits[3];

    exchange->tag = (uint32_t)code;
    exchange_set_status(exchange, code ? status_of_number(code, digits) : SLICE("BAD_STATUS"), !code || code >= 500);
    exchange_begin_message(exchange, context, FROM_SERVER, headers, 0);
    while (headers.length && ascii_is_one_of(headers.data[headers.length - 1], "\r\n"))
        headers.length--;
    if (exchange->kept && headers.length && buffer_reserve(&call->lines, context->pool, headers.length + 1)) {
        buffer_append(&call->lines, context->pool, headers);
        buffer_append(&call->lines, context->pool, SLICE("\n"));
    }
    call->in_error_line = false;
}

void fastcgi_add_output(struct fastcgi_exchange *call, struct parse_context *context, struct slice bytes)
{
    struct exchange *exchange = &call->exchange;

    if (!bytes.length)
        return;
    if (!exchange->answered)
        exchange_set_status(exchange, UNKNOWN_NAME, false);
    exchange_answer(exchange, context);
    if (!call->in_body) {
        size_t before = call->head.length;
        bool fits = !before || buffer_append(&call->head, context->pool, slice_head(bytes, FASTCGI_MAX_HEAD - before));
        struct slice head = before ? buffer_slice(&call->head) : slice_head(bytes, FASTCGI_MAX_HEAD);
        size_t length = measure_head(head, before);

        if (!length && fits && head.length < FASTCGI_MAX_HEAD &&
            (before || buffer_append(&call->head, context->pool, bytes)))
            return;
        counters_hit_limit(context->counters, LIMIT_HTTP_HEAD_BYTES, !length);
        if (length)
            begin_body(call, context, slice_head(head, length));
        call->in_body = true;
        bytes = slice_skip(bytes, length - MIN(length, before));
        buffer_release(&call->head, context->pool);
    }
    kept_message_append(exchange_message(exchange, FROM_SERVER), context->pool, bytes);
}

/* Each line becomes a header. The last is always ended, and opened again if more of it comes. */
void fastcgi_add_errors(struct fastcgi_exchange *call, struct parse_context *context, struct slice bytes)
{
    while (call->exchange.kept && bytes.length && call->error_bytes < FASTCGI_MAX_ERRORS) {
        size_t end = ascii_find(bytes, 0, "\r\n");
        struct slice line = slice_head(bytes, MIN(end, FASTCGI_MAX_ERRORS - call->error_bytes));

        if (line.length && buffer_reserve(&call->lines, context->pool, ERROR_HEADER.length + line.length + 1)) {
            call->lines.length -= call->in_error_line;
            buffer_append(&call->lines, context->pool, call->in_error_line ? SLICE("") : ERROR_HEADER);
            buffer_append(&call->lines, context->pool, line);
            buffer_append(&call->lines, context->pool, SLICE("\n"));
            call->in_error_line = true;
        }
        call->error_bytes += (uint32_t)(line.length + (end < bytes.length ? ERROR_HEADER.length : 0));
        call->in_error_line &= end == bytes.length;
        bytes = slice_skip(bytes, end + 1);
    }
}

/* The web server answers 502 where no whole head came. */
void fastcgi_end_response(struct fastcgi_exchange *call, struct parse_context *context, struct slice end)
{
    static const char *const REFUSALS[] = {"NO_RESPONSE", "CANT_MPX_CONN", "OVERLOADED", "UNKNOWN_ROLE"};
    struct exchange *exchange = &call->exchange;
    uint8_t refusal = (uint8_t)ascii_at(end, PROTOCOL_STATUS_AT);

    exchange_answer(exchange, context);
    if (!call->in_body) {
        exchange_set_status(exchange, slice_of(REFUSALS[refusal < ARRAY_LENGTH(REFUSALS) ? refusal : 0]), true);
        exchange_begin_message(exchange, context, FROM_SERVER, SLICE(""), 0);
    }
    kept_message_end(exchange_message(exchange, FROM_SERVER));
}
