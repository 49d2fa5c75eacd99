#include "symbols/elf/elf_file.h"

#include <endian.h>
#include <gelf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/macros.h"

#define MAX_SEGMENTS 32
#define MAX_PROGRAM_HEADERS 256
#define MAX_NOTE_BYTES (4 * KIB)
#define MAX_NAMES_BYTES (4 * MIB)
#define NATIVE_ORDER (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB)

struct relocation {
    uint64_t address;
    uint64_t value;
};

struct elf_file {
    int descriptor;
    uint64_t size;
    Elf *elf;
    GElf_Ehdr header;
    GElf_Phdr segments[MAX_SEGMENTS];
    size_t segment_count;
    bool relocations_read;
    struct relocation *relocations; /* sorted by address */
    size_t relocation_count;
};

static void start_library(void)
{
    elf_version(EV_CURRENT);
}

/* libelf allocates for every section at once, and an extended count may be billions. Only object files need one. */
static bool has_plain_section_count(int descriptor)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;

    if (pread(descriptor, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    if (header.wide.e_ident[EI_CLASS] == ELFCLASS64)
        return header.wide.e_shnum || !header.wide.e_shoff;
    return header.narrow.e_shnum || !header.narrow.e_shoff;
}

static bool read_headers(struct elf_file *file)
{
    if (!has_plain_section_count(file->descriptor))
        return false;
    file->elf = elf_begin(file->descriptor, ELF_C_READ, NULL);
    if (!file->elf || !gelf_getehdr(file->elf, &file->header) || file->header.e_phnum > MAX_PROGRAM_HEADERS)
        return false;
    for (int index = 0; index < file->header.e_phnum && file->segment_count < MAX_SEGMENTS; index++) {
        GElf_Phdr *segment = &file->segments[file->segment_count];
        if (gelf_getphdr(file->elf, index, segment) && segment->p_type == PT_LOAD && segment->p_offset <= file->size &&
            segment->p_filesz <= file->size - segment->p_offset && segment->p_vaddr <= UINT64_MAX - segment->p_filesz)
            file->segment_count++;
    }
    return file->header.e_type == ET_EXEC || file->header.e_type == ET_DYN;
}

struct elf_file *elf_file_open(int descriptor, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct stat status;

    if (fstat(descriptor, &status) || !S_ISREG(status.st_mode))
        return error_null(error, "not a regular file");
    struct elf_file *file = calloc(1, sizeof *file);
    if (!file)
        return error_null(error, "out of memory");
    pthread_once(&once, start_library);
    file->descriptor = descriptor;
    file->size = (uint64_t)status.st_size;
    if (read_headers(file))
        return file;
    elf_file_close(file);
    return error_null(error, "not an ELF executable or shared library");
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    free(file->relocations);
    free(file);
}

unsigned elf_file_machine(const struct elf_file *file)
{
    return file->header.e_machine;
}

uint64_t elf_file_entry(const struct elf_file *file)
{
    return file->header.e_entry;
}

int elf_file_descriptor(const struct elf_file *file)
{
    return file->descriptor;
}

bool elf_file_has_native_words(const struct elf_file *file)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS64 && file->header.e_ident[EI_DATA] == NATIVE_ORDER;
}

/* NULL unless it is of this type and no larger than `most`. */
static Elf_Data *section_data(Elf_Scn *section, unsigned type, uint64_t most)
{
    GElf_Shdr header;

    if (!section || !gelf_getshdr(section, &header) || header.sh_type != type || header.sh_size > most ||
        header.sh_flags & SHF_COMPRESSED)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

/* A table of strings whose last one ends within it. */
static Elf_Data *strings_at(struct elf_file *file, size_t index, uint64_t most)
{
    Elf_Data *data = section_data(elf_getscn(file->elf, index), SHT_STRTAB, most);

    return data && data->d_size && !((const char *)data->d_buf)[data->d_size - 1] ? data : NULL;
}

size_t elf_file_build_id(struct elf_file *file, unsigned char id[ELF_MAX_BUILD_ID])
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        Elf_Data *data = section_data(section, SHT_NOTE, MAX_NOTE_BYTES);
        GElf_Nhdr note;
        size_t name;
        size_t value;
        for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &value));) {
            const char *bytes = data->d_buf;
            if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
                !memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) && note.n_descsz <= ELF_MAX_BUILD_ID) {
                memcpy(id, bytes + value, note.n_descsz);
                return note.n_descsz;
            }
        }
    }
    return 0;
}

static bool find_section(struct elf_file *file, const char *name, GElf_Shdr *header)
{
    const Elf_Data *names = strings_at(file, file->header.e_shstrndx, MAX_NAMES_BYTES);

    for (Elf_Scn *section = NULL; names && (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_name < names->d_size &&
            !strcmp((const char *)names->d_buf + header->sh_name, name))
            return true;
    }
    return false;
}

bool elf_file_section(struct elf_file *file, const char *name, struct elf_range *range)
{
    GElf_Shdr header;

    if (!find_section(file, name, &header))
        return false;
    *range = (struct elf_range){.address = header.sh_addr, .size = header.sh_size};
    return true;
}

static bool is_stored(const struct elf_file *file, const GElf_Shdr *header)
{
    return header->sh_type != SHT_NOBITS && header->sh_size && header->sh_offset <= file->size &&
           header->sh_size <= file->size - header->sh_offset;
}

bool elf_file_stored_section(struct elf_file *file, const char *name, Elf64_Shdr *header)
{
    return find_section(file, name, header) && is_stored(file, header);
}

