#ifndef TALKMAP_TASK_COMMON_TARGET_H
#define TALKMAP_TASK_COMMON_TARGET_H

#include "base/error.h"
#include "graph/merge.h"

#define TARGET_NAME_SIZE NODE_FILTER_NAME_SIZE
#define TARGET_MAX_PID 4194304 /* the kernel's PID_MAX_LIMIT */

struct store;

/* What a task is narrowed to, at either end of a call: a service, a process, or, if zeroed, nothing. */
struct target {
    char service[TARGET_NAME_SIZE];
    uint32_t pid;
    uint64_t pid_birth; /* in ticks since boot, to tell a reused pid; 0 where it is not known */
};

/* Fails with the cause if there is no such process now. The first call notes `pid_birth`. It may read all of /proc. */
bool target_find(struct target *target, struct store *store, struct error *error);

#endif
