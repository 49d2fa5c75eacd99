#include "recorder/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "recorder/internal.h"

#define INSPECTIONS_IN_TICK 256
/* A language's frames point at objects that the process may free, so they are read soon. */
#define LANGUAGE_WAIT_NS (25 * MILLISECOND_NS)
#define NOTABLE_SAMPLES 10
/* The kernel's timer goes no faster. */
#define MAX_FREQUENCY 100000

void recorder_note(struct recorder *recorder, const char *format, ...)
{
    char sentence[PROFILE_NOTES_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    profile_note(recorder->profile, slice_of(sentence));
}

static void close_target(struct target *target)
{
    for (struct program *earlier; target->program; target->program = earlier) {
        earlier = target->program->earlier;
        if (target->program->owner.language)
            target->program->owner.language->close(target->program->owner.runtime);
        free(target->program);
    }
    address_space_close(target->space);
    if (target->pidfd >= 0)
        close(target->pidfd);
}

static void destroy(struct recorder *recorder)
{
    perf_events_close(recorder->events);
    block_probes_destroy(recorder->options.probes);
    for (struct table_link *link = table_next(&recorder->threads, NULL), *next; link; link = next) {
        next = table_next(&recorder->threads, link);
        threads_remove(recorder, CONTAINER_OF(link, struct thread, link));
    }
    table_destroy(&recorder->threads);
    heap_clear(recorder);
    stack_log_destroy(recorder->window.stack_log);
    stack_table_destroy(&recorder->stacks);
    for (size_t index = 0; index < recorder->target_count; index++)
        close_target(&recorder->targets[index]);
    symbol_cache_destroy(recorder->own_symbols);
    process_namer_destroy(recorder->namer);
    profile_destroy(recorder->profile);
    free(recorder);
}

static bool add_target(struct recorder *recorder, uint32_t pid, struct error *error)
{
    struct target target = {.pid = pid, .refusal = ESRCH};

    if (recorder_find_target(recorder, pid))
        return true;
    if (recorder->target_count == RECORDER_MAX_PROCESSES)
        return error_set(error, "one recording takes at most %d processes", RECORDER_MAX_PROCESSES);
    target.pidfd = target_open(pid, error);
    if (target.pidfd < 0)
        return false;
    if (!target_check_readable(pid, error) || !(target.space = address_space_open(recorder->symbols, pid, error)) ||
        !(recorder_begin_program(recorder, &target, NULL, 0) || error_set(error, "out of memory"))) {
        close_target(&target);
        return false;
    }
    recorder->targets[recorder->target_count++] = target;
    return true;
}

static void forget_pidfd(struct target *target)
{
    close(target->pidfd);
    target->pidfd = -1;
}

/* Leaves the last refusal in `error`. */
static bool follow_targets(struct recorder *recorder, const struct recorder_options *options, struct error *error)
{
    size_t refused = 0;
    size_t followed = 0;

    for (size_t index = 0; index < options->pid_count; index++)
        refused += !add_target(recorder, options->pids[index], error);
    if (!recorder->target_count)
        return false;
    if (recorder->options.source->switches || recorder->options.source->faults)
        recorder->options.probes = block_probes_load(recorder->options.source->faults);
    if (recorder->options.source->faults && !recorder->options.probes)
        return error_set(error, "a heap profile needs eBPF to sample page faults; run as root, or grant CAP_BPF");
    recorder->events = perf_events_open(&recorder->options, error);
    if (!recorder->events)
        return false;
    /* This comes first, since a language may have to be part of each event. */
    for (size_t index = 0; index < recorder->target_count; index++)
        recorder_find_language(recorder, &recorder->targets[index]);
    threads_follow(recorder, NULL);
    for (size_t index = 0; index < recorder->target_count; index++) {
        struct target *target = &recorder->targets[index];

        if (target->followed) {
            followed++;
            /* What it mapped before its events were open made no record. */
            address_space_refresh(target->space);
            target->program->has_new_code = true;
        } else {
            refused++;
            target_explain(target->pid, target->refusal, error);
            forget_pidfd(target);
        }
    }
    if (followed && refused)
        recorder_note(recorder, "%zu of %zu processes could not be profiled: %s.", refused, followed + refused,
                      error->text);
    return followed > 0;
}

static bool prepare(struct recorder *recorder, const struct recorder_options *options, struct error *error)
{
    uint32_t frequency = options->frequency ? options->frequency : PROFILER_DEFAULT_FREQUENCY;

    if (options->kind > PROFILE_HEAP)
        return error_set(error, "perf events give no %s profile", PROFILE_EVENTS[options->kind].name);
    recorder->window.start_ns = recorder->end_ns = UINT64_MAX;
    recorder->language_room = LANGUAGE_MAX_BYTES;
    recorder->options =
        (struct perf_events_options){.source = &PERF_SOURCES[options->kind], .period_ns = SECOND_NS / frequency};
    if (!options->pid_count)
        return error_set(error, "there is no process to profile");
    if (frequency > MAX_FREQUENCY)
        return error_set(error, "the frequency can be at most %d Hz", MAX_FREQUENCY);
    if (!target_check_access(options->kind, &recorder->options.user_only, error))
        return false;
    if (!options->symbols)
        recorder->own_symbols = symbol_cache_create(SYMBOL_CACHE_DEFAULT_BYTES);
    recorder->symbols = options->symbols ? options->symbols : recorder->own_symbols;
    recorder->namer = process_namer_create();
    recorder->profile =
        profile_create_for(recorder->options.source->faults ? &HEAP_EVENT : &PROFILE_EVENTS[options->kind]);
    recorder->follower = options->follower;
    if (options->follower.listener && !(recorder->window.stack_log = stack_log_create()))
        return error_set(error, "out of memory");
    if (!recorder->symbols || !recorder->namer || !recorder->profile || !stack_table_init(&recorder->stacks) ||
        !table_init(&recorder->threads) || !table_init(&recorder->pages))
        return error_set(error, "out of memory");
    profile_facts(recorder->profile)->frequency = recorder->options.source->timed ? frequency : 0;
    return true;
}

struct recorder *recorder_open(const struct recorder_options *options, struct error *error)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);

    if (!recorder)
        return error_null(error, "out of memory");
    if (!prepare(recorder, options, error) || !follow_targets(recorder, options, error)) {
        destroy(recorder);
        return NULL;
    }
    /* Threads that are blocked already make no record, so their stacks are read from /proc before the window opens. */
    if (recorder->options.source->switches)
        threads_inspect(recorder, RECORDER_MAX_THREADS);
    if (recorder->options.source->faults)
        heap_begin(recorder);
    recorder->window.start_ns = clock_read_ns(CLOCK_MONOTONIC);
    profile_facts(recorder->profile)->start_ns = clock_read_ns(CLOCK_REALTIME);
    return recorder;
}

