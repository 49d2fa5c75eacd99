#ifndef TALKMAP_PROTO_REDIS_COMMANDS_H
#define TALKMAP_PROTO_REDIS_COMMANDS_H

#include <stdint.h>

#include "talkmap/slice.h"

/* The commands that Redis, Valkey and Sentinel have built in. Those of modules are not listed. */

#define REDIS_MAX_WORD 31

enum redis_trait {
    REDIS_HAS_SUBCOMMAND = 1 << 0,
    REDIS_COMMON_WORD = 1 << 1,    /* a line that begins with it may well be in another protocol */
    REDIS_CONFIRMED = 1 << 2,      /* answered by one message for each channel, each under the command's name */
    REDIS_IN_PUBSUB = 1 << 3,      /* allowed while a RESP2 client is subscribed */
    REDIS_REPLICATES = 1 << 4,     /* if it succeeds, the rest of the connection is replication */
    REDIS_LEAVES = 1 << 5,         /* no reply comes, or its client need not stay for it */
    REDIS_SECRET_REPLY = 1 << 6,   /* its reply may hold passwords */
    REDIS_STEERS_REPLIES = 1 << 7, /* it may decide whether replies are sent */
    /* It asks the server to wait, for a time that is: */
    REDIS_WAITS_LAST = 1 << 8,     /* its last word, in seconds */
    REDIS_WAITS_FIRST = 1 << 9,    /* its first argument, in seconds */
    REDIS_WAITS_LAST_MS = 1 << 10, /* its last word, in milliseconds */
    REDIS_WAITS_BLOCK = 1 << 11,   /* that of the option BLOCK, in milliseconds */
    REDIS_WAITS = REDIS_WAITS_LAST | REDIS_WAITS_FIRST | REDIS_WAITS_LAST_MS | REDIS_WAITS_BLOCK,
};

struct redis_command {
    char name[24];
    int8_t arity; /* words, with the name; negative for at least that many */
    uint16_t traits;
    uint8_t public_words; /* a password may follow these; 0 if none can */
};

/* The first bytes of a word, in upper case. Starts zeroed. */
struct redis_word {
    char text[REDIS_MAX_WORD + 1]; /* padded with NULs */
    uint8_t length;
    bool odd; /* too long for a command's name, or with a byte that none has */
};

void redis_word_append(struct redis_word *word, struct slice text);

/* Never NULL: one that is not listed has an empty name, any arity and no traits. */
const struct redis_command *redis_command_find(const struct redis_word *name);

static inline bool redis_command_takes(const struct redis_command *command, uint64_t words)
{
    return command->arity > 0 ? words == (uint64_t)command->arity : words >= (uint64_t)-command->arity;
}

#endif
