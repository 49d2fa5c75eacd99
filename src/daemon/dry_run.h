#ifndef TALKMAP_DAEMON_DRY_RUN_H
#define TALKMAP_DAEMON_DRY_RUN_H

#include "base/error.h"
#include "talkmap/slice.h"

struct rules;
struct store;
struct task;

/* Reads a posted task and finds its process. `*task` starts NULL; the caller frees both, whatever the result. */
bool task_check(struct store *store, struct slice body, struct task **task, struct rules **rules, struct error *error);

/* Fails, with the same cause, where `tasks_start` would give TASKS_REFUSED. It changes nothing. */
bool dry_run_task(struct slice body, struct store *store, struct error *error);

#endif
