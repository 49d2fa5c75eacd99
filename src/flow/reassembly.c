/* Puts segments in order: within a direction by sequence number, and between the two by acknowledgement, so that a
 * response never reaches the parser before the request that its sender had received. */
#include "base/macros.h"
#include "flow/connection.h"
#include "talkmap/time.h"

#define CACHE_LINE_BYTES ((size_t)64)
#define MAX_HELD_BYTES (256 * KIB)
/* Bytes that the receiver has acknowledged won't be sent again: only the capture itself can still bring them. */
#define ACKNOWLEDGED_WAIT_NS SECOND_NS
#define RETRANSMISSION_WAIT_NS (30 * SECOND_NS)

/* A segment with its numbers widened. `acknowledged` is 0 where it is unknown. */
struct piece {
    uint64_t start;
    uint64_t acknowledged;
    uint64_t time_ns;
    struct slice payload;
    uint32_t length;
    unsigned flags;
};

struct held_segment {
    struct held_segment *next;
    struct piece piece;
    char bytes[];
};

static void skip_to(struct connection *connection, unsigned side, uint64_t position, uint64_t time_ns)
{
    struct stream *stream = &connection->streams[side];

    if (position <= stream->next || stream->ended)
        return;
    stream->end = MAX(stream->end, position);
    parsing_gap(connection, side, position - stream->next, MAX(time_ns, stream->time_ns), false);
    stream->next = position;
}

/* Bytes that the other side acknowledged were sent, even if none was seen. One alone may be a FIN. */
static void skip_acknowledged(struct connection *connection, unsigned side, uint64_t acknowledged, uint64_t time_ns)
{
    const struct stream *stream = &connection->streams[side];

    if (stream->held)
        skip_to(connection, side, MIN(acknowledged, stream->held->piece.start), time_ns);
    else if (acknowledged > stream->next + 1)
        skip_to(connection, side, acknowledged, time_ns);
}

/* Parses a piece now. Whatever should have come before it becomes a gap. */
static void deliver(struct connection *connection, unsigned side, const struct piece *piece)
{
    struct stream *stream = &connection->streams[side];
    const struct stream *other = &connection->streams[!side];
    uint64_t end = piece->start + piece->length;

    if (piece->acknowledged > other->next)
        skip_acknowledged(connection, !side, piece->acknowledged, piece->time_ns);
    if (piece->start > stream->next)
        skip_to(connection, side, piece->start, piece->time_ns);
    if (end > stream->next && !stream->ended) {
        struct slice fresh = slice_skip(piece->payload, stream->next - piece->start);
        stream->time_ns = MAX(stream->time_ns, piece->time_ns);
        if (fresh.length) {
            bool caught_up = !piece->acknowledged || piece->acknowledged >= other->next;
            parsing_feed(connection, side, fresh, stream->time_ns, caught_up);
            stream->next += fresh.length;
        }
        if (end > stream->next)
            parsing_gap(connection, side, end - stream->next, stream->time_ns, piece->flags & SEGMENT_SKIPPED);
        stream->next = end;
    }
    if ((piece->flags & SEGMENT_FIN) && !stream->ended) {
        stream->ended = true;
        connection_note_leaving(connection, side);
        parsing_end_side(connection, side, MAX(stream->time_ns, piece->time_ns));
    }
}

static void deliver_first_held(struct connection *connection, unsigned side)
{
    struct stream *stream = &connection->streams[side];
    struct held_segment *held = stream->held;
    size_t size = sizeof *held + held->piece.payload.length;

    stream->held = held->next;
    stream->held_bytes -= (uint32_t)size;
    deliver(connection, side, &held->piece);
    pool_give(connection->flow->reorder_pool, held, size);
}

static bool follows_on(const struct stream *stream, const struct piece *piece)
{
    return piece->start <= stream->next || stream->ended;
}

static bool is_ready(const struct connection *connection, unsigned side, const struct piece *piece)
{
    const struct stream *other = &connection->streams[!side];

    return follows_on(&connection->streams[side], piece) && (piece->acknowledged <= other->next || other->ended);
}

