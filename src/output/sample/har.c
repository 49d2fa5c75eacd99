#include "output/sample/har.h"

#include "base/ascii.h"
#include "base/headers.h"
#include "base/units.h"
#include "output/grpc_names.h"
#include "output/sample/json.h"
#include "proto/protocols.h"
#include "talkmap/time.h"

#define HOST_PUNCTUATION "-._~"
#define PATH_PUNCTUATION HOST_PUNCTUATION "!$&'()*+,;=:@/?"

static const struct sample_message NOT_KEPT = {.text = true};

static struct slice find_header(const struct sample_message *message, struct slice name)
{
    for (size_t index = 0; index < message->header_count; index++) {
        if (slice_equals_folded(message->headers[index].name, name))
            return message->headers[index].value;
    }
    return SLICE("");
}

/* The writer has no negative integers, and readers that want an integer refuse -1.0. */
static void write_unknown_size(struct json_writer *writer, const char *key)
{
    json_write_open(writer, key, '-');
    json_write_close(writer, '1');
}

static void write_pair(struct json_writer *writer, struct slice name, struct slice value)
{
    json_write_open(writer, NULL, '{');
    json_write_slice(writer, "name", name);
    json_write_slice(writer, "value", value);
    json_write_close(writer, '}');
}

/* Percent-encodes what a URL may not hold. The result needs no JSON escapes. */
static void write_url_part(FILE *stream, struct slice part, const char *allowed)
{
    for (size_t at = 0; at < part.length; at++) {
        char byte = part.data[at];
        if (ascii_is_alphanumeric(byte) || ascii_is_one_of(byte, allowed) ||
            (byte == '%' && ascii_hex(part, at + 1, 2) >= 0))
            fputc(byte, stream);
        else
            fprintf(stream, "%%%02X", (unsigned char)byte);
    }
}

/* A stored sample of a local process has its port alone. */
static bool has_server_ip(const struct conversation *conversation)
{
    return conversation->transport != TRANSPORT_UNIX && !address_is_wildcard(&conversation->server.address);
}

static const char *format_server(const struct conversation *conversation, char text[ADDRESS_TEXT_SIZE])
{
    if (has_server_ip(conversation))
        return address_format(&conversation->server.address, true, text);
    snprintf(text, ADDRESS_TEXT_SIZE, "localhost:%u", conversation->server.address.port);
    return conversation->transport == TRANSPORT_UNIX ? "localhost" : text;
}

