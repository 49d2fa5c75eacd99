#ifndef TALKMAP_TESTS_TRACKING_H
#define TALKMAP_TESTS_TRACKING_H

#include "capture/tracker/tracker.h"
#include "talkmap/snapshot.h"

/* A tracker with the real flow and graph behind it. */
struct tracking {
    struct counters counters;
    struct graph *graph;
    struct flow *flow;
    struct tracker *tracker;
    struct snapshot *snapshot;
    uint64_t now_ns;
};

/* Where a packet is captured, and the tuple that it has there. */
struct tap {
    struct address client;
    struct address server;
    uint32_t netns;
    uint32_t interface;
    bool near_client; /* the client's packets go out here and the server's come in; else the other way round */
};

/* One conversation, seen at each of its taps, which are in order from the client to the server. */
struct talk {
    struct tracking *tracking;
    enum transport transport;
    struct tap taps[4];
    size_t tap_count;
    uint32_t next[2]; /* the sequence numbers of the client and the server */
    uint16_t ip_id;
    bool without_ip_ids;
};

enum {
    CLIENT,
    SERVER
};

/* cmocka's fixtures: the state is a tracking with a flow and no tracker yet. */
int tracking_set_up(void **state);
int tracking_tear_down(void **state);
#define TRACKING_TEST(test) cmocka_unit_test_setup_teardown(test, tracking_set_up, tracking_tear_down)

struct tracking *tracking_start(void **state, struct scope scope, struct owner_finder *finder);
void tracking_wait(struct tracking *tracking, uint64_t duration_ns);
/* Ends the watch. */
const struct snapshot *tracking_finish(struct tracking *tracking);
/* Ends the watch, and checks that it gave one edge. */
const struct snapshot_edge *tracking_only_edge(struct tracking *tracking);

struct address address_at(const char *ip, uint16_t port);
/* From 10.0.0.1:`client_port` to 10.0.0.2:80, at one tap in a file. */
struct talk talk_plain(struct tracking *tracking, uint16_t client_port);

/* Makes a side's next packet and moves its sequence number on. `talk_show` gives it to the tracker at every tap,
 * a millisecond later, with a new IP id. `talk_send` does both. */
struct packet talk_make(struct talk *talk, unsigned side, uint8_t flags, const char *payload);
void talk_show(struct talk *talk, unsigned side, struct packet packet);
struct packet talk_send(struct talk *talk, unsigned side, uint8_t flags, const char *payload);

#define TALK_REQUEST "GET / HTTP/1.1\r\n\r\n"
#define TALK_RESPONSE "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
void talk_open(struct talk *talk);
void talk_call(struct talk *talk);
void talk_close(struct talk *talk);

#endif