static void deliver_ready(struct connection *connection)
{
    unsigned client = connection->client_side;
    const struct stream *requests = &connection->streams[client];
    const struct stream *responses = &connection->streams[!client];

    while (requests->held || responses->held) {
        if (responses->held && is_ready(connection, !client, &responses->held->piece)) {
            deliver_first_held(connection, !client);
            continue;
        }
        /* A retransmission can acknowledge its own answer. The client goes first, unless it is being greeted. */
        bool each_waits = requests->held && responses->held && follows_on(requests, &requests->held->piece) &&
                          follows_on(responses, &responses->held->piece) &&
                          responses->held->piece.acknowledged > requests->next;
        if (!each_waits && !(requests->held && is_ready(connection, client, &requests->held->piece)))
            return;
        bool greeted = requests->from_start && requests->next == requests->first && responses->next > responses->first;
        deliver_first_held(connection, each_waits && greeted ? !client : client);
    }
}

/* Delivers the held segments of `side` that begin before `position`, each after those that it acknowledges. */
static void force_before(struct connection *connection, unsigned side, uint64_t position)
{
    const struct stream *stream = &connection->streams[side];
    const struct stream *other = &connection->streams[!side];

    while (stream->held && stream->held->piece.start < position) {
        bool other_first = other->held && other->held->piece.start < stream->held->piece.acknowledged;
        if (other_first && side == connection->client_side)
            other_first = other->held->piece.acknowledged <= stream->held->piece.start;
        deliver_first_held(connection, other_first ? !side : side);
    }
}

static void force(struct connection *connection, unsigned side, const struct piece *piece)
{
    force_before(connection, side, piece->start);
    force_before(connection, !side, piece->acknowledged);
    deliver(connection, side, piece);
}

static bool covers(const struct piece *held, const struct piece *piece)
{
    return held->start + held->payload.length >= piece->start + piece->payload.length &&
           held->start + held->length >= piece->start + piece->length &&
           (held->flags & SEGMENT_FIN) >= (piece->flags & SEGMENT_FIN);
}

/* Keeps a piece until its turn. False if an equal one is already kept. */
static bool hold(struct connection *connection, unsigned side, const struct piece *piece)
{
    struct stream *stream = &connection->streams[side];
    struct held_segment *before =
        stream->held && stream->last_held->piece.start <= piece->start ? stream->last_held : NULL;
    struct held_segment **place = before ? &before->next : &stream->held;
    size_t size = sizeof(struct held_segment) + piece->payload.length;

    for (; *place && (*place)->piece.start <= piece->start; place = &before->next)
        before = *place;
    if (before && covers(&before->piece, piece))
        return false;

    struct held_segment *held = pool_take(connection->flow->reorder_pool, size);
    if (!held) {
        force(connection, side, piece);
        return true;
    }
    *held = (struct held_segment){.next = *place, .piece = *piece};
    held->piece.payload.data = held->bytes;
    if (piece->payload.length)
        memcpy(held->bytes, piece->payload.data, piece->payload.length);
    *place = held;
    if (!held->next)
        stream->last_held = held;
    stream->held_bytes += (uint32_t)size;
    return true;
}

static void enforce_cap(struct connection *connection, unsigned side)
{
    const struct stream *stream = &connection->streams[side];

    while (stream->held_bytes > MAX_HELD_BYTES) {
        if (stream->acknowledged < stream->held->piece.start)
            counters_hit_limit(connection->flow->options.counters, LIMIT_REORDER_BYTES, 1);
        force_before(connection, side, stream->held->piece.start + 1);
        deliver_ready(connection);
    }
}

/* With many connections none is in the cache, and asking for all its lines at once is quicker than in turn. */
static void prefetch(const void *memory, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)memory + offset);
}

/* A probe repeats the last byte as a NUL. Once a stream has started its place gives it away, and a connection whose
 * handshake is under way sends none. */
static bool is_keep_alive(const struct connection *connection, unsigned side, const struct segment *segment)
{
    return !connection->streams[side].started && !connection->streams[!side].from_start && segment->length == 1 &&
           segment->payload.length == 1 && !segment->payload.data[0];
}

