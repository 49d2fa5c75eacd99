#include "proto/http2/streams.h"

#include "talkmap/time.h"

/* Ids only rise, so a sorted array grows at its end, and no choice of ids makes a search slow. */
struct slot {
    uint32_t id;
    struct http2_stream *stream;
};

static struct slot *slots_of(const struct http2_streams *streams)
{
    return (struct slot *)(void *)streams->slots.data;
}

static size_t count_of(const struct http2_streams *streams)
{
    return streams->slots.length / sizeof(struct slot);
}

/* The place of the first stream whose id is not below `id`. */
static size_t place_of(const struct http2_streams *streams, uint32_t id)
{
    const struct slot *slots = slots_of(streams);
    size_t low = 0;
    size_t high = count_of(streams);

    if (!high || slots[0].id >= id)
        return 0;
    if (slots[high - 1].id < id)
        return high;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (slots[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct slot *find(const struct http2_streams *streams, uint32_t id)
{
    size_t place = place_of(streams, id);

    return place < count_of(streams) && slots_of(streams)[place].id == id ? &slots_of(streams)[place] : NULL;
}

bool http2_streams_has(const struct http2_streams *streams, uint32_t id)
{
    return find(streams, id);
}

static bool is_in_doubt(const struct http2_streams *streams, const struct http2_stream *stream)
{
    return stream->losses != streams->losses;
}

/* Ends a stream whose response was not seen to end. The caller takes it out of the table. */
static void give_up(const struct http2_streams *streams, struct parse_context *context, struct http2_stream *stream,
                    enum close_reason reason)
{
    stream->ending_missed = is_in_doubt(streams, stream);
    if (!stream->answered && stream->ending_missed)
        counters_hit_limit(context->counters, LIMIT_UNPAIRED_CALLS, 1);
    else if (stream->answered || reason == CLOSE_ENDED)
        http2_stream_emit(stream, context);
    http2_stream_destroy(stream, context->pool);
}

static void remove_slot(struct http2_streams *streams, struct slot *slot)
{
    streams->slots.length -= sizeof *slot;
    memmove(slot, slot + 1, (count_of(streams) - (size_t)(slot - slots_of(streams))) * sizeof *slot);
}

static void finish(struct http2_streams *streams, struct parse_context *context, struct slot *slot)
{
    http2_stream_emit(slot->stream, context);
    http2_stream_destroy(slot->stream, context->pool);
    remove_slot(streams, slot);
}

static void open_stream(struct http2_streams *streams, struct parse_context *context, uint32_t id,
                        const struct http2_fields *request, uint64_t start_ns, bool ends)
{
    size_t count = count_of(streams);
    size_t place = place_of(streams, id);

    streams->newest_id = id;
    if (count == HTTP2_MAX_STREAMS) {
        counters_hit_limit(context->counters, LIMIT_PENDING_CALLS, 1);
        return;
    }
    if (!buffer_reserve(&streams->slots, context->pool, sizeof(struct slot)))
        return;
    struct http2_stream *stream = http2_stream_create(context, request, start_ns, ends);
    if (!stream)
        return;
    struct slot *slot = &slots_of(streams)[place];
    stream->losses = streams->losses - streams->losing;
    memmove(slot + 1, slot, (count - place) * sizeof *slot);
    *slot = (struct slot){id, stream};
    streams->slots.length += sizeof *slot;
}

/* The alternative is the trailers of a request that was missed, or that has been answered already. */
static bool is_request(const struct http2_streams *streams, uint32_t id, const struct http2_fields *fields, bool ends)
{
    return id % 2 && !fields->status &&
           (fields->has_pseudo || (fields->incomplete && (!ends || id > streams->newest_id)));
}

void http2_streams_take_fields(struct http2_streams *streams, struct parse_context *context, enum direction from,
                               uint32_t id, const struct http2_fields *fields, uint64_t start_ns, bool ends)
{
    struct slot *slot = find(streams, id);

    if (!slot) {
        if (from == FROM_CLIENT && is_request(streams, id, fields, ends))
            open_stream(streams, context, id, fields, start_ns, ends);
        return;
    }
    http2_stream_take_fields(slot->stream, context, from, fields, ends);
    if (from == FROM_SERVER && ends)
        finish(streams, context, slot);
    else if (from == FROM_SERVER)
        slot->stream->losses = streams->losses;
}

void http2_streams_take_body(struct http2_streams *streams, struct parse_context *context, enum direction from,
                             uint32_t id, struct slice body, uint64_t missed, bool ends)
{
    struct slot *slot = find(streams, id);

    if (!slot)
        return;
    http2_stream_take_body(slot->stream, context, from, body, missed, ends);
    if (from == FROM_SERVER && ends)
        finish(streams, context, slot);
    else if (from == FROM_SERVER)
        slot->stream->losses = streams->losses;
}

void http2_streams_break_bodies(struct http2_streams *streams, enum direction from)
{
    for (size_t place = 0; place < count_of(streams); place++) {
        struct kept_message *kept = slots_of(streams)[place].stream->kept;

        /* How much of each is missing can't be known; a byte is enough to make it a truncated one. */
        if (kept && !kept[from].ended && kept[from].wants_body)
            kept_message_skip(&kept[from], 1);
    }
}

void http2_streams_reset(struct http2_streams *streams, struct parse_context *context, enum direction from, uint32_t id,
                         uint32_t code)
{
    struct slot *slot = find(streams, id);

    if (!slot)
        return;
    /* A client's reset is the usual end of a watch, and a server's often follows trailers, which may be the loss. */
    if (from == FROM_SERVER && !is_in_doubt(streams, slot->stream))
        http2_stream_take_reset(slot->stream, context, code);
    give_up(streams, context, slot->stream, CLOSE_ENDED);
    remove_slot(streams, slot);
}

static void give_up_from(struct http2_streams *streams, struct parse_context *context, size_t first,
                         enum close_reason reason)
{
    for (size_t place = first; place < count_of(streams); place++)
        give_up(streams, context, slots_of(streams)[place].stream, reason);
    streams->slots.length = first * sizeof(struct slot);
}

void http2_streams_refuse(struct http2_streams *streams, struct parse_context *context, uint32_t last_id)
{
    give_up_from(streams, context, place_of(streams, last_id + 1), CLOSE_ENDED);
}

void http2_streams_expire(struct http2_streams *streams, struct parse_context *context)
{
    size_t left = 0;

    for (size_t place = 0; place < count_of(streams); place++) {
        struct slot slot = slots_of(streams)[place];
        bool may_expire = context->request_timeout_ns && (!slot.stream->answered || is_in_doubt(streams, slot.stream));

        if (may_expire && time_between(slot.stream->last_ns, context->time_ns) >= context->request_timeout_ns)
            give_up(streams, context, slot.stream, CLOSE_ENDED);
        else
            slots_of(streams)[left++] = slot;
    }
    streams->slots.length = left * sizeof(struct slot);
    if (!left)
        buffer_release(&streams->slots, context->pool);
}

void http2_streams_close(struct http2_streams *streams, struct parse_context *context, enum close_reason reason)
{
    give_up_from(streams, context, 0, reason);
    buffer_release(&streams->slots, context->pool);
}
