#ifndef TALKMAP_CAPTURE_KERNEL_SCOPE_H
#define TALKMAP_CAPTURE_KERNEL_SCOPE_H

#include "base/error.h"
#include "records.h"
#include "talkmap/counters.h"
#include "talkmap/scope.h"

/* The cgroups that packet programs attach to. None lies within another, or a packet would be seen twice. */
struct attach_points {
    int descriptors[SCOPE_MAX_VALUES];
    size_t count;
    bool container_only; /* the machine's root was wanted and can't be reached */
};

/* Puts a scope in the kernel's terms, and opens its cgroups or the machine's root. Notes `other_cgroups` as unseen
 * if only a container's root can be reached, and `other_pids` if the scan can't reach all that is watched.
 * Close `points` whether or not it succeeds. */
bool kernel_scope_resolve(const struct scope *scope, struct settings *settings, struct attach_points *points,
                          struct counters *counters, struct error *error);
void attach_points_close(struct attach_points *points);

#endif
