#include "proto/sql/statements.h"

#include "base/hash.h"
#include "base/macros.h"
#include "proto/sql/text.h"

#define FIRST_BUCKET_COUNT 8

struct sql_entry {
    struct sql_entry *next; /* in its bucket */
    struct list use;
    struct sql_statement *statement;
    size_t key_length;
    char key[];
};

static struct sql_statement *create(struct pool *pool, struct sql_name name, struct slice shape, struct slice kept,
                                    uint64_t text_size)
{
    struct sql_statement *statement =
        pool_take(pool, sizeof *statement + name.endpoint.length + shape.length + kept.length);

    if (!statement)
        return NULL;
    *statement = (struct sql_statement){
        .name = {.method = {statement->bytes, name.method.length},
                 .endpoint = {statement->bytes, name.endpoint.length}},
        .shape = {statement->bytes + name.endpoint.length, shape.length},
        .text = {statement->bytes + name.endpoint.length + shape.length, kept.length},
        .text_size = text_size,
        .holders = 1,
    };
    char *end = mempcpy(mempcpy(statement->bytes, name.endpoint.data, name.endpoint.length), shape.data, shape.length);
    if (kept.length)
        memcpy(end, kept.data, kept.length);
    return statement;
}

struct sql_statement *sql_statement_create(struct parse_context *context, enum sql_dialect dialect, struct slice text,
                                           uint64_t text_size)
{
    char name_text[ENDPOINT_MAX_LENGTH];
    char shape_text[ENDPOINT_MAX_LENGTH];
    bool cut = text.length < text_size;
    struct sql_name name = sql_name_of(text, cut, dialect, name_text);

    return create(context->pool, name, sql_text_of(text, cut, dialect, name, shape_text),
                  slice_head(text, context->messages.keep ? context->messages.request_body : 0), text_size);
}

struct sql_statement *sql_statement_of_command(struct parse_context *context, struct slice command)
{
    char name_text[ENDPOINT_MAX_LENGTH];

    return create(context->pool, sql_name_of(command, false, SQL_POSTGRESQL, name_text), SLICE(""), SLICE(""),
                  SQL_TEXT_UNSEEN);
}

void sql_statement_release(struct sql_statement *statement, struct pool *pool)
{
    if (statement && !--statement->holders)
        pool_give(pool, statement,
                  sizeof *statement + statement->name.endpoint.length + statement->shape.length +
                      statement->text.length);
}

void sql_describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                  struct call_storage *storage)
{
    const struct sql_statement *statement = ((const struct sql_exchange *)exchange)->statement;

    if (statement) {
        call->method = statement->name.method;
        call->endpoint = statement->name.endpoint;
        call->statement = statement->shape;
        storage->request =
            (struct message){.headers = SLICE(""),
                             .body = statement->text,
                             .body_size = statement->text_size == SQL_TEXT_UNSEEN ? 0 : statement->text_size,
                             .truncated = statement->text.length < statement->text_size};
    } else if (!call->endpoint.length) {
        call->method = call->endpoint = UNKNOWN_NAME;
    }
    if (slice_equals(call->status, UNKNOWN_NAME))
        counters_hit_limit(context->counters, LIMIT_UNNAMED_CALLS, 1);
}

void sql_release(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    (void)pairing;
    sql_statement_release(*sql_statement_of(exchange), context->pool);
}

static struct slice key_of(const struct sql_entry *entry)
{
    return (struct slice){entry->key, entry->key_length};
}

/* The link to the entry with `key`, or the empty one at the end of its bucket. The table's address is its seed. */
static struct sql_entry **find_link(const struct sql_statements *table, struct slice key)
{
    uint64_t hash = hash_bytes((uintptr_t)table, key.data, key.length);
    struct sql_entry **link = &table->buckets[hash & (table->bucket_count - 1)];

    while (*link && !slice_equals(key_of(*link), key))
        link = &(*link)->next;
    return link;
}

/* Where the pool refuses, the old buckets go on serving. */
static void grow(struct sql_statements *table, struct pool *pool)
{
    uint32_t count = MAX(table->bucket_count * 2, FIRST_BUCKET_COUNT);
    struct sql_entry **buckets = (struct sql_entry **)pool_take_zeroed(pool, count * sizeof(struct sql_entry *));

    if (!buckets)
        return;
    if (!table->buckets)
        list_init(&table->by_use);
    pool_give(pool, (void *)table->buckets, table->bucket_count * sizeof(struct sql_entry *));
    table->buckets = buckets;
    table->bucket_count = count;
    list_for_each (link, &table->by_use) {
        struct sql_entry *entry = CONTAINER_OF(link, struct sql_entry, use);
        entry->next = NULL;
        *find_link(table, key_of(entry)) = entry;
    }
}

void sql_statements_remove(struct sql_statements *table, struct pool *pool, struct slice key)
{
    if (!table->count)
        return;
    struct sql_entry **link = find_link(table, key);
    struct sql_entry *entry = *link;

    if (!entry)
        return;
    *link = entry->next;
    list_remove(&entry->use);
    table->count--;
    sql_statement_release(entry->statement, pool);
    pool_give(pool, entry, sizeof *entry + entry->key_length);
}

static void remove_oldest(struct sql_statements *table, struct pool *pool)
{
    sql_statements_remove(table, pool, key_of(CONTAINER_OF(table->by_use.next, struct sql_entry, use)));
}

static void insert(struct sql_statements *table, struct parse_context *context, struct slice key,
                   struct sql_statement *statement)
{
    if (table->count == SQL_MAX_STATEMENTS) {
        counters_hit_limit(context->counters, LIMIT_PREPARED_STATEMENTS, 1);
        remove_oldest(table, context->pool);
    }
    if (table->count >= table->bucket_count)
        grow(table, context->pool);
    struct sql_entry *entry = table->buckets ? pool_take(context->pool, sizeof *entry + key.length) : NULL;

    if (!entry)
        return;
    *entry = (struct sql_entry){.statement = sql_statement_hold(statement), .key_length = key.length};
    if (key.length)
        memcpy(entry->key, key.data, key.length);
    list_init(&entry->use);
    list_move_to_end(&table->by_use, &entry->use);
    *find_link(table, key) = entry;
    table->count++;
}

void sql_statements_put(struct sql_statements *table, struct parse_context *context, struct slice key,
                        struct sql_statement *statement)
{
    /* Its only holder may be the entry that it replaces. */
    sql_statement_hold(statement);
    sql_statements_remove(table, context->pool, key);
    if (statement)
        insert(table, context, key, statement);
    sql_statement_release(statement, context->pool);
}

struct sql_statement *sql_statements_find(struct sql_statements *table, struct slice key)
{
    struct sql_entry *entry = table->count ? *find_link(table, key) : NULL;

    if (!entry)
        return NULL;
    list_move_to_end(&table->by_use, &entry->use);
    return entry->statement;
}

void sql_statements_clear(struct sql_statements *table, struct pool *pool)
{
    while (table->count)
        remove_oldest(table, pool);
    pool_give(pool, (void *)table->buckets, table->bucket_count * sizeof(struct sql_entry *));
    *table = (struct sql_statements){0};
}
