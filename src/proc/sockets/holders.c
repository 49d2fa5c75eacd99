#include "proc/sockets/holders.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "proc/procfs/descriptors.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/stat.h"

/* Inodes are handed out in order, so their low bits spread them evenly. */
#define CACHE_SETS 32768
#define CACHE_WAYS 4
#define RECENT_HOLDERS 8
#define BUSIEST_HOLDERS 2  /* the two ends of the last connection */
#define NEXT_DESCRIPTORS 3 /* a new socket takes the lowest free number, which is often near the last one's */
#define NEWEST_PIDS 4
#define MAX_GENERATIONS 8
#define MAX_CHILDREN 16
/* No process holds a socket while it is passed to another, so one failed search is not final. An entry with no pid
 * counts them in its `descriptor`. */
#define MAX_FAILED_SEARCHES 2

struct holders {
    struct holder recent[RECENT_HOLDERS]; /* the last first */
    uint32_t pids[MAX_LISTED_PROCESSES];
    struct holder cache[CACHE_SETS][CACHE_WAYS];
};

struct holders *holders_create(void)
{
    return calloc(1, sizeof(struct holders));
}

void holders_destroy(struct holders *holders)
{
    free(holders);
}

static bool holds(const struct holder *holder)
{
    return descriptor_socket(holder->pid, holder->descriptor) == holder->inode;
}

/* The socket's entry in the cache, or else the one to evict for it. */
static struct holder *place_of(struct holders *holders, uint32_t inode)
{
    struct holder *set = holders->cache[inode % CACHE_SETS];
    struct holder *oldest = set;

    for (struct holder *place = set; place < set + CACHE_WAYS; place++) {
        if (place->inode == inode)
            return place;
        if (place->inode < oldest->inode)
            oldest = place;
    }
    return oldest;
}

/* Remembers all sockets of a process, and returns whether `wanted->inode` is among them. */
static bool scan(struct holders *holders, uint32_t pid, struct holder *wanted)
{
    struct procfs_listing descriptors = procfs_listing_open(pid, "fd");
    bool found = false;

    for (uint32_t inode; (inode = descriptors_next_socket(&descriptors));) {
        struct holder *place = place_of(holders, inode);
        /* init keeps a copy of each listener that it has passed to a service. */
        if (pid != 1 || place->inode != inode || !place->pid || inode == wanted->inode)
            *place = (struct holder){inode, pid, descriptors.number};
        if (inode == wanted->inode) {
            *wanted = *place;
            found = true;
        }
    }
    procfs_listing_close(&descriptors);
    return found;
}

static bool search_cache(struct holders *holders, struct holder *wanted)
{
    const struct holder *place = place_of(holders, wanted->inode);

    if (place->inode == wanted->inode && (place->pid ? holds(place) : place->descriptor >= MAX_FAILED_SEARCHES)) {
        *wanted = *place;
        return true;
    }
    for (const struct holder *recent = holders->recent; recent < holders->recent + BUSIEST_HOLDERS && recent->pid > 1;
         recent++) {
        for (uint32_t step = 0; step < NEXT_DESCRIPTORS; step++) {
            struct holder guess = {wanted->inode, recent->pid, recent->descriptor + step};
            if (holds(&guess)) {
                *wanted = guess;
                return true;
            }
        }
    }
    return false;
}

/* /proc opens a thread by its id too, with all its process's descriptors. */
static bool is_process(uint32_t pid)
{
    struct process_status status;

    return process_status_read(pid, &status) && status.pid == pid;
}

static bool scan_recent(struct holders *holders, size_t first, size_t end, struct holder *wanted)
{
    for (size_t index = first; index < end; index++) {
        if (holders->recent[index].pid > 1 && scan(holders, holders->recent[index].pid, wanted))
            return true;
    }
    return false;
}

