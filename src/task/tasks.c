/* The list of tasks, and the thread that keeps it up to date. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "task/list.h"
#include "task/network/schedule.h"
#include "task/request.h"

static struct task *task_of(struct list *link)
{
    return CONTAINER_OF(link, struct task, link);
}

struct task *tasks_find(struct tasks *tasks, const char *id, struct error *error)
{
    list_for_each (link, &tasks->all) {
        if (!strcmp(task_of(link)->id, id))
            return task_of(link);
    }
    return error_null(error, "no task has this id");
}

const struct task *tasks_find_twin(struct tasks *tasks, const struct task *posted)
{
    if (!*posted->idempotency_key)
        return NULL;
    list_for_each (link, &tasks->all) {
        if (!strcmp(task_of(link)->idempotency_key, posted->idempotency_key))
            return task_of(link);
    }
    return NULL;
}

static void delete_old(struct tasks *tasks)
{
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);

    list_for_each (link, &tasks->all) {
        struct task *task = task_of(link);
        bool too_old = time_between(task->end_ns, now_ns) > tasks->options.retention_ns;
        if (task_is_active(task) || (!too_old && tasks->count <= TASKS_MAX_STORED))
            continue;
        store_delete_task(tasks->options.store, task->id);
        task_destroy(task);
        tasks->count--;
    }
}

/* Returns how many tasks their runners still have. */
static size_t update_all(struct tasks *tasks)
{
    size_t count = 0;

    list_for_each (link, &tasks->all) {
        struct task *task = task_of(link);
        if (task->work)
            task->runner->update(tasks, task);
        count += task->work != NULL;
    }
    return count;
}

void tasks_enter(struct tasks *tasks)
{
    pthread_mutex_lock(&tasks->lock);
    update_all(tasks);
    delete_old(tasks);
}

void tasks_leave(struct tasks *tasks)
{
    pthread_mutex_unlock(&tasks->lock);
}

/* The capture thread can't take the lock, so this one stores the tasks that it begins and ends. */
static void *follow_schedule(void *argument)
{
    struct tasks *tasks = argument;

    while (schedule_await_change(tasks->options.schedule)) {
        tasks_enter(tasks);
        tasks_leave(tasks);
    }
    return NULL;
}

void tasks_add(struct tasks *tasks, struct task *task)
{
    list_move_to_end(&tasks->all, &task->link);
    tasks->count++;
}

bool tasks_have_room(struct tasks *tasks, const struct task *task, struct error *error)
{
    const struct task_runner *runner = task->runner;
    size_t active = 0;
    size_t fired = 0;

    list_for_each (link, &tasks->all) {
        const struct task *other = task_of(link);
        bool counts = other->runner == runner && other->work;
        active += counts;
        fired += counts && task_was_fired(other);
    }
    if (task_was_fired(task) && fired >= runner->max_active / 2)
        return error_set(error, "policies are running %zu %s, which is their limit", fired, runner->plural);
    return active < runner->max_active ||
           error_set(error, "%zu %s are running or scheduled, which is the limit; stop one first", active,
                     runner->plural);
}

enum answer tasks_activate(struct tasks *tasks, struct task *task, uint64_t now_ns, struct error *error)
{
    if (!tasks_have_room(tasks, task, error))
        return ANSWER_CONFLICT;
    return task->runner->start(tasks, task, now_ns, error) ? ANSWER_DONE : ANSWER_FAILED;
}

static void load_task(void *listener, const struct stored_task *stored)
{
    struct error error;
    struct task *task = task_load(stored, &error);

    if (task)
        tasks_add(listener, task);
    else
        log_line("the stored task %s is left out: %s", stored->id, error.text);
}

static void resume_all(struct tasks *tasks)
{
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    struct error error;

    pthread_mutex_lock(&tasks->lock);
    list_for_each (link, &tasks->all) {
        struct task *task = task_of(link);
        if (!task_is_active(task) || (task->runner->can_resume(&tasks->options, task, now_ns, &error) &&
                                      tasks_activate(tasks, task, now_ns, &error) == ANSWER_DONE))
            continue;
        task_end(task, task->state == TASK_RUNNING ? TASK_INTERRUPTED : TASK_FAILED,
                 task->runner->salvage(&tasks->options, task, now_ns), error.text);
        task_save(task, tasks->options.store);
    }
    pthread_mutex_unlock(&tasks->lock);
}

struct tasks *tasks_create(const struct tasks_options *options, struct error *error)
{
    struct tasks *tasks = calloc(1, sizeof *tasks);

    if (!tasks)
        return error_null(error, "out of memory");
    tasks->options = *options;
    pthread_mutex_init(&tasks->lock, NULL);
    pthread_cond_init(&tasks->changed, NULL);
    list_init(&tasks->all);
    if (store_read_tasks(options->store, load_task, tasks, error)) {
        if (!options->schedule)
            return tasks;
        resume_all(tasks);
        tasks->has_thread = thread_start(&tasks->thread, "tasks'", follow_schedule, tasks, error);
    }
    if (tasks->has_thread)
        return tasks;
    tasks_destroy(tasks);
    return NULL;
}

void tasks_close(struct tasks *tasks)
{
    if (!tasks)
        return;
    pthread_mutex_lock(&tasks->lock);
    if (!tasks->closed_ns)
        tasks->closed_ns = clock_read_ns(CLOCK_REALTIME);
    list_for_each (link, &tasks->all) {
        struct task *task = task_of(link);
        if (task->work)
            task->runner->interrupt(tasks, task);
    }
    pthread_cond_broadcast(&tasks->changed);
    pthread_mutex_unlock(&tasks->lock);
}

void tasks_destroy(struct tasks *tasks)
{
    if (!tasks)
        return;
    tasks_close(tasks);
    if (tasks->has_thread)
        pthread_join(tasks->thread, NULL);
    tasks_enter(tasks);
    while (update_all(tasks))
        pthread_cond_wait(&tasks->changed, &tasks->lock);
    list_for_each (link, &tasks->all)
        task_destroy(task_of(link));
    tasks_leave(tasks);
    pthread_cond_destroy(&tasks->changed);
    pthread_mutex_destroy(&tasks->lock);
    free(tasks);
}

enum answer tasks_write_one(struct tasks *tasks, const char *id, struct json_writer *writer, struct error *error)
{
    tasks_enter(tasks);
    const struct task *task = tasks_find(tasks, id, error);
    if (task)
        task_write(task, writer);
    tasks_leave(tasks);
    return task ? ANSWER_DONE : ANSWER_UNKNOWN;
}

void tasks_write_all(struct tasks *tasks, struct json_writer *writer)
{
    json_write_open(writer, NULL, '{');
    json_write_open(writer, "tasks", '[');
    tasks_enter(tasks);
    for (struct list *link = tasks->all.previous; link != &tasks->all; link = link->previous)
        task_write(task_of(link), writer);
    tasks_leave(tasks);
    json_write_close(writer, ']');
    json_write_close(writer, '}');
}

struct tasks_totals tasks_totals(struct tasks *tasks)
{
    tasks_enter(tasks);
    struct tasks_totals totals = tasks->totals;
    list_for_each (link, &tasks->all)
        totals.running += task_of(link)->state == TASK_RUNNING;
    tasks_leave(tasks);
    return totals;
}
