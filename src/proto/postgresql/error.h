#ifndef TALKMAP_PROTO_POSTGRESQL_ERROR_H
#define TALKMAP_PROTO_POSTGRESQL_ERROR_H

#include "base/pool.h"
#include "proto/postgresql/wire.h"

/* No more of an error is read, unless samples want more. */
#define PG_ERROR_SIZE ((size_t)8 * 1024)

/* What an ErrorResponse says. The context and the inner query are left out: they quote parameters, rows and other
 * statements. The slices lie in the message. */
struct pg_error {
    struct slice severity;
    struct slice code; /* the SQLSTATE, or `unknown` */
    struct slice message;
    struct slice detail;
    struct slice hint;
    bool fatal; /* the server closes the connection */
    bool whole;
};

struct pg_error pg_error_read(const struct pg_message *message, const struct parse_context *context);
/* Writes a line for each field, if samples want messages. False unless that is all of the error. */
bool pg_error_write(const struct pg_error *error, struct parse_context *context, struct buffer *text);

#endif
