#ifndef TALKMAP_SYMBOLS_CACHE_SYMBOL_CACHE_H
#define TALKMAP_SYMBOLS_CACHE_SYMBOL_CACHE_H

#include <stddef.h>
#include <stdint.h>

#include "talkmap/frame.h"

#define SYMBOL_CACHE_DEFAULT_BYTES ((size_t)128 << 20)

/* What has been read of executables, libraries and the kernel, under one cap on memory. Any thread may use it. Reading
 * is most of what a short recording costs, so a daemon should keep one cache for all its recordings. */
struct symbol_cache;

struct symbol_cache_counters {
    size_t bytes;     /* in use now */
    size_t files;     /* known now */
    uint64_t loads;   /* tables read */
    uint64_t refused; /* tables, files and mappings left out at a cap, whose frames go unnamed or end a stack */
};

/* NULL if memory ran out. */
struct symbol_cache *symbol_cache_create(size_t max_bytes);
/* Its address spaces must have been closed. Accepts NULL. */
void symbol_cache_destroy(struct symbol_cache *cache);

struct symbol_cache_counters symbol_cache_counters(struct symbol_cache *cache);

#endif