/* The kernel detaches the events of a process that gains privileges at an exec, so they must be opened again. */
static void follow_again(struct recorder *recorder, struct target *target)
{
    target->followed = false;
    threads_follow(recorder, target);
    if (target->followed) {
        address_space_refresh(target->space);
        recorder_begin_program(recorder, target, NULL, 0);
    } else if (target->refusal != ESRCH) {
        recorder_note(recorder, "Process %u gained privileges, and could not be profiled from then on.", target->pid);
    }
}

static void tick(struct recorder *recorder)
{
    bool missed = recorder->records_lost;

    recorder->records_lost = false;
    for (size_t index = 0; index < recorder->target_count; index++) {
        struct target *target = &recorder->targets[index];

        if (target->pidfd >= 0 && !target->thread_count && !missed)
            follow_again(recorder, target);
        else if (target->pidfd >= 0 && missed)
            address_space_refresh(target->space);
        if (target->pidfd >= 0 && target->program->has_new_code)
            recorder_find_language(recorder, target);
    }
    if (!recorder->options.source->switches)
        return;
    for (struct table_link *link = NULL; missed && (link = table_next(&recorder->threads, link));)
        CONTAINER_OF(link, struct thread, link)->unknown = true;
    threads_inspect(recorder, INSPECTIONS_IN_TICK);
}

/* Waits until a ring wants draining or the time has come. False if the recording is to end. */
static bool await_work(struct recorder *recorder, uint64_t until_ns, int stop)
{
    struct pollfd watched[RECORDER_MAX_PROCESSES + 1 + PERF_EVENTS_MAX_CPUS];
    size_t count = recorder->target_count;
    uint64_t left_ns = time_between(clock_read_ns(CLOCK_MONOTONIC), until_ns);
    uint64_t wait_ns = recorder->has_language ? MIN(left_ns, LANGUAGE_WAIT_NS) : left_ns;
    struct timespec timeout = {.tv_sec = (time_t)(wait_ns / SECOND_NS), .tv_nsec = (long)(wait_ns % SECOND_NS)};
    bool any_runs = false;

    for (size_t index = 0; index < count; index++)
        watched[index] = (struct pollfd){.fd = recorder->targets[index].pidfd, .events = POLLIN};
    watched[count] = (struct pollfd){.fd = stop, .events = POLLIN};
    if (ppoll(watched, count + 1 + perf_events_watch(recorder->events, watched + count + 1), &timeout, NULL) < 0)
        return errno == EINTR;
    for (size_t index = 0; index < count; index++) {
        if (watched[index].revents)
            forget_pidfd(&recorder->targets[index]);
        any_runs |= recorder->targets[index].pidfd >= 0;
    }
    return any_runs && !watched[count].revents;
}

