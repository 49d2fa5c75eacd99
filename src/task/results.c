/* What tasks have found, read from the store. */
#include "store/profiles.h"
#include "task/list.h"

enum answer tasks_topology(struct tasks *tasks, const char *id, struct snapshot **topology, struct error *error)
{
    /* Read first: a task that is then still running has every step up to here. */
    uint64_t latest_ns = store_status(tasks->options.store).latest_ns;

    tasks_enter(tasks);
    const struct task *found = tasks_find(tasks, id, error);
    const struct task task = found ? *found : (struct task){0}; /* its texts are not ours once the lock is released */
    tasks_leave(tasks);

    if (!found)
        return ANSWER_UNKNOWN;
    if (!task.runner->has_topology)
        return error_answer(ANSWER_REFUSED, error, "this task takes a profile; only a NETWORK task has a topology");
    struct task_scope scope = task_scope(&task);
    uint64_t until_ns = task.state == TASK_RUNNING ? latest_ns : task.end_ns;
    bool has_begun = task.state != TASK_SCHEDULED && task.state != TASK_FAILED && !task.cancelled;
    *topology = NULL;
    if (has_begun && !store_read_task_topology(tasks->options.store, &scope, until_ns, topology, error))
        return ANSWER_FAILED;
    if (*topology) {
        /* Idle seconds leave nothing in the history. */
        (*topology)->end_ns = MAX((*topology)->end_ns, until_ns - until_ns % SECOND_NS);
        return ANSWER_DONE;
    }
    *topology = snapshot_create(0);
    if (!*topology)
        return error_answer(ANSWER_FAILED, error, "out of memory");
    (*topology)->start_ns = (*topology)->end_ns = task.start_ns;
    (*topology)->backend = tasks->options.backend;
    return ANSWER_DONE;
}

static enum answer check_has_profile(const struct task *task, struct error *error)
{
    if (!task->runner->has_profile)
        return error_answer(ANSWER_REFUSED, error, "a NETWORK task has no profile; it has samples and a topology");
    if (task_is_active(task))
        return error_answer(ANSWER_CONFLICT, error,
                            "the profile is not there yet: the task is %s; wait for its end, or stop it",
                            task->state == TASK_RUNNING ? "running" : "scheduled");
    if (task->profile.stored)
        return ANSWER_DONE;
    return error_answer(ANSWER_UNKNOWN, error, "the task has no profile: %s",
                        task->cause ? task->cause : "it was stopped before its start");
}

static enum answer find_event(const struct task *task, enum profile_kind event, size_t *place, struct error *error)
{
    for (*place = 0; *place < task->kind_count; ++*place) {
        if (event == PROFILE_KINDS || task->kinds[*place] == event)
            return ANSWER_DONE;
    }
    error_set(error, "the task has no profile of the event %s; it has", profile_kind_name(event));
    for (size_t index = 0; index < task->kind_count; index++)
        error_set(error, "%s%s %s", error->text, index ? "," : "", profile_kind_name(task->kinds[index]));
    return ANSWER_UNKNOWN;
}

enum answer tasks_profile(struct tasks *tasks, const char *id, enum profile_kind event, struct profile **profile,
                          struct error *error)
{
    size_t place = 0;

    tasks_enter(tasks);
    const struct task *task = tasks_find(tasks, id, error);
    enum answer result = task ? check_has_profile(task, error) : ANSWER_UNKNOWN;
    if (result == ANSWER_DONE)
        result = find_event(task, event, &place, error);
    tasks_leave(tasks);

    if (result != ANSWER_DONE)
        return result;
    if (!store_read_task_profile(tasks->options.store, id, place, profile, error))
        return ANSWER_FAILED;
    if (*profile)
        return ANSWER_DONE;
    return error_answer(ANSWER_UNKNOWN, error, "the task's profile has been deleted, for --retention or --max-disk");
}
