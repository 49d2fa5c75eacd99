#ifndef TALKMAP_SYMBOLS_NAMES_KERNEL_NAMES_H
#define TALKMAP_SYMBOLS_NAMES_KERNEL_NAMES_H

#include "symbols/cache/symbol_cache.h"

/* A hold on the cache's copy of /proc/kallsyms, which is read at the first name. Any thread may use it. */
struct kernel_names;

/* NULL if there is no room. `cache` must outlive it. */
struct kernel_names *kernel_names_open(struct symbol_cache *cache);
/* The same from another list, whose `path` is borrowed. A cache holds one list. */
struct kernel_names *kernel_names_open_list(struct symbol_cache *cache, const char *path);
/* Accepts NULL. */
void kernel_names_close(struct kernel_names *names);

/* Give a return address less one. The text lasts until closing. It is `[kernel]` if the address has no name, as when
 * the kernel hides its addresses or `names` is NULL. */
struct profile_frame kernel_names_find(struct kernel_names *names, uint64_t address);

#endif
