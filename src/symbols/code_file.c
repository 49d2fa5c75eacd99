#include "symbols/code_file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/macros.h"
#include "symbols/code_tables.h"
#include "talkmap/time.h"

/* Past this many the remembered sites are forgotten, and the busy ones soon come back. */
#define MAX_SITES 8192
/* What malloc and a table's buckets add to an item. */
#define ITEM_OVERHEAD 48

struct known_site {
    struct table_link link;
    uint64_t offset;
    struct code_site site;
};

struct known_function {
    struct table_link link;
    uint64_t key;
    struct code_frame frame;
    char name[];
};

struct code_file {
    struct cache_entry entry;
    size_t holders;
    int descriptor; /* while there are holders */
    struct timespec modified;
    char *path;
    bool read;
    bool elf;
    struct code_tables tables;
    struct table sites;
    struct table functions;
    struct code_frame unnamed;
    char unnamed_text[NAME_MAX + sizeof "[]"];
};

static void clear(struct cache_entry *entry)
{
    struct code_file *file = CONTAINER_OF(entry, struct code_file, entry);

    table_free_items(&file->sites);
    table_free_items(&file->functions);
    table_destroy(&file->sites);
    table_destroy(&file->functions);
    code_tables_clear(&file->tables);
    free(file->path);
}

static bool set_path(struct code_file *file, const char *path)
{
    file->path = cache_allocate(&file->entry.account, strlen(path) + 1);
    if (!file->path)
        return false;
    memcpy(file->path, path, strlen(path) + 1);
    const char *slash = strrchr(file->path, '/');
    const char *name = slash ? slash + 1 : file->path;
    snprintf(file->unnamed_text, sizeof file->unnamed_text, slash ? "[%.*s]" : "%.*s", NAME_MAX, name);
    file->unnamed.frame = (struct profile_frame){.name = slice_of(file->unnamed_text), .module = slice_of(name)};
    return true;
}

static struct code_file *hold(struct symbol_cache *cache, const struct cache_key *key, int descriptor, const char *path)
{
    struct cache_entry *entry = cache_hold(cache, key, sizeof(struct code_file), clear);
    struct code_file *file = NULL;
    struct stat status;

    if (entry) {
        file = CONTAINER_OF(entry, struct code_file, entry);
        pthread_mutex_lock(&entry->lock);
        if (file->holders) {
            file->holders++;
        } else if ((file->path || set_path(file, path)) && !fstat(descriptor, &status) &&
                   cache_take_descriptor(cache)) {
            file->holders = 1;
            file->modified = status.st_mtim;
            file->descriptor = descriptor;
            descriptor = -1;
        } else {
            file = NULL;
        }
        pthread_mutex_unlock(&entry->lock);
        if (!file)
            cache_release(entry);
    }
    if (descriptor >= 0)
        close(descriptor);
    return file;
}

struct code_file *code_file_hold(struct symbol_cache *cache, int descriptor, const struct stat *status,
                                 const char *path)
{
    const struct cache_key key = {
        .device = status->st_dev,
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .changed_ns = (uint64_t)status->st_ctim.tv_sec * SECOND_NS + (uint64_t)status->st_ctim.tv_nsec,
    };

    return hold(cache, &key, descriptor, path);
}

struct code_file *code_file_hold_vdso(struct symbol_cache *cache)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    int descriptor = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (descriptor < 0)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    if (write(descriptor, header, size) == (ssize_t)size)
        return hold(cache, &(struct cache_key){.inode = CACHE_VDSO}, descriptor, "[vdso]");
    close(descriptor);
    return NULL;
}

void code_file_release(struct code_file *file)
{
    pthread_mutex_lock(&file->entry.lock);
    /* An open file would keep its disk space, and keep its file system from being unmounted. */
    if (!--file->holders)
        cache_close_descriptor(file->entry.account.cache, file->descriptor);
    pthread_mutex_unlock(&file->entry.lock);
    cache_release(&file->entry);
}

/* Once its process has gone, a program can be overwritten in place. Its new bytes would give wrong names. */
static bool is_unchanged(const struct code_file *file)
{
    struct stat status;

    return !fstat(file->descriptor, &status) && status.st_mtim.tv_sec == file->modified.tv_sec &&
           status.st_mtim.tv_nsec == file->modified.tv_nsec;
}

