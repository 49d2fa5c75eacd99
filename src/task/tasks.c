/* The list of tasks, and the thread that keeps it up to date and stored. */
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/store.h"
#include "task/network/runs.h"
#include "task/state.h"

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
    error_set(error, "no task has this id");
    return NULL;
}

size_t tasks_count_fired(struct tasks *tasks, bool profiles)
{
    size_t count = 0;

    list_for_each (link, &tasks->all) {
        const struct task *task = task_of(link);
        count += task_is_active(task) && task_was_fired(task) && task_is_profile(task) == profiles;
    }
    return count;
}

static void forget_old(struct tasks *tasks)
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

void tasks_enter(struct tasks *tasks)
{
    pthread_mutex_lock(&tasks->lock);
    network_collect(tasks);
    recording_reap(tasks, false);
    forget_old(tasks);
}

void tasks_leave(struct tasks *tasks)
{
    pthread_mutex_unlock(&tasks->lock);
}

static void *keep_up(void *argument)
{
    struct tasks *tasks = argument;

    while (runs_await_news(tasks->options.runs)) {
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
    pthread_mutex_lock(&tasks->lock);
    list_for_each (link, &tasks->all) {
        struct task *task = task_of(link);
        if (task_is_active(task))
            (task_is_profile(task) ? recording_resume : network_resume)(tasks, task);
    }
    pthread_mutex_unlock(&tasks->lock);
}

struct tasks *tasks_create(const struct tasks_options *options, struct error *error)
{
    struct tasks *tasks = calloc(1, sizeof *tasks);

    if (!tasks) {
        error_set(error, "out of memory");
        return NULL;
    }
    tasks->options = *options;
    pthread_mutex_init(&tasks->lock, NULL);
    pthread_cond_init(&tasks->changed, NULL);
    list_init(&tasks->all);
    if (!store_read_tasks(options->store, load_task, tasks, error))
        goto failed;
    if (!options->runs)
        return tasks;
    resume_all(tasks);
    errno = pthread_create(&tasks->keeper, NULL, keep_up, tasks);
    tasks->has_keeper = !errno;
    if (tasks->has_keeper)
        return tasks;
    error_set(error, "cannot start the thread for tasks: %m");

failed:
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
    for (size_t slot = 0; slot < TASKS_MAX_PROFILES; slot++) {
        if (tasks->recordings[slot].task)
            eventfd_write(tasks->recordings[slot].stop, 1);
    }
    pthread_cond_broadcast(&tasks->changed);
    pthread_mutex_unlock(&tasks->lock);
}

void tasks_destroy(struct tasks *tasks)
{
    if (!tasks)
        return;
    tasks_close(tasks);
    if (tasks->has_keeper)
        pthread_join(tasks->keeper, NULL);
    tasks_enter(tasks);
    recording_reap(tasks, true);
    network_release(tasks);
    list_for_each (link, &tasks->all)
        task_destroy(task_of(link));
    tasks_leave(tasks);
    pthread_cond_destroy(&tasks->changed);
    pthread_mutex_destroy(&tasks->lock);
    free(tasks);
}

enum tasks_result tasks_write_one(struct tasks *tasks, const char *id, struct json_writer *writer, struct error *error)
{
    tasks_enter(tasks);
    const struct task *task = tasks_find(tasks, id, error);
    if (task)
        task_write(task, writer);
    tasks_leave(tasks);
    return task ? TASKS_DONE : TASKS_UNKNOWN;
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
