/* The PostgreSQL parser with whole messages as its phrases, and the same input as SQL. */
#include <stdlib.h>

#include "base/macros.h"
#include "proto/postgresql/postgresql.h"
#include "proto/sql/name.h"
#include "support/parser_fuzzing.h"
#include "support/postgresql_wire.h"

static const char *const REQUESTS[] = {
    "^",
    "^ssl",
    "QSELECT * FROM t",
    "QDEALLOCATE a",
    "QDISCARD ALL",
    "P=END",
    "Pa=COPY t",
    "B=",
    "B=a",
    "Bp=a",
    "E",
    "Ep",
    "DSa",
    "CSa",
    "CPp",
    "S",
    "F",
    "d1",
    "c",
    "B=a|E|S",
};
static const char *const RESPONSES[] = {
    "1", "2", "3", "t", "T",  "n",          "Drow",    "CSELECT 1",     "s", "I", "G",
    "W", "V", "N", "Z", "ZT", "E42P05 a~b", "E!57P01", "2|CSELECT 0|Z",
};

static void name_as_sql(struct slice sql, enum sql_dialect dialect)
{
    char text[ENDPOINT_MAX_LENGTH];
    struct sql_name name = sql_name_of(sql, sql.length % 2, dialect, text);

    if (!name.method.length || name.endpoint.length > sizeof text || memchr(text, '\'', name.endpoint.length))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct slice phrases[ARRAY_LENGTH(REQUESTS) + ARRAY_LENGTH(RESPONSES)];

    for (size_t index = 0; index < ARRAY_LENGTH(phrases) && !phrases[index].data; index++) {
        phrases[index] = index < ARRAY_LENGTH(REQUESTS)
                             ? postgresql_encode(FROM_CLIENT, REQUESTS[index])
                             : postgresql_encode(FROM_SERVER, RESPONSES[index - ARRAY_LENGTH(REQUESTS)]);
    }
    parser_fuzz(&(struct fuzz_subject){&POSTGRESQL_PROTOCOL, phrases, ARRAY_LENGTH(phrases)}, data, size);
    name_as_sql((struct slice){(const char *)data, size}, SQL_POSTGRESQL);
    name_as_sql((struct slice){(const char *)data, size}, SQL_MYSQL);
    return 0;
}
