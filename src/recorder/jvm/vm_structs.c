#include "recorder/jvm/vm_structs.h"

#include <errno.h>

#include "recorder/common/foreign_memory.h"
#include "recorder/common/mapped_elf.h"

#define MAX_ROWS 4096 /* a real table has about a thousand */

struct vm {
    uint32_t pid;
    struct mapped_elf elf;
    bool refused;
};

/* An array in the JVM whose rows each point at a name. */
struct vm_table {
    uint64_t first;
    uint64_t stride;
    uint64_t name_offset;
    uint64_t rows;
};

/* What can't be read stays as it was. */
static void read_memory(struct vm *vm, uint64_t address, void *bytes, size_t size)
{
    if (!foreign_memory_read(vm->pid, address, bytes, size).length && errno == EPERM)
        vm->refused = true;
}

static uint64_t read_word(struct vm *vm, uint64_t address)
{
    uint64_t word = 0;

    read_memory(vm, address, &word, sizeof word);
    return word;
}

static bool is_text(struct vm *vm, uint64_t address, const char *wanted)
{
    char text[32] = "";

    read_memory(vm, address, text, sizeof text - 1);
    return !strcmp(text, wanted);
}

struct export
{
    const char *name;
    uint64_t address;
};

static void take_symbol(void *taker, const char *name, struct elf_range range)
{
    struct export *export = taker;

    if (!strcmp(name, export->name))
        export->address = range.address;
}

static uint64_t read_export(struct vm *vm, const char *name)
{
    struct export export = {name, 0};

    elf_file_symbols(vm->elf.file, SHT_DYNSYM, STT_OBJECT, take_symbol, &export);
    return export.address ? read_word(vm, vm->elf.bias + export.address) : 0;
}

/* The address of the next row with this name, or 0. The table is left at the row after it. */
static uint64_t next_row(struct vm *vm, struct vm_table *table, const char *name)
{
    while (table->rows) {
        uint64_t row = table->first;
        uint64_t text = read_word(vm, row + table->name_offset);
        table->first += table->stride;
        table->rows = text ? table->rows - 1 : 0;
        if (text && is_text(vm, text, name))
            return row;
    }
    return 0;
}

/* `column` is the export that says where in the field's row the wanted word lies. UINT64_MAX if there is no field. */
static uint64_t read_field(struct vm *vm, const char *type, const char *name, const char *column)
{
    struct vm_table table = {read_export(vm, "gHotSpotVMStructs"), read_export(vm, "gHotSpotVMStructEntryArrayStride"),
                             read_export(vm, "gHotSpotVMStructEntryTypeNameOffset"), MAX_ROWS};
    uint64_t name_offset = read_export(vm, "gHotSpotVMStructEntryFieldNameOffset");

    for (uint64_t row; (row = next_row(vm, &table, type));) {
        if (is_text(vm, read_word(vm, row + name_offset), name))
            return read_word(vm, row + read_export(vm, column));
    }
    return UINT64_MAX;
}

static uint64_t read_static(struct vm *vm, const char *type, const char *name)
{
    return read_word(vm, read_field(vm, type, name, "gHotSpotVMStructEntryAddressOffset"));
}

static uint64_t offset_of(struct vm *vm, const char *type, const char *name)
{
    return read_field(vm, type, name, "gHotSpotVMStructEntryOffsetOffset");
}

static uint64_t size_of(struct vm *vm, const char *type)
{
    struct vm_table table = {read_export(vm, "gHotSpotVMTypes"), read_export(vm, "gHotSpotVMTypeEntryArrayStride"),
                             read_export(vm, "gHotSpotVMTypeEntryTypeNameOffset"), MAX_ROWS};

    return read_word(vm, next_row(vm, &table, type) + read_export(vm, "gHotSpotVMTypeEntrySizeOffset"));
}

static bool read_flag(struct vm *vm, struct vm_table flags, uint64_t value_offset, const char *name, bool *value)
{
    uint64_t row = next_row(vm, &flags, name);
    uint8_t byte = UINT8_MAX;

    if (row)
        read_memory(vm, read_word(vm, row + value_offset), &byte, 1);
    *value = byte;
    return byte <= 1;
}

static bool read_settings(struct vm *vm, struct vm_settings *settings)
{
    const struct vm_table flags = {read_static(vm, "JVMFlag", "flags"), size_of(vm, "JVMFlag"),
                                   offset_of(vm, "JVMFlag", "_name"), MAX_ROWS};
    uint64_t value_offset = offset_of(vm, "JVMFlag", "_addr");

    settings->version = (uint32_t)read_static(vm, "Abstract_VM_Version", "_vm_major_version");
    return read_flag(vm, flags, value_offset, "DisableAttachMechanism", &settings->attach_disabled) &&
           read_flag(vm, flags, value_offset, "ReduceSignalUsage", &settings->reduced_signals);
}

bool vm_settings_read(uint32_t pid, const struct code_mapping *library, struct vm_settings *settings,
                      struct error *error)
{
    struct vm vm = {.pid = pid};

    if (!mapped_elf_open(&vm.elf, pid, library))
        return error_set(error, "its libjvm.so can't be read");
    bool known = elf_file_has_native_words(vm.elf.file) && read_settings(&vm, settings);
    mapped_elf_close(&vm.elf);
    return known || error_set(error, "%s",
                              vm.refused ? "its memory may not be read; run as root"
                                         : "it is not a 64-bit HotSpot JVM of Java 11 or later");
}
