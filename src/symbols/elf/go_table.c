#include "symbols/elf/go_table.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/macros.h"
#include "base/varint.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define WORD sizeof(uint64_t)
#define MAX_FUNCTIONS (4 * MIB)
#define MAX_CANDIDATES 8
/* Words of the runtime's `moduledata`, whose first points to the table. */
#define MODULE_NAMES 1
#define MODULE_TEXT 22
#define MODULE_FUNCTION_DATA(version) ((version) < 20 ? 38u : (version) < 27 ? 40u : 43u)
/* Bytes of a function's record, counted from its name. Go 1.20 put a line number before the flags. */
#define RECORD_STACK_SIZES 12
#define RECORD_VALUE_COUNT 24
#define RECORD_FLAGS 33
#define RECORD_FLAGS_1_20 37
#define FLAG_TOP 1
#define FLAG_SWITCHES 2
/* After the flags come padding, the count of data, and two lists of offsets: of tables of values, and of data. */
#define VALUES_INLINING 2
#define DATA_INLININGS 3
#define MAX_VALUE_TABLES 8
#define MAX_INLINED 64

#define BUILD_INFO_MAGIC "\xff Go buildinf:"
#define BUILD_INFO_FLAGS 15
#define BUILD_INFO_POINTER 16
#define BUILD_INFO_STRING 32
#define BUILD_INFO_IS_INLINE 2

struct go_function {
    uint64_t address;
    uint32_t name;
    uint32_t record; /* where its name is stated, from the start of the entries */
};

struct go_table {
    char *names;
    size_t count;
    struct go_function *functions; /* by address; one more than `count` marks the end */
    uint64_t entries_offset;       /* in the file */
    uint64_t values_offset;
    uint64_t data_offset; /* 0 if unknown */
    size_t names_size;
    unsigned flags_at;
    unsigned quantum;
};

/* A table's header, with its offsets turned into addresses. */
struct layout {
    uint64_t address;
    bool wide; /* entries hold addresses, as before 1.18, and not 32-bit offsets from the text's start */
    uint64_t count;
    struct elf_range names;
    uint64_t values; /* tables of a value for each instruction */
    uint64_t entries;
    uint64_t module;
    unsigned flags_at;
    unsigned quantum; /* the size of the smallest instruction */
};

/* Saves a system call for each of many small reads that lie close together. */
struct window {
    const struct elf_file *file;
    struct elf_range held;
    unsigned char bytes[16 * KIB];
};

bool go_built(struct elf_file *file)
{
    struct elf_range range;

    return elf_file_section(file, ".go.buildinfo", &range) || elf_file_section(file, ".gopclntab", &range) ||
           elf_file_section(file, ".note.go.buildid", &range);
}

unsigned go_version(struct elf_file *file)
{
    struct elf_range range;
    char head[BUILD_INFO_STRING];
    char text[64] = "";
    uint64_t string = 0;

    if (!elf_file_has_native_words(file) || !elf_file_section(file, ".go.buildinfo", &range) ||
        elf_file_read(file, range.address, head, sizeof head) != sizeof head ||
        memcmp(head, BUILD_INFO_MAGIC, strlen(BUILD_INFO_MAGIC)) != 0)
        return 0;
    if (head[BUILD_INFO_FLAGS] & BUILD_INFO_IS_INLINE)
        string = range.address + BUILD_INFO_STRING + 1; /* behind its length */
    else if (!elf_file_read_pointer(file, range.address + BUILD_INFO_POINTER, &string) ||
             !elf_file_read_pointer(file, string, &string))
        return 0;
    elf_file_read(file, string, text, sizeof text - 1);
    const char *found = strstr(text, "go1.");
    unsigned long minor = found ? strtoul(found + strlen("go1."), NULL, 10) : 0;
    return minor < 1000 ? (unsigned)minor : 0;
}

