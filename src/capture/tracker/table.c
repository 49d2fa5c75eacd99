/* The tracker's tables: views by tuple, tracks by state and age, and the cap on them. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "capture/tracker/internal.h"

#define MAX_ENDED_TRACKS 4096
/* Handshakes and UDP conversations give way first, but only while they hold more than this. */
#define RESERVED_TRACKS (FLOW_MAX_CONNECTIONS / 8)

_Static_assert(sizeof(struct view_key) == 2 * sizeof(struct address) + 3 * sizeof(uint32_t), "a key has no padding");

/* The ends are hashed apart and added, which is quicker than one chain and the same in both directions. */
static uint64_t hash_end(uint64_t seed, const struct address *address)
{
    uint64_t words[2];

    memcpy(words, address->ip, sizeof words);
    return hash_word(hash_word(seed, words[0]) + address->port, words[1]);
}

void sighting_init(struct sighting *sighting, const struct tracker *tracker, uint32_t netns,
                   const struct packet *packet)
{
    const struct address *source = &packet->source;
    const struct address *destination = &packet->destination;
    unsigned source_end = source->port != destination->port
                              ? source->port > destination->port
                              : memcmp(source->ip, destination->ip, sizeof source->ip) > 0;

    sighting->packet = packet;
    sighting->point = (struct capture_point){netns, packet->interface, packet->outgoing};
    sighting->source_end = source_end;
    sighting->key.ends[source_end] = *source;
    sighting->key.ends[!source_end] = *destination;
    sighting->key.netns = netns;
    sighting->key.network = packet->network;
    sighting->key.transport = packet->transport;
    sighting->hash = hash_end(tracker->views.seed, source) + hash_end(tracker->views.seed, destination) +
                     hash_word(tracker->views.seed, (uint64_t)netns << 32 | packet->network);
}

bool sighting_is_loopback(const struct sighting *sighting)
{
    return (sighting->point.netns && sighting->point.interface == LOOPBACK_INTERFACE) ||
           address_is_loopback(&sighting->packet->destination);
}

struct view *view_find(const struct tracker *tracker, const struct view_key *key, uint64_t hash)
{
    table_for_each_match (struct view, view, link, &tracker->views, hash) {
        if (!memcmp(&view->key, key, sizeof *key))
            return view;
    }
    return NULL;
}

static struct track *oldest(const struct tracker *tracker, enum track_state state)
{
    return CONTAINER_OF(tracker->queues[state].next, struct track, queue);
}

static void make_room(struct tracker *tracker, uint64_t time_ns)
{
    const size_t *counts = tracker->counts;

    while (counts[TRACK_ENDED] >= MAX_ENDED_TRACKS)
        track_free(tracker, oldest(tracker, TRACK_ENDED), CONNECTION_ENDED, time_ns);
    if (counts[TRACK_OPENING] + counts[TRACK_OPEN] + counts[TRACK_DATAGRAMS] < FLOW_MAX_CONNECTIONS)
        return;
    counters_hit_limit(tracker->options.counters, LIMIT_CONNECTIONS, 1);
    if (counts[TRACK_OPENING] > RESERVED_TRACKS)
        track_free(tracker, oldest(tracker, TRACK_OPENING), track_judge_handshake(oldest(tracker, TRACK_OPENING)),
                   time_ns);
    else if (counts[TRACK_DATAGRAMS] > RESERVED_TRACKS)
        track_free(tracker, oldest(tracker, TRACK_DATAGRAMS), CONNECTION_ENDED, time_ns);
    else
        track_free(tracker, oldest(tracker, TRACK_OPEN), CONNECTION_WATCH_OVER, time_ns);
}

static void insert_view(struct tracker *tracker, struct track *track, struct view *view, uint64_t hash)
{
    const struct scope *scope = &tracker->options.scope;

    view->track = track;
    track->view_count++;
    table_insert(&tracker->views, &view->link, hash);
    if (scope_names_port(scope, view->key.ends[0].port) || scope_names_port(scope, view->key.ends[1].port))
        track->port_in_scope = true;
}

static struct view view_of(const struct sighting *sighting, unsigned sender)
{
    return (struct view){
        .key = sighting->key, .interface = sighting->point.interface, .first_side = sender ^ sighting->source_end};
}

struct track *track_create(struct tracker *tracker, const struct sighting *sighting, enum track_state state)
{
    const struct scope *scope = &tracker->options.scope;
    uint64_t time_ns = sighting->packet->time_ns;

