#ifndef TALKMAP_PROC_PROCFS_CGROUPS_H
#define TALKMAP_PROC_PROCFS_CGROUPS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Cgroup v2, as /proc shows it. A cgroup is named by its path in the hierarchy, which differs from its folder. */

/* Passes each mount to `take`: its folder, and the cgroup that it shows there. */
void cgroups_list_mounts(void (*take)(void *taker, const char *folder, const char *cgroup), void *taker);
/* The folder of the first one. False if cgroup v2 is not mounted. */
bool cgroups_find_mount(char folder[PATH_MAX]);

/* Allocates the result. NULL if the folder is on no cgroup v2 mount. */
char *cgroup_of_folder(const char *folder);

/* Whether a process is in or below one of `count` cgroups. */
bool cgroups_hold_process(char *const *cgroups, size_t count, uint32_t pid);

#endif
