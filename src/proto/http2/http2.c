/* Cuts each direction into frames, and passes on what they say of streams. */
#include "proto/http2/http2.h"

#include "proto/http2/search.h"

/* After a search, this many frames must be credible, and not just legal. */
#define FRAMES_ON_TRIAL 4

enum phase {
    PHASE_PREFACE,
    PHASE_HEADER,
    PHASE_PAYLOAD,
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
    struct http2_frame frame;
    struct block block;
    struct hpack_decoder decoder;
    struct buffer held; /* in PHASE_LOST: bytes in which a frame may begin */
    uint64_t frame_ns;
    uint32_t position; /* in the preface, the header or the payload */
    uint32_t longest_frame;
    enum direction from;
    enum phase phase;
    char lead[HTTP2_FRAME_HEADER_SIZE]; /* the header as it comes, then the payload's first bytes */
    uint8_t padding;
    uint8_t on_trial;
};

struct http2_connection {
    struct reader readers[2];
    struct http2_streams streams;
    bool started;
};

static struct reader *reader_of(struct http2_connection *connection, const struct parse_context *context,
                                enum direction from)
{
    for (enum direction side = FROM_CLIENT; !connection->started && side <= FROM_SERVER; side++) {
        struct reader *reader = &connection->readers[side];

        reader->from = side;
        reader->longest_frame = HTTP2_USUAL_FRAME_LENGTH;
        reader->on_trial = 1;
        reader->phase = context->joined_late ? PHASE_LOST : side == FROM_CLIENT ? PHASE_PREFACE : PHASE_HEADER;
        if (context->joined_late)
            hpack_forget(&reader->decoder);
    }
    connection->started = true;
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

static bool begin_frame(struct http2_streams *streams, struct reader *reader, const char *header)
{
    struct http2_frame *frame = &reader->frame;

    *frame = http2_frame_read(header);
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
            .start_ns = reader->frame_ns,
            .stream = frame->stream,
            .ends_stream = frame->flags & NGHTTP2_FLAG_END_STREAM,
            .promise = frame->type == NGHTTP2_PUSH_PROMISE,
        };
    }
    reader->phase = PHASE_PAYLOAD;
    reader->position = 0;
    reader->padding = 0;
    return true;
}

static void read_header(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                        struct slice *bytes)
{
    struct slice part = slice_head(*bytes, HTTP2_FRAME_HEADER_SIZE - reader->position);
    const char *header = part.data;

    if (!reader->position)
        reader->frame_ns = context->time_ns;
    *bytes = slice_skip(*bytes, part.length);
    if (part.length < HTTP2_FRAME_HEADER_SIZE) {
        memcpy(reader->lead + reader->position, part.data, part.length);
        reader->position += (uint32_t)part.length;
        if (reader->position < HTTP2_FRAME_HEADER_SIZE)
            return;
        header = reader->lead;
    }
    if (begin_frame(streams, reader, header))
        return;
    bool broke_block = reader->block.stream;
    if (!reader->on_trial)
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, 1);
    lose_place(streams, reader, context);
    /* A real frame may begin inside what was taken for a header. */
    buffer_append(&reader->held, context->pool,
                  slice_skip((struct slice){header, HTTP2_FRAME_HEADER_SIZE}, broke_block ? 0 : 1));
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

/* Moves `length` bytes on in the payload, and says which of them are neither padding nor what precedes the content. */
static void advance(struct reader *reader, uint32_t length, uint32_t *skipped, uint32_t *content)
{
    uint32_t start = MAX(reader->position, http2_frame_content_start(&reader->frame));
    uint32_t end = MIN(reader->position + length, reader->frame.length - MIN(reader->padding, reader->frame.length));

    *skipped = start - reader->position;
    *content = end > start ? end - start : 0;
    reader->position += length;
    if (reader->position == reader->frame.length) {
        reader->phase = PHASE_HEADER;
        reader->position = 0;
    }
}

