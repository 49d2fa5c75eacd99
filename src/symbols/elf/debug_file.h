#ifndef TALKMAP_SYMBOLS_ELF_DEBUG_FILE_H
#define TALKMAP_SYMBOLS_ELF_DEBUG_FILE_H

#include "symbols/elf/elf_file.h"

/* Finds the file with what was stripped from `file`, by build id or debug link, under `root` (see rooted_file.h) and
 * then under talkmap's own. `path` is where `file` lies. NULL if there is none that provably belongs to it. */
struct elf_file *debug_file_open(struct elf_file *file, const char *path, int root);
/* Closes its descriptor too. Accepts NULL. */
void debug_file_close(struct elf_file *debug);

#endif
