#include "task/recording/always_on.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "recorder/advice.h"
#include "recorder/profilers.h"
#include "recorder/profiling.h"
#include "store/profiles.h"
#include "task/recording/choice.h"
#include "task/recording/split.h"

#define FIRST_INTERVAL_NS (500 * MILLISECOND_NS) /* over which CPU use is measured before the first round */
#define LIST_HEADROOM 64
#define QUIET_NS (3600 * SECOND_NS) /* a failure is logged only after this long without one */

enum failure {
    FAILURE_TO_RECORD,
    FAILURE_TO_STORE,
    FAILURE_KINDS,
};

struct always_on {
    struct always_on_options options;
    int stop; /* readable once it must end */
    pthread_t thread;

    /* Only its thread uses these. */
    struct process_list reading; /* of CPU times, at the last round */
    uint64_t reading_ns;
    uint64_t quiet_until_ns[FAILURE_KINDS];

    _Atomic uint64_t rounds;
    _Atomic uint64_t profiles;
    _Atomic uint64_t left_out;
    _Atomic uint64_t failures;
};

static void note_failure(struct always_on *always_on, enum failure kind, const char *cause)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);

    if (now_ns >= always_on->quiet_until_ns[kind])
        log_line("can't %s an always-on profile: %s", kind == FAILURE_TO_RECORD ? "take" : "store", cause);
    always_on->quiet_until_ns[kind] = now_ns + always_on->options.every_ns + QUIET_NS;
    always_on->failures++;
}

/* False if it must end. */
static bool wait_until(const struct always_on *always_on, uint64_t due_ns)
{
    struct pollfd stop = {.fd = always_on->stop, .events = POLLIN};
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);

    do {
        uint64_t left_ns = due_ns - MIN(now_ns, due_ns);
        if (ppoll(&stop, 1, &(struct timespec){(time_t)(left_ns / SECOND_NS), (long)(left_ns % SECOND_NS)}, NULL) > 0)
            return false;
        now_ns = clock_read_ns(CLOCK_MONOTONIC);
    } while (now_ns < due_ns);
    return true;
}

/* `expected` is a guess at the count. The caller frees the processes. */
static struct process_list list_processes(struct always_on *always_on, bool on_map, size_t expected)
{
    for (;;) {
        size_t room = expected + LIST_HEADROOM;
        struct roster_process *processes = reallocarray(NULL, room, sizeof *processes);
        if (!processes) {
            note_failure(always_on, FAILURE_TO_RECORD, "out of memory");
            return (struct process_list){0};
        }
        expected = roster_list(always_on->options.roster, &(struct roster_query){.on_map = on_map}, processes, room);
        if (expected <= room)
            return (struct process_list){processes, expected};
        free(processes);
    }
}

/* Finds what a process runs. It asks the roster again, since the process may have left the scope or lost its pid. */
static bool identify(const struct always_on *always_on, uint32_t pid, uint64_t birth, struct program *program)
{
    struct roster_process process;
    struct error ignored;

    *program = (struct program){0};
    /* The version is read first, so that a process that exits meanwhile is dropped and not stored as "unknown". */
    if (!process_version(pid, program->version))
        snprintf(program->version, sizeof program->version, "unknown");
    if (!roster_find_pid(always_on->options.roster, pid, &process, &ignored) || process.birth != birth) {
        *program = (struct program){0};
        return false;
    }
    snprintf(program->service, sizeof program->service, "%s", process.service);
    snprintf(program->name, sizeof program->name, "%s", process.name);
    return true;
}

struct round {
    struct recorded_process processes[ALWAYS_ON_MAX_PROCESSES];
    uint64_t births[ALWAYS_ON_MAX_PROCESSES];
    uint32_t pids[ALWAYS_ON_MAX_PROCESSES];
    size_t count;
    size_t left_out;
    struct profile_request request;
};

static void choose_processes(struct always_on *always_on, struct round *round)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    struct cpu_readings readings = {
        .before = always_on->reading, .elapsed_ns = now_ns - always_on->reading_ns, .own_pid = (uint32_t)getpid()};

    readings.now = list_processes(always_on, false, readings.before.count);
    readings.on_map = list_processes(always_on, true, readings.now.count);
    const struct choice choice = always_on_choose(&readings);
    for (size_t index = 0; index < choice.count; index++) {
        const struct roster_process *process = choice.chosen[index].process;
        if (!identify(always_on, process->pid, process->birth, &round->processes[round->count].before))
            continue;
        round->processes[round->count].pid = round->pids[round->count] = process->pid;
        round->births[round->count++] = process->birth;
    }
    round->left_out = choice.left_out;
    free(readings.before.processes);
    free(readings.on_map.processes);
    always_on->reading = readings.now;
    always_on->reading_ns = now_ns;
}

