/* Connections that are older than the watch. They may never send a packet, so their two ends are paired without one. */
#include <stdlib.h>

#include "base/macros.h"
#include "capture/tracker/internal.h"

#define BYTES_TOLERANCE 2 /* the kernel counts a SYN as a byte at one end only */
#define BEST_PAIR_SCORE 5
#define MAX_CANDIDATES 64 /* sockets with one client port that are compared */

struct adoption {
    struct track *track; /* NULL once it has been paired */
    uint64_t bytes;
    struct address client; /* as the server's socket has them, as far as is known */
    struct address server;
};

/* Where the socket's own namespace translates it, its packets show the tuple that its peer has. */
static void add_translated_view(struct tracker *tracker, struct track *track, struct packet packet)
{
    struct sighting sighting;

    packet.source = track->ends[1].remote;
    packet.destination = track->ends[1].party.address;
    sighting_init(&sighting, tracker, track->view.key.netns, &packet);
    if (!view_find(tracker, &sighting.key, sighting.hash))
        track_add_view(tracker, track, &sighting, 0);
}

/* Returns the socket's track if it made one. */
static struct track *adopt_socket(struct tracker *tracker, const struct old_socket *socket, uint64_t now_ns)
{
    struct packet packet = {.time_ns = now_ns,
                            .transport = TRANSPORT_TCP,
                            .source = socket->local,
                            .destination = socket->remote,
                            .interface = socket->interface};
    struct sighting sighting;

    sighting_init(&sighting, tracker, socket->netns, &packet);
    if (view_find(tracker, &sighting.key, sighting.hash))
        return NULL;
    /* Evicting would free a track that is still to be paired. */
    if (tracker->counts[TRACK_OPEN] >= FLOW_MAX_CONNECTIONS) {
        counters_hit_limit(tracker->options.counters, LIMIT_CONNECTIONS, 1);
        return NULL;
    }
    struct track *track = track_create(tracker, &sighting, TRACK_OPEN);
    if (!track)
        return NULL;
    track->established = true;
    track->round_trip_ns = socket->round_trip_ns;
    track->client = port_rank(socket->local.port) > port_rank(socket->remote.port);
    /* Only its peer's address may match --port. */
    bool port_in_scope = track->port_in_scope;
    track->port_in_scope = true;
    track_identify(tracker, track);
    track->port_in_scope = port_in_scope;
    if (track->ends[1].translated)
        add_translated_view(tracker, track, packet);
    return track;
}

/* Both sockets have the track's one tuple, so there is no other track to pair it with. */
static bool is_whole(const struct track *track)
{
    const struct owner *peer = &track->ends[1];

    return peer->match == OWNER_SOCKET && peer->party.netns == track->view.key.netns && !peer->translated;
}

static struct adoption adoption_of(const struct tracker *tracker, struct track *track, uint64_t bytes)
{
    struct owner_finder *finder = tracker->options.finder;
    struct owner_query server = {.netns = track->view.key.netns,
                                 .transport = TRANSPORT_TCP,
                                 .local = *view_address(&track->view, !track->client),
                                 .remote = *view_address(&track->view, track->client)};

    if (!track->client && finder && finder->undo_nat)
        finder->undo_nat(finder, &server);
    return (struct adoption){track, bytes, server.remote, server.local};
}

static int by_client_port(const void *one, const void *other)
{
    return ((const struct adoption *)one)->client.port - ((const struct adoption *)other)->client.port;
}

/* Scores how likely two sockets with one client port are to be each other's peers; 0 if they are not. DNAT keeps the
 * client's address and masquerading the server's. Behind both, with no word from conntrack, only the byte counts
 * agree. */
static int pair_score(const struct adoption *one, const struct adoption *other)
{
    const struct view *view = &one->track->view;
    const struct view *other_view = &other->track->view;

    if (one->track->client == other->track->client)
        return 0;
    if (view->key.netns != other_view->key.netns &&
        (address_is_loopback(view_address(view, 1)) || address_is_loopback(view_address(other_view, 1))))
        return 0;
    bool same_bytes = one->bytes > BYTES_TOLERANCE &&
                      MAX(one->bytes, other->bytes) - MIN(one->bytes, other->bytes) <= BYTES_TOLERANCE;
    return 2 * same_address(&one->client, &other->client) + 2 * same_address(&one->server, &other->server) + same_bytes;
}

/* The socket is side 0 of each track, so peers are joined crosswise. */
static void pair(struct tracker *tracker, struct adoption *adoptions, size_t count, int least_pair_score)
{
    for (struct adoption *one = adoptions; one < adoptions + count; one++) {
        struct adoption *end = one + MIN((size_t)(adoptions + count - one), MAX_CANDIDATES);

        for (struct adoption *other = one + 1; one->track && other < end; other++) {
            if (other->client.port != one->client.port)
                break;
            if (!other->track || pair_score(one, other) < least_pair_score)
                continue;
            track_absorb(tracker, one->track, other->track, 1);
            one->track = other->track = NULL;
        }
    }
}

void tracker_adopt(struct tracker *tracker, const struct old_socket *sockets, size_t count, uint64_t now_ns)
{
    struct adoption *adoptions = calloc(count + 1, sizeof *adoptions);
    size_t adopted = 0;

    for (size_t index = 0; index < count; index++) {
        struct track *track = adopt_socket(tracker, &sockets[index], now_ns);
        if (track && adoptions && !is_whole(track))
            adoptions[adopted++] = adoption_of(tracker, track, sockets[index].bytes);
    }
    if (adopted)
        qsort(adoptions, adopted, sizeof *adoptions, by_client_port);
    for (int least_pair_score = BEST_PAIR_SCORE; least_pair_score > 0; least_pair_score--)
        pair(tracker, adoptions, adopted, least_pair_score);
    free(adoptions);
    list_for_each (link, &tracker->queues[TRACK_OPEN])
        track_publish(tracker, CONTAINER_OF(link, struct track, queue));
}
