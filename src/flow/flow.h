#ifndef TALKMAP_FLOW_FLOW_H
#define TALKMAP_FLOW_FLOW_H

#include "base/error.h"
#include "talkmap/activity.h"
#include "talkmap/counters.h"
#include "talkmap/sample.h"

/* The stage that every source feeds. It puts each connection's bytes in order, finds the protocol, runs the parser
 * and adds calls and bytes to the graph. A source decides what a connection is and when it is over; it numbers the
 * two sides 0 and 1 as it likes. For one thread. */
struct flow;
struct connection;
struct graph;
struct linker;

#define FLOW_MAX_CONNECTIONS 65536
#define FLOW_NO_ALARM UINT64_MAX

struct flow_options {
    struct graph *graph; /* the pointers outlive the flow */
    struct counters *counters;
    struct linker *linker; /* NULL if calls are never linked */
    uint64_t request_timeout_ns;
    /* Gets each call after the graph has. May be NULL. */
    void (*on_call)(void *listener, const struct call_site *site, const struct call *call);
    /* See `flow_set_alarm`. May be NULL if none is ever set. */
    void (*on_alarm)(void *listener, uint64_t now_ns);
    void *listener;
};

/* NULL if memory ran out. */
struct flow *flow_create(const struct flow_options *options);
/* Every connection must have been closed. Accepts NULL. */
void flow_destroy(struct flow *flow);

/* Says what parsers keep for samples from now on. At first they keep nothing. */
void flow_keep_messages(struct flow *flow, struct message_limits limits);
struct message_limits flow_message_limits(const struct flow *flow);

/* Says whether calls go to the linker from now on. At first they don't. */
void flow_link_calls(struct flow *flow, bool linking);
bool flow_is_linking(const struct flow *flow);
/* For a source that tells what threads do while calls are linked. */
void flow_expect_activity(struct flow *flow);
void flow_add_connect(struct flow *flow, const struct activity *activity);
void connection_add_activity(struct connection *connection, unsigned side, const struct activity *activity);

/* Tells the flow that all events before `now_ns` have been given to it, so that it can time things out and bring the
 * graph up to date. Costs a few comparisons when there is nothing to do. */
void flow_advance(struct flow *flow, uint64_t now_ns);

/* Has the first `flow_advance` that reaches `time_ns` call `on_alarm`, once, so in a file between two packets. It
 * replaces any earlier alarm. FLOW_NO_ALARM is the first. */
void flow_set_alarm(struct flow *flow, uint64_t time_ns);
uint64_t flow_alarm(const struct flow *flow);

/* Counts now the calls that parsers hold back for proof, as on a connection that was joined in the middle. */
void flow_release_calls(struct flow *flow, uint64_t now_ns);

/* Adds to the graph at once all the bytes and connections that it still holds back. Call it before a snapshot. */
void flow_settle(struct flow *flow);
/* The same for a window that another follows: a new connection whose ends may yet be renamed is left for that one. */
void flow_settle_known(struct flow *flow, uint64_t now_ns);

/* Starts a connection, with side 0 as a guess for the client. `path` names a Unix socket and is copied.
 * NULL if memory ran out. The source keeps the number of connections near FLOW_MAX_CONNECTIONS. */
struct connection *connection_open(struct flow *flow, enum transport transport, const char *path, uint64_t time_ns);

enum connection_end {
    CONNECTION_ENDED,     /* closed or reset by its ends, or a UDP conversation that fell silent */
    CONNECTION_FAILED,    /* refused or timed out before it was established */
    CONNECTION_DISCARDED, /* it turned out to be out of scope: what the graph doesn't have yet is dropped */
    CONNECTION_WATCH_OVER /* the run ended or the source gave up on it; it may still be open */
};

/* Parses what is held back, settles the figures and frees the connection. */
void connection_close(struct connection *connection, enum connection_end end, uint64_t time_ns);

/* Says who is at one side; the connection holds its own reference to the process. It may be said again at any time,
 * and figures from then on go to the new edge. Figures are held back until the first call or for up to two seconds,
 * so an owner that is named within that time gets them all. */
void connection_set_party(struct connection *connection, unsigned side, const struct party *party);
const struct party *connection_party(const struct connection *connection, unsigned side);

/* Says which side is the client. Unless it is `certain`, a recognised protocol overrules it. */
void connection_set_client(struct connection *connection, unsigned side, bool certain);

/* From now on it counts in `open_connections` until either side ends it. If it is `fresh`, which means established
 * during the run, it counts in `connections` too. Saying it again changes nothing. */
void connection_establish(struct connection *connection, bool fresh);

/* Gives the sequence number of the first byte that `side` sends (its SYN's plus one), before any of its data.
 * Without this the stream is taken to be joined in the middle, at the first segment that is seen. */
void connection_set_first_sequence(struct connection *connection, unsigned side, uint32_t sequence);

