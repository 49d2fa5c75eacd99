#include "proto/mysql/reader.h"

#include "base/macros.h"
#include "proto/sql/name.h"

#define SHORT_HEAD 128
#define ERROR_HEAD 528 /* its number, its state and the longest message */
#define ATTRIBUTE_ROOM KIB

static size_t wanted_head(const struct parse_context *context, enum direction from, int first)
{
    if (from == FROM_SERVER)
        return first == MYSQL_ERROR ? ERROR_HEAD : SHORT_HEAD;
    if (first != COM_QUERY && first != COM_STMT_PREPARE)
        return SHORT_HEAD;
    size_t sampled = context->messages.keep ? MIN(context->messages.request_body, MYSQL_FULL_PACKET) : 0;
    return ATTRIBUTE_ROOM + MAX(SQL_NAME_MAX_TEXT, sampled);
}

static uint32_t payload_length(const struct mysql_reader *reader)
{
    return mysql_integer_at((struct slice){reader->header, sizeof reader->header}, 0, 3);
}

static bool take_header(struct mysql_reader *reader, struct slice *bytes)
{
    size_t length = MIN(bytes->length, sizeof reader->header - reader->header_length);

    for (size_t at = 0; at < length; at++)
        reader->header[reader->header_length++] = bytes->data[at];
    *bytes = slice_skip(*bytes, length);
    if (reader->header_length < sizeof reader->header)
        return false;
    reader->header_length = 0;
    reader->remaining = payload_length(reader);
    return true;
}

static enum mysql_step take_head(struct mysql_reader *reader, const struct parse_context *context, enum direction from,
                                 struct slice *bytes, struct mysql_packet *packet)
{
    if (!reader->head_length && reader->remaining) {
        if (!bytes->length)
            return MYSQL_STEP_MORE;
        size_t wanted = wanted_head(context, from, mysql_byte_at(*bytes, 0));
        reader->head_length = (uint32_t)MIN(reader->remaining, wanted);
    }
    struct slice head = slice_head(*bytes, reader->head_length - reader->head.length);

    *bytes = slice_skip(*bytes, head.length);
    reader->remaining -= (uint32_t)head.length;
    if (head.length < reader->head_length) {
        if (!buffer_append(&reader->head, context->pool, head))
            return MYSQL_STEP_REFUSED;
        if (reader->head.length < reader->head_length)
            return MYSQL_STEP_MORE;
        head = buffer_slice(&reader->head);
    }
    *packet = (struct mysql_packet){head, payload_length(reader), mysql_reader_sequence(reader)};
    reader->stage = MYSQL_IN_TAIL;
    return MYSQL_STEP_HEAD;
}

static enum mysql_step take_tail(struct mysql_reader *reader, struct slice *bytes)
{
    for (;;) {
        if (reader->stage == MYSQL_IN_FURTHER_HEADER) {
            if (!take_header(reader, bytes))
                return MYSQL_STEP_MORE;
            reader->further_bytes += reader->remaining;
            reader->stage = MYSQL_IN_TAIL;
        }
        uint32_t length = (uint32_t)MIN(bytes->length, reader->remaining);

        *bytes = slice_skip(*bytes, length);
        reader->remaining -= length;
        if (reader->remaining)
            return MYSQL_STEP_MORE;
        if (payload_length(reader) < MYSQL_FULL_PACKET) {
            reader->stage = MYSQL_IN_HEADER;
            return MYSQL_STEP_END;
        }
        reader->stage = MYSQL_IN_FURTHER_HEADER;
    }
}

enum mysql_step mysql_reader_next(struct mysql_reader *reader, const struct parse_context *context, enum direction from,
                                  struct slice *bytes, struct mysql_packet *packet)
{
    if (reader->stage == MYSQL_IN_HEADER) {
        if (!reader->header_length)
            reader->start_ns = context->time_ns;
        if (!take_header(reader, bytes))
            return MYSQL_STEP_MORE;
        reader->stage = MYSQL_IN_HEAD;
        reader->head.length = 0;
        reader->head_length = 0;
        reader->further_bytes = 0;
    }
    return reader->stage == MYSQL_IN_HEAD ? take_head(reader, context, from, bytes, packet) : take_tail(reader, bytes);
}

bool mysql_reader_skip(struct mysql_reader *reader, uint64_t length)
{
    bool enough = reader->stage == MYSQL_IN_HEAD && reader->head.length >= SHORT_HEAD;

    if ((!enough && reader->stage != MYSQL_IN_TAIL) || length > reader->remaining)
        return false;
    if (enough)
        reader->head_length = (uint32_t)reader->head.length;
    reader->remaining -= (uint32_t)length;
    return true;
}

void mysql_reader_reset(struct mysql_reader *reader, struct pool *pool)
{
    if (reader->head.data)
        buffer_release(&reader->head, pool);
    *reader = (struct mysql_reader){0};
}
