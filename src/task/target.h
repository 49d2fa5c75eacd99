#ifndef TALKMAP_TASK_TARGET_H
#define TALKMAP_TASK_TARGET_H

#include "base/error.h"
#include "talkmap/sample.h"
#include "talkmap/snapshot.h"

#define TARGET_NAME_SIZE 256

struct store;

/* What a task is narrowed to, at either end of a call: a service, a process, or, if zeroed, nothing. */
struct target {
    char service[TARGET_NAME_SIZE];
    uint32_t pid;
    uint64_t pid_birth; /* in ticks since boot, to tell a reused pid; 0 where it is not known */
};

/* Fails with the cause if there is no such process now. The first call notes `pid_birth`. It may read all of /proc. */
bool target_find(struct target *target, struct store *store, struct error *error);

bool target_has_call(const struct target *target, const struct call_site *site);

/* The edges of `step` that touch the target's node, with their nodes. The result borrows from `step`, and the caller
 * frees it first. NULL if memory ran out. */
struct snapshot *target_narrow(const struct target *target, const struct snapshot *step);

#endif
