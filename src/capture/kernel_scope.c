#include "capture/kernel_scope.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/macros.h"
#include "proc/procfs/cgroups.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/procfs.h"

#define ROOT_CGROUP_ID 1

_Static_assert(SCOPE_MAX_VALUES == SETTINGS_MAX_VALUES, "the kernel's scope must hold the whole of the user's");

/* A cgroup's id is its folder's inode. Gives -1 for anything but a cgroup v2 folder. */
static int open_cgroup(int base, const char *path, __u64 *id)
{
    struct statfs filesystem;
    struct stat status;
    int descriptor = openat(base, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (descriptor < 0)
        return -1;
    if (fstatfs(descriptor, &filesystem) || filesystem.f_type != CGROUP2_SUPER_MAGIC || fstat(descriptor, &status)) {
        close(descriptor);
        return -1;
    }
    *id = status.st_ino;
    return descriptor;
}

static bool has_ancestor_in(int descriptor, __u64 id, const struct settings *settings)
{
    __u64 parent_id = 0;
    int parent = open_cgroup(descriptor, "..", &parent_id);
    bool found = false;

    while (parent >= 0 && parent_id != id && !found) {
        for (size_t index = 0; index < settings->cgroup_count; index++)
            found |= settings->cgroups[index] == parent_id;
        id = parent_id;
        int next = open_cgroup(parent, "..", &parent_id);
        close(parent);
        parent = next;
    }
    if (parent >= 0)
        close(parent);
    return found;
}

static bool open_named_cgroups(const struct scope *scope, struct settings *settings, struct attach_points *points,
                               struct error *error)
{
    for (size_t index = 0; index < scope->cgroup_count; index++) {
        __u64 id = 0;
        int descriptor = open_cgroup(AT_FDCWD, scope->cgroup_paths[index], &id);
        if (descriptor < 0)
            return error_set(error, "%s is not a cgroup v2 folder", scope->cgroup_paths[index]);
        size_t same = 0;
        while (same < points->count && settings->cgroups[same] != id)
            same++;
        if (same < points->count) {
            close(descriptor);
            continue;
        }
        points->descriptors[points->count++] = descriptor;
        settings->cgroups[settings->cgroup_count++] = id;
    }
    size_t kept = 0;
    for (size_t index = 0; index < points->count; index++) {
        if (has_ancestor_in(points->descriptors[index], settings->cgroups[index], settings))
            close(points->descriptors[index]);
        else
            points->descriptors[kept++] = points->descriptors[index];
    }
    points->count = kept;
    return true;
}

struct root_search {
    int descriptor; /* of the outermost cgroup so far, or -1 */
    __u64 id;
};

/* Ids grow as cgroups are made, so the lowest is the outermost. */
static void consider_root(void *taker, const char *folder, const char *cgroup)
{
    struct root_search *best = taker;
    __u64 id = 0;
    int descriptor = open_cgroup(AT_FDCWD, folder, &id);

    (void)cgroup;
    if (descriptor < 0)
        return;
    if (best->descriptor >= 0 && id >= best->id) {
        close(descriptor);
        return;
    }
    if (best->descriptor >= 0)
        close(best->descriptor);
    *best = (struct root_search){descriptor, id};
}

static bool open_root_cgroup(struct settings *settings, struct attach_points *points, struct counters *counters,
                             struct error *error)
{
    /* A container that shares the machine's pids can reach the machine's mounts through process 1. */
    static const char *const host_mounts[] = {"root/sys/fs/cgroup", "root/sys/fs/cgroup/unified"};
    struct root_search root = {.descriptor = -1};

    cgroups_list_mounts(consider_root, &root);
    for (size_t index = 0; index < ARRAY_LENGTH(host_mounts) && root.id != ROOT_CGROUP_ID; index++)
        consider_root(&root, procfs_path(1, host_mounts[index]).text, NULL);
    if (root.descriptor < 0)
        return error_set(error, "cgroup v2 is not mounted (mount -t cgroup2 none /sys/fs/cgroup/unified)");
    points->descriptors[points->count++] = root.descriptor;
    if (root.id != ROOT_CGROUP_ID) {
        settings->cgroups[settings->cgroup_count++] = root.id;
        counters_note_unseen(counters, "other_cgroups");
        points->container_only = true;
    } else if (settings->pid_namespace != FIRST_PID_NAMESPACE && !settings->pid_count) {
        counters_note_unseen(counters, "other_pids");
    }
    return true;
}

static bool read_namespace(const char *path, __u32 *inode, struct error *error)
{
    struct stat status;

    if (stat(path, &status))
        return error_set(error, "%s: %m", path);
    *inode = (__u32)status.st_ino;
    return true;
}

bool kernel_scope_resolve(const struct scope *scope, struct settings *settings, struct attach_points *points,
                          struct counters *counters, struct error *error)
{
    points->count = 0;
    settings->namespace_count = (__u32)scope->netns_count;
    settings->pid_count = (__u32)scope->pid_count;
    settings->port_count = (__u32)scope->port_count;
    memcpy(settings->pids, scope->pids, sizeof settings->pids);
    for (const struct port_range *range = scope->ports; range < scope->ports + scope->port_count; range++) {
        for (unsigned port = range->first; port <= range->last; port++)
            settings->ports[port / 64] |= UINT64_C(1) << port % 64;
    }
    for (size_t index = 0; index < scope->netns_count; index++) {
        if (!read_namespace(scope->netns_paths[index], &settings->namespaces[index], error))
            return false;
    }
    if (!read_namespace(procfs_path(PROCFS_MACHINE, "self/ns/pid").text, &settings->pid_namespace, error))
        return false;
    return scope->cgroup_count ? open_named_cgroups(scope, settings, points, error)
                               : open_root_cgroup(settings, points, counters, error);
}

void attach_points_close(struct attach_points *points)
{
    while (points->count)
        close(points->descriptors[--points->count]);
}