static bool is_header_start(uint64_t word)
{
    unsigned char bytes[WORD];
    uint32_t magic;

    memcpy(bytes, &word, sizeof bytes);
    memcpy(&magic, bytes, sizeof magic);
    /* Two of padding, the size of the smallest instruction, and that of a pointer. */
    return (magic == MAGIC_1_16 || magic == MAGIC_1_18 || magic == MAGIC_1_20) && !bytes[4] && !bytes[5] && bytes[6] &&
           bytes[6] <= 4 && bytes[7] == WORD;
}

static bool read_layout(const struct elf_file *file, uint64_t address, struct layout *layout)
{
    uint64_t words[9];
    uint32_t magic;

    if (elf_file_read(file, address, words, sizeof words) != sizeof words || !is_header_start(words[0]))
        return false;
    memcpy(&magic, words, sizeof magic);
    /* Of the names, the units, the files, the line tables and the entries. */
    const uint64_t *offsets = &words[magic == MAGIC_1_16 ? 3 : 4];
    for (size_t index = 0; index < 4; index++) {
        if (offsets[index] > offsets[index + 1])
            return false;
    }
    *layout = (struct layout){
        .address = address,
        .wide = magic == MAGIC_1_16,
        .count = words[1],
        .names = {.address = address + offsets[0], .size = offsets[1] - offsets[0]},
        .values = address + offsets[3],
        .entries = address + offsets[4],
        .flags_at = magic == MAGIC_1_20 ? RECORD_FLAGS_1_20 : RECORD_FLAGS,
        .quantum = ((const unsigned char *)words)[6],
    };
    return layout->count && layout->count <= MAX_FUNCTIONS && offsets[4] <= UINT32_MAX;
}

/* A program may hold another program as data, so a table counts only if the runtime's own data points to it. */
static bool find_module(struct elf_file *file, struct layout *layout, uint64_t *text)
{
    uint64_t module = 0;
    uint64_t names = 0;

    for (int tries = 0; tries < MAX_CANDIDATES && elf_file_find_pointer(file, layout->address, &module); tries++) {
        layout->module = module;
        if (elf_file_read_pointer(file, module + MODULE_NAMES * WORD, &names) && names == layout->names.address)
            return elf_file_read_pointer(file, module + MODULE_TEXT * WORD, text);
        module += WORD;
    }
    return false;
}

/* An external linker merges the table of a position-independent program into other data. */
static bool search_layout(struct elf_file *file, struct layout *layout, uint64_t *text)
{
    uint64_t words[2048];
    struct elf_range range;
    int tries = 0;
    size_t count = 1;

    if (!elf_file_section(file, ".data.rel.ro", &range))
        return false;
    for (uint64_t at = 0; at < MIN(range.size, ELF_MAX_TABLE_BYTES) && count; at += count * WORD) {
        count = elf_file_read(file, range.address + at, words, sizeof words) / WORD;
        for (size_t index = 0; index < count && tries < MAX_CANDIDATES; index++) {
            if (!is_header_start(words[index]))
                continue;
            tries++;
            if (read_layout(file, range.address + at + index * WORD, layout) && find_module(file, layout, text))
                return true;
        }
    }
    return false;
}

/* The header held the text's start only from 1.18 to 1.25; the module always does. */
static bool find_layout(struct elf_file *file, struct layout *layout, uint64_t *text)
{
    struct elf_range range;

    if (elf_file_section(file, ".gopclntab", &range) || elf_file_section(file, ".data.rel.ro.gopclntab", &range))
        return read_layout(file, range.address, layout) && find_module(file, layout, text);
    return search_layout(file, layout, text);
}

static bool window_read(struct window *window, uint64_t address, uint32_t *value)
{
    uint64_t within = address - window->held.address;

    if (within >= window->held.size || window->held.size - within < sizeof *value) {
        window->held.address = address;
        window->held.size = elf_file_read(window->file, address, window->bytes, sizeof window->bytes);
        within = 0;
    }
    if (window->held.size < sizeof *value)
        return false;
    memcpy(value, window->bytes + within, sizeof *value);
    return true;
}

