/* ON_CPU and OFF_CPU tasks, each on a thread of its own from when it is scheduled until its profile is stored. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "proc/roster/roster.h"
#include "recorder/recorder.h"
#include "store/profiles.h"
#include "task/state.h"

#define PATIENCE_SECONDS 25

size_t recording_find_processes(struct roster *roster, struct target *target, struct roster_process *processes,
                                size_t size, struct error *error)
{
    char shown[TARGET_NAME_SIZE];

    if (!target->pid) {
        size_t count =
            roster_list(roster, &(struct roster_query){.name = target->service, .thorough = true}, processes, size);
        if (!count)
            error_set(error, "no such process: none in the daemon's scope is named '%s'",
                      text_printable(slice_of(target->service), shown, sizeof shown));
        return count;
    }
    if (!roster_find_pid(roster, target->pid, processes, error))
        return 0;
    if (target->pid_birth && processes->birth != target->pid_birth)
        return error_set(error, "no such process: pid %u has exited, and is another process now", target->pid);
    target->pid_birth = processes->birth;
    return 1;
}

/* Waits on the wall clock, so that a start holds when the clock is set. False if it was called off. */
static bool await_start(struct recording *recording)
{
    struct tasks *tasks = recording->tasks;
    uint64_t start_ns = recording->task->start_ns;
    struct timespec start = {.tv_sec = (time_t)(start_ns / SECOND_NS), .tv_nsec = (long)(start_ns % SECOND_NS)};

    pthread_mutex_lock(&tasks->lock);
    while (!recording->stop_wanted && !tasks->closed_ns &&
           !pthread_cond_timedwait(&tasks->changed, &tasks->lock, &start))
        continue;
    bool due = !recording->stop_wanted && !tasks->closed_ns;
    pthread_mutex_unlock(&tasks->lock);
    return due;
}

static struct recorder *open_recorder(const struct recording *recording, size_t *left_out, struct error *error)
{
    const struct tasks_options *shared = &recording->tasks->options;
    struct target target = recording->task->target;
    struct roster_process *processes = calloc(RECORDER_MAX_PROCESSES, sizeof *processes);
    uint32_t pids[RECORDER_MAX_PROCESSES];
    struct recorder_options options = {
        .kind = recording->task->type == POLICY_ON_CPU ? PROFILE_ON_CPU : PROFILE_OFF_CPU,
        .frequency = recording->task->frequency,
        .pids = pids,
        .symbols = shared->symbols,
    };

    if (!processes) {
        error_set(error, "out of memory");
        return NULL;
    }
    size_t count = recording_find_processes(shared->roster, &target, processes, RECORDER_MAX_PROCESSES, error);
    for (; options.pid_count < MIN(count, RECORDER_MAX_PROCESSES); options.pid_count++)
        pids[options.pid_count] = processes[options.pid_count].pid;
    free(processes);
    *left_out = count - options.pid_count;
    return count ? recorder_open(&options, error) : NULL;
}

static void note_beginning(struct recording *recording)
{
    struct tasks *tasks = recording->tasks;
    struct task *task = recording->task;
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);

    pthread_mutex_lock(&tasks->lock);
    task->state = TASK_RUNNING;
    recording->due_ns = now_ns + task->duration_ns;
    /* It keeps the start that it was given, unless it is late, as after a restart. */
    if (time_between(task->start_ns, now_ns) > SECOND_NS)
        task->start_ns = now_ns;
    task_save(task, tasks->options.store);
    pthread_cond_broadcast(&tasks->changed);
    pthread_mutex_unlock(&tasks->lock);
}

static void note_left_out(struct profile *profile, size_t left_out)
{
    char sentence[128];

    snprintf(sentence, sizeof sentence, "left out %zu of the service's processes: a profile takes the first %d",
             left_out, RECORDER_MAX_PROCESSES);
    profile_note(profile, slice_of(sentence));
}

/* Gives the end of the recording in `*end_ns`, if there was one. */
static struct task_profile take_profile(struct recording *recording, uint64_t *end_ns, struct error *error)
{
    const struct task *task = recording->task;
    size_t left_out = 0;
    struct recorder *recorder = open_recorder(recording, &left_out, error);

    if (!recorder)
        return (struct task_profile){0};
    note_beginning(recording);
    struct profile *profile = recorder_run(recorder, task->duration_ns, recording->stop, error);
    if (!profile)
        return (struct task_profile){0};
    if (left_out)
        note_left_out(profile, left_out);
    const struct profile_facts *facts = profile_read_facts(profile);
    struct task_profile summary = {.stacks = profile_total_count(profile), .lost = facts->lost, .cut = facts->cut};
    *end_ns = facts->end_ns;
    summary.stored = store_put_task_profile(recording->tasks->options.store, task->id, profile, error);
    if (!summary.stored)
        error_set(error, "its profile could not be stored: %s", error->text);
    profile_destroy(profile);
    malloc_trim(0);
    return summary;
}

static void note_end(struct recording *recording, const struct task_profile *profile, uint64_t end_ns,
                     const char *cause)
{
    struct tasks *tasks = recording->tasks;
    struct task *task = recording->task;
    bool cut_short =
        tasks->closed_ns && !recording->stop_wanted && tasks->closed_ns < MIN(end_ns + 1, recording->due_ns);

    task->profile = *profile;
    tasks->totals.stacks += profile->stacks;
    tasks->totals.lost_stacks += profile->lost;
    tasks->totals.cut_stacks += profile->cut;
    tasks->totals.failed_profiles += !profile->stored;
    if (!profile->stored)
        task_end(task, TASK_FAILED, end_ns, cause);
    else if (cut_short)
        task_end(task, TASK_INTERRUPTED, end_ns, "the daemon was stopped; the profile holds what was taken until then");
    else
        task_end(task, TASK_DONE, end_ns, NULL);
}

