#ifndef TALKMAP_SYMBOLS_NAMES_PERF_MAP_H
#define TALKMAP_SYMBOLS_NAMES_PERF_MAP_H

#include "symbols/cache/symbol_cache.h"

/* Of a longer file, the end is read. */
#define PERF_MAP_MAX_BYTES ((off_t)64 << 20)
#define PERF_MAP_MAX_ADDRESSES 65536

/* The names that a runtime writes to /tmp/perf-PID.map for the code that it compiles. The file is untrusted and only
 * grows, so just the names of the addresses that were sampled are kept. */
struct perf_map;

/* Call it while the process lives. It borrows `root` (see rooted_file.h). NULL if there is no room. */
struct perf_map *perf_map_open(struct symbol_cache *cache, uint32_t pid, int root);
/* Accepts NULL. */
void perf_map_close(struct perf_map *map);

/* Notes an address whose name will be asked for. */
void perf_map_want(struct perf_map *map, uint64_t address);
/* Reads the file if an address was noted since it last did. The text lasts until closing; it is empty if there is none.
 */
struct slice perf_map_name(struct perf_map *map, uint64_t address);

#endif