/* An entry is a function's start and the offset of its record, which has the start again and then its name. */
static bool read_functions(struct elf_file *file, const struct layout *layout, uint64_t text, struct go_table *table)
{
    size_t field = layout->wide ? WORD : sizeof(uint32_t);
    char *entries =
        elf_file_copy(file, (struct elf_range){.address = layout->entries, .size = (2 * layout->count + 1) * field});
    struct window window = {.file = file};
    uint64_t last_record = 0;

    table->functions = entries ? calloc(layout->count + 1, sizeof *table->functions) : NULL;
    bool sound = table->functions;
    for (size_t index = 0; sound && index <= layout->count; index++) {
        struct go_function *function = &table->functions[index];
        uint64_t record = 0;
        memcpy(&function->address, entries + 2 * index * field, field);
        if (!layout->wide)
            function->address += text;
        else if (!function->address)
            elf_file_read_pointer(file, layout->entries + 2 * index * field, &function->address);
        sound = !index || function->address >= function[-1].address;
        if (!sound || index == layout->count)
            break;
        memcpy(&record, entries + (2 * index + 1) * field, field);
        sound = record > last_record && record <= ELF_MAX_TABLE_BYTES &&
                window_read(&window, layout->entries + record + field, &function->name) &&
                function->name < layout->names.size;
        function->record = (uint32_t)(record + field);
        last_record = record;
    }
    free(entries);
    table->count = layout->count;
    table->flags_at = layout->flags_at;
    table->quantum = layout->quantum;
    elf_file_offset(file, layout->entries, &table->entries_offset);
    elf_file_offset(file, layout->values, &table->values_offset);
    table->names_size = layout->names.size;
    uint64_t data;
    unsigned version = go_version(file);
    if (version >= 18 && elf_file_read_pointer(file, layout->module + MODULE_FUNCTION_DATA(version) * WORD, &data))
        elf_file_offset(file, data, &table->data_offset);
    return sound;
}

size_t go_table_size(struct elf_file *file)
{
    struct layout layout;
    uint64_t text = 0;

    if (!elf_file_has_native_words(file) || !find_layout(file, &layout, &text))
        return 0;
    return layout.names.size + (layout.count + 1) * sizeof(struct go_function);
}

struct go_table *go_table_read(struct elf_file *file, struct error *error)
{
    struct layout layout;
    uint64_t text = 0;

    if (BYTE_ORDER != LITTLE_ENDIAN || !elf_file_has_native_words(file) || !find_layout(file, &layout, &text))
        return error_null(error, "no function table of a 64-bit Go from 1.16 on");
    struct go_table *table = calloc(1, sizeof *table);
    if (table && (table->names = elf_file_copy(file, layout.names)) && read_functions(file, &layout, text, table))
        return table;
    go_table_destroy(table);
    return error_null(error, "Go's function table is damaged or too large");
}

void go_table_destroy(struct go_table *table)
{
    if (!table)
        return;
    free(table->names);
    free(table->functions);
    free(table);
}

static struct elf_range range_of(const struct go_function *function)
{
    return (struct elf_range){.address = function->address, .size = function[1].address - function->address};
}

bool go_table_find(const struct go_table *table, const char *name, struct elf_range *range)
{
    for (size_t index = 0; index < table->count; index++) {
        if (!strcmp(table->names + table->functions[index].name, name)) {
            *range = range_of(&table->functions[index]);
            return true;
        }
    }
    return false;
}

static const struct go_function *function_at(const struct go_table *table, uint64_t address)
{
    size_t count = array_count_below(table->functions, table->count + 1, sizeof *table->functions, address + 1);

    return count && count <= table->count ? &table->functions[count - 1] : NULL;
}

const char *go_table_name_at(const struct go_table *table, uint64_t address, struct elf_range *range)
{
    const struct go_function *function = function_at(table, address);

    if (!function)
        return NULL;
    *range = range_of(function);
    return table->names + function->name;
}

