#include "symbols/cache/symbol_cache.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "symbols/cache/entry.h"

/* Debug files get installed and kernel modules loaded, so entries expire. */
#define MAX_AGE_NS (600 * SECOND_NS)
#define MAX_DESCRIPTORS 4096
#define FIRST_CAPACITY 32

struct symbol_cache {
    pthread_mutex_t lock; /* never held while a file is read */
    size_t max_bytes;
    size_t idle_bytes;
    size_t descriptors;
    struct table entries;
    struct list idle; /* the longest unused first */
    struct symbol_cache_counters counters;
};

struct symbol_cache *symbol_cache_create(size_t max_bytes)
{
    struct symbol_cache *cache = calloc(1, sizeof *cache);

    if (!cache || !table_init(&cache->entries)) {
        free(cache);
        return NULL;
    }
    pthread_mutex_init(&cache->lock, NULL);
    list_init(&cache->idle);
    cache->max_bytes = max_bytes;
    return cache;
}

static void drop_idle(struct symbol_cache *cache, struct cache_entry *entry)
{
    list_remove(&entry->idle);
    table_remove(&cache->entries, &entry->link);
    cache->counters.bytes -= entry->account.bytes;
    cache->idle_bytes -= entry->account.bytes;
    entry->clear(entry);
    pthread_mutex_destroy(&entry->lock);
    free(entry);
}

void symbol_cache_destroy(struct symbol_cache *cache)
{
    if (!cache)
        return;
    list_for_each (link, &cache->idle)
        drop_idle(cache, CONTAINER_OF(link, struct cache_entry, idle));
    table_destroy(&cache->entries);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

struct symbol_cache_counters symbol_cache_counters(struct symbol_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    struct symbol_cache_counters counters = cache->counters;
    counters.files = cache->entries.count;
    pthread_mutex_unlock(&cache->lock);
    return counters;
}

static bool charge_locked(struct symbol_cache *cache, size_t bytes)
{
    if (bytes > cache->max_bytes - (cache->counters.bytes - cache->idle_bytes)) {
        cache->counters.refused++;
        return false;
    }
    list_for_each (link, &cache->idle) {
        if (bytes <= cache->max_bytes - cache->counters.bytes)
            break;
        drop_idle(cache, CONTAINER_OF(link, struct cache_entry, idle));
    }
    cache->counters.bytes += bytes;
    return true;
}

bool cache_charge(struct cache_account *account, size_t bytes)
{
    pthread_mutex_lock(&account->cache->lock);
    bool granted = charge_locked(account->cache, bytes);
    pthread_mutex_unlock(&account->cache->lock);
    if (granted)
        account->bytes += bytes;
    else
        account->refused = true;
    return granted;
}

bool cache_charge_spare(struct cache_account *account, size_t bytes)
{
    struct symbol_cache *cache = account->cache;

    pthread_mutex_lock(&cache->lock);
    bool has_room = cache->counters.bytes - cache->idle_bytes + bytes <= cache->max_bytes / 2;
    cache->counters.refused += !has_room;
    pthread_mutex_unlock(&cache->lock);
    return has_room && cache_charge(account, bytes);
}

void cache_refund(struct cache_account *account, size_t bytes)
{
    pthread_mutex_lock(&account->cache->lock);
    account->cache->counters.bytes -= bytes;
    pthread_mutex_unlock(&account->cache->lock);
    account->bytes -= bytes;
}

void *cache_allocate(struct cache_account *account, size_t bytes)
{
    if (!cache_charge(account, bytes))
        return NULL;
    void *memory = calloc(1, bytes);
    if (!memory)
        cache_refund(account, bytes);
    return memory;
}

bool cache_reserve(struct cache_account *account, void *array, size_t *capacity, size_t needed, size_t size,
                   size_t most)
{
    size_t grown = MAX(needed, MAX(2 * *capacity, FIRST_CAPACITY));

    if (needed > most) {
        cache_count_refusal(account->cache);
        return false;
    }
    return needed <= *capacity ||
           (cache_charge(account, (grown - *capacity) * size) && array_reserve(array, capacity, grown, size));
}

bool cache_take_descriptor(struct symbol_cache *cache)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    pthread_mutex_lock(&cache->lock);
    bool granted = cache->descriptors < MIN(limit.rlim_cur / 2, MAX_DESCRIPTORS);
    if (granted)
        cache->descriptors++;
    else
        cache->counters.refused++;
    pthread_mutex_unlock(&cache->lock);
    return granted;
}

void cache_close_descriptor(struct symbol_cache *cache, int descriptor)
{
    if (descriptor < 0)
        return;
    close(descriptor);
    pthread_mutex_lock(&cache->lock);
    cache->descriptors--;
    pthread_mutex_unlock(&cache->lock);
}

void cache_count_load(struct symbol_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    cache->counters.loads++;
    pthread_mutex_unlock(&cache->lock);
}

void cache_count_refusal(struct symbol_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    cache->counters.refused++;
    pthread_mutex_unlock(&cache->lock);
}

static struct cache_entry *find_fresh(struct symbol_cache *cache, const struct cache_key *key, uint64_t hash,
                                      uint64_t now_ns)
{
    list_for_each (link, &cache->idle) {
        struct cache_entry *entry = CONTAINER_OF(link, struct cache_entry, idle);
        if (entry->made_ns + MAX_AGE_NS > now_ns)
            break;
        drop_idle(cache, entry);
    }
    table_for_each_match (struct cache_entry, entry, link, &cache->entries, hash) {
        if (!memcmp(&entry->key, key, sizeof *key) && entry->made_ns + MAX_AGE_NS > now_ns)
            return entry;
    }
    return NULL;
}

struct cache_entry *cache_hold(struct symbol_cache *cache, const struct cache_key *key, size_t size,
                               void (*clear)(struct cache_entry *entry))
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    uint64_t hash = hash_bytes(cache->entries.seed, key, sizeof *key);

    pthread_mutex_lock(&cache->lock);
    struct cache_entry *entry = find_fresh(cache, key, hash, now_ns);
    if (entry) {
        if (!entry->holders++)
            cache->idle_bytes -= entry->account.bytes;
        list_remove(&entry->idle);
    } else if (charge_locked(cache, size)) {
        entry = calloc(1, size);
        if (entry) {
            *entry = (struct cache_entry){.account = {.cache = cache, .bytes = size},
                                          .key = *key,
                                          .holders = 1,
                                          .made_ns = now_ns,
                                          .clear = clear};
            pthread_mutex_init(&entry->lock, NULL);
            list_init(&entry->idle);
            table_insert(&cache->entries, &entry->link, hash);
        } else {
            cache->counters.bytes -= size;
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

void cache_release(struct cache_entry *entry)
{
    struct symbol_cache *cache = entry->account.cache;

    pthread_mutex_lock(&cache->lock);
    if (!--entry->holders) {
        cache->idle_bytes += entry->account.bytes;
        list_move_to_end(&cache->idle, &entry->idle);
        /* An entry that was left incomplete for lack of room is dropped, so that the next use reads it again. */
        if (entry->account.refused)
            drop_idle(cache, entry);
    }
    pthread_mutex_unlock(&cache->lock);
}