    make_room(tracker, time_ns);
    struct track *track = pool_take(tracker->track_pool, sizeof *track);
    if (!track)
        return NULL;
    *track = (struct track){.view = view_of(sighting, 0),
                            .state = state,
                            .start_ns = time_ns,
                            .last_ns = time_ns,
                            .port_in_scope = !scope->port_count,
                            .missing_proofs =
                                (scope->pid_count ? PROOF_PID : 0U) | (scope->cgroup_count ? PROOF_CGROUP : 0U)};
    for (unsigned side = 0; side < 2; side++) {
        track->homes[side] = &track->view;
        track->ends[side].party = (struct party){NULL, *view_address(&track->view, side), sighting->key.netns};
    }
    list_init(&track->queue);
    list_init(&track->lookup_queue);
    tracker->counts[state]++;
    track_enqueue(tracker, track, state, time_ns);
    insert_view(tracker, track, &track->view, sighting->hash);
    return track;
}

static struct view *copy_view(struct tracker *tracker, struct track *track, const struct view *model, uint64_t hash)
{
    struct view *view = track->view_count < TRACK_MAX_VIEWS ? malloc(sizeof *view) : NULL;

    if (!view) {
        counters_hit_limit(tracker->options.counters, LIMIT_CONNECTION_VIEWS, 1);
        return NULL;
    }
    *view = *model;
    view->next = track->view.next;
    track->view.next = view;
    insert_view(tracker, track, view, hash);
    return view;
}

struct view *track_add_view(struct tracker *tracker, struct track *track, const struct sighting *sighting,
                            unsigned sender)
{
    struct view model = view_of(sighting, sender);
    return copy_view(tracker, track, &model, sighting->hash);
}

void track_absorb(struct tracker *tracker, struct track *track, struct track *other, unsigned side)
{
    const struct view *view = &other->view;

    for (unsigned left = other->view_count; left; left--, view = view->next) {
        struct view *copy = copy_view(tracker, track, view, view->link.hash);
        if (!copy)
            break;
        copy->first_side ^= side;
        for (unsigned from = 0; from < 2; from++) {
            if (other->homes[from] == view && other->ends[from].match > track->ends[from ^ side].match)
                track_set_end(track, from ^ side, &other->ends[from], copy);
        }
    }
    if (other->client_certain && !track->client_certain) {
        track->client = other->client ^ side;
        track->client_certain = true;
    }
    track->missing_proofs &= other->missing_proofs;
    track->round_trip_ns = MAX(track->round_trip_ns, other->round_trip_ns);
    track_free(tracker, other, CONNECTION_ENDED, track->last_ns);
}

void track_enqueue(struct tracker *tracker, struct track *track, enum track_state state, uint64_t time_ns)
{
    tracker->counts[track->state]--;
    tracker->counts[state]++;
    track->state = state;
    track->queued_ns = time_ns;
    list_move_to_end(&tracker->queues[state], &track->queue);
}

void track_touch(struct tracker *tracker, struct track *track, uint64_t time_ns)
{
    track->last_ns = MAX(track->last_ns, time_ns);
    if (track->packets < UINT8_MAX)
        track->packets++;
    /* Order to the second is enough, and spares most packets the neighbours' cache lines. */
    if (time_ns > track->queued_ns + SECOND_NS)
        track_enqueue(tracker, track, track->state, time_ns);
}

static void unmark(struct tracker *tracker, struct track *track)
{
    if (track->marked)
        table_remove(&tracker->marks, &track->mark);
    track->marked = false;
}

struct track *track_find_marked(const struct tracker *tracker, uint64_t mark)
{
    return table_item(table_find(&tracker->marks, hash_word(tracker->marks.seed, mark)), offsetof(struct track, mark));
}

void track_mark(struct tracker *tracker, struct track *track, uint64_t mark)
{
    struct track *holder = track_find_marked(tracker, mark);

    if (holder)
        unmark(tracker, holder);
    unmark(tracker, track);
    table_insert(&tracker->marks, &track->mark, hash_word(tracker->marks.seed, mark));
    track->marked = true;
}

void track_release_reset(struct track *track)
{
    if (track->reset.held && track->connection)
        connection_reset(track->connection, track->reset.side, track->reset.time_ns);
    track->reset.held = false;
}

void track_close(struct tracker *tracker, struct track *track, enum connection_end end, uint64_t time_ns)
{
    track_release_reset(track);
    if (track->connection && track->awaits_handshake)
        connection_establish(track->connection, false);
    if (track->connection)
        connection_close(track->connection, end, time_ns);
    track->connection = NULL;
    list_remove(&track->lookup_queue);
    track_enqueue(tracker, track, TRACK_ENDED, time_ns);
}

void track_free(struct tracker *tracker, struct track *track, enum connection_end end, uint64_t time_ns)
{
    track_close(tracker, track, end, time_ns);
    tracker->counts[track->state]--;
    unmark(tracker, track);
    table_remove(&tracker->views, &track->view.link);
    for (struct view *view = track->view.next, *next; view; view = next) {
        next = view->next;
        table_remove(&tracker->views, &view->link);
        free(view);
    }
    for (unsigned side = 0; side < 2; side++)
        process_release(track->ends[side].party.process);
    list_remove(&track->queue);
    pool_give(tracker->track_pool, track, sizeof *track);
}
