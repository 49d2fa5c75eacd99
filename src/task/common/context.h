#ifndef TALKMAP_TASK_COMMON_CONTEXT_H
#define TALKMAP_TASK_COMMON_CONTEXT_H

#include <pthread.h>

#include "base/list.h"
#include "store/store.h"

/* What all the daemon's tasks share. */

struct tasks_options {
    struct store *store;       /* the pointers outlive the tasks */
    struct schedule *schedule; /* NULL if a file is served: every task then fails, and says so */
    struct roster *roster;     /* NULL if `schedule` is */
    struct symbol_cache *symbols;
    const char *backend;
    uint64_t retention_ns;
    const char *async_profiler; /* the user's library, or NULL */
    bool policies_attach;       /* their tasks may attach to a JVM */
};

struct tasks_totals {
    size_t running;
    uint64_t stacks; /* of profiles, since the start */
    uint64_t lost_stacks;
    uint64_t cut_stacks;
    uint64_t failed_profiles;
};

/* Its members are for src/task alone. */
struct tasks {
    struct tasks_options options;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;   /* of all below, and of each task; the capture thread never takes it */
    pthread_cond_t changed; /* a task began, ended or was told to stop */
    struct list all;        /* oldest first */
    size_t count;
    struct tasks_totals totals;
    uint64_t closed_ns; /* when `tasks_close` was called, or 0 */
};

#endif
