#ifndef TALKMAP_PROTO_POSTGRESQL_CONNECTION_H
#define TALKMAP_PROTO_POSTGRESQL_CONNECTION_H

#include "proto/postgresql/pairing.h"
#include "proto/postgresql/reader.h"

#define SQLSTATE_LENGTH 5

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
    struct pg_pairing pairing;
    struct sql_statements statements;
    struct sql_statements portals;
    /* Most clients use only these, which change with every call. */
    struct sql_statement *unnamed_statement;
    struct sql_statement *unnamed_portal;
    struct pg_failure failure;
    bool started;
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
/* Counts `request` as failed by the newest error, unless another call has been. */
void pg_claim_failure(struct pg_connection *connection, struct parse_context *context, struct pg_request *request);
/* `pg_pairing_lose`, with the modes that depend on the pairing. */
void pg_lose_step(struct pg_connection *connection, struct parse_context *context, bool contradicted);

#endif
