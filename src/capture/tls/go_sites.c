/* A probe in the middle of an instruction would break the program, so a function is probed only if it starts with Go's
 * stack check and decodes to its very end. */
#include <stdlib.h>

#include "base/macros.h"
#include "capture/tls/reasons.h"
#include "capture/tls/sites.h"
#include "capture/tls/x86_code.h"
#include "symbols/elf/go_table.h"

#define FIRST_GO_WITH_REGISTER_CALLS 17
#define FIRST_GO_WITH_THEM_ON_ARM64 18
#define MAX_FUNCTION_BYTES (64 * KIB)
#define MAX_CHECK_INSTRUCTIONS 5
#define STACK_GUARD_OFFSET 16 /* in the goroutine, which R14 points to */

#define ARM64_LOAD_GUARD 0xf9400b90 /* ldr x16, [x28, #16] */
#define ARM64_CONDITION_MASK 0xff00001f
#define ARM64_BRANCH_IF_LOWER_OR_SAME 0x54000009
#define ARM64_RETURN 0xd65f03c0

struct go_probe {
    const char *function;
    enum tls_role entry;
    bool at_returns;
    enum tls_role end;
};

static const struct go_probe go_probes[] = {
    {.function = "crypto/tls.(*Conn).Write", .entry = TLS_GO_WRITE},
    {.function = "crypto/tls.(*Conn).Read", .entry = TLS_GO_READ, .at_returns = true, .end = TLS_GO_READ_END},
};

static bool compares_stack_guard(const struct code *code)
{
    const ZydisDecodedOperand *guard = &code->operands[1];

    return code->instruction.mnemonic == ZYDIS_MNEMONIC_CMP && guard->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           guard->mem.base == ZYDIS_REGISTER_R14 && guard->mem.disp.value == STACK_GUARD_OFFSET;
}

/* When the stack must grow, or the goroutine is preempted, the check jumps away and the function starts again. */
static bool pass_stack_check(struct code *code)
{
    for (int count = 0; count < MAX_CHECK_INSTRUCTIONS && code_step(code); count++) {
        if (!compares_stack_guard(code))
            continue;
        /* The assembler may pad before a jump. */
        while (code_step(code)) {
            if (code->instruction.mnemonic != ZYDIS_MNEMONIC_NOP)
                return code->instruction.mnemonic == ZYDIS_MNEMONIC_JBE;
        }
    }
    return false;
}

static bool add_x86_function(struct elf_file *file, const struct go_probe *probe, struct elf_range range,
                             const unsigned char *bytes, struct tls_sites *sites)
{
    struct code code;
    size_t returns = 0;

    code_begin(&code, bytes, range.size);
    bool sound = pass_stack_check(&code) && tls_sites_add(sites, file, probe->entry, range.address + code.next);
    while (sound && code_step(&code)) {
        if (code.instruction.mnemonic != ZYDIS_MNEMONIC_RET)
            continue;
        returns++;
        if (probe->at_returns)
            sound = tls_sites_add(sites, file, probe->end, range.address + code.next - code.instruction.length);
    }
    return sound && returns && code.next == code.size;
}

/* Each instruction is one word. */
static bool add_arm64_function(struct elf_file *file, const struct go_probe *probe, struct elf_range range,
                               const uint32_t *words, struct tls_sites *sites)
{
    size_t count = range.size / sizeof *words;
    size_t returns = 0;
    size_t check = 1;

    while (check < MIN(count, MAX_CHECK_INSTRUCTIONS) &&
           (words[check] & ARM64_CONDITION_MASK) != ARM64_BRANCH_IF_LOWER_OR_SAME)
        check++;
    bool sound = check < MIN(count, MAX_CHECK_INSTRUCTIONS) && words[0] == ARM64_LOAD_GUARD &&
                 tls_sites_add(sites, file, probe->entry, range.address + (check + 1) * sizeof *words);
    for (size_t index = check; sound && index < count; index++) {
        returns += words[index] == ARM64_RETURN;
        if (words[index] == ARM64_RETURN && probe->at_returns)
            sound = tls_sites_add(sites, file, probe->end, range.address + index * sizeof *words);
    }
    return sound && returns;
}

static bool add_function(struct elf_file *file, const struct go_probe *probe, struct elf_range range,
                         struct tls_sites *sites)
{
    void *code = range.size <= MAX_FUNCTION_BYTES ? elf_file_copy(file, range) : NULL;
    bool sound = code && (TLS_MACHINE == EM_AARCH64 ? add_arm64_function(file, probe, range, code, sites)
                                                    : add_x86_function(file, probe, range, code, sites));

    free(code);
    return sound;
}

void tls_sites_find_go(struct elf_file *file, struct tls_sites *sites)
{
    unsigned version = go_version(file);
    size_t before = sites->count;
    struct error ignored;
    struct elf_range range;

    if (version && version < (TLS_MACHINE == EM_AARCH64 ? FIRST_GO_WITH_THEM_ON_ARM64 : FIRST_GO_WITH_REGISTER_CALLS)) {
        sites->obstacle = TLS_REASON_OLD_GO;
        return;
    }
    struct go_table *table = go_table_read(file, &ignored);
    bool sound = table;
    /* The linker drops a method that the program never calls. */
    for (size_t index = 0; sound && index < ARRAY_LENGTH(go_probes); index++) {
        if (go_table_find(table, go_probes[index].function, &range))
            sound = add_function(file, &go_probes[index], range, sites);
    }
    go_table_destroy(table);
    if (!sound) {
        sites->count = before;
        sites->obstacle = TLS_REASON_UNKNOWN_GO;
    }
}
