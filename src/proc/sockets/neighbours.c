#include "proc/sockets/neighbours.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/macros.h"
#include "privilege/errands.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/procfs.h"

#define MAX_NEIGHBOURS 1024
#define MAX_OPEN 32
#define OPEN_LIFE_NS SECOND_NS
#define ADDRESS_LIFE_NS (30 * SECOND_NS)
#define LEAST_SCAN_INTERVAL_NS (100 * MILLISECOND_NS)

struct entry {
    uint32_t netns;
    uint32_t pid; /* of a process in it; 0 until a scan finds one */
    uint64_t addresses_ns;
    uint64_t used_ns;
    struct sockets *sockets;
    struct errand_addresses addresses;
};

struct neighbours {
    uint32_t own_netns;
    struct counters *counters;
    struct budget budget;
    uint64_t scanned_ns;
    size_t open_count;
    size_t count;
    struct entry entries[MAX_NEIGHBOURS];
    uint32_t pids[MAX_LISTED_PROCESSES];
};

static void close_entry(struct neighbours *neighbours, struct entry *entry)
{
    neighbours->open_count -= entry->sockets != NULL;
    sockets_close(entry->sockets);
    entry->sockets = NULL;
}

static bool read_addresses(struct neighbours *neighbours, struct entry *entry, int netns)
{
    bool listed = errand_list_addresses(netns, &entry->addresses);
    uint32_t kept = MIN(entry->addresses.count, ERRAND_MAX_ADDRESSES);

    counters_hit_limit(neighbours->counters, LIMIT_NAMESPACE_ADDRESSES, entry->addresses.count - kept);
    entry->addresses.count = kept;
    return listed;
}

static bool open_sockets(struct neighbours *neighbours, struct entry *entry, int netns)
{
    entry->sockets = sockets_open(netns);
    neighbours->open_count += entry->sockets != NULL;
    return entry->sockets != NULL;
}

static void visit(struct neighbours *neighbours, struct entry *entry,
                  bool (*work)(struct neighbours *, struct entry *, int netns))
{
    uint32_t inode;
    int netns = netns_open(entry->pid, &inode);

    if (netns < 0)
        return;
    if (inode == entry->netns && !work(neighbours, entry, netns))
        counters_note_unseen(neighbours->counters, "container_processes");
    close(netns);
}

static void note_namespace(struct neighbours *neighbours, uint32_t netns, uint32_t pid)
{
    struct entry *entry = neighbours->entries;

    while (entry < neighbours->entries + neighbours->count && entry->netns != netns)
        entry++;
    if (entry == neighbours->entries + MAX_NEIGHBOURS) {
        counters_hit_limit(neighbours->counters, LIMIT_NAMESPACES, 1);
        return;
    }
    if (entry == neighbours->entries + neighbours->count)
        neighbours->entries[neighbours->count++] = (struct entry){.netns = netns};
    if (!entry->pid)
        entry->pid = pid;
    counters_note_unseen(neighbours->counters, "container_loopback");
}

static void scan(struct neighbours *neighbours, uint64_t now_ns)
{
    size_t pid_count = procfs_list_processes(neighbours->pids, ARRAY_LENGTH(neighbours->pids));

    for (size_t index = 0; index < neighbours->count; index++)
        neighbours->entries[index].pid = 0;
    for (size_t index = 0; index < pid_count; index++) {
        uint32_t netns = netns_of_process(neighbours->pids[index]);
        if (netns && netns != neighbours->own_netns)
            note_namespace(neighbours, netns, neighbours->pids[index]);
    }
    for (size_t index = neighbours->count; index--;) {
        struct entry *entry = &neighbours->entries[index];

        if (!entry->pid) {
            close_entry(neighbours, entry);
            *entry = neighbours->entries[--neighbours->count];
        } else if (!entry->addresses.count || time_between(entry->addresses_ns, now_ns) > ADDRESS_LIFE_NS) {
            visit(neighbours, entry, read_addresses);
            entry->addresses_ns = now_ns;
        }
    }
    neighbours->scanned_ns = now_ns;
    budget_spend(&neighbours->budget, now_ns, time_between(now_ns, clock_read_ns(CLOCK_MONOTONIC)));
}

struct neighbours *neighbours_create(uint32_t own_netns, struct counters *counters, uint64_t now_ns)
{
    struct neighbours *neighbours = calloc(1, sizeof *neighbours);

    if (!neighbours)
        return NULL;
    neighbours->own_netns = own_netns;
    neighbours->counters = counters;
    neighbours->budget = (struct budget){.one_in = 100, .burst_ns = 20 * MILLISECOND_NS};
    scan(neighbours, now_ns);
    return neighbours;
}

void neighbours_release(struct neighbours *neighbours, uint64_t now_ns)
{
    for (size_t index = 0; neighbours->open_count && index < neighbours->count; index++) {
        if (time_between(neighbours->entries[index].used_ns, now_ns) > OPEN_LIFE_NS)
            close_entry(neighbours, &neighbours->entries[index]);
    }
}

void neighbours_destroy(struct neighbours *neighbours)
{
    if (neighbours)
        neighbours_release(neighbours, UINT64_MAX);
    free(neighbours);
}

static size_t seek(const struct neighbours *neighbours, const struct address *address, size_t index)
{
    for (; address && index < neighbours->count; index++) {
        const struct entry *entry = &neighbours->entries[index];
        for (size_t held = 0; held < entry->addresses.count; held++) {
            if (!memcmp(entry->addresses.items[held].ip, address->ip, sizeof address->ip))
                return index;
        }
    }
    return index;
}

bool neighbours_next(struct neighbours *neighbours, const struct address *address, size_t *cursor, uint64_t now_ns,
                     struct neighbour *neighbour)
{
    size_t index = seek(neighbours, address, *cursor);
    /* A container that has been restarted has its old address in a new namespace. */
    bool unknown = index >= neighbours->count ||
                   (!neighbours->entries[index].sockets &&
                    netns_of_process(neighbours->entries[index].pid) != neighbours->entries[index].netns);

    if (unknown && !*cursor && time_between(neighbours->scanned_ns, now_ns) > LEAST_SCAN_INTERVAL_NS &&
        budget_allows(&neighbours->budget, now_ns)) {
        scan(neighbours, now_ns);
        index = seek(neighbours, address, 0);
    }
    if (index >= neighbours->count)
        return false;

    struct entry *entry = &neighbours->entries[index];
    if (!entry->sockets && neighbours->open_count >= MAX_OPEN)
        neighbours_release(neighbours, UINT64_MAX);
    if (!entry->sockets)
        visit(neighbours, entry, open_sockets);
    entry->used_ns = now_ns;
    *cursor = index + 1;
    *neighbour = (struct neighbour){entry->netns, entry->sockets};
    return true;
}