/* `key` is the start of a function, or the symbol of one that was inlined into `caller`. */
static const struct code_frame *recall_frame(const struct code_file *file, uint64_t key,
                                             const struct code_frame *caller)
{
    table_for_each_match (struct known_function, function, link, &file->functions,
                          hash_word(file->functions.seed, key ^ (uintptr_t)caller)) {
        if (function->key == key && function->frame.inlined_into == caller)
            return &function->frame;
    }
    return NULL;
}

/* NULL if there is no room. */
static const struct code_frame *add_frame(struct code_file *file, uint64_t key, const struct code_frame *caller,
                                          const char *name)
{
    size_t name_size = strlen(name) + 1;
    size_t size = sizeof(struct known_function) + name_size;
    struct known_function *function = cache_charge(&file->entry.account, size + ITEM_OVERHEAD) ? malloc(size) : NULL;

    if (!function)
        return NULL;
    memcpy(function->name, name, name_size);
    function->key = key;
    function->frame =
        (struct code_frame){{.name = slice_of(function->name), .module = file->unnamed.frame.module}, caller};
    table_insert(&file->functions, &function->link, hash_word(file->functions.seed, key ^ (uintptr_t)caller));
    return &function->frame;
}

static const struct code_frame *find_frame(struct code_file *file, int descriptor, uint64_t offset)
{
    const char *inlined[INLINE_MAX_DEPTH];
    char name[SYMBOL_NAME_SIZE];
    uint64_t address;
    uint64_t start;

    if (!code_tables_address(&file->tables, offset, &address) ||
        !code_tables_function(&file->tables, descriptor, address, &start, NULL))
        return &file->unnamed;
    const struct code_frame *frame = recall_frame(file, start, NULL);
    if (!frame && (!code_tables_function(&file->tables, descriptor, address, &start, name) ||
                   !(frame = add_frame(file, start, NULL, name))))
        return &file->unnamed;
    size_t count = code_tables_inlined(&file->tables, descriptor, address, inlined);
    for (size_t index = 0; index < count; index++) {
        const struct code_frame *inner = recall_frame(file, (uintptr_t)inlined[index], frame);
        if (!inner) {
            demangle(inlined[index], name);
            inner = add_frame(file, (uintptr_t)inlined[index], frame, name);
        }
        if (!inner)
            break;
        frame = inner;
    }
    return frame;
}

static void find_site(struct code_file *file, uint64_t offset, struct code_site *site)
{
    const size_t charge = sizeof(struct known_site) + ITEM_OVERHEAD;
    uint64_t hash = hash_word(file->sites.seed, offset);

    table_for_each_match (struct known_site, known, link, &file->sites, hash) {
        if (known->offset == offset) {
            *site = known->site;
            return;
        }
    }
    int descriptor = is_unchanged(file) ? file->descriptor : -1;
    code_tables_rule(&file->tables, descriptor, offset, &site->rule);
    /* A handler returns to the very start of the signal's trampoline, and is looked up by the byte before. */
    site->frame = find_frame(file, descriptor, site->rule.kind == RULE_SIGNAL ? offset + 1 : offset);
    if (file->sites.count == MAX_SITES) {
        table_free_items(&file->sites);
        cache_refund(&file->entry.account, MAX_SITES * charge);
    }
    struct known_site *known = cache_charge(&file->entry.account, charge) ? malloc(sizeof *known) : NULL;
    if (known) {
        *known = (struct known_site){.offset = offset, .site = *site};
        table_insert(&file->sites, &known->link, hash);
    }
}

bool code_file_site(struct code_file *file, uint64_t offset, int root, struct code_site *site)
{
    pthread_mutex_lock(&file->entry.lock);
    if (!file->read) {
        file->read = true;
        file->elf = table_init(&file->sites) && table_init(&file->functions) &&
                    (!is_unchanged(file) ||
                     code_tables_read(&file->tables, file->descriptor, file->path, root, &file->entry.account));
    }
    bool elf = file->elf;
    if (elf)
        find_site(file, offset, site);
    pthread_mutex_unlock(&file->entry.lock);
    return elf;
}
