/* NETWORK tasks. The capture thread runs them, by the schedule; this file keeps their records up to date. */
#include <stdlib.h>

#include "config/config.h"
#include "task/common/kind.h"
#include "task/network/schedule.h"

static struct rules *read_rules(const char *request, struct error *error)
{
    struct config *config = config_parse(TASK_DOCUMENT_NAME, slice_of(request), error);
    struct rules *rules = config ? rules_from_config(config_root(config), error) : NULL;

    config_destroy(config);
    return rules;
}

static bool has_valid_rules(const char *request, struct error *error)
{
    struct rules *rules = read_rules(request, error);
    bool valid = rules != NULL;

    rules_destroy(rules);
    return valid;
}

static bool fails_alone(const json_t *rule, const char *cause)
{
    json_t *alone = json_pack("{s:[O]}", "samplings", rule);
    char *request = json_dumps(alone, JSON_COMPACT);
    struct error error;
    bool fails = request && !has_valid_rules(request, &error) && !strcmp(error.text, cause);

    free(request);
    json_decref(alone);
    return fails;
}

/* A request is kept on one line, so the line in an error doesn't tell its rules apart. */
static void name_faulty_rule(const struct task *task, struct error *error)
{
    json_t *rules = json_loads(task->samplings, 0, NULL);
    size_t count = MIN(json_array_size(rules), RULES_MAX_COUNT);
    size_t index = 0;

    while (index < count && !fails_alone(json_array_get(rules, index), error->text))
        index++;
    if (index < count)
        error_set(error, "%s (rule %zu)", error->text, index + 1);
    json_decref(rules);
}

static bool check(const struct tasks_options *options, struct task *task, struct error *warning, struct error *error)
{
    if (has_valid_rules(task->request, error))
        return target_find(&task->target, options->store, task->allow_absent ? warning : error) || task->allow_absent;
    name_faulty_rule(task, error);
    return false;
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
        .rules = read_rules(task->request, error),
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

    if (status->was_scheduled && !task->allow_absent && !target_find(&task->target, tasks->options.store, &error)) {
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
        else if (task->state == TASK_SCHEDULED && !status.began_ns)
            task_cancel(task, status.ended_ns);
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

static bool read_request(struct task *task, const struct config_node *root, struct error *error)
{
    const struct config_node *allow_absent = config_find(root, "allow_absent");

    return config_get_boolean(allow_absent, &task->allow_absent, error) &&
           (!task->allow_absent || !task->target.pid ||
            config_fail(allow_absent, error, "allow_absent is for a service; a pid that is gone doesn't come back"));
}

const struct task_kind NETWORK_KIND = {.runner = &RUNNER, .keys = {"allow_absent"}, .read = read_request};
