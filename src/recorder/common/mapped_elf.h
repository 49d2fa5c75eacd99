#ifndef TALKMAP_RECORDER_COMMON_MAPPED_ELF_H
#define TALKMAP_RECORDER_COMMON_MAPPED_ELF_H

#include "proc/procfs/maps.h"
#include "symbols/elf/elf_file.h"
#include "talkmap/slice.h"

/* A file that a process has loaded. */
struct mapped_elf {
    struct elf_file *file;
    uint64_t bias;     /* what was added to its addresses */
    struct slice name; /* without its folder; it points into the mapping's path */
};

/* False if it can't be opened, or is not ELF. Only an open one is closed. */
bool mapped_elf_open(struct mapped_elf *elf, uint32_t pid, const struct code_mapping *mapping);
void mapped_elf_close(struct mapped_elf *elf);

/* Lends `examine` the files that may hold a runtime, until it returns true: the executable, and a few whose names
 * start with one of `prefixes`, which end with NULL. Returns whether it did. */
bool mapped_elf_search(uint32_t pid, const char *const *prefixes,
                       bool (*examine)(void *context, const struct mapped_elf *elf), void *context);

#endif
