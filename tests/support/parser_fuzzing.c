#include "support/parser_fuzzing.h"

#include <stdlib.h>

#include "base/macros.h"
#include "redact/redact.h"
#include "support/parser.h"

/* Enough in one input to reach the caps. More would only slow the search. */
#define FLOODS 3
#define FLOOD_MESSAGES 1100
#define MAX_REDACTED_CALLS 16

static uint8_t take_byte(struct slice *input)
{
    uint8_t byte = input->length ? (uint8_t)input->data[0] : 0;

    *input = slice_skip(*input, 1);
    return byte;
}

static void check_probe(const struct parser *parser, struct slice head)
{
    struct probe_input input = {head, parser->context.transport, !parser->context.joined_late};

    if (parser->protocol->probe(&input) == PROBE_MORE && head.length >= PROBE_MAX_BYTES)
        abort();
}

static void run_operation(const struct fuzz_subject *subject, struct parser *parser, struct slice *input, int *floods)
{
    uint8_t operation = take_byte(input);
    uint8_t amount = take_byte(input);
    enum direction from = operation & 0x10 ? FROM_SERVER : FROM_CLIENT;
    struct slice bytes = slice_head(*input, amount);
    struct slice phrase = subject->phrases[amount % subject->phrase_count];

    parser->context.caught_up = !(operation & 0x20);
    parser->context.time_ns += MICROSECOND_NS;
    switch (operation & 0x0f) {
    case 0:
        parser_gap(parser, from, operation & 0x40 ? (uint64_t)amount << 40 : amount);
        break;
    case 1:
        parser_wait(parser, amount * SECOND_NS / 2);
        break;
    case 2:
        parser->context.messages = (struct message_limits){amount & 1, amount >> 4, amount & 0x0e};
        break;
    case 3:
        for (size_t count = (operation & 0xc0) == 0xc0 && (*floods)++ < FLOODS ? FLOOD_MESSAGES : 3; count; count--)
            parser_feed(parser, from, bytes.length > 64 ? bytes : phrase);
        break;
    case 4:
    case 5:
    case 6:
        check_probe(parser, *input);
        parser_feed(parser, from, bytes);
        *input = slice_skip(*input, bytes.length);
        break;
    default:
        parser_feed(parser, from, phrase);
    }
}

/* A protocol's hook reads what its parser has noted. */
static void redact_calls(const struct parser *parser)
{
    struct counters counters = {0};
    struct pool *pool = pool_create(MIB, &counters, LIMIT_SAMPLE_MEMORY);
    struct redactor *redactor = redactor_create((const char *[]){"a", NULL}, pool, &counters);

    for (size_t index = 0; index < 2 * MIN(parser->call_count, MAX_REDACTED_CALLS); index++) {
        const struct call *call = parser_call(parser, index / 2);
        struct buffer output = {0};

        if (index % 2 ? call->response : call->request)
            parser->protocol->redact(call, index % 2 ? FROM_SERVER : FROM_CLIENT, redactor, &output, pool);
        buffer_release(&output, pool);
    }
    redactor_destroy(redactor);
    pool_destroy(pool);
}

void parser_fuzz(const struct fuzz_subject *subject, const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    uint8_t settings = take_byte(&input);
    struct parser *parser = parser_open_with_memory(subject->protocol, settings & 1 ? KIB : 16 * MIB);

    parser->context.joined_late = settings & 2;
    parser->context.transport = settings & 4 ? TRANSPORT_UDP : TRANSPORT_TCP;
    parser->split = settings & 8 ? 7 : 0;
    for (int floods = 0; input.length;)
        run_operation(subject, parser, &input, &floods);
    parser_close(parser, settings & 16 ? CLOSE_RUN_OVER : CLOSE_ENDED);
    redact_calls(parser);
    parser_free(parser);
}
