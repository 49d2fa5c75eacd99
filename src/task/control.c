/* Starting and stopping tasks, for the API and for policies. */
#include <inttypes.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/thread.h"
#include "task/list.h"
#include "task/request.h"

enum goal {
    GOAL_NONE,
    GOAL_BEGUN,
    GOAL_ENDED,
};

/* A task may be deleted whenever the lock is released, so it is found by its id each time. */
static bool has_reached(struct tasks *tasks, const char *id, enum goal goal)
{
    struct error ignored;
    const struct task *task = tasks_find(tasks, id, &ignored);

    return goal == GOAL_NONE || !task || !task_is_active(task) || (goal == GOAL_BEGUN && task->state == TASK_RUNNING);
}

/* Waits for the task's runner, and then until what it did is on disk. A failing disk stops no task. */
static enum answer await_goal(struct tasks *tasks, const char *id, enum goal goal, struct error *error)
{
    uint64_t deadline_ns = clock_read_ns(CLOCK_MONOTONIC);

    tasks_enter(tasks);
    const struct task *task = tasks_find(tasks, id, error);
    deadline_ns += task ? task->runner->timeout_seconds * SECOND_NS : 0;
    while (!has_reached(tasks, id, goal) && tasks_find(tasks, id, error)->work &&
           thread_wait_until(&tasks->changed, &tasks->lock, deadline_ns))
        continue;
    bool reached = has_reached(tasks, id, goal);
    bool closed = tasks->closed_ns;
    tasks_leave(tasks);

    if (reached) {
        store_flush(tasks->options.store);
        return ANSWER_DONE;
    }
    if (closed)
        return error_answer(ANSWER_FAILED, error, "the daemon is stopping");
    return error_answer(ANSWER_FAILED, error, "task %s is taking long to %s; ask for it again later", id,
                        goal == GOAL_BEGUN ? "begin" : "end");
}

static void make_id(char id[TASK_ID_SIZE], uint64_t now_ns)
{
    uint64_t number = 0;

    if (getrandom(&number, sizeof number, GRND_NONBLOCK) < 0)
        number = now_ns;
    snprintf(id, TASK_ID_SIZE, "%016" PRIx64, number);
}

/* A repeated request is answered with the task that it made the first time. */
static enum answer repeat(const struct task *twin, const struct task *posted, char id[TASK_ID_SIZE],
                          struct error *error)
{
    if (!task_has_same_request(twin, posted))
        return error_answer(ANSWER_CONFLICT, error, "task %s has this idempotency_key, and another request", twin->id);
    memcpy(id, twin->id, TASK_ID_SIZE);
    return ANSWER_DONE;
}

/* Takes over `task`, whatever the result. */
static enum answer admit(struct tasks *tasks, struct task *task, char id[TASK_ID_SIZE], uint64_t now_ns,
                         struct error *error)
{
    enum answer result = ANSWER_DONE;

    make_id(id, now_ns);
    memcpy(task->id, id, TASK_ID_SIZE);
    task->start_ns = MAX(task->start_ns, now_ns);
    tasks_enter(tasks);
    const struct task *twin = tasks_find_twin(tasks, task);
    if (twin)
        result = repeat(twin, task, id, error);
    else if (tasks->closed_ns)
        result = error_answer(ANSWER_FAILED, error, "the daemon is stopping");
    else if (tasks->options.schedule)
        result = tasks_activate(tasks, task, now_ns, error);
    else
        task_end(task, TASK_FAILED, now_ns, task->runner->file_failure);
    if (result == ANSWER_DONE && !twin) {
        tasks_add(tasks, task);
        task_save(task, tasks->options.store);
    } else {
        task_destroy(task);
    }
    tasks_leave(tasks);
    return result;
}

static bool has_twin(struct tasks *tasks, const struct task *posted)
{
    tasks_enter(tasks);
    bool found = tasks_find_twin(tasks, posted) != NULL;
    tasks_leave(tasks);
    return found;
}

static struct task *read_posted(struct tasks *tasks, struct slice body, struct error *warning, struct error *error)
{
    if (body.length > TASK_MAX_REQUEST)
        return error_null(error, "the request is over %zu bytes", TASK_MAX_REQUEST);
    struct task *task = task_parse(body, error);
    /* A repeated request holds even if its process has exited since. */
    if (task && (task->runner->check(&tasks->options, task, warning, error) || has_twin(tasks, task)))
        return task;
    task_destroy(task);
    return NULL;
}

enum answer tasks_check(struct tasks *tasks, struct slice body, struct error *warning, struct error *error)
{
    struct task *task = read_posted(tasks, body, warning, error);
    enum answer result = ANSWER_DONE;

    if (!task)
        return ANSWER_REFUSED;
    tasks_enter(tasks);
    const struct task *twin = tasks_find_twin(tasks, task);
    if (twin)
        result = repeat(twin, task, task->id, error);
    else if (!tasks_have_room(tasks, task, error))
        result = ANSWER_CONFLICT;
    tasks_leave(tasks);
    task_destroy(task);
    return result;
}

enum answer tasks_start(struct tasks *tasks, struct slice body, char id[TASK_ID_SIZE], struct error *error)
{
    struct error ignored;
    struct task *task = read_posted(tasks, body, &ignored, error);
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);

    if (!task)
        return ANSWER_REFUSED;
    enum goal goal = task->start_ns > now_ns ? GOAL_NONE : GOAL_BEGUN;
    enum answer result = admit(tasks, task, id, now_ns, error);
    return result == ANSWER_DONE ? await_goal(tasks, id, goal, error) : result;
}

bool tasks_fire(struct tasks *tasks, const struct policy_firing *firing, struct error *error)
{
    struct task *task = task_from_firing(firing, error);
    char id[TASK_ID_SIZE];

    return task && admit(tasks, task, id, clock_read_ns(CLOCK_REALTIME), error) == ANSWER_DONE;
}

enum answer tasks_stop(struct tasks *tasks, const char *id, struct error *error)
{
    tasks_enter(tasks);
    struct task *task = tasks_find(tasks, id, error);
    if (task && task->work)
        task->runner->stop(tasks, task);
    tasks_leave(tasks);
    return task ? await_goal(tasks, id, GOAL_ENDED, error) : ANSWER_UNKNOWN;
}
