/* What each record does to a recording. */

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "recorder/internal.h"
#include "recorder/node/node.h"
#include "recorder/python/python.h"

/* Per process. After this many execs, later programs are recorded under the name of the last one. */
#define MAX_PROGRAMS 64

bool recorder_begin_program(struct recorder *recorder, struct target *target, const char *command, uint64_t time_ns)
{
    struct program *earlier = target->program;
    struct program *program = target->program_count < MAX_PROGRAMS ? calloc(1, sizeof *program) : NULL;

    if (!program)
        return false;
    /* The earlier program's name was read from /proc after this exec, so it is really the new program's. */
    if (earlier && command && earlier->named_ns > time_ns)
        snprintf(earlier->owner.name, sizeof earlier->owner.name, "%s", earlier->command);

    struct process *process = target->pidfd >= 0 ? process_read(recorder->namer, target->pid) : NULL;
    *program = (struct program){.owner = {.pid = target->pid, .space = target->space},
                                .earlier = earlier,
                                .named_ns = command ? clock_read_ns(CLOCK_MONOTONIC) : 0};
    snprintf(program->command, sizeof program->command, "%s", command ? command : "[unknown]");
    snprintf(program->owner.name, sizeof program->owner.name, "%s", process ? process->name : program->command);
    process_release(process);
    target->program = program;
    target->program_count++;
    return true;
}

static const struct language *const LANGUAGES[] = {&PYTHON_LANGUAGE, &NODE_LANGUAGE, NULL};

static void hook_language(struct recorder *recorder, const struct stack_owner *owner)
{
    int program = owner->language->hook(owner->runtime, recorder->hooked);

    if (recorder->hooked)
        return;
    recorder->hooked = owner->runtime;
    if (program >= 0)
        perf_events_hook(recorder->events, program);
}

void recorder_find_language(struct recorder *recorder, struct target *target)
{
    struct stack_owner *owner = &target->program->owner;
    const struct language_process process = {target->pid, target->space, recorder->profile, &recorder->language_room};

    target->program->has_new_code = false;
    for (const struct language *const *language = LANGUAGES; *language && !owner->language; language++) {
        owner->runtime = (*language)->open(&process);
        owner->language = owner->runtime ? *language : NULL;
        recorder->has_language |= owner->language != NULL;
        if (owner->language && owner->language->hook)
            hook_language(recorder, owner);
    }
}

struct target *recorder_find_target(struct recorder *recorder, uint32_t pid)
{
    for (size_t index = 0; index < recorder->target_count; index++) {
        if (recorder->targets[index].pid == pid)
            return &recorder->targets[index];
    }
    return NULL;
}

static void take_cpu_sample(struct recorder *recorder, struct target *target, const struct record *record)
{
    recorder->samples++;
    if (record->time_ns < recorder->window.start_ns || record->time_ns > recorder->end_ns)
        return;
    /* Flushing is safe here: only the other kinds of recording keep pointers to stacks. */
    if (stack_table_is_full(&recorder->stacks))
        stack_table_flush(&recorder->stacks, recorder->symbols, recorder->profile);

    struct stack_weight *weight = stack_table_find(&recorder->stacks, &target->program->owner, &record->stack);
    weight->count++;
    weight->amount += recorder->options.period_ns;
}

/* A sample weighs the thread's time outside blocks since the last one, so waiting for a CPU counts too. */
static void take_wall_sample(struct recorder *recorder, struct thread *thread, const struct record *record)
{
    if (record->time_ns < recorder->window.start_ns)
        return;
    struct stack_weight *weight = stack_table_find(&recorder->stacks, &thread->target->program->owner, &record->stack);
    stack_log_add(recorder->window.stack_log,
                  &(struct moment){{record->time_ns, record->time_ns}, weight, thread->tid});
    weight->count++;
    weight->amount += blocks_take_running(&thread->blocks, &recorder->window, record->time_ns);
}

void recorder_end_thread(struct recorder *recorder, struct thread *thread, uint64_t time_ns)
{
    if (recorder->options.source->switches && recorder->options.source->timed && !thread->left_out)
        thread->target->program->owner.unsampled.amount +=
            blocks_take_running(&thread->blocks, &recorder->window, time_ns);
}

static void take_thread_record(struct recorder *recorder, struct target *target, const struct record *record)
{
    struct thread *thread = threads_get(recorder, target, record->tid);
    struct stack_owner *program = &target->program->owner;

    recorder->departures += record->type == RECORD_BLOCKED || record->type == RECORD_PREEMPTED;
    if (!thread) {
        recorder->untracked += record->type == RECORD_BLOCKED;
        return;
    }
    /* It has just started, or the record of its start was lost. */
    if (!thread->blocks.counted_ns)
        thread->blocks.counted_ns = record->time_ns;
    switch (record->type) {
    case RECORD_STACK:
        if (record->timed)
            take_wall_sample(recorder, thread, record);
        else
            blocks_sample(&thread->blocks, stack_table_find(&recorder->stacks, program, &record->stack),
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
        recorder_end_thread(recorder, thread, record->time_ns);
        threads_remove(recorder, thread);
        break;
    default:
        break;
    }
}

static void take_record(void *context, const struct record *record)
{
    struct recorder *recorder = context;
    struct target *target = recorder_find_target(recorder, record->pid);

    recorder->records_lost |= record->type == RECORD_LOSS;
    recorder->throttles += record->type == RECORD_THROTTLE;
    if (!target)
        return;
    switch (record->type) {
    case RECORD_OTHER:
    case RECORD_LOSS:
    case RECORD_THROTTLE:
        break;
    case RECORD_MAPPING:
        address_space_map(target->space, &record->mapping);
        target->program->has_new_code = true;
        break;
    case RECORD_EXEC:
        address_space_exec(target->space);
        recorder_begin_program(recorder, target, record->command, record->time_ns);
        break;
    default:
        if (record->type == RECORD_STACK && recorder->options.source->faults)
            heap_take(recorder, target, record);
        else if (record->type == RECORD_STACK && !recorder->options.source->switches)
            take_cpu_sample(recorder, target, record);
        else
            take_thread_record(recorder, target, record);
    }
}

uint64_t recorder_drain(struct recorder *recorder)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    /* Samples past the end are only counted, to be compared with the events' own totals. */
    uint64_t until_ns = recorder->options.source->switches ? MIN(now_ns, recorder->end_ns) : now_ns;

    perf_events_drain(recorder->events, until_ns, take_record, recorder);
    recorder->drained_ns = until_ns;
    return now_ns;
}
