#ifndef TALKMAP_DAEMON_DRY_RUN_H
#define TALKMAP_DAEMON_DRY_RUN_H

#include "base/error.h"
#include "talkmap/slice.h"

struct store;

/* Fails, with the same cause, where `tasks_start` would give TASKS_REFUSED. It changes nothing. */
bool dry_run_task(struct slice body, struct store *store, struct error *error);

#endif
