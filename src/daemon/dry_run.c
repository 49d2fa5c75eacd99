#include "daemon/dry_run.h"

#include "daemon/task.h"
#include "sample/rules.h"

bool dry_run_task(struct slice body, struct store *store, struct error *error)
{
    if (body.length > TASK_MAX_REQUEST)
        return error_set(error, "the request is over %zu bytes", TASK_MAX_REQUEST);
    struct task *task = task_parse(body, error);
    struct rules *rules = task ? task_read_rules(task, error) : NULL;
    bool valid = rules && target_find(&task->target, store, error);

    rules_destroy(rules);
    task_destroy(task);
    return valid;
}
