#ifndef TALKMAP_PROTO_REDIS_PAIRING_H
#define TALKMAP_PROTO_REDIS_PAIRING_H

#include "proto/common/pending.h"
#include "proto/redis/commands.h"

/* Gives each reply its command. Only order ties the two together, so after a loss or a late start, when the server may
 * owe replies to commands that are not in the queue, the connection is in doubt: pairs are made as if it owed none,
 * and are held back. A reply too many refutes them all; enough time or enough calls without one confirm them. */

/* Commands that wait on one connection. Equal ones that begin in one segment count as one. */
#define REDIS_MAX_RUNS ((size_t)256 * 1024)
/* A command with this many ahead of it keeps only its name for a sample. */
#define REDIS_MAX_KEPT 1024

/* What the table of commands can't tell. Most commands have none. */
struct redis_detail {
    struct kept_message request;
    uint32_t channels; /* that a subscription names */
    bool keeps;
    uint8_t endpoint_length; /* 0 if it is the command's name */
    char endpoint[2 * REDIS_MAX_WORD + 1];
};

struct redis_run {
    uint64_t start_ns;
    const struct redis_command *command; /* NULL if it only holds places: it timed out, or found the queue full */
    struct redis_detail *detail;         /* or NULL */
    uint64_t count;
};

struct redis_answer {
    uint64_t end_ns;
    struct slice status;
    bool error;
    bool name_refused;         /* the server knows no such command or subcommand */
    struct kept_message *text; /* NULL if not kept; may be moved from */
};

/* Starts zeroed. */
struct redis_pairing {
    struct buffer runs; /* an array of struct redis_run */
    size_t first;
    uint64_t waiting;    /* commands, with the unrecorded ones */
    uint64_t unrecorded; /* commands behind the last run */
    struct pending_queue held;
    bool in_doubt;
    bool pipelines;
    bool replies_missed; /* a gap came after the newest reply */
};

/* Takes what `detail->request` holds. `detail` may be NULL. */
void redis_pairing_add(struct redis_pairing *pairing, struct parse_context *context, uint64_t start_ns,
                       const struct redis_command *command, struct redis_detail *detail);

/* The run that the next reply belongs to; NULL if there is none, or it only holds places. */
static inline const struct redis_run *redis_pairing_next(const struct redis_pairing *pairing)
{
    if (pairing->waiting == pairing->unrecorded)
        return NULL;
    const struct redis_run *run = (const struct redis_run *)(void *)pairing->runs.data + pairing->first;
    return run->command ? run : NULL;
}

/* A command must be waiting. */
void redis_pairing_answer(struct redis_pairing *pairing, struct parse_context *context,
                          const struct redis_answer *answer);

/* A reply came that no waiting command caused. */
void redis_pairing_refute(struct redis_pairing *pairing, struct parse_context *context);
/* Commands or replies went unread: gives up every command that waits, and every held call. */
void redis_pairing_lose(struct redis_pairing *pairing, struct parse_context *context);
/* Believes the held calls now, if the end of the run would. Later ones are still doubted. */
void redis_pairing_release(struct redis_pairing *pairing, struct parse_context *context);

/* `reply_begun`: the first command is being answered, so it can't time out. */
void redis_pairing_expire(struct redis_pairing *pairing, struct parse_context *context, bool reply_begun);
void redis_pairing_close(struct redis_pairing *pairing, struct parse_context *context, enum close_reason reason);

#endif
