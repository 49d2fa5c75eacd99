/* NETWORK tasks: their runs on the capture thread, and their topologies. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "graph/merge.h"
#include "store/store.h"
#include "task/network/runs.h"
#include "task/state.h"

#define SAVE_INTERVAL_NS (2 * SECOND_NS)

size_t network_slot(const struct tasks *tasks, const struct task *task)
{
    size_t slot = 0;

    while (slot < TASKS_NO_SLOT && tasks->active[slot].task != task)
        slot++;
    return slot;
}

static void save_topology(struct tasks *tasks, struct active *active)
{
    struct snapshot *topology = active->seen_ns > active->saved_ns ? merge_snapshot(active->merge) : NULL;

    if (topology && store_put_task_topology(tasks->options.store, active->task->id, topology))
        active->saved_ns = active->seen_ns;
    snapshot_destroy(topology);
}

static void add_step(struct active *active, const struct snapshot *step)
{
    struct snapshot *narrow = target_narrow(&active->task->target, step);

    if (!narrow || !merge_add(active->merge, narrow))
        log_line("task %s lost a second of its topology: out of memory", active->task->id);
    active->seen_ns = MAX(active->seen_ns + 1, step->end_ns);
    snapshot_destroy(narrow);
}

static void note_beginning(struct tasks *tasks, size_t slot, uint64_t began_ns)
{
    struct active *active = &tasks->active[slot];
    struct task *task = active->task;
    struct error error;

    if (active->check_target && !target_find(&task->target, tasks->options.store, &error)) {
        task->cause = strdup(error.text);
        active->failing = true;
        runs_stop(tasks->options.runs, slot);
        return;
    }
    task->state = TASK_RUNNING;
    if (!active->check_target)
        task->start_ns = began_ns;
    task_save(task, tasks->options.store);
}

static void note_end(struct tasks *tasks, struct active *active, const struct run_status *run)
{
    struct task *task = active->task;

    if (run->out_of_memory)
        task_end(task, TASK_FAILED, run->ended_ns, "out of memory");
    task->state = active->failing || run->out_of_memory ? TASK_FAILED : TASK_DONE;
    task->end_ns = run->ended_ns;
    save_topology(tasks, active);
    task_save(task, tasks->options.store);
    merge_destroy(active->merge);
    *active = (struct active){0};
}

static void take_report(struct tasks *tasks, size_t slot, const struct run_report *report)
{
    struct active *active = &tasks->active[slot];
    const struct run_status *run = &report->runs[slot];

    if (run->began_ns && active->task->state == TASK_SCHEDULED && !active->failing)
        note_beginning(tasks, slot, run->began_ns);
    for (size_t index = 0; index < report->step_count && !active->failing; index++) {
        if (report->steps[index].slots & (1U << slot))
            add_step(active, report->steps[index].snapshot);
    }
    if (run->phase == RUN_OVER)
        note_end(tasks, active, run);
    else if (time_between(active->saved_ns, active->seen_ns) >= SAVE_INTERVAL_NS)
        save_topology(tasks, active);
}

void network_collect(struct tasks *tasks)
{
    struct run_report report = {0};

    if (tasks->options.runs)
        runs_collect(tasks->options.runs, &report);
    for (size_t slot = 0; slot < TASKS_NO_SLOT; slot++) {
        if (tasks->active[slot].task)
            take_report(tasks, slot, &report);
    }
    for (size_t index = 0; index < report.step_count; index++)
        snapshot_destroy(report.steps[index].snapshot);
}

enum tasks_result network_activate(struct tasks *tasks, struct task *task, struct rules **rules, uint64_t now_ns,
                                   struct error *error)
{
    size_t slot = network_slot(tasks, NULL);
    bool later = task->start_ns > now_ns;
    bool has_end = task->duration_ns && (later || task->state == TASK_RUNNING);
    struct run_order order = {
        .rules = *rules,
        .target = task->target,
        .start_ns = later ? task->start_ns : 0,
        .end_ns = has_end ? task->start_ns + task->duration_ns : 0,
        .duration_ns = task->duration_ns,
    };

    if (slot == TASKS_NO_SLOT) {
        error_set(error, "%d NETWORK tasks are running or scheduled, which is the limit; stop one first",
                  TASKS_MAX_ACTIVE);
        return TASKS_CONFLICT;
    }
    struct merge *merge = merge_create();
    if (!merge) {
        error_set(error, "out of memory");
        return TASKS_FAILED;
    }
    tasks->active[slot] = (struct active){.task = task, .merge = merge, .check_target = later};
    memcpy(order.id, task->id, sizeof order.id);
    runs_place(tasks->options.runs, slot, &order);
    *rules = NULL;
    return TASKS_DONE;
}

/* A service is not looked for: after a boot it may start later than the daemon. */
static bool resume(struct tasks *tasks, struct task *task, const struct snapshot *seen, struct error *error)
{
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);

    if (task->duration_ns && task->start_ns + task->duration_ns <= now_ns)
        return error_set(error, "its time ran out while the daemon was not running");
    if (task->target.pid && !target_find(&task->target, tasks->options.store, error))
        return false;
    struct rules *rules = task_read_rules(task, error);
    bool resumed = rules && network_activate(tasks, task, &rules, now_ns, error) == TASKS_DONE;
    rules_destroy(rules);
    if (resumed && seen)
        add_step(&tasks->active[network_slot(tasks, task)], seen);
    return resumed;
}

void network_resume(struct tasks *tasks, struct task *task)
{
    struct snapshot *seen = NULL;
    struct error error;

    if (!store_read_task_topology(tasks->options.store, task->id, &seen, &error) ||
        !resume(tasks, task, seen, &error)) {
        task_end(task, task->state == TASK_RUNNING ? TASK_INTERRUPTED : TASK_FAILED,
                 seen ? seen->end_ns : clock_read_ns(CLOCK_REALTIME), error.text);
        task_save(task, tasks->options.store);
    }
    snapshot_destroy(seen);
}

void network_release(struct tasks *tasks)
{
    for (struct active *active = tasks->active; active < tasks->active + TASKS_NO_SLOT; active++) {
        if (active->task)
            save_topology(tasks, active);
        merge_destroy(active->merge);
    }
}

enum tasks_result tasks_topology(struct tasks *tasks, const char *id, struct snapshot **topology, struct error *error)
{
    tasks_enter(tasks);
    const struct task *task = tasks_find(tasks, id, error);
    size_t slot = task ? network_slot(tasks, task) : TASKS_NO_SLOT;
    uint64_t start_ns = task ? task->start_ns : 0;
    bool is_profile = task && task_is_profile(task);
    *topology = slot != TASKS_NO_SLOT ? merge_snapshot(tasks->active[slot].merge) : NULL;
    tasks_leave(tasks);

    if (!task)
        return TASKS_UNKNOWN;
    if (is_profile) {
        error_set(error, "this task takes a profile; only a NETWORK task has a topology");
        return TASKS_REFUSED;
    }
    if (slot == TASKS_NO_SLOT && !store_read_task_topology(tasks->options.store, id, topology, error))
        return TASKS_FAILED;
    if (slot == TASKS_NO_SLOT && !*topology)
        *topology = snapshot_create(0);
    if (!*topology) {
        error_set(error, "out of memory");
        return TASKS_FAILED;
    }
    if (!(*topology)->end_ns) {
        (*topology)->start_ns = (*topology)->end_ns = start_ns;
        (*topology)->backend = tasks->options.backend;
    }
    return TASKS_DONE;
}
