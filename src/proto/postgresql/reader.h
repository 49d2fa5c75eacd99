#ifndef TALKMAP_PROTO_POSTGRESQL_READER_H
#define TALKMAP_PROTO_POSTGRESQL_READER_H

#include "base/pool.h"
#include "proto/postgresql/wire.h"

/* Cuts one direction into messages. It copies only the first bytes of one that spans segments, and never a row. */

/* No more of an error is read, unless samples want more. */
#define PG_ERROR_SIZE ((size_t)8 * 1024)

/* Starts zeroed, at the beginning of a message. */
struct pg_reader {
    struct pg_message message;
    struct buffer gathered;
    uint32_t remaining; /* of the body */
    uint32_t wanted;    /* how much more of the body to gather */
    uint8_t header_length;
    char header[PG_HEADER_SIZE];
    bool in_body;
    /* It only guesses that a message begins where it began to read, so it checks each one's fields. */
    bool guessing;
};

enum pg_reading {
    PG_READ_MESSAGE, /* `message` is valid until the next use of the reader, and no longer than the bytes */
    PG_READ_MORE,
    PG_READ_BAD,
};

/* Takes bytes off `bytes`, up to the end of one message. */
enum pg_reading pg_reader_take(struct pg_reader *reader, struct parse_context *context, enum direction from,
                               struct slice *bytes);
/* Passes over lost bytes. They are bad unless they lie within one body. */
enum pg_reading pg_reader_skip(struct pg_reader *reader, uint64_t length);
/* Forgets the present message, and guesses that the next bytes begin one. */
void pg_reader_restart(struct pg_reader *reader);

static inline bool pg_reader_is_between_messages(const struct pg_reader *reader)
{
    return !reader->in_body && !reader->header_length;
}

#endif
