#include "symbols/code_tables.h"

#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "proc/identity/words.h"
#include "symbols/elf/debug_file.h"
#include "symbols/unwind/prologue.h"

/* A program's first function only calls the C library, or in the loader's case, the loader. */
#define ENTRY_SIZE 64
#define PROLOGUE_SIZE 96

static void read_segments(struct code_tables *tables, const struct elf_file *file)
{
    const Elf64_Phdr *segment;

    for (size_t index = 0; tables->segment_count < CODE_MAX_SEGMENTS && (segment = elf_file_segment(file, index));
         index++) {
        if (segment->p_flags & PF_X && segment->p_filesz)
            tables->segments[tables->segment_count++] = *segment;
    }
}

static void read_go(struct code_tables *tables, struct elf_file *file, struct cache_account *account)
{
    size_t size = go_built(file) ? go_table_size(file) : 0;
    struct error error;

    if (!size || !cache_charge(account, size))
        return;
    tables->go = go_table_read(file, &error);
    cache_count_load(account->cache);
    if (!tables->go)
        cache_refund(account, size);
}

bool code_tables_read(struct code_tables *tables, int descriptor, const char *path, int root,
                      struct cache_account *account)
{
    struct error error;
    Elf64_Shdr section;
    struct elf_file *file = elf_file_open(descriptor, &error);

    if (!file)
        return false;
    read_segments(tables, file);
    tables->entry = elf_file_entry(file);
    tables->x86_64 = elf_file_machine(file) == EM_X86_64;
    read_go(tables, file, account);
    tables->frames[FRAME_SECTION_EH] = frame_table_read(file, FRAME_SECTION_EH, account);
    bool is_whole = elf_file_stored_section(file, ".symtab", &section) &&
                    (tables->go || elf_file_stored_section(file, ".debug_info", &section));
    struct elf_file *debug = is_whole ? NULL : debug_file_open(file, path, root);
    function_table_read(&tables->functions, debug ? debug : file, ".symtab", debug, account);
    /* Some packages strip all but the few symbols that a debugger needs. */
    if (elf_file_stored_section(file, ".dynsym", &section) &&
        tables->functions.count < section.sh_size / sizeof(Elf64_Sym))
        function_table_read(&tables->exported, file, ".dynsym", false, account);
    /* Go's own table says the same in less room. */
    if (!tables->go) {
        tables->frames[FRAME_SECTION_DEBUG] = frame_table_read(debug ? debug : file, FRAME_SECTION_DEBUG, account);
        tables->inlined = inline_table_read(debug ? debug : file, account);
    }
    debug_file_close(debug);
    elf_file_close(file);
    return true;
}

void code_tables_clear(struct code_tables *tables)
{
    go_table_destroy(tables->go);
    inline_table_destroy(tables->inlined);
    function_table_clear(&tables->functions);
    function_table_clear(&tables->exported);
    for (size_t index = 0; index < ARRAY_LENGTH(tables->frames); index++)
        frame_table_destroy(tables->frames[index]);
}

bool code_tables_address(const struct code_tables *tables, uint64_t offset, uint64_t *address)
{
    for (size_t index = 0; index < tables->segment_count; index++) {
        uint64_t within = offset - tables->segments[index].p_offset;
        if (within < tables->segments[index].p_filesz) {
            *address = tables->segments[index].p_vaddr + within;
            return true;
        }
    }
    return false;
}

/* These start the scheduler's own stack afresh, so what lies under them is left over from another time. */
static bool starts_go_stack(const char *name)
{
    return word_is_listed(slice_of(name),
                          "runtime.goexit runtime.mcall runtime.morestack runtime.mstart runtime.rt0_go");
}

static bool find_go_rule(const struct code_tables *tables, int descriptor, uint64_t address, struct frame_rule *rule)
{
    struct elf_range range;
    struct go_frame frame;
    const char *name = tables->go ? go_table_name_at(tables->go, address, &range) : NULL;

    if (!name || !go_table_frame_at(tables->go, descriptor, address, &frame))
        return false;
    if (frame.top || starts_go_stack(name))
        rule->kind = RULE_ROOT;
    else if (tables->x86_64 && !frame.switches)
        *rule = frame_rule_of_size(RULE_GO, frame.size);
    return true;
}

