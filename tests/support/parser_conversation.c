#include "support/parser_conversation.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "support/unit.h"

#define PICK(seed, choices) (choices)[random_below(seed, ARRAY_LENGTH(choices))]

struct writer {
    uint64_t *seed;
    FILE *stream;
    const char *line_end;
    char *data;
    size_t length;
};

static void open_writer(struct writer *writer, uint64_t *seed)
{
    *writer = (struct writer){.seed = seed, .line_end = random_below(seed, 8) ? "\r\n" : "\n"};
    writer->stream = open_memstream(&writer->data, &writer->length);
    assert_non_null(writer->stream);
}

static struct slice close_writer(struct writer *writer)
{
    fclose(writer->stream);
    return (struct slice){writer->data, writer->length};
}

static struct slice make_body(uint64_t *seed, bool empty)
{
    static const char *const DECOYS[] = {
        "HTTP/1.1 599 Decoy\r\nContent-Length: 3\r\n\r\nabc",
        "HTTP/1.1 599 Decoy\r\nContent-Length: 99999\r\n\r\n",
        "HTTP/1.1 599 Decoy\r\nTransfer-Encoding: chunked\r\n\r\n",
        "\nGET /decoy HTTP/1.1\r\nHost: decoy\r\n\r\n",
        "\r\n0\r\n\r\n",
    };
    struct writer writer;

    open_writer(&writer, seed);
    for (uint32_t parts = empty ? 0 : random_below(seed, 4); parts; parts--) {
        if (!random_below(seed, 4))
            fputs(PICK(seed, DECOYS), writer.stream);
        for (uint32_t length = random_below(seed, 140); length; length--)
            fputc((int)random_below(seed, 256), writer.stream);
    }
    return close_writer(&writer);
}

static void write_line(struct writer *writer, const char *text)
{
    fprintf(writer->stream, "%s%s", text, writer->line_end);
}

static void write_headers(struct writer *writer)
{
    static const char *const HEADERS[] = {
        "Accept: */*", "Connection: keep-alive", "X-Folded: one\r\n\ttwo",   "X-Odd: \x01\xff",
        "X-Empty:",    "X-Content-Length: 7",    "Server: one that tests us"};

    for (uint32_t count = random_below(writer->seed, 4); count; count--)
        write_line(writer, PICK(writer->seed, HEADERS));
}

static void write_chunks(struct writer *writer, struct slice body)
{
    static const char *const EXTENSIONS[] = {"", "", "", ";name=value", " "};

    write_line(writer, "Transfer-Encoding: chunked");
    write_line(writer, "");
    while (body.length) {
        struct slice chunk = slice_head(body, 1 + random_below(writer->seed, 200));

        fprintf(writer->stream, "%zx", chunk.length);
        write_line(writer, PICK(writer->seed, EXTENSIONS));
        fwrite(chunk.data, 1, chunk.length, writer->stream);
        write_line(writer, "");
        body = slice_skip(body, chunk.length);
    }
    write_line(writer, "0");
    if (!random_below(writer->seed, 3))
        write_line(writer, "X-Trailer: 1");
    write_line(writer, "");
}

static void write_body(struct writer *writer, struct slice body)
{
    if (!random_below(writer->seed, 3)) {
        write_chunks(writer, body);
        return;
    }
    for (uint32_t copies = random_below(writer->seed, 8) ? 1 : 2; copies; copies--)
        fprintf(writer->stream, "Content-Length: %zu%s", body.length, writer->line_end);
    write_line(writer, "");
    fwrite(body.data, 1, body.length, writer->stream);
}

static void add_request(struct script *script, uint64_t *seed)
{
    static const char *const METHODS[] = {"GET", "GET", "HEAD", "POST", "PUT", "FROBNICATE"};
    size_t index = script->call_count++;
    struct script_call *call = &script->calls[index];
    struct writer writer;

    call->method = PICK(seed, METHODS);
    bool has_body = call->method[0] == 'P';
    call->request_body = make_body(seed, !has_body);
    snprintf(call->uri, sizeof call->uri, "/call/%zu?x=1", index);
    open_writer(&writer, seed);
    fprintf(writer.stream, "%s %s HTTP/1.1%s", call->method, call->uri, writer.line_end);
    write_headers(&writer);
    if (has_body)
        write_body(&writer, call->request_body);
    else
        write_line(&writer, "");
    if (!random_below(seed, 8))
        write_line(&writer, "");
    call->request_step = script->step_count;
    script->steps[script->step_count++] = (struct script_step){FROM_CLIENT, close_writer(&writer), index};
}

static void add_response(struct script *script, uint64_t *seed, size_t index)
{
    struct script_call *call = &script->calls[index];
    struct writer writer;

    call->status = (random_below(seed, 4) ? 200 : 500) + (int)index;
    bool bodiless = call->status == 204 || !strcmp(call->method, "HEAD");
    call->response_body = make_body(seed, bodiless);
    open_writer(&writer, seed);
    if (!random_below(seed, 8))
        fputs("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", writer.stream);
    fprintf(writer.stream, "HTTP/1.1 %d", call->status);
    write_line(&writer, random_below(seed, 8) ? " Reason" : "");
    write_headers(&writer);
    if (bodiless) {
        fprintf(writer.stream, "Content-Length: %u%s", random_below(seed, 2000), writer.line_end);
        write_line(&writer, "");
    } else {
        write_body(&writer, call->response_body);
    }
    call->response_step = script->step_count;
    script->steps[script->step_count++] = (struct script_step){FROM_SERVER, close_writer(&writer), index};
}

struct script *script_generate(uint64_t seed, size_t call_count, size_t depth)
{
    struct script *script = calloc(1, sizeof *script);

    assert_non_null(script);
    assert_in_range(call_count, 1, SCRIPT_MAX_CALLS);
    for (size_t answered = 0; answered < call_count;) {
        size_t in_flight = script->call_count - answered;
        bool may_send = script->call_count < call_count && in_flight < depth;

        if (may_send && (!in_flight || !answered || random_below(&seed, 2)))
            add_request(script, &seed);
        else
            add_response(script, &seed, answered++);
    }
    return script;
}

void script_free(struct script *script)
{
    for (size_t index = 0; index < script->step_count; index++)
        free((void *)script->steps[index].bytes.data);
    for (size_t index = 0; index < script->call_count; index++) {
        free((void *)script->calls[index].request_body.data);
        free((void *)script->calls[index].response_body.data);
    }
    free(script);
}

int script_find(const struct script *script, const struct call *call)
{
    for (size_t index = 0; index < script->call_count; index++) {
        const struct script_call *wanted = &script->calls[index];

        if (call->http_status == wanted->status && slice_equals(call->uri, slice_of(wanted->uri)) &&
            slice_equals(call->method, slice_of(wanted->method)))
            return (int)index;
    }
    return -1;
}

bool script_deceives(const struct script *script, size_t step, size_t offset)
{
    struct slice rest = slice_skip(script->steps[step].bytes, offset);
    struct slice line = slice_skip(rest, strspn(rest.data, "\r\n"));

    if (slice_starts_with(line, SLICE("GET /decoy")) ||
        (script->steps[step].from == FROM_CLIENT && slice_starts_with(line, SLICE("HTTP/1.1 599"))))
        return true;
    return offset && offset < strlen("FROBNICATE") && script->steps[step].bytes.data[0] == 'F';
}

uint64_t script_seed_count(uint64_t usual)
{
    const char *text = getenv("TALKMAP_TEST_SEEDS");
    return text ? strtoull(text, NULL, 10) : usual;
}
