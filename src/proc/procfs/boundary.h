#ifndef TALKMAP_PROC_PROCFS_BOUNDARY_H
#define TALKMAP_PROC_PROCFS_BOUNDARY_H

#include "base/error.h"
#include "talkmap/scope.h"

/* A scope in the terms of /proc, to test processes against. */
struct boundary {
    struct scope scope;
    char *cgroups[SCOPE_MAX_VALUES];       /* as /proc/PID/cgroup spells them */
    uint32_t namespaces[SCOPE_MAX_VALUES]; /* inodes; 0 for one that can't be opened */
    uint64_t births[SCOPE_MAX_VALUES];     /* of the pids, since a later process may get one of them */
};

/* Destroy it whatever the result. */
bool boundary_init(struct boundary *boundary, const struct scope *scope, struct error *error);
/* Accepts a zeroed one. */
void boundary_destroy(struct boundary *boundary);

/* Each tests one kind of value. False if the scope has none of that kind, the process is gone or /proc refuses. */
bool boundary_has_cgroup_of(const struct boundary *boundary, uint32_t pid);
bool boundary_has_netns_of(const struct boundary *boundary, uint32_t pid);
/* A process counts as its own ancestor. */
bool boundary_has_ancestor_of(const struct boundary *boundary, uint32_t pid);
/* At either end of one of its sockets. It reads the namespace's socket tables, which takes milliseconds. */
bool boundary_has_port_of(const struct boundary *boundary, uint32_t pid);

#endif
