/* Plays an input to every protocol: a byte of settings, then operations of two bytes, some followed by their data.
 * The harness aborts on a broken rule of the interface, such as memory that is kept after `close`. */
#include <stdlib.h>

#include "base/macros.h"
#include "proto/protocols.h"
#include "support/parser.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whole pieces of messages take a run deep into a parser with no corpus. */
static const char *const PHRASES[] = {
    "GET /a/1 HTTP/1.1\r\n\r\n",
    "HEAD /a HTTP/1.1\r\n\r\n",
    "CONNECT h:1 HTTP/1.1\r\n\r\n",
    "POST /a HTTP/1.1\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
    "HTTP/1.1 100 Continue\r\n\r\n",
    "HTTP/1.1 101 Switching\r\n\r\n",
    "HTTP/1.1 500 Error\r\n",
    "Content-Length: 9\r\n",
    "Content-Encoding: gzip\r\n",
    "Transfer-Encoding: chunked\r\n",
    "Expect: 100-continue\r\n",
    "2\r\nab\r\n",
    "0\r\n\r\n",
    "\r\n",
};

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

static void run_operation(struct parser *parser, struct slice *input)
{
    uint8_t operation = take_byte(input);
    uint8_t amount = take_byte(input);
    enum direction from = operation & 0x10 ? FROM_SERVER : FROM_CLIENT;
    struct slice bytes = slice_head(*input, amount);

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
    case 3: /* enough to reach the caps */
        for (size_t count = (operation & 0xc0) == 0xc0 ? 1100 : 3; count; count--)
            parser_feed(parser, from, bytes.length > 64 ? bytes : slice_of(PHRASES[amount % ARRAY_LENGTH(PHRASES)]));
        break;
    case 4:
    case 5:
    case 6:
        check_probe(parser, *input);
        parser_feed(parser, from, bytes);
        *input = slice_skip(*input, bytes.length);
        break;
    default:
        parser_feed(parser, from, slice_of(PHRASES[amount % ARRAY_LENGTH(PHRASES)]));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (const struct protocol *const *protocol = PROTOCOLS; *protocol; protocol++) {
        struct slice input = {(const char *)data, size};
        uint8_t settings = take_byte(&input);
        struct parser *parser = parser_open_with_memory(*protocol, settings & 1 ? KIB : 16 * MIB);

        parser->context.joined_late = settings & 2;
        parser->context.transport = settings & 4 ? TRANSPORT_UDP : TRANSPORT_TCP;
        parser->split = settings & 8 ? 7 : 0;
        while (input.length)
            run_operation(parser, &input);
        parser_close(parser, settings & 16 ? CLOSE_RUN_OVER : CLOSE_ENDED);
        parser_free(parser);
    }
    return 0;
}
