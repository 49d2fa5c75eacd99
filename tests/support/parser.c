#include "support/parser.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/pool.h"

static void require(bool condition, const char *rule)
{
    if (condition)
        return;
    fprintf(stderr, "broken rule: %s\n", rule);
    abort();
}

static void copy_slices(struct recorded_call *record)
{
    struct call *call = &record->call;
    struct slice *slices[] = {
        &call->status,           &call->grpc_status,        &call->method,          &call->uri,
        &call->version,          &call->endpoint,           &call->login_error,     &record->request.headers,
        &record->request.body,   &record->response.headers, &record->response.body, &record->request.notes,
        &record->response.notes,
    };
    size_t size = 1;

    for (size_t index = 0; index < ARRAY_LENGTH(slices); index++)
        size += slices[index]->length;
    char *at = record->bytes = malloc(size);
    require(at, "the test has memory");
    for (size_t index = 0; index < ARRAY_LENGTH(slices); index++) {
        if (slices[index]->length)
            memcpy(at, slices[index]->data, slices[index]->length);
        slices[index]->data = at;
        at += slices[index]->length;
    }
}

static void record_call(struct parse_context *context, const struct call *call)
{
    struct parser *parser = context->owner;
    struct recorded_call *record = calloc(1, sizeof *record);
    struct recorded_call **calls = reallocarray(parser->calls, parser->call_count + 1, sizeof(void *));

    require(record && calls, "the test has memory");
    require(call->protocol && call->endpoint.length, "a call has a protocol and an endpoint");
    require(call->start_ns <= call->end_ns && call->end_ns <= context->time_ns, "a call's times are in order");
    require(call->answered || !(call->status.length || call->response), "an unanswered call has no response");
    require(!call->answered || !call->one_way, "a one-way message has no answer");
    require(!call->aborted || (call->answered && call->error), "an aborted call is an error");
    require(context->messages.keep || !(call->request || call->response), "messages come only when asked for");
    record->call = *call;
    if (call->request) {
        record->request = *call->request;
        record->call.request = &record->request;
    }
    if (call->response) {
        record->response = *call->response;
        record->call.response = &record->response;
    }
    copy_slices(record);
    parser->calls = calls;
    parser->calls[parser->call_count++] = record;
}

static void record_name(struct parse_context *context, const struct address *address, struct slice name)
{
    struct parser *parser = context->owner;
    size_t used = strlen(parser->names);
    char text[ADDRESS_TEXT_SIZE];

    require(name.length && name.length <= HOSTNAME_MAX_LENGTH, "a host's name has a length");
    snprintf(parser->names + used, sizeof parser->names - used, "%s=%.*s ",
             address ? address_format(address, false, text) : "server", (int)name.length, name.data);
}

struct parser *parser_open_with_memory(const struct protocol *protocol, size_t pool_cap)
{
    struct parser *parser = calloc(1, sizeof *parser);

    require(parser, "the test has memory");
    parser->protocol = protocol;
    parser->state = calloc(1, MAX(protocol->state_size, 1));
    parser->context = (struct parse_context){
        .time_ns = SECOND_NS,
        .request_timeout_ns = 60 * SECOND_NS,
        .transport = TRANSPORT_TCP,
        .caught_up = true,
        .messages = {.keep = true, .request_body = 4 * KIB, .response_body = 4 * KIB},
        .pool = pool_create(pool_cap, &parser->counters, LIMIT_PARSER_MEMORY),
        .counters = &parser->counters,
        .emit = record_call,
        .name_host = record_name,
        .owner = parser,
    };
    require(parser->state && parser->context.pool, "the test has memory");
    return parser;
}

struct parser *parser_open(const struct protocol *protocol)
{
    return parser_open_with_memory(protocol, 64 * MIB);
}

void parser_close(struct parser *parser, enum close_reason reason)
{
    if (!parser->state)
        return;
    parser->protocol->close(parser->state, &parser->context, reason);
    free(parser->state);
    parser->state = NULL;
    require(!pool_used(parser->context.pool), "close gives back all memory");
}

void parser_server_leaves(struct parser *parser)
{
    parser->context.server_left = true;
    parser_close(parser, CLOSE_ENDED);
}

void parser_free(struct parser *parser)
{
    parser_close(parser, CLOSE_RUN_OVER);
    for (size_t index = 0; index < parser->call_count; index++) {
        free(parser->calls[index]->bytes);
        free(parser->calls[index]);
    }
    pool_destroy(parser->context.pool);
    free(parser->calls);
    free(parser->summary);
    free(parser);
}

enum parse_result parser_feed(struct parser *parser, enum direction from, struct slice bytes)
{
    while (parser->state && bytes.length) {
        size_t length = parser->split ? MIN(parser->split, bytes.length) : bytes.length;
        /* A copy of the exact size lets ASan see a read past the end, or after the return. */
        char *copy = malloc(length);

        require(copy, "the test has memory");
        memcpy(copy, bytes.data, length);
        enum parse_result result =
            parser->protocol->feed(parser->state, &parser->context, from, (struct slice){copy, length});
        free(copy);
        require(result != PARSE_LOST, "only a gap loses bytes");
        if (result == PARSE_OPAQUE)
            parser_close(parser, CLOSE_RUN_OVER);
        bytes = slice_skip(bytes, length);
    }
    return parser->state ? PARSE_OK : PARSE_OPAQUE;
}

enum parse_result parser_client(struct parser *parser, const char *text)
{
    return parser_feed(parser, FROM_CLIENT, slice_of(text));
}

enum parse_result parser_server(struct parser *parser, const char *text)
{
    return parser_feed(parser, FROM_SERVER, slice_of(text));
}

enum parse_result parser_gap(struct parser *parser, enum direction from, uint64_t length)
{
    enum parse_result result =
        parser->state ? parser->protocol->gap(parser->state, &parser->context, from, length) : PARSE_OPAQUE;

    if (result == PARSE_OPAQUE)
        parser_close(parser, CLOSE_RUN_OVER);
    return result;
}

void parser_wait(struct parser *parser, uint64_t duration_ns)
{
    parser->context.time_ns += duration_ns;
    parser->context.waiting = 0;
    if (parser->state)
        parser->protocol->expire(parser->state, &parser->context);
}

const struct call *parser_call(const struct parser *parser, size_t index)
{
    require(index < parser->call_count, "the call that the test asks for was made");
    return &parser->calls[index]->call;
}

static const char *failure_of(const struct call *call)
{
    if (call->refused_login)
        return " refused";
    if (call->abandoned)
        return " abandoned";
    return call->aborted ? " aborted" : call->after_hang_up ? " late" : "";
}

const char *parser_summary(struct parser *parser)
{
    size_t size = 0;

    free(parser->summary);
    FILE *stream = open_memstream(&parser->summary, &size);
    require(stream, "the test has memory");
    for (size_t index = 0; index < parser->call_count; index++) {
        const struct call *call = parser_call(parser, index);
        struct slice status = call->answered ? call->status : call->one_way ? SLICE("one-way") : SLICE("unanswered");

        fputs(index ? ", " : "", stream);
        if (call->uri.length)
            fprintf(stream, "%.*s %.*s", (int)call->method.length, call->method.data, (int)call->uri.length,
                    call->uri.data);
        else
            fprintf(stream, "%.*s", (int)call->endpoint.length, call->endpoint.data);
        fprintf(stream, " %.*s", (int)status.length, status.data);
        fputs(failure_of(call), stream);
    }
    fclose(stream);
    return parser->summary;
}
