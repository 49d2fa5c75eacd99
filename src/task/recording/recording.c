/* Each task has a thread of its own from when it is scheduled until its profiles are stored. */
#include "task/recording/recording.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "proc/roster/roster.h"
#include "recorder/profiling.h"
#include "store/profiles.h"
#include "task/network/schedule.h"

struct recording {
    struct tasks *tasks;
    struct task *task;
    pthread_t thread;
    int stop;         /* an eventfd */
    bool stop_wanted; /* the tasks' lock guards these three */
    bool finished;    /* the thread has only to be joined */
    uint64_t due_ns;  /* when its duration is over; 0 until it has begun */
};

/* Stores up to `size` of the target's processes and returns how many there are, or 0 with the cause. The first call
 * notes `pid_birth`. It may read all of /proc, so call it without the lock. */
static size_t find_processes(struct roster *roster, struct target *target, struct roster_process *processes,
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

/* Waits on the wall clock, so that a start holds when the clock is set. False if it was stopped first. */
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

bool recording_find_targets(const struct tasks_options *options, struct target *target, struct recording_targets *found,
                            struct error *error)
{
    struct roster_process *processes = calloc(RECORDER_MAX_PROCESSES, sizeof *processes);

    if (!processes)
        return error_set(error, "out of memory");
    size_t count = find_processes(options->roster, target, processes, RECORDER_MAX_PROCESSES, error);
    for (found->count = 0; found->count < MIN(count, RECORDER_MAX_PROCESSES); found->count++)
        found->pids[found->count] = processes[found->count].pid;
    free(processes);
    found->left_out = count - found->count;
    return count > 0;
}

struct profile_request recording_make_request(const struct tasks_options *options, const struct task *task,
                                              const struct recording_targets *targets)
{
    struct profile_request request = {
        .kind_count = task->kind_count,
        .pids = targets->pids,
        .pid_count = targets->count,
        .frequency = task->frequency,
        .duration_ns = task->duration_ns,
        .symbols = options->symbols,
        .url = *task->url ? task->url : NULL,
        .async_profiler = options->async_profiler,
        .may_attach = options->policies_attach || !task_was_fired(task),
        .only = task->profiler,
        .task = task,
        .daemon = options,
    };

    memcpy(request.kinds, task->kinds, sizeof task->kinds);
    return request;
}

static void note_beginning(struct recording *recording)
{
    struct tasks *tasks = recording->tasks;
    struct task *task = recording->task;
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);

    pthread_mutex_lock(&tasks->lock);
    task->state = TASK_RUNNING;
    recording->due_ns = now_ns + task->duration_ns;
    /* The task keeps the start that it was given, unless it begins late, as after a restart. */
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
static struct task_profile take_profiles(struct recording *recording, uint64_t *end_ns, struct error *error)
{
    const struct tasks_options *shared = &recording->tasks->options;
    const struct task *task = recording->task;
    struct target target = task->target;
    struct profile *profiles[PROFILER_MAX_EVENTS];
    struct task_profile summary = {0};
    struct recording_targets targets;

    if (!recording_find_targets(shared, &target, &targets, error))
        return summary;
    const struct profile_request request = recording_make_request(shared, task, &targets);
    struct profiling *profiling = profiling_open(&request, error);
    if (!profiling)
        return summary;
    note_beginning(recording);
    if (!profiling_run(profiling, recording->stop, profiles, error))
        return summary;
    summary.stored = true;
    for (size_t place = 0; place < task->kind_count; place++) {
        const struct profile_facts *facts = profile_read_facts(profiles[place]);
        if (targets.left_out)
            note_left_out(profiles[place], targets.left_out);
        summary.stacks += profile_total_count(profiles[place]);
        summary.lost += facts->lost;
        summary.cut += facts->cut;
        if (summary.stored && !store_put_task_profile(shared->store, task->id, place, profiles[place], error))
            summary.stored = error_set(error, "its profile could not be stored: %s", error->text);
        /* A runtime's own clock may put a snapshot before the task. */
        if (facts->end_ns >= task->start_ns)
            *end_ns = MAX(*end_ns, facts->end_ns);
        profile_destroy(profiles[place]);
    }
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
    struct task_profile profile = due ? take_profiles(recording, &end_ns, &error) : (struct task_profile){0};

    if (!end_ns)
        end_ns = clock_read_ns(CLOCK_REALTIME);
    pthread_mutex_lock(&tasks->lock);
    /* If the daemon stops before the task is due, it stays scheduled for the next one. */
    if (due)
        note_end(recording, &profile, end_ns, error.text);
    else if (recording->stop_wanted)
        task_cancel(recording->task, end_ns);
    task_save(recording->task, tasks->options.store);
    recording->finished = true;
    pthread_cond_broadcast(&tasks->changed);
    pthread_mutex_unlock(&tasks->lock);
    return NULL;
}

static bool start(struct tasks *tasks, struct task *task, uint64_t now_ns, struct error *error)
{
    struct recording *recording = malloc(sizeof *recording);

    (void)now_ns;
    if (!recording)
        return error_set(error, "out of memory");
    *recording = (struct recording){.tasks = tasks, .task = task, .stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (recording->stop < 0) {
        error_set(error, "can't start the profile: %m");
    } else if (thread_start(&recording->thread, "profile's", record, recording, error)) {
        task->work = recording;
        return true;
    } else {
        close(recording->stop);
    }
    free(recording);
    return false;
}

static void update(struct tasks *tasks, struct task *task)
{
    struct recording *recording = task->work;

    (void)tasks;
    if (!recording->finished)
        return;
    pthread_join(recording->thread, NULL);
    close(recording->stop);
    free(recording);
    task->work = NULL;
}

static void interrupt(struct tasks *tasks, struct task *task)
{
    eventfd_write(((struct recording *)task->work)->stop, 1);
    pthread_cond_broadcast(&tasks->changed);
}

static void stop(struct tasks *tasks, struct task *task)
{
    ((struct recording *)task->work)->stop_wanted = true;
    interrupt(tasks, task);
}

static bool check(const struct tasks_options *options, struct task *task, struct error *warning, struct error *error)
{
    struct recording_targets targets;

    (void)warning;
    if (!options->roster)
        return true;
    if (!recording_find_targets(options, &task->target, &targets, error))
        return false;
    const struct profile_request request = recording_make_request(options, task, &targets);
    return profiling_check(&request, error);
}

static bool can_resume(const struct tasks_options *options, struct task *task, uint64_t now_ns, struct error *error)
{
    (void)options;
    if (task->state == TASK_RUNNING)
        return error_set(error, "the daemon ended abruptly, and what it had taken is lost");
    return task_has_time_left(task, now_ns, error);
}

static uint64_t salvage(const struct tasks_options *options, const struct task *task, uint64_t now_ns)
{
    (void)options;
    return task->state == TASK_RUNNING ? MIN(now_ns, task->start_ns + task->duration_ns) : now_ns;
}

const struct task_runner RECORDING_RUNNER = {
    .plural = "profiles",
    .file_failure = "the daemon serves a capture file, which has no process to profile",
    .max_active = SCHEDULE_TRACE_SLOTS, /* each may be a TRACE task */
    .timeout_seconds = 25,
    .has_profile = true,
    .check = check,
    .can_resume = can_resume,
    .salvage = salvage,
    .start = start,
    .update = update,
    .stop = stop,
    .interrupt = interrupt,
};
