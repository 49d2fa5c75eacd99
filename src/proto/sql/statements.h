#ifndef TALKMAP_PROTO_SQL_STATEMENTS_H
#define TALKMAP_PROTO_SQL_STATEMENTS_H

#include "base/list.h"
#include "proto/common/pairing.h"
#include "proto/sql/name.h"

/* The prepared statements of one connection, in pool memory. */

#define SQL_MAX_STATEMENTS 1024
#define SQL_TEXT_UNSEEN UINT64_MAX

/* Shared by all who hold it, so that it can outlive its key. */
struct sql_statement {
    struct sql_name name;
    struct slice shape; /* its text without literals */
    struct slice text;  /* as much as samples asked for when it was prepared */
    uint64_t text_size; /* of the whole text, or SQL_TEXT_UNSEEN */
    uint32_t holders;
    uint32_t tag; /* the parser's own; starts as 0 */
    char bytes[];
};

/* `text` is the beginning of a statement of `text_size` bytes. The caller holds the result, which is NULL if the pool
 * refuses. */
struct sql_statement *sql_statement_create(struct parse_context *context, enum sql_dialect dialect, struct slice text,
                                           uint64_t text_size);

/* The same for a statement of which only the command is known. */
struct sql_statement *sql_statement_of_command(struct parse_context *context, struct slice command);

/* These two accept NULL. */
static inline struct sql_statement *sql_statement_hold(struct sql_statement *statement)
{
    if (statement)
        statement->holders++;
    return statement;
}

void sql_statement_release(struct sql_statement *statement, struct pool *pool);

/* An exchange that runs a statement. It has no name or request of its own, but those of the statement. */
struct sql_exchange {
    struct exchange exchange;
    struct sql_statement *statement; /* held; NULL if it is not known */
};

static inline struct sql_statement **sql_statement_of(struct exchange *exchange)
{
    return &((struct sql_exchange *)exchange)->statement;
}

/* The `describe` and `release` of `struct pairing_rules`. An unknown status counts as unnamed. */
void sql_describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                  struct call_storage *storage);
void sql_release(struct pairing *pairing, struct parse_context *context, struct exchange *exchange);

/* Statements by a name or an id. Starts zeroed, and must not move. */
struct sql_statements {
    struct sql_entry **buckets;
    struct list by_use; /* least recently used first */
    uint32_t bucket_count;
    uint32_t count;
};

/* Holds `statement` under a copy of `key`, in place of any other. When the table is full the least recently used is
 * forgotten, which counts as a limit. If `statement` is NULL or the pool refuses, `key` is unknown afterwards. */
void sql_statements_put(struct sql_statements *table, struct parse_context *context, struct slice key,
                        struct sql_statement *statement);
/* NULL if unknown. Borrowed until the table next changes. */
struct sql_statement *sql_statements_find(struct sql_statements *table, struct slice key);
void sql_statements_remove(struct sql_statements *table, struct pool *pool, struct slice key);
/* Gives back all memory. The table can be used again. */
void sql_statements_clear(struct sql_statements *table, struct pool *pool);

#endif
