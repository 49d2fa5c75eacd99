#ifndef TALKMAP_PROTO_REDIS_PATIENCE_H
#define TALKMAP_PROTO_REDIS_PATIENCE_H

#include "proto/redis/commands.h"

/* Finds how long a blocking command asks the server to wait, as its arguments pass. Starts zeroed. */
struct redis_patience {
    uint32_t ms;   /* as in `struct request`; 0 until an argument has said */
    char word[24]; /* the start of the argument that is being read, padded with NULs */
    uint8_t length;
    uint8_t group_words; /* still to come: a group or a consumer may have an option's name */
    bool after_block;
    bool found; /* no later argument matters */
};

void redis_patience_add_text(struct redis_patience *patience, struct slice text);
void redis_patience_end_argument(struct redis_patience *patience, const struct redis_command *command);

#endif
