#ifndef TALKMAP_SYMBOLS_CACHE_ENTRY_H
#define TALKMAP_SYMBOLS_CACHE_ENTRY_H

#include <pthread.h>

#include "base/list.h"
#include "base/table.h"
#include "symbols/cache/symbol_cache.h"

/* The symbol cache's interface for the code that stores tables in it. */

/* One owner's share of the cache's memory. */
struct cache_account {
    struct symbol_cache *cache;
    size_t bytes;
    bool refused;
};

/* To be called before allocating. It makes room by dropping entries that nobody holds, or counts a refusal. */
bool cache_charge(struct cache_account *account, size_t bytes);
/* The same for what a profile can do without. It leaves half of the cache to the rest. */
bool cache_charge_spare(struct cache_account *account, size_t bytes);
void cache_refund(struct cache_account *account, size_t bytes);
/* Zeroed memory, charged for. */
void *cache_allocate(struct cache_account *account, size_t bytes);
/* As `array_reserve`, charged for. To need more than `most` items counts as a refusal. */
bool cache_reserve(struct cache_account *account, void *array, size_t *capacity, size_t needed, size_t size,
                   size_t most);

/* Whether one more descriptor may be kept open, which it then counts. Symbols get half of the process's limit. */
bool cache_take_descriptor(struct symbol_cache *cache);
/* Closes one that was counted so. Accepts -1. */
void cache_close_descriptor(struct symbol_cache *cache, int descriptor);

void cache_count_load(struct symbol_cache *cache);
void cache_count_refusal(struct symbol_cache *cache);

/* A file's identity. What is no file has only an `inode`, from the list below. */
struct cache_key {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t changed_ns;
};

enum {
    CACHE_KERNEL = 1,
    CACHE_VDSO
};

/* The first member of whatever is kept. */
struct cache_entry {
    pthread_mutex_t lock; /* for `account`, and for all that follows the entry */
    struct cache_account account;
    /* The rest is the cache's own. */
    struct cache_key key;
    struct table_link link;
    struct list idle;
    size_t holders;
    uint64_t made_ns;
    void (*clear)(struct cache_entry *entry);
};

/* Finds the entry, or makes one of `size` zeroed bytes. `clear` frees what it has come to own. NULL at the cap. */
struct cache_entry *cache_hold(struct symbol_cache *cache, const struct cache_key *key, size_t size,
                               void (*clear)(struct cache_entry *entry));
void cache_release(struct cache_entry *entry);

#endif
