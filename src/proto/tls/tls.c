#include "proto/tls/tls.h"

#define RECORD_HEADER 5
#define MAX_RECORD (16384 + 2048)
#define MIN_CIPHERTEXT 16

enum record_type {
    CHANGE_CIPHER_SPEC = 20,
    ALERT = 21,
    HANDSHAKE = 22,
    APPLICATION_DATA = 23,
};

enum handshake_type {
    CLIENT_HELLO = 1,
    SERVER_HELLO = 2,
};

static size_t record_length(const unsigned char *header)
{
    return (size_t)header[3] << 8 | header[4];
}

/* Judges as much of a header as there is. */
static bool may_be_record(struct slice bytes)
{
    const unsigned char *header = (const unsigned char *)bytes.data;

    if (header[0] < CHANGE_CIPHER_SPEC || header[0] > APPLICATION_DATA)
        return false;
    if ((bytes.length > 1 && header[1] != 3) || (bytes.length > 2 && header[2] > 4))
        return false;
    if (bytes.length < RECORD_HEADER)
        return true;
    size_t length = record_length(header);
    if (header[0] == CHANGE_CIPHER_SPEC)
        return length == 1;
    return length >= (header[0] == APPLICATION_DATA ? MIN_CIPHERTEXT : 2) && length <= MAX_RECORD;
}

static enum probe_result tls_probe(const struct probe_input *input)
{
    const unsigned char *header = (const unsigned char *)input->head.data;

    if (input->transport == TRANSPORT_UDP || (input->head.length && !may_be_record(input->head)))
        return PROBE_NO;
    if (input->head.length <= RECORD_HEADER)
        return PROBE_MORE;
    struct slice next = slice_skip(input->head, RECORD_HEADER + record_length(header));
    if (next.length && !may_be_record(next))
        return PROBE_NO;
    if (header[0] == HANDSHAKE && header[RECORD_HEADER] == CLIENT_HELLO)
        return PROBE_FROM_CLIENT;
    if (header[0] == HANDSHAKE && header[RECORD_HEADER] == SERVER_HELLO)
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

static enum parse_result tls_feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    return tls_gap(state, context, from, bytes.length);
}

static void tls_expire(void *state, struct parse_context *context)
{
    (void)state, (void)context;
}

static void tls_close(void *state, struct parse_context *context, enum close_reason reason)
{
    (void)state, (void)context, (void)reason;
}

const struct protocol TLS_PROTOCOL = {
    .name = "tls",
    .encrypted = true,
    .probe = tls_probe,
    .feed = tls_feed,
    .gap = tls_gap,
    .expire = tls_expire,
    .close = tls_close,
};
