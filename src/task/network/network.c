/* NETWORK tasks. The capture thread runs them, by the schedule; this file keeps their records up to date. */
#include <stdlib.h>

#include "config/config.h"
#include "task/common/kind.h"
#include "task/network/schedule.h"

static struct rules *read_rules(const struct task *task, struct error *error)
{
    struct config *config = config_parse(TASK_DOCUMENT_NAME, slice_of(task->request), error);
    struct rules *rules = config ? rules_from_config(config_root(config), error) : NULL;

    config_destroy(config);
    return rules;
}

static bool check(const struct tasks_options *options, struct task *task, struct error *error)
{
    struct rules *rules = read_rules(task, error);
    bool valid = rules && target_find(&task->target, options->store, error);

    rules_destroy(rules);
    return valid;
}

/* A service is not looked for: after a boot it may start later than the daemon. */
static bool can_resume(const struct tasks_options *options, struct task *task, uint64_t now_ns, struct error *error)
{
    return task_has_time_left(task, now_ns, error) &&
           (!task->target.pid || target_find(&task->target, options->store, error));
}

/* After a crash its last seconds are only in the history, which will roll them up. */
static uint64_t salvage(const struct tasks_options *options, const struct task *task, uint64_t now_ns)
{
    struct task_scope scope = task_scope(task);
    struct snapshot *topology = NULL;
    struct error ignored;

    if (!store_read_task_topology(options->store, &scope, now_ns, &topology, &ignored) || !topology)
        return now_ns;
    uint64_t end_ns = topology->end_ns;
    topology->watched_ns = MIN(topology->watched_ns, time_between(topology->start_ns, end_ns));
    store_put_task_topology(options->store, task->id, topology);
    snapshot_destroy(topology);
    return end_ns;
}

static bool start(struct tasks *tasks, struct task *task, uint64_t now_ns, struct error *error)
{
    bool later = task->start_ns > now_ns;
    bool has_end = task->duration_ns && (later || task->state == TASK_RUNNING);
    struct schedule_entry entry = {
        .scope = task_scope(task),
        .rules = read_rules(task, error),
        .start_ns = later ? task->start_ns : 0,
        .end_ns = has_end ? task->start_ns + task->duration_ns : 0,
        .duration_ns = task->duration_ns,
    };

    if (!entry.rules)
        return false;
    /* The store must have the task before its first step, which may come at once. */
    task_save(task, tasks->options.store);
    task->work = schedule_add(tasks->options.schedule, &entry);
    return true;
}

static void stop(struct tasks *tasks, struct task *task)
{
    schedule_stop(tasks->options.schedule, task->work);
}

/* The process of a scheduled task may have exited meanwhile. The task is then stopped, and fails with that cause. */
static void note_beginning(struct tasks *tasks, struct task *task, const struct slot_status *status)
{
    struct error error;

    if (status->was_scheduled && !target_find(&task->target, tasks->options.store, &error)) {
        task->cause = strdup(error.text);
        stop(tasks, task);
        return;
    }
    task->state = TASK_RUNNING;
    if (!status->was_scheduled)
        task->start_ns = status->began_ns;
}

static void update(struct tasks *tasks, struct task *task)
{
    struct slot_status status = schedule_read(tasks->options.schedule, task->work);
    enum task_state before = task->state;

    if (status.began_ns && task->state == TASK_SCHEDULED && !task->cause)
        note_beginning(tasks, task, &status);
    if (status.state == SLOT_ENDED) {
        if (status.out_of_memory)
            task_end(task, TASK_FAILED, status.ended_ns, "out of memory");
        task->state = task->cause || status.out_of_memory ? TASK_FAILED : TASK_DONE;
        task->end_ns = status.ended_ns;
        schedule_release(tasks->options.schedule, task->work);
        task->work = NULL;
    }
    if (task->state != before) {
        task_save(task, tasks->options.store);
        pthread_cond_broadcast(&tasks->changed);
    }
}

/* Capture is over by now, so this update is the last. */
static void interrupt(struct tasks *tasks, struct task *task)
{
    update(tasks, task);
    task->work = NULL;
}

static const struct task_runner RUNNER = {
    .plural = "NETWORK tasks",
    .file_failure = "the daemon serves a capture file, so no new call will come",
    .max_active = SCHEDULE_NETWORK_SLOTS,
    .timeout_seconds = 10,
    .runs_until_stopped = true,
    .has_topology = true,
    .check = check,
    .can_resume = can_resume,
    .salvage = salvage,
    .start = start,
    .update = update,
    .stop = stop,
    .interrupt = interrupt,
};

const struct task_kind NETWORK_KIND = {.runner = &RUNNER};
