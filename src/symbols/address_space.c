#include "symbols/address_space.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "proc/identity/words.h"
#include "proc/procfs/procfs.h"
#include "proc/procfs/rooted_file.h"
#include "symbols/cache/entry.h"
#include "symbols/code_file.h"
#include "symbols/names/perf_map.h"
#include "symbols/unwind/unwind.h"

/* A file that has been mapped at some time. Places point into it, so it is held until the space closes. */
struct module {
    struct module *next;
    struct code_file *file;    /* NULL if it could not be opened */
    struct code_frame unnamed; /* for that case */
    char text[];
};

struct region {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    const struct module *module; /* NULL for plain memory */
};

struct address_space {
    struct cache_account account;
    uint32_t pid;
    uint32_t thread; /* whose folder in /proc is read */
    int root;
    struct region *regions; /* by address; none overlap */
    size_t count;
    size_t room;
    struct module *modules;
    size_t module_count;
    struct perf_map *perf_map;
};

static const struct region *region_at(const struct address_space *space, uint64_t address)
{
    size_t count = array_count_below(space->regions, space->count, sizeof *space->regions, address + 1);

    return count && address < space->regions[count - 1].end ? &space->regions[count - 1] : NULL;
}

static void insert_region(struct address_space *space, const struct region *region)
{
    size_t first = array_count_below(space->regions, space->count, sizeof *region, region->start);
    size_t after = array_count_below(space->regions, space->count, sizeof *region, region->end);
    struct region parts[3];
    size_t count = 0;

    if (first && space->regions[first - 1].end > region->start) {
        parts[count] = space->regions[--first];
        parts[count++].end = region->start;
    }
    parts[count++] = *region;
    if (first < after && space->regions[after - 1].end > region->end) {
        parts[count] = space->regions[after - 1];
        parts[count].offset += region->end - parts[count].start;
        parts[count++].start = region->end;
    }
    size_t total = space->count - (after - first) + count;
    if (!cache_reserve(&space->account, &space->regions, &space->room, total, sizeof *region,
                       ADDRESS_SPACE_MAX_MAPPINGS))
        return;
    memmove(&space->regions[first + count], &space->regions[after], (space->count - after) * sizeof *region);
    memcpy(&space->regions[first], parts, count * sizeof *region);
    space->count = total;
}

/* Takes over the hold on `file`. */
static const struct module *add_module(struct address_space *space, struct code_file *file, struct slice name)
{
    struct module *module = space->modules;

    while (module && (module->file != file || (!file && !slice_equals(module->unnamed.frame.module, name))))
        module = module->next;
    if (!module && space->module_count == ADDRESS_SPACE_MAX_FILES) {
        cache_count_refusal(space->account.cache);
    } else if (!module && (module = cache_allocate(&space->account, sizeof *module + name.length + sizeof "[]"))) {
        *module = (struct module){
            .next = space->modules,
            .file = file,
            .unnamed.frame = {.name = {module->text, name.length + 2}, .module = {module->text + 1, name.length}},
        };
        sprintf(module->text, "[%.*s]", (int)name.length, name.data);
        space->modules = module;
        space->module_count++;
        return module;
    }
    if (file)
        code_file_release(file);
    return module;
}

static const struct module *find_module(struct address_space *space, const struct code_mapping *mapping)
{
    struct symbol_cache *cache = space->account.cache;
    char path[PATH_MAX];
    struct stat status;

    /* A 32-bit process has another one, which it maps low. */
    if (!strcmp(mapping->path, "[vdso]"))
        return add_module(space, mapping->start > UINT32_MAX ? code_file_hold_vdso(cache) : NULL, SLICE("vdso"));
    if (!mapping->inode || mapping->path[0] != '/')
        return NULL;
    snprintf(path, sizeof path, "%s", mapping->path);
    path[word_without_suffix(slice_of(path), SLICE(" (deleted)")).length] = '\0';
    int descriptor = mapped_file_open(space->thread, space->root, mapping, &status);
    return add_module(space, descriptor < 0 ? NULL : code_file_hold(cache, descriptor, &status, path),
                      slice_of(strrchr(path, '/') + 1));
}

void address_space_map(struct address_space *space, const struct code_mapping *mapping)
{
    struct region region = {.start = mapping->start,
                            .end = mapping->start + mapping->length,
                            .offset = mapping->offset,
                            .inode = mapping->inode};
    const struct region *old = region_at(space, region.start);

    if (region.end <= region.start)
        return;
    /* Runtimes change the protection of their code all the time, and each change is reported as a mapping. */
    if (old && old->end >= region.end && old->inode == region.inode &&
        (region.inode ? old->offset - old->start == region.offset - region.start && old->module && old->module->file
                      : !old->module && strcmp(mapping->path, "[vdso]") != 0))
        return;
    region.module = find_module(space, mapping);
    insert_region(space, &region);
}

