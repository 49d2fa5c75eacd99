#ifndef TALKMAP_PROTO_SQL_TEXT_H
#define TALKMAP_PROTO_SQL_TEXT_H

#include "proto/sql/name.h"

/* What tells apart the statements of one endpoint: `SELECT * FROM orders WHERE id IN (?)`. Literals, placeholders and
 * lists of them are `?`, and comments are gone. One that would not fit loses its middle, and ends in a hash of it all.
 * The result lies in `text`. It is empty unless `name` is that of a query or a change of rows. */
struct slice sql_text_of(struct slice sql, bool cut, enum sql_dialect dialect, struct sql_name name,
                         char text[ENDPOINT_MAX_LENGTH]);

#endif
