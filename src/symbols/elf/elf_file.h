#ifndef TALKMAP_SYMBOLS_ELF_ELF_FILE_H
#define TALKMAP_SYMBOLS_ELF_ELF_FILE_H

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* No table larger than this is read. */
#define ELF_MAX_TABLE_BYTES (UINT64_C(256) << 20)
#define ELF_MAX_BUILD_ID 64

/* An untrusted executable or shared library. It is read and never mapped, so one that shrinks fails a read and raises
 * no signal. An address is one that the file was linked for. */
struct elf_file;

struct elf_range {
    uint64_t address;
    uint64_t size;
};

/* Borrows `descriptor` until it is closed. Anything but a regular file is refused before it is read. */
struct elf_file *elf_file_open(int descriptor, struct error *error);
/* Accepts NULL. */
void elf_file_close(struct elf_file *file);

/* An EM_ value. */
unsigned elf_file_machine(const struct elf_file *file);
uint64_t elf_file_entry(const struct elf_file *file);
int elf_file_descriptor(const struct elf_file *file);
/* Whether its words have 64 bits, in this machine's byte order. */
bool elf_file_has_native_words(const struct elf_file *file);

/* Returns its length, which is 0 if there is none. */
size_t elf_file_build_id(struct elf_file *file, unsigned char id[ELF_MAX_BUILD_ID]);
bool elf_file_section(struct elf_file *file, const char *name, struct elf_range *range);
/* Sections whose bytes lie in the file, loaded or not. */
bool elf_file_stored_section(struct elf_file *file, const char *name, Elf64_Shdr *header);
bool elf_file_stored_section_at(struct elf_file *file, size_t index, Elf64_Shdr *header);
/* The `index`th loadable segment, or NULL past the last. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, size_t index);

/* Where a loaded byte lies in the file. */
bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);
/* The same, within executable segments only. */
bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* Reads up to `size` bytes, as far as the end of their segment, and returns how many. */
size_t elf_file_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size);
/* The same, but all or nothing, into memory that the caller frees. A NUL follows the bytes. */
void *elf_file_copy(const struct elf_file *file, struct elf_range range);

/* Some linkers leave a pointer zero and put its value in a relocation alone. These two see it either way.
 * They need native words. */
bool elf_file_read_pointer(struct elf_file *file, uint64_t address, uint64_t *value);
/* Finds the first pointer to `value` in writable data, at or after `*address`. */
bool elf_file_find_pointer(struct elf_file *file, uint64_t value, uint64_t *address);

/* `name` lasts until the file is closed. */
typedef void symbol_taker(void *taker, const char *name, struct elf_range range);

/* Gives each symbol of an STT_ type that `table`, SHT_DYNSYM or SHT_SYMTAB, defines. */
void elf_file_symbols(struct elf_file *file, unsigned table, unsigned type, symbol_taker *take, void *taker);
/* Gives the functions of both tables, so some come twice. */
void elf_file_functions(struct elf_file *file, symbol_taker *take, void *taker);

#endif
