#ifndef TALKMAP_TESTS_ELF_IMAGE_H
#define TALKMAP_TESTS_ELF_IMAGE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

/* A byte at an offset in the image is linked for this address plus that offset. */
#define IMAGE_BASE 0x400000
#define IMAGE_FUNCTIONS 3
#define IMAGE_FUNCTION_SIZE 32

/* Each function is Go's stack check (6 bytes), a move whose operand is all RET bytes (5), a RET, a NOP and a RET. */
#define IMAGE_CHECK_JUMP 4
#define IMAGE_BEHIND_CHECK 6
#define IMAGE_FIRST_RETURN 11
#define IMAGE_SECOND_RETURN 13

struct image_style {
    const char *names[IMAGE_FUNCTIONS];
    unsigned go;    /* the minor version; 0 for a C library with a symbol table */
    bool relocated; /* pointers are zero, and only relocations have their values */
    bool merged;    /* Go's table has no section of its own */
};

/* A small x86-64 program. Its first segment is code and its second, from `table` on, is data. */
struct elf_image {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    unsigned char text[IMAGE_FUNCTIONS][IMAGE_FUNCTION_SIZE];
    uint64_t table[9];
    char names[128];
    uint64_t entries[32];
    uint64_t module[23];
    char build_info[48];
    uint64_t version_string[2];
    Elf64_Rela relocations[12];
    Elf64_Sym symbols[1 + IMAGE_FUNCTIONS];
    Elf64_Nhdr note;
    char note_text[12];
    char section_names[128];
    Elf64_Shdr sections[8];
};

void elf_image_build(struct elf_image *image, const struct image_style *style);
/* Returns the descriptor of a new file that holds these bytes. */
int elf_image_save(const void *bytes, size_t size);

#endif
