#ifndef TALKMAP_SYMBOLS_UNWIND_FRAME_TABLE_H
#define TALKMAP_SYMBOLS_UNWIND_FRAME_TABLE_H

#include "symbols/cache/entry.h"
#include "symbols/elf/elf_file.h"
#include "symbols/unwind/frame_rule.h"

/* A file's DWARF call frame information, which libdw interprets. It doesn't need the file afterwards. */
struct frame_table;

enum frame_section {
    FRAME_SECTION_EH,    /* .eh_frame */
    FRAME_SECTION_DEBUG, /* .debug_frame */
};

/* NULL if there is none, or no room for it. */
struct frame_table *frame_table_read(struct elf_file *file, enum frame_section section, struct cache_account *account);
/* Accepts NULL. */
void frame_table_destroy(struct frame_table *table);

/* Accepts NULL. It changes `rule` only if it finds one. */
bool frame_table_find(struct frame_table *table, uint64_t address, struct frame_rule *rule);

#endif
