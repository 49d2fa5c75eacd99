#ifndef TALKMAP_PROTOCOL_H
#define TALKMAP_PROTOCOL_H

#include "talkmap/address.h"
#include "talkmap/call.h"
#include "talkmap/counters.h"
#include "talkmap/time.h"

struct buffer;
struct pool;
struct redactor;

enum direction {
    FROM_CLIENT,
    FROM_SERVER,
};

/* A request that has had no response for this long counts in `waiting`. */
#define WAITING_NS (5 * SECOND_NS)

/* A probe must decide within this many bytes. */
#define PROBE_MAX_BYTES 1024

/* Bytes that may begin a message: the start of a stream, of a segment in mid-stream, or of a datagram. */
struct probe_input {
    struct slice head; /* may be longer than PROBE_MAX_BYTES */
    enum transport transport;
    bool stream_start; /* these are the first bytes that their sender sent */
};

enum probe_result {
    PROBE_NO,
    PROBE_MORE,        /* could be, but too few bytes to tell */
    PROBE_FROM_CLIENT, /* it is this protocol, and the sender is its client */
    PROBE_FROM_SERVER,
};

enum parse_result {
    PARSE_OK,
    PARSE_LOST,   /* from `gap` only: the missing bytes were needed, so calls may be missing */
    PARSE_OPAQUE, /* no call can follow (an upgrade, a tunnel, ciphertext): `close` comes next */
};

enum close_reason {
    CLOSE_ENDED,    /* the connection ended: a begun response is a call, a request with none is unanswered */
    CLOSE_RUN_OVER, /* watching ended first: a begun response is a call, a request with none is nothing */
};

/* What follows a proxy's handshake. */
enum tunnel {
    TUNNEL_NONE,
    TUNNEL_FROM_START,
    TUNNEL_JOINED_LATE,
};

/* What a parser may know and use. It is valid during one call into the parser. */
struct parse_context {
    /* When the bytes were sent; in `expire` and `close`, the present. */
    uint64_t time_ns;
    uint64_t request_timeout_ns;
    enum transport transport;
    /* The connection's beginning was missed, so responses may come for requests that were never seen. */
    bool joined_late;
    /* In `feed`: the sender had received every byte that the other direction has given to this parser.
     * True where the transport doesn't tell. A response that is not caught up was not caused by the newest bytes. */
    bool caught_up;
    /* The client was the first to hang up. It may have given up, or only have finished sending. */
    bool client_hung_up;
    /* In `close`: the server closed or reset the connection, and the client did not reset it. */
    bool server_left;
    bool server_reset; /* it left with a reset */
    /* Set by `expire`: whether any request has no response yet, and how many have waited WAITING_NS or more. */
    bool has_requests;
    uint32_t waiting;
    /* May change from one call into the parser to the next. */
    struct message_limits messages;
    /* The only source of memory. It refuses at its cap, and counts that itself. */
    struct pool *pool;
    struct counters *counters;
    /* Takes each call, answered or not, exactly once. */
    void (*emit)(struct parse_context *context, const struct call *call);
    /* Says that an IP address has this name; NULL is the address of this connection's server. Both are borrowed. */
    void (*name_host)(struct parse_context *context, const struct address *address, struct slice name);
    void *owner; /* for those two */
    /* A `feed` that returns PARSE_OPAQUE may name the protocol that follows, in the same roles and from its start.
     * `unread` is the end of the bytes just fed, which belongs to that one. "unknown" takes the detection back. */
    const char *successor;
    struct slice unread;
    /* In place of a successor, `feed` or `gap` may open a tunnel, whose protocol is then looked for anew. */
    enum tunnel tunnel;
};

/* What the stages behind the parsers may know of a protocol. */
enum protocol_family {
    FAMILY_UNKNOWN,   /* no parser has the name */
    FAMILY_HTTP,      /* its calls have a method, a URI, headers and an HTTP status */
    FAMILY_DATABASE,  /* commands to a database or a cache */
    FAMILY_MESSAGING, /* a broker's queues or topics */
    FAMILY_NAMES,     /* lookups of host names */
    FAMILY_PROXY,     /* the handshake before a tunnel */
    FAMILY_ENCRYPTED, /* only its handshake is read, and it marks its edge `tls` */
};

/* Turns one connection's bytes into calls. `state` is `state_size` bytes that start zeroed and never move.
 * The two directions arrive in order of cause: no byte comes before one that its sender had received. */
struct protocol {
    const char *name;
    const char *variant; /* another name that its calls can have, as `grpc` for HTTP/2; or NULL */
    enum protocol_family family;
    bool errors_are_5xx; /* a failed call's status tells no more than that it failed */
    bool multiplexes;    /* calls share its connections, and end in any order */
    size_t state_size;
    enum probe_result (*probe)(const struct probe_input *input);
    /* Takes every byte of one segment or datagram; `bytes` is borrowed until it returns. */
    enum parse_result (*feed)(void *state, struct parse_context *context, enum direction from, struct slice bytes);
    /* `length` bytes were lost or not copied. Never pair a request and a response across an unknown stretch. */
    enum parse_result (*gap)(void *state, struct parse_context *context, enum direction from, uint64_t length);
    /* Called about once a second: emits what has timed out and gives back the memory of an idle connection. */
    void (*expire)(void *state, struct parse_context *context);
    /* Emits the finished calls that it holds back only to be surer of them. NULL if it holds none. */
    void (*release)(void *state, struct parse_context *context);
    /* Emits what remains and frees all. Called once, as soon as the server can send no more. */
    void (*close)(void *state, struct parse_context *context, enum close_reason reason);
    /* Required. Gives the body of the call's request or response without the secrets that are known by their place in
     * this protocol, such as a literal or a password argument. The sampler then removes those known by a key. The
     * result is the body itself, a static text, or lies in `output`, which is empty at the start. */
    struct slice (*redact)(const struct call *call, enum direction from, struct redactor *redactor,
                           struct buffer *output, struct pool *pool);
};

#endif