static void read_payload(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                         struct slice *bytes)
{
    const struct http2_frame *frame = &reader->frame;
    struct slice part = slice_head(*bytes, frame->length - reader->position);
    uint32_t skipped;
    uint32_t length;

    *bytes = slice_skip(*bytes, part.length);
    if (!reader->position && part.length && http2_frame_is_padded(frame))
        reader->padding = (uint8_t)part.data[0];
    if (frame->type == NGHTTP2_RST_STREAM || frame->type == NGHTTP2_GOAWAY) {
        for (size_t at = 0; at < part.length && reader->position + at < sizeof reader->lead; at++)
            reader->lead[reader->position + at] = part.data[at];
    }
    advance(reader, (uint32_t)part.length, &skipped, &length);

    struct slice content = slice_head(slice_skip(part, skipped), length);
    bool ends = reader->phase == PHASE_HEADER;
    if (frame->type == NGHTTP2_DATA)
        http2_streams_take_body(streams, context, reader->from, frame->stream, content, 0,
                                ends && frame->flags & NGHTTP2_FLAG_END_STREAM);
    else if (reader->block.stream)
        read_block_part(streams, reader, context, content, ends);
    else if (ends && frame->type == NGHTTP2_RST_STREAM)
        http2_streams_reset(streams, context, reader->from, frame->stream, http2_read_32(reader->lead));
    else if (ends && frame->type == NGHTTP2_GOAWAY && reader->from == FROM_SERVER && !reader->on_trial)
        http2_streams_refuse(streams, context, http2_read_32(reader->lead) & INT32_MAX);
}

static void read_preface(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                         struct slice *bytes)
{
    struct slice expected = slice_head(slice_skip(HTTP2_PREFACE, reader->position), bytes->length);

    if (!slice_starts_with(*bytes, expected)) {
        lose_place(streams, reader, context);
        return;
    }
    *bytes = slice_skip(*bytes, expected.length);
    reader->position += (uint32_t)expected.length;
    if (reader->position == HTTP2_PREFACE.length) {
        reader->phase = PHASE_HEADER;
        reader->position = 0;
    }
}

/* Reads until the bytes end or the place is lost. */
static void read_frames(struct http2_streams *streams, struct reader *reader, struct parse_context *context,
                        struct slice *bytes)
{
    while (bytes->length && reader->phase != PHASE_LOST) {
        if (reader->phase == PHASE_PREFACE)
            read_preface(streams, reader, context, bytes);
        else if (reader->phase == PHASE_HEADER)
            read_header(streams, reader, context, bytes);
        if (reader->phase == PHASE_PAYLOAD && (bytes->length || !reader->frame.length))
            read_payload(streams, reader, context, bytes);
    }
}

static bool find_place(const struct http2_streams *streams, struct reader *reader, struct slice *bytes)
{
    if (!http2_search(&(struct http2_clues){streams, reader->from, reader->longest_frame}, bytes))
        return false;
    reader->phase = PHASE_HEADER;
    reader->position = 0;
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
    uint32_t skipped;
    uint32_t missed;

    advance(reader, length, &skipped, &missed);
    bool ends = reader->phase == PHASE_HEADER;
    if (frame->type == NGHTTP2_DATA) {
        http2_streams_take_body(streams, context, reader->from, frame->stream, SLICE(""), missed,
                                ends && frame->flags & NGHTTP2_FLAG_END_STREAM);
    } else if (reader->block.stream) {
        reader->block.cut = true;
        read_block_part(streams, reader, context, SLICE(""), ends);
        return false;
    } else if (frame->type == NGHTTP2_RST_STREAM || frame->type == NGHTTP2_GOAWAY) {
        reader->frame.type = NGHTTP2_PING; /* its numbers are incomplete, so the rest is only passed over */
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

    if (length && reader->phase == PHASE_PAYLOAD) {
        uint32_t inside = (uint32_t)MIN(length, reader->frame.length - reader->position);
        harmless = skip_payload(&connection->streams, reader, context, inside);
        length -= inside;
    }
    if (length)
        lose_place(&connection->streams, reader, context);
    return harmless && !length ? PARSE_OK : PARSE_LOST;
}

static void http2_expire(void *state, struct parse_context *context)
{
    http2_streams_expire(&((struct http2_connection *)state)->streams, context);
}

static void http2_close(void *state, struct parse_context *context, enum close_reason reason)
{
    struct http2_connection *connection = state;

    for (enum direction from = FROM_CLIENT; from <= FROM_SERVER; from++) {
        struct reader *reader = &connection->readers[from];

        cut_block(&connection->streams, reader, context);
        hpack_forget(&reader->decoder);
        buffer_release(&reader->held, context->pool);
    }
    http2_streams_close(&connection->streams, context, reason);
}

const struct protocol HTTP2_PROTOCOL = {
    .name = "http2",
    .family = FAMILY_HTTP,
    .variant = "grpc",
    .state_size = sizeof(struct http2_connection),
    .probe = http2_probe,
    .feed = http2_feed,
    .gap = http2_gap,
    .expire = http2_expire,
    .close = http2_close,
    .redact = message_plain_body,
};
