#ifndef TALKMAP_PROTO_MYSQL_READER_H
#define TALKMAP_PROTO_MYSQL_READER_H

#include "base/pool.h"
#include "proto/mysql/wire.h"
#include "talkmap/protocol.h"

/* Cuts one direction into packets. Only the head of each is gathered, and it is copied only if it comes in pieces:
 * a statement as far as names and samples need it, an error's message, and 128 bytes of anything else. */

enum mysql_reader_stage {
    MYSQL_IN_HEADER,
    MYSQL_IN_HEAD,
    MYSQL_IN_TAIL,
    MYSQL_IN_FURTHER_HEADER, /* of a packet that continues a full one */
};

/* Starts zeroed. */
struct mysql_reader {
    struct buffer head;
    uint64_t start_ns;      /* of the packet's first byte */
    uint64_t further_bytes; /* in the packets that continued it */
    uint32_t remaining;     /* of the payload behind the newest header */
    uint32_t head_length;   /* wanted; 0 until the first byte says */
    enum mysql_reader_stage stage;
    uint8_t header_length;
    char header[MYSQL_HEADER_SIZE];
};

enum mysql_step {
    MYSQL_STEP_MORE,    /* `bytes` is used up */
    MYSQL_STEP_HEAD,    /* `packet` is valid until the next use of the reader */
    MYSQL_STEP_END,     /* of that packet, with those that continue it */
    MYSQL_STEP_REFUSED, /* by the pool */
};

enum mysql_step mysql_reader_next(struct mysql_reader *reader, const struct parse_context *context, enum direction from,
                                  struct slice *bytes, struct mysql_packet *packet);

/* Passes over lost bytes if that keeps the packets' bounds, and leaves enough of the head. */
bool mysql_reader_skip(struct mysql_reader *reader, uint64_t length);

/* Makes the next byte the first of a packet, and gives back all memory. */
void mysql_reader_reset(struct mysql_reader *reader, struct pool *pool);

static inline bool mysql_reader_is_idle(const struct mysql_reader *reader)
{
    return reader->stage == MYSQL_IN_HEADER && !reader->header_length;
}

/* Of the newest whole header. */
static inline uint8_t mysql_reader_sequence(const struct mysql_reader *reader)
{
    return (uint8_t)reader->header[3];
}

#endif
