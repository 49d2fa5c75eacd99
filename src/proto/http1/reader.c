#include "proto/http1/reader.h"

#include "base/ascii.h"
#include "base/macros.h"

/* Past the cap: how much of a line is looked at, and how much room there is for the lines that are kept. */
#define LINE_GLIMPSE ((size_t)128)
#define FRAMING_ROOM KIB

void reader_reset(struct reader *reader, struct pool *pool, enum reader_phase phase)
{
    if (reader->lines.data)
        buffer_release(&reader->lines, pool);
    reader->line_start = 0;
    reader->phase = (uint8_t)phase;
    reader->oversized = false;
}

void reader_begin_body(struct reader *reader, struct pool *pool, const struct head *head)
{
    static const enum reader_phase FIRST_PHASE[] = {
        [FRAMING_UNSTATED] = PHASE_BODY_TO_CLOSE,
        [FRAMING_LENGTH] = PHASE_DATA,
        [FRAMING_CHUNKED] = PHASE_CHUNK_LINES,
    };
    bool empty = !head || (head->framing == FRAMING_LENGTH && !head->body_length);

    if (!empty && head->refused)
        head_prepare_body(&reader->parser, head);
    reader_reset(reader, pool, empty ? PHASE_ENDED : FIRST_PHASE[head->framing]);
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

/* `lines` ends with the head's last header. */
static bool parse_gathered(struct reader *reader, struct pool *pool, enum direction from, struct head *head)
{
    reader->lines.length = reader->line_start;
    if (buffer_append(&reader->lines, pool, SLICE("\r\n")) &&
        head_parse(&reader->parser, buffer_slice(&reader->lines), from, head))
        return true;
    return head_parse_leniently(slice_head(buffer_slice(&reader->lines), reader->line_start), from, head);
}

/* Collects a head that is split, refused or oversized, and parses it whole. A bad start line is left in `bytes`. */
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
            return parse_gathered(reader, context->pool, from, head) ? READ_HEAD : READ_BAD;
    }
    return READ_NOTHING;
}

static enum reader_event read_head(struct reader *reader, struct parse_context *context, enum direction from,
                                   struct slice *bytes, struct head *head)
{
    size_t length =
        reader->lines.length ? 0 : head_parse(&reader->parser, slice_head(*bytes, READER_MAX_HEAD), from, head);

    if (!length)
        return gather_head(reader, context, from, bytes, head);
    *bytes = slice_skip(*bytes, length);
    return READ_HEAD;
}

/* Gives llhttp bytes that end no later than its next pause. */
static void execute(struct reader *reader, struct slice bytes)
{
    llhttp_t *parser = &reader->parser;
    llhttp_errno_t result = llhttp_execute(parser, bytes.data, bytes.length);

    if (result == HPE_OK) {
        if (reader->phase == PHASE_DATA && !parser->content_length)
            reader->phase = PHASE_CHUNK_LINES;
        return;
    }
    llhttp_resume(parser);
    if (result != HPE_PAUSED)
        reader->phase = PHASE_LOST;
    else if (!(parser->flags & F_CHUNKED) || parser->flags & F_TRAILING)
        reader->phase = PHASE_ENDED;
    else if (parser->content_length)
        reader->phase = PHASE_DATA;
}

/* llhttp has no call for this, but it never looks at a body's bytes: it is told that one is left, and given any. */
uint64_t reader_skip(struct reader *reader, uint64_t length)
{
    if (reader->phase == PHASE_BODY_TO_CLOSE)
        return length;
    length = MIN(length, reader_remaining(reader));
    if (length) {
        reader->parser.content_length -= length - 1;
        execute(reader, SLICE("?"));
    }
    return length;
}

/* Clients accept blanks behind a chunk's size and bare line feeds, and llhttp doesn't. So it gets the lines of a
 * chunked body with no blanks and with CRLF, which changes nothing that talkmap keeps. */
static void read_chunk_lines(struct reader *reader, struct slice *bytes)
{
    struct slice word = slice_head(*bytes, ascii_find(*bytes, 0, ASCII_SPACES));

    if (word.length)
        execute(reader, word);
    else if (bytes->data[0] == '\n')
        execute(reader, SLICE("\r\n"));
    if (reader->phase != PHASE_LOST)
        *bytes = slice_skip(*bytes, MAX(word.length, 1));
}

enum reader_event reader_next(struct reader *reader, struct parse_context *context, enum direction from,
                              struct slice *bytes, struct reader_item *item)
{
    while (reader->phase != PHASE_ENDED) {
        if (!bytes->length)
            return READ_NOTHING;
        switch (reader->phase) {
        case PHASE_IDLE:
            if (bytes->data[0] != '\r' && bytes->data[0] != '\n') {
                reader->phase = PHASE_HEAD;
                return READ_BEGIN;
            }
            *bytes = slice_skip(*bytes, 1);
            break;
        case PHASE_HEAD:
            return read_head(reader, context, from, bytes, &item->head);
        case PHASE_DATA:
        case PHASE_BODY_TO_CLOSE:
            item->body = reader->phase == PHASE_DATA ? slice_head(*bytes, reader_remaining(reader)) : *bytes;
            *bytes = slice_skip(*bytes, item->body.length);
            execute(reader, item->body);
            return reader->phase == PHASE_LOST ? READ_BAD : READ_BODY;
        case PHASE_CHUNK_LINES:
            read_chunk_lines(reader, bytes);
            break;
        default:
            return READ_BAD;
        }
    }
    reader->phase = PHASE_IDLE;
    return READ_END;
}
