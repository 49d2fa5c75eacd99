#include "base/table.h"

#include <stdlib.h>
#include <sys/random.h>

#define FIRST_BUCKETS 64

bool table_init(struct table *table)
{
    *table = (struct table){.buckets = calloc(FIRST_BUCKETS, sizeof(struct table_link *)), .mask = FIRST_BUCKETS - 1};
    /* Early in boot there may be no randomness yet; the heap's address is the next best. */
    if (getrandom(&table->seed, sizeof table->seed, GRND_NONBLOCK) != sizeof table->seed)
        table->seed = (uintptr_t)table->buckets;
    return table->buckets != NULL;
}

void table_destroy(struct table *table)
{
    free(table->buckets);
    *table = (struct table){0};
}

/* Without memory the table stays as it is, with longer chains. */
static void grow(struct table *table)
{
    size_t mask = table->mask * 4 + 3;
    struct table_link **buckets = calloc(mask + 1, sizeof(struct table_link *));

    if (!buckets)
        return;
    for (size_t index = 0; index <= table->mask; index++) {
        for (struct table_link *link = table->buckets[index], *next; link; link = next) {
            next = link->next;
            link->next = buckets[link->hash & mask];
            buckets[link->hash & mask] = link;
        }
    }
    free(table->buckets);
    table->buckets = buckets;
    table->mask = mask;
}

void table_insert(struct table *table, struct table_link *link, uint64_t hash)
{
    if (table->count++ > table->mask)
        grow(table);
    link->hash = hash;
    link->next = table->buckets[hash & table->mask];
    table->buckets[hash & table->mask] = link;
}

void table_remove(struct table *table, struct table_link *link)
{
    struct table_link **at = &table->buckets[link->hash & table->mask];

    while (*at != link)
        at = &(*at)->next;
    *at = link->next;
    table->count--;
}

struct table_link *table_next(const struct table *table, const struct table_link *link)
{
    if (link && link->next)
        return link->next;
    for (size_t index = link ? (link->hash & table->mask) + 1 : 0; table->count && index <= table->mask; index++) {
        if (table->buckets[index])
            return table->buckets[index];
    }
    return NULL;
}

void table_free_items(struct table *table)
{
    for (struct table_link *link = table_next(table, NULL), *next; link; link = next) {
        next = table_next(table, link);
        table_remove(table, link);
        free(link);
    }
}
