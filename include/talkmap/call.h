#ifndef TALKMAP_CALL_H
#define TALKMAP_CALL_H

#include <stdbool.h>
#include <stdint.h>

#include "talkmap/slice.h"

/* A request or a response, in one shape for every protocol. Nothing in it is redacted or decoded yet. */
struct message {
    /* Lines of `Name: value`, ended by LF or CRLF, with no start line. A line that begins with a space or a tab
     * continues the one before. Empty where the protocol has no headers. */
    struct slice headers;
    /* The first bytes of the body, without transfer framing (chunks, frames) and with its content encoding. */
    struct slice body;
    uint64_t body_size; /* of the whole body, as far as it is known */
    bool truncated;     /* `body` lacks its end: past the cap, in a gap, or never sent */
    struct slice notes; /* from the parser to its protocol's `redact`, in a form of their own; never shown */
};

/* A request and what came of it. Every slice is borrowed until the function that receives the call returns. */
struct call {
    const char *protocol;     /* a static string: the `protocol` of an edge */
    uint64_t start_ns;        /* the request's first byte */
    uint64_t end_ns;          /* the response's last byte; if unanswered, when talkmap gave up */
    bool answered;            /* false: it counts in `unanswered` or `one_way`, not in `calls` */
    bool one_way;             /* it gets no response by design, and counts in `one_way` alone */
    bool is_message;          /* one-way to or from a broker, so that it counts at its endpoint too */
    bool error;               /* counts in `errors` */
    bool aborted;             /* the callee left before the response's declared end; it is an `error` too */
    bool abandoned;           /* the caller had given up before the response began; it is never an `error` */
    bool after_hang_up;       /* the response began after the caller's FIN: the flow finds out if it is `abandoned` */
    bool only_if_abandoned;   /* a login or a prepare that succeeded: it is no call unless it proves `abandoned` */
    bool refused_login;       /* it is `answered`, and counts in `refused_logins` alone */
    int http_status;          /* 0 where there is none */
    struct slice status;      /* the protocol's own code as text: `200`, `OK`, `NXDOMAIN`; empty if unanswered */
    struct slice grpc_status; /* `0`, `14` or `unknown`; empty outside gRPC and if unanswered */
    struct slice method;      /* the HTTP method, or the command */
    struct slice uri;         /* the request target as sent, with its query; empty outside HTTP */
    struct slice version;     /* such as `HTTP/1.1`; may be empty */
    struct slice endpoint;    /* the operation with its variable parts folded: `GET /orders/{id}` */
    struct slice statement;   /* SQL without its literals: `SELECT * FROM orders WHERE id = ?`; else empty */
    struct slice login_error; /* the server's message for a refused login, which has no credentials; else empty */
    /* NULL unless `struct message_limits` asked for messages. `response` is NULL if unanswered. */
    const struct message *request;
    const struct message *response;
};

/* What `--5xx` samples, and what the metrics and policies count as failed. */
static inline bool call_has_failed(const struct call *call)
{
    return call->answered ? call->error || call->abandoned || call->refused_login : !call->one_way;
}

/* A compressed body can't be decoded to N bytes from its first N (zstd needs a whole block of up to 128 KiB),
 * so this much more is kept of a body that has a content encoding. */
#define MESSAGE_ENCODED_SLACK ((size_t)132 * 1024)

/* What the sampler needs parsers to keep. All zero: nothing, which is cheapest. */
struct message_limits {
    bool keep;
    size_t request_body; /* bytes */
    size_t response_body;
};

#endif
