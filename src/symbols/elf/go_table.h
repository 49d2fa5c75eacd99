#ifndef TALKMAP_SYMBOLS_ELF_GO_TABLE_H
#define TALKMAP_SYMBOLS_ELF_GO_TABLE_H

#include "symbols/elf/elf_file.h"

/* The functions of a 64-bit program from Go 1.16 or later. They come from the table that its runtime needs for stack
 * traces (the pclntab), which stripping leaves. */
struct go_table;

bool go_built(struct elf_file *file);
/* The minor version of the Go that built it: 19 for 1.19.8. It is 0 if the file doesn't say. */
unsigned go_version(struct elf_file *file);

/* The memory that reading the table would take; 0 if there is none. */
size_t go_table_size(struct elf_file *file);
/* The table doesn't need `file` afterwards. */
struct go_table *go_table_read(struct elf_file *file, struct error *error);
/* Accepts NULL. */
void go_table_destroy(struct go_table *table);

/* `name` is like `crypto/tls.(*Conn).Read`. A range runs up to the next function, so it includes padding. */
bool go_table_find(const struct go_table *table, const char *name, struct elf_range *range);
/* The name of the function around `address`, which lasts as long as the table; or NULL. */
const char *go_table_name_at(const struct go_table *table, uint64_t address, struct elf_range *range);

/* What the runtime knows of the stack at one instruction. */
struct go_frame {
    uint32_t size; /* from the stack pointer up to where it was at the function's entry */
    bool top;      /* nothing calls this function */
    bool switches; /* it may be on another stack than its caller, so `size` says nothing */
};

/* `descriptor` is of the file that the table came from. */
bool go_table_frame_at(const struct go_table *table, int descriptor, uint64_t address, struct go_frame *frame);

/* Gives the names of up to `room` functions that were inlined at `address`, outermost first, and returns how many. They
 * are known from Go 1.18 on. */
size_t go_table_inlined_at(const struct go_table *table, int descriptor, uint64_t address, const char **names,
                           size_t room);

#endif
