/* Cuts each direction into frames, and passes on what they say of streams. */
#include "proto/http2/http2.h"

#include "proto/common/framer.h"
#include "proto/http2/search.h"

/* After a search, this many frames must be credible, and not just legal. */
#define FRAMES_ON_TRIAL 4

enum phase {
    PHASE_PREFACE,
    PHASE_FRAMES,
    PHASE_LOST,
};

/* A header block that has begun and not ended. */
struct block {
    struct buffer bytes;
    uint64_t start_ns;
    uint32_t stream; /* 0 if there is none */
    bool ends_stream;
    bool promise;
    bool cut; /* the rest of it is not kept */
};

struct reader {
    struct framer framer;
    struct http2_frame frame;
    struct block block;
    struct hpack_decoder decoder;
    struct buffer held; /* in PHASE_LOST: bytes in which a frame may begin */
    uint32_t preface_read;
    uint32_t longest_frame;
    enum direction from;
    enum phase phase;
    uint8_t padding;
    uint8_t on_trial;
};

struct http2_connection {
    struct reader readers[2];
    struct http2_streams streams;
};

static const struct pairing_rules RULES = {
    .protocol = &HTTP2_PROTOCOL,
    .exchange_size = sizeof(struct http2_stream),
    .max_waiting = HTTP2_MAX_STREAMS,
    .full = LIMIT_PENDING_CALLS,
    .unpaired = LIMIT_UNPAIRED_CALLS,
    .by_id = true,
    .describe = http2_stream_describe,
};

static struct reader *reader_of(struct http2_connection *connection, const struct parse_context *context,
                                enum direction from)
{
    bool first = pairing_start(&connection->streams.pairing, &RULES, false);

    for (enum direction side = FROM_CLIENT; first && side <= FROM_SERVER; side++) {
        struct reader *reader = &connection->readers[side];

        reader->from = side;
        reader->longest_frame = HTTP2_USUAL_FRAME_LENGTH;
        reader->on_trial = 1;
        reader->phase = context->joined_late ? PHASE_LOST : side == FROM_CLIENT ? PHASE_PREFACE : PHASE_FRAMES;
        if (context->joined_late)
            hpack_forget(&reader->decoder);
    }
    return &connection->readers[from];
}

/* `bytes` is the whole block, or all that was kept of it. */
static void end_block(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                      struct slice bytes)
{
    struct block *block = &reader->block;
    struct http2_field_text text;
    struct http2_fields fields;

    http2_fields_decode(&reader->decoder, context, bytes, block->cut, &fields, &text);
    if (!block->promise)
        http2_streams_take_fields(streams, context, reader->from, block->stream, &fields, block->start_ns,
                                  block->ends_stream);
    if (fields.lines.data)
        buffer_release(&fields.lines, context->pool);
    if (block->bytes.data)
        buffer_release(&block->bytes, context->pool);
    block->stream = 0;
}

static void cut_block(struct http2_streams *streams, struct reader *reader, struct parse_context *context)
{
    reader->block.cut = true;
    if (reader->block.stream)
        end_block(streams, reader, context, buffer_slice(&reader->block.bytes));
}

static void lose_place(struct http2_streams *streams, struct reader *reader, struct parse_context *context)
{
    cut_block(streams, reader, context);
    hpack_forget(&reader->decoder);
    if (reader->phase != PHASE_LOST)
        http2_streams_break_bodies(streams, reader->from);
    if (reader->from == FROM_SERVER)
        http2_streams_doubt(streams);
    framer_reset(&reader->framer, context->pool);
    reader->held.length = 0;
    reader->phase = PHASE_LOST;
}

static bool is_acceptable(const struct http2_streams *streams, const struct reader *reader)
{
    const struct http2_frame *frame = &reader->frame;

    if (reader->block.stream)
        return frame->type == NGHTTP2_CONTINUATION && (frame->stream & INT32_MAX) == reader->block.stream;
    if (frame->type == NGHTTP2_CONTINUATION)
        return false;
    if (!reader->on_trial)
        return http2_frame_is_legal(frame);
    return http2_frame_is_credible(frame) && (frame->type != NGHTTP2_DATA || frame->length <= reader->longest_frame ||
                                              http2_streams_has(streams, frame->stream));
}

static bool begin_frame(struct http2_streams *streams, struct reader *reader)
{
    struct http2_frame *frame = &reader->frame;

    *frame = http2_frame_read(reader->framer.header);
    if (!is_acceptable(streams, reader))
        return false;
    frame->stream &= INT32_MAX;
    if (reader->on_trial)
        reader->on_trial--;
    else
        reader->longest_frame = MAX(reader->longest_frame, frame->length);
    if (reader->from == FROM_SERVER)
        streams->losing = false;
    if (http2_frame_begins_block(frame)) {
        reader->block = (struct block){
            .start_ns = reader->framer.start_ns,
            .stream = frame->stream,
            .ends_stream = frame->flags & NGHTTP2_FLAG_END_STREAM,
            .promise = frame->type == NGHTTP2_PUSH_PROMISE,
        };
    }
    framer_begin_body(&reader->framer, frame->length);
    reader->padding = 0;
    return true;
}