static void take_until_end(struct recorder *recorder, int stop)
{
    uint64_t tick_ns = recorder->options.source->tick_ns;
    uint64_t next_tick_ns = recorder->window.start_ns + tick_ns;

    while (await_work(recorder, MIN(next_tick_ns, recorder->end_ns), stop) &&
           clock_read_ns(CLOCK_MONOTONIC) < recorder->end_ns) {
        uint64_t now_ns = recorder_drain(recorder);

        if (now_ns < next_tick_ns)
            continue;
        tick(recorder);
        next_tick_ns = now_ns + tick_ns;
        if (recorder->follower.listener && !recorder->follower.on_tick(recorder->follower.listener, recorder))
            break;
    }
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    recorder->end_ns = MIN(recorder->end_ns, now_ns);
}

static void finish_blocks(struct recorder *recorder, const struct perf_events_totals *totals)
{
    const struct block_window *window = &recorder->window;
    /* A block makes up to three records, so the lost records overstate it. The switches not read are a second bound. */
    uint64_t missed = MIN(totals->lost_records, time_between(recorder->departures, totals->counted));

    for (struct table_link *link = NULL; (link = table_next(&recorder->threads, link));) {
        struct thread *thread = CONTAINER_OF(link, struct thread, link);

        blocks_resume(&thread->blocks, &recorder->window, &thread->target->program->owner.unsampled, recorder->end_ns);
        recorder_end_thread(recorder, thread, recorder->end_ns);
    }
    missed += recorder->untracked;
    profile_facts(recorder->profile)->lost = missed + window->estimated + window->unsampled;
    if (window->estimated || window->unsampled)
        recorder_note(recorder,
                      "Threads blocked too often to take every stack. Of the blocks whose stacks were lost, %" PRIu64
                      " are counted under a like block of the same thread, and %" PRIu64 " under %s.",
                      window->estimated, window->unsampled, stack_table_no_stack(recorder->profile));
    if (missed)
        recorder_note(recorder, "Up to %" PRIu64 " blocks are missing from the counts and the times%s.", missed,
                      recorder->options.probes ? "" : "; with CAP_BPF, stacks would be rationed to prevent that");
}

/* A thread's timer on a CPU first fires after a whole period there, so brief threads are never seen. */
static void finish_samples(struct recorder *recorder, const struct perf_events_totals *totals)
{
    uint64_t due = totals->counted / recorder->options.period_ns;
    uint64_t missed = time_between(recorder->samples + totals->lost_records, due);

    profile_facts(recorder->profile)->lost = totals->lost_records;
    if (!recorder->options.user_only && !recorder->throttles && missed >= NOTABLE_SAMPLES && missed > due / 5)
        recorder_note(recorder,
                      "About %" PRIu64
                      "%% of the CPU time has no samples, since threads ran for less than one period on a CPU; "
                      "raise the frequency.",
                      100 * missed / due);
}

static void note_shortfalls(struct recorder *recorder)
{
    if (recorder->options.user_only)
        recorder_note(recorder, "Time in the kernel is left out; run as root, or grant CAP_PERFMON.");
    if (recorder->threads_left_out)
        recorder_note(recorder,
                      "%zu threads were left out, those that had run least: each takes a descriptor for each CPU, "
                      "up to %d in all or three quarters of `ulimit -n`.",
                      recorder->threads_left_out, PERF_EVENTS_MAX_DESCRIPTORS);
    if (recorder->by_affinity)
        recorder_note(recorder, "Threads were followed only on the CPUs that they were allowed at the start.");
    if (recorder->throttles)
        recorder_note(recorder,
                      "The kernel paused the sampling %" PRIu64 " times; lower the frequency, or raise "
                      "kernel.perf_event_max_sample_rate.",
                      recorder->throttles);
}

static void name_stacks(struct recorder *recorder)
{
    stack_table_flush(&recorder->stacks, recorder->symbols, recorder->profile);
    for (size_t index = 0; index < recorder->target_count; index++) {
        for (struct program *program = recorder->targets[index].program; program; program = program->earlier)
            stack_table_flush_owner(&program->owner, recorder->profile);
    }
}

struct profile *recorder_run(struct recorder *recorder, uint64_t duration_ns, int stop, struct error *error)
{
    struct profile *profile = recorder->profile;
    struct profile_facts *facts = profile_facts(profile);
    uint64_t start_ns = recorder->window.start_ns;

    (void)error;
    recorder->end_ns = start_ns + MIN(duration_ns, UINT64_MAX - 1 - start_ns);
    take_until_end(recorder, stop);
    struct perf_events_totals totals = perf_events_stop(recorder->events);
    recorder_drain(recorder);

    facts->end_ns = facts->start_ns + (recorder->end_ns - start_ns);
    if (recorder->options.source->switches)
        finish_blocks(recorder, &totals);
    else if (recorder->options.source->faults)
        heap_finish(recorder, &totals);
    else
        finish_samples(recorder, &totals);
    note_shortfalls(recorder);
    perf_events_close(recorder->events);
    recorder->events = NULL;

    if (recorder->follower.listener)
        recorder->follower.on_end(recorder->follower.listener, recorder, profile);
    else
        name_stacks(recorder);
    recorder->profile = NULL;
    destroy(recorder);
    return profile;
}