static void *record(void *argument)
{
    struct recording *recording = argument;
    struct tasks *tasks = recording->tasks;
    struct error error;
    uint64_t end_ns = 0;
    bool due = await_start(recording);
    struct task_profile profile = due ? take_profile(recording, &end_ns, &error) : (struct task_profile){0};

    if (!end_ns)
        end_ns = clock_read_ns(CLOCK_REALTIME);
    pthread_mutex_lock(&tasks->lock);
    /* One that is neither stays scheduled, for the next daemon. */
    if (due)
        note_end(recording, &profile, end_ns, error.text);
    else if (recording->stop_wanted)
        task_end(recording->task, TASK_DONE, end_ns, NULL);
    task_save(recording->task, tasks->options.store);
    close(recording->stop);
    recording->task = NULL;
    pthread_cond_broadcast(&tasks->changed);
    pthread_mutex_unlock(&tasks->lock);
    return NULL;
}

void recording_reap(struct tasks *tasks, bool all)
{
    for (struct recording *slot = tasks->recordings; slot < tasks->recordings + TASKS_MAX_PROFILES; slot++) {
        while (all && slot->task)
            pthread_cond_wait(&tasks->changed, &tasks->lock);
        if (slot->has_thread && !slot->task) {
            pthread_join(slot->thread, NULL);
            slot->has_thread = false;
        }
    }
}

enum tasks_result recording_activate(struct tasks *tasks, struct task *task, struct error *error)
{
    struct recording *slot = tasks->recordings;

    while (slot < tasks->recordings + TASKS_MAX_PROFILES && slot->has_thread)
        slot++;
    if (slot == tasks->recordings + TASKS_MAX_PROFILES) {
        error_set(error, "%d profiles are running or scheduled, which is the limit; stop one first",
                  TASKS_MAX_PROFILES);
        return TASKS_CONFLICT;
    }
    *slot = (struct recording){.tasks = tasks, .task = task, .stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (slot->stop >= 0) {
        errno = pthread_create(&slot->thread, NULL, record, slot);
        slot->has_thread = !errno;
    }
    if (slot->has_thread)
        return TASKS_DONE;
    error_set(error, "cannot start a thread for the profile: %m");
    if (slot->stop >= 0)
        close(slot->stop);
    slot->task = NULL;
    return TASKS_FAILED;
}

void recording_resume(struct tasks *tasks, struct task *task)
{
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    uint64_t due_ns = task->start_ns + task->duration_ns;
    struct error error;

    if (task->state == TASK_RUNNING)
        task_end(task, TASK_INTERRUPTED, MIN(now_ns, due_ns),
                 "the daemon ended abruptly, and what it had taken is lost");
    else if (due_ns <= now_ns)
        task_end(task, TASK_FAILED, now_ns, "its time ran out while the daemon was not running");
    else if (recording_activate(tasks, task, &error) != TASKS_DONE)
        task_end(task, TASK_FAILED, now_ns, error.text);
    task_save(task, tasks->options.store);
}

static struct recording *find_recording(struct tasks *tasks, const char *id)
{
    for (struct recording *slot = tasks->recordings; slot < tasks->recordings + TASKS_MAX_PROFILES; slot++) {
        if (slot->task && !strcmp(slot->task->id, id))
            return slot;
    }
    return NULL;
}

void recording_stop(struct tasks *tasks, const struct task *task)
{
    struct recording *recording = find_recording(tasks, task->id);

    if (!recording)
        return;
    recording->stop_wanted = true;
    eventfd_write(recording->stop, 1);
    pthread_cond_broadcast(&tasks->changed);
}

bool recording_await(struct tasks *tasks, const char *id, bool begun)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    do {
        const struct recording *recording = find_recording(tasks, id);
        if (!recording || (begun && recording->task->state == TASK_RUNNING))
            return true;
    } while (!pthread_cond_clockwait(&tasks->changed, &tasks->lock, CLOCK_MONOTONIC, &deadline));
    return false;
}

static enum tasks_result check_has_profile(const struct task *task, struct error *error)
{
    if (!task_is_profile(task)) {
        error_set(error, "a NETWORK task has no profile; it has samples and a topology");
        return TASKS_REFUSED;
    }
    if (task_is_active(task)) {
        error_set(error, "the profile is not there yet: the task is %s; wait for its end, or stop it",
                  task->state == TASK_RUNNING ? "running" : "scheduled");
        return TASKS_CONFLICT;
    }
    if (task->profile.stored)
        return TASKS_DONE;
    error_set(error, "the task has no profile: %s", task->cause ? task->cause : "it was stopped before its start");
    return TASKS_UNKNOWN;
}

enum tasks_result tasks_profile(struct tasks *tasks, const char *id, struct profile **profile, struct error *error)
{
    tasks_enter(tasks);
    const struct task *task = tasks_find(tasks, id, error);
    enum tasks_result result = task ? check_has_profile(task, error) : TASKS_UNKNOWN;
    tasks_leave(tasks);

    if (result != TASKS_DONE)
        return result;
    if (!store_read_task_profile(tasks->options.store, id, profile, error))
        return TASKS_FAILED;
    if (*profile)
        return TASKS_DONE;
    error_set(error, "the task's profile has been deleted, for --retention or --max-disk");
    return TASKS_UNKNOWN;
}
