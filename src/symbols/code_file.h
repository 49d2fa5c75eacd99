#ifndef TALKMAP_SYMBOLS_CODE_FILE_H
#define TALKMAP_SYMBOLS_CODE_FILE_H

#include <sys/stat.h>

#include "symbols/cache/symbol_cache.h"
#include "symbols/unwind/frame_rule.h"

/* An executable or library in the cache, shared by all the processes that map it. Any thread may use it. */
struct code_file;

/* A function, or one that was inlined into another. */
struct code_frame {
    struct profile_frame frame;
    const struct code_frame *inlined_into;
};

/* What is known of one instruction. */
struct code_site {
    const struct code_frame *frame; /* the innermost; it lasts as long as the hold */
    struct frame_rule rule;
};

/* Takes over `descriptor`, which stays open only while the file is held. NULL at a cap. */
struct code_file *code_file_hold(struct symbol_cache *cache, int descriptor, const struct stat *status,
                                 const char *path);
/* The code that the kernel maps into every process of talkmap's own word size. */
struct code_file *code_file_hold_vdso(struct symbol_cache *cache);
void code_file_release(struct code_file *file);

/* The first call reads the tables, and looks for a debug file under `root`. False if the file is not ELF, as when it
 * holds code compiled at run time. */
bool code_file_site(struct code_file *file, uint64_t offset, int root, struct code_site *site);

#endif