/* HAR wants an absolute URL without a fragment, whichever form the request's target had. */
static void write_url(struct json_writer *writer, const struct sample *sample, const struct sample_message *request)
{
    char address[ADDRESS_TEXT_SIZE];
    const struct conversation *conversation = sample->site->conversation;
    struct slice path = slice_head(sample->uri, ascii_find(sample->uri, 0, "#"));
    struct slice scheme = sample->site->tls ? SLICE("https") : SLICE("http");
    struct slice host = find_header(request, SLICE("host"));
    size_t scheme_end = ascii_skip(path, 0, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");

    if (protocol_family(sample->protocol) != FAMILY_HTTP) {
        scheme = slice_of(sample->protocol);
        path = sample->endpoint;
    } else if (scheme_end && ascii_has_folded(path, scheme_end, SLICE("://"))) {
        size_t host_end = ascii_find(path, scheme_end + 3, "/?");
        scheme = slice_head(path, scheme_end);
        host = ascii_between(path, scheme_end + 3, host_end);
        path = slice_skip(path, host_end);
    } else if (slice_equals(sample->method, SLICE("CONNECT")) && ascii_at(path, 0) != '/') {
        host = path;
        path = SLICE("");
    }
    if (!host.length)
        host = find_header(request, SLICE(":authority"));
    if (!host.length)
        host = slice_of(format_server(conversation, address));

    json_write_open(writer, "url", '"');
    write_url_part(writer->stream, scheme, "");
    fputs("://", writer->stream);
    write_url_part(writer->stream, host, ascii_at(host, 0) == '[' ? ".:[]" : HOST_PUNCTUATION ":@");
    if (ascii_at(path, 0) != '/')
        fputc('/', writer->stream);
    write_url_part(writer->stream, path, PATH_PUNCTUATION);
    json_write_close(writer, '"');
}

static void write_query(struct json_writer *writer, struct slice uri)
{
    struct slice query = ascii_between(uri, ascii_find(uri, 0, "?") + 1, ascii_find(uri, 0, "#"));

    json_write_open(writer, "queryString", '[');
    while (query.length) {
        struct slice pair = headers_next_item(&query, '&');
        size_t equals = ascii_find(pair, 0, "=");
        if (pair.length)
            write_pair(writer, slice_head(pair, equals), slice_skip(pair, equals + 1));
    }
    json_write_close(writer, ']');
}

/* A redacted header holds no `name=value`, and so gives no cookie. Set-Cookie holds one, then its attributes. */
static void write_cookies(struct json_writer *writer, const struct sample_message *message)
{
    json_write_open(writer, "cookies", '[');
    for (size_t index = 0; index < message->header_count; index++) {
        struct sample_header header = message->headers[index];
        if (slice_equals_folded(header.name, SLICE("set-cookie")))
            header.value = slice_head(header.value, ascii_find(header.value, 0, ";"));
        else if (!slice_equals_folded(header.name, SLICE("cookie")))
            continue;
        while (header.value.length) {
            struct slice cookie = headers_next_item(&header.value, ';');
            size_t equals = ascii_find(cookie, 0, "=");
            if (equals < cookie.length)
                write_pair(writer, slice_head(cookie, equals), slice_skip(cookie, equals + 1));
        }
    }
    json_write_close(writer, ']');
}

/* The members that a request and a response share. */
static void write_head(struct json_writer *writer, const struct sample *sample, const struct sample_message *message)
{
    json_write_slice(writer, "httpVersion",
                     protocol_family(sample->protocol) == FAMILY_HTTP ? sample->version : slice_of(sample->protocol));
    write_cookies(writer, message);
    json_write_open(writer, "headers", '[');
    for (size_t index = 0; index < message->header_count; index++)
        write_pair(writer, message->headers[index].name, message->headers[index].value);
    json_write_close(writer, ']');
    write_unknown_size(writer, "headersSize");
    if (message == &NOT_KEPT)
        write_unknown_size(writer, "bodySize");
    else
        json_write_count(writer, "bodySize", message->size);
}

static void write_body(struct json_writer *writer, const struct sample *sample, const struct sample_message *message,
                       const char *encoding_key)
{
    if (protocol_family(sample->protocol) == FAMILY_HTTP)
        json_write_slice(writer, "mimeType", find_header(message, SLICE("content-type")));
    else
        json_write_string(writer, "mimeType", message->text ? "text/plain" : "application/octet-stream");
    if (message == &NOT_KEPT)
        return;
    sample_json_write_body(writer, "text", message);
    if (!message->text)
        json_write_string(writer, encoding_key, "base64");
    if (message->truncated)
        json_write_boolean(writer, "_truncated", true);
}

static void write_request(struct json_writer *writer, const struct sample *sample)
{
    const struct sample_message *request = sample->request ? sample->request : &NOT_KEPT;

    json_write_open(writer, "request", '{');
    json_write_slice(writer, "method", sample->method);
    write_url(writer, sample, request);
    write_head(writer, sample, request);
    write_query(writer, sample->uri);
    if (request->body.length || request->truncated) {
        json_write_open(writer, "postData", '{');
        write_body(writer, sample, request, "_encoding"); /* HAR 1.2 has `encoding` only for a response */
        json_write_close(writer, '}');
    }
    json_write_close(writer, '}');
}

static void write_response(struct json_writer *writer, const struct sample *sample)
{
    const struct sample_message *response = sample->response ? sample->response : &NOT_KEPT;
    bool compressed = find_header(response, SLICE("content-encoding")).length;
    const char *failure = sample_describe_failure(sample);

    json_write_open(writer, "response", '{');
    json_write_count(writer, "status", (uint64_t)sample->http_status);
    if (sample->grpc_status.length)
        json_write_slice(writer, "statusText", grpc_name_status(sample->grpc_status));
    else
        json_write_slice(writer, "statusText", sample->http_status ? SLICE("") : sample->status);
    write_head(writer, sample, response);
    json_write_open(writer, "content", '{');
    json_write_count(writer, "size", compressed ? response->body.length : response->size);
    write_body(writer, sample, response, "encoding");
    json_write_close(writer, '}');
    json_write_slice(writer, "redirectURL", find_header(response, SLICE("location")));
    /* Browsers write `_error` for a request that failed whatever its status. */
    if (failure) {
        json_write_string(writer, "_error", failure);
        json_write_string(writer, "comment", failure);
    }
    json_write_close(writer, '}');
}

static void write_entry(FILE *stream, const struct sample *sample, uint64_t index)
{
    const struct conversation *conversation = sample->site->conversation;
    struct json_writer writer = {.stream = stream};
    double duration_ms = (double)sample->duration_ns / MILLISECOND_NS;
    char time[UNITS_TEXT_SIZE];
    char address[ADDRESS_TEXT_SIZE];

    fputs(index ? ",\n" : "\n", stream);
    json_write_open(&writer, NULL, '{');
    json_write_string(&writer, "startedDateTime", units_format_time(sample->start_ns, time));
    json_write_real(&writer, "time", duration_ms);
    write_request(&writer, sample);
    write_response(&writer, sample);
    json_write_open(&writer, "cache", '{');
    json_write_close(&writer, '}');
    json_write_open(&writer, "timings", '{');
    json_write_count(&writer, "send", 0);
    json_write_real(&writer, "wait", duration_ms);
    json_write_count(&writer, "receive", 0);
    json_write_close(&writer, '}');
    if (has_server_ip(conversation))
        json_write_string(&writer, "serverIPAddress", address_format(&conversation->server.address, false, address));
    json_write_open(&writer, "_talkmap", '{');
    sample_json_write_context(&writer, sample);
    json_write_close(&writer, '}');
    json_write_close(&writer, '}');
}

static void begin_log(FILE *stream)
{
    fputs("{\"log\":{\"version\":\"1.2\",\"creator\":{\"name\":\"talkmap\",\"version\":\"" TALKMAP_VERSION "\"},"
          "\"entries\":[",
          stream);
}

static void end_log(FILE *stream)
{
    fputs("\n]}}\n", stream);
}

const struct sample_format SAMPLE_FORMAT_HAR = {
    .name = "har", .begin = begin_log, .write = write_entry, .end = end_log};
