#ifndef TALKMAP_BASE_TABLE_H
#define TALKMAP_BASE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A hash table whose links live inside its items. It knows hashes, not keys: the caller walks the items that have a
 * hash and compares. It owns no item and has no cap; the caller checks `count` against its own. */
struct table_link {
    struct table_link *next;
    uint64_t hash;
};

struct table {
    struct table_link **buckets;
    size_t mask;
    size_t count;
    uint64_t seed; /* random: pass it to hash.h. Order of iteration therefore differs between runs */
};

/* False if memory ran out. */
bool table_init(struct table *table);
/* Frees the buckets, not the items. Accepts a zeroed table. */
void table_destroy(struct table *table);

/* Removes and frees all items, each of which must begin with its link. Accepts a zeroed table. */
void table_free_items(struct table *table);

void table_insert(struct table *table, struct table_link *link, uint64_t hash);
void table_remove(struct table *table, struct table_link *link);

/* The first of `link` and its successors that has `hash`. */
static inline struct table_link *table_seek(struct table_link *link, uint64_t hash)
{
    while (link && link->hash != hash)
        link = link->next;
    return link;
}

static inline struct table_link *table_find(const struct table *table, uint64_t hash)
{
    return table_seek(table->buckets[hash & table->mask], hash);
}

static inline struct table_link *table_find_next(const struct table_link *link)
{
    return table_seek(link->next, link->hash);
}

/* The item that holds `link` at this offset; NULL if `link` is. */
static inline void *table_item(struct table_link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* Declares `item`, and runs through those that have `hash`. `member` is their `struct table_link`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type can't have them */
#define table_for_each_match(type, item, member, table, hash)                                                          \
    for (type * (item) = table_item(table_find(table, hash), offsetof(type, member)); item;                            \
         (item) = table_item(table_find_next(&(item)->member), offsetof(type, member)))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Walks all items: pass NULL for the first. Take an item's successor before removing it; insert nothing meanwhile. */
struct table_link *table_next(const struct table *table, const struct table_link *link);

#endif
