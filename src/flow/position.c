/* Turns 32-bit sequence numbers into positions, and decides where a stream without a handshake begins. */
#include "base/macros.h"
#include "flow/connection.h"

/* No window is this wide, so a segment so far from the rest is a stray, or follows a very large loss. */
#define FAR_BYTES (UINT64_C(1) << 28)
#define SEQUENCE_SPACE (UINT64_C(1) << 32)

void stream_start(struct stream *stream, uint32_t sequence, bool from_start)
{
    /* Positions start high enough that one before the first is still positive. */
    stream->first = stream->started ? stream_position(stream->first, sequence) : SEQUENCE_SPACE + sequence;
    stream->next = stream->end = stream->first;
    stream->started = true;
    stream->presumed = false;
    stream->from_start = from_start;
}

uint64_t stream_position(uint64_t near, uint32_t sequence)
{
    return near + (uint64_t)(int64_t)(int32_t)(sequence - (uint32_t)near);
}

static bool is_far(uint64_t one, uint64_t other)
{
    return MAX(one, other) - MIN(one, other) > FAR_BYTES;
}

/* While a joined stream's first segments still wait for their turn, it may prove to begin before them. */
static void begin_earlier(struct stream *stream, uint64_t position)
{
    if (!stream->from_start && stream->next == stream->first && position < stream->first &&
        !is_far(position, stream->end))
        stream->first = stream->next = position;
}

/* The other side's data, which the parser may have already, says where this stream stood. Bytes missing since then
 * may hold a response, and bytes from before then may be a request whose response has passed. */
static void join(struct stream *stream, bool answers, const struct segment *segment)
{
    stream_start(stream, segment->sequence, false);
    if (!stream->early_acknowledgements[0] || (segment->flags & SEGMENT_ORDERED))
        return;
    uint64_t oldest = stream_position(stream->first, stream->early_acknowledgements[0]);
    uint64_t newest = stream_position(stream->first, stream->early_acknowledgements[1]);

    if (is_far(oldest, stream->first) || is_far(newest, stream->first))
        return;
    stream->acknowledged = MAX(stream->acknowledged, newest);
    if (!answers && newest > stream->first)
        stream->next = stream->end = newest;
    else
        begin_earlier(stream, oldest);
}

/* One far segment is a stray, however many copies of it come. Another that goes on from it shows a loss. */
static bool believe_far_segment(struct stream *stream, const struct segment *segment)
{
    bool goes_on = stream->strayed && segment->sequence - stream->stray_end < FAR_BYTES;

    stream->stray_end = segment->sequence + MAX(segment->length, 1);
    stream->strayed = !goes_on && !(segment->flags & SEGMENT_ORDERED);
    return !stream->strayed;
}

bool stream_place_segment(struct stream *stream, bool answers, const struct segment *segment, uint64_t *start)
{
    if (stream_may_start(stream))
        join(stream, answers, segment);
    stream->has_segments = true;
    *start = stream_position(stream->end, segment->sequence);
    /* A total can run far ahead of the segments that are still to be read. */
    if (is_far(*start, stream->end) && !is_far(stream_position(stream->next, segment->sequence), stream->next)) {
        *start = stream_position(stream->next, segment->sequence);
    } else if (is_far(*start, stream->end)) {
        if (*start < stream->end)
            *start += SEQUENCE_SPACE;
        return believe_far_segment(stream, segment);
    }
    if (stream->held)
        begin_earlier(stream, *start);
    stream->strayed = false;
    return true;
}

static void note_early_acknowledgement(struct stream *stream, uint32_t number)
{
    uint32_t *early = stream->early_acknowledgements;

    if (!early[0] || (int32_t)(number - early[1]) > 0)
        early[1] = number;
    if (!early[0] || (int32_t)(number - early[0]) < 0)
        early[0] = number;
}

/* In a capture of one direction, only the acknowledgements show that the other is there. One byte may be a FIN. */
static void start_unseen(struct stream *stream, const struct segment *segment)
{
    uint32_t oldest = stream->early_acknowledgements[0];
    uint32_t unseen = segment->acknowledgement - oldest;

    if (oldest && unseen > 1 && unseen < FAR_BYTES && !(segment->flags & SEGMENT_ORDERED)) {
        stream_start(stream, oldest, false);
        stream->presumed = true;
    }
}

uint64_t stream_note_acknowledgement(struct stream *stream, const struct segment *segment)
{
    if (!(segment->flags & SEGMENT_ACK))
        return 0;
    if (!stream->started)
        start_unseen(stream, segment);
    if (stream_may_start(stream) && segment->length)
        note_early_acknowledgement(stream, segment->acknowledgement);
    if (!stream->started)
        return 0;
    uint64_t acknowledged = stream_position(stream->end, segment->acknowledgement);
    if (acknowledged > stream->end + FAR_BYTES)
        return 0;
    if (segment->length && stream->held)
        begin_earlier(stream, acknowledged);
    if (stream->fin_seen)
        acknowledged = MIN(acknowledged, stream->end);
    else if (!stream->has_segments && acknowledged == stream->acknowledged + 1 && stream->acknowledged > stream->end)
        acknowledged--; /* an unseen FIN behind unseen bytes */
    if (acknowledged > stream->acknowledged) {
        stream->acknowledged = acknowledged;
        stream->acknowledged_ns = segment->time_ns;
    }
    return acknowledged;
}
