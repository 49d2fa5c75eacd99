#include "daemon/dry_run.h"

#include "daemon/task.h"
#include "sample/rules.h"

bool task_check(struct store *store, struct slice body, struct task **task, struct rules **rules, struct error *error)
{
    if (body.length > TASK_MAX_REQUEST)
        error_set(error, "the request is over %zu bytes", TASK_MAX_REQUEST);
    else
        *task = task_parse(body, error);
    *rules = *task ? task_read_rules(*task, error) : NULL;
    return *rules && target_find(&(*task)->target, store, error);
}

bool dry_run_task(struct slice body, struct store *store, struct error *error)
{
    struct task *task = NULL;
    struct rules *rules = NULL;
    bool valid = task_check(store, body, &task, &rules, error);

    rules_destroy(rules);
    task_destroy(task);
    return valid;
}
