#ifndef TALKMAP_TASK_LIST_H
#define TALKMAP_TASK_LIST_H

#include "task/common/kind.h"
#include "task/tasks.h"

/* What tasks.c gives to the other files behind tasks.h. All but the first need the lock. */

/* Takes the lock, and brings the list up to date. */
void tasks_enter(struct tasks *tasks);
void tasks_leave(struct tasks *tasks);

struct task *tasks_find(struct tasks *tasks, const char *id, struct error *error);
/* The task that has the idempotency key of `posted`, or NULL. */
const struct task *tasks_find_twin(struct tasks *tasks, const struct task *posted);
/* Takes over `task`. */
void tasks_add(struct tasks *tasks, struct task *task);
/* Whether its runner could take one more. */
bool tasks_have_room(struct tasks *tasks, const struct task *task, struct error *error);
/* Hands a task to its runner, if that has room. */
enum answer tasks_activate(struct tasks *tasks, struct task *task, uint64_t now_ns, struct error *error);

#endif
