#ifndef TALKMAP_STORE_TASK_TOPOLOGY_H
#define TALKMAP_STORE_TASK_TOPOLOGY_H

#include "store/history/history.h"
#include "store/store.h"

/* A task's topology is a stored sum from its start to some time, plus the history's whole seconds after that. The sum
 * moves on whenever the history alone would lose exactness: at a step that shares its second with another, as where a
 * task begins or ends, and before seconds are rolled up. For the store's thread. */

/* Whether the sums must move past `step`, which is not in the history yet. */
bool task_topology_is_due(const struct history *history, const struct snapshot *step, int64_t retention_s);
void task_topology_advance(const struct history *history, const struct task_scope *task, const struct snapshot *step);

/* Replaces the task's sum, and frees `packed`. */
void task_topology_write(struct database *database, const char *task_id, struct encoding packed);

#endif
