/* The binary protocol: packets with a header of 24 bytes, and then extras, a key and a value. */
#include <endian.h>
#include <stdio.h>

#include "base/macros.h"
#include "proto/memcached/connection.h"

#define REQUEST_MAGIC 0x80 /* that of a response is one more */
#define OPCODE_QUIT 0x07
#define OPCODE_STAT 0x10
#define OPCODE_SASL_AUTH 0x21
#define OPCODE_SASL_STEP 0x22
#define MAX_EXTRAS 20
#define MAX_BODY (1024 * MIB)
#define MAX_ERROR_TEXT 128

/* As on the wire, in network order. */
struct header {
    uint8_t magic;
    uint8_t opcode;
    uint16_t key_length;
    uint8_t extras_length;
    uint8_t data_type;
    uint16_t status;
    uint32_t body_length;
    uint32_t opaque;
    uint64_t cas;
};

/* Those that end in `q` are quiet: a get is answered only at a hit, and any other only if it fails. */
static const char *const COMMANDS[] = {
    /* clang-format off */
    "get", "set", "add", "replace", "delete", "incr", "decr", "quit", "flush", "getq", "noop", "version", "getk",
    "getkq", "append", "prepend", "stat", "setq", "addq", "replaceq", "deleteq", "incrq", "decrq", "quitq", "flushq",
    "appendq", "prependq", "verbosity", "touch", "gat", "gatq", NULL, "sasl_list_mechs", "sasl_auth", "sasl_step",
    "gatk", "gatkq",
    /* clang-format on */
};

static const struct {
    uint16_t code;
    bool error;
    const char *name;
} STATUSES[] = {
    {0x00, false, "OK"},
    {0x01, false, "NOT_FOUND"},
    {0x02, false, "EXISTS"},
    {0x03, true, "TOO_LARGE"},
    {0x04, true, "INVALID"},
    {0x05, false, "NOT_STORED"},
    {0x06, true, "NOT_A_NUMBER"},
    {0x20, true, "AUTH_ERROR"},
    {0x21, false, "AUTH_CONTINUE"},
    {0x81, true, "UNKNOWN_COMMAND"},
    {0x82, true, "OUT_OF_MEMORY"},
};

static struct header read_header(const char *bytes)
{
    struct header header;

    memcpy(&header, bytes, sizeof header);
    header.key_length = be16toh(header.key_length);
    header.status = be16toh(header.status);
    header.body_length = be32toh(header.body_length);
    return header;
}

static const char *name_of(uint8_t opcode)
{
    return opcode < ARRAY_LENGTH(COMMANDS) ? COMMANDS[opcode] : NULL;
}

/* A guess must be a packet that a real sender would send. */
static bool is_valid(const struct header *header, enum direction from, bool guessing)
{
    if ((uint32_t)header->key_length + header->extras_length > header->body_length)
        return false;
    return !guessing || (name_of(header->opcode) && !header->data_type && header->key_length <= MEMCACHED_MAX_KEY &&
                         header->extras_length <= MAX_EXTRAS && header->extras_length % 4 == 0 &&
                         header->body_length <= MAX_BODY && (from == FROM_SERVER || !header->status));
}

enum probe_result memcached_probe_binary(const struct probe_input *input)
{
    if ((uint8_t)input->head.data[0] != REQUEST_MAGIC)
        return PROBE_NO;
    if (input->head.length < sizeof(struct header))
        return PROBE_MORE;
    struct header header = read_header(input->head.data);
    struct slice next = slice_skip(input->head, sizeof header + (size_t)header.body_length);

    /* Whatever has a body has a key or extras, so a run of zeroes is no command. */
    bool credible = is_valid(&header, FROM_CLIENT, true) &&
                    (header.key_length || (header.opcode && header.body_length == header.extras_length));
    return credible && (!next.length || (uint8_t)next.data[0] == REQUEST_MAGIC) ? PROBE_FROM_CLIENT : PROBE_NO;
}