/* A table holds pairs: a signed change of the value, which starts at -1, and the length of code that has it. */
static bool read_value(const struct go_table *table, int descriptor, uint32_t start, uint64_t within, uint32_t *value)
{
    char bytes[4 * KIB];
    ssize_t got = pread(descriptor, bytes, sizeof bytes, (off_t)(table->values_offset + start));
    struct decoding in = {.rest = {bytes, (size_t)MAX(got, 0)}};

    *value = UINT32_MAX;
    for (uint64_t covered = 0; covered <= within;) {
        uint32_t change = (uint32_t)decode_at_most(&in, UINT32_MAX);
        uint64_t length = decode_at_most(&in, UINT32_MAX);
        if (in.failed || (!change && covered))
            return false;
        covered += length * table->quantum;
        *value += change & 1 ? ~(change >> 1) : change >> 1;
    }
    return *value < INT32_MAX / 2;
}

bool go_table_frame_at(const struct go_table *table, int descriptor, uint64_t address, struct go_frame *frame)
{
    const struct go_function *function = function_at(table, address);
    unsigned char record[RECORD_FLAGS_1_20 + 1];
    uint32_t sizes;

    if (!function ||
        pread(descriptor, record, sizeof record, (off_t)(table->entries_offset + function->record)) != sizeof record)
        return false;
    memcpy(&sizes, record + RECORD_STACK_SIZES, sizeof sizes);
    frame->top = record[table->flags_at] & FLAG_TOP;
    frame->switches = record[table->flags_at] & FLAG_SWITCHES;
    return sizes && read_value(table, descriptor, sizes, address - function->address, &frame->size);
}

/* Finds a function's table of which inlined call each instruction is in, and the list of those calls. */
static bool find_inlinings(const struct go_table *table, int descriptor, const struct go_function *function,
                           uint32_t *values, uint64_t *calls)
{
    uint32_t record[(RECORD_FLAGS_1_20 + 3) / sizeof(uint32_t) + MAX_VALUE_TABLES + DATA_INLININGS + 1] = {0};
    const uint32_t *lists = record + (table->flags_at + 3) / sizeof *record;

    if (pread(descriptor, record, sizeof record, (off_t)(table->entries_offset + function->record)) <= 0)
        return false;
    uint32_t value_count = record[RECORD_VALUE_COUNT / sizeof *record];
    if (value_count <= VALUES_INLINING || value_count > MAX_VALUE_TABLES || lists[-1] >> 24 <= DATA_INLININGS)
        return false;
    *values = lists[VALUES_INLINING];
    *calls = table->data_offset + lists[value_count + DATA_INLININGS];
    return *values && lists[value_count + DATA_INLININGS] != UINT32_MAX;
}

/* A call has its function's name and then an instruction of its caller. Go 1.20 dropped the two words before those, and
 * added one after. */
size_t go_table_inlined_at(const struct go_table *table, int descriptor, uint64_t address, const char **names,
                           size_t room)
{
    const struct go_function *function = table->data_offset ? function_at(table, address) : NULL;
    size_t words = table->flags_at == RECORD_FLAGS ? 5 : 4;
    const char *chain[MAX_INLINED];
    size_t depth = 0;
    uint32_t call[5];
    const uint32_t *fields = call + (words == 5 ? 3 : 1);
    uint32_t values;
    uint64_t calls;

    if (!function || !find_inlinings(table, descriptor, function, &values, &calls))
        return 0;
    uint64_t within = address - function->address;
    for (uint32_t index; read_value(table, descriptor, values, within, &index); within = fields[1]) {
        if (depth == MAX_INLINED ||
            pread(descriptor, call, sizeof call, (off_t)(calls + index * words * sizeof *call)) != sizeof call ||
            !fields[0] || fields[0] >= table->names_size || table->names[fields[0] - 1] ||
            fields[1] >= range_of(function).size)
            return 0;
        chain[depth++] = table->names + fields[0];
    }
    for (size_t index = 0; index < MIN(depth, room); index++)
        names[index] = chain[depth - 1 - index];
    return MIN(depth, room);
}
