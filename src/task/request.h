#ifndef TALKMAP_TASK_REQUEST_H
#define TALKMAP_TASK_REQUEST_H

#include "task/common/task.h"

/* Makes a task of a request that is posted, stored or fired by a policy. Each checks all of it but its rules and
 * whether its target exists, and gives NULL with the cause. */

#define TASK_MAX_REQUEST ((size_t)64 * 1024) /* bytes */

struct policy_firing;

/* `start_ns` is 0 if it names none. */
struct task *task_parse(struct slice request, struct error *error);
struct task *task_load(const struct stored_task *stored, struct error *error);
struct task *task_from_firing(const struct policy_firing *firing, struct error *error);

/* Spaces and the order of members don't count. */
bool task_has_same_request(const struct task *task, const struct task *other);

#endif
