#ifndef TALKMAP_PROTO_POSTGRESQL_CONNECTION_H
#define TALKMAP_PROTO_POSTGRESQL_CONNECTION_H

#include "proto/common/framer.h"
#include "proto/postgresql/wire.h"
#include "proto/sql/statements.h"

/* Each message that awaits a reply is an exchange. A Query and an Execute are calls, and any other only where it goes
 * wrong. Drivers send thousands in one batch. An exchange's tag is its message's type, and these flags. */
#define PG_MAX_REQUESTS 32768
#define PG_BEHIND_GAP 0x100U /* earlier requests of its round may have been lost */
#define PG_COMMITS 0x200U    /* this Execute is complete, but the commit at the Sync behind it may yet fail */

static inline char pg_type_of(const struct exchange *request)
{
    return (char)request->tag;
}

static inline bool pg_leads_up_to_execute(char type)
{
    return type == PG_PARSE || type == PG_BIND || type == PG_DESCRIBE || type == PG_CLOSE;
}

struct pg_reader {
    struct framer framer;
    struct pg_message message;
    bool guessing; /* that a message begins where it began to read, so it checks each one's fields */
};

/* The tag of a statement whose name was taken: the name still means an older one. */
#define PG_NAME_REFUSED 1

struct pg_connection {
    struct pg_reader readers[2]; /* by direction */
    struct pairing pairing;
    struct sql_statements statements;
    struct sql_statements portals;
    /* Most clients use only these, which change with every call. */
    struct sql_statement *unnamed_statement;
    struct sql_statement *unnamed_portal;
    bool outcome_known;    /* of the call that is being answered */
    bool round_broken;     /* the client's bytes were lost since its last Sync or Query */
    bool asked_to_encrypt; /* the server answers with one byte */
    bool discarding;       /* after an error the server ignores all up to a Sync, which is yet to be sent */
    bool copying_in;       /* the server ignores each Sync up to the end of the data, which is yet to be sent */
};

/* The login, if that is what the server's next message is about; else NULL. */
static inline struct exchange *pg_login(const struct pg_connection *connection)
{
    struct exchange *oldest = connection->pairing.waiting.first;

    return oldest && pg_type_of(oldest) == PG_OPENING ? oldest : NULL;
}

enum parse_result pg_take_request(struct pg_connection *connection, struct parse_context *context,
                                  const struct pg_message *message);
/* Forgets what lost requests are likely to have changed. */
void pg_forget_unnamed(struct pg_connection *connection, struct pool *pool);

enum parse_result pg_take_response(struct pg_connection *connection, struct parse_context *context,
                                   const struct pg_message *message);
/* Ends the wait of a request for encryption, if that is the oldest. */
void pg_end_negotiation(struct pg_connection *connection, struct parse_context *context);
/* Ends the call that is being answered, and the modes that depend on the replies, before the pairing hears of a loss.
 */
void pg_break_off(struct pg_connection *connection, struct parse_context *context);

#endif
