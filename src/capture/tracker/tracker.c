/* Creates and ends the tracker, and times its tracks out. */
#include <stdlib.h>

#include "base/macros.h"
#include "capture/tracker/internal.h"

#define SWEEP_INTERVAL_NS (20 * MILLISECOND_NS)
#define LINGER_NS (10 * SECOND_NS)
#define UDP_IDLE_NS (60 * SECOND_NS)
#define TCP_IDLE_CHECK_NS (300 * SECOND_NS)
#define IDLE_CHECKS_PER_SWEEP 256
#define FIRST_SYN_TIMEOUT_NS SECOND_NS /* when a client first repeats its SYN */

struct tracker *tracker_create(const struct tracker_options *options)
{
    struct tracker *tracker = calloc(1, sizeof *tracker);

    if (!tracker)
        return NULL;
    tracker->options = *options;
    for (size_t state = 0; state < TRACK_STATES; state++)
        list_init(&tracker->queues[state]);
    list_init(&tracker->lookup_queue);
    /* Tracks are capped by their number, not by their bytes. */
    tracker->track_pool = pool_create(PTRDIFF_MAX, options->counters, LIMIT_CONNECTIONS);
    if (!tracker->track_pool || !table_init(&tracker->views) || !table_init(&tracker->marks)) {
        tracker_destroy(tracker);
        return NULL;
    }
    return tracker;
}

static struct track *track_of(struct list *link)
{
    return CONTAINER_OF(link, struct track, queue);
}

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    for (size_t state = 0; state < TRACK_STATES; state++) {
        list_for_each (link, &tracker->queues[state])
            track_free(tracker, track_of(link), CONNECTION_WATCH_OVER, track_of(link)->last_ns);
    }
    pool_destroy(tracker->track_pool);
    datagram_log_destroy(tracker->datagrams);
    table_destroy(&tracker->views);
    table_destroy(&tracker->marks);
    free(tracker);
}

/* A client may try again in spite of an ICMP error, and a connection that is established outlasts one. */
static void take_bounce(struct tracker *tracker, const struct view *view, const struct sighting *sighting)
{
    /* A SYN for a neighbour that doesn't answer ARP never leaves, and shows only in the error. */
    if (!view && (sighting->packet->tcp_flags & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_SYN) {
        tracker_add_segment(tracker, NULL, sighting);
        view = view_find(tracker, &sighting->key, sighting->hash);
    }
    if (!view || view_sender(view, sighting) != view->track->client)
        return;
    struct track *track = view->track;

    if (track->state == TRACK_OPENING)
        track->bounced |= sighting->packet->sequence + 1 == track->senders[track->client].first_sequence;
    else if (track->state == TRACK_DATAGRAMS && track->connection)
        connection_note_unreachable(track->connection, !track->client, sighting->packet->time_ns);
}

void tracker_add_packet(struct tracker *tracker, uint32_t netns, const struct packet *packet)
{
    struct sighting sighting;

    sighting_init(&sighting, tracker, netns, packet);
    struct view *view = view_find(tracker, &sighting.key, sighting.hash);
    if (packet->bounced)
        take_bounce(tracker, view, &sighting);
    else if (packet->transport == TRANSPORT_TCP)
        tracker_add_segment(tracker, view, &sighting);
    else
        tracker_add_datagram(tracker, view, &sighting);
}

/* Takes the track that has waited longest in its queue, if that is over `wait_ns`. */
static struct track *next_due(const struct tracker *tracker, enum track_state state, uint64_t wait_ns, uint64_t now_ns)
{
    if (list_is_empty(&tracker->queues[state]))
        return NULL;
    struct track *track = track_of(tracker->queues[state].next);
    return time_between(track->queued_ns, now_ns) > wait_ns ? track : NULL;
}

static void sweep(struct tracker *tracker, uint64_t now_ns)
{
    struct track *track;

    tracker_retry_lookups(tracker, now_ns);
    while ((track = next_due(tracker, TRACK_OPENING, SYN_PATIENCE_NS, now_ns))) {
        if (track_has_stopped_calling(track, now_ns))
            track_free(tracker, track, track_judge_handshake(track), now_ns);
        else
            track_enqueue(tracker, track, TRACK_OPENING, now_ns);
    }
    while ((track = next_due(tracker, TRACK_DATAGRAMS, UDP_IDLE_NS, now_ns)))
        track_free(tracker, track, CONNECTION_ENDED, now_ns);
    while ((track = next_due(tracker, TRACK_ENDED, LINGER_NS, now_ns)))
        track_free(tracker, track, CONNECTION_ENDED, now_ns);
    /* Silence ends no TCP connection, but its last packets may have been dropped. */
    for (int checks = 0; tracker->options.finder && checks < IDLE_CHECKS_PER_SWEEP; checks++) {
        if (!(track = next_due(tracker, TRACK_OPEN, TCP_IDLE_CHECK_NS, now_ns)))
            break;
        if (track_is_gone(tracker, track))
            track_close(tracker, track, CONNECTION_ENDED, now_ns);
        else
            track_enqueue(tracker, track, TRACK_OPEN, now_ns);
    }
}

void tracker_advance(struct tracker *tracker, uint64_t now_ns)
{
    /* The difference wraps if time has stepped back, as between files that were joined. */
    if (now_ns - tracker->last_sweep_ns + SWEEP_INTERVAL_NS >= 2 * SWEEP_INTERVAL_NS) {
        tracker->last_sweep_ns = now_ns;
        sweep(tracker, now_ns);
    }
    flow_advance(tracker->options.flow, now_ns);
}

static enum connection_end final_state(const struct tracker *tracker, const struct track *track, uint64_t now_ns)
{
    switch (track->state) {
    case TRACK_OPENING:
        if (track->bounced || time_between(track->start_ns, now_ns) >= FIRST_SYN_TIMEOUT_NS ||
            (!track->senders[!track->client].seen && track_is_gone(tracker, track)))
            return track_judge_handshake(track);
        return CONNECTION_WATCH_OVER;
    case TRACK_OPEN:
        if (tracker->options.counters->lost_events && track_is_gone(tracker, track))
            return CONNECTION_ENDED;
        return CONNECTION_WATCH_OVER;
    case TRACK_ENDED:
        return CONNECTION_ENDED;
    default:
        return CONNECTION_WATCH_OVER;
    }
}

void tracker_finish(struct tracker *tracker, uint64_t now_ns)
{
    sweep(tracker, now_ns);
    flow_advance(tracker->options.flow, now_ns);
    for (size_t state = 0; state < TRACK_STATES; state++) {
        list_for_each (link, &tracker->queues[state])
            track_free(tracker, track_of(link), final_state(tracker, track_of(link), now_ns), now_ns);
    }
}
