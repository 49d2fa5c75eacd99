#include "support/tracking.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "flow/flow.h"
#include "graph/graph.h"
#include "support/unit.h"
#include "talkmap/time.h"

#define START_NS (1000 * SECOND_NS)

int tracking_set_up(void **state)
{
    struct tracking *tracking = calloc(1, sizeof *tracking);

    *state = tracking;
    if (!tracking)
        return -1;
    tracking->now_ns = START_NS;
    tracking->graph = graph_create(&(struct graph_options){.counters = &tracking->counters});
    tracking->flow = flow_create(&(struct flow_options){
        .graph = tracking->graph, .counters = &tracking->counters, .request_timeout_ns = 60 * SECOND_NS});
    return tracking->graph && tracking->flow ? 0 : -1;
}

int tracking_tear_down(void **state)
{
    struct tracking *tracking = *state;

    tracker_destroy(tracking->tracker);
    flow_destroy(tracking->flow);
    graph_destroy(tracking->graph);
    snapshot_destroy(tracking->snapshot);
    free(tracking);
    return 0;
}

struct tracking *tracking_start(void **state, struct scope scope, struct owner_finder *finder)
{
    struct tracking *tracking = *state;

    tracking->tracker = tracker_create(&(struct tracker_options){tracking->flow, &tracking->counters, scope, finder});
    assert_non_null(tracking->tracker);
    return tracking;
}

void tracking_wait(struct tracking *tracking, uint64_t duration_ns)
{
    tracking->now_ns += duration_ns;
    tracker_advance(tracking->tracker, tracking->now_ns);
}

const struct snapshot *tracking_finish(struct tracking *tracking)
{
    if (tracking->tracker)
        tracker_finish(tracking->tracker, tracking->now_ns);
    flow_settle(tracking->flow);
    snapshot_destroy(tracking->snapshot);
    tracking->snapshot = graph_snapshot(tracking->graph, "file", START_NS, tracking->now_ns);
    assert_non_null(tracking->snapshot);
    return tracking->snapshot;
}

const struct snapshot_edge *tracking_only_edge(struct tracking *tracking)
{
    assert_int_equal(tracking_finish(tracking)->edge_count, 1);
    return tracking->snapshot->edges;
}

struct address address_at(const char *ip, uint16_t port)
{
    struct in_addr bytes;

    assert_int_equal(inet_pton(AF_INET, ip, &bytes), 1);
    return address_from_ipv4(&bytes, port);
}

struct talk talk_plain(struct tracking *tracking, uint16_t client_port)
{
    return (struct talk){
        .tracking = tracking,
        .taps = {{.client = address_at("10.0.0.1", client_port), .server = address_at("10.0.0.2", 80)}},
        .tap_count = 1,
        .next = {1000, 4000000000},
        .ip_id = 100};
}

struct packet talk_make(struct talk *talk, unsigned side, uint8_t flags, const char *payload)
{
    struct packet packet = {.transport = talk->transport,
                            .tcp_flags = flags,
                            .sequence = talk->next[side],
                            .acknowledgement = flags & TCP_ACK ? talk->next[!side] : 0,
                            .length = (uint32_t)strlen(payload),
                            .payload = slice_of(payload)};

    talk->next[side] += packet.length + ((flags & (TCP_SYN | TCP_FIN)) != 0);
    return packet;
}

void talk_show(struct talk *talk, unsigned side, struct packet packet)
{
    tracking_wait(talk->tracking, MILLISECOND_NS);
    packet.time_ns = talk->tracking->now_ns;
    packet.ip_id = talk->without_ip_ids ? 0 : ++talk->ip_id;
    for (size_t index = 0; index < talk->tap_count; index++) {
        const struct tap *tap = &talk->taps[side == CLIENT ? index : talk->tap_count - 1 - index];

        packet.source = side == CLIENT ? tap->client : tap->server;
        packet.destination = side == CLIENT ? tap->server : tap->client;
        packet.interface = tap->interface;
        packet.outgoing = tap->interface > 1 && tap->near_client == (side == CLIENT);
        tracker_add_packet(talk->tracking->tracker, tap->netns, &packet);
    }
}

struct packet talk_send(struct talk *talk, unsigned side, uint8_t flags, const char *payload)
{
    struct packet packet = talk_make(talk, side, flags, payload);

    talk_show(talk, side, packet);
    return packet;
}

void talk_open(struct talk *talk)
{
    talk_send(talk, CLIENT, TCP_SYN, "");
    talk_send(talk, SERVER, TCP_SYN | TCP_ACK, "");
    talk_send(talk, CLIENT, TCP_ACK, "");
}

void talk_call(struct talk *talk)
{
    talk_send(talk, CLIENT, TCP_ACK, TALK_REQUEST);
    talk_send(talk, SERVER, TCP_ACK, TALK_RESPONSE);
}

void talk_close(struct talk *talk)
{
    talk_send(talk, CLIENT, TCP_FIN | TCP_ACK, "");
    talk_send(talk, SERVER, TCP_FIN | TCP_ACK, "");
    talk_send(talk, CLIENT, TCP_ACK, "");
}
