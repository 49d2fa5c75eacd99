#include "proto/http1/reader.h"

#include "base/macros.h"

/* Past the cap: how much of a line is looked at, and how much room there is for the lines that are kept. */
#define LINE_GLIMPSE ((size_t)128)
#define FRAMING_ROOM KIB

void reader_reset(struct reader *reader, struct pool *pool, enum reader_phase phase)
{
    if (reader->lines.data)
        buffer_release(&reader->lines, pool);
    reader->remaining = 0;
    reader->line_start = 0;
    reader->phase = (uint8_t)phase;
    reader->oversized = false;
}

void reader_begin_body(struct reader *reader, struct pool *pool, enum framing framing, uint64_t length)
{
    static const enum reader_phase FIRST_PHASE[] = {
        [FRAMING_UNSTATED] = PHASE_BODY_TO_CLOSE,
        [FRAMING_LENGTH] = PHASE_COUNTED_BODY,
        [FRAMING_CHUNKED] = PHASE_CHUNK_START,
        [FRAMING_BROKEN] = PHASE_LOST,
    };

    reader_reset(reader, pool, framing == FRAMING_LENGTH && !length ? PHASE_ENDED : FIRST_PHASE[framing]);
    reader->remaining = length;
}

bool reader_partial_head(const struct reader *reader, enum direction from, struct head *head)
{
    return reader->phase == PHASE_HEAD && head_parse_leniently(buffer_slice(&reader->lines), from, head);
}

static struct slice current_line(const struct reader *reader)
{
    return slice_skip(buffer_slice(&reader->lines), reader->line_start);
}

/* `piece` has no line feed. */
static bool extend_line(struct reader *reader, struct parse_context *context, struct slice piece)
{
    size_t end = MAX(READER_MAX_HEAD, reader->line_start + LINE_GLIMPSE);
    size_t room = end - reader->lines.length;

    if (!reader->oversized && reader->lines.length + piece.length > READER_MAX_HEAD) {
        reader->oversized = true;
        counters_hit_limit(context->counters, LIMIT_HTTP_HEAD_BYTES, 1);
    }
    return buffer_append(&reader->lines, context->pool, slice_head(piece, room));
}

static bool end_line(struct reader *reader, struct pool *pool)
{
    bool first = !reader->line_start;

    if (reader->oversized && !first &&
        (!head_line_is_framing(current_line(reader)) || reader->lines.length > READER_MAX_HEAD + FRAMING_ROOM)) {
        reader->lines.length = reader->line_start;
        return true;
    }
    /* A request line that was cut has lost its version, without which it would not parse. */
    if (!buffer_append(&reader->lines, pool, reader->oversized && first ? SLICE(" HTTP/1.1\n") : SLICE("\n")))
        return false;
    reader->line_start = (uint32_t)reader->lines.length;
    return true;
}

static bool start_line_is_bad(const struct reader *reader, enum direction from)
{
    struct slice lines = buffer_slice(&reader->lines);
    struct start_line line;

    /* Only the beginning of an unfinished line can be wrong, and a line may come a byte at a time. */
    return start_line_parse(reader->line_start ? lines : slice_head(lines, LINE_GLIMPSE), from, &line) ==
           START_LINE_BAD;
}

/* The slow way, for a head that is split, odd or oversized. A bad start line is left in `bytes`. */
static enum reader_event gather_head(struct reader *reader, struct parse_context *context, enum direction from,
                                     struct slice *bytes, struct head *head)
{
    while (bytes->length) {
        const char *newline = memchr(bytes->data, '\n', bytes->length);
        struct slice piece = newline ? slice_head(*bytes, (size_t)(newline - bytes->data)) : *bytes;
        bool first = !reader->line_start;

        if (!extend_line(reader, context, piece))
            return READ_BAD;
        struct slice line = current_line(reader);
        bool last = newline && !first && (!line.length || slice_equals(line, SLICE("\r")));
        if ((newline && !last && !end_line(reader, context->pool)) || (first && start_line_is_bad(reader, from)))
            return READ_BAD;
        *bytes = slice_skip(*bytes, piece.length + 1);
        if (last)
            return reader_partial_head(reader, from, head) ? READ_HEAD : READ_BAD;
    }
    return READ_NOTHING;
}