/* `pid` is one of the program's. */
static void store_program(struct always_on *always_on, const struct round *round, const struct profile *recording,
                          const struct program *program, uint32_t pid)
{
    struct profile *profile = always_on_split(recording, round->processes, round->count, program);
    struct error error;

    if (!profile) {
        note_failure(always_on, FAILURE_TO_STORE, "out of memory");
        return;
    }
    if (round->left_out)
        profile_note(profile,
                     SLICE("More processes were busy than one recording takes, so the least busy were left out."));
    if (profile_stack_count(profile) || profile_facts(profile)->lost) {
        const struct profile_source source = {program->service, program->name, program->version};
        if (profiler_choose(&round->request, pid, &error))
            profiling_note_lack(profile, &error);
        advice_note_unnamed(profile);
        if (store_add_profile(always_on->options.store, &source, profile, &error))
            always_on->profiles++;
        else
            note_failure(always_on, FAILURE_TO_STORE, error.text);
    }
    profile_destroy(profile);
}

/* Each process has two programs, before and after the recording. They differ only after an exec or an exit. */
static const struct program *program_at(const struct round *round, size_t index)
{
    return index % 2 ? &round->processes[index / 2].after : &round->processes[index / 2].before;
}

static void store_programs(struct always_on *always_on, const struct round *round, const struct profile *recording)
{
    for (size_t index = 0; index < 2 * round->count; index++) {
        const struct program *program = program_at(round, index);
        size_t first = 0;
        while (!program_equals(program_at(round, first), program))
            first++;
        if (first == index && *program->name)
            store_program(always_on, round, recording, program, round->pids[index / 2]);
    }
}

/* Leaves those that still run, as they are now, for the round's next event. */
static void keep_running(struct round *round)
{
    size_t kept = 0;

    for (size_t index = 0; index < round->count; index++) {
        if (!*round->processes[index].after.name)
            continue;
        round->processes[kept].before = round->processes[index].after;
        round->processes[kept].pid = round->pids[kept] = round->pids[index];
        round->births[kept++] = round->births[index];
    }
    round->count = kept;
}

static void record(struct always_on *always_on, struct round *round, enum profile_kind kind)
{
    const struct always_on_options *options = &always_on->options;
    struct profiling_parts parts;
    struct error error;

    round->request = (struct profile_request){
        .kinds = {kind},
        .kind_count = 1,
        .pids = round->pids,
        .pid_count = round->count,
        .duration_ns = options->for_ns,
        .symbols = options->symbols,
        .async_profiler = options->async_profiler,
        .may_attach = options->may_attach,
        .is_routine = true,
    };
    struct profiling *profiling = profiling_open(&round->request, &error);
    bool recorded = profiling && profiling_run_parts(profiling, always_on->stop, &parts, &error);

    for (size_t index = 0; index < round->count; index++)
        identify(always_on, round->pids[index], round->births[index], &round->processes[index].after);
    for (size_t part = 0; recorded && part < parts.count; part++) {
        struct profile *recording = parts.profiles[part][0];
        if (parts.snapshots[part])
            profile_note(recording,
                         SLICE("Each recording is a snapshot, so in a sum of several only the shares hold."));
        store_programs(always_on, round, recording);
        profile_destroy(recording);
    }
    keep_running(round);
    if (!recorded && round->count)
        note_failure(always_on, FAILURE_TO_RECORD, error.text);
}

static void *run(void *argument)
{
    struct always_on *always_on = argument;

    always_on->reading_ns = clock_read_ns(CLOCK_MONOTONIC);
    always_on->reading = list_processes(always_on, false, 0);
    for (uint64_t due_ns = always_on->reading_ns + FIRST_INTERVAL_NS; wait_until(always_on, due_ns);) {
        struct round round = {0};

        choose_processes(always_on, &round);
        always_on->left_out += round.left_out;
        for (enum profile_kind kind = 0; kind < PROFILE_KINDS && round.count; kind++) {
            if (kind == PROFILE_ON_CPU || (always_on->options.events >> kind & 1 && wait_until(always_on, 0)))
                record(always_on, &round, kind);
        }
        always_on->rounds++;
        /* Periods that were missed are not made up for. */
        uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
        due_ns = MAX(due_ns + always_on->options.every_ns, now_ns);
    }
    free(always_on->reading.processes);
    return NULL;
}

struct always_on *always_on_start(const struct always_on_options *options, struct error *error)
{
    struct always_on *always_on = calloc(1, sizeof *always_on);

    if (!always_on)
        return error_null(error, "out of memory");
    always_on->options = *options;
    always_on->stop = eventfd(0, EFD_CLOEXEC);
    if (always_on->stop < 0)
        error_set(error, "can't start always-on profiling: %m");
    else if (thread_start(&always_on->thread, "always-on profiling", run, always_on, error))
        return always_on;
    else
        close(always_on->stop);
    free(always_on);
    return NULL;
}

void always_on_stop(struct always_on *always_on)
{
    if (!always_on)
        return;
    eventfd_write(always_on->stop, 1);
    pthread_join(always_on->thread, NULL);
    close(always_on->stop);
    free(always_on);
}

struct always_on_counters always_on_counters(struct always_on *always_on)
{
    if (!always_on)
        return (struct always_on_counters){0};
    return (struct always_on_counters){.rounds = always_on->rounds,
                                       .profiles = always_on->profiles,
                                       .left_out = always_on->left_out,
                                       .failures = always_on->failures};
}
