#include "symbols/names/function_table.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/macros.h"

/* How far to look for other names of a function, or for one that encloses its neighbours. */
#define MAX_NEIGHBOURS 16
#define MAX_SYMBOL_SIZE (4 * KIB)

struct function {
    uint64_t address;
    uint32_t size;
    uint32_t name;
};

static int compare_functions(const void *one, const void *other)
{
    const struct function *left = one;
    const struct function *right = other;

    return left->address != right->address ? COMPARE(left->address, right->address) : COMPARE(left->name, right->name);
}

static Elf64_Sym symbol_at(const void *symbols, size_t index, size_t size)
{
    if (size == sizeof(Elf64_Sym))
        return ((const Elf64_Sym *)symbols)[index];
    const Elf32_Sym *narrow = (const Elf32_Sym *)symbols + index;
    return (Elf64_Sym){.st_name = narrow->st_name,
                       .st_info = narrow->st_info,
                       .st_shndx = narrow->st_shndx,
                       .st_value = narrow->st_value,
                       .st_size = narrow->st_size};
}

static bool is_function(const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);

    /* Assembly often states a size and no type. */
    return (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && symbol->st_size)) && symbol->st_name &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_size <= UINT32_MAX;
}

static void read_functions(struct function_table *table, int descriptor, const Elf64_Shdr *section)
{
    Elf64_Sym symbols[1024];
    size_t size = section->sh_entsize;
    size_t total = section->sh_size / size;

    for (size_t done = 0, count; done < total; done += count) {
        count = MIN(total - done, ARRAY_LENGTH(symbols));
        if (pread(descriptor, symbols, count * size, (off_t)(section->sh_offset + done * size)) !=
            (ssize_t)(count * size))
            break;
        for (size_t index = 0; index < count; index++) {
            Elf64_Sym symbol = symbol_at(symbols, index, size);
            if (is_function(&symbol) && symbol.st_name < table->names_size)
                table->functions[table->count++] = (struct function){
                    .address = symbol.st_value, .size = (uint32_t)MAX(symbol.st_size, 1), .name = symbol.st_name};
        }
    }
    qsort(table->functions, table->count, sizeof *table->functions, compare_functions);
}

bool function_table_read(struct function_table *table, struct elf_file *file, const char *section, bool keep_names,
                         struct cache_account *account)
{
    int descriptor = elf_file_descriptor(file);
    Elf64_Shdr symbols;
    Elf64_Shdr names;

    if (!elf_file_stored_section(file, section, &symbols) ||
        symbols.sh_entsize != (elf_file_has_native_words(file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)) ||
        symbols.sh_size < symbols.sh_entsize || !elf_file_stored_section_at(file, symbols.sh_link, &names))
        return false;
    size_t index_bytes = symbols.sh_size / symbols.sh_entsize * sizeof *table->functions;
    size_t bytes = index_bytes + (keep_names ? names.sh_size : 0);
    char *memory = cache_allocate(account, bytes);
    if (!memory)
        return false;
    *table = (struct function_table){.functions = (struct function *)(void *)memory,
                                     .names_offset = names.sh_offset,
                                     .names_size = names.sh_size,
                                     .names = keep_names ? memory + index_bytes : NULL};
    if (!keep_names || pread(descriptor, table->names, names.sh_size, (off_t)names.sh_offset) == (ssize_t)names.sh_size)
        read_functions(table, descriptor, &symbols);
    cache_count_load(account->cache);
    if (table->count)
        return true;
    function_table_clear(table);
    cache_refund(account, bytes);
    return false;
}

void function_table_clear(struct function_table *table)
{
    free(table->functions);
    *table = (struct function_table){0};
}

bool function_table_find(const struct function_table *table, uint64_t address, struct elf_range *range)
{
    size_t end = array_count_below(table->functions, table->count, sizeof *table->functions, address + 1);

    for (size_t back = 1; back <= MIN(end, MAX_NEIGHBOURS); back++) {
        const struct function *function = &table->functions[end - back];
        if (address - function->address < function->size) {
            *range = (struct elf_range){.address = function->address, .size = function->size};
            return true;
        }
    }
    return false;
}

static void read_symbol(const struct function_table *table, int descriptor, uint32_t at, char symbol[MAX_SYMBOL_SIZE])
{
    ssize_t length = (ssize_t)MIN(MAX_SYMBOL_SIZE - 1, table->names_size - at);

    if (table->names)
        memcpy(symbol, table->names + at, (size_t)length);
    else
        length = pread(descriptor, symbol, (size_t)length, (off_t)(table->names_offset + at));
    symbol[MAX(length, 0)] = '\0';
    char *version = strchr(symbol, '@');
    if (version)
        *version = '\0';
}

/* Lower is plainer: `read` before `__read` and `__GI___libc_read`. */
static size_t obscurity(const char *symbol)
{
    return strspn(symbol, "_") * MAX_SYMBOL_SIZE + strlen(symbol);
}

bool function_table_name(const struct function_table *table, int descriptor, uint64_t start,
                         char name[SYMBOL_NAME_SIZE])
{
    char symbol[MAX_SYMBOL_SIZE];
    size_t end = array_count_below(table->functions, table->count, sizeof *table->functions, start + 1);
    size_t best = SIZE_MAX;

    for (size_t back = 1; back <= MIN(end, MAX_NEIGHBOURS) && table->functions[end - back].address == start; back++) {
        const struct function *function = &table->functions[end - back];
        read_symbol(table, descriptor, function->name, symbol);
        /* A symbol with no size ranks below any that has one. */
        size_t rank = obscurity(symbol) + (function->size == 1 ? MAX_SYMBOL_SIZE * MAX_SYMBOL_SIZE : 0);
        if (symbol[0] && rank < best) {
            best = rank;
            demangle(symbol, name);
        }
    }
    return best != SIZE_MAX;
}
