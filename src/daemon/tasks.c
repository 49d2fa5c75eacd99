/* The list of tasks, their topologies, and the thread that keeps both up to date and stored. */
#include "daemon/tasks.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/dry_run.h"
#include "daemon/runs.h"
#include "daemon/task.h"
#include "graph/merge.h"
#include "store/store.h"

#define SAVE_INTERVAL_NS (2 * SECOND_NS)
#define NO_SLOT TASKS_MAX_ACTIVE
#define NO_ANSWER "the daemon is stopping, or its capture does not answer"

/* A task that is scheduled or running, in the slot of its run. */
struct active {
    struct task *task; /* NULL if the slot is free */
    struct merge *merge;
    uint64_t seen_ns; /* the end of what `merge` holds, and of what is stored of it */
    uint64_t saved_ns;
    bool check_target; /* when it begins */
    bool failing;      /* it is being stopped for the task's `cause` */
};

struct tasks {
    struct tasks_options options;
    pthread_t keeper;
    bool has_keeper;
    pthread_mutex_t lock; /* of all below; the capture thread never takes it */
    struct list all;      /* oldest first */
    size_t count;
    struct active active[TASKS_MAX_ACTIVE];
};

static struct task *task_of(struct list *link)
{
    return CONTAINER_OF(link, struct task, link);
}

/* With NULL, finds a free one. */
static size_t slot_of(const struct tasks *tasks, const struct task *task)
{
    size_t slot = 0;

    while (slot < NO_SLOT && tasks->active[slot].task != task)
        slot++;
    return slot;
}

static struct task *find_task(struct tasks *tasks, const char *id, struct error *error)
{
    list_for_each (link, &tasks->all) {
        if (!strcmp(task_of(link)->id, id))
            return task_of(link);
    }
    error_set(error, "no task has this id");
    return NULL;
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

/* Takes the lock, and all that the capture thread has to tell. */
static void enter(struct tasks *tasks)
{
    struct run_report report = {0};

    pthread_mutex_lock(&tasks->lock);
    if (tasks->options.runs)
        runs_collect(tasks->options.runs, &report);
    for (size_t slot = 0; slot < NO_SLOT; slot++) {
        if (tasks->active[slot].task)
            take_report(tasks, slot, &report);
    }
    for (size_t index = 0; index < report.step_count; index++)
        snapshot_destroy(report.steps[index].snapshot);
    forget_old(tasks);
}

static void leave(struct tasks *tasks)
{
    pthread_mutex_unlock(&tasks->lock);
}

static void *keep_up(void *argument)
{
    struct tasks *tasks = argument;

    while (runs_await_news(tasks->options.runs)) {
        enter(tasks);
        leave(tasks);
    }
    return NULL;
}

/* Puts a task in a free slot. If its start has passed it begins at once. */
static enum tasks_result activate(struct tasks *tasks, struct task *task, struct rules **rules, uint64_t now_ns,
                                  struct error *error)
{
    size_t slot = slot_of(tasks, NULL);
    bool later = task->start_ns > now_ns;
    bool has_end = task->duration_ns && (later || task->state == TASK_RUNNING);
    struct run_order order = {
        .rules = *rules,
        .target = task->target,
        .start_ns = later ? task->start_ns : 0,
        .end_ns = has_end ? task->start_ns + task->duration_ns : 0,
        .duration_ns = task->duration_ns,
    };

    if (slot == NO_SLOT) {
        error_set(error, "%d tasks are running or scheduled, which is the limit; stop one first", TASKS_MAX_ACTIVE);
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
    bool resumed = rules && activate(tasks, task, &rules, now_ns, error) == TASKS_DONE;
    rules_destroy(rules);
    if (resumed && seen)
        add_step(&tasks->active[slot_of(tasks, task)], seen);
    return resumed;
}

static void resume_or_end(struct tasks *tasks, struct task *task)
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

static void add_task(struct tasks *tasks, struct task *task)
{
    list_move_to_end(&tasks->all, &task->link);
    tasks->count++;
}

static void load_task(void *listener, const struct stored_task *stored)
{
    struct error error;
    struct task *task = task_load(stored, &error);

    if (task)
        add_task(listener, task);
    else
        log_line("the stored task %s is left out: %s", stored->id, error.text);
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
    list_init(&tasks->all);
    if (!store_read_tasks(options->store, load_task, tasks, error))
        goto failed;
    if (!options->runs)
        return tasks;
    list_for_each (link, &tasks->all) {
        if (task_is_active(task_of(link)))
            resume_or_end(tasks, task_of(link));
    }
    errno = pthread_create(&tasks->keeper, NULL, keep_up, tasks);
    tasks->has_keeper = !errno;
    if (tasks->has_keeper)
        return tasks;
    error_set(error, "cannot start the thread for tasks: %m");

failed:
    tasks_destroy(tasks);
    return NULL;
}

void tasks_destroy(struct tasks *tasks)
{
    if (!tasks)
        return;
    if (tasks->has_keeper)
        pthread_join(tasks->keeper, NULL);
    enter(tasks);
    for (struct active *active = tasks->active; active < tasks->active + NO_SLOT; active++) {
        if (active->task)
            save_topology(tasks, active);
        merge_destroy(active->merge);
    }
    list_for_each (link, &tasks->all)
        task_destroy(task_of(link));
    leave(tasks);
    pthread_mutex_destroy(&tasks->lock);
    free(tasks);
}

/* Waits for the capture thread, and then until what it did is on disk. A failing disk doesn't stop a task. */
static enum tasks_result await_run(struct tasks *tasks, size_t slot, const char *id, enum run_phase phase,
                                   struct error *error)
{
    if (slot != NO_SLOT && !runs_await(tasks->options.runs, slot, id, phase)) {
        error_set(error, NO_ANSWER);
        return TASKS_FAILED;
    }
    enter(tasks);
    leave(tasks);
    store_flush(tasks->options.store);
    return TASKS_DONE;
}

/* Takes over `*task` and `*rules` if it succeeds. */
static enum tasks_result admit(struct tasks *tasks, struct task **task, struct rules **rules, char id[TASK_ID_SIZE],
                               struct error *error)
{
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    uint64_t number = now_ns;
    enum run_phase phase = (*task)->start_ns > now_ns ? RUN_WAITING : RUN_ON;
    enum tasks_result result = TASKS_DONE;