enum segment_flag {
    SEGMENT_ACK = 1, /* `acknowledgement` is valid */
    SEGMENT_FIN = 2,
    /* Segments of this side are reported in order, so a hole before this one is a loss and need not be waited for. */
    SEGMENT_ORDERED = 4,
    /* The bytes that `payload` lacks were left out on purpose. */
    SEGMENT_SKIPPED = 8,
};

/* A stretch of one side's stream: a TCP segment, or a read from a Unix socket. */
struct segment {
    uint64_t time_ns;
    uint32_t sequence; /* of the first payload byte */
    uint32_t acknowledgement;
    uint32_t length;      /* of the payload as it was sent; 0 for a bare ACK or FIN */
    unsigned flags;       /* of enum segment_flag */
    struct slice payload; /* as much of its beginning as was captured; borrowed */
};

/* Takes segments in any order, with duplicates and overlaps. Returns false if it held no byte that was new: a
 * retransmission, a second copy of one packet, a keep-alive probe or a bare ACK. */
bool connection_add_segment(struct connection *connection, unsigned side, const struct segment *segment);

/* Takes one UDP datagram of `length` payload bytes, of which `payload` is the captured beginning. */
void connection_add_datagram(struct connection *connection, unsigned side, uint64_t time_ns, uint32_t length,
                             struct slice payload);

#define SIDE_UNKNOWN 2U

/* `side`, which may be SIDE_UNKNOWN, has hung up, though no FIN may have been given: it no longer counts as open. */
void connection_note_hang_up(struct connection *connection, unsigned side);

/* `side` sent a reset: the connection is no longer open and its parser is closed. Late segments still count as bytes.
 * Only the first one counts. */
void connection_reset(struct connection *connection, unsigned side, uint64_t time_ns);

/* A datagram did not reach `side`, so the requests that wait for it are unanswered. */
void connection_note_unreachable(struct connection *connection, unsigned side, uint64_t time_ns);

/* `side` could not send what begins with `payload`, as the other had closed. That is parsed, is not counted in the
 * bytes, and ends the connection as the other's reset would. */
void connection_add_refused(struct connection *connection, unsigned side, struct slice payload, uint64_t time_ns);

/* True once it was reset, or both FINs and all bytes before them have been taken and no reset is looked for. */
bool connection_is_finished(const struct connection *connection);

/* From the first SYN to the established connection. */
void connection_set_connect_time(struct connection *connection, uint64_t duration_ns);
/* Its SYN had to be repeated, whether or not it is ever established. Saying it again changes nothing. */
void connection_note_slow_connect(struct connection *connection);

void connection_add_retransmits(struct connection *connection, uint32_t count);
/* Gives the best estimate so far. The edge's `rtt_ms` is the mean over its connections,
 * each with its last estimate before `flow_settle` or its close. */
void connection_set_round_trip(struct connection *connection, uint64_t round_trip_ns);

/* For a source that counts by itself. `side` has sent `total` bytes since `first_sequence`, where watching began;
 * `from_start` if that is its very first byte. The byte figure never falls, so repeats and stale totals do no harm.
 * If `reported`, every segment within `total` that will ever come has come, and the rest is a gap. */
struct stream_total {
    uint32_t first_sequence;
    uint64_t total;
    bool from_start;
    bool reported;
};
void connection_set_total(struct connection *connection, unsigned side, const struct stream_total *total,
                          uint64_t time_ns);

/* From now on the source also gives the plaintext of this TLS connection, as one end sees it, with each side's
 * numbered from 0. It has seen all since `seen_since_ns`, or some was missed if that is 0. Calls and the protocol then
 * come from the plaintext, and bytes still from the segments. Saying it again starts anew, in mid-stream. */
void connection_start_plaintext(struct connection *connection, uint64_t seen_since_ns);
/* Takes a SEGMENT_ORDERED stretch. False once no more is of use. */
bool connection_add_plaintext(struct connection *connection, unsigned side, const struct segment *segment);

/* From now on it decrypts the TLS connections whose secrets are in a key log: a file, which may still grow, or lines of
 * one. Of that and a source's plaintext, each connection keeps what comes first. */
bool flow_follow_keylog(struct flow *flow, const char *path, struct error *error);
void flow_add_secrets(struct flow *flow, struct slice lines);

/* Has the flow ask why a TLS connection gives no plaintext, as it adds its bytes to the graph. The answer is a static
 * string or NULL. A NULL `explain` ends that. */
void flow_explain_tls(struct flow *flow, const char *(*explain)(void *source, const struct conversation *conversation),
                      void *source);

/* How much payload the connection can still use, so that a source can stop copying. */
enum appetite {
    APPETITE_ALL,
    APPETITE_TURNS, /* joined in the middle and not recognised yet: only what follows a change of direction */
    APPETITE_NONE,  /* final: bytes only count */
};
enum appetite connection_appetite(const struct connection *connection);

#endif
