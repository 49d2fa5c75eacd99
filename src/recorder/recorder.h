#ifndef TALKMAP_RECORDER_RECORDER_H
#define TALKMAP_RECORDER_RECORDER_H

#include "recorder/stack_log.h"
#include "talkmap/profiler.h"

/* Takes stacks from some processes, with all their threads, those that start later too. It never looks at another
 * process. Several may run at once, each used by one thread, which must not be the one that captures. */
struct recorder;
struct symbol_cache;

#define RECORDER_MAX_PROCESSES 256

/* One who wants only some threads' stacks at some times, from a recording of wall time. */
struct recorder_follower {
    /* Called ten times a second. False ends the recording. */
    bool (*on_tick)(void *listener, struct recorder *recorder);
    /* The recording has ended. Its profile has facts, and gets no stacks but those that this adds. */
    void (*on_end)(void *listener, struct recorder *recorder, struct profile *profile);
    void *listener; /* NULL if there is none */
};

struct recorder_options {
    enum profile_kind kind;
    uint32_t frequency; /* on-CPU and wall time; 0 for the default */
    const uint32_t *pids;
    size_t pid_count;
    struct symbol_cache *symbols; /* outlives the recorder; NULL for one of its own */
    struct recorder_follower follower;
};

/* It is recording on return. Fails, with the cause, if none of the processes can be profiled. */
struct recorder *recorder_open(const struct recorder_options *options, struct error *error);

/* Records until `duration_ns` after the opening, until every process has exited, or until `stop`, a descriptor
 * or -1, is readable. Then it ends the recording and frees the recorder. The caller frees the profile. */
struct profile *recorder_run(struct recorder *recorder, uint64_t duration_ns, int stop, struct error *error);

/* For a follower's functions. Its times are since the epoch. */
bool recorder_has_process(struct recorder *recorder, uint32_t pid);
/* Whether all that happened until then has been read. */
bool recorder_has_reached(const struct recorder *recorder, uint64_t time_ns);
/* As `stack_log_cut`. It changes `ranges`. */
struct excerpt recorder_cut(struct recorder *recorder, uint32_t tid, struct time_range *ranges, size_t count);
/* Only for `on_end`, since reading symbols takes long. */
void recorder_name_excerpt(struct recorder *recorder, uint32_t pid, const struct excerpt *excerpt,
                           struct profile *profile);

/* What this process may profile beyond the user-space CPU time of its own user's processes. */
struct recorder_reach {
    bool only_on_cpu; /* the kernel is old */
    bool kernel;      /* kernel frames, and off-CPU profiles at all */
    bool other_users;
    bool sleepers; /* the kernel stack of a thread that blocked before the start */
};

/* False, with the cause, if it can profile nothing. It records nothing. */
bool recorder_check(struct recorder_reach *reach, struct error *error);

#endif
