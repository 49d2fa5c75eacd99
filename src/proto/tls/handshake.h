#ifndef TALKMAP_PROTO_TLS_HANDSHAKE_H
#define TALKMAP_PROTO_TLS_HANDSHAKE_H

#include "proto/common/framer.h"
#include "talkmap/protocol.h"

#define TLS_RECORD_HEADER 5
#define TLS_LENGTH_AT 3
#define TLS_MAX_RECORD (16384 + 2048)

enum record_type {
    CHANGE_CIPHER_SPEC = 20,
    ALERT = 21,
    HANDSHAKE = 22,
    APPLICATION_DATA = 23,
};

/* Follows the records behind a ClientHello until the handshake has succeeded or failed, as when a certificate has
 * expired. A failure is a refused login, and a hello with no reply is unanswered. Starts zeroed. */
struct handshake {
    struct framer records[2];
    uint64_t start_ns; /* 0 before the hello */
    size_t server_bytes;
    uint8_t alert_level;
    bool timed_out;
};

/* False once nothing more can be learnt. */
bool handshake_feed(struct handshake *handshake, struct parse_context *context, enum direction from,
                    struct slice bytes);
void handshake_expire(struct handshake *handshake, struct parse_context *context);
void handshake_end(struct handshake *handshake, struct parse_context *context);

#endif
