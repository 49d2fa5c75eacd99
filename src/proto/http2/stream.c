#include "proto/http2/stream.h"

#include "proto/common/endpoint.h"
#include "proto/http2/frame.h"
#include "proto/http2/http2.h"

#define KEPT_SIZE (2 * sizeof(struct kept_message))

enum {
    GRPC_CANCELLED = 1,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
};

static struct slice method_of(const struct http2_stream *stream)
{
    return (struct slice){stream->text, stream->method_length};
}

static uint64_t declared_size(struct slice lines)
{
    struct slice digits;
    uint64_t size = 0;

    if (!message_next_header(&lines, SLICE("content-length"), &digits) || digits.length > 18)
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
    if (!stream->kept)
        return;
    struct kept_message *kept = &stream->kept[from];
    struct slice lines = buffer_slice(&fields->lines);
    size_t cap = from == FROM_CLIENT ? context->messages.request_body : context->messages.response_body;
    bool bodiless = ends || (from == FROM_SERVER && slice_equals(method_of(stream), SLICE("HEAD")));

    /* A tunnel carries some other protocol, whose secrets nothing would redact. */
    if (slice_equals(method_of(stream), SLICE("CONNECT")))
        cap = 0;
    kept_message_release(kept, context->pool);
    *kept = (struct kept_message){0};
    kept_message_begin(kept, context->pool, lines, cap, bodiless ? 0 : declared_size(lines));
}

/* They join the headers, in front of the body. */
static void keep_trailers(struct kept_message *kept, struct pool *pool, struct slice lines)
{
    if (kept->ended || !lines.length || !buffer_reserve(&kept->bytes, pool, lines.length))
        return;
    char *body = kept->bytes.data + kept->headers_length;
    memmove(body + lines.length, body, kept->bytes.length - kept->headers_length);
    memcpy(body, lines.data, lines.length);
    kept->bytes.length += lines.length;
    kept->headers_length += (uint32_t)lines.length;
}

struct http2_stream *http2_stream_create(struct parse_context *context, const struct http2_fields *request,
                                         uint64_t start_ns, bool ends)
{
    bool tunnel = !request->path.length && slice_equals(request->method, SLICE("CONNECT"));
    struct slice target = tunnel ? request->authority : request->path;
    struct http2_stream *stream = pool_take(context->pool, sizeof *stream + request->method.length + target.length);

    if (!stream)
        return NULL;
    *stream = (struct http2_stream){
        .start_ns = start_ns,
        .last_ns = context->time_ns,
        .kept = context->messages.keep ? pool_take_zeroed(context->pool, KEPT_SIZE) : NULL,
        .target_length = (uint16_t)target.length,
        .grpc_status = GRPC_NO_STATUS,
        .method_length = (uint8_t)request->method.length,
        .content = (uint8_t)request->content,
        .type_missed = request->incomplete && request->content == CONTENT_UNSTATED,
    };
    if (request->method.length)
        memcpy(stream->text, request->method.data, request->method.length);
    if (target.length)
        memcpy(stream->text + request->method.length, target.data, target.length);
    keep_head(stream, context, FROM_CLIENT, request, ends);
    if (ends && stream->kept)
        kept_message_end(&stream->kept[FROM_CLIENT]);
    return stream;
}

void http2_stream_destroy(struct http2_stream *stream, struct pool *pool)
{
    if (stream->kept) {
        kept_message_release(&stream->kept[FROM_CLIENT], pool);
        kept_message_release(&stream->kept[FROM_SERVER], pool);
        pool_give(pool, stream->kept, KEPT_SIZE);
    }
    pool_give(pool, stream, sizeof *stream + stream->method_length + stream->target_length);
}

static void note_activity(struct http2_stream *stream, const struct parse_context *context, enum direction from,
                          bool ends)
{
    stream->answered |= from == FROM_SERVER;
    if (from == FROM_SERVER || !stream->answered)
        stream->last_ns = context->time_ns;
    if (ends && stream->kept)
        kept_message_end(&stream->kept[from]);
}

void http2_stream_take_fields(struct http2_stream *stream, struct parse_context *context, enum direction from,
                              const struct http2_fields *fields, bool ends)
{
    bool from_server = from == FROM_SERVER;

    if (from_server && fields->status / 100 == 1 && !ends)
        return;
    /* A block whose status was unknown may have been an interim one. Trailers always end the stream. */
    if (from_server && !stream->status && (!stream->answered || fields->status || !ends)) {
        stream->status = (uint16_t)fields->status;
        keep_head(stream, context, from, fields, ends);
    } else if (ends && stream->kept) {
        keep_trailers(&stream->kept[from], context->pool, buffer_slice(&fields->lines));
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
    if (stream->kept) {
        kept_message_append(&stream->kept[from], context->pool, body);
        kept_message_skip(&stream->kept[from], missed);
    }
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
           stream->request_size >= (uint64_t)http2_read_32(stream->request_start + 1) + GRPC_PREFIX_SIZE;
}

void http2_stream_take_reset(struct http2_stream *stream, const struct parse_context *context, uint32_t code)
{
    stream->last_ns = context->time_ns;
    if (is_grpc(stream) && stream->grpc_status == GRPC_NO_STATUS)
        stream->grpc_status = grpc_status_of_reset(code);
}

static struct slice format_code(int code, char digits[3])
{
    digits[0] = (char)('0' + code / 100);
    digits[1] = (char)('0' + code / 10 % 10);
    digits[2] = (char)('0' + code % 10);
    return slice_skip((struct slice){digits, 3}, (size_t)(code < 100) + (code < 10));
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

void http2_stream_emit(const struct http2_stream *stream, struct parse_context *context)
{
    bool grpc = is_grpc(stream);
    bool unnamed = !stream->method_length || !stream->target_length;
    char endpoint[ENDPOINT_MAX_LENGTH];
    char status[3];
    char grpc_status[3];
    struct message request;
    struct message response;
    struct call call = {
        .protocol = grpc ? HTTP2_PROTOCOL.variant : HTTP2_PROTOCOL.name,
        .end_ns = stream->answered ? stream->last_ns : context->time_ns,
        .answered = stream->answered,
        .method = stream->method_length ? method_of(stream) : UNKNOWN_NAME,
        .uri = {stream->text + stream->method_length, stream->target_length},
        .version = SLICE("HTTP/2"),
    };

    call.start_ns = MIN(stream->start_ns, call.end_ns);
    call.endpoint = name_endpoint(&call, grpc, endpoint);
    if (stream->answered) {
        bool has_grpc_status = stream->grpc_status != GRPC_NO_STATUS;

        call.http_status = stream->status;
        call.status = stream->status ? format_code(stream->status, status) : UNKNOWN_NAME;
        if (grpc)
            call.grpc_status = has_grpc_status ? format_code(stream->grpc_status, grpc_status) : UNKNOWN_NAME;
        call.error = stream->status >= 500 || (grpc && stream->grpc_status > 0);
        unnamed |= !stream->status || (grpc && !has_grpc_status && stream->ending_missed);
    }
    if (stream->kept && context->messages.keep) {
        request = kept_message_view(&stream->kept[FROM_CLIENT]);
        response = kept_message_view(&stream->kept[FROM_SERVER]);
        call.request = &request;
        call.response = stream->answered ? &response : NULL;
    }
    if (unnamed)
        counters_hit_limit(context->counters, LIMIT_UNNAMED_CALLS, 1);
    context->emit(context, &call);
}
