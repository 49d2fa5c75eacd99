#ifndef TALKMAP_SYMBOLS_NAMES_INLINE_TABLE_H
#define TALKMAP_SYMBOLS_NAMES_INLINE_TABLE_H

#include "symbols/cache/entry.h"
#include "symbols/elf/elf_file.h"

#define INLINE_MAX_DEPTH 16 /* deeper functions count as their caller */

/* The functions that a compiler has inlined, from a file's DWARF. A unit is read when an address first falls in it. */
struct inline_table;

/* NULL if the file has no DWARF, or the cache has no room to spare. The table doesn't need `file` afterwards. */
struct inline_table *inline_table_read(struct elf_file *file, struct cache_account *account);
/* Accepts NULL. */
void inline_table_destroy(struct inline_table *table);

/* Gives the symbols of those around `address`, outermost first, and returns how many. They last as long as the table,
 * which may be NULL. */
size_t inline_table_find(struct inline_table *table, uint64_t address, const char *symbols[INLINE_MAX_DEPTH]);

#endif
