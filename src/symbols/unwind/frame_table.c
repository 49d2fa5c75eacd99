#include "symbols/unwind/frame_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "base/macros.h"
#include "symbols/elf/section_image.h"
#include "symbols/unwind/frame_check.h"

/* libdw keeps a record of each function that it has met. */
#define RECORD_BYTES 96

struct frame_table {
    struct section_image image;
    Dwarf *dwarf; /* for .debug_frame, and then it owns `frames` */
    Dwarf_CFI *frames;
};

struct frame_table *frame_table_read(struct elf_file *file, enum frame_section section, struct cache_account *account)
{
    bool is_eh = section == FRAME_SECTION_EH;
    const char *const names[] = {is_eh ? ".eh_frame" : ".debug_frame", is_eh ? ".eh_frame_hdr" : NULL, NULL};
    size_t charge = section_image_size(file, names);
    size_t entries = 0;

    if (!charge || !cache_charge(account, charge))
        return NULL;
    struct frame_table *table = calloc(1, sizeof *table);
    Elf *elf = table && section_image_open(&table->image, file, names) ? table->image.elf : NULL;
    if (elf && is_eh)
        table->frames = dwarf_getcfi_elf(elf);
    else if (elf && (table->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL)))
        table->frames = dwarf_getcfi(table->dwarf);
    cache_count_load(account->cache);
    if (elf && table->frames)
        entries = frame_check(elf_getscn(elf, SECTION_IMAGE_FIRST), elf_getscn(elf, SECTION_IMAGE_FIRST + 1), is_eh);
    if (entries && cache_charge(account, entries * RECORD_BYTES))
        return table;
    frame_table_destroy(table);
    cache_refund(account, charge);
    return NULL;
}

void frame_table_destroy(struct frame_table *table)
{
    if (!table)
        return;
    if (table->dwarf)
        dwarf_end(table->dwarf);
    else if (table->frames)
        dwarf_cfi_end(table->frames);
    section_image_close(&table->image);
    free(table);
}

/* A register that frames don't hold becomes one that is never known. */
static uint8_t base_of(uint64_t number)
{
    return (uint8_t)MIN(number, FRAME_REGISTERS);
}

static struct rule_step step_of(const Dwarf_Op *operation)
{
    unsigned atom = operation->atom;
    struct rule_step step = {.operation = operation->atom, .number = (int32_t)operation->number};

    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return (struct rule_step){.operation = DW_OP_bregx, .base = base_of(atom - DW_OP_breg0), .number = step.number};
    if (atom == DW_OP_bregx)
        return (struct rule_step){
            .operation = DW_OP_bregx, .base = base_of(operation->number), .number = (int32_t)operation->number2};
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return (struct rule_step){.operation = DW_OP_consts, .number = (int32_t)(atom - DW_OP_lit0)};
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        step.operation = DW_OP_consts;
    return step;
}

/* libdw starts an expression with the CFA, and ends it with DW_OP_stack_value unless it gives a place in memory. */
static struct register_rule register_rule_of(const Dwarf_Op *operations, size_t count)
{
    struct register_rule rule = {.changed = true, .stored = true, .base = BASE_CFA};

    for (size_t index = 0; index < count; index++) {
        struct rule_step step = step_of(&operations[index]);
        if (step.operation == DW_OP_plus_uconst) {
            rule.offset = (int32_t)((uint32_t)rule.offset + (uint32_t)step.number);
        } else if (step.operation == DW_OP_bregx) {
            rule.base = step.base;
            rule.offset = step.number;
        } else if (step.operation == DW_OP_regx) {
            rule.base = base_of(operations[index].number);
            rule.stored = false;
        } else if (step.operation == DW_OP_stack_value) {
            rule.stored = false;
        } else if (step.operation != DW_OP_call_frame_cfa) {
            return (struct register_rule){.changed = true, .base = FRAME_REGISTERS};
        }
    }
    return rule;
}

static bool translate(Dwarf_Frame *frame, struct frame_rule *rule)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;
    bool signal;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &signal);

    if (return_column < 0 || dwarf_frame_cfa(frame, &operations, &count) || !count || count > RULE_MAX_STEPS)
        return false;
    *rule = (struct frame_rule){.kind = signal ? RULE_SIGNAL : RULE_CALL, .step_count = (unsigned)count};
    for (size_t index = 0; index < count; index++)
        rule->steps[index] = step_of(&operations[index]);
    for (int number = 0; number < FRAME_REGISTERS; number++) {
        if (dwarf_frame_register(frame, number == REGISTER_PC ? return_column : number, room, &operations, &count))
            return false;
        /* Any other register that is called undefined keeps its value, since libdw says so of an untouched rbx. */
        if (count)
            rule->registers[number] = register_rule_of(operations, count);
        else if (number == REGISTER_PC && operations)
            rule->kind = RULE_ROOT;
        else if (number == REGISTER_PC && return_column < REGISTER_COUNT) /* it is still in the link register */
            rule->registers[number] = (struct register_rule){.changed = true, .base = (uint8_t)return_column};
    }
    return true;
}

bool frame_table_find(struct frame_table *table, uint64_t address, struct frame_rule *rule)
{
    struct frame_rule found;
    Dwarf_Frame *frame;

    if (!table || dwarf_cfi_addrframe(table->frames, address, &frame))
        return false;
    bool understood = translate(frame, &found);
    free(frame);
    if (understood)
        *rule = found;
    return understood;
}
