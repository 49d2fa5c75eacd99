#ifndef TALKMAP_FLOW_CONNECTION_H
#define TALKMAP_FLOW_CONNECTION_H

/* What the files of src/flow share. Sources use flow.h. */

#include "base/list.h"
#include "base/macros.h"
#include "base/pool.h"
#include "flow/flow.h"
#include "talkmap/protocol.h"

struct flow {
    struct flow_options options;
    struct message_limits messages;
    bool linking;
    struct pool *connection_pool;
    struct pool *reorder_pool;
    struct pool *parser_pool;
    /* Connections with figures held back, segments out of order, or requests that may yet time out. */
    struct list active;
    uint64_t tick_ns;
    uint64_t next_tick_ns;
    uint64_t alarm_ns;
    const char *(*explain_tls)(void *source, const struct conversation *conversation);
    void *tls_source;
    struct keylog *keylog; /* NULL until there is one */
};

struct held_segment;
struct late_call;

/* One side's bytes. A position is a sequence number widened to 64 bits. */
struct stream {
    uint64_t first;           /* where watching began */
    uint64_t next;            /* the first byte that the parser has not been told of */
    uint64_t end;             /* behind the highest byte known to have been sent */
    uint64_t acknowledged;    /* by the other side */
    uint64_t acknowledged_ns; /* when that last rose */
    uint64_t settled;         /* how many bytes the graph has */
    uint64_t sent_at_hang_up; /* how many bytes it had when the other side left first */
    uint64_t time_ns;         /* of the last bytes that were parsed */
    struct held_segment *held;
    struct held_segment *last_held;
    uint32_t held_bytes;
    uint32_t stray_end; /* the sequence number behind the stray */
    /* Until it has started: the first and the last number that the other side's data acknowledged, or 0. */
    uint32_t early_acknowledgements[2];
    bool started;
    bool presumed; /* it was started by the other side's acknowledgements alone */
    bool has_segments;
    bool from_start; /* `first` is the very first byte, and none has been lost before the protocol was found */
    bool fin_seen;
    bool ended;   /* the FIN and all before it were taken */
    bool left;    /* its sender has closed or reset, or finished sending */
    bool strayed; /* the last segment was far from all others */
};

enum parsing_stage {
    PARSING_PROBE,
    PARSING_CALLS,
    PARSING_OVER,
};

struct parsing {
    enum parsing_stage stage;
    const struct protocol *protocol;
    void *state;
    struct buffer undecided; /* bytes of `probed_side` that are too few to tell the protocol */
    uint64_t undecided_ns;
    uint32_t unrecognised_bytes;
    uint16_t turns;
    uint8_t probed_side;
    uint8_t client_side; /* in the protocol, which need not be the side that connected */
    bool joined_late;
    bool tunnelled; /* the server is a proxy */
    bool switched;  /* another protocol handed over to this one */
};

struct connection {
    struct flow *flow;
    struct list active_link;
    uint64_t opened_ns;
    uint64_t active_ns;
    struct stream streams[2];
    struct parsing parsing;

    struct conversation conversation;
    struct graph_edge *edge;                   /* NULL until figures are first added */
    struct line *line;                         /* the linker's; NULL while it has no need of one */
    struct connection *plaintext;              /* what it carries within TLS */
    struct connection *outer;                  /* the reverse. With one, it has no ends or figures of its own */
    const struct protocol *plaintext_protocol; /* that of `plaintext`, once it has been closed */
    struct tls_session *decryption;            /* NULL unless a key log may open it */
    const char *decryption_obstacle;           /* what ended that */
    struct late_call *late_calls;              /* the newest first */
    uint64_t round_trip_ns;                    /* these five are not yet in the graph */
    uint64_t connect_ns;
    uint32_t retransmits;
    bool slow_connect;
    bool reset;
    uint64_t left_ns; /* when `first_to_leave` did */
    uint32_t waiting;
    uint32_t counted_waiting; /* how many of its requests `edge` has in `waiting` */
    uint8_t client_side;
    uint8_t first_to_leave; /* these two are sides, or SIDE_UNKNOWN */
    uint8_t reset_by;
    bool was_slow_to_connect;
    bool has_requests;
    bool client_is_certain;
    bool edge_is_stale;
    bool established;
    bool hung_up;
    bool discarded;
    bool began_plaintext;
    bool met_ciphertext;
    bool is_decrypted; /* its plaintext is from a key log */
    bool uncounted;    /* still to be added to `connections` */
    bool counted_open; /* `edge` has it in `open_connections` */
    bool over;         /* reset, or being closed */
};

/* A presumed start gives way to a real one, until the parser has been told of it. */
static inline bool stream_may_start(const struct stream *stream)
{
    return !stream->started || (stream->presumed && stream->next == stream->first);
}

