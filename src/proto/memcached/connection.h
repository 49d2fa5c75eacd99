#ifndef TALKMAP_PROTO_MEMCACHED_CONNECTION_H
#define TALKMAP_PROTO_MEMCACHED_CONNECTION_H

#include "proto/common/framer.h"
#include "proto/common/pairing.h"

/* What the two forms of the protocol share: text.c reads the text and meta commands, and binary.c the binary ones.
 * Stored values are passed over, so no sample has one. */

#define MEMCACHED_MAX_KEY 250

/* The exchange's tag is its command's kind, or its opcode. */
struct memcached_exchange {
    struct exchange exchange;
    uint32_t echo; /* what a reply must repeat: the opaque number, or a hash of a meta flag; 0 for nothing */
};

struct memcached_stream {
    struct framer framer; /* binary packets; in text, the value behind a line */
    struct buffer line;   /* one that spans segments */
    uint64_t line_ns;
    bool awaits_head; /* of a binary packet */
    bool ends_reply;  /* the reply ends with this value or packet */
    bool guessing;    /* that a message began where reading did */
};

struct memcached_connection {
    struct pairing pairing;
    struct memcached_stream streams[2]; /* by direction */
    uint8_t foreign_replies;            /* before any that was memcached's */
    bool understood;
    bool binary;
};

/* Each `read` is false at bytes that are not memcached's. With no bytes, it ends what a gap has completed. */
enum probe_result memcached_probe_text(const struct probe_input *input);
bool memcached_read_text(struct memcached_connection *connection, struct parse_context *context, enum direction from,
                         struct slice bytes);
enum probe_result memcached_probe_binary(const struct probe_input *input);
bool memcached_read_binary(struct memcached_connection *connection, struct parse_context *context, enum direction from,
                           struct slice bytes);

/* Queues a command, with `text` as its sample. */
void memcached_add_command(struct memcached_connection *connection, struct parse_context *context,
                           const struct request *request, uint32_t tag, uint32_t echo, struct slice text);
/* The exchange that a line or packet of a reply belongs to, or NULL. `fits` says whether it can answer a command. */
struct exchange *memcached_pair_reply(struct memcached_connection *connection, struct parse_context *context,
                                      pairing_match *fits, const void *reply);
/* Follows each line, value and packet of a reply. */
void memcached_continue_reply(struct memcached_connection *connection, struct parse_context *context);

#endif
