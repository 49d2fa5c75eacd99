#ifndef TALKMAP_PROTO_TLS_SESSION_H
#define TALKMAP_PROTO_TLS_SESSION_H

#include "proto/tls/keylog.h"
#include "talkmap/protocol.h"

/* Decrypts one connection, from its hello on, with the secrets of a key log. Records that come before their secret is
 * logged wait for it. */
struct tls_session;

#define SESSION_MAX_HELD ((size_t)256 * 1024)
#define SESSION_KEY_WAIT_NS (5 * SECOND_NS)

/* Why a connection is not read. Users see these, and docs/tls.md explains each. */
#define TLS_REASON_NO_KEY "the key log has no key for it"
#define TLS_REASON_WRONG_KEY "its key in the key log does not fit"
#define TLS_REASON_NO_HELLO "its handshake was not captured"
#define TLS_REASON_GAP "a gap in the capture ended its decryption"
#define TLS_REASON_CIPHER "its cipher is neither AES-GCM nor ChaCha20"

struct session_options {
    struct keylog *keylog;
    struct pool *pool;
    /* Gets the application's bytes in their order. False if no more are of use. */
    bool (*take)(void *taker, enum direction from, struct slice plain, uint64_t time_ns);
    void *taker;
};

/* NULL if the pool refuses. */
struct tls_session *session_create(const struct session_options *options);
/* Accepts NULL. */
void session_destroy(struct tls_session *session);

/* These return false once nothing more can be read. */
bool session_feed(struct tls_session *session, enum direction from, struct slice bytes, uint64_t time_ns);
bool session_tick(struct tls_session *session, uint64_t now_ns);

/* NULL while nothing is in the way. */
const char *session_obstacle(const struct tls_session *session);
bool session_is_waiting(const struct tls_session *session);

#endif
