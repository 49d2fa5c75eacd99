#include "proc/procfs/holders.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "proc/procfs/netns.h"

/* Inodes are handed out in order, so their low bits spread them evenly. */
#define MEMORY_SETS 32768
#define MEMORY_WAYS 4
#define RECENT_HOLDERS 8
#define BUSIEST_HOLDERS 2  /* the two ends of the last connection */
#define NEXT_DESCRIPTORS 3 /* a new socket takes the lowest free number, which is often near the last one's */
#define NEWEST_PIDS 4
#define MAX_GENERATIONS 8
#define MAX_CHILDREN 16
/* No process holds a socket while it is passed to another, so one vain search is not final. An entry with no pid
 * counts them in its `descriptor`. */
#define MAX_VAIN_SEARCHES 2
#define PATH_SIZE 64

struct holders {
    struct holder recent[RECENT_HOLDERS]; /* the last first */
    uint32_t pids[MAX_LISTED_PROCESSES];
    struct holder memory[MEMORY_SETS][MEMORY_WAYS];
};

struct holders *holders_create(void)
{
    return calloc(1, sizeof(struct holders));
}

void holders_destroy(struct holders *holders)
{
    free(holders);
}

static bool is_number(const char *name)
{
    return name[0] >= '0' && name[0] <= '9';
}

static uint32_t number_of(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

static void read_text(const char *path, char *text, size_t size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, size - 1);

    text[MAX(length, 0)] = '\0';
    if (descriptor >= 0)
        close(descriptor);
}

uint32_t holders_parent(uint32_t pid)
{
    char path[PATH_SIZE];
    char text[128];

    snprintf(path, sizeof path, "/proc/%u/stat", pid);
    read_text(path, text, sizeof text);
    const char *after_name = strrchr(text, ')');
    return after_name && strlen(after_name) > strlen(") S ") ? number_of(after_name + strlen(") S ")) : 0;
}

/* The pid that was last given out; 0 if unknown. */
static uint32_t read_newest_pid(void)
{
    char text[128];

    read_text("/proc/loadavg", text, sizeof text);
    const char *last = strrchr(text, ' ');
    return last ? number_of(last + 1) : 0;
}

size_t holders_list_processes(uint32_t *pids, size_t size)
{
    DIR *folder = opendir("/proc");
    size_t count = 0;

    if (!folder)
        return 0;
    for (const struct dirent *entry; count < size && (entry = readdir(folder));) {
        if (is_number(entry->d_name))
            pids[count++] = number_of(entry->d_name);
    }
    closedir(folder);
    return count;
}

uint32_t holders_socket_at(int folder, const char *path)
{
    static const char prefix[] = "socket:[";
    char target[32];
    ssize_t length = readlinkat(folder, path, target, sizeof target - 1);

    if (length < (ssize_t)sizeof prefix || memcmp(target, prefix, sizeof prefix - 1) != 0)
        return 0;
    target[length] = '\0';
    return number_of(target + sizeof prefix - 1);
}

static bool holds(const struct holder *holder)
{
    char path[PATH_SIZE];

    snprintf(path, sizeof path, "/proc/%u/fd/%u", holder->pid, holder->descriptor);
    return holders_socket_at(AT_FDCWD, path) == holder->inode;
}

/* The socket's place in memory, else the one that is best given up for it. */
static struct holder *place_of(struct holders *holders, uint32_t inode)
{
    struct holder *set = holders->memory[inode % MEMORY_SETS];
    struct holder *oldest = set;

    for (struct holder *place = set; place < set + MEMORY_WAYS; place++) {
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
    char path[PATH_SIZE];
    bool found = false;

    snprintf(path, sizeof path, "/proc/%u/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint32_t inode = is_number(entry->d_name) ? holders_socket_at(dirfd(folder), entry->d_name) : 0;
        if (!inode)
            continue;
        struct holder *place = place_of(holders, inode);
        /* init keeps a copy of each listener that it has passed to a service. */
        if (pid != 1 || place->inode != inode || !place->pid || inode == wanted->inode)
            *place = (struct holder){inode, pid, number_of(entry->d_name)};
        if (inode == wanted->inode) {
            *wanted = *place;
            found = true;
        }
    }
    closedir(folder);
    return found;
}

static bool search_memory(struct holders *holders, struct holder *wanted)
{
    const struct holder *place = place_of(holders, wanted->inode);

    if (place->inode == wanted->inode && (place->pid ? holds(place) : place->descriptor >= MAX_VAIN_SEARCHES)) {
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
    char path[PATH_SIZE];
    char text[512];

    snprintf(path, sizeof path, "/proc/%u/status", pid);
    read_text(path, text, sizeof text);
    const char *line = strstr(text, "\nTgid:");
    return line && number_of(line + strlen("\nTgid:")) == pid;
}

static bool scan_recent(struct holders *holders, size_t index, struct holder *wanted)
{
    return holders->recent[index].pid > 1 && scan(holders, holders->recent[index].pid, wanted);
}

static bool search_recent(struct holders *holders, struct holder *wanted)
{
    /* A process that has only just started is the likeliest to be gone in a moment. */
    for (uint32_t newest = read_newest_pid(), pid = newest; pid > 1 && newest - pid < NEWEST_PIDS; pid--) {
        if (is_process(pid) && scan(holders, pid, wanted))
            return true;
    }
    for (size_t index = BUSIEST_HOLDERS; index < RECENT_HOLDERS; index++) {
        if (scan_recent(holders, index, wanted))
            return true;
    }
    return false;
}

static bool search_busiest(struct holders *holders, struct holder *wanted)
{
    for (size_t index = 0; index < BUSIEST_HOLDERS; index++) {
        if (scan_recent(holders, index, wanted))
            return true;
    }
    return false;
}

static bool scan_if(struct holders *holders, uint32_t pid, uint32_t netns, bool inside, struct holder *wanted)
{
    return (pid != 1 && netns_of_process(pid) == netns) == inside && scan(holders, pid, wanted);
}

/* Goes outwards from the last holder's pid, since processes that were started together tend to call together. */
static bool search_processes(struct holders *holders, uint32_t netns, bool inside, struct holder *wanted)
{
    const uint32_t *pids = holders->pids;
    size_t count = holders_list_processes(holders->pids, ARRAY_LENGTH(holders->pids));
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
    if (depth == SEARCH_MEMORY)
        found = search_memory(holders, holder);
    else if (depth == SEARCH_BUSIEST)
        found = search_busiest(holders, holder);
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
        elder.pid = holders_parent(pid);
        if (elder.pid <= 1 || !holds(&elder))
            break;
        pid = elder.pid;
    }
    return pid;
}

/* Children are listed from the first to the last. inetd and its kin pass a socket as standard input. */
static bool pass_to_child(struct holder *holder)
{
    char path[PATH_SIZE];
    char text[4 * KIB];

    snprintf(path, sizeof path, "/proc/%u/task/%u/children", holder->pid, holder->pid);
    read_text(path, text, sizeof text);
    char *end = strrchr(text, ' ');
    for (int tried = 0; end && tried < MAX_CHILDREN; tried++) {
        *end = '\0';
        end = strrchr(text, ' ');
        struct holder child = {holder->inode, number_of(end ? end + 1 : text), holder->descriptor};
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
