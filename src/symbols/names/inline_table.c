#include "symbols/names/inline_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/array.h"
#include "base/macros.h"
#include "symbols/elf/section_image.h"

#define MAX_RANGES ((size_t)1 << 18) /* of all units, and of the inlined functions of one */
#define MAX_UNITS 65536
#define MAX_STEPS ((size_t)1 << 22) /* entries and ranges of one unit */
#define MAX_NESTING 64
#define UNIT_BYTES 1024 /* that libdw keeps of each */

static const char *const SECTIONS[] = {".debug_info",     ".debug_abbrev",   ".debug_str",
                                       ".debug_line_str", ".debug_addr",     ".debug_str_offsets",
                                       ".debug_ranges",   ".debug_rnglists", NULL};

struct range {
    uint64_t start;
    uint64_t end;
    const char *symbol; /* of an inlined function */
    uint32_t number;    /* its depth; or for a unit's range, that unit */
};

struct ranges {
    struct range *items;
    size_t count;
    size_t capacity;
};

struct unit {
    Dwarf_Off entry;
    bool read;
    struct ranges inlined; /* each before those inside it */
};

struct inline_table {
    struct section_image image;
    Dwarf *dwarf;
    struct cache_account *account;
    struct unit *units;
    size_t unit_count;
    size_t unit_capacity;
    struct ranges code; /* by address */
    size_t steps;
};

/* The linker moves the code that it drops to address 0. */
static void add_ranges(struct inline_table *table, struct ranges *ranges, Dwarf_Die *entry, struct range range)
{
    Dwarf_Addr base;

    for (ptrdiff_t next = 0;
         table->steps++ < MAX_STEPS && (next = dwarf_ranges(entry, next, &base, &range.start, &range.end)) > 0;) {
        if (range.start > 1 && range.start < range.end &&
            cache_reserve(table->account, &ranges->items, &ranges->capacity, ranges->count + 1, sizeof range,
                          MAX_RANGES))
            ranges->items[ranges->count++] = range;
    }
}

static int compare_ranges(const void *one, const void *other)
{
    return COMPARE(((const struct range *)one)->start, ((const struct range *)other)->start);
}

static void list_units(struct inline_table *table)
{
    Dwarf_Die entry;
    size_t header;

    for (Dwarf_Off at = 0, next; !dwarf_nextcu(table->dwarf, at, &next, &header, NULL, NULL, NULL); at = next) {
        if (!cache_charge(table->account, UNIT_BYTES) ||
            !cache_reserve(table->account, &table->units, &table->unit_capacity, table->unit_count + 1,
                           sizeof *table->units, MAX_UNITS) ||
            !dwarf_offdie(table->dwarf, at + header, &entry))
            break;
        /* For a skeleton, libdw would open the file that has the rest. */
        if (dwarf_tag(&entry) == DW_TAG_compile_unit && dwarf_haschildren(&entry) > 0 &&
            !dwarf_hasattr(&entry, DW_AT_GNU_dwo_name) && !dwarf_hasattr(&entry, DW_AT_dwo_name))
            add_ranges(table, &table->code, &entry, (struct range){.number = (uint32_t)table->unit_count});
        table->units[table->unit_count++] = (struct unit){.entry = at + header};
    }
    if (table->code.count)
        qsort(table->code.items, table->code.count, sizeof *table->code.items, compare_ranges);
}

/* libdw trusts that a section of strings ends with a NUL. */
static bool strings_end(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(elf, 1, header->sh_name) : NULL;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (name && (!strcmp(name, ".debug_str") || !strcmp(name, ".debug_line_str")) && data && data->d_size &&
            ((const char *)data->d_buf)[data->d_size - 1])
            return false;
    }
    return true;
}

struct inline_table *inline_table_read(struct elf_file *file, struct cache_account *account)
{
    size_t size = section_image_size(file, SECTIONS);

    if (!size || !cache_charge_spare(account, size))
        return NULL;
    struct inline_table *table = calloc(1, sizeof *table);
    if (table && section_image_open(&table->image, file, SECTIONS))
        table->dwarf = dwarf_begin_elf(table->image.elf, DWARF_C_READ, NULL);
    if (table && table->dwarf && strings_end(table->image.elf)) {
        table->account = account;
        list_units(table);
        return table;
    }
    inline_table_destroy(table);
    cache_refund(account, size);
    return NULL;
}

void inline_table_destroy(struct inline_table *table)
{
    if (!table)
        return;
    for (size_t index = 0; index < table->unit_count; index++)
        free(table->units[index].inlined.items);
    free(table->units);
    free(table->code.items);
    dwarf_end(table->dwarf);
    section_image_close(&table->image);
    free(table);
}

static const char *symbol_of(Dwarf_Die *entry)
{
    static const unsigned NAMES[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const char *symbol = NULL;
    Dwarf_Attribute attribute;

    for (size_t index = 0; index < ARRAY_LENGTH(NAMES) && !symbol; index++)
        symbol = dwarf_formstring(dwarf_attr_integrate(entry, NAMES[index], &attribute));
    return symbol;
}

static bool may_hold_code(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_NESTING
static void read_children(struct inline_table *table, struct unit *unit, Dwarf_Die *parent, uint32_t depth,
                          unsigned nesting)
{
    Dwarf_Die entry;

    if (nesting == MAX_NESTING || dwarf_child(parent, &entry))
        return;
    do {
        int tag = dwarf_tag(&entry);
        const char *symbol = tag == DW_TAG_inlined_subroutine && depth < INLINE_MAX_DEPTH ? symbol_of(&entry) : NULL;
        if (symbol)
            add_ranges(table, &unit->inlined, &entry, (struct range){.symbol = symbol, .number = depth});
        if (may_hold_code(tag))
            read_children(table, unit, &entry, tag == DW_TAG_subprogram ? 0 : depth + (symbol != NULL), nesting + 1);
    } while (table->steps++ < MAX_STEPS && !dwarf_siblingof(&entry, &entry));
}

size_t inline_table_find(struct inline_table *table, uint64_t address, const char *symbols[INLINE_MAX_DEPTH])
{
    size_t after =
        table ? array_count_below(table->code.items, table->code.count, sizeof(struct range), address + 1) : 0;
    size_t count = 0;
    Dwarf_Die entry;

    if (!after || address >= table->code.items[after - 1].end)
        return 0;
    struct unit *unit = &table->units[table->code.items[after - 1].number];
    if (!unit->read && dwarf_offdie(table->dwarf, unit->entry, &entry)) {
        table->steps = 0;
        read_children(table, unit, &entry, 0, 0);
    }
    unit->read = true;
    for (size_t index = 0; index < unit->inlined.count; index++) {
        const struct range *range = &unit->inlined.items[index];
        if (range->number == count && range->start <= address && address < range->end)
            symbols[count++] = range->symbol;
    }
    return count;
}
