#include "recorder/profilers.h"

#include <stdlib.h>

#include "base/macros.h"
#include "recorder/go/go.h"
#include "recorder/jvm/java.h"
#include "recorder/recorder.h"

struct perf_recording {
    struct recorder *recorder;
    uint64_t duration_ns;
};

static enum aptitude judge_perf(const struct profile_request *request, uint32_t pid, enum profile_kind kind,
                                struct error *why)
{
    (void)pid, (void)why;
    return request->kind_count == 1 && kind <= PROFILE_HEAP ? APTITUDE_SOME : APTITUDE_NONE;
}

static void *open_perf(const struct profile_request *request, struct error *error)
{
    const struct recorder_options options = {.kind = request->kinds[0],
                                             .frequency = request->frequency,
                                             .pids = request->pids,
                                             .pid_count = request->pid_count,
                                             .symbols = request->symbols};
    struct perf_recording *recording = malloc(sizeof *recording);

    if (!recording)
        return error_null(error, "out of memory");
    *recording = (struct perf_recording){recorder_open(&options, error), request->duration_ns};
    if (recording->recorder)
        return recording;
    free(recording);
    return NULL;
}

static bool run_perf(void *opened, int stop, struct profile *profiles[PROFILER_MAX_EVENTS], struct error *error)
{
    struct perf_recording *recording = opened;

    profiles[0] = recorder_run(recording->recorder, recording->duration_ns, stop, error);
    free(recording);
    return profiles[0] != NULL;
}

const struct profiler PERF_PROFILER = {
    .method = PROFILE_METHOD_PERF, .judge = judge_perf, .open = open_perf, .run = run_perf};

static const struct profiler *const PROFILERS[] = {&PERF_PROFILER, &GO_PROFILER, &JAVA_PROFILER};

static enum aptitude judge_all_kinds(const struct profiler *profiler, const struct profile_request *request,
                                     uint32_t pid, struct error *why)
{
    enum aptitude least = APTITUDE_BEST;

    for (size_t index = 0; index < request->kind_count && least != APTITUDE_NONE; index++) {
        enum aptitude aptitude = profiler->judge(request, pid, request->kinds[index], why);
        least = MIN(least, aptitude);
    }
    return least;
}

static const char *languages_with(enum profile_kind kind)
{
    if (kind == PROFILE_ALLOC)
        return "Go and Java programs";
    return kind < PROFILE_BLOCK ? "Java programs" : "Go programs";
}

const struct profiler *profiler_choose(const struct profile_request *request, uint32_t pid, struct error *why)
{
    const struct profiler *const *ways = request->only ? &request->only : PROFILERS;
    size_t count = request->only ? 1 : ARRAY_LENGTH(PROFILERS);
    const struct profiler *chosen = NULL;
    enum aptitude best = APTITUDE_NONE;
    enum profile_kind kind = request->kinds[0];

    *why->text = '\0';
    for (size_t index = 0; index < count; index++) {
        enum aptitude aptitude = judge_all_kinds(ways[index], request, pid, why);
        if (aptitude > best)
            chosen = ways[index];
        best = MAX(best, aptitude);
    }
    if (best == APTITUDE_BEST)
        *why->text = '\0';
    if (chosen || *why->text)
        return chosen;
    if (request->only || kind <= PROFILE_HEAP)
        return error_null(why, "pid %u is not a program that can be profiled with %s", pid,
                          request->only ? request->only->method : PROFILE_METHOD_PERF);
    return error_null(why, "only %s have the event %s, and pid %u is not one", languages_with(kind),
                      profile_kind_name(kind), pid);
}