static void take_command(struct memcached_connection *connection, struct parse_context *context,
                         const struct header *header, struct slice key)
{
    struct slice name = name_of(header->opcode) ? slice_of(name_of(header->opcode)) : UNKNOWN_NAME;
    bool quiet = name.data[name.length - 1] == 'q' || header->opcode == OPCODE_QUIT;
    struct request request = {.start_ns = connection->streams[FROM_CLIENT].framer.start_ns,
                              .method = name,
                              .name = name,
                              .quiet = quiet,
                              .batched = quiet,
                              .shapes_response = true};

    memcached_add_command(connection, context, &request, header->opcode, header->opaque, name);
    struct kept_message *kept = exchange_message(connection->pairing.sending, FROM_CLIENT);
    kept_message_append(kept, context->pool, key.length ? SLICE(" ") : key);
    kept_message_append(kept, context->pool, key);
}

static bool fits(const struct exchange *exchange, const void *clue)
{
    const struct header *header = clue;

    return exchange->tag == header->opcode && ((const struct memcached_exchange *)exchange)->echo == header->opaque;
}

static void take_reply(struct memcached_connection *connection, struct parse_context *context,
                       const struct header *header, struct slice value)
{
    struct exchange *exchange = memcached_pair_reply(connection, context, fits, header);
    char number[sizeof "65535"];
    size_t index = 0;

    /* Statistics come one to a packet, up to one with no key. */
    connection->streams[FROM_SERVER].ends_reply = header->opcode != OPCODE_STAT || !header->key_length;
    if (!exchange || exchange->status_length)
        return;
    while (index < ARRAY_LENGTH(STATUSES) && STATUSES[index].code != header->status)
        index++;
    if (index < ARRAY_LENGTH(STATUSES)) {
        exchange_set_status(exchange, slice_of(STATUSES[index].name), STATUSES[index].error);
    } else {
        snprintf(number, sizeof number, "%u", header->status);
        exchange_set_status(exchange, slice_of(number), true);
    }
    struct slice text = exchange->error && value.length ? slice_head(value, MAX_ERROR_TEXT) : exchange_status(exchange);

    kept_message_append(exchange_message(exchange, FROM_SERVER), context->pool, text);
    if (exchange->error && (header->opcode == OPCODE_SASL_AUTH || header->opcode == OPCODE_SASL_STEP))
        pairing_refuse_login(&connection->pairing, context, exchange, exchange_status(exchange), text);
}

/* Acts on a packet once its key has come, and the text of an error. False if more is needed. */
static bool read_head(struct memcached_connection *connection, struct parse_context *context, enum direction from,
                      struct slice *bytes)
{
    struct framer *framer = &connection->streams[from].framer;
    struct header header = read_header(framer->header);
    size_t key_length = MIN(header.key_length, MEMCACHED_MAX_KEY);
    size_t wanted = header.extras_length + key_length + (from == FROM_SERVER && header.status ? MAX_ERROR_TEXT : 0);
    struct slice head;

    if (!framer_gather_head(framer, context->pool, wanted, bytes, &head))
        return false;
    head = slice_skip(head, header.extras_length);
    if (from == FROM_CLIENT)
        take_command(connection, context, &header, head);
    else
        take_reply(connection, context, &header, slice_skip(head, key_length));
    return true;
}

bool memcached_read_binary(struct memcached_connection *connection, struct parse_context *context, enum direction from,
                           struct slice bytes)
{
    struct memcached_stream *stream = &connection->streams[from];
    struct framer *framer = &stream->framer;

    do {
        if (!framer->in_body) {
            if (!framer->header_length && bytes.length && (uint8_t)bytes.data[0] != REQUEST_MAGIC + from)
                return false;
            if (!framer_take_header(framer, sizeof(struct header), &bytes, context->time_ns))
                break;
            struct header header = read_header(framer->header);
            if (!is_valid(&header, from, stream->guessing))
                return false;
            framer_begin_body(framer, header.body_length);
            stream->awaits_head = true;
            stream->guessing = false;
        }
        if (stream->awaits_head && !read_head(connection, context, from, &bytes))
            break;
        stream->awaits_head = false;
        framer_take_piece(framer, &bytes);
        if (from == FROM_SERVER)
            memcached_continue_reply(connection, context);
    } while (bytes.length);
    return true;
}
