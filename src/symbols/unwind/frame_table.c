#include "symbols/unwind/frame_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "symbols/unwind/frame_check.h"

/* libdw keeps a record of each function that it has met. */
#define RECORD_BYTES 96

static const char section_names[] = "\0.eh_frame\0.eh_frame_hdr\0.debug_frame";
enum {
    NAME_EH = 1,
    NAME_INDEX = NAME_EH + sizeof ".eh_frame",
    NAME_DEBUG = NAME_INDEX + sizeof ".eh_frame_hdr"
};
enum {
    SECTION_NAMES = 1,
    SECTION_FRAMES,
    SECTION_INDEX,
    SECTION_COUNT
};

/* Given the real file, libdw would map or read all its debug sections and follow its links to other files. So it gets
 * an image that holds the frame sections and nothing else. */
struct image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    char names[roundup(sizeof section_names, sizeof(Elf64_Xword))];
};

struct frame_table {
    Elf *elf;
    Dwarf *dwarf; /* for .debug_frame, and then it owns `frames` */
    Dwarf_CFI *frames;
    struct image image; /* the sections' bytes follow */
};

static bool copy_section(struct image *image, size_t index, unsigned name, int descriptor, const Elf64_Shdr *from,
                         size_t offset)
{
    image->sections[index] = (Elf64_Shdr){.sh_name = name,
                                          .sh_type = SHT_PROGBITS,
                                          .sh_flags = name == NAME_DEBUG ? from->sh_flags & SHF_COMPRESSED : SHF_ALLOC,
                                          .sh_addr = from->sh_addr,
                                          .sh_offset = offset,
                                          .sh_size = from->sh_size,
                                          .sh_addralign = 1};
    image->header.e_shnum = (Elf64_Half)(index + 1);
    return pread(descriptor, (char *)image + offset, from->sh_size, (off_t)from->sh_offset) == (ssize_t)from->sh_size;
}

static void start_image(struct image *image, unsigned machine)
{
    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                    BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = (Elf64_Half)machine,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct image, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shstrndx = SECTION_NAMES,
    };
    image->sections[SECTION_NAMES] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = offsetof(struct image, names), .sh_size = sizeof section_names};
    memcpy(image->names, section_names, sizeof section_names);
}

static uint64_t unpacked_size(int descriptor, const Elf64_Shdr *section)
{
    Elf64_Chdr packing;

    if (section->sh_flags & SHF_COMPRESSED &&
        pread(descriptor, &packing, sizeof packing, (off_t)section->sh_offset) == sizeof packing)
        return MIN(packing.ch_size, UINT32_MAX);
    return 0;
}

struct frame_table *frame_table_read(struct elf_file *file, enum frame_section section, struct cache_account *account)
{
    unsigned name = section == FRAME_SECTION_EH ? NAME_EH : NAME_DEBUG;
    int descriptor = elf_file_descriptor(file);
    Elf64_Shdr frames;
    Elf64_Shdr index;

    if (!elf_file_has_native_words(file) || !elf_file_stored_section(file, section_names + name, &frames) ||
        frames.sh_size > UINT32_MAX)
        return NULL;
    if (name != NAME_EH || !elf_file_stored_section(file, section_names + NAME_INDEX, &index))
        index = (Elf64_Shdr){0};
    size_t index_at = sizeof(struct image) + roundup(frames.sh_size, sizeof(Elf64_Xword));
    size_t size = index_at + index.sh_size;
    size_t charge = size + unpacked_size(descriptor, &frames);
    if (!cache_charge(account, charge))
        return NULL;
    struct frame_table *table = calloc(1, offsetof(struct frame_table, image) + size);
    if (table) {
        struct image *image = (struct image *)(void *)((char *)table + offsetof(struct frame_table, image));
        start_image(image, elf_file_machine(file));
        if (copy_section(image, SECTION_FRAMES, name, descriptor, &frames, sizeof *image) &&
            (!index.sh_size || copy_section(image, SECTION_INDEX, NAME_INDEX, descriptor, &index, index_at)))
            table->elf = elf_memory((char *)image, size);
        if (table->elf && name == NAME_EH)
            table->frames = dwarf_getcfi_elf(table->elf);
        else if (table->elf && (table->dwarf = dwarf_begin_elf(table->elf, DWARF_C_READ, NULL)))
            table->frames = dwarf_getcfi(table->dwarf);
    }
    cache_count_load(account->cache);
    size_t entries = table && table->frames ? frame_check(elf_getscn(table->elf, SECTION_FRAMES),
                                                          elf_getscn(table->elf, SECTION_INDEX), name == NAME_EH)
                                            : 0;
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
    elf_end(table->elf);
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
