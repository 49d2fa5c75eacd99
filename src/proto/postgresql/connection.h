#ifndef TALKMAP_PROTO_POSTGRESQL_CONNECTION_H
#define TALKMAP_PROTO_POSTGRESQL_CONNECTION_H

#include "proto/common/framer.h"
#include "proto/postgresql/wire.h"
#include "proto/sql/statements.h"

#define SQLSTATE_LENGTH 5
/* No more of an error is read, unless samples want more. */
#define PG_ERROR_SIZE ((size_t)8 * 1024)

/* Each message that awaits a reply is an exchange, though only a Query and an Execute are calls. Drivers send
 * thousands in one batch. An exchange's tag is its message's type, and these flags. */
#define PG_MAX_REQUESTS 32768
#define PG_BEHIND_GAP 0x100U /* earlier requests of its round may have been lost */
#define PG_COMMITS 0x200U    /* this Execute is complete, but the commit at the Sync behind it may yet fail */

static inline char pg_type_of(const struct exchange *request)
{
    return (char)request->tag;
}

struct pg_reader {
    struct framer framer;
    struct pg_message message;
    bool guessing; /* that a message begins where it began to read, so it checks each one's fields */
};

/* The tag of a statement whose name was taken: the name still means an older one. */
#define PG_NAME_REFUSED 1

/* The newest error. That of a Parse or a Bind may come before the Execute that it fails has been sent. */
struct pg_failure {
    struct buffer text; /* only for samples */
    char code[SQLSTATE_LENGTH];
    bool has_code;
    bool whole;
    bool fatal;
    bool unclaimed; /* no call has taken it yet */
};

struct pg_connection {
    struct pg_reader readers[2]; /* by direction */
    struct pairing pairing;
    struct sql_statements statements;
    struct sql_statements portals;
    /* Most clients use only these, which change with every call. */
    struct sql_statement *unnamed_statement;
    struct sql_statement *unnamed_portal;
    struct pg_failure failure;
    bool outcome_known;    /* of the call that is being answered */
    bool round_broken;     /* the client's bytes were lost since its last Sync or Query */
    bool asked_to_encrypt; /* the server answers with one byte */
    bool discarding;       /* after an error the server ignores all up to a Sync, which is yet to be sent */
    bool copying_in;       /* the server ignores each Sync up to the end of the data, which is yet to be sent */
};

enum parse_result pg_take_request(struct pg_connection *connection, struct parse_context *context,
                                  const struct pg_message *message);
/* Forgets what lost requests are likely to have changed. */
void pg_forget_unnamed(struct pg_connection *connection, struct pool *pool);

enum parse_result pg_take_response(struct pg_connection *connection, struct parse_context *context,
                                   const struct pg_message *message);
/* Answers `request`, which is the oldest, with the newest error. */
void pg_fail_request(struct pg_connection *connection, struct parse_context *context, struct exchange *request);
/* Ends the call that is being answered, and the modes that depend on the replies, before the pairing hears of a loss.
 */
void pg_break_off(struct pg_connection *connection, struct parse_context *context);

#endif
