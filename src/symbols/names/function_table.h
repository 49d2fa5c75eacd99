#ifndef TALKMAP_SYMBOLS_NAMES_FUNCTION_TABLE_H
#define TALKMAP_SYMBOLS_NAMES_FUNCTION_TABLE_H

#include "symbols/cache/entry.h"
#include "symbols/elf/elf_file.h"
#include "symbols/names/demangle.h"

/* The functions of one ELF symbol table, by address, in 16 bytes each. A zeroed one is empty. */
struct function_table {
    struct function *functions;
    size_t count;
    uint64_t names_offset;
    uint64_t names_size;
    char *names; /* NULL if they stay in the file */
};

/* `section` is `.symtab` or `.dynsym`. Names are most of a table and few are ever wanted, so ask to `keep_names` only
 * if the file will not be at hand. */
bool function_table_read(struct function_table *table, struct elf_file *file, const char *section, bool keep_names,
                         struct cache_account *account);
void function_table_clear(struct function_table *table);

/* False unless `address` lies within a function's stated size. */
bool function_table_find(const struct function_table *table, uint64_t address, struct elf_range *range);
/* The plainest name of the function at `start`, demangled. `descriptor` is of the table's file. */
bool function_table_name(const struct function_table *table, int descriptor, uint64_t start,
                         char name[SYMBOL_NAME_SIZE]);

#endif