void address_space_exec(struct address_space *space)
{
    space->count = 0;
    space->thread = space->pid;
}

/* Once the main thread has ended, its folder shows no memory, though the others run on. */
static void choose_thread(struct address_space *space)
{
    char target[2];

    space->thread = space->pid;
    if (procfs_read_link(space->pid, "exe", target, sizeof target).length)
        return;
    struct procfs_listing threads = procfs_listing_open(space->pid, "task");
    while (space->thread == space->pid && procfs_listing_next(&threads))
        space->thread = threads.number;
    procfs_listing_close(&threads);
}

static void take_mapping(void *space, const struct code_mapping *mapping)
{
    address_space_map(space, mapping);
}

void address_space_refresh(struct address_space *space)
{
    choose_thread(space);
    maps_read(space->thread, take_mapping, space);
}

static int open_root(const struct address_space *space)
{
    int root = process_root_open(space->thread);

    if (root == OWN_ROOT || cache_take_descriptor(space->account.cache))
        return root;
    close(root);
    return OWN_ROOT;
}

struct address_space *address_space_open(struct symbol_cache *cache, uint32_t pid, struct error *error)
{
    struct address_space *space = calloc(1, sizeof *space);

    if (!space)
        return error_null(error, "out of memory");
    *space = (struct address_space){.account = {.cache = cache}, .pid = pid};
    choose_thread(space);
    space->root = open_root(space);
    if (!maps_read(space->thread, take_mapping, space)) {
        if (errno == ENOENT || errno == ESRCH)
            error_set(error, "there is no process %u", pid);
        else
            error_set(error, "cannot read the mappings of process %u: %m", pid);
        address_space_close(space);
        return NULL;
    }
    space->perf_map = perf_map_open(cache, pid, space->root);
    return space;
}

void address_space_close(struct address_space *space)
{
    if (!space)
        return;
    for (struct module *module = space->modules, *next; module; module = next) {
        next = module->next;
        if (module->file)
            code_file_release(module->file);
        free(module);
    }
    perf_map_close(space->perf_map);
    cache_close_descriptor(space->account.cache, space->root);
    cache_refund(&space->account, space->account.bytes);
    free(space->regions);
    free(space);
}

static bool is_code(void *context, uint64_t address)
{
    return region_at(context, address);
}

static uint64_t look_up(void *context, uint64_t address, struct frame_rule *rule)
{
    struct address_space *space = context;
    const struct region *region = region_at(space, address);
    const struct module *module = region ? region->module : NULL;
    struct code_site site;

    if (module && module->file &&
        code_file_site(module->file, address - region->start + region->offset, space->root, &site)) {
        *rule = site.rule;
        return (uintptr_t)site.frame;
    }
    *rule = (struct frame_rule){.kind = RULE_NONE};
    if (module && !module->file)
        return (uintptr_t)&module->unnamed;
    address &= PLACE_OUTSIDE_FILES - 1;
    if (space->perf_map)
        perf_map_want(space->perf_map, address);
    return address | PLACE_OUTSIDE_FILES;
}

size_t address_space_trace(struct address_space *space, const struct stack_sample *sample, uint64_t *places,
                           struct frame_position *positions, size_t room, bool *whole)
{
    const struct unwind_code code = {.is_code = is_code, .look_up = look_up, .context = space};

    return unwind(&code, sample, places, positions, room, whole);
}

size_t address_space_unwind(struct address_space *space, const struct stack_sample *sample, uint64_t *places,
                            size_t room, bool *whole)
{
    return address_space_trace(space, sample, places, NULL, room, whole);
}

bool address_space_is_generated(const struct address_space *space, uint64_t address)
{
    const struct region *region = region_at(space, address);

    return region && !region->module;
}

static const struct code_frame *frame_at(uint64_t place)
{
    return (const struct code_frame *)(uintptr_t)place;
}

size_t address_space_name_inlined(uint64_t place, struct profile_frame *frames, size_t room)
{
    size_t count = 0;

    if (place & PLACE_OUTSIDE_FILES)
        return 0;
    for (const struct code_frame *inner = frame_at(place); inner->inlined_into && count < room;
         inner = inner->inlined_into)
        frames[count++] = inner->frame;
    return count;
}

struct profile_frame address_space_name(struct address_space *space, uint64_t place)
{
    if (!(place & PLACE_OUTSIDE_FILES)) {
        const struct code_frame *outer = frame_at(place);
        while (outer->inlined_into)
            outer = outer->inlined_into;
        return outer->frame;
    }
    struct slice name = space->perf_map ? perf_map_name(space->perf_map, place & ~PLACE_OUTSIDE_FILES) : SLICE("");
    if (name.length)
        return (struct profile_frame){.name = name, .module = SLICE("[jit]")};
    return (struct profile_frame){.name = SLICE("[unknown]"), .module = SLICE("")};
}
