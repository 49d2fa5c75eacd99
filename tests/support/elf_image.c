#include "support/elf_image.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define AT(member) offsetof(struct elf_image, member)
#define RECORDS 16 /* the word of `entries` at which the functions' records begin */

struct builder {
    struct elf_image *image;
    const struct image_style *style;
    size_t relocations;
    size_t section_names;
    uint32_t names[IMAGE_FUNCTIONS];
};

static uint64_t function_address(size_t index)
{
    return IMAGE_BASE + AT(text) + index * IMAGE_FUNCTION_SIZE;
}

static void set_pointer(struct builder *builder, size_t offset, uint64_t value)
{
    if (builder->style->relocated)
        builder->image->relocations[builder->relocations++] =
            (Elf64_Rela){.r_offset = IMAGE_BASE + offset, .r_info = R_X86_64_RELATIVE, .r_addend = (int64_t)value};
    else
        memcpy((char *)builder->image + offset, &value, sizeof value);
}

static Elf64_Shdr *add_section(struct builder *builder, const char *name, uint32_t type, size_t offset, size_t size)
{
    Elf64_Shdr *section = &builder->image->sections[builder->image->header.e_shnum++];

    *section = (Elf64_Shdr){.sh_name = (uint32_t)builder->section_names,
                            .sh_type = type,
                            .sh_addr = IMAGE_BASE + offset,
                            .sh_offset = offset,
                            .sh_size = size,
                            .sh_addralign = 4};
    memcpy(builder->image->section_names + builder->section_names, name, strlen(name));
    builder->section_names += strlen(name) + 1;
    return section;
}

static void add_go_entries(struct builder *builder, bool wide)
{
    uint64_t *entries = builder->image->entries;

    for (size_t index = 0; index <= IMAGE_FUNCTIONS; index++) {
        size_t record = RECORDS + 2 * index;
        uint64_t name = index < IMAGE_FUNCTIONS ? builder->names[index] : 0;
        if (wide) {
            set_pointer(builder, AT(entries) + 2 * index * sizeof *entries, function_address(index));
            entries[2 * index + 1] = record * sizeof *entries;
            entries[record + 1] = name;
        } else {
            entries[index] = record * sizeof *entries << 32 | index * IMAGE_FUNCTION_SIZE;
            entries[record] = name << 32;
        }
    }
}

static void add_go(struct builder *builder)
{
    struct elf_image *image = builder->image;
    unsigned version = builder->style->go;
    bool wide = version < 18;
    uint64_t *offsets = &image->table[wide ? 3 : 4];

    image->table[0] = UINT64_C(0x0801) << 48 | (wide ? 0xfffffffa : version < 20 ? 0xfffffff0 : 0xfffffff1);
    image->table[1] = IMAGE_FUNCTIONS;
    offsets[0] = AT(names) - AT(table);
    offsets[1] = offsets[2] = offsets[3] = offsets[4] = AT(entries) - AT(table);
    add_go_entries(builder, wide);
    set_pointer(builder, AT(module[0]), IMAGE_BASE + AT(table));
    set_pointer(builder, AT(module[1]), IMAGE_BASE + AT(names));
    set_pointer(builder, AT(module[22]), function_address(0));
    memcpy(image->build_info, "\xff Go buildinf:\x08", sizeof "\xff Go buildinf:\x08");
    image->build_info[15] = wide ? 0 : 2;
    image->build_info[32] = (char)snprintf(image->build_info + 33, 15, "go1.%u.3", version % 100);
    set_pointer(builder, AT(build_info[16]), IMAGE_BASE + AT(version_string));
    set_pointer(builder, AT(version_string), IMAGE_BASE + AT(build_info[33]));
    add_section(builder, builder->style->merged ? ".data.rel.ro" : ".gopclntab", SHT_PROGBITS, AT(table),
                AT(module) - AT(table));
    add_section(builder, ".go.buildinfo", SHT_PROGBITS, AT(build_info), sizeof image->build_info);
    add_section(builder, ".rela.dyn", SHT_RELA, AT(relocations), sizeof image->relocations);
}

static void add_symbols(struct builder *builder)
{
    struct elf_image *image = builder->image;
    uint32_t strings = image->header.e_shnum;

    for (size_t index = 0; index < IMAGE_FUNCTIONS; index++)
        image->symbols[1 + index] = (Elf64_Sym){.st_name = builder->names[index],
                                                .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                                .st_shndx = 1,
                                                .st_value = function_address(index),
                                                .st_size = IMAGE_FUNCTION_SIZE};
    add_section(builder, ".strtab", SHT_STRTAB, AT(names), sizeof image->names);
    add_section(builder, ".symtab", SHT_SYMTAB, AT(symbols), sizeof image->symbols)->sh_link = strings;
}

void elf_image_build(struct elf_image *image, const struct image_style *style)
{
    static const char code[] = "\x49\x3b\x66\x10\x76\x08\xb8\xc3\xc3\xc3\xc3\xc3\x90\xc3";
    struct builder builder = {.image = image, .style = style, .section_names = 1};
    size_t names = 1;

    memset(image, 0, sizeof *image);
    image->header = (Elf64_Ehdr){.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                                 .e_type = ET_DYN,
                                 .e_machine = EM_X86_64,
                                 .e_version = EV_CURRENT,
                                 .e_phoff = AT(segments),
                                 .e_shoff = AT(sections),
                                 .e_ehsize = sizeof(Elf64_Ehdr),
                                 .e_phentsize = sizeof(Elf64_Phdr),
                                 .e_phnum = 2,
                                 .e_shentsize = sizeof(Elf64_Shdr),
                                 .e_shnum = 1,
                                 .e_shstrndx = 1};
    image->segments[0] = (Elf64_Phdr){.p_type = PT_LOAD, .p_flags = PF_X, .p_vaddr = IMAGE_BASE, .p_filesz = AT(table)};
    image->segments[1] = (Elf64_Phdr){.p_type = PT_LOAD,
                                      .p_flags = PF_W,
                                      .p_offset = AT(table),
                                      .p_vaddr = IMAGE_BASE + AT(table),
                                      .p_filesz = AT(symbols) - AT(table)};
    memset(image->text, 0xcc, sizeof image->text);
    for (size_t index = 0; index < IMAGE_FUNCTIONS; index++) {
        memcpy(image->text[index], code, sizeof code - 1);
        builder.names[index] = (uint32_t)names;
        memcpy(image->names + names, style->names[index], strlen(style->names[index]));
        names += strlen(style->names[index]) + 1;
    }
    image->note = (Elf64_Nhdr){.n_namesz = 4, .n_descsz = 7, .n_type = NT_GNU_BUILD_ID};
    memcpy(image->note_text, "GNU\0buildid", sizeof image->note_text);
    add_section(&builder, ".shstrtab", SHT_STRTAB, AT(section_names), sizeof image->section_names);
    add_section(&builder, ".note", SHT_NOTE, AT(note), sizeof image->note + sizeof image->note_text);
    if (style->go)
        add_go(&builder);
    else
        add_symbols(&builder);
}

int elf_image_save(const void *bytes, size_t size)
{
    int descriptor = memfd_create("image", MFD_CLOEXEC);

    if (descriptor < 0 || write(descriptor, bytes, size) != (ssize_t)size)
        abort();
    return descriptor;
}
