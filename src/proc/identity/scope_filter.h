#ifndef TALKMAP_PROC_IDENTITY_SCOPE_FILTER_H
#define TALKMAP_PROC_IDENTITY_SCOPE_FILTER_H

#include "base/error.h"
#include "talkmap/scope.h"

/* Tests through /proc whether a process is in a scope. */
struct scope_filter {
    struct scope scope;
    char *cgroups[SCOPE_MAX_VALUES];       /* as /proc/PID/cgroup spells them */
    uint32_t namespaces[SCOPE_MAX_VALUES]; /* inodes; 0 for one that can't be opened */
    uint64_t births[SCOPE_MAX_VALUES];     /* of the pids, since a later process may get one of them */
};

/* Destroy it whatever the result. */
bool scope_filter_init(struct scope_filter *filter, const struct scope *scope, struct error *error);
/* Accepts a zeroed one. */
void scope_filter_destroy(struct scope_filter *filter);

/* Each tests one kind of value. False if the scope has none of that kind, the process is gone or /proc refuses. */
bool scope_filter_has_cgroup_of(const struct scope_filter *filter, uint32_t pid);
bool scope_filter_has_netns_of(const struct scope_filter *filter, uint32_t pid);
/* A process counts as its own ancestor. */
bool scope_filter_has_ancestor_of(const struct scope_filter *filter, uint32_t pid);

#endif
