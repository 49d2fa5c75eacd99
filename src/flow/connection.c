/* A connection's life, its ends, and the edge that gets its figures. */
#include "flow/connection.h"

#include "graph/graph.h"
#include "naming/naming.h"
#include "proc/sockets/own.h"

struct connection *connection_open(struct flow *flow, enum transport transport, const char *path, uint64_t time_ns)
{
    size_t path_size = path ? strlen(path) + 1 : 0;
    struct connection *connection = pool_take_zeroed(flow->connection_pool, sizeof *connection + path_size);

    if (!connection)
        return NULL;
    connection->flow = flow;
    connection->opened_ns = time_ns;
    connection->conversation.transport = transport;
    connection->first_to_leave = connection->reset_by = SIDE_UNKNOWN;
    if (path)
        connection->conversation.path = memcpy(connection + 1, path, path_size);
    list_init(&connection->active_link);
    connection_touch(connection, time_ns);
    return connection;
}

static bool is_open(const struct connection *connection)
{
    return connection->established && !connection->over && !connection->hung_up;
}

/* Takes back what lasts from window to window. */
static void withdraw_from(struct connection *connection, struct graph_edge *edge)
{
    struct traffic traffic = {.open_connections = -(int64_t)connection->counted_open,
                              .waiting = -(int64_t)connection->counted_waiting};

    graph_add_traffic(connection->flow->options.graph, edge, &traffic);
    connection->counted_open = false;
    connection->counted_waiting = 0;
}

/* The edge is chosen as late as possible, because a socket's owner is often known only once it has read. */
static struct graph_edge *current_edge(struct connection *connection)
{
    struct graph *graph = connection->flow->options.graph;
    struct graph_edge *old = connection->edge;

    if (old && !connection->edge_is_stale && !graph_edge_is_outdated(old))
        return old;
    connection->edge = graph_hold_edge(graph, &connection->conversation);
    connection->edge_is_stale = false;
    if (old && old != connection->edge)
        withdraw_from(connection, old);
    if (old)
        graph_release_edge(graph, old);
    return connection->edge;
}

void connection_bind_edge(struct connection *connection)
{
    connection->edge_is_stale = true;
    current_edge(connection);
    connection_touch(connection, 0);
}

static uint64_t take_unsettled(struct stream *stream)
{
    uint64_t bytes = stream->end - stream->first - stream->settled;

    stream->settled += bytes;
    return bytes;
}

static void settle(struct connection *connection, bool failed, bool window_ends)
{
    if (connection->outer || connection->discarded)
        return;
    const struct protocol *protocol = connection->parsing.protocol;
    bool open = is_open(connection);
    struct traffic traffic = {
        .protocol = protocol ? protocol->name : NULL,
        .tls = protocol && protocol->family == FAMILY_ENCRYPTED,
        .request_bytes = take_unsettled(&connection->streams[connection->client_side]),
        .response_bytes = take_unsettled(&connection->streams[!connection->client_side]),
        .connections = connection->uncounted,
        .failed_connects = failed,
        .slow_connects = connection->slow_connect,
        .connect_ns = connection->connect_ns,
        .resets = connection->reset,
        .retransmits = connection->retransmits,
        .rtt_sum_ns = window_ends ? connection->round_trip_ns : 0,
        .rtt_count = window_ends && connection->round_trip_ns != 0,
    };

    if (!traffic.request_bytes && !traffic.response_bytes && !traffic.connections && !failed &&
        !traffic.slow_connects && !traffic.connect_ns && !traffic.resets && open == connection->counted_open &&
        connection->waiting == connection->counted_waiting &&
        !(connection->edge && (connection->edge_is_stale || traffic.retransmits || traffic.rtt_count)))
        return;
    struct graph_edge *edge = current_edge(connection);
    plaintext_describe(connection, &traffic);
    traffic.open_connections = (int)open - (int)connection->counted_open;
    traffic.waiting = (int64_t)connection->waiting - connection->counted_waiting;
    graph_add_traffic(connection->flow->options.graph, edge, &traffic);
    connection->counted_open = open;
    connection->counted_waiting = connection->waiting;
    connection->uncounted = connection->slow_connect = connection->reset = false;
    connection->connect_ns = 0;
    connection->retransmits = 0;
    connection->round_trip_ns -= traffic.rtt_sum_ns;
}

void connection_settle(struct connection *connection, bool window_ends)
{
    settle(connection, false, window_ends);
}

void connection_count_call(struct connection *connection, const struct call *call, bool tls)
{
    const struct flow_options *options = &connection->flow->options;

    if (connection->discarded)
        return;
    struct graph_edge *edge = current_edge(connection);
    char route[NAMING_ENDPOINT_SIZE];
    struct call routed;

    if (naming_generation() && call->uri.length) {
        routed = *call;
        routed.endpoint = naming_find_route(call->method, call->uri, route);
        call = routed.endpoint.length ? &routed : call;
    }
    graph_add_call(options->graph, edge, call);
    if (!options->on_call && !connection->flow->linking)
        return;
    struct call_site site = {.conversation = &connection->conversation, .tls = tls};
    graph_describe_edge(edge, &site);
    if (options->on_call && !call->one_way)
        options->on_call(options->listener, &site, call);
    if (connection->flow->linking)
        linking_add_call(connection, &site, call);
}

