#ifndef TALKMAP_PROTO_SQL_ERROR_TEXT_H
#define TALKMAP_PROTO_SQL_ERROR_TEXT_H

#include "base/pool.h"
#include "proto/sql/token.h"

/* Takes out of a database's error the values that it echoes, and leaves its words and the names of tables, columns
 * and constraints. `text` is `LABEL: message`; PostgreSQL's has a line like that for each field. `cut` says that it
 * lacks its end. The result lies in `output`, or is `REDACTED` if the pool refuses. */
struct slice error_text_redact(struct slice text, bool cut, enum sql_dialect dialect, struct buffer *output,
                               struct pool *pool);

#endif
