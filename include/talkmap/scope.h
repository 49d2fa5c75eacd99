#ifndef TALKMAP_SCOPE_H
#define TALKMAP_SCOPE_H

#include <stddef.h>
#include <stdint.h>

#define SCOPE_MAX_VALUES 16

/* What may be watched. Each kind that has values must hold, for any one of them. All empty: the whole machine.
 * `pids` (with their descendants) and `ports` match either end of a conversation. The paths are borrowed. */
struct scope {
    const char *netns_paths[SCOPE_MAX_VALUES];
    size_t netns_count;
    const char *cgroup_paths[SCOPE_MAX_VALUES];
    size_t cgroup_count;
    uint32_t pids[SCOPE_MAX_VALUES];
    size_t pid_count;
    uint16_t ports[SCOPE_MAX_VALUES];
    size_t port_count;
};

#endif
