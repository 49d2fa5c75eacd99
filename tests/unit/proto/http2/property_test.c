/* Generated HTTP/2 conversations, through the properties that hold for every protocol. */
#include <stdio.h>
#include <stdlib.h>

#include "proto/common/endpoint.h"
#include "support/http2_sender.h"
#include "support/properties.h"
#include "support/unit.h"

struct writer {
    struct script *script;
    struct sender senders[2];
    uint64_t seed;
};

static void end_step(struct writer *writer, enum direction from, size_t call)
{
    struct slice bytes = sender_take(&writer->senders[from]);
    char *copy = malloc(bytes.length);

    assert_non_null(copy);
    memcpy(copy, bytes.data, bytes.length);
    writer->script->steps[writer->script->step_count++] = (struct script_step){from, {copy, bytes.length}, call};
}

static struct sender *begin_step(struct writer *writer, enum direction from)
{
    struct sender *sender = &writer->senders[from];

    sender->padding = random_below(&writer->seed, 4) ? 0 : (uint8_t)random_below(&writer->seed, 40);
    sender->priority = from == FROM_CLIENT && !random_below(&writer->seed, 4);
    sender->fragment = random_below(&writer->seed, 4) ? 0 : 12 + random_below(&writer->seed, 20);
    if (!random_below(&writer->seed, 4))
        sender_frame(sender, NGHTTP2_WINDOW_UPDATE, 0, 0, SLICE("\0\0\1\0"));
    if (!random_below(&writer->seed, 8))
        sender_frame(sender, NGHTTP2_PING, 0, 0, SLICE("\0\0\0\0\0\0\0\1"));
    return sender;
}

static void write_body(struct writer *writer, struct sender *sender, uint32_t stream, uint8_t flags)
{
    char body[SCRIPT_MAX_BODY];
    size_t length = random_below(&writer->seed, sizeof body);

    for (size_t at = 0; at < length; at++)
        body[at] = (char)(random_below(&writer->seed, 3) ? random_below(&writer->seed, 256) : 0);
    body[0] = 'b'; /* with a flag and a length in front, it would pass for gRPC */
    sender_data(sender, stream, flags, (struct slice){body, length});
}

static void write_request(struct writer *writer, size_t index)
{
    struct script_call *call = &writer->script->calls[index];
    struct sender *sender = begin_step(writer, FROM_CLIENT);
    uint32_t stream = 2 * (uint32_t)index + 1;
    bool has_body = random_below(&writer->seed, 2);
    char fields[200];

    call->method = has_body ? "POST" : "GET";
    call->status = 510 + (int)index;
    call->request_step = writer->script->step_count;
    snprintf(call->uri, sizeof call->uri, "/call/%zu", index);
    snprintf(fields, sizeof fields, ":method=%s|:scheme=http|:path=%s|:authority=shop.test|x-turn=%zu", call->method,
             call->uri, index % 3);
    sender_headers(sender, stream, has_body ? 0 : END_STREAM, fields);
    if (has_body)
        write_body(writer, sender, stream, END_STREAM);
    end_step(writer, FROM_CLIENT, index);
}

static void write_response(struct writer *writer, size_t index)
{
    struct sender *sender = begin_step(writer, FROM_SERVER);
    uint32_t stream = 2 * (uint32_t)index + 1;
    uint32_t shape = random_below(&writer->seed, 3);
    char fields[100];

    writer->script->calls[index].response_step = writer->script->step_count;
    snprintf(fields, sizeof fields, ":status=%d|server=test|x-turn=%zu", writer->script->calls[index].status,
             index % 3);
    sender_headers(sender, stream, shape ? 0 : END_STREAM, fields);
    if (shape)
        write_body(writer, sender, stream, shape == 1 ? END_STREAM : 0);
    if (shape == 2)
        sender_headers(sender, stream, END_STREAM, "x-sum=9");
    end_step(writer, FROM_SERVER, index);
}

static struct script *generate(uint64_t seed, size_t call_count, size_t depth)
{
    struct writer writer = {.script = calloc(1, sizeof *writer.script), .seed = seed};
    size_t open[SCRIPT_MAX_CALLS] = {0};
    size_t open_count = 0;

    assert_non_null(writer.script);
    writer.script->call_count = call_count;
    sender_open(&writer.senders[FROM_CLIENT]);
    sender_open(&writer.senders[FROM_SERVER]);
    sender_raw(&writer.senders[FROM_CLIENT], HTTP2_PREFACE);
    sender_frame(&writer.senders[FROM_CLIENT], NGHTTP2_SETTINGS, 0, 0, SLICE(""));
    sender_frame(&writer.senders[FROM_SERVER], NGHTTP2_SETTINGS, 0, 0, SLICE("\0\3\0\0\0\x64"));
    for (size_t next = 0; next < call_count || open_count;) {
        if (next < call_count && open_count < depth) {
            write_request(&writer, next);
            open[open_count++] = next++;
        } else {
            size_t place = random_below(&writer.seed, (uint32_t)open_count);
            write_response(&writer, open[place]);
            open[place] = open[--open_count];
        }
    }
    sender_close(&writer.senders[FROM_CLIENT]);
    sender_close(&writer.senders[FROM_SERVER]);
    return writer.script;
}

/* Either half of a call may be `unknown`, but neither may be another call's. With both unknown, the test can't tell
 * which call it is, so a header block is never cut before its first telling field: see `deceives`. */
static int find(const struct script *script, const struct call *call)
{
    for (size_t index = 0; index < script->call_count; index++) {
        const struct script_call *wanted = &script->calls[index];
        bool same_uri = slice_equals(call->uri, slice_of(wanted->uri));
        bool same_status = call->http_status == wanted->status;

        if (same_uri && slice_equals(call->method, slice_of(wanted->method)) &&
            (same_status || slice_equals(call->status, UNKNOWN_NAME)))
            return (int)index;
        if (same_status && slice_equals(call->endpoint, UNKNOWN_NAME))
            return (int)index;
    }
    return -1;
}

/* A first packet of one zero byte is taken for a keep-alive probe. A request's path stays with its frame's header. */
static bool deceives(const struct script *script, size_t step, size_t offset)
{
    struct slice bytes = script->steps[step].bytes;
    size_t at = step ? 0 : HTTP2_PREFACE.length;

    if (!bytes.data[offset - 1] || (offset + 1 == bytes.length && !bytes.data[offset]))
        return true;
    if (script->steps[step].from == FROM_SERVER)
        return false;
    while (http2_frame_read(bytes.data + at).type != NGHTTP2_HEADERS)
        at += HTTP2_FRAME_HEADER_SIZE + http2_frame_read(bytes.data + at).length;
    return offset >= at + HTTP2_FRAME_HEADER_SIZE && offset < at + HTTP2_FRAME_HEADER_SIZE + 6 + 12;
}

int main(void)
{
    return properties_run(&(struct generator){"http2", generate, find, deceives});
}
