#include "proto/tls/tls.h"

#include "base/bytes.h"
#include "base/macros.h"
#include "base/pool.h"
#include "proto/common/framer.h"
#include "proto/common/hostname.h"
#include "proto/common/message.h"
#include "proto/tls/handshake.h"
#include "proto/tls/hello.h"

#define MIN_CIPHERTEXT 16
#define MAX_HELLO (16 * KIB)

enum handshake_type {
    CLIENT_HELLO = 1,
    SERVER_HELLO = 2,
};

struct tls_connection {
    struct buffer hello; /* the client's, until it has given its server name */
    struct framer records;
    bool hello_is_read;
    struct handshake handshake;
};

/* Judges as much of a header as there is. */
static bool may_be_record(struct slice bytes)
{
    const unsigned char *header = (const unsigned char *)bytes.data;

    if (header[0] < CHANGE_CIPHER_SPEC || header[0] > APPLICATION_DATA)
        return false;
    if ((bytes.length > 1 && header[1] != 3) || (bytes.length > 2 && header[2] > 4))
        return false;
    if (bytes.length < TLS_RECORD_HEADER)
        return true;
    size_t length = read_big_16(header + TLS_LENGTH_AT);
    if (header[0] == CHANGE_CIPHER_SPEC)
        return length == 1;
    return length >= (header[0] == APPLICATION_DATA ? MIN_CIPHERTEXT : 2) && length <= TLS_MAX_RECORD;
}

static enum probe_result tls_probe(const struct probe_input *input)
{
    const unsigned char *header = (const unsigned char *)input->head.data;

    if (input->transport == TRANSPORT_UDP || (input->head.length && !may_be_record(input->head)))
        return PROBE_NO;
    if (input->head.length <= TLS_RECORD_HEADER)
        return PROBE_MORE;
    struct slice next = slice_skip(input->head, TLS_RECORD_HEADER + read_big_16(header + TLS_LENGTH_AT));
    if (next.length && !may_be_record(next))
        return PROBE_NO;
    if (header[0] == HANDSHAKE && header[TLS_RECORD_HEADER] == CLIENT_HELLO)
        return PROBE_FROM_CLIENT;
    if (header[0] == HANDSHAKE && header[TLS_RECORD_HEADER] == SERVER_HELLO)
        return PROBE_FROM_SERVER;
    if (input->stream_start) /* a server that refuses the hello opens with an alert */
        return header[0] == ALERT ? PROBE_FROM_SERVER : PROBE_NO;
    return PROBE_FROM_CLIENT;
}

static enum parse_result tls_gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    (void)state, (void)context, (void)from, (void)length;
    return PARSE_OPAQUE;
}

/* Collects the contents of handshake records. False if no more of the hello can follow. */
static bool collect(struct tls_connection *connection, struct parse_context *context, struct slice bytes)
{
    struct framer *records = &connection->records;

    while (bytes.length) {
        if (framer_is_idle(records) && bytes.data[0] != HANDSHAKE)
            return false;
        if (!records->in_body) {
            if (!framer_take_header(records, TLS_RECORD_HEADER, &bytes, context->time_ns))
                break;
            framer_begin_body(records, read_big_16(records->header + TLS_LENGTH_AT));
        }
        struct slice piece = framer_take_piece(records, &bytes);
        size_t room = MAX_HELLO - connection->hello.length;
        if (!buffer_append(&connection->hello, context->pool, slice_head(piece, room)) || piece.length > room)
            return false;
    }
    return true;
}

/* False if more of the hello is needed. */
static bool read_hello(struct tls_connection *connection, struct parse_context *context, struct slice bytes)
{
    char text[HOSTNAME_MAX_LENGTH];
    struct slice name;
    bool may_go_on = collect(connection, context, bytes);

    if (!hello_find_server_name(buffer_slice(&connection->hello), &name)) {
        if (connection->hello.length < MAX_HELLO)
            return !may_go_on;
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, 1);
    }
    name = hostname_normalise(name, text);
    if (name.length)
        context->name_host(context, NULL, name);
    return true;
}

static enum parse_result tls_feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct tls_connection *connection = state;

    if (!connection->hello_is_read && (from == FROM_SERVER || read_hello(connection, context, bytes))) {
        connection->hello_is_read = true;
        buffer_release(&connection->hello, context->pool);
    }
    bool undecided = handshake_feed(&connection->handshake, context, from, bytes);
    return undecided || !connection->hello_is_read ? PARSE_OK : PARSE_OPAQUE;
}

static void tls_expire(void *state, struct parse_context *context)
{
    handshake_expire(&((struct tls_connection *)state)->handshake, context);
}

static void tls_close(void *state, struct parse_context *context, enum close_reason reason)
{
    struct tls_connection *connection = state;

    if (reason == CLOSE_ENDED)
        handshake_end(&connection->handshake, context);
    buffer_release(&connection->hello, context->pool);
}

const struct protocol TLS_PROTOCOL = {
    .name = "tls",
    .family = FAMILY_ENCRYPTED,
    .state_size = sizeof(struct tls_connection),
    .probe = tls_probe,
    .feed = tls_feed,
    .gap = tls_gap,
    .expire = tls_expire,
    .close = tls_close,
    .redact = message_plain_body,
};
