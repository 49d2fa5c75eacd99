#include "recorder/profilers.h"

#include <stdlib.h>

#include "base/macros.h"
#include "recorder/recorder.h"

struct perf_recording {
    struct recorder *recorder;
    uint64_t duration_ns;
};

static enum aptitude judge_perf(const struct profile_request *request, uint32_t pid, enum profile_kind kind,
                                struct error *why)
{
    (void)pid, (void)why;
    return request->kind_count == 1 && kind <= PROFILE_OFF_CPU ? APTITUDE_SOME : APTITUDE_NONE;
}

static void *open_perf(const struct profile_request *request, struct error *error)
{
    const struct recorder_options options = {request->kinds[0], request->frequency, request->pids, request->pid_count,
                                             request->symbols};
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

const struct profiler PERF_PROFILER = {.judge = judge_perf, .open = open_perf, .run = run_perf};

static const struct profiler *const PROFILERS[] = {&PERF_PROFILER};

const struct profiler *profiler_choose(const struct profile_request *request, struct error *error)
{
    const struct profiler *chosen = NULL;
    enum aptitude best = APTITUDE_NONE;

    error_set(error, "pid %u has no %s profile", request->pids[0], PROFILE_EVENTS[request->kinds[0]].title);
    for (size_t index = 0; index < ARRAY_LENGTH(PROFILERS); index++) {
        enum aptitude least = APTITUDE_BEST;
        for (size_t at = 0; at < request->kind_count; at++) {
            enum aptitude aptitude = PROFILERS[index]->judge(request, request->pids[0], request->kinds[at], error);
            least = MIN(least, aptitude);
        }
        if (least > best)
            chosen = PROFILERS[index];
        best = MAX(best, least);
    }
    return chosen;
}
