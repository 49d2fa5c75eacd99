#ifndef TALKMAP_PROTO_REDIS_CONNECTION_H
#define TALKMAP_PROTO_REDIS_CONNECTION_H

#include "proto/common/pairing.h"
#include "proto/redis/commands.h"
#include "proto/redis/patience.h"
#include "proto/redis/resp.h"

/* The state that the readers of the two directions share. */

/* Commands that wait on one connection. Equal ones that begin in one segment count as one. */
#define REDIS_MAX_WAITING (256 * 1024)
/* A command with this many ahead of it keeps only its name for a sample. */
#define REDIS_MAX_KEPT 1024
/* So much of a command is kept where only replies are wanted, since its keys decide whether those are secret. */
#define REDIS_KEPT_FOR_KEYS 512

/* The exchange has a name only where the table of commands can't tell its endpoint. Its tag is the number of channels
 * that a subscription names, and this flag. */
struct redis_exchange {
    struct exchange exchange;
    const struct redis_command *command;
};
#define REDIS_NAME_REFUSED 0x80000000U /* the server knows no such command or subcommand */

/* Accepts NULL, and then gives it. */
static inline const struct redis_command *redis_command_of(const struct exchange *exchange)
{
    return exchange ? ((const struct redis_exchange *)exchange)->command : NULL;
}

/* The command that is being read. */
struct redis_request {
    uint64_t start_ns;
    const struct redis_command *command; /* NULL until its first word has ended */
    struct redis_word words[3];
    uint32_t word_count; /* begun so far */
    struct redis_patience patience;
    struct kept_message text;
    bool keeps;
    bool begun;
    bool is_inline;
    bool replies_lost; /* since it began */
    bool in_word;      /* inline only, as are the next two */
    bool escaped;
    char quote;
};

/* The message from the server that is being read. */
struct redis_reply {
    uint64_t end_ns;
    uint64_t length; /* an aggregate's elements */
    struct kept_message text;
    char lead[96]; /* the start of a line or an error, or of an aggregate's first element */
    uint8_t lead_length;
    uint8_t elements; /* begun so far, counted no further than is needed */
    char type;        /* NUL until any attributes have passed */
    char count_digit; /* the first of a confirmation's count of subscriptions */
    bool lead_ended;
    bool caused;        /* when it began, the server had a command to answer */
    bool after_hang_up; /* as in `struct call` */
    bool keeps;
    bool after_opening;
};

struct redis_connection {
    struct pairing pairing;
    struct resp_reader readers[2]; /* by direction */
    struct redis_request request;
    struct redis_reply reply;
    struct buffer queued; /* the commands of a transaction, as the notes of its EXEC will have them */
    uint64_t queued_count;
    uint32_t confirmations_due; /* to a subscription that has been counted */
    bool guessing[2];           /* by direction: the reader may not have begun at the start of a message */
    bool server_understood;     /* it has sent RESP */
    bool sends_arrays;
    bool sends_inline;
    bool subscribed; /* in RESP2, where messages look like replies */
    bool secret_queued;
    bool queued_in_doubt;
    bool replies_off;
    bool skips_reply;
};

/* Each returns PARSE_OPAQUE where replication begins or the connection is refused, and a gap PARSE_LOST unless it lies
 * within a value. */
enum parse_result redis_requests_feed(struct redis_connection *connection, struct parse_context *context,
                                      struct slice bytes);
enum parse_result redis_requests_gap(struct redis_connection *connection, struct parse_context *context,
                                     uint64_t length);
enum parse_result redis_replies_feed(struct redis_connection *connection, struct parse_context *context,
                                     struct slice bytes);
enum parse_result redis_replies_gap(struct redis_connection *connection, struct parse_context *context,
                                    uint64_t length);

/* Queues the command that is being read, if its name is known, since the server refuses it before its end. */
void redis_requests_cut_short(struct redis_connection *connection, struct parse_context *context);

/* Whether the message that is being read is known to answer the first waiting command. */
bool redis_replies_answering(const struct redis_connection *connection);
/* No more of that message will come. If it is known to answer a command, that is a call. */
void redis_replies_close(struct redis_connection *connection, struct parse_context *context);
/* Gives up that message and all that waits. Reading resumes with the server's next segment. */
void redis_replies_lose(struct redis_connection *connection, struct parse_context *context, enum loss loss);

/* Whether a simple string, without its `+`, begins as MONITOR's lines do: `1700000000.123456 [`. */
bool redis_is_monitor_line(struct slice line);

#endif
