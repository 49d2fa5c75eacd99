/* What each record does to a recording. */

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "recorder/internal.h"

/* Per process. After this many execs, later programs are recorded under the name of the last one. */
#define MAX_PROGRAMS 64

bool subject_begin_program(struct recorder *recorder, struct subject *subject, const char *command, uint64_t time_ns)
{
    struct program *earlier = subject->program;
    struct program *program = subject->program_count < MAX_PROGRAMS ? calloc(1, sizeof *program) : NULL;

    if (!program)
        return false;
    /* The earlier program's name was read from /proc after this exec, so it is really the new program's. */
    if (earlier && command && earlier->named_ns > time_ns)
        snprintf(earlier->tally.name, sizeof earlier->tally.name, "%s", earlier->command);

    struct process *process = subject->pidfd >= 0 ? process_read(recorder->namer, subject->pid) : NULL;
    *program = (struct program){.tally = {.pid = subject->pid, .space = subject->space},
                                .earlier = earlier,
                                .named_ns = command ? clock_read_ns(CLOCK_MONOTONIC) : 0};
    snprintf(program->command, sizeof program->command, "%s", command ? command : "[unknown]");
    snprintf(program->tally.name, sizeof program->tally.name, "%s", process ? process->name : program->command);
    process_release(process);
    subject->program = program;
    subject->program_count++;
    return true;
}

static struct subject *find_subject(struct recorder *recorder, uint32_t pid)
{
    for (size_t index = 0; index < recorder->subject_count; index++) {
        if (recorder->subjects[index].pid == pid)
            return &recorder->subjects[index];
    }
    return NULL;
}

static void take_cpu_sample(struct recorder *recorder, struct subject *subject, const struct record *record)
{
    recorder->samples++;
    if (record->time_ns < recorder->window.start_ns || record->time_ns > recorder->end_ns)
        return;
    /* Flushing is safe here: only off-CPU recordings keep pointers to stacks. */
    if (tally_is_full(&recorder->tally))
        tally_flush(&recorder->tally, recorder->symbols, recorder->profile);

    struct tally_weight *weight = tally_find(&recorder->tally, &subject->program->tally, &record->stack);
    weight->count++;
    weight->duration_ns += recorder->options.period_ns;
}

static void take_thread_record(struct recorder *recorder, struct subject *subject, const struct record *record)
{
    struct thread *thread = threads_get(recorder, subject, record->tid);
    struct tally_program *program = &subject->program->tally;

    recorder->departures += record->type == RECORD_BLOCKED || record->type == RECORD_PREEMPTED;
    if (!thread) {
        recorder->untracked += record->type == RECORD_BLOCKED;
        return;
    }
    switch (record->type) {
    case RECORD_STACK:
        blocks_sample(&thread->blocks, tally_find(&recorder->tally, program, &record->stack),
                      block_probes_skipped(recorder->options.probes, &record->stack.user));
        break;
    case RECORD_BLOCKED:
    case RECORD_PREEMPTED:
        thread->unknown = false;
        blocks_leave(&thread->blocks, record->type == RECORD_BLOCKED, record->time_ns);
        break;
    case RECORD_RESUMED:
        blocks_resume(&thread->blocks, &recorder->window, &program->unsampled, record->time_ns);
        break;
    case RECORD_THREAD_END:
        threads_remove(recorder, thread);
        break;
    default:
        break;
    }
}

static void take_record(void *context, const struct record *record)
{
    struct recorder *recorder = context;
    struct subject *subject = find_subject(recorder, record->pid);

    recorder->records_lost |= record->type == RECORD_LOSS;
    recorder->throttles += record->type == RECORD_THROTTLE;
    if (!subject)
        return;
    switch (record->type) {
    case RECORD_OTHER:
    case RECORD_LOSS:
    case RECORD_THROTTLE:
        break;
    case RECORD_MAPPING:
        address_space_map(subject->space, &record->mapping);
        break;
    case RECORD_EXEC:
        address_space_exec(subject->space);
        subject_begin_program(recorder, subject, record->command, record->time_ns);
        break;
    default:
        if (record->type == RECORD_STACK && recorder->options.source->timed)
            take_cpu_sample(recorder, subject, record);
        else
            take_thread_record(recorder, subject, record);
    }
}

uint64_t recorder_drain(struct recorder *recorder)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    /* Samples past the end are only counted, to be compared with the events' own totals. */
    uint64_t until_ns = recorder->options.source->timed ? now_ns : MIN(now_ns, recorder->end_ns);

    perf_events_drain(recorder->events, until_ns, take_record, recorder);
    return now_ns;
}
