#ifndef TALKMAP_SYMBOLS_ELF_SECTION_IMAGE_H
#define TALKMAP_SYMBOLS_ELF_SECTION_IMAGE_H

#include <libelf.h>
#include <stdbool.h>

#include "symbols/elf/elf_file.h"

/* Given a real file, libdw would map or read all its debug sections and follow its links to other files. So it gets an
 * image in memory, which holds some sections and nothing else. */
struct section_image {
    Elf *elf;
    void *bytes;
};

#define SECTION_IMAGE_MAX_SECTIONS 12
#define SECTION_IMAGE_FIRST 2 /* the index of the first section; those that the file has follow in order */

/* The memory that the image takes once libdw has unpacked it. 0 if the file lacks the first of `names`, which end with
 * NULL, or has foreign words. */
size_t section_image_size(struct elf_file *file, const char *const *names);
/* Close it even if it fails. */
bool section_image_open(struct section_image *image, struct elf_file *file, const char *const *names);
/* Accepts a zeroed one. */
void section_image_close(struct section_image *image);

#endif
