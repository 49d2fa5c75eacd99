#include "proc/identity/scope_filter.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "proc/procfs/cgroups.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/stat.h"

#define MAX_ANCESTORS 256

bool scope_filter_init(struct scope_filter *filter, const struct scope *scope, struct error *error)
{
    *filter = (struct scope_filter){.scope = *scope};
    for (size_t index = 0; index < scope->cgroup_count; index++) {
        filter->cgroups[index] = cgroup_of_folder(scope->cgroup_paths[index]);
        if (!filter->cgroups[index])
            return error_set(error, "--cgroup %s: not on any cgroup v2 mount that /proc lists",
                             scope->cgroup_paths[index]);
    }
    for (size_t index = 0; index < scope->netns_count; index++) {
        struct stat status;
        if (!stat(scope->netns_paths[index], &status))
            filter->namespaces[index] = (uint32_t)status.st_ino;
    }
    for (size_t index = 0; index < scope->pid_count; index++) {
        struct process_stat root;
        if (process_stat_read(scope->pids[index], &root))
            filter->births[index] = root.birth;
    }
    return true;
}

void scope_filter_destroy(struct scope_filter *filter)
{
    for (size_t index = 0; index < SCOPE_MAX_VALUES; index++)
        free(filter->cgroups[index]);
}

bool scope_filter_has_cgroup_of(const struct scope_filter *filter, uint32_t pid)
{
    return cgroups_hold_process(filter->cgroups, filter->scope.cgroup_count, pid);
}

bool scope_filter_has_netns_of(const struct scope_filter *filter, uint32_t pid)
{
    uint32_t netns = netns_of_process(pid);

    for (size_t index = 0; netns && index < filter->scope.netns_count; index++) {
        if (filter->namespaces[index] == netns)
            return true;
    }
    return false;
}

static bool is_root(const struct scope_filter *filter, uint32_t pid)
{
    struct process_stat root;

    for (size_t index = 0; index < filter->scope.pid_count; index++) {
        if (filter->scope.pids[index] == pid)
            return !process_stat_read(pid, &root) || root.birth == filter->births[index];
    }
    return false;
}

bool scope_filter_has_ancestor_of(const struct scope_filter *filter, uint32_t pid)
{
    for (int step = 0; pid && step < MAX_ANCESTORS; step++, pid = process_parent(pid)) {
        if (is_root(filter, pid))
            return true;
    }
    return false;
}