static void read_header(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                        struct slice *bytes)
{
    if (!framer_take_header(&reader->framer, HTTP2_FRAME_HEADER_SIZE, bytes, context->time_ns) ||
        begin_frame(streams, reader))
        return;
    bool broke_block = reader->block.stream;
    if (!reader->on_trial)
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, 1);
    lose_place(streams, reader, context);
    /* A real frame may begin inside what was taken for a header. */
    buffer_append(&reader->held, context->pool,
                  slice_skip((struct slice){reader->framer.header, HTTP2_FRAME_HEADER_SIZE}, broke_block ? 0 : 1));
}

static void read_block_part(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                            struct slice part, bool frame_ends)
{
    struct block *block = &reader->block;
    bool block_ends = frame_ends && reader->frame.flags & NGHTTP2_FLAG_END_HEADERS;
    size_t room = HTTP2_MAX_BLOCK - block->bytes.length;

    if (block_ends && !block->bytes.length && !block->cut && part.length <= room) {
        end_block(streams, reader, context, part);
        return;
    }
    if (!block->cut) {
        if (part.length > room)
            counters_hit_limit(context->counters, LIMIT_HTTP2_HEADER_BYTES, 1);
        block->cut = !buffer_append(&block->bytes, context->pool, slice_head(part, room)) || part.length > room;
    }
    if (block_ends)
        end_block(streams, reader, context, buffer_slice(&block->bytes));
}

/* Of the payload from `position` up to the framer's: how much precedes the content, and how much is content. */
static void find_content(const struct reader *reader, uint32_t position, uint32_t *before, uint32_t *content)
{
    uint32_t start = MAX(position, http2_frame_content_start(&reader->frame));
    uint32_t end = MIN(reader->framer.position, reader->frame.length - MIN(reader->padding, reader->frame.length));

    *before = start - position;
    *content = end > start ? end - start : 0;
}

static bool ends_streams(const struct http2_frame *frame)
{
    return frame->type == NGHTTP2_RST_STREAM || frame->type == NGHTTP2_GOAWAY;
}

/* Both such frames begin with a number: an error code, or the last stream that will be answered. */
static void read_ending(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                        struct slice *bytes)
{
    struct slice number;

    if (!framer_gather(&reader->framer, context->pool, sizeof(uint32_t), bytes, &number) ||
        number.length < sizeof(uint32_t))
        return;
    if (reader->frame.type == NGHTTP2_RST_STREAM)
        http2_streams_reset(streams, context, reader->from, reader->frame.stream, read_big_32(number.data));
    else if (reader->from == FROM_SERVER && !reader->on_trial)
        http2_streams_refuse(streams, context, read_big_32(number.data) & INT32_MAX);
}

static void read_payload(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                         struct slice *bytes)
{
    const struct http2_frame *frame = &reader->frame;
    uint32_t position = reader->framer.position;
    struct slice piece = framer_take_piece(&reader->framer, bytes);
    bool ends = !reader->framer.in_body;
    uint32_t before;
    uint32_t length;

    if (!position && piece.length && http2_frame_is_padded(frame))
        reader->padding = (uint8_t)piece.data[0];
    find_content(reader, position, &before, &length);

    struct slice content = slice_head(slice_skip(piece, before), length);
    if (frame->type == NGHTTP2_DATA)
        http2_streams_take_body(streams, context, reader->from, frame->stream, content, 0,
                                ends && frame->flags & NGHTTP2_FLAG_END_STREAM);
    else if (reader->block.stream)
        read_block_part(streams, reader, context, content, ends);
}

static void read_preface(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                         struct slice *bytes)
{
    struct slice expected = slice_head(slice_skip(HTTP2_PREFACE, reader->preface_read), bytes->length);

    if (!slice_starts_with(*bytes, expected)) {
        lose_place(streams, reader, context);
        return;
    }
    *bytes = slice_skip(*bytes, expected.length);
    reader->preface_read += (uint32_t)expected.length;
    if (reader->preface_read == HTTP2_PREFACE.length)
        reader->phase = PHASE_FRAMES;
}

