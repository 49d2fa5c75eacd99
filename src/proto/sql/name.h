#ifndef TALKMAP_PROTO_SQL_NAME_H
#define TALKMAP_PROTO_SQL_NAME_H

#include <stdint.h>

#include "proto/common/endpoint.h"
#include "proto/sql/token.h"

/* No more of a statement is read to name it, so a parser need not gather more. */
#define SQL_NAME_MAX_TEXT ((size_t)16 * 1024)

/* `SELECT` and `SELECT orders`. Both are made of keywords and names alone, and are still untrusted. */
struct sql_name {
    struct slice method;
    struct slice endpoint; /* begins with the method, and is never empty */
};

/* `cut` says that `sql` lacks its end. The result lies in `text`. It is `EMPTY` if there is no statement, `OTHER` if
 * the first word is no command, and `unknown` if the cut comes before the command. */
struct sql_name sql_name_of(struct slice sql, bool cut, enum sql_dialect dialect, char text[ENDPOINT_MAX_LENGTH]);

#endif
