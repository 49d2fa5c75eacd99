/* TCP: handshakes, the joining of views by sequence number, retransmissions and ends. */
#include "capture/tracker/internal.h"

#define MAX_WINDOW (UINT32_C(1) << 26)     /* a sequence number further off belongs to another connection */
#define INITIAL_WINDOW (UINT32_C(1) << 16) /* what a side can send before the handshake is over */
#define MARKED_PACKETS 32                  /* by then, a track that began in mid-stream has shown all its views */
#define COPIED_IP_IDS 64

static bool is_within(uint32_t sequence, uint32_t start, uint32_t length)
{
    return sequence - start <= length;
}

static bool is_before(uint32_t one, uint32_t other)
{
    return (int32_t)(one - other) < 0;
}

static bool has_flag(const struct packet *packet, enum tcp_flag flag)
{
    return packet->tcp_flags & flag;
}

static bool is_connect(const struct packet *packet)
{
    return (packet->tcp_flags & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_SYN;
}

static uint32_t payload_sequence(const struct packet *packet)
{
    return packet->sequence + has_flag(packet, TCP_SYN);
}

/* Made-up captures and port scanners give many connections one sequence number. So a packet is a copy only if it was
 * captured somewhere else, and an answer only if it goes to the very socket that asked. */
static bool may_be_copy(const struct track *track, unsigned sender, const struct sighting *sighting)
{
    const struct sender *original = &track->senders[sender];

    return original->seen && !same_point(&original->point, &sighting->point) && !sighting_is_loopback(sighting) &&
           !address_is_loopback(view_address(&track->view, !sender)) &&
           is_within(original->next_sequence, sighting->packet->sequence, MAX_WINDOW);
}

static bool may_be_answer(const struct track *track, unsigned asker, const struct sighting *sighting)
{
    const struct view *view = &track->view;

    if (!track->senders[asker].seen || track->senders[!asker].seen || view->key.netns != sighting->key.netns ||
        view->key.network != sighting->key.network)
        return false;
    /* On a live loopback, sequence numbers are the kernel's, and both addresses may have been translated. */
    return same_address(view_address(view, asker), &sighting->packet->destination) ||
           (sighting->key.netns && sighting_is_loopback(sighting));
}

static struct track *find_recent(const struct tracker *tracker, uint32_t mark, const struct packet *packet)
{
    struct track *track = track_find_marked(tracker, mark);

    return track && time_between(track->last_ns, packet->time_ns) < COPY_WINDOW_NS ? track : NULL;
}

/* Finds the track that this packet belongs to under another tuple or in another namespace, and its sender there.
 * A handshake is marked by the number that its answer acknowledges, any other track by its last acknowledgement. */
static struct track *find_by_other_view(const struct tracker *tracker, const struct sighting *sighting,
                                        unsigned *sender)
{
    const struct packet *packet = sighting->packet;
    uint32_t mark = is_connect(packet) ? packet->sequence + 1 + packet->length : packet->acknowledgement;
    struct track *track = find_recent(tracker, mark, packet);

    if (track && track->fresh) {
        *sender = track->client ^ !is_connect(packet);
        if (may_be_copy(track, *sender, sighting))
            return track;
        return !is_connect(packet) && may_be_answer(track, track->client, sighting) ? track : NULL;
    }
    if (has_flag(packet, TCP_SYN))
        return NULL;
    for (*sender = 0; track && *sender < 2; ++*sender) {
        if (may_be_copy(track, *sender, sighting))
            return track;
    }
    track = find_recent(tracker, packet->sequence, packet);
    if (!track || track->fresh)
        return NULL;
    *sender = track->senders[0].seen;
    bool acknowledges = is_within(track->senders[!*sender].next_sequence, packet->acknowledgement, MAX_WINDOW);
    return acknowledges && may_be_answer(track, !*sender, sighting) ? track : NULL;
}

static struct view *start_track(struct tracker *tracker, const struct sighting *sighting)
{
    const struct packet *packet = sighting->packet;
    bool handshake = has_flag(packet, TCP_SYN);

    if (has_flag(packet, TCP_RST) || (!handshake && !packet->length))
        return NULL;
    struct track *track = track_create(tracker, sighting, handshake ? TRACK_OPENING : TRACK_OPEN);
    if (!track)
        return NULL;
    track->fresh = track->client_certain = handshake;
    track->established = !handshake;
    if (handshake) {
        track->client = has_flag(packet, TCP_ACK);
        track_mark(tracker, track, track->client ? packet->acknowledgement : packet->sequence + 1 + packet->length);
    } else {
        track->client = port_rank(packet->source.port) > port_rank(packet->destination.port);
        track->awaits_handshake = true;
        list_move_to_end(&tracker->lookup_queue, &track->lookup_queue);
    }
    track_identify(tracker, track);
    track_publish(tracker, track);
    return &track->view;
}

static struct view *join_or_start(struct tracker *tracker, const struct sighting *sighting)
{
    unsigned sender = 0;
    struct track *twin = find_by_other_view(tracker, sighting, &sender);

    if (!twin)
        return start_track(tracker, sighting);
    struct view *view = track_add_view(tracker, twin, sighting, sender);
    if (view && twin->state != TRACK_ENDED)
        track_identify_view(tracker, twin, view, !sender);
    return view;
}

/* An old socket's first packet may show that its connection is on the map already, from the other side of a NAT. */
static struct view *join_adopted(struct tracker *tracker, struct view *view, const struct sighting *sighting)
{
    unsigned sender = 0;
    struct track *twin = find_by_other_view(tracker, sighting, &sender);

    if (!twin)
        return view;
    track_absorb(tracker, twin, view->track, sender ^ view_sender(view, sighting));
    track_publish(tracker, twin);
    return view_find(tracker, &sighting->key, sighting->hash);
}

/* Whether a SYN or SYN-ACK is this connection's own, repeated or overtaken, and not the next one's on its tuple. */
static bool is_own_handshake(const struct track *track, unsigned side, const struct packet *packet)
{
    const struct sender *sender = &track->senders[side];
    const struct sender *peer = &track->senders[!side];
    uint32_t first = packet->sequence + 1;

    if (track->state == TRACK_ENDED && time_between(track->last_ns, packet->time_ns) > COPY_WINDOW_NS)
        return false;
    /* A client that was refused may repeat its SYN, and be let in after all. */
    if (has_flag(packet, TCP_ACK) && peer->synchronised && !track->established)
        return track->state != TRACK_ENDED && is_within(packet->acknowledgement, peer->first_sequence, INITIAL_WINDOW);
    if (sender->synchronised)
        return is_within(sender->first_sequence, first, packet->length);
    if (sender->seen)
        return is_within(sender->first_sequence, first, INITIAL_WINDOW) &&
               time_between(track->start_ns, packet->time_ns) < COPY_WINDOW_NS;
    if (has_flag(packet, TCP_ACK))
        return peer->seen &&
               is_within(peer->first_sequence, packet->acknowledgement - INITIAL_WINDOW, 2 * INITIAL_WINDOW);
    return track->state == TRACK_OPENING; /* a simultaneous open */
}

static struct view *reuse_tuple(struct tracker *tracker, struct view *view, const struct sighting *sighting)
{
    struct track *old = view->track;
    unsigned old_side = view_sender(view, sighting);
    uint32_t stale[2] = {old->senders[old_side].next_sequence, old->senders[!old_side].next_sequence};
    bool had_data = old->senders[0].has_sent_data || old->senders[1].has_sent_data;

    track_free(tracker, old, old->established ? CONNECTION_ENDED : track_judge_handshake(old),
               sighting->packet->time_ns);
    view = join_or_start(tracker, sighting);
    if (view && had_data) {
        unsigned side = view_sender(view, sighting);
        view->track->reused = true;
        view->track->senders[side].stale_sequence = stale[0];
        view->track->senders[!side].stale_sequence = stale[1];
    }
    return view;
}

/* Whether a packet without SYN is left over from an earlier connection on the tuple, or forged. */
static bool is_foreign(const struct track *track, unsigned side, const struct packet *packet)
{
    const struct sender *sender = &track->senders[side];
    const struct sender *peer = &track->senders[!side];

    if (!track->established) {
        if (sender->synchronised)
            return !is_within(packet->sequence, sender->first_sequence, MAX_WINDOW);
        return has_flag(packet, TCP_ACK) && !is_within(packet->acknowledgement, peer->first_sequence, MAX_WINDOW);
    }
    if (has_flag(packet, TCP_RST) && sender->seen)
        return !is_within(packet->sequence, sender->next_sequence - MAX_WINDOW, 2 * MAX_WINDOW);
    return track->reused && time_between(track->start_ns, packet->time_ns) < COPY_WINDOW_NS && sender->seen &&
           is_within(sender->stale_sequence, packet->sequence, INITIAL_WINDOW) &&
           !is_within(packet->sequence, sender->first_sequence,
                      sender->next_sequence - sender->first_sequence + INITIAL_WINDOW);
}

static void synchronise(struct track *track, unsigned side, uint32_t first_sequence)
{
    struct sender *sender = &track->senders[side];

    if (sender->has_sent_data || (sender->synchronised && sender->first_sequence == first_sequence))
        return;
    sender->synchronised = true;
    sender->first_sequence = first_sequence;
    if (track->connection)
        connection_set_first_sequence(track->connection, side, first_sequence);
}

static void take_handshake(struct tracker *tracker, struct track *track, unsigned side, const struct packet *packet)
{
    bool answer = has_flag(packet, TCP_ACK);

    synchronise(track, side, packet->sequence + 1);
    if (answer && !track->senders[!side].synchronised)
        synchronise(track, !side, packet->acknowledgement);
    if (!track->fresh) { /* data was seen before this handshake packet */
        track->fresh = track->client_certain = true;
        track->client = side ^ answer;
        track->awaits_handshake = false;
        track_publish(tracker, track);
    }
}

/* Where the link layer doesn't tell interfaces apart, the IP id does: a retransmission gets a new one. */
static bool is_same_packet(const struct sender *sender, const struct packet *packet)
{
    if (sender->ip_id_varies)
        return (uint16_t)(sender->last_ip_id - packet->ip_id) < COPIED_IP_IDS;
    return packet->ip_id == sender->last_ip_id && packet->sequence == sender->last_sequence &&
           time_between(sender->last_ns, packet->time_ns) < SAME_POINT_COPY_NS;
}

/* Notes how far a side has sent, and returns whether this packet was sent for the second time. */
static bool note_sent(struct sender *sender, const struct sighting *sighting, bool had_new_bytes)
{
    const struct packet *packet = sighting->packet;
    uint32_t end = payload_sequence(packet) + packet->length + has_flag(packet, TCP_FIN);
    bool repeated = false;

    if (!sender->seen) {
        sender->seen = true;
        sender->point = sighting->point;
        sender->next_sequence = end;
        if (!sender->synchronised)
            sender->first_sequence = payload_sequence(packet);
    } else if (!same_point(&sender->point, &sighting->point)) {
        if (time_between(sender->last_ns, packet->time_ns) > COPY_WINDOW_NS && is_before(sender->next_sequence, end))
            sender->point = sighting->point; /* the route has changed */
        else
            return false;
    } else if (end != packet->sequence && is_before(packet->sequence, sender->next_sequence)) {
        bool keep_alive = packet->length == 1 && end == sender->next_sequence && !has_flag(packet, TCP_FIN);
        bool late = had_new_bytes && !is_before(sender->next_sequence, end);
        if (is_same_packet(sender, packet))
            return false;
        repeated = !keep_alive && !late;
    } else if (packet->ip_id && sender->last_ip_id && packet->ip_id != sender->last_ip_id) {
        sender->ip_id_varies = true;
    }
    if (is_before(sender->next_sequence, end))
        sender->next_sequence = end;
    sender->last_sequence = packet->sequence;
    sender->last_ip_id = packet->ip_id;
    sender->last_ns = packet->time_ns;
    return repeated;
}

static bool feed(struct track *track, unsigned side, const struct packet *packet)
{
    struct segment segment = {
        .time_ns = packet->time_ns,
        .sequence = payload_sequence(packet),
        .acknowledgement = packet->acknowledgement,
        .length = packet->length,
        .flags = (has_flag(packet, TCP_ACK) ? SEGMENT_ACK : 0U) | (has_flag(packet, TCP_FIN) ? SEGMENT_FIN : 0U),
        .payload = packet->payload,
    };

    if (!track->connection || (has_flag(packet, TCP_SYN) && !packet->length))
        return false;
    return connection_add_segment(track->connection, side, &segment);
}

/* The reset has overtaken bytes of its sender, or the capture lacks them. The last number may be a FIN's. */
static bool reset_is_early(const struct track *track)
{
    const struct sender *sender = &track->senders[track->reset.side];

    return sender->seen && is_before(sender->next_sequence + 1, track->reset.sequence);
}

static void take_reset(struct tracker *tracker, struct track *track, unsigned side, const struct packet *packet)
{
    bool acknowledges = has_flag(packet, TCP_ACK);

    /* A balancer's health check may end the handshake and the connection with one packet. */
    if (!track->established && side == track->client && acknowledges && packet->acknowledgement)
        track_establish(tracker, track, side, packet);
    if (!track->established) {
        track_close(tracker, track, track->senders[track->client].seen ? CONNECTION_FAILED : CONNECTION_WATCH_OVER,
                    packet->time_ns);
        return;
    }
    /* After its FIN, a side resets what it has not read. */
    if (track->connection && acknowledges && !track->senders[side].has_sent_fin)
        connection_add_segment(track->connection, side,
                               &(struct segment){.time_ns = packet->time_ns,
                                                 .acknowledgement = packet->acknowledgement,
                                                 .flags = SEGMENT_ACK});
    track->reset = (struct reset){packet->time_ns, packet->sequence, (uint8_t)side, true};
    if (!reset_is_early(track))
        track_release_reset(track);
    /* The connection stays until the track goes, for the bytes that were under way. */
    list_remove(&track->lookup_queue);
    track_enqueue(tracker, track, TRACK_ENDED, packet->time_ns);
}

static void take_segment(struct tracker *tracker, struct track *track, unsigned side, const struct sighting *sighting)
{
    const struct packet *packet = sighting->packet;
    struct sender *sender = &track->senders[side];
    bool handshake = has_flag(packet, TCP_SYN);

    if (handshake)
        take_handshake(tracker, track, side, packet);
    else if (track->state == TRACK_OPENING)
        track_establish(tracker, track, side, packet);
    if (!track->fresh && track->packets < MARKED_PACKETS)
        track_mark(tracker, track, packet->acknowledgement);
    if (packet->length && !sender->has_sent_data) {
        if (track->state != TRACK_ENDED)
            track_identify_sender(tracker, track, side, packet->time_ns);
        sender->has_sent_data = true;
    }
    bool had_new_bytes = feed(track, side, packet);
    uint64_t pause_ns = time_between(sender->last_ns, packet->time_ns);
    if (note_sent(sender, sighting, had_new_bytes)) {
        if (track->connection)
            connection_add_retransmits(track->connection, 1);
        if (handshake)
            track_note_repeated_handshake(tracker, track, side, pause_ns);
    }
    if (track->reset.held && !reset_is_early(track))
        track_release_reset(track);
    sender->has_sent_fin |= has_flag(packet, TCP_FIN);
    if (track->state == TRACK_OPEN && track->senders[0].has_sent_fin && track->senders[1].has_sent_fin &&
        (!track->connection || connection_is_finished(track->connection)))
        track_close(tracker, track, CONNECTION_ENDED, packet->time_ns);
}

void tracker_add_segment(struct tracker *tracker, struct view *view, const struct sighting *sighting)
{
    const struct packet *packet = sighting->packet;
    bool reset = has_flag(packet, TCP_RST);
    bool handshake = has_flag(packet, TCP_SYN) && !reset;

    if (!view)
        view = join_or_start(tracker, sighting);
    else if (handshake && !is_own_handshake(view->track, view_sender(view, sighting), packet))
        view = reuse_tuple(tracker, view, sighting);
    else if (!view->track->packets)
        view = join_adopted(tracker, view, sighting);
    if (!view)
        return;

    struct track *track = view->track;
    unsigned side = view_sender(view, sighting);
    if (!handshake && is_foreign(track, side, packet))
        return;
    track_touch(tracker, track, packet->time_ns);
    if (!reset)
        take_segment(tracker, track, side, sighting);
    else if (track->state != TRACK_ENDED)
        take_reset(tracker, track, side, packet);
}
