#ifndef TALKMAP_RECORDER_TARGET_H
#define TALKMAP_RECORDER_TARGET_H

#include "base/macros.h"
#include "profile/profile.h"
#include "recorder/perf/probes.h"
#include "recorder/perf/records.h"

/* What /proc says of a target and its threads. Nothing here stops or signals one. */

/* A pidfd, or -1 with the reason why the pid can't be profiled. */
int target_open(uint32_t pid, struct error *error);

/* Whether its mappings may be read, without which its frames would have no names. */
bool target_check_readable(uint32_t pid, struct error *error);

/* Sets `error` to why the kernel gave `cause`, an errno, for an event on the process. */
void target_explain(uint32_t pid, int cause, struct error *error);

/* Whether this process may take stacks of this kind, and if only their user part. */
bool target_check_access(enum profile_kind kind, bool *user_only, struct error *error);

struct blocked_thread {
    struct raw_stack stack; /* points into the rest */
    char kernel_names[8 * KIB];
    uint64_t bytes[256 * KIB / sizeof(uint64_t)];
};

/* Reads the stack of a thread where it waits. False if it is not blocked, or moved meanwhile. */
bool target_read_blocked(uint32_t pid, uint32_t tid, struct blocks_bpf *probes, struct blocked_thread *thread);

#endif
