#ifndef TALKMAP_TASK_COMMON_KIND_H
#define TALKMAP_TASK_COMMON_KIND_H

#include "task/common/context.h"
#include "task/common/task.h"

#define TASK_KIND_MAX_KEYS 8

struct config_node;

/* What carries out tasks. Kinds with one runner share its cap. Every function but `check` has the tasks' lock. A runner
 * changes the state of its tasks, stores them and signals `changed`. */
struct task_runner {
    const char *plural;       /* its tasks, in an error */
    const char *file_failure; /* why they fail if a capture file is served */
    size_t max_active;        /* running or scheduled. Policies may fill half, so an operator always has room */
    unsigned timeout_seconds; /* how long a client waits for one to begin or end */
    bool runs_until_stopped;  /* if it has no duration */
    bool has_topology;
    bool has_profile;

    /* Whether a posted task could start: its target exists, say. It may read all of /proc. It fills `warning` if
     * the task could, but might find nothing. */
    bool (*check)(const struct tasks_options *options, struct task *task, struct error *warning, struct error *error);
    /* Whether a task that an earlier daemon left active can be started again. */
    bool (*can_resume)(const struct tasks_options *options, struct task *task, uint64_t now_ns, struct error *error);
    /* Keeps what there is of one that can't, and returns when it ended. */
    uint64_t (*salvage)(const struct tasks_options *options, const struct task *task, uint64_t now_ns);
    /* Sets `task->work`. The task is to begin at its start, or at once if that has passed. */
    bool (*start)(struct tasks *tasks, struct task *task, uint64_t now_ns, struct error *error);

    /* These are called only while there is `task->work`. */

    /* Brings the task up to date, and clears `work` once the runner is finished with it. */
    void (*update)(struct tasks *tasks, struct task *task);
    void (*stop)(struct tasks *tasks, struct task *task);
    /* The daemon is stopping: finish soon. A task that is left active resumes with the next daemon. */
    void (*interrupt)(struct tasks *tasks, struct task *task);
};

/* A line of talkmap/task_kinds.def names one of these. */
struct task_kind {
    const struct task_runner *runner;
    const char *keys[TASK_KIND_MAX_KEYS]; /* that its requests may have, beside those of every kind */
    /* Reads those keys, after the common ones, and checks the request as a whole. May be NULL. */
    bool (*read)(struct task *task, const struct config_node *request, struct error *error);
};

#define TASK_KIND(type, kind, samples_calls, for_policies) extern const struct task_kind kind;
#include "talkmap/task_kinds.def"
#undef TASK_KIND

#endif
