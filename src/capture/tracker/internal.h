#ifndef TALKMAP_CAPTURE_TRACKER_INTERNAL_H
#define TALKMAP_CAPTURE_TRACKER_INTERNAL_H

#include "base/list.h"
#include "base/pool.h"
#include "base/table.h"
#include "capture/tracker/tracker.h"
#include "flow/flow.h"
#include "talkmap/time.h"

/* What the tracker's files share. A track is one conversation. A view is the tuple that it has in one namespace and
 * tunnel network; NAT and links between namespaces give a track several. */

#define TRACK_MAX_VIEWS 12
#define LOOPBACK_INTERFACE 1 /* its index in every Linux namespace */
#define FIRST_EPHEMERAL_PORT 32768
#define FIRST_UNPRIVILEGED_PORT 1024
/* How long a packet may take from one point of capture to the next; it may have to wait for ARP. */
#define COPY_WINDOW_NS (3 * SECOND_NS)
/* The same where the points can't be told apart, so that only the short delay tells a copy from a retransmission. */
#define SAME_POINT_COPY_NS (200 * MICROSECOND_NS)
#define SYN_PATIENCE_NS (4 * SECOND_NS)

/* Has no padding: it is hashed and compared as bytes. */
struct view_key {
    struct address ends[2]; /* in an order that both directions agree on */
    uint32_t netns;
    uint32_t network;
    uint32_t transport;
};

struct view {
    struct table_link link;
    struct view_key key;
    struct track *track;
    struct view *next; /* of the same track */
    uint32_t interface;
    unsigned first_side; /* the side that is at `key.ends[0]` */
};

/* Where a packet was captured. */
struct capture_point {
    uint32_t netns;
    uint32_t interface;
    bool outgoing;
};

/* A packet as seen at one capture point, with its lookup key. */
struct sighting {
    const struct packet *packet;
    struct capture_point point;
    struct view_key key;
    uint64_t hash;
    unsigned source_end; /* the sender's index in `key.ends` */
};

/* What one side has sent over TCP. Only the point that saw it first judges retransmissions. */
struct sender {
    struct capture_point point;
    uint32_t first_sequence; /* if `synchronised` */
    uint32_t next_sequence;  /* if `seen`: past the highest so far */
    uint32_t stale_sequence; /* if the track is `reused`: where the tuple's last connection stopped */
    uint32_t last_sequence;
    uint64_t last_ns;
    uint16_t last_ip_id;
    bool ip_id_varies;
    bool seen;
    bool synchronised;
    bool has_sent_data;
    bool has_sent_fin;
};

/* A reset that is held until the bytes which it overtook have come. */
struct reset {
    uint64_t time_ns;
    uint32_t sequence;
    uint8_t side;
    bool held;
};

enum track_state {
    TRACK_OPENING,
    TRACK_OPEN,
    TRACK_DATAGRAMS,
    TRACK_ENDED, /* kept for a while, so that late packets start nothing */
    TRACK_STATES,
};

struct track {
    struct view view;              /* the first */
    struct connection *connection; /* NULL until it is proven to be in scope, and once it is closed */
    enum track_state state;
    unsigned client;
    uint64_t last_ns;
    uint64_t queued_ns; /* when it went to the end of its state's queue */
    struct sender senders[2];
    uint8_t packets; /* stops at its maximum */
    uint8_t view_count;
    uint8_t lookups;
    bool client_certain;
    bool established;
    bool fresh;            /* it began during the watch */
    bool awaits_handshake; /* it began with data, which may have overtaken its SYN */
    bool round_trip_told;
    bool reused;
    bool handshake_repeated;
    bool slow;    /* a SYN or SYN-ACK had to be repeated */
    bool bounced; /* ICMP said that its SYN did not arrive */
    bool marked;
    bool port_in_scope;
    unsigned missing_proofs; /* of enum scope_proof; either end may give them */
    uint64_t start_ns;
    uint64_t round_trip_ns;
    uint64_t connect_ns; /* until the connection has been told */
    struct reset reset;
    struct owner ends[2];        /* it holds their processes */
    const struct view *homes[2]; /* the view nearest to each end's socket */
    struct list queue;
    struct list lookup_queue;
    struct table_link mark;
};

struct tracker {
    struct tracker_options options;
    struct table views;
    struct table marks;               /* new tracks, by a number that NAT leaves alone */
    struct list queues[TRACK_STATES]; /* the longest silent first */
    size_t counts[TRACK_STATES];
    struct list lookup_queue; /* tracks with a provisional owner, or that await their handshake */
    struct pool *track_pool;
    struct datagram_log *datagrams; /* NULL before the first datagram */
    uint64_t last_sweep_ns;
};