static bool search_recent(struct holders *holders, struct holder *wanted)
{
    /* A process that has only just started is the likeliest to be gone in a moment. */
    for (uint32_t newest = machine_stat_read().last_pid, pid = newest; pid > 1 && newest - pid < NEWEST_PIDS; pid--) {
        if (is_process(pid) && scan(holders, pid, wanted))
            return true;
    }
    return scan_recent(holders, BUSIEST_HOLDERS, RECENT_HOLDERS, wanted);
}

static bool scan_if(struct holders *holders, uint32_t pid, uint32_t netns, bool inside, struct holder *wanted)
{
    return (pid != 1 && netns_of_process(pid) == netns) == inside && scan(holders, pid, wanted);
}

/* Goes outwards from the last holder's pid, since processes that were started together tend to call together. */
static bool search_processes(struct holders *holders, uint32_t netns, bool inside, struct holder *wanted)
{
    const uint32_t *pids = holders->pids;
    size_t count = procfs_list_processes(holders->pids, ARRAY_LENGTH(holders->pids));
    size_t middle = 0;

    while (middle < count && (!inside || !holders->recent[0].pid || pids[middle] <= holders->recent[0].pid))
        middle++;
    for (size_t step = 0; middle + step < count || step < middle; step++) {
        if (middle + step < count && scan_if(holders, pids[middle + step], netns, inside, wanted))
            return true;
        if (step < middle && scan_if(holders, pids[middle - step - 1], netns, inside, wanted))
            return true;
    }
    return false;
}

static void note_recent(struct holders *holders, const struct holder *holder)
{
    size_t index = 0;

    while (index < RECENT_HOLDERS - 1 && holders->recent[index].pid != holder->pid)
        index++;
    memmove(holders->recent + 1, holders->recent, index * sizeof *holder);
    holders->recent[0] = *holder;
}

bool holders_find(struct holders *holders, uint32_t inode, uint32_t netns, enum search_depth depth,
                  struct holder *holder)
{
    bool found = false;

    *holder = (struct holder){.inode = inode};
    if (depth == SEARCH_CACHE)
        found = search_cache(holders, holder);
    else if (depth == SEARCH_BUSIEST)
        found = scan_recent(holders, 0, BUSIEST_HOLDERS, holder);
    else if (depth == SEARCH_RECENT)
        found = search_recent(holders, holder);
    else
        found = search_processes(holders, netns, depth == SEARCH_NAMESPACE, holder);
    if (!found && depth != SEARCH_ALL)
        return false;
    struct holder *place = place_of(holders, inode);
    if (!found)
        holder->descriptor = place->inode == inode && !place->pid ? place->descriptor + 1 : 1;
    *place = *holder;
    if (holder->pid)
        note_recent(holders, holder);
    return true;
}

uint32_t holder_eldest(const struct holder *holder)
{
    struct holder elder = *holder;
    uint32_t pid = holder->pid;

    for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
        elder.pid = process_parent(pid);
        if (elder.pid <= 1 || !holds(&elder))
            break;
        pid = elder.pid;
    }
    return pid;
}

/* Moves `holder` to the youngest child that has the socket too. Servers like inetd pass a socket as standard input. */
static bool pass_to_child(struct holder *holder)
{
    uint32_t children[MAX_CHILDREN];
    size_t count = process_children(holder->pid, children, ARRAY_LENGTH(children));

    for (size_t index = 0; index < count; index++) {
        struct holder child = {holder->inode, children[index], holder->descriptor};
        struct holder served = {child.inode, child.pid, STDIN_FILENO};
        bool inherited = holds(&child);
        if (inherited || holds(&served)) {
            *holder = inherited ? child : served;
            return true;
        }
    }
    return false;
}

uint32_t holder_youngest(const struct holder *holder)
{
    struct holder heir = *holder;

    for (int generation = 0; generation < MAX_GENERATIONS && pass_to_child(&heir);)
        generation++;
    return heir.pid;
}
