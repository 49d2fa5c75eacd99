/* How long a connect took, and whether it failed. */
#include "base/macros.h"
#include "capture/tracker/internal.h"

/* No stack repeats a SYN sooner. What comes sooner is the same packet on another interface. */
#define LEAST_SYN_PAUSE_NS (200 * MILLISECOND_NS)
/* A SYN-ACK that is not acknowledged is repeated for about this long. */
#define SYN_ACK_LIFETIME_NS (64 * SECOND_NS)

void track_note_repeated_handshake(struct tracker *tracker, struct track *track, unsigned side, uint64_t pause_ns)
{
    /* A full accept queue ignores the client's ACK, and soon asks for it again. TCP_DEFER_ACCEPT does the same to a
     * client that has nothing to say, but mostly much later. */
    bool deferred = track->established && !track->senders[track->client].has_sent_data && pause_ns > SYN_PATIENCE_NS;

    track->handshake_repeated |= side != track->client;
    if (pause_ns < LEAST_SYN_PAUSE_NS || deferred)
        return;
    track->slow = true;
    track_publish(tracker, track);
}

void track_establish(struct tracker *tracker, struct track *track, unsigned side, const struct packet *packet)
{
    const struct sender *client = &track->senders[track->client];
    const struct sender *server = &track->senders[!track->client];
    /* If the handshake's last ACK was missed, this packet may be much later. */
    bool is_last_ack = side == track->client && packet->sequence == client->next_sequence;
    uint64_t end_ns = is_last_ack || !server->seen ? packet->time_ns : server->last_ns;

    /* From the SYN to the ACK of its answer is one round trip, wherever on the path they were captured. */
    if (side == track->client && client->seen && server->seen && !track->handshake_repeated)
        track->round_trip_ns = time_between(client->last_ns, packet->time_ns);
    if (client->seen)
        track->connect_ns = MAX(time_between(track->start_ns, end_ns), 1);
    track->established = true;
    track_enqueue(tracker, track, TRACK_OPEN, packet->time_ns);
    track_publish(tracker, track);
}

bool track_has_stopped_calling(const struct track *track, uint64_t now_ns)
{
    /* A client doubles its pauses, so its next SYN is due within the time that it has been trying. */
    uint64_t patience_ns = track_judge_handshake(track) == CONNECTION_FAILED
                               ? time_between(track->start_ns, track->last_ns) + SYN_PATIENCE_NS
                               : SYN_ACK_LIFETIME_NS;

    return time_between(track->last_ns, now_ns) > patience_ns;
}

enum connection_end track_judge_handshake(const struct track *track)
{
    bool answered = track->senders[!track->client].seen && !track->slow;

    return track->senders[track->client].seen && !answered ? CONNECTION_FAILED : CONNECTION_WATCH_OVER;
}
