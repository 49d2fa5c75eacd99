#ifndef TALKMAP_SYMBOLS_CODE_TABLES_H
#define TALKMAP_SYMBOLS_CODE_TABLES_H

#include "symbols/elf/go_table.h"
#include "symbols/names/function_table.h"
#include "symbols/names/inline_table.h"
#include "symbols/unwind/frame_table.h"

#define CODE_MAX_SEGMENTS 8

/* All that one file says of its code, and which source takes priority. Zeroed, it knows nothing. Each `descriptor`
 * below is of that file. */
struct code_tables {
    Elf64_Phdr segments[CODE_MAX_SEGMENTS]; /* the executable ones */
    size_t segment_count;
    uint64_t entry;
    bool x86_64;
    struct go_table *go;
    struct function_table functions;
    struct function_table exported; /* only where `functions` may lack some */
    struct inline_table *inlined;
    struct frame_table *frames[2]; /* by `enum frame_section` */
};

/* False if the file is not ELF. A table for which there is no room is left out. */
bool code_tables_read(struct code_tables *tables, int descriptor, const char *path, int root,
                      struct cache_account *account);
void code_tables_clear(struct code_tables *tables);

bool code_tables_address(const struct code_tables *tables, uint64_t offset, uint64_t *address);
void code_tables_rule(struct code_tables *tables, int descriptor, uint64_t offset, struct frame_rule *rule);
/* Finds where the function around `address` starts, and unless `name` is NULL, what it is called. */
bool code_tables_function(const struct code_tables *tables, int descriptor, uint64_t address, uint64_t *start,
                          char name[SYMBOL_NAME_SIZE]);
/* As `inline_table_find`. */
size_t code_tables_inlined(struct code_tables *tables, int descriptor, uint64_t address,
                           const char *symbols[INLINE_MAX_DEPTH]);

#endif
