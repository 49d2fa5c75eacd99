#include "recorder/advice.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "proc/procfs/stat.h"
#include "profile/numbered.h"
#include "talkmap/time.h"

#define NOTABLE_SHARE 5 /* one in this many */
#define NOTABLE_WORK_NS (20 * MILLISECOND_NS)
#define NAMED_WORKERS 8

/* Every stack begins in an unnamed part of the C library, and most waits end in one. */
static bool wants_names(const struct profile_frame *frame, bool is_leaf)
{
    if (frame->script || !slice_starts_with(frame->name, SLICE("[")))
        return false;
    if (!frame->module.length)
        return slice_equals(frame->name, SLICE("[unknown]"));
    return !slice_equals(frame->module, SLICE("[vdso]")) &&
           (is_leaf || !slice_starts_with(frame->module, SLICE("libc.so")));
}

static void note_remedy(struct profile *profile, const struct profile_frame *frame)
{
    char sentence[PROFILE_NOTES_SIZE / 2];

    if (frame->kernel)
        snprintf(sentence, sizeof sentence,
                 "The kernel's functions have no names; run as root or grant CAP_SYSLOG, with kernel.kptr_restrict "
                 "below 2.");
    else if (!frame->module.length)
        snprintf(sentence, sizeof sentence,
                 "[unknown] is code made at run time; have its runtime write /tmp/perf-PID.map to name it.");
    else
        snprintf(sentence, sizeof sentence,
                 "Functions of %.*s have no names; install its debug symbols (a -dbgsym or -debuginfo package), or "
                 "don't strip it.",
                 (int)MIN(frame->module.length, 100), frame->module.data);
    if (!memchr(sentence, '\n', strlen(sentence)))
        profile_note(profile, slice_of(sentence));
}

void advice_note_unnamed(struct profile *profile)
{
    size_t column = profile_event_column(profile_event(profile), profile_event(profile)->by);
    uint64_t *weights = calloc(profile_frame_count(profile) + 1, sizeof *weights);
    uint64_t total = 0;

    for (size_t index = 0; weights && index < profile_stack_count(profile); index++) {
        const struct numbered_stack stack = profile_numbered_at(profile, index);
        total += stack.values[column];
        for (size_t level = stack.depth; level--;) {
            const struct profile_frame frame = profile_frame_at(profile, stack.frames[level]);
            if (frame.script)
                break;
            if (wants_names(&frame, level + 1 == stack.depth)) {
                weights[stack.frames[level]] += stack.values[column];
                break;
            }
        }
    }
    for (uint32_t number = 0; weights && number < profile_frame_count(profile); number++) {
        if (weights[number] > total / NOTABLE_SHARE) {
            const struct profile_frame frame = profile_frame_at(profile, number);
            note_remedy(profile, &frame);
        }
    }
    free(weights);
}

static size_t find(const uint32_t *pids, size_t count, uint32_t pid)
{
    size_t index = 0;

    while (index < count && pids[index] != pid)
        index++;
    return index;
}

static void add_children(const struct profile_request *request, uint32_t parent, struct family_times *times)
{
    uint32_t children[ADVICE_MAX_WORKERS];
    size_t count = process_children(parent, children, ARRAY_LENGTH(children));

    for (size_t index = 0; index < count && times->count < ADVICE_MAX_WORKERS; index++) {
        uint32_t child = children[index];
        if (child != (uint32_t)getpid() && find(request->pids, request->pid_count, child) == request->pid_count &&
            process_stat_cpu(child, &times->worker_ns[times->count]))
            times->workers[times->count++] = child;
    }
}

void advice_read_family(const struct profile_request *request, struct family_times *times)
{
    times->own_ns = times->count = 0;
    for (size_t index = 0; index < request->pid_count; index++) {
        uint64_t cpu_ns;
        times->own_ns += process_stat_cpu(request->pids[index], &cpu_ns) ? cpu_ns : 0;
        add_children(request, request->pids[index], times);
    }
    for (size_t index = 0; index < times->count; index++)
        add_children(request, times->workers[index], times);
}

void advice_note_workers(struct profile *profile, const struct family_times *before, const struct family_times *after)
{
    struct error pids = {""};
    uint64_t workers_ns = 0;
    size_t busy = 0;

    for (size_t index = 0; index < after->count; index++) {
        size_t earlier = find(before->workers, before->count, after->workers[index]);
        uint64_t used_ns =
            time_between(earlier < before->count ? before->worker_ns[earlier] : 0, after->worker_ns[index]);
        workers_ns += used_ns;
        if (used_ns && busy++ < NAMED_WORKERS)
            error_set(&pids, "%s%s%u", pids.text, *pids.text ? "," : "", after->workers[index]);
    }
    if (workers_ns < NOTABLE_WORK_NS || workers_ns <= time_between(before->own_ns, after->own_ns))
        return;
    error_set(&pids, "profile them with --service NAME, or --pid %s%s", pids.text,
              busy > NAMED_WORKERS ? " and others" : "");
    profile_note_cause(profile, "Most of the work was done by its workers, child processes that were not profiled",
                       &pids);
}
