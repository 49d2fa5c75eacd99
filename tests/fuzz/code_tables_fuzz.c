/* The input is edits, of three bytes each, to three small programs: this kernel's vdso, one with Go's table, and one
 * with DWARF. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/macros.h"
#include "proc/procfs/rooted_file.h"
#include "support/elf_image.h"
#include "symbols/code_tables.h"
#include "symbols/names/demangle.h"

#define COMPILE                                                                                                        \
    "out=$(mktemp) && g++ -O2 -g -shared -nostdlib -Wl,-z,noseparate-code,-z,max-page-size=16,-z,common-page-size=16 " \
    "-o $out '" TALKMAP_SOURCE_DIR "/tests/unit/symbols/programs/inlined.cc' && cat $out && rm $out"

static char with_dwarf[64 * KIB];
static size_t with_dwarf_length;

int LLVMFuzzerInitialize(int *count, char ***words)
{
    FILE *compiler = popen(COMPILE, "re"); // NOLINT(cert-env33-c)

    with_dwarf_length = compiler ? fread(with_dwarf, 1, sizeof with_dwarf, compiler) : 0;
    if (!with_dwarf_length || pclose(compiler))
        abort();
    return 0;
}

static void read_all(int descriptor, size_t size, struct slice stack)
{
    struct symbol_cache *cache = symbol_cache_create(MIB);
    struct cache_account account = {.cache = cache};
    struct code_tables tables = {0};
    struct frame_registers frame = {.known = UINT64_MAX};
    struct frame_registers caller;
    struct frame_rule rule;
    char name[SYMBOL_NAME_SIZE];
    const char *inlined[INLINE_MAX_DEPTH];
    uint64_t address;

    code_tables_read(&tables, descriptor, "", OWN_ROOT, &account);
    for (uint64_t offset = 0; offset < size; offset += 7) {
        code_tables_rule(&tables, descriptor, offset, &rule);
        frame_rule_apply(&rule, &(struct stack_copy){.bytes = stack}, &frame, &caller);
        if (!code_tables_address(&tables, offset, &address))
            continue;
        for (size_t count = code_tables_inlined(&tables, descriptor, address, inlined); count--;)
            demangle(inlined[count], name);
        code_tables_function(&tables, descriptor, address, &address, name);
    }
    code_tables_clear(&tables);
    symbol_cache_destroy(cache);
    close(descriptor);
}

static void edit_and_read(const void *program, size_t length, const uint8_t *data, size_t size)
{
    uint8_t *bytes = malloc(length);

    memcpy(bytes, program, length);
    for (size_t at = 0; at + 3 <= size; at += 3)
        bytes[(size_t)(data[at] | data[at + 1] << 8) % length] = data[at + 2];
    read_all(elf_image_save(bytes, length), length, (struct slice){(const char *)data, size});
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct elf_image go;

    if (vdso)
        edit_and_read(vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize, data, size);
    elf_image_build(&go, &(struct image_style){.names = {"main.main", "main.work", "runtime.goexit"}, .go = 22});
    edit_and_read(&go, sizeof go, data, size);
    edit_and_read(with_dwarf, with_dwarf_length, data, size);
    return 0;
}
