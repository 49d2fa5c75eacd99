#ifndef TALKMAP_POLICY_SET_H
#define TALKMAP_POLICY_SET_H

#include <pthread.h>
#include <semaphore.h>

#include "base/table.h"
#include "policy/entry.h"

/* Private to this folder: what policies.c keeps and evaluate.c works on. */
struct policies {
    struct policies_options options;
    struct policy_reader reader; /* zeroed if a file is served */
    struct requests *requests;

    atomic_size_t entry_count;   /* changed under the lock */
    _Atomic uint64_t second;     /* the last that has ended, by the steps */
    _Atomic uint64_t unmeasured; /* past a cap, and not yet passed to the capture's counters */
    _Atomic uint64_t fired;
    _Atomic uint64_t skipped;
    atomic_bool stopping;
    sem_t work;
    pthread_t thread;
    bool has_thread;

    uint64_t evaluated_second; /* these two are for the policies' thread alone */
    struct table windows;

    pthread_mutex_t lock; /* for what follows. The capture thread never takes it, so /proc may be read under it */
    uint64_t last_serial;
    struct policy_entry entries[POLICIES_MAX_COUNT]; /* by service; they move as others come and go */
    struct roster_process processes[POLICIES_MAX_PROCESSES];
};

/* All need the lock. */

/* NULL if the service has no policy. */
struct policy_entry *policies_find(struct policies *policies, const char *service);
/* Fills `processes` with those that a policy watches, and returns how many there are, which may be more than fit. */
size_t policies_list_processes(struct policies *policies, const struct policy *policy, bool thorough);
bool policies_save(struct policies *policies, const struct policy_entry *entry);

#endif