void connection_note_hang_up(struct connection *connection, unsigned side)
{
    if (side != SIDE_UNKNOWN)
        connection_note_leaving(connection, side);
    connection->hung_up = true;
    connection_touch(connection, 0);
}

void connection_reset(struct connection *connection, unsigned side, uint64_t time_ns)
{
    if (connection->over)
        return;
    reassembly_flush(connection);
    connection->reset = !connection_is_finished(connection);
    connection->reset_by = (uint8_t)side;
    connection_note_leaving(connection, side);
    parsing_close(connection, CLOSE_ENDED, time_ns);
    late_calls_release(connection, UINT64_MAX);
    connection->over = true;
    connection_touch(connection, time_ns);
}

void connection_note_unreachable(struct connection *connection, unsigned side, uint64_t time_ns)
{
    parsing_end_side(connection, side, time_ns);
}

void connection_add_refused(struct connection *connection, unsigned side, struct slice payload, uint64_t time_ns)
{
    connection_note_leaving(connection, !side);
    if (payload.length && connection->streams[side].next == connection->streams[side].end)
        parsing_feed(connection, side, payload, time_ns, true);
    connection_reset(connection, !side, time_ns);
}

static void settle_at_close(struct connection *connection, enum connection_end end)
{
    settle(connection, end == CONNECTION_FAILED, true);
    if (connection->counted_waiting)
        graph_add_traffic(connection->flow->options.graph, connection->edge,
                          &(struct traffic){.waiting = -(int64_t)connection->counted_waiting,
                                            .left_waiting = connection->counted_waiting});
}

void connection_close(struct connection *connection, enum connection_end end, uint64_t time_ns)
{
    struct flow *flow = connection->flow;
    const char *path = connection->conversation.path;
    /* Once either end has hung up no answer will come, even if the other's socket is still there. */
    bool ending = connection->streams[0].fin_seen || connection->streams[1].fin_seen;

    connection->discarded |= end == CONNECTION_DISCARDED;
    reassembly_flush(connection);
    decryption_tick(connection, time_ns);
    decryption_end(connection, decryption_obstacle(connection));
    if (end == CONNECTION_WATCH_OVER)
        parsing_expire(connection, time_ns);
    else
        connection->over = true;
    parsing_close(connection, connection->over || ending ? CLOSE_ENDED : CLOSE_RUN_OVER, time_ns);
    plaintext_end(connection, end, time_ns);
    late_calls_release(connection, UINT64_MAX);
    linking_close(connection);
    if (!connection->discarded)
        settle_at_close(connection, end);
    else if (connection->edge)
        withdraw_from(connection, connection->edge);

    if (connection->edge)
        graph_release_edge(flow->options.graph, connection->edge);
    process_release(connection->conversation.client.process);
    process_release(connection->conversation.server.process);
    list_remove(&connection->active_link);
    pool_give(flow->connection_pool, connection, sizeof *connection + (path ? strlen(path) + 1 : 0));
}

const struct party *connection_party(const struct connection *connection, unsigned side)
{
    return side == connection->client_side ? &connection->conversation.client : &connection->conversation.server;
}

void connection_set_party(struct connection *connection, unsigned side, const struct party *party)
{
    struct conversation *conversation = &connection->conversation;
    struct party *own = side == connection->client_side ? &conversation->client : &conversation->server;
    struct process *old = own->process;

    if (old == party->process && own->netns == party->netns &&
        !memcmp(&own->address, &party->address, sizeof own->address))
        return;
    *own = *party;
    process_hold(own->process);
    process_release(old);
    connection->discarded |= own_connections_have(conversation, connection->opened_ns);
    connection->edge_is_stale = true;
    connection_touch(connection, 0);
}

void connection_set_client(struct connection *connection, unsigned side, bool certain)
{
    if (!certain && connection->client_is_certain)
        return;
    connection->client_is_certain = certain;
    if (side == connection->client_side)
        return;
    struct party client = connection->conversation.server;
    connection->conversation.server = connection->conversation.client;
    connection->conversation.client = client;
    connection->client_side = (uint8_t)side;
    connection->edge_is_stale = true;
    connection_touch(connection, 0);
}

void connection_establish(struct connection *connection, bool fresh)
{
    if (connection->established)
        return;
    connection->established = true;
    connection->uncounted = fresh;
    connection_touch(connection, 0);
}

bool connection_is_finished(const struct connection *connection)
{
    return connection->over ||
           (connection->streams[0].ended && connection->streams[1].ended && !late_calls_are_undecided(connection));
}

void connection_set_connect_time(struct connection *connection, uint64_t duration_ns)
{
    connection->connect_ns = duration_ns ? duration_ns : 1;
    connection_touch(connection, 0);
}

void connection_note_slow_connect(struct connection *connection)
{
    connection->slow_connect |= !connection->was_slow_to_connect;
    connection->was_slow_to_connect = true;
    connection_touch(connection, 0);
}

void connection_add_retransmits(struct connection *connection, uint32_t count)
{
    connection->retransmits += count;
    connection_touch(connection, 0);
}

void connection_set_round_trip(struct connection *connection, uint64_t round_trip_ns)
{
    connection->round_trip_ns = round_trip_ns;
    connection_touch(connection, 0);
}

void connection_add_datagram(struct connection *connection, unsigned side, uint64_t time_ns, uint32_t length,
                             struct slice payload)
{
    connection->streams[side].end += length;
    connection_touch(connection, time_ns);
    if (payload.length)
        parsing_feed(connection, side, payload, time_ns, true);
}
