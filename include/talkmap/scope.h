#ifndef TALKMAP_SCOPE_H
#define TALKMAP_SCOPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SCOPE_MAX_VALUES 16
#define SCOPE_MAX_PORT_RANGES 128

struct port_range {
    uint16_t first;
    uint16_t last; /* included */
};

/* What may be watched. Each kind that has values must hold, for any one of them. All empty: the whole machine.
 * `pids` (with their descendants) and `ports` match either end of a conversation. The paths are borrowed. */
struct scope {
    const char *netns_paths[SCOPE_MAX_VALUES];
    size_t netns_count;
    const char *cgroup_paths[SCOPE_MAX_VALUES];
    size_t cgroup_count;
    uint32_t pids[SCOPE_MAX_VALUES];
    size_t pid_count;
    struct port_range ports[SCOPE_MAX_PORT_RANGES];
    size_t port_count;
};

static inline bool scope_names_port(const struct scope *scope, uint16_t port)
{
    for (size_t index = 0; index < scope->port_count; index++) {
        if (port >= scope->ports[index].first && port <= scope->ports[index].last)
            return true;
    }
    return false;
}

#endif