static inline bool same_point(const struct capture_point *one, const struct capture_point *other)
{
    return one->netns == other->netns && one->interface == other->interface && one->outgoing == other->outgoing;
}

static inline bool same_address(const struct address *one, const struct address *other)
{
    return !memcmp(one, other, sizeof *one);
}

static inline const struct address *view_address(const struct view *view, unsigned side)
{
    return &view->key.ends[side ^ view->first_side];
}

static inline unsigned view_sender(const struct view *view, const struct sighting *sighting)
{
    return sighting->source_end ^ view->first_side;
}

/* table.c: views, tracks and their cap. */
void sighting_init(struct sighting *sighting, const struct tracker *tracker, uint32_t netns,
                   const struct packet *packet);
/* The packet can't have been seen in any other namespace. */
bool sighting_is_loopback(const struct sighting *sighting);
struct view *view_find(const struct tracker *tracker, const struct view_key *key, uint64_t hash);
/* The packet's sender is side 0. May evict any other track. NULL, and counted, if memory ran out. */
struct track *track_create(struct tracker *tracker, const struct sighting *sighting, enum track_state state);
/* Gives the track the view of a packet that its side `sender` sent. NULL, and counted, at the cap. */
struct view *track_add_view(struct tracker *tracker, struct track *track, const struct sighting *sighting,
                            unsigned sender);
/* Frees `other`, which has had no packet, and gives its views and owners to `track`. Its side 0 is `side` there. */
void track_absorb(struct tracker *tracker, struct track *track, struct track *other, unsigned side);
void track_enqueue(struct tracker *tracker, struct track *track, enum track_state state, uint64_t time_ns);
void track_touch(struct tracker *tracker, struct track *track, uint64_t time_ns);
/* A track has one mark, and a mark finds only the last track that was given it. */
void track_mark(struct tracker *tracker, struct track *track, uint64_t mark);
struct track *track_find_marked(const struct tracker *tracker, uint64_t mark);
void track_close(struct tracker *tracker, struct track *track, enum connection_end end, uint64_t time_ns);
/* Passes on the reset that it holds, if any. */
void track_release_reset(struct track *track);
/* Closes it too, if that is still to do. */
void track_free(struct tracker *tracker, struct track *track, enum connection_end end, uint64_t time_ns);

/* parties.c: owners, roles and the scope. */
/* Looks up both ends of a new track, and settles its roles if they are not certain. */
void track_identify(struct tracker *tracker, struct track *track);
/* A packet went on towards `receiver` and showed a new view. */
void track_identify_view(struct tracker *tracker, struct track *track, const struct view *view, unsigned receiver);
/* `side` sends its first data, so whoever holds the socket now is the one that uses it. */
void track_identify_sender(struct tracker *tracker, struct track *track, unsigned side, uint64_t time_ns);
void tracker_retry_lookups(struct tracker *tracker, uint64_t now_ns);
void track_set_end(struct track *track, unsigned side, const struct owner *end, const struct view *home);
/* Opens the track's connection if it is in scope, and passes on its roles and state. */
void track_publish(struct tracker *tracker, struct track *track);
/* One of its local sockets is known to be closed. */
bool track_is_gone(const struct tracker *tracker, const struct track *track);
/* Higher for a port that is more likely a server's. */
int port_rank(uint16_t port);

/* handshake.c: how long a connect took, and whether it failed. */
/* `side` has sent its SYN or SYN-ACK again, `pause_ns` after its last packet. */
void track_note_repeated_handshake(struct tracker *tracker, struct track *track, unsigned side, uint64_t pause_ns);
/* `packet` is the first behind the handshake. */
void track_establish(struct tracker *tracker, struct track *track, unsigned side, const struct packet *packet);
/* No more of an unfinished handshake is to be expected. */
bool track_has_stopped_calling(const struct track *track, uint64_t now_ns);
/* How an unfinished handshake ends if no more of it comes: failed, unless the capture may just lack the rest. */
enum connection_end track_judge_handshake(const struct track *track);

/* tcp.c and udp.c. `view` is the packet's, or NULL if it has none yet. */
void tracker_add_segment(struct tracker *tracker, struct view *view, const struct sighting *sighting);
void tracker_add_datagram(struct tracker *tracker, struct view *view, const struct sighting *sighting);
void datagram_log_destroy(struct datagram_log *log);

#endif
