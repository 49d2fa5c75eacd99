#ifndef TALKMAP_TASK_RECORDING_RECORDING_H
#define TALKMAP_TASK_RECORDING_RECORDING_H

#include "recorder/recorder.h"
#include "task/common/kind.h"

/* Runs every task that takes profiles. A kind's `read` fills in `kinds` and `kind_count`, and `profiler` if only one
 * will do. `event` and `url` are read for it, if they are among its keys. */
extern const struct task_runner RECORDING_RUNNER;

/* For `read`: the task has a target and no rules, and a duration of at most `longest_ns`. With 0 it is a snapshot, and
 * must have none. */
bool recording_check_request(const struct task *task, const struct config_node *root, uint64_t longest_ns,
                             struct error *error);

struct recording_targets {
    uint32_t pids[RECORDER_MAX_PROCESSES];
    size_t count;
    size_t left_out;
};

/* The first call notes `pid_birth`. It may read all of /proc, so call it without the tasks' lock. */
bool recording_find_targets(const struct tasks_options *options, struct target *target, struct recording_targets *found,
                            struct error *error);
/* It points into all three arguments. */
struct profile_request recording_make_request(const struct tasks_options *options, const struct task *task,
                                              const struct recording_targets *targets);

#endif
