#include "proto/common/frames.h"

#include "base/macros.h"

static void start(struct frames *frames, const struct parse_context *context)
{
    if (!frames->started)
        frames->placed[FROM_CLIENT] = frames->placed[FROM_SERVER] = !context->joined_late;
    frames->started = true;
}

static void lose_place(struct frames *frames, const struct frame_rules *rules, struct parse_context *context,
                       enum direction from)
{
    framer_reset(&frames->framers[from], context->pool);
    frames->segment_starts[from] = 0;
    frames->placed[from] = false;
    rules->lose(frames, context, from);
}

/* Drops a wrong guess up to the next segment that began within it. False if none did. */
static bool guess_again(struct frames *frames, enum direction from, size_t size)
{
    struct framer *framer = &frames->framers[from];
    uint32_t later = frames->segment_starts[from] & ~1U;
    size_t dropped = later ? (size_t)__builtin_ctz(later) : size;

    memmove(framer->header, framer->header + dropped, size - dropped);
    framer->header_length = (uint8_t)(size - dropped);
    frames->segment_starts[from] = later >> dropped;
    return later != 0;
}

/* False if no frame begins within `bytes`. */
static bool begin_frame(struct frames *frames, const struct frame_rules *rules, struct parse_context *context,
                        enum direction from, struct slice *bytes)
{
    struct framer *framer = &frames->framers[from];
    size_t size = rules->header_sizes[from];
    struct frame_shape shape = {0};

    if (!frames->placed[from])
        frames->segment_starts[from] |= 1U << framer->header_length;
    while (framer_take_header(framer, size, bytes, context->time_ns)) {
        if (rules->begin(frames, context, from, !frames->placed[from], &shape)) {
            frames->placed[from] = true;
            frames->segment_starts[from] = 0;
            frames->wanted[from] = shape.wanted;
            framer_begin_body(framer, shape.length);
            return true;
        }
        if (frames->placed[from]) {
            counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, 1);
            lose_place(frames, rules, context, from);
            break;
        }
        if (!guess_again(frames, from, size))
            break;
        framer->start_ns = context->time_ns;
    }
    return false;
}

static void read_body(struct frames *frames, const struct frame_rules *rules, struct parse_context *context,
                      enum direction from, struct slice *bytes)
{
    struct framer *framer = &frames->framers[from];
    struct slice head;

    if (rules->pass && bytes->length)
        rules->pass(frames, context, from, slice_head(*bytes, framer_remaining(framer)));
    if (framer_gather(framer, context->pool, frames->wanted[from], bytes, &head))
        rules->take(frames, context, from, slice_head(head, frames->wanted[from]));
}

void frames_feed(struct frames *frames, const struct frame_rules *rules, struct parse_context *context,
                 enum direction from, struct slice bytes)
{
    start(frames, context);
    while (bytes.length && (frames->framers[from].in_body || begin_frame(frames, rules, context, from, &bytes)))
        read_body(frames, rules, context, from, &bytes);
}

enum parse_result frames_gap(struct frames *frames, const struct frame_rules *rules, struct parse_context *context,
                             enum direction from, uint64_t length)
{
    struct framer *framer = &frames->framers[from];
    uint32_t within = framer->in_body ? (uint32_t)MIN(length, framer_remaining(framer)) : 0;
    bool was_wanted = framer->position < frames->wanted[from];

    start(frames, context);
    if (framer_skip(framer, within)) {
        if (rules->pass)
            rules->pass(frames, context, from, (struct slice){NULL, within});
        read_body(frames, rules, context, from, &(struct slice){"", 0});
    }
    if (within < length)
        lose_place(frames, rules, context, from);
    return within < length || was_wanted ? PARSE_LOST : PARSE_OK;
}

void frames_shrink(struct frames *frames, struct pool *pool, bool all)
{
    for (struct framer *framer = frames->framers; framer < frames->framers + 2; framer++) {
        if (all || framer_is_idle(framer))
            framer_reset(framer, pool);
    }
}