static inline void connection_touch(struct connection *connection, uint64_t time_ns)
{
    if (time_ns > connection->active_ns)
        connection->active_ns = time_ns;
    if (list_is_empty(&connection->active_link))
        list_move_to_end(&connection->flow->active, &connection->active_link);
}

static inline void connection_note_leaving(struct connection *connection, unsigned side)
{
    struct stream *other = &connection->streams[!side];

    connection->streams[side].left = true;
    if (connection->first_to_leave != SIDE_UNKNOWN)
        return;
    connection->first_to_leave = (uint8_t)side;
    connection->left_ns = connection->active_ns;
    other->sent_at_hang_up = MAX(other->end, other->acknowledged) - other->first;
}

/* `side` left first, but had only finished sending: a closed socket would not have acknowledged what came later. */
static inline bool connection_is_half_closed(const struct connection *connection, unsigned side)
{
    const struct stream *other = &connection->streams[!side];

    return connection->first_to_leave == side && other->acknowledged > other->first + other->sent_at_hang_up;
}

/* The connection that has the sockets and the edge. */
static inline struct connection *connection_outermost(struct connection *connection)
{
    return connection->outer ? connection->outer : connection;
}

/* connection.c */
/* The round trip is added only if the window ends, so that a connection weighs once in a window's mean. */
void connection_settle(struct connection *connection, bool window_ends);
/* Holds its edge anew, which takes the host name that its caller has just asked for. */
void connection_bind_edge(struct connection *connection);
/* For an outermost connection. `tls`: the call came from its plaintext. */
void connection_count_call(struct connection *connection, const struct call *call, bool tls);

/* decryption.c. A gap is only for a connection that has a `decryption`. */
void decryption_feed(struct connection *connection, unsigned side, struct slice bytes, uint64_t time_ns);
void decryption_gap(struct connection *connection, uint64_t time_ns);
/* True while records wait for their key. */
bool decryption_tick(struct connection *connection, uint64_t now_ns);
void decryption_end(struct connection *connection, const char *obstacle);
/* Why it is not read; NULL if it is, or if there is no key log. */
const char *decryption_obstacle(const struct connection *connection);

/* late_calls.c */
/* Counts a parser's call, at once or when it is known whether its caller was still there. */
void late_calls_take(struct connection *connection, const struct call *call);
/* Counts the calls that have been held since before `before_ns`, and all others with them. */
void late_calls_release(struct connection *connection, uint64_t before_ns);
bool late_calls_are_undecided(const struct connection *connection);

/* linking.c. The first two are for while the flow is linking. */
void linking_add_bytes(struct connection *connection, unsigned side, uint64_t time_ns);
void linking_add_call(struct connection *connection, const struct call_site *site, const struct call *call);
/* `is_idle`: the connection will not be ticked again until something happens. */
void linking_tick(struct connection *connection, uint64_t now_ns, bool is_idle);
void linking_close(struct connection *connection);

/* plaintext.c */
void plaintext_begin(struct connection *connection, bool from_start);
/* Corrects the protocol of the connection's figures, or says why it is not read. */
void plaintext_describe(struct connection *connection, struct traffic *traffic);
void plaintext_end(struct connection *connection, enum connection_end end, uint64_t time_ns);

/* position.c */
void stream_start(struct stream *stream, uint32_t sequence, bool from_start);
/* The position with this sequence number that is closest to `near`. */
uint64_t stream_position(uint64_t near, uint32_t sequence);
/* Finds where a segment lies in its stream. False if it should be ignored. `answers`: it is known to be a server's. */
bool stream_place_segment(struct stream *stream, bool answers, const struct segment *segment, uint64_t *start);
/* Takes a segment of the other side, and returns the position that it acknowledges; 0 if that is unknown. */
uint64_t stream_note_acknowledgement(struct stream *stream, const struct segment *segment);

/* proxy_header.c. A load balancer may send a PROXY protocol header, version 1 or 2, in one piece before the real
 * protocol begins. Gives its length, or 0 if `bytes` does not start with a whole one. */
size_t proxy_header_length(struct slice bytes);

/* reassembly.c */
bool reassembly_is_waiting(const struct connection *connection);
/* Gives up on holes that have been waited for long enough. */
void reassembly_expire(struct connection *connection, uint64_t now_ns);
/* Gives up on all holes. */
void reassembly_flush(struct connection *connection);

/* parsing.c. Bytes and gaps come in order. */
void parsing_feed(struct connection *connection, unsigned side, struct slice bytes, uint64_t time_ns, bool caught_up);
void parsing_gap(struct connection *connection, unsigned side, uint64_t length, uint64_t time_ns, bool on_purpose);
void parsing_end_side(struct connection *connection, unsigned side, uint64_t time_ns);
void parsing_expire(struct connection *connection, uint64_t now_ns);
void parsing_release(struct connection *connection, uint64_t now_ns);
void parsing_close(struct connection *connection, enum close_reason reason, uint64_t time_ns);

#endif
