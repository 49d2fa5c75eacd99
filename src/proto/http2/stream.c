#include "proto/http2/stream.h"

#include "base/headers.h"
#include "proto/common/endpoint.h"
#include "proto/http2/frame.h"
#include "proto/http2/http2.h"

enum {
    GRPC_CANCELLED = 1,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
};

static uint64_t declared_size(struct slice lines)
{
    struct slice digits = headers_find(lines, SLICE("content-length"));
    uint64_t size = 0;

    if (digits.length > 18)
        return 0;
    for (size_t at = 0; at < digits.length; at++) {
        if (digits.data[at] < '0' || digits.data[at] > '9')
            return 0;
        size = size * 10 + (uint64_t)(digits.data[at] - '0');
    }
    return size;
}

static void keep_head(struct http2_stream *stream, struct parse_context *context, enum direction from,
                      const struct http2_fields *fields, bool ends)
{
    struct exchange *exchange = &stream->exchange;
    struct slice lines = buffer_slice(&fields->lines);

    if (!context->messages.keep)
        return;
    bool bodiless = ends || (from == FROM_SERVER && slice_equals(exchange_method(exchange), SLICE("HEAD")));
    exchange_begin_message(exchange, context, from, lines, bodiless ? 0 : declared_size(lines));
    /* A tunnel carries some other protocol, whose secrets nothing would redact. */
    if (exchange->kept && slice_equals(exchange_method(exchange), SLICE("CONNECT")))
        exchange->kept[from].body_cap = 0;
}

/* They join the headers, in front of the body. */
static void keep_trailers(struct kept_message *kept, struct pool *pool, struct slice lines)
{
    if (!kept || kept->ended || !lines.length || !buffer_reserve(&kept->bytes, pool, lines.length))
        return;
    char *body = kept->bytes.data + kept->headers_length;
    memmove(body + lines.length, body, kept->bytes.length - kept->headers_length);
    memcpy(body, lines.data, lines.length);
    kept->bytes.length += lines.length;
    kept->headers_length += (uint32_t)lines.length;
}

static void note_activity(struct http2_stream *stream, const struct parse_context *context, enum direction from,
                          bool ends)
{
    struct exchange *exchange = &stream->exchange;
    /* A gRPC server need not say anything while its client may send more. */
    bool streaming = from == FROM_CLIENT && !ends && !exchange->answered && !exchange->abandoned &&
                     (stream->content == CONTENT_GRPC || stream->type_missed);

    exchange->patience_ms = streaming ? PATIENCE_ENDLESS : 0;
    if (from == FROM_SERVER) {
        exchange_answer(exchange, context);
        exchange->unsure = false;
        stream->ended = ends;
    }
    if (from == FROM_SERVER || !exchange->answered)
        exchange->last_ns = context->time_ns;
    if (ends)
        kept_message_end(exchange_message(exchange, from));
}

struct http2_stream *http2_stream_open(struct pairing *pairing, struct parse_context *context, uint32_t id,
                                       const struct http2_fields *request, uint64_t start_ns, bool ends)
{
    bool tunnel = !request->path.length && slice_equals(request->method, SLICE("CONNECT"));
    struct request added = {
        .start_ns = start_ns, .method = request->method, .name = tunnel ? request->authority : request->path, .id = id};
    struct http2_stream *stream = (struct http2_stream *)pairing_add(pairing, context, &added);

    if (!stream)
        return NULL;
    stream->grpc_status = GRPC_NO_STATUS;
    stream->content = (uint8_t)request->content;
    stream->type_missed = request->incomplete && request->content == CONTENT_UNSTATED;
    keep_head(stream, context, FROM_CLIENT, request, ends);
    note_activity(stream, context, FROM_CLIENT, ends);
    return stream;
}

void http2_stream_take_fields(struct http2_stream *stream, struct parse_context *context, enum direction from,
                              const struct http2_fields *fields, bool ends)
{
    bool from_server = from == FROM_SERVER;
    char digits[3];

    if (from_server && fields->status / 100 == 1 && !ends) {
        stream->exchange.unsure = false;
        return;
    }
    /* A block whose status was unknown may have been an interim one. Trailers always end the stream. */
    if (from_server && !stream->status && (!stream->exchange.answered || fields->status || !ends)) {
        stream->status = (uint16_t)fields->status;
        if (stream->status)
            exchange_set_status(&stream->exchange, status_of_number(stream->status, digits), stream->status >= 500);
        keep_head(stream, context, from, fields, ends);
    } else if (ends) {
        keep_trailers(exchange_message(&stream->exchange, from), context->pool, buffer_slice(&fields->lines));
    }
    if (from_server) {
        if (fields->content != CONTENT_UNSTATED && stream->content == CONTENT_UNSTATED)
            stream->content = (uint8_t)fields->content;
        if (fields->grpc_status != GRPC_NO_STATUS)
            stream->grpc_status = (int16_t)fields->grpc_status;
        stream->ended_by_fields = ends;
        stream->ending_missed = ends && fields->incomplete;
    }
    note_activity(stream, context, from, ends);
}

