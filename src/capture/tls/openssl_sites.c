/* A probe on a push, a jump or a call costs one trap, since the kernel emulates those. On any other instruction it also
 * takes a single step, which in a virtual machine costs more than a whole request. So on x86-64 a function's probe goes
 * to the first such instruction that still has the function's arguments and stack. */
#include <string.h>

#include "base/macros.h"
#include "capture/tls/sites.h"
#include "capture/tls/x86_code.h"

#define START_BYTES 96

enum function {
    SSL_READ,
    SSL_READ_EX,
    SSL_WRITE,
    SSL_WRITE_EX,
    SSL_WRITE_EX2,
    SSL_FREE,
    FUNCTION_COUNT,
};

/* The plain forms make a file count as OpenSSL; older releases and forks lack some of the others. */
static const struct {
    const char *name;
    enum tls_role role;
    ZydisRegister count; /* the argument that points at the number of bytes */
} FUNCTIONS[FUNCTION_COUNT] = {
    [SSL_READ] = {"SSL_read", TLS_SSL_READ, ZYDIS_REGISTER_NONE},
    [SSL_READ_EX] = {"SSL_read_ex", TLS_SSL_READ_EX, ZYDIS_REGISTER_RCX},
    [SSL_WRITE] = {"SSL_write", TLS_SSL_WRITE, ZYDIS_REGISTER_NONE},
    [SSL_WRITE_EX] = {"SSL_write_ex", TLS_SSL_WRITE_EX, ZYDIS_REGISTER_RCX},
    [SSL_WRITE_EX2] = {"SSL_write_ex2", TLS_SSL_WRITE_EX2, ZYDIS_REGISTER_R8},
    [SSL_FREE] = {"SSL_free", TLS_SSL_FREE, ZYDIS_REGISTER_NONE},
};

static bool writes(const struct code *code, ZydisRegister wanted)
{
    for (size_t index = 0; wanted != ZYDIS_REGISTER_NONE && index < code->instruction.operand_count; index++) {
        const ZydisDecodedOperand *operand = &code->operands[index];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            (operand->reg.value == wanted ||
             ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) == wanted))
            return true;
    }
    return false;
}

static bool changes_arguments(const struct code *code, ZydisRegister count)
{
    return writes(code, ZYDIS_REGISTER_RDI) || writes(code, ZYDIS_REGISTER_RSI) || writes(code, count);
}

/* Where a function can be probed with one trap; else 0. A return probe needs the return address on top of the stack. */
static uint64_t find_cheap_place(const struct elf_file *file, uint64_t address, ZydisRegister count)
{
    unsigned char bytes[START_BYTES];
    struct code code;

    code_begin(&code, bytes, elf_file_read(file, address, bytes, sizeof bytes));
    for (size_t at = 0; code_step(&code); at = code.next) {
        if (code.instruction.meta.category == ZYDIS_CATEGORY_COND_BR ||
            (code.instruction.mnemonic == ZYDIS_MNEMONIC_PUSH && code.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER))
            return address + at;
        if (changes_arguments(&code, count) || writes(&code, ZYDIS_REGISTER_RSP) || writes(&code, ZYDIS_REGISTER_RIP))
            break;
    }
    return 0;
}

/* The function that a wrapper passes its session, buffer and count to, after at most so many checks; else 0. */
static uint64_t find_wrapped(const struct elf_file *file, uint64_t wrapper, ZydisRegister count, int checks)
{
    unsigned char bytes[START_BYTES];
    struct code code;

    code_begin(&code, bytes, wrapper ? elf_file_read(file, wrapper, bytes, sizeof bytes) : 0);
    while (checks >= 0 && code_step(&code) && !changes_arguments(&code, count)) {
        if (code.instruction.meta.category == ZYDIS_CATEGORY_COND_BR)
            checks--;
        else if (writes(&code, ZYDIS_REGISTER_RIP))
            return code.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && code.operands[0].imm.is_relative
                       ? wrapper + code.next + code.operands[0].imm.value.u
                       : 0;
    }
    return 0;
}

/* The forms of a call are mostly thin wrappers, with no cheap place, of one function that has no symbol. That takes the
 * arguments of the last form, and one probe there stands for all that lead to it. */
static void unwrap(const struct elf_file *file, uint64_t *addresses, enum function first, enum function last)
{
    uint64_t wrapped = find_wrapped(file, addresses[last], FUNCTIONS[last].count, 0);

    if (!wrapped || !find_cheap_place(file, wrapped, FUNCTIONS[last].count))
        return;
    for (enum function form = first; form < last; form++) {
        /* A plain form checks that its length is not negative. */
        uint64_t target = find_wrapped(file, addresses[form], ZYDIS_REGISTER_NONE, 1);
        if (target == wrapped || target == addresses[last])
            addresses[form] = 0;
    }
    addresses[last] = wrapped;
}

static void move_to_cheap_places(const struct elf_file *file, uint64_t *addresses)
{
    unwrap(file, addresses, SSL_READ, SSL_READ_EX);
    unwrap(file, addresses, SSL_WRITE, addresses[SSL_WRITE_EX2] ? SSL_WRITE_EX2 : SSL_WRITE_EX);
    for (size_t index = 0; index < FUNCTION_COUNT; index++) {
        uint64_t place = addresses[index] ? find_cheap_place(file, addresses[index], FUNCTIONS[index].count) : 0;
        if (place)
            addresses[index] = place;
    }
}

static void take_function(void *taker, const char *name, struct elf_range range)
{
    uint64_t *addresses = taker;

    for (size_t index = 0; name[0] == 'S' && index < FUNCTION_COUNT; index++) {
        if (!addresses[index] && !strcmp(name, FUNCTIONS[index].name))
            addresses[index] = range.address;
    }
}

bool tls_sites_find_openssl(struct elf_file *file, struct tls_sites *sites)
{
    uint64_t addresses[FUNCTION_COUNT] = {0};

    elf_file_functions(file, take_function, addresses);
    if (!addresses[SSL_READ] || !addresses[SSL_WRITE])
        return false;
    if (elf_file_machine(file) == EM_X86_64)
        move_to_cheap_places(file, addresses);
    for (enum function function = 0; function < FUNCTION_COUNT; function++) {
        if (addresses[function] && tls_sites_add(sites, file, FUNCTIONS[function].role, addresses[function]) &&
            function != SSL_FREE)
            tls_sites_add(sites, file, TLS_SSL_RETURN, addresses[function]);
    }
    return true;
}
