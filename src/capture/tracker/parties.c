/* Who is at each end of a track, which of them is the client, and whether the track is in scope. */
#include "base/macros.h"
#include "capture/tracker/internal.h"

#define MAX_LOOKUPS 8
#define FIRST_RETRY_NS (20 * MILLISECOND_NS) /* doubles each time */

int port_rank(uint16_t port)
{
    static const uint16_t services[] = {1433, 1521, 2049, 2379, 3000, 3128, 3306, 4222, 5000,  5432,  5672, 6379,
                                        6443, 8000, 8080, 8443, 9000, 9090, 9092, 9200, 11211, 27017, 50051};
    int rank = port < FIRST_UNPRIVILEGED_PORT ? 3 : port < FIRST_EPHEMERAL_PORT;

    for (size_t index = 0; index < ARRAY_LENGTH(services); index++) {
        if (port == services[index])
            rank = 2;
    }
    return rank * (UINT16_MAX + 1) + (UINT16_MAX - port);
}

void track_set_end(struct track *track, unsigned side, const struct owner *end, const struct view *home)
{
    struct party before = track->ends[side].party;

    process_hold(end->party.process);
    track->ends[side] = *end;
    track->homes[side] = home;
    if (track->connection && (before.process != end->party.process || before.netns != end->party.netns ||
                              !same_address(&before.address, &end->party.address)))
        connection_set_party(track->connection, side, &end->party);
    process_release(before.process);
}

static bool open_connection(struct tracker *tracker, struct track *track)
{
    if (!track->port_in_scope || track->missing_proofs || track->state == TRACK_ENDED)
        return false;
    track->connection = connection_open(tracker->options.flow, track->view.key.transport, NULL, track->last_ns);
    if (!track->connection) {
        counters_hit_limit(tracker->options.counters, LIMIT_CONNECTIONS, 1);
        return false;
    }
    for (unsigned side = 0; side < 2; side++) {
        const struct sender *sender = &track->senders[side];
        connection_set_party(track->connection, side, &track->ends[side].party);
        if (sender->synchronised && !sender->has_sent_data)
            connection_set_first_sequence(track->connection, side, sender->first_sequence);
    }
    connection_set_client(track->connection, track->client, track->client_certain);
    return true;
}

void track_publish(struct tracker *tracker, struct track *track)
{
    if (!track->connection && !open_connection(tracker, track))
        return;
    if (track->client_certain)
        connection_set_client(track->connection, track->client, true);
    if (track->established && !track->awaits_handshake)
        connection_establish(track->connection, track->fresh);
    if (track->round_trip_ns && !track->round_trip_told)
        connection_set_round_trip(track->connection, track->round_trip_ns);
    track->round_trip_told = track->round_trip_ns != 0;
    if (track->connect_ns)
        connection_set_connect_time(track->connection, track->connect_ns);
    track->connect_ns = 0;
    if (track->slow)
        connection_note_slow_connect(track->connection);
}

static struct owner_query query_of(const struct track *track, const struct view *view, unsigned side)
{
    enum socket_role role = side == track->client ? ROLE_CLIENT : ROLE_SERVER;

    return (struct owner_query){.netns = view->key.netns,
                                .interface = view->interface,
                                .transport = view->key.transport,
                                .role = track->client_certain ? role : ROLE_UNKNOWN,
                                .local = *view_address(view, side),
                                .remote = *view_address(view, !side)};
}

/* Asks who is at `side` in `view`. If the view is `nearer` to that end than any before, its address is the truer one
 * even with no owner: a listener at the address before DNAT never got the connection. */
