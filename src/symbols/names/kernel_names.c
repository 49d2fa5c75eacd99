#include "symbols/names/kernel_names.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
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

struct kernel_names {
    struct cache_entry entry;
    const char *path;
    bool read;
    struct kernel_symbol *symbols;
    size_t count;
    size_t symbol_bytes;
    char *text;
    size_t text_length;
    size_t text_bytes;
};

static void clear(struct cache_entry *entry)
{
    struct kernel_names *names = CONTAINER_OF(entry, struct kernel_names, entry);

    free(names->symbols);
    free(names->text);
}

struct kernel_names *kernel_names_open_list(struct symbol_cache *cache, const char *path)
{
    struct cache_entry *entry =
        cache_hold(cache, &(struct cache_key){.inode = CACHE_KERNEL}, sizeof(struct kernel_names), clear);

    if (!entry)
        return NULL;
    struct kernel_names *names = CONTAINER_OF(entry, struct kernel_names, entry);
    pthread_mutex_lock(&entry->lock);
    names->path = path;
    pthread_mutex_unlock(&entry->lock);
    return names;
}

struct kernel_names *kernel_names_open(struct symbol_cache *cache)
{
    return kernel_names_open_list(cache, PROCFS_KERNEL_SYMBOLS);
}

void kernel_names_close(struct kernel_names *names)
{
    if (names)
        cache_release(&names->entry);
}

/* Returns `memory`, grown to at least `needed` bytes, or NULL. */
static void *reserve(struct kernel_names *names, void *memory, size_t *bytes, size_t needed)
{
    if (needed <= *bytes)
        return memory;
    size_t more = needed - *bytes + 256 * KIB;
    memory = *bytes < INT32_MAX && cache_charge(&names->entry.account, more) ? realloc(memory, *bytes + more) : NULL;
    if (memory)
        *bytes += more;
    return memory;
}

static bool add_text(struct kernel_names *names, const char *text, uint32_t *at)
{
    size_t size = strlen(text) + 1;
    char *grown = reserve(names, names->text, &names->text_bytes, names->text_length + size);

    if (!grown)
        return false;
    names->text = grown;
    memcpy(grown + names->text_length, text, size);
    *at = (uint32_t)names->text_length;
    names->text_length += size;
    return true;
}

/* ADDRESS TYPE NAME, and perhaps a tab and [MODULE]. `module` is where the last line's is stored. */
static bool take_line(struct kernel_names *names, char *line, uint32_t *module)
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
        if (!add_text(names, name, &symbol.name) ||
            ((*module == NO_NAME || strcmp(names->text + *module, module_name) != 0) &&
             !add_text(names, module_name, module)))
            return false;
        symbol.module = *module;
    }
    struct kernel_symbol *grown =
        reserve(names, names->symbols, &names->symbol_bytes, (names->count + 1) * sizeof symbol);
    if (!grown)
        return false;
    names->symbols = grown;
    names->symbols[names->count++] = symbol;
    return true;
}

/* Of several at one address the first listed, which the kernel itself would print, sorts last. */
static int compare_symbols(const void *one, const void *other)
{
    const struct kernel_symbol *left = one;
    const struct kernel_symbol *right = other;

    return left->address != right->address ? COMPARE(left->address, right->address) : COMPARE(right->name, left->name);
}

static void read_table(struct kernel_names *names)
{
    FILE *list = fopen(names->path, "re");
    uint32_t module = NO_NAME;
    char line[KIB];
    bool fits = true;

    names->read = true;
    if (!list)
        return;
    while (fits && fgets(line, sizeof line, list))
        fits = take_line(names, line, &module);
    fclose(list);
    cache_count_load(names->entry.account.cache);
    if (!fits) { /* a part of the list would give wrong names */
        clear(&names->entry);
        cache_refund(&names->entry.account, names->symbol_bytes + names->text_bytes);
        names->symbols = NULL;
        names->text = NULL;
        names->count = 0;
    }
    if (names->count)
        qsort(names->symbols, names->count, sizeof *names->symbols, compare_symbols);
}

struct profile_frame kernel_names_find(struct kernel_names *names, uint64_t address)
{
    size_t count = 0;

    if (names) {
        pthread_mutex_lock(&names->entry.lock);
        if (!names->read)
            read_table(names);
        pthread_mutex_unlock(&names->entry.lock);
        count = array_count_below(names->symbols, names->count, sizeof *names->symbols, address + 1);
    }
    const struct kernel_symbol *symbol = count ? &names->symbols[count - 1] : NULL;
    if (!symbol || symbol->name == NO_NAME || address - symbol->address >= MAX_FUNCTION_SIZE)
        return (struct profile_frame){.name = SLICE("[kernel]"), .module = SLICE("kernel"), .kernel = true};
    return (struct profile_frame){
        .name = slice_of(names->text + symbol->name), .module = slice_of(names->text + symbol->module), .kernel = true};
}