    if (getrandom(&number, sizeof number, GRND_NONBLOCK) < 0)
        number = now_ns;
    snprintf(id, TASK_ID_SIZE, "%016" PRIx64, number);
    memcpy((*task)->id, id, TASK_ID_SIZE);
    (*task)->start_ns = MAX((*task)->start_ns, now_ns);
    enter(tasks);
    size_t slot = tasks->options.runs ? slot_of(tasks, NULL) : NO_SLOT;
    if (tasks->options.runs)
        result = activate(tasks, *task, rules, now_ns, error);
    else
        task_end(*task, TASK_FAILED, now_ns, "the daemon serves a capture file, so no new call will come");
    if (result == TASKS_DONE) {
        add_task(tasks, *task);
        task_save(*task, tasks->options.store);
        *task = NULL;
    }
    leave(tasks);
    return result == TASKS_DONE ? await_run(tasks, slot, id, phase, error) : result;
}

enum tasks_result tasks_start(struct tasks *tasks, struct slice body, char id[TASK_ID_SIZE], struct error *error)
{
    struct task *task = NULL;
    struct rules *rules = NULL;
    enum tasks_result result = TASKS_REFUSED;

    if (task_check(tasks->options.store, body, &task, &rules, error))
        result = admit(tasks, &task, &rules, id, error);
    rules_destroy(rules);
    task_destroy(task);
    return result;
}

enum tasks_result tasks_stop(struct tasks *tasks, const char *id, struct error *error)
{
    enter(tasks);
    const struct task *task = find_task(tasks, id, error);
    size_t slot = task ? slot_of(tasks, task) : NO_SLOT;
    if (slot != NO_SLOT)
        runs_stop(tasks->options.runs, slot);
    leave(tasks);
    return task ? await_run(tasks, slot, id, RUN_OVER, error) : TASKS_UNKNOWN;
}

enum tasks_result tasks_write_one(struct tasks *tasks, const char *id, struct json_writer *writer, struct error *error)
{
    enter(tasks);
    const struct task *task = find_task(tasks, id, error);
    if (task)
        task_write(task, writer);
    leave(tasks);
    return task ? TASKS_DONE : TASKS_UNKNOWN;
}

void tasks_write_all(struct tasks *tasks, struct json_writer *writer)
{
    json_write_open(writer, NULL, '{');
    json_write_open(writer, "tasks", '[');
    enter(tasks);
    for (struct list *link = tasks->all.previous; link != &tasks->all; link = link->previous)
        task_write(task_of(link), writer);
    leave(tasks);
    json_write_close(writer, ']');
    json_write_close(writer, '}');
}

enum tasks_result tasks_topology(struct tasks *tasks, const char *id, struct snapshot **topology, struct error *error)
{
    enter(tasks);
    const struct task *task = find_task(tasks, id, error);
    size_t slot = task ? slot_of(tasks, task) : NO_SLOT;
    uint64_t start_ns = task ? task->start_ns : 0;
    *topology = slot != NO_SLOT ? merge_snapshot(tasks->active[slot].merge) : NULL;
    leave(tasks);

    if (!task)
        return TASKS_UNKNOWN;
    if (slot == NO_SLOT && !store_read_task_topology(tasks->options.store, id, topology, error))
        return TASKS_FAILED;
    if (slot == NO_SLOT && !*topology)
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

size_t tasks_running(struct tasks *tasks)
{
    size_t count = 0;

    enter(tasks);
    for (size_t slot = 0; slot < NO_SLOT; slot++)
        count += tasks->active[slot].task && tasks->active[slot].task->state == TASK_RUNNING;
    leave(tasks);
    return count;
}
