#ifndef TALKMAP_PROTO_HTTP1_EXCHANGE_H
#define TALKMAP_PROTO_HTTP1_EXCHANGE_H

#include "proto/common/message.h"
#include "proto/http1/head.h"

/* Methods that change how the response is framed. */
enum method_kind {
    METHOD_PLAIN,
    METHOD_HEAD,
    METHOD_CONNECT,
};

/* A request and what has come of its response, in one block of the pool. */
struct exchange {
    struct exchange *next;
    uint64_t start_ns;
    uint64_t last_ns; /* the newest byte of the request, and once it is answered, of the response */
    struct kept_message request;
    struct kept_message response;
    uint32_t segment;    /* the number of the client's segment in which it began */
    uint32_t unrecorded; /* requests right behind it for which there was no room */
    uint32_t target_length;
    uint16_t status; /* 0 until the final response begins */
    uint8_t method_length;
    uint8_t version_length;
    uint8_t kind;
    bool after_loss; /* unseen requests may lie right before it */
    bool certain;    /* the response is known to be its own */
    bool emitted;
    char text[]; /* the method, the target and the version */
};

enum method_kind exchange_method_kind(struct slice method);

/* NULL if the pool refuses. */
struct exchange *exchange_create(struct parse_context *context, const struct head *request, uint64_t start_ns);
void exchange_destroy(struct exchange *exchange, struct pool *pool);

/* Emits it, as unanswered if it has no status, and lets go of its messages. Does nothing the second time. */
void exchange_emit(struct exchange *exchange, struct parse_context *context);

#endif