bool elf_file_stored_section_at(struct elf_file *file, size_t index, Elf64_Shdr *header)
{
    return gelf_getshdr(elf_getscn(file->elf, index), header) && is_stored(file, header);
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, size_t index)
{
    return index < file->segment_count ? &file->segments[index] : NULL;
}

static const GElf_Phdr *segment_at(const struct elf_file *file, uint64_t address)
{
    for (size_t index = 0; index < file->segment_count; index++) {
        if (address - file->segments[index].p_vaddr < file->segments[index].p_filesz)
            return &file->segments[index];
    }
    return NULL;
}

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = segment_at(file, address);

    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment;
}

bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = segment_at(file, address);

    return segment && segment->p_flags & PF_X && elf_file_offset(file, address, offset);
}

size_t elf_file_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size)
{
    const GElf_Phdr *segment = segment_at(file, address);

    if (!segment)
        return 0;
    uint64_t within = address - segment->p_vaddr;
    ssize_t got =
        pread(file->descriptor, bytes, MIN(size, segment->p_filesz - within), (off_t)(segment->p_offset + within));
    return got > 0 ? (size_t)got : 0;
}

void *elf_file_copy(const struct elf_file *file, struct elf_range range)
{
    char *bytes = range.size <= MIN(ELF_MAX_TABLE_BYTES, file->size) ? malloc(range.size + 1) : NULL;

    if (!bytes || elf_file_read(file, range.address, bytes, range.size) != range.size) {
        free(bytes);
        return NULL;
    }
    bytes[range.size] = '\0';
    return bytes;
}

static int compare_relocations(const void *one, const void *other)
{
    return COMPARE(((const struct relocation *)one)->address, ((const struct relocation *)other)->address);
}

static void read_relocations(struct elf_file *file)
{
    struct elf_range range;

    if (file->relocations_read)
        return;
    file->relocations_read = true;
    file->relocation_count = 0;
    if (!elf_file_section(file, ".rela.dyn", &range) && !elf_file_section(file, ".rela", &range))
        return;
    Elf64_Rela *entries = elf_file_copy(file, range);
    size_t count = entries ? range.size / sizeof *entries : 0;
    unsigned relative = file->header.e_machine == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
    file->relocations = count ? calloc(count, sizeof *file->relocations) : NULL;
    for (size_t index = 0; file->relocations && index < count; index++) {
        if (ELF64_R_TYPE(entries[index].r_info) == relative)
            file->relocations[file->relocation_count++] =
                (struct relocation){.address = entries[index].r_offset, .value = (uint64_t)entries[index].r_addend};
    }
    free(entries);
    if (file->relocations)
        qsort(file->relocations, file->relocation_count, sizeof *file->relocations, compare_relocations);
}

bool elf_file_read_pointer(struct elf_file *file, uint64_t address, uint64_t *value)
{
    if (elf_file_read(file, address, value, sizeof *value) != sizeof *value)
        return false;
    if (*value)
        return true;
    read_relocations(file);
    size_t index = array_count_below(file->relocations, file->relocation_count, sizeof *file->relocations, address);
    if (index < file->relocation_count && file->relocations[index].address == address)
        *value = file->relocations[index].value;
    return true;
}

static uint64_t find_word(const struct elf_file *file, const GElf_Phdr *segment, uint64_t value, uint64_t from)
{
    uint64_t words[2048];
    uint64_t end = segment->p_vaddr + MIN(segment->p_filesz, ELF_MAX_TABLE_BYTES);
    size_t count = 1;

    for (uint64_t at = roundup(MAX(from, segment->p_vaddr), sizeof value); at < end && count;
         at += count * sizeof value) {
        count = elf_file_read(file, at, words, sizeof words) / sizeof value;
        for (size_t index = 0; index < count; index++) {
            if (words[index] == value)
                return at + index * sizeof value;
        }
    }
    return UINT64_MAX;
}

bool elf_file_find_pointer(struct elf_file *file, uint64_t value, uint64_t *address)
{
    uint64_t first = UINT64_MAX;

    for (size_t index = 0; index < file->segment_count && first == UINT64_MAX; index++) {
        if (file->segments[index].p_flags & PF_W)
            first = find_word(file, &file->segments[index], value, *address);
    }
    read_relocations(file);
    for (size_t index = 0; index < file->relocation_count && file->relocations[index].address < first; index++) {
        if (file->relocations[index].value == value && file->relocations[index].address >= *address)
            first = file->relocations[index].address;
    }
    *address = first;
    return first != UINT64_MAX;
}

void elf_file_symbols(struct elf_file *file, unsigned table, unsigned type, symbol_taker *take, void *taker)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header = {0};
    GElf_Sym symbol;

    do
        section = elf_nextscn(file->elf, section);
    while (section && (!gelf_getshdr(section, &header) || header.sh_type != table));
    Elf_Data *symbols = section_data(section, table, ELF_MAX_TABLE_BYTES);
    const Elf_Data *names = symbols ? strings_at(file, header.sh_link, ELF_MAX_TABLE_BYTES) : NULL;
    for (int index = 0; names && gelf_getsym(symbols, index, &symbol); index++) {
        if (GELF_ST_TYPE(symbol.st_info) == type && symbol.st_shndx != SHN_UNDEF && symbol.st_name < names->d_size)
            take(taker, (const char *)names->d_buf + symbol.st_name,
                 (struct elf_range){.address = symbol.st_value, .size = symbol.st_size});
    }
}

void elf_file_functions(struct elf_file *file, symbol_taker *take, void *taker)
{
    elf_file_symbols(file, SHT_DYNSYM, STT_FUNC, take, taker);
    elf_file_symbols(file, SHT_SYMTAB, STT_FUNC, take, taker);
}
