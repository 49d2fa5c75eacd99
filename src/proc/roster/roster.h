#ifndef TALKMAP_PROC_ROSTER_ROSTER_H
#define TALKMAP_PROC_ROSTER_ROSTER_H

#include "base/error.h"
#include "proc/identity/name.h"
#include "talkmap/scope.h"
#include "talkmap/snapshot.h"
#include "talkmap/time.h"

/* The processes that are running and inside a scope. It reads /proc only when asked, and then only what may have
 * changed, so it is cheap to ask each second. For any thread; only `roster_add_step` is fit for the one that captures.
 *
 * A process is inside if it is in one of the namespaces, is in or below one of the cgroups, is or descends from one of
 * the pids, and, with ports, is on the map or holds a socket with one of them. Kernel threads and zombies never are. */
struct roster;

#define ROSTER_MAX_PROCESSES 32768
#define ROSTER_ON_MAP_NS (300 * SECOND_NS) /* how long a process stays on the map after its last step */

struct roster_process {
    uint32_t pid;
    uint32_t threads;
    uint64_t birth;       /* in ticks since boot, to tell a reused pid */
    uint64_t cpu_ns;      /* used by all its threads so far */
    uint64_t read_ns;     /* when that was read, on the monotonic clock */
    char name[NAME_SIZE]; /* these two are its node's; untrusted bytes */
    char service[NAME_SIZE];
};

/* Zeroed, it asks for every process in scope. */
struct roster_query {
    const char *name; /* only those of this name or service, on the map or not */
    bool on_map;      /* only those on the map, talkmap itself aside */
    /* Read all of /proc again, for a user's request. Without it a new process shows within a second or so, and an old
     * one that changes its program or enters the scope within a minute or so, or as soon as it is on the map.
     * One that leaves the scope may stay listed for some seconds, so ask `roster_find_pid` before a profile. */
    bool thorough;
};

/* `scope` is copied. */
struct roster *roster_create(const struct scope *scope, struct error *error);
/* Accepts NULL. */
void roster_destroy(struct roster *roster);

/* Notes who is on the map. It neither allocates nor waits for /proc. Accepts a NULL roster. */
void roster_add_step(struct roster *roster, const struct snapshot *step);

/* Stores up to `size` processes, by rising pid, and returns how many there are, which may be more. */
size_t roster_list(struct roster *roster, const struct roster_query *query, struct roster_process *processes,
                   size_t size);

/* Always reads afresh. The error says whether it is not running, is a thread, or is outside the scope. */
bool roster_find_pid(struct roster *roster, uint32_t pid, struct roster_process *process, struct error *error);

#endif
