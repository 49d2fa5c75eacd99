#include "symbols/names/kernel_names.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "proc/procfs/procfs.h"
#include "symbols/cache/entry.h"

/* The list gives no sizes. Further than this from a symbol lies code that was loaded since, or that has no name. */
#define MAX_FUNCTION_SIZE (64 * KIB)
#define NO_NAME UINT32_MAX

struct kernel_symbol {
    uint64_t address;
    uint32_t name; /* NO_NAME for what is not a function, but ends the one before it */
    uint32_t module;
};

struct kernel_table {
    struct cache_entry entry;
    bool read;
    struct kernel_symbol *symbols;
    size_t count;
    size_t symbol_bytes;
    char *text;
    size_t text_length;
    size_t text_bytes;
};

struct kernel_names {
    struct kernel_table *table; /* NULL if there was no room */
    const char *path;
    bool ready;
};

static void clear(struct cache_entry *entry)
{
    struct kernel_table *table = CONTAINER_OF(entry, struct kernel_table, entry);

    free(table->symbols);
    free(table->text);
}

struct kernel_names *kernel_names_open_list(struct symbol_cache *cache, const char *path)
{
    struct kernel_names *names = calloc(1, sizeof *names);

    if (!names)
        return NULL;
    struct cache_entry *entry =
        cache_hold(cache, &(struct cache_key){.inode = CACHE_KERNEL}, sizeof(struct kernel_table), clear);
    *names =
        (struct kernel_names){.table = entry ? CONTAINER_OF(entry, struct kernel_table, entry) : NULL, .path = path};
    return names;
}

struct kernel_names *kernel_names_open(struct symbol_cache *cache)
{
    return kernel_names_open_list(cache, PROCFS_KERNEL_SYMBOLS);
}

void kernel_names_close(struct kernel_names *names)
{
    if (names && names->table)
        cache_release(&names->table->entry);
    free(names);
}

/* Returns `memory`, grown to at least `needed` bytes, or NULL. */
static void *reserve(struct kernel_table *table, void *memory, size_t *bytes, size_t needed)
{
    if (needed <= *bytes)
        return memory;
    size_t more = needed - *bytes + 256 * KIB;
    memory = *bytes < INT32_MAX && cache_charge(&table->entry.account, more) ? realloc(memory, *bytes + more) : NULL;
    if (memory)
        *bytes += more;
    return memory;
}

static bool add_text(struct kernel_table *table, const char *text, uint32_t *at)
{
    size_t size = strlen(text) + 1;
    char *grown = reserve(table, table->text, &table->text_bytes, table->text_length + size);

    if (!grown)
        return false;
    table->text = grown;
    memcpy(grown + table->text_length, text, size);
    *at = (uint32_t)table->text_length;
    table->text_length += size;
    return true;
}

/* ADDRESS TYPE NAME, and perhaps a tab and [MODULE]. `module` is where the last line's is stored. */
static bool take_line(struct kernel_table *table, char *line, uint32_t *module)
{
    struct kernel_symbol symbol = {.address = strtoull(line, &line, 16), .name = NO_NAME};

    /* A kernel that hides its addresses lists zeros. A __pfx_ symbol is the padding before a function. */
    if (!symbol.address || strnlen(line, 4) < 4 || !strncmp(line + 3, "__pfx_", strlen("__pfx_")))
        return true;
    char *name = line + 3;
    char *owner = strstr(name, "\t[");
    if (owner)
        owner[strcspn(owner, "]")] = '\0';
    name[strcspn(name, "\t\n")] = '\0';
    if (strchr("tTwW", line[1]) && strcmp(name, "_etext") != 0) {
        const char *module_name = owner ? owner + 2 : "kernel";
        if (!add_text(table, name, &symbol.name) ||
            ((*module == NO_NAME || strcmp(table->text + *module, module_name) != 0) &&
             !add_text(table, module_name, module)))
            return false;
        symbol.module = *module;
    }
    struct kernel_symbol *grown =
        reserve(table, table->symbols, &table->symbol_bytes, (table->count + 1) * sizeof symbol);
    if (!grown)
        return false;
    table->symbols = grown;
    table->symbols[table->count++] = symbol;
    return true;
}

/* Of several at one address the first listed, which the kernel itself would print, sorts last. */
static int compare_symbols(const void *one, const void *other)
{
    const struct kernel_symbol *left = one;
    const struct kernel_symbol *right = other;

    if (left->address != right->address)
        return left->address > right->address ? 1 : -1;
    return (left->name < right->name) - (left->name > right->name);
}

static void read_table(struct kernel_table *table, const char *path)
{
    FILE *list = fopen(path, "re");
    uint32_t module = NO_NAME;
    char line[KIB];
    bool fits = true;

    table->read = true;
    if (!list)
        return;
    while (fits && fgets(line, sizeof line, list))
        fits = take_line(table, line, &module);
    fclose(list);
    cache_count_load(table->entry.account.cache);
    if (!fits) { /* a part of the list would give wrong names */
        clear(&table->entry);
        cache_refund(&table->entry.account, table->symbol_bytes + table->text_bytes);
        table->symbols = NULL;
        table->text = NULL;
        table->count = 0;
    }
    if (table->count)
        qsort(table->symbols, table->count, sizeof *table->symbols, compare_symbols);
}

struct profile_frame kernel_names_find(struct kernel_names *names, uint64_t address)
{
    struct kernel_table *table = names->table;
    size_t low = 0;

    if (table && !names->ready) {
        pthread_mutex_lock(&table->entry.lock);
        if (!table->read)
            read_table(table, names->path);
        pthread_mutex_unlock(&table->entry.lock);
        names->ready = true;
    }
    for (size_t high = table ? table->count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct kernel_symbol *symbol = low ? &table->symbols[low - 1] : NULL;
    if (!symbol || symbol->name == NO_NAME || address - symbol->address >= MAX_FUNCTION_SIZE)
        return (struct profile_frame){.name = SLICE("[kernel]"), .module = SLICE("kernel"), .kernel = true};
    return (struct profile_frame){
        .name = slice_of(table->text + symbol->name), .module = slice_of(table->text + symbol->module), .kernel = true};
}
