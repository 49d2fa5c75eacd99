#ifndef TALKMAP_PROTO_MONGODB_WIRE_H
#define TALKMAP_PROTO_MONGODB_WIRE_H

#include <bson/bson.h>

#include "base/macros.h"
#include "proto/common/message.h"

/* Of a message, after decompression, only this much is read. */
#define MONGODB_HEAD (16 * KIB)
/* zstd decodes only whole blocks. */
#define MONGODB_COMPRESSED_HEAD MESSAGE_ENCODED_SLACK

enum opcode {
    OP_REPLY = 1,
    OP_UPDATE = 2001,
    OP_INSERT = 2002,
    OP_QUERY = 2004,
    OP_GET_MORE = 2005,
    OP_DELETE = 2006,
    OP_KILL_CURSORS = 2007,
    OP_COMPRESSED = 2012,
    OP_MSG = 2013,
};

/* The beginning of a message, taken apart. It borrows the bytes that it was read from, and must not move. */
struct wire_message {
    uint32_t opcode;
    uint32_t flags;
    struct slice collection; /* of a legacy message; `$cmd` for a command */
    /* The top-level fields that are whole, and the key of the one that is cut off. It is empty if it can't be read. */
    bson_t document;
    struct slice cut_key;
    bool is_whole;
    /* OP_MSG can have an array's documents beside the command. */
    struct slice sequence_key;
    struct slice sequence;
    char plain[MONGODB_HEAD];
    uint8_t repaired[MONGODB_HEAD + 1];
};

/* wire.c. `head` follows the header. */
void wire_read(struct wire_message *message, uint32_t opcode, struct slice head);
/* Takes the next whole document of a sequence. */
bool wire_next_document(struct slice *sequence, bson_t *document);

/* unpack.c. Decompresses as much of the beginning as there is and as fits. `method` is OP_COMPRESSED's number. */
struct slice wire_unpack(uint8_t method, struct slice packed, char *room, size_t size);

/* sample.c */
void mongodb_keep(struct kept_message *kept, struct pool *pool, const struct wire_message *message);
struct slice mongodb_redact(const struct call *call, enum direction from, struct redactor *redactor,
                            struct buffer *output, struct pool *pool);

#endif
