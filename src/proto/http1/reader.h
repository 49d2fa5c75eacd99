#ifndef TALKMAP_PROTO_HTTP1_READER_H
#define TALKMAP_PROTO_HTTP1_READER_H

#include "base/pool.h"
#include "proto/http1/head.h"

/* Past this, a head keeps only the lines that frame its body, and counts as the limit `http_head_bytes`. */
#define READER_MAX_HEAD ((size_t)64 * 1024)

enum reader_phase {
    PHASE_IDLE, /* between messages */
    PHASE_HEAD,
    PHASE_DATA, /* of a body whose length is known, or of a chunk */
    PHASE_BODY_TO_CLOSE,
    PHASE_CHUNK_LINES, /* a chunk's end, its size, or the trailers */
    PHASE_ENDED,
    PHASE_LOST, /* not at a known place in any message: the owner must find one and call `reader_reset` */
};

/* Cuts one direction into messages, with llhttp. Starts zeroed. It holds memory only while a head is split or odd. */
struct reader {
    llhttp_t parser;
    struct buffer lines; /* the head so far */
    uint32_t line_start; /* in `lines` */
    uint8_t phase;
    bool oversized;
};

enum reader_event {
    READ_NOTHING, /* every byte is taken */
    READ_BEGIN,   /* the next byte is a message's first */
    READ_HEAD,    /* `item->head` is valid until `reader_begin_body` or `reader_reset`, one of which must follow */
    READ_BODY,    /* `item->body` */
    READ_END,
    READ_BAD, /* `reader_reset` must follow */
};

struct reader_item {
    struct head head;
    struct slice body;
};

/* Takes from `bytes` up to the next event. */
enum reader_event reader_next(struct reader *reader, struct parse_context *context, enum direction from,
                              struct slice *bytes, struct reader_item *item);

/* Reads the body that `head` describes, which must not be FRAMING_BROKEN. With NULL there is none. */
void reader_begin_body(struct reader *reader, struct pool *pool, const struct head *head);

/* What is left of the body or of the chunk. */
static inline uint64_t reader_remaining(const struct reader *reader)
{
    return reader->phase == PHASE_DATA ? reader->parser.content_length : 0;
}

/* Passes over at most `length` unseen bytes of a body or a chunk, in constant time, and returns how many. */
uint64_t reader_skip(struct reader *reader, uint64_t length);

/* What has come of an unfinished head. False if that is too little to name a target or a status. */
bool reader_partial_head(const struct reader *reader, enum direction from, struct head *head);

/* Gives back all memory. */
void reader_reset(struct reader *reader, struct pool *pool, enum reader_phase phase);

#endif