/* Reads until the bytes end or the place is lost. */
static void read_frames(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                        struct slice *bytes)
{
    while (bytes->length && reader->phase != PHASE_LOST) {
        if (reader->phase == PHASE_PREFACE)
            read_preface(streams, reader, context, bytes);
        else if (!reader->framer.in_body)
            read_header(streams, reader, context, bytes);
        if (reader->framer.in_body && (bytes->length || !reader->frame.length))
            (ends_streams(&reader->frame) ? read_ending : read_payload)(streams, reader, context, bytes);
    }
}

static bool find_place(const struct http2_streams *streams, struct reader *reader, struct slice *bytes)
{
    if (!http2_search(&(struct http2_clues){streams, reader->from, reader->longest_frame}, bytes))
        return false;
    reader->phase = PHASE_FRAMES;
    reader->on_trial = FRAMES_ON_TRIAL;
    return true;
}

/* Searches the held bytes together with the first of the new ones. */
static void search_held(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                        struct slice *bytes)
{
    struct buffer joined = reader->held;
    struct slice added = slice_head(*bytes, PROBE_MAX_BYTES);

    reader->held = (struct buffer){0};
    if (buffer_append(&joined, context->pool, added)) {
        struct slice rest = buffer_slice(&joined);
        bool found = find_place(streams, reader, &rest);

        if (rest.length <= added.length) { /* the held ones came to nothing, and the new are judged where they lie */
            *bytes = slice_skip(*bytes, added.length - rest.length);
            reader->phase = PHASE_LOST;
        } else if (found) {
            rest.length -= added.length;
            read_frames(streams, reader, context, &rest);
            buffer_append(&reader->held, context->pool, rest);
        } else {
            buffer_append(&reader->held, context->pool, rest);
            *bytes = slice_skip(*bytes, added.length);
        }
    }
    buffer_release(&joined, context->pool);
}

static enum parse_result http2_feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct http2_connection *connection = state;
    struct http2_streams *streams = &connection->streams;
    struct reader *reader = reader_of(connection, context, from);

    while (bytes.length) {
        if (reader->phase != PHASE_LOST) {
            read_frames(streams, reader, context, &bytes);
        } else if (reader->held.length) {
            search_held(streams, reader, context, &bytes);
        } else if (!find_place(streams, reader, &bytes)) {
            buffer_append(&reader->held, context->pool, bytes);
            break;
        }
    }
    return PARSE_OK;
}

/* Passes over `length` missing bytes of the payload. False if they were needed. */
static bool skip_payload(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                         uint32_t length)
{
    const struct http2_frame *frame = &reader->frame;
    uint32_t position = reader->framer.position;
    uint32_t before;
    uint32_t missed;

    framer_skip(&reader->framer, length);
    framer_take_piece(&reader->framer, &SLICE(""));
    find_content(reader, position, &before, &missed);

    bool ends = !reader->framer.in_body;
    if (frame->type == NGHTTP2_DATA) {
        http2_streams_take_body(streams, context, reader->from, frame->stream, SLICE(""), missed,
                                ends && frame->flags & NGHTTP2_FLAG_END_STREAM);
    } else if (reader->block.stream) {
        reader->block.cut = true;
        read_block_part(streams, reader, context, SLICE(""), ends);
        return false;
    } else if (ends_streams(frame)) {
        if (reader->from == FROM_SERVER)
            http2_streams_doubt(streams);
        return false;
    }
    return true;
}

static enum parse_result http2_gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    struct http2_connection *connection = state;
    struct reader *reader = reader_of(connection, context, from);
    bool harmless = true;

    if (length && reader->framer.in_body) {
        uint32_t inside = (uint32_t)MIN(length, framer_remaining(&reader->framer));
        harmless = skip_payload(&connection->streams, reader, context, inside);
        length -= inside;
    }
    if (length)
        lose_place(&connection->streams, reader, context);
    return harmless && !length ? PARSE_OK : PARSE_LOST;
}

static void http2_expire(void *state, struct parse_context *context)
{
    pairing_expire(&((struct http2_connection *)state)->streams.pairing, context, false);
}

static void http2_close(void *state, struct parse_context *context, enum close_reason reason)
{
    struct http2_connection *connection = state;

    for (enum direction from = FROM_CLIENT; from <= FROM_SERVER; from++) {
        struct reader *reader = &connection->readers[from];

        cut_block(&connection->streams, reader, context);
        hpack_forget(&reader->decoder);
        buffer_release(&reader->held, context->pool);
        framer_reset(&reader->framer, context->pool);
    }
    pairing_close(&connection->streams.pairing, context, reason);
}

const struct protocol HTTP2_PROTOCOL = {
    .name = "http2",
    .family = FAMILY_HTTP,
    .variant = "grpc",
    .multiplexes = true,
    .state_size = sizeof(struct http2_connection),
    .probe = http2_probe,
    .feed = http2_feed,
    .gap = http2_gap,
    .expire = http2_expire,
    .close = http2_close,
    .redact = message_plain_body,
};
