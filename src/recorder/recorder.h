#ifndef TALKMAP_RECORDER_RECORDER_H
#define TALKMAP_RECORDER_RECORDER_H

#include "talkmap/profiler.h"

/* Takes stacks from some processes, with all their threads, those that start later too. It never looks at another
 * process. Several may run at once, each used by one thread, which must not be the one that captures. */
struct recorder;
struct symbol_cache;

#define RECORDER_MAX_PROCESSES 256

struct recorder_options {
    enum profile_kind kind;
    uint32_t frequency; /* on-CPU and wall time; 0 for the default */
    const uint32_t *pids;
    size_t pid_count;
    struct symbol_cache *symbols; /* outlives the recorder; NULL for one of its own */
};

/* It is recording on return. Fails, with the cause, if none of the processes can be profiled. */
struct recorder *recorder_open(const struct recorder_options *options, struct error *error);

/* Records until `duration_ns` after the opening, until every process has exited, or until `stop`, a descriptor
 * or -1, is readable. Then it ends the recording and frees the recorder. The caller frees the profile. */
struct profile *recorder_run(struct recorder *recorder, uint64_t duration_ns, int stop, struct error *error);

/* What this process may profile beyond the user-space CPU time of its own user's processes. */
struct recorder_reach {
    bool kernel; /* kernel frames, and off-CPU profiles at all */
    bool other_users;
    bool sleepers; /* the kernel stack of a thread that blocked before the start */
};

/* False, with the cause, if it can profile nothing. It records nothing. */
bool recorder_check(struct recorder_reach *reach, struct error *error);

#endif