void http2_stream_take_body(struct http2_stream *stream, struct parse_context *context, enum direction from,
                            struct slice body, uint64_t missed, bool ends)
{
    if (from == FROM_CLIENT && stream->type_missed) {
        for (size_t at = 0; at < body.length && stream->request_size + at < GRPC_PREFIX_SIZE; at++)
            stream->request_start[stream->request_size + at] = body.data[at];
        if (missed && stream->request_size + body.length < GRPC_PREFIX_SIZE)
            stream->request_start[0] = '?'; /* no message's flag */
        stream->request_size += body.length + missed;
    }
    kept_message_append(exchange_message(&stream->exchange, from), context->pool, body);
    kept_message_skip(exchange_message(&stream->exchange, from), missed);
    note_activity(stream, context, from, ends);
}

/* The status that gRPC's specification has the client report. */
static int16_t grpc_status_of_reset(uint32_t code)
{
    switch (code) {
    case NGHTTP2_REFUSED_STREAM:
        return GRPC_UNAVAILABLE;
    case NGHTTP2_CANCEL:
        return GRPC_CANCELLED;
    case NGHTTP2_ENHANCE_YOUR_CALM:
        return GRPC_RESOURCE_EXHAUSTED;
    case NGHTTP2_INADEQUATE_SECURITY:
        return GRPC_PERMISSION_DENIED;
    default:
        return GRPC_INTERNAL;
    }
}

/* A channel that was open before the run never repeats its content type. Then the shape tells: the request begins
 * with a message's flag and length, and the response ends with a header block that may hide a status. */
static bool is_grpc(const struct http2_stream *stream)
{
    if (stream->content != CONTENT_UNSTATED || !stream->type_missed)
        return stream->content == CONTENT_GRPC;
    if (stream->grpc_status != GRPC_NO_STATUS)
        return true;
    return stream->ended_by_fields && stream->ending_missed && (uint8_t)stream->request_start[0] <= 1 &&
           stream->request_size >= (uint64_t)read_big_32(stream->request_start + 1) + GRPC_PREFIX_SIZE;
}

void http2_stream_take_reset(struct http2_stream *stream, const struct parse_context *context, uint32_t code)
{
    stream->exchange.last_ns = context->time_ns;
    stream->exchange.aborted = stream->exchange.answered;
    if (is_grpc(stream) && stream->grpc_status == GRPC_NO_STATUS)
        stream->grpc_status = grpc_status_of_reset(code);
}

/* A gRPC path names a service and a method, however much like an id `v1beta2.S3` may look. */
static struct slice name_endpoint(const struct call *call, bool grpc, char text[ENDPOINT_MAX_LENGTH])
{
    struct slice path = call->uri;
    bool plain = grpc && call->method.length + 1 + path.length <= ENDPOINT_MAX_LENGTH;
    size_t slashes = 0;

    if (!path.length)
        return UNKNOWN_NAME;
    for (size_t at = 0; plain && at < path.length; at++) {
        slashes += path.data[at] == '/';
        plain = path.data[at] != '?' && path.data[at] != '#' && path.data[at] != ';';
    }
    if (!plain || slashes != 2 || path.data[0] != '/')
        return endpoint_from_uri(call->method, path, text);
    char *end = mempcpy(text, call->method.data, call->method.length);
    *end++ = ' ';
    memcpy(end, path.data, path.length);
    return (struct slice){text, call->method.length + 1 + path.length};
}

void http2_stream_describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                           struct call_storage *storage)
{
    const struct http2_stream *stream = (const struct http2_stream *)exchange;
    bool grpc = is_grpc(stream);
    bool unnamed = !exchange->method_length || !exchange->name_length;

    if (grpc)
        call->protocol = HTTP2_PROTOCOL.variant;
    if (!call->method.length)
        call->method = UNKNOWN_NAME;
    call->version = SLICE("HTTP/2");
    call->uri = exchange_name(exchange);
    call->endpoint = name_endpoint(call, grpc, storage->endpoint);
    if (call->answered) {
        bool has_grpc_status = stream->grpc_status != GRPC_NO_STATUS;

        call->http_status = stream->status;
        if (!stream->status)
            call->status = UNKNOWN_NAME;
        if (grpc)
            call->grpc_status = has_grpc_status ? status_of_number(stream->grpc_status, storage->code) : UNKNOWN_NAME;
        /* A gRPC client fails a response that ends with no status, such as a proxy's 404. */
        call->error |= grpc && (has_grpc_status ? stream->grpc_status > 0 : stream->ended && !stream->ending_missed);
        /* A tunnel declares no end. */
        if (call->aborted && slice_equals(call->method, SLICE("CONNECT"))) {
            call->aborted = false;
            call->error = exchange->error;
        }
        unnamed |= !stream->status || (grpc && !has_grpc_status && (stream->ending_missed || exchange->unsure));
    }
    if (unnamed)
        counters_hit_limit(context->counters, LIMIT_UNNAMED_CALLS, 1);
}
