#include "task/common/target.h"

#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "proc/identity/process.h"
#include "proc/procfs/procfs.h"
#include "proc/procfs/stat.h"
#include "store/store.h"

#define RECENT_NS (300 * SECOND_NS)

static bool is_alive(uint32_t pid)
{
    return pid && (!kill((pid_t)pid, 0) || errno == EPERM);
}

static bool find_pid(struct target *target, struct error *error)
{
    struct process_stat stat;
    uint64_t birth = process_stat_read(target->pid, &stat) ? stat.birth : 0;

    if (!is_alive(target->pid) || (target->pid_birth && birth != target->pid_birth))
        return error_set(error, "no such process: pid %u is not running", target->pid);
    target->pid_birth = birth;
    return true;
}

static bool is_in_proc(const char *service)
{
    struct process_namer *namer = process_namer_create();
    struct procfs_listing processes = procfs_listing_open(PROCFS_MACHINE, "");
    bool found = false;

    while (namer && !found && procfs_listing_next(&processes)) {
        struct process *process = process_read(namer, processes.number);
        found = process && (!strcmp(process->name, service) || !strcmp(process->service, service));
        process_release(process);
    }
    procfs_listing_close(&processes);
    process_namer_destroy(namer);
    return found;
}

/* Without CAP_SYS_PTRACE, /proc hides parts of a name that the probes can see. */
static bool is_on_map(const char *service, struct store *store)
{
    uint64_t latest_ns = store_status(store).latest_ns;
    struct error ignored;
    struct snapshot *map = store_read_topology(store, time_between(RECENT_NS, latest_ns), latest_ns, &ignored);
    bool found = false;

    for (size_t index = 0; map && !found && index < map->node_count; index++) {
        const struct snapshot_node *node = &map->nodes[index];
        bool named = !strcmp(node->name, service) || !strcmp(node->service, service);
        /* An address counts only under a name from --names. */
        found = named && node->kind == NODE_ADDRESS && strcmp(node->name, service) != 0;
        for (size_t at = 0; named && !found && at < node->pid_count; at++)
            found = is_alive(node->pids[at]);
    }
    snapshot_destroy(map);
    return found;
}

bool target_find(struct target *target, struct store *store, struct error *error)
{
    char shown[TARGET_NAME_SIZE];

    if (target->pid)
        return find_pid(target, error);
    if (!*target->service || is_in_proc(target->service) || is_on_map(target->service, store))
        return true;
    return error_set(error, "no such process: none is named '%s'",
                     text_printable(slice_of(target->service), shown, sizeof shown));
}
