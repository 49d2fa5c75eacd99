#ifndef TALKMAP_PROTO_SQL_TOKEN_H
#define TALKMAP_PROTO_SQL_TOKEN_H

#include "talkmap/slice.h"

/* Splits SQL, which may be invalid or cut off, for endpoints and for redaction. */

enum sql_dialect {
    SQL_POSTGRESQL,
    SQL_MYSQL,
};

enum sql_token_kind {
    SQL_END,
    SQL_BLANK,
    SQL_COMMENT,
    SQL_WORD,        /* a keyword or a bare name */
    SQL_QUOTED_NAME, /* with its quotes */
    SQL_STRING,
    SQL_NUMBER,
    SQL_SYMBOL, /* one byte of punctuation, or a placeholder such as `$1` */
};

struct sql_token {
    enum sql_token_kind kind;
    struct slice text;
};

/* Takes the next token off `rest`. One that is never closed runs to the end. */
struct sql_token sql_take_token(struct slice *rest, enum sql_dialect dialect);

#endif
