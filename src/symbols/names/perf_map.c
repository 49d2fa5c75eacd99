#include "symbols/names/perf_map.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"
#include "proc/procfs/rooted_file.h"
#include "proc/procfs/stat.h"
#include "symbols/cache/entry.h"
#include "symbols/names/demangle.h"

/* Bytes read plus addresses matched, over the map's life. Every line of a file could cover every address. */
#define MAX_WORK (8 * (uint64_t)PERF_MAP_MAX_BYTES)
#define ADDRESSES_BETWEEN_LOOKS 64
#define CLOCK_SLACK_S 2

struct name {
    struct name *next;
    size_t length;
    char text[];
};

struct wanted {
    uint64_t address;
    off_t at; /* of its name in the file; 0 for none */
    const struct name *name;
};

struct perf_map {
    struct cache_account account;
    int root;
    int descriptor;
    uint32_t inner_pid;
    uid_t owner;
    time_t started;
    struct wanted *wanted; /* by address */
    size_t count;
    size_t room;
    size_t count_when_read;
    uint64_t work;
    struct name *names;
};

static void read_process(struct perf_map *map, uint32_t pid)
{
    struct process_status status;
    struct process_stat stat;
    bool known = process_status_read(pid, &status);

    map->inner_pid = known ? status.inner_pid : pid;
    map->owner = known ? status.file_uid : 0;
    if (process_stat_read(pid, &stat))
        map->started = (time_t)((clock_read_ns(CLOCK_REALTIME) - process_stat_age(&stat)) / SECOND_NS);
}

/* Anyone can write to /tmp, and nobody removes these files when a pid falls free. */
static void look_for_file(struct perf_map *map)
{
    char path[32];
    struct stat status;

    snprintf(path, sizeof path, "/tmp/perf-%u.map", map->inner_pid);
    int descriptor = rooted_file_open(map->root, path, &status);
    if (descriptor < 0)
        return;
    if ((status.st_uid == map->owner || !status.st_uid) && status.st_mtime >= map->started - CLOCK_SLACK_S &&
        cache_take_descriptor(map->account.cache)) {
        cache_close_descriptor(map->account.cache, map->descriptor);
        map->descriptor = descriptor;
    } else {
        close(descriptor);
    }
}

struct perf_map *perf_map_open(struct symbol_cache *cache, uint32_t pid, int root)
{
    struct cache_account account = {.cache = cache};
    struct perf_map *map = cache_allocate(&account, sizeof *map);

    if (!map)
        return NULL;
    *map = (struct perf_map){.account = account, .root = root, .descriptor = -1};
    read_process(map, pid);
    look_for_file(map);
    return map;
}

void perf_map_close(struct perf_map *map)
{
    if (!map)
        return;
    for (struct name *name = map->names, *next; name; name = next) {
        next = name->next;
        free(name);
    }
    cache_close_descriptor(map->account.cache, map->descriptor);
    cache_refund(&map->account, map->account.bytes);
    free(map->wanted);
    free(map);
}

static size_t count_below(const struct perf_map *map, uint64_t address)
{
    return array_count_below(map->wanted, map->count, sizeof *map->wanted, address);
}

void perf_map_want(struct perf_map *map, uint64_t address)
{
    size_t index = count_below(map, address);

    if ((index < map->count && map->wanted[index].address == address) ||
        !cache_reserve(&map->account, &map->wanted, &map->room, map->count + 1, sizeof *map->wanted,
                       PERF_MAP_MAX_ADDRESSES))
        return;
    /* A container's /tmp goes with its last process, so the file is best opened early. */
    if (map->descriptor < 0 && map->count % ADDRESSES_BETWEEN_LOOKS == 0)
        look_for_file(map);
    memmove(&map->wanted[index + 1], &map->wanted[index], (map->count++ - index) * sizeof *map->wanted);
    map->wanted[index] = (struct wanted){.address = address};
}

/* START SIZE NAME, in hex. Memory is used again for new code, so a later line wins. */
static void take_line(struct perf_map *map, const char *line, off_t at)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);

    if (!isxdigit((unsigned char)line[0]) || *rest != ' ')
        return;
    uint64_t size = strtoull(rest, &rest, 16);
    if (*rest != ' ' || size > UINT32_MAX || !rest[strspn(rest, " ")])
        return;
    for (size_t index = count_below(map, start); index < map->count && map->wanted[index].address - start < size;
         index++, map->work++)
        map->wanted[index].at = at + (rest - line) + (off_t)strspn(rest, " ");
}

static void read_lines(struct perf_map *map, off_t size)
{
    char text[32 * KIB];
    off_t at = MAX(size - PERF_MAP_MAX_BYTES, 0);
    bool within_line = at > 0;
    ssize_t got;

    if (within_line)
        cache_count_refusal(map->account.cache);
    while (at < size && map->work < MAX_WORK && (got = pread(map->descriptor, text, sizeof text, at)) > 0) {
        char *line = text;
        for (char *end; (end = memchr(line, '\n', (size_t)(text + got - line))); line = end + 1) {
            *end = '\0';
            if (!within_line)
                take_line(map, line, at + (line - text));
            within_line = false;
        }
        /* A line with no end is too long, or is still being written. */
        within_line = line == text;
        at += within_line ? got : line - text;
        map->work += (uint64_t)got;
    }
    if (map->work >= MAX_WORK)
        cache_count_refusal(map->account.cache);
}

static const struct name *read_name(struct perf_map *map, off_t at)
{
    char symbol[SYMBOL_NAME_SIZE];
    char text[SYMBOL_NAME_SIZE];
    ssize_t got = pread(map->descriptor, symbol, sizeof symbol - 1, at);

    symbol[MAX(got, 0)] = '\0';
    symbol[strcspn(symbol, "\r\n")] = '\0';
    demangle(symbol, text);
    struct name *name = cache_allocate(&map->account, sizeof *name + strlen(text));
    if (!name)
        return NULL;
    *name = (struct name){.next = map->names, .length = strlen(text)};
    memcpy(name->text, text, name->length);
    map->names = name;
    return name;
}

static void read_file(struct perf_map *map)
{
    struct stat status;

    map->count_when_read = map->count;
    look_for_file(map); /* Java writes a new one each time that it is asked to */
    if (map->descriptor < 0 || fstat(map->descriptor, &status))
        return;
    cache_count_load(map->account.cache);
    read_lines(map, status.st_size);
    for (struct wanted *wanted = map->wanted; wanted < map->wanted + map->count; wanted++) {
        if (wanted->at && !wanted->name)
            wanted->name =
                wanted > map->wanted && wanted[-1].at == wanted->at ? wanted[-1].name : read_name(map, wanted->at);
    }
}

struct slice perf_map_name(struct perf_map *map, uint64_t address)
{
    size_t index = count_below(map, address);

    if (index == map->count || map->wanted[index].address != address)
        return SLICE("");
    if (!map->wanted[index].name && map->count_when_read != map->count)
        read_file(map);
    const struct name *name = map->wanted[index].name;
    return name ? (struct slice){name->text, name->length} : SLICE("");
}
