#include "proc/procfs/boundary.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "proc/procfs/holders.h"
#include "proc/procfs/netns.h"
#include "proc/procfs/stat.h"

#define MAX_ANCESTORS 256
#define MAX_SOCKETS 256 /* of one process: a server opens its listeners first */

/* What follows `folder` in `path`: empty or beginning with a slash. NULL if `path` is not in or below it. */
static const char *path_below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") ? strlen(folder) : 0;

    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/') ? path + length : NULL;
}

/* A mount may show only a part of the hierarchy, so its root goes in front of the rest of the path. */
static char *cgroup_of_folder(const char *folder)
{
    char *path = realpath(folder, NULL);
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    char *line = NULL;
    char *cgroup = NULL;
    size_t size = 0;

    while (path && mounts && getline(&line, &size, mounts) > 0) {
        char *fields[5];
        char *rest = NULL;

        if (!strstr(line, " - cgroup2 "))
            continue;
        for (size_t index = 0; index < ARRAY_LENGTH(fields); index++)
            fields[index] = strtok_r(index ? NULL : line, " ", &rest);
        const char *below = fields[4] ? path_below(path, fields[4]) : NULL;
        if (!below)
            continue;
        free(cgroup);
        if (asprintf(&cgroup, "%s%s", strcmp(fields[3], "/") ? fields[3] : "", below) < 0)
            cgroup = NULL;
    }
    if (mounts)
        fclose(mounts);
    free(line);
    free(path);
    return cgroup;
}

bool boundary_init(struct boundary *boundary, const struct scope *scope, struct error *error)
{
    *boundary = (struct boundary){.scope = *scope};
    for (size_t index = 0; index < scope->cgroup_count; index++) {
        boundary->cgroups[index] = cgroup_of_folder(scope->cgroup_paths[index]);
        if (!boundary->cgroups[index])
            return error_set(error, "--cgroup %s: not on any cgroup v2 mount that /proc lists",
                             scope->cgroup_paths[index]);
    }
    for (size_t index = 0; index < scope->netns_count; index++) {
        struct stat status;
        if (!stat(scope->netns_paths[index], &status))
            boundary->namespaces[index] = (uint32_t)status.st_ino;
    }
    for (size_t index = 0; index < scope->pid_count; index++) {
        struct process_stat root;
        if (process_stat_read(scope->pids[index], &root))
            boundary->births[index] = root.birth;
    }
    return true;
}

void boundary_destroy(struct boundary *boundary)
{
    for (size_t index = 0; index < SCOPE_MAX_VALUES; index++)
        free(boundary->cgroups[index]);
}

bool boundary_has_cgroup_of(const struct boundary *boundary, uint32_t pid)
{
    char path[40];
    char *line = NULL;
    size_t size = 0;
    bool inside = false;

    snprintf(path, sizeof path, "/proc/%u/cgroup", pid);
    FILE *listing = fopen(path, "re");
    if (!listing)
        return false;
    while (getline(&line, &size, listing) > 0) {
        line[strcspn(line, "\n")] = '\0';
        for (size_t index = 0; !strncmp(line, "0::", 3) && index < boundary->scope.cgroup_count; index++)
            inside |= path_below(line + 3, boundary->cgroups[index]) != NULL;
    }
    free(line);
    fclose(listing);
    return inside;
}

bool boundary_has_netns_of(const struct boundary *boundary, uint32_t pid)
{
    uint32_t netns = netns_of_process(pid);

    for (size_t index = 0; netns && index < boundary->scope.netns_count; index++) {
        if (boundary->namespaces[index] == netns)
            return true;
    }
    return false;
}

static bool is_root(const struct boundary *boundary, uint32_t pid)
{
    struct process_stat root;

    for (size_t index = 0; index < boundary->scope.pid_count; index++) {
        if (boundary->scope.pids[index] == pid)
            return !process_stat_read(pid, &root) || root.birth == boundary->births[index];
    }
    return false;
}

bool boundary_has_ancestor_of(const struct boundary *boundary, uint32_t pid)
{
    for (int step = 0; pid && step < MAX_ANCESTORS; step++, pid = holders_parent(pid)) {
        if (is_root(boundary, pid))
            return true;
    }
    return false;
}

static size_t list_sockets(uint32_t pid, unsigned long inodes[MAX_SOCKETS])
{
    char path[40];
    size_t count = 0;

    snprintf(path, sizeof path, "/proc/%u/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    for (const struct dirent *entry; count < MAX_SOCKETS && (entry = readdir(folder));) {
        uint32_t inode = holders_socket_at(dirfd(folder), entry->d_name);
        if (inode)
            inodes[count++] = inode;
    }
    closedir(folder);
    return count;
}

/* A line reads `0: 0100007F:1F90 00000000:0000 0A ...`, and its tenth field is the inode. Gives 0 for other ports. */
static unsigned long inode_with_port(const struct scope *scope, char *line)
{
    char *fields[10];
    char *rest = NULL;
    bool wanted = false;

    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++) {
        if (!(fields[index] = strtok_r(index ? NULL : line, " ", &rest)))
            return 0;
    }
    for (size_t end = 1; end <= 2; end++) {
        const char *port = strchr(fields[end], ':');
        for (size_t index = 0; port && index < scope->port_count; index++)
            wanted |= strtoul(port + 1, NULL, 16) == scope->ports[index];
    }
    return wanted ? strtoul(fields[9], NULL, 10) : 0;
}

bool boundary_has_port_of(const struct boundary *boundary, uint32_t pid)
{
    static const char *const tables[] = {"tcp", "tcp6", "udp", "udp6"};
    unsigned long inodes[MAX_SOCKETS];
    size_t count = list_sockets(pid, inodes);
    bool found = false;

    for (size_t table = 0; count && !found && table < ARRAY_LENGTH(tables); table++) {
        char line[256];

        snprintf(line, sizeof line, "/proc/%u/net/%s", pid, tables[table]);
        FILE *stream = fopen(line, "re");
        while (stream && !found && fgets(line, sizeof line, stream)) {
            unsigned long inode = inode_with_port(&boundary->scope, line);
            for (size_t index = 0; inode && index < count; index++)
                found |= inodes[index] == inode;
        }
        if (stream)
            fclose(stream);
    }
    return found;
}
