#include "proto/http1/exchange.h"

#include "proto/common/endpoint.h"
#include "proto/http1/http1.h"

enum method_kind exchange_method_kind(struct slice method)
{
    if (slice_equals(method, SLICE("HEAD")))
        return METHOD_HEAD;
    return slice_equals(method, SLICE("CONNECT")) ? METHOD_CONNECT : METHOD_PLAIN;
}

struct exchange *exchange_create(struct parse_context *context, const struct head *request, uint64_t start_ns)
{
    static const struct exchange BLANK;
    const struct start_line *line = &request->line;
    struct exchange *exchange =
        pool_take(context->pool, sizeof *exchange + line->method.length + line->target.length + line->version.length);

    if (!exchange)
        return NULL;
    *exchange = BLANK;
    exchange->start_ns = start_ns;
    exchange->last_ns = context->time_ns;
    exchange->method_length = (uint8_t)line->method.length;
    exchange->target_length = (uint32_t)line->target.length;
    exchange->version_length = (uint8_t)line->version.length;
    exchange->kind = (uint8_t)exchange_method_kind(line->method);
    char *end = mempcpy(exchange->text, line->method.data, line->method.length);
    end = mempcpy(end, line->target.data, line->target.length);
    if (line->version.length)
        memcpy(end, line->version.data, line->version.length);
    if (context->messages.keep)
        kept_message_begin(&exchange->request, context->pool, request->headers, context->messages.request_body,
                           request->body_length);
    return exchange;
}

static void release_messages(struct exchange *exchange, struct pool *pool)
{
    kept_message_release(&exchange->request, pool);
    kept_message_release(&exchange->response, pool);
}

void exchange_destroy(struct exchange *exchange, struct pool *pool)
{
    release_messages(exchange, pool);
    pool_give(pool, exchange,
              sizeof *exchange + exchange->method_length + exchange->target_length + exchange->version_length);
}

void exchange_emit(struct exchange *exchange, struct parse_context *context)
{
    if (exchange->emitted)
        return;
    int status = exchange->status;
    const char digits[] = {(char)('0' + status / 100), (char)('0' + status / 10 % 10), (char)('0' + status % 10)};
    struct slice method = {exchange->text, exchange->method_length};
    struct slice target = {method.data + method.length, exchange->target_length};
    char endpoint[ENDPOINT_MAX_LENGTH];
    struct message request;
    struct message response;
    bool keep = context->messages.keep;

    if (keep) {
        request = kept_message_view(&exchange->request);
        response = kept_message_view(&exchange->response);
    }
    struct call call = {
        .protocol = HTTP1_PROTOCOL.name,
        .start_ns = exchange->start_ns,
        .end_ns = status ? exchange->last_ns : context->time_ns,
        .answered = status != 0,
        .error = status >= 500,
        .http_status = status,
        .status = {digits, status ? sizeof digits : 0},
        .method = method,
        .uri = target,
        .version = {target.data + target.length, exchange->version_length},
        .endpoint = endpoint_from_uri(method, target, endpoint),
        .request = keep ? &request : NULL,
        .response = keep && status ? &response : NULL,
    };
    context->emit(context, &call);
    exchange->emitted = true;
    if (!status) /* it stays in the queue, to take a late response */
        release_messages(exchange, context->pool);
}