bool connection_add_segment(struct connection *connection, unsigned side, const struct segment *segment)
{
    prefetch(connection, sizeof *connection);
    if (connection->parsing.state)
        prefetch(connection->parsing.state, 4 * CACHE_LINE_BYTES);

    struct stream *stream = &connection->streams[side];
    struct piece piece = {
        .acknowledged = stream_note_acknowledgement(&connection->streams[!side], segment),
        .time_ns = segment->time_ns,
        .payload = slice_head(segment->payload, segment->length),
        .length = segment->length,
        .flags = segment->flags,
    };
    bool fin = (segment->flags & SEGMENT_FIN) && !stream->ended;
    bool answers =
        connection->parsing.protocol ? side != connection->parsing.client_side : connection->streams[!side].from_start;

    if ((!segment->length && !fin) || is_keep_alive(connection, side, segment) ||
        !stream_place_segment(stream, answers, segment, &piece.start))
        return false;
    uint64_t end = piece.start + piece.length;
    if ((stream->fin_seen && end > stream->end) || (end <= stream->next && !fin))
        return false;
    /* A lost FIN whose acknowledgement was seen has been taken for a byte of the gap before it. */
    if (fin && !stream->held && stream->next == end + 1 && stream->end == end + 1 &&
        stream->end - stream->first > stream->settled)
        stream->end = stream->next = end;

    bool fresh = end > stream->end;
    stream->end = MAX(stream->end, end);
    stream->fin_seen |= fin;
    connection->hung_up |= fin;
    connection_touch(connection, segment->time_ns);

    bool waiting = reassembly_is_waiting(connection);
    if (connection->parsing.stage == PARSING_OVER && !connection->decryption && !waiting) {
        stream->next = stream->end;
        stream->ended |= fin;
        if (fin)
            connection_note_leaving(connection, side);
        return fresh;
    }
    fresh = end > stream->next;
    if (!waiting && (segment->flags & SEGMENT_ORDERED)) {
        deliver(connection, side, &piece);
        return fresh;
    }
    if (is_ready(connection, side, &piece))
        deliver(connection, side, &piece);
    else if (segment->flags & SEGMENT_ORDERED)
        force(connection, side, &piece);
    else
        fresh = hold(connection, side, &piece) && fresh;
    if (reassembly_is_waiting(connection)) {
        deliver_ready(connection);
        enforce_cap(connection, side);
    }
    return fresh;
}

void connection_set_first_sequence(struct connection *connection, unsigned side, uint32_t sequence)
{
    if (stream_may_start(&connection->streams[side]))
        stream_start(&connection->streams[side], sequence, true);
}

void connection_set_total(struct connection *connection, unsigned side, const struct stream_total *total,
                          uint64_t time_ns)
{
    struct stream *stream = &connection->streams[side];

    if (!stream->started)
        stream_start(stream, total->first_sequence, total->from_start);
    uint64_t end = stream_position(stream->first, total->first_sequence) + total->total;
    if (end > stream->end) {
        stream->end = end;
        connection_touch(connection, time_ns);
    }
    if (total->reported && end > stream->next) {
        force_before(connection, side, end);
        skip_to(connection, side, end, time_ns);
        deliver_ready(connection);
    }
}

bool reassembly_is_waiting(const struct connection *connection)
{
    return connection->streams[0].held || connection->streams[1].held;
}

static bool is_overdue(const struct stream *stream, uint64_t now_ns)
{
    if (!stream->held)
        return false;
    const struct piece *piece = &stream->held->piece;
    bool may_be_sent_again = piece->start > MAX(stream->next, stream->acknowledged);
    return time_between(piece->time_ns, now_ns) >= (may_be_sent_again ? RETRANSMISSION_WAIT_NS : ACKNOWLEDGED_WAIT_NS);
}

void reassembly_expire(struct connection *connection, uint64_t now_ns)
{
    for (unsigned side = 0; side < 2; side++) {
        const struct stream *stream = &connection->streams[side];
        while (is_overdue(stream, now_ns)) {
            force_before(connection, side, stream->held->piece.start + 1);
            deliver_ready(connection);
        }
    }
    /* Otherwise a request whose response was lost, with only an ACK behind it, would time out as unanswered. */
    for (unsigned side = 0; side < 2 && !reassembly_is_waiting(connection); side++) {
        const struct stream *stream = &connection->streams[side];
        if (time_between(stream->acknowledged_ns, now_ns) >= ACKNOWLEDGED_WAIT_NS)
            skip_acknowledged(connection, side, stream->acknowledged, stream->acknowledged_ns);
    }
}

void reassembly_flush(struct connection *connection)
{
    /* The first bytes that are parsed may show that the other side is the client. */
    unsigned client = connection->client_side;

    force_before(connection, !client, UINT64_MAX);
    force_before(connection, client, UINT64_MAX);
    for (unsigned side = 0; side < 2; side++) {
        const struct stream *stream = &connection->streams[side];
        skip_acknowledged(connection, side, stream->acknowledged, stream->time_ns);
    }
}