static enum reader_event read_head(struct reader *reader, struct parse_context *context, enum direction from,
                                   struct slice *bytes, struct head *head)
{
    size_t length = reader->lines.length ? 0 : head_parse(slice_head(*bytes, READER_MAX_HEAD), from, head);

    if (!length)
        return gather_head(reader, context, from, bytes, head);
    *bytes = slice_skip(*bytes, length);
    return READ_HEAD;
}

uint64_t reader_skip(struct reader *reader, uint64_t length)
{
    if (reader->phase == PHASE_BODY_TO_CLOSE)
        return length;
    if (reader->phase != PHASE_COUNTED_BODY && reader->phase != PHASE_CHUNK_DATA)
        return 0;
    length = MIN(length, reader->remaining);
    reader->remaining -= length;
    if (!reader->remaining)
        reader->phase = reader->phase == PHASE_CHUNK_DATA ? PHASE_CHUNK_END : PHASE_ENDED;
    return length;
}

static int hex_value(char byte)
{
    if (byte >= '0' && byte <= '9')
        return byte - '0';
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'f' ? (byte | 0x20) - 'a' + 10 : -1;
}

static enum reader_phase after_size_line(const struct reader *reader)
{
    return reader->remaining ? PHASE_CHUNK_DATA : PHASE_TRAILER_START;
}

static enum reader_phase step_chunk_size(struct reader *reader, char byte)
{
    int digit = hex_value(byte);

    if (digit >= 0 && reader->remaining <= UINT64_MAX >> 4) {
        reader->remaining = reader->remaining << 4 | (uint64_t)digit;
        return PHASE_CHUNK_SIZE;
    }
    if (reader->phase == PHASE_CHUNK_START)
        return PHASE_LOST;
    if (byte == '\n')
        return after_size_line(reader);
    return byte == '\r' || byte == ';' || byte == ' ' || byte == '\t' ? PHASE_CHUNK_EXTENSION : PHASE_LOST;
}

/* The phase after one byte of chunk framing. */
static enum reader_phase step_chunk_framing(struct reader *reader, char byte)
{
    switch (reader->phase) {
    case PHASE_CHUNK_EXTENSION:
        return byte == '\n' ? after_size_line(reader) : PHASE_CHUNK_EXTENSION;
    case PHASE_CHUNK_END:
        if (byte == '\r')
            return PHASE_CHUNK_END;
        return byte == '\n' ? PHASE_CHUNK_START : PHASE_LOST;
    case PHASE_TRAILER_START:
        if (byte == '\r')
            return PHASE_TRAILER_START;
        return byte == '\n' ? PHASE_ENDED : PHASE_TRAILER;
    case PHASE_TRAILER:
        return byte == '\n' ? PHASE_TRAILER_START : PHASE_TRAILER;
    default:
        return step_chunk_size(reader, byte);
    }
}

enum reader_event reader_next(struct reader *reader, struct parse_context *context, enum direction from,
                              struct slice *bytes, struct reader_item *item)
{
    for (; reader->phase != PHASE_ENDED; *bytes = slice_skip(*bytes, 1)) {
        if (!bytes->length)
            return READ_NOTHING;
        switch (reader->phase) {
        case PHASE_IDLE:
            if (bytes->data[0] == '\r' || bytes->data[0] == '\n')
                break;
            reader->phase = PHASE_HEAD;
            return READ_BEGIN;
        case PHASE_HEAD:
            return read_head(reader, context, from, bytes, &item->head);
        case PHASE_COUNTED_BODY:
        case PHASE_BODY_TO_CLOSE:
        case PHASE_CHUNK_DATA:
            item->body = slice_head(*bytes, reader_skip(reader, bytes->length));
            *bytes = slice_skip(*bytes, item->body.length);
            return READ_BODY;
        case PHASE_LOST:
            return READ_BAD;
        default:
            reader->phase = (uint8_t)step_chunk_framing(reader, bytes->data[0]);
            if (reader->phase == PHASE_LOST)
                return READ_BAD;
        }
    }
    reader->phase = PHASE_IDLE;
    return READ_END;
}