static bool is_function_start(const struct code_tables *tables, uint64_t address)
{
    uint64_t start;

    return code_tables_function(tables, -1, address, &start, NULL) && start == address;
}

/* At the edges of a function the frame pointer is the caller's, and following it would skip that caller. */
static void guess_rule(const struct code_tables *tables, int descriptor, uint64_t offset, uint64_t address,
                       struct frame_rule *rule)
{
    static const unsigned char push_and_move[] = {0x55, 0x48, 0x89, 0xe5};
    static const unsigned char pop_and_return[] = {0x5d, 0xc3};
    unsigned char code[1 + sizeof push_and_move]; /* from the byte before */

    if (!tables->x86_64 || pread(descriptor, code, sizeof code, (off_t)offset - 1) != sizeof code)
        return;
    if (is_function_start(tables, address) || !memcmp(code + 1, push_and_move, sizeof push_and_move) ||
        !memcmp(code, pop_and_return, sizeof pop_and_return))
        *rule = frame_rule_of_size(RULE_CALL, 0);
    else if (!memcmp(code, push_and_move, sizeof push_and_move))
        *rule = frame_rule_of_size(RULE_CALL, sizeof(uint64_t));
}

/* /proc gives only sp and pc of a sleeping thread, and the C library may not have saved the frame pointer. */
static void guess_pointer(const struct code_tables *tables, int descriptor, uint64_t offset, uint64_t address,
                          struct frame_rule *rule)
{
    char code[PROLOGUE_SIZE];
    uint64_t start;

    if (!tables->x86_64 || !frame_rule_keeps_pointer(rule) ||
        !code_tables_function(tables, descriptor, address, &start, NULL))
        return;
    ssize_t got = pread(descriptor, code, MIN(sizeof code, address - start), (off_t)(offset - (address - start)));
    rule->pointer_guessed =
        got > 0 && prologue_pointer_height((struct slice){code, (size_t)got}, &rule->pointer_height);
}

void code_tables_rule(struct code_tables *tables, int descriptor, uint64_t offset, struct frame_rule *rule)
{
    uint64_t address;

    *rule = (struct frame_rule){.kind = RULE_NONE};
    if (!code_tables_address(tables, offset, &address) || find_go_rule(tables, descriptor, address, rule))
        return;
    if (!frame_table_find(tables->frames[FRAME_SECTION_EH], address, rule) &&
        !frame_table_find(tables->frames[FRAME_SECTION_DEBUG], address, rule)) {
        if (tables->entry && address - tables->entry < ENTRY_SIZE)
            rule->kind = RULE_ROOT;
        else
            guess_rule(tables, descriptor, offset, address, rule);
    }
    guess_pointer(tables, descriptor, offset, address, rule);
}

bool code_tables_function(const struct code_tables *tables, int descriptor, uint64_t address, uint64_t *start,
                          char name[SYMBOL_NAME_SIZE])
{
    struct elf_range range;
    const char *go_name = tables->go ? go_table_name_at(tables->go, address, &range) : NULL;

    if (go_name) {
        *start = range.address;
        if (name)
            snprintf(name, SYMBOL_NAME_SIZE, "%s", go_name);
        return true;
    }
    const struct function_table *table = &tables->functions;
    if (!function_table_find(table, address, &range)) {
        table = &tables->exported;
        if (!function_table_find(table, address, &range))
            return false;
    }
    *start = range.address;
    return !name || function_table_name(table, descriptor, range.address, name);
}

size_t code_tables_inlined(struct code_tables *tables, int descriptor, uint64_t address,
                           const char *symbols[INLINE_MAX_DEPTH])
{
    return tables->go ? go_table_inlined_at(tables->go, descriptor, address, symbols, INLINE_MAX_DEPTH)
                      : inline_table_find(tables->inlined, address, symbols);
}
