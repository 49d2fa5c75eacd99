#include "symbols/elf/section_image.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

#define SECTION_NAMES 1
#define MAX_NAME_SIZE 24

/* The sections' bytes follow. */
struct head {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_IMAGE_FIRST + SECTION_IMAGE_MAX_SECTIONS];
    char names[1 + SECTION_IMAGE_MAX_SECTIONS][MAX_NAME_SIZE];
};

static bool find(struct elf_file *file, const char *name, Elf64_Shdr *section)
{
    return elf_file_stored_section(file, name, section) && section->sh_size <= UINT32_MAX;
}

static size_t measure(struct elf_file *file, const char *const *names, bool unpacked)
{
    size_t size = sizeof(struct head);
    Elf64_Shdr section;
    Elf64_Chdr packing;

    if (!elf_file_has_native_words(file) || !find(file, *names, &section))
        return 0;
    for (; *names; names++) {
        if (!find(file, *names, &section))
            continue;
        size += roundup(section.sh_size, sizeof(Elf64_Xword));
        if (unpacked && section.sh_flags & SHF_COMPRESSED &&
            pread(elf_file_descriptor(file), &packing, sizeof packing, (off_t)section.sh_offset) == sizeof packing)
            size += MIN(packing.ch_size, UINT32_MAX);
    }
    return size;
}

size_t section_image_size(struct elf_file *file, const char *const *names)
{
    return measure(file, names, true);
}

static void start_head(struct head *head, unsigned machine)
{
    head->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                    BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = (Elf64_Half)machine,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct head, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTION_IMAGE_FIRST,
        .e_shstrndx = SECTION_NAMES,
    };
    head->sections[SECTION_NAMES] =
        (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = offsetof(struct head, names), .sh_size = sizeof head->names};
}

bool section_image_open(struct section_image *image, struct elf_file *file, const char *const *names)
{
    size_t size = measure(file, names, false);
    size_t used = sizeof(struct head);
    struct head *head = size ? calloc(1, size) : NULL;
    Elf64_Shdr from;

    *image = (struct section_image){.bytes = head};
    if (!head)
        return false;
    start_head(head, elf_file_machine(file));
    for (; *names; names++) {
        if (!find(file, *names, &from))
            continue;
        size_t index = head->header.e_shnum++;
        memcpy(head->names[index - 1], *names, strlen(*names));
        head->sections[index] =
            (Elf64_Shdr){.sh_name = (Elf64_Word)((index - 1) * MAX_NAME_SIZE),
                         .sh_type = SHT_PROGBITS,
                         .sh_flags = strncmp(*names, ".debug", 6) ? SHF_ALLOC : from.sh_flags & SHF_COMPRESSED,
                         .sh_addr = from.sh_addr,
                         .sh_offset = used,
                         .sh_size = from.sh_size,
                         .sh_addralign = 1};
        if (pread(elf_file_descriptor(file), (char *)head + used, from.sh_size, (off_t)from.sh_offset) !=
            (ssize_t)from.sh_size)
            return false;
        used += roundup(from.sh_size, sizeof(Elf64_Xword));
    }
    image->elf = elf_memory(image->bytes, size);
    return image->elf != NULL;
}

void section_image_close(struct section_image *image)
{
    elf_end(image->elf);
    free(image->bytes);
}