static void look_up(struct tracker *tracker, struct track *track, unsigned side, const struct view *view, bool nearer)
{
    struct owner_finder *finder = tracker->options.finder;
    struct owner *end = &track->ends[side];
    struct owner_query query = query_of(track, view, side);
    struct owner owner = {.party = {NULL, query.local, query.netns}};

    if (finder && track->port_in_scope)
        owner = finder->find(finder, &query);
    bool moved = nearer && !same_address(&owner.party.address, &end->party.address);
    bool as_good = owner.match == end->match && (owner.party.process || !end->party.process) &&
                   (view == track->homes[side] || (nearer && owner.match != OWNER_ABSENT));

    if (moved || as_good || owner.match > end->match || (end->match == OWNER_DEFERRED && view == track->homes[side])) {
        track_set_end(track, side, &owner, view);
        track->missing_proofs &= ~owner.proofs;
    } else if (view == track->homes[side]) {
        end->provisional = owner.provisional;
    }
    if (end->provisional && list_is_empty(&track->lookup_queue))
        list_move_to_end(&tracker->lookup_queue, &track->lookup_queue);
}

static void settle_roles(struct track *track)
{
    const struct owner *ends = track->ends;

    if (track->client_certain)
        return;
    if (track->state == TRACK_DATAGRAMS) {
        /* A client need not connect its socket, but one that is connected to an unconnected one is a client. */
        if (ends[0].match == OWNER_SOCKET && ends[1].match == OWNER_SOCKET && ends[0].listens != ends[1].listens)
            track->client = ends[0].listens;
    } else if (ends[0].listens != ends[1].listens) {
        track->client = ends[0].listens;
        track->client_certain = true;
    } else if ((ends[0].match == OWNER_SOCKET) != (ends[1].match == OWNER_SOCKET)) {
        /* The only local end has no listener. It is the client, unless its listener has closed; the port decides. */
        unsigned local = ends[1].match == OWNER_SOCKET;
        if (ends[local].party.address.port >= FIRST_EPHEMERAL_PORT)
            track->client = local;
    }
}

void track_identify(struct tracker *tracker, struct track *track)
{
    if (!tracker->options.finder)
        return;
    for (unsigned side = 0; side < 2; side++)
        look_up(tracker, track, side, &track->view, false);
    settle_roles(track);
}

void track_identify_view(struct tracker *tracker, struct track *track, const struct view *view, unsigned receiver)
{
    for (unsigned side = 0; side < 2; side++) {
        /* The new view may be what brought the track into --port, before which nothing was looked up. */
        if (!track->ends[side].as_of_ns)
            look_up(tracker, track, side, track->homes[side], false);
        if (track->ends[side].match != OWNER_SOCKET)
            look_up(tracker, track, side, view, side == receiver);
    }
    settle_roles(track);
    track_publish(tracker, track);
}

void track_identify_sender(struct tracker *tracker, struct track *track, unsigned side, uint64_t time_ns)
{
    const struct owner *end = &track->ends[side];

    if (end->match == OWNER_ABSENT || (time_ns < end->as_of_ns && !end->provisional))
        return;
    look_up(tracker, track, side, track->homes[side], false);
    track_publish(tracker, track);
}

void tracker_retry_lookups(struct tracker *tracker, uint64_t now_ns)
{
    list_for_each (link, &tracker->lookup_queue) {
        struct track *track = CONTAINER_OF(link, struct track, lookup_queue);

        if (time_between(track->start_ns, now_ns) < FIRST_RETRY_NS << track->lookups)
            continue;
        for (unsigned side = 0; side < 2; side++) {
            if (track->ends[side].provisional)
                look_up(tracker, track, side, track->homes[side], false);
        }
        track->awaits_handshake = false;
        settle_roles(track);
        track_publish(tracker, track);
        if (++track->lookups >= MAX_LOOKUPS || !(track->ends[0].provisional || track->ends[1].provisional))
            list_remove(link);
    }
}

bool track_is_gone(const struct tracker *tracker, const struct track *track)
{
    struct owner_finder *finder = tracker->options.finder;

    for (unsigned side = 0; finder && side < 2; side++) {
        struct owner_query query = query_of(track, track->homes[side], side);
        if (track->ends[side].match == OWNER_SOCKET && finder->is_gone(finder, &query))
            return true;
    }
    return false;
}
