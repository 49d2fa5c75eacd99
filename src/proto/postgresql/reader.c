#include "proto/postgresql/reader.h"

#include "base/macros.h"
#include "proto/sql/name.h"

#define NAMES_SIZE 512

/* How much of a body is read. Logins and rows are not. */
static size_t wanted_size(const struct parse_context *context, enum direction from, char type)
{
    size_t sampled = from == FROM_CLIENT ? context->messages.request_body : context->messages.response_body;

    if (from == FROM_SERVER && type == PG_ERROR)
        return MAX(sampled, PG_ERROR_SIZE);
    if (from == FROM_SERVER)
        return type == PG_COMMAND_COMPLETE || type == PG_READY ? NAMES_SIZE : 0;
    if (type == PG_QUERY || type == PG_PARSE)
        return NAMES_SIZE + MAX(MIN(sampled, UINT32_MAX), SQL_NAME_MAX_TEXT);
    if (type == PG_OPENING)
        return 4;
    return type == PG_PASSWORD || type == PG_COPY_DATA ? 0 : NAMES_SIZE;
}

/* The whole header, or NULL if its end is yet to come. */
static const char *take_header(struct pg_reader *reader, struct slice *bytes)
{
    const char *header = reader->header_length ? reader->header : bytes->data;
    size_t missing = pg_header_size(*header) - reader->header_length;
    struct slice part = slice_head(*bytes, missing);

    *bytes = slice_skip(*bytes, part.length);
    if (!reader->header_length && part.length == missing)
        return header;
    memcpy(reader->header + reader->header_length, part.data, part.length);
    reader->header_length = part.length == missing ? 0 : (uint8_t)(reader->header_length + part.length);
    return reader->header_length ? NULL : reader->header;
}

static enum pg_reading end_message(struct pg_reader *reader, enum direction from, struct slice body)
{
    char type = reader->message.type;

    reader->in_body = false;
    reader->message.body = body;
    if (!reader->guessing)
        return PG_READ_MESSAGE;
    if (!pg_is_well_formed(from, &reader->message))
        return PG_READ_BAD;
    /* Only a message with a strict shape proves the guess. */
    if (from == FROM_SERVER ? type == PG_READY : type != PG_COPY_DATA && type != PG_PASSWORD && type != PG_OPENING)
        reader->guessing = false;
    return PG_READ_MESSAGE;
}

static enum pg_reading take_body(struct pg_reader *reader, struct pool *pool, enum direction from, struct slice *bytes)
{
    struct slice part = slice_head(*bytes, reader->remaining);
    struct slice kept = slice_head(part, reader->wanted);

    *bytes = slice_skip(*bytes, part.length);
    reader->remaining -= (uint32_t)part.length;
    reader->wanted = buffer_append(&reader->gathered, pool, kept) ? reader->wanted - (uint32_t)kept.length : 0;
    return reader->remaining ? PG_READ_MORE : end_message(reader, from, buffer_slice(&reader->gathered));
}

enum pg_reading pg_reader_take(struct pg_reader *reader, struct parse_context *context, enum direction from,
                               struct slice *bytes)
{
    struct pg_message *message = &reader->message;

    if (reader->in_body)
        return take_body(reader, context->pool, from, bytes);
    if (!reader->header_length)
        message->start_ns = context->time_ns;
    const char *header = take_header(reader, bytes);
    if (!header)
        return pg_is_type(from, *reader->header) ? PG_READ_MORE : PG_READ_BAD;
    /* Text would pass for the header of a huge message. */
    if (!pg_read_header(from, header, message) || (reader->guessing && header[1]))
        return PG_READ_BAD;
    if (bytes->length >= message->size) {
        struct slice body = slice_head(*bytes, message->size);
        *bytes = slice_skip(*bytes, body.length);
        return end_message(reader, from, body);
    }
    reader->in_body = true;
    reader->remaining = message->size;
    reader->wanted = (uint32_t)MIN(wanted_size(context, from, message->type), message->size);
    reader->gathered.length = 0;
    return take_body(reader, context->pool, from, bytes);
}

enum pg_reading pg_reader_skip(struct pg_reader *reader, uint64_t length)
{
    if (!reader->in_body || length > reader->remaining || reader->guessing)
        return PG_READ_BAD;
    reader->remaining -= (uint32_t)length;
    reader->wanted = 0;
    if (reader->remaining)
        return PG_READ_MORE;
    reader->in_body = false;
    reader->message.body = buffer_slice(&reader->gathered);
    return PG_READ_MESSAGE;
}

void pg_reader_restart(struct pg_reader *reader)
{
    reader->in_body = false;
    reader->header_length = 0;
    reader->guessing = true;
}
