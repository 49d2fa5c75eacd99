#include "recorder/profiling.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/thread.h"
#include "proc/procfs/stat.h"
#include "recorder/advice.h"
#include "recorder/profilers.h"
#include "recorder/recorder.h"

/* The processes that one profiler takes. */
struct way {
    const struct profiler *profiler;
    struct profile_request request;
    uint32_t pids[RECORDER_MAX_PROCESSES];
    struct error lack;     /* of a better way; empty if there is none */
    struct error unopened; /* why one that was chosen first failed to open, or empty */
    void *recording;       /* NULL if it did not open */
    int stop;
    pthread_t thread;
    bool has_thread;
    bool succeeded;
    struct profile *profiles[PROFILER_MAX_EVENTS];
    struct error failure;
};

/* The processes that ran at the opening. */
struct lives {
    uint32_t pids[RECORDER_MAX_PROCESSES];
    uint64_t births[RECORDER_MAX_PROCESSES];
    size_t count;
};

struct profiling {
    struct profile_request request;
    struct way ways[PROFILING_MAX_WAYS]; /* the last is for perf events, which stand in for any that fails to open */
    size_t refused;                      /* processes */
    struct error refusal;
    struct lives lives;
};

#define for_each_way(way, profiling)                                                                                   \
    for (struct way * (way) = (profiling)->ways; (way) < (profiling)->ways + PROFILING_MAX_WAYS; (way)++)

bool profiling_check(const struct profile_request *request, struct error *error)
{
    error_set(error, "there is no process to profile");
    for (size_t index = 0; index < request->pid_count; index++) {
        if (profiler_choose(request, request->pids[index], error))
            return true;
    }
    return false;
}

static void refuse(struct profiling *profiling, size_t processes, const struct error *cause)
{
    profiling->refused += processes;
    profiling->refusal = *cause;
}

static struct way *assign(struct profiling *profiling, uint32_t pid, const struct profiler *profiler)
{
    struct way *last = &profiling->ways[PROFILING_MAX_WAYS - 1];
    struct way *way = profiler == &PERF_PROFILER ? last : profiling->ways;

    while (way < last && way->profiler && way->profiler != profiler)
        way++;
    if (!way->profiler) {
        way->profiler = profiler;
        way->request = profiling->request;
        way->request.pids = way->pids;
        way->request.pid_count = 0;
    }
    way->pids[way->request.pid_count++] = pid;
    return way;
}

static void choose_way(struct profiling *profiling, uint32_t pid)
{
    struct error why;
    const struct profiler *profiler = profiler_choose(&profiling->request, pid, &why);
    struct way *way = profiler ? assign(profiling, pid, profiler) : NULL;

    if (!way)
        refuse(profiling, 1, &why);
    else if (*why.text)
        way->lack = why;
}

static void open_way(struct profiling *profiling, struct way *way)
{
    const struct profile_request *request = &profiling->request;
    bool may_fall_back = way->profiler != &PERF_PROFILER && !request->only && !request->url && request->kind_count == 1;
    struct error ignored;

    way->recording = way->profiler->open(&way->request, &way->failure);
    for (size_t index = 0; !way->recording && index < way->request.pid_count; index++) {
        uint32_t pid = way->pids[index];
        if (may_fall_back && PERF_PROFILER.judge(request, pid, request->kinds[0], &ignored))
            assign(profiling, pid, &PERF_PROFILER)->unopened = way->failure;
        else
            refuse(profiling, 1, &way->failure);
    }
}

static void add_life(struct lives *lives, uint32_t pid)
{
    struct process_stat stat;

    if (!process_stat_read(pid, &stat) || stat.ended)
        return;
    lives->pids[lives->count] = pid;
    lives->births[lives->count++] = stat.birth;
}

static void note_exits(struct profile *profile, const struct lives *lives)
{
    char sentence[128];
    size_t exited = 0;
    uint32_t pid = 0;

    for (size_t index = 0; index < lives->count; index++) {
        struct process_stat stat;

        if (process_stat_read(lives->pids[index], &stat) && !stat.ended && stat.birth == lives->births[index])
            continue;
        pid = lives->pids[index];
        exited++;
    }
    if (exited > 1)
        snprintf(sentence, sizeof sentence, "%zu of %zu processes exited during the profile.", exited, lives->count);
    else
        snprintf(sentence, sizeof sentence, "Process %u exited during the profile.", pid);
    if (exited)
        profile_note(profile, slice_of(sentence));
}

struct profiling *profiling_open(const struct profile_request *request, struct error *error)
{
    if (!request->pid_count || request->pid_count > RECORDER_MAX_PROCESSES)
        return error_null(error, "one recording takes from 1 to %d processes", RECORDER_MAX_PROCESSES);
    struct profiling *profiling = calloc(1, sizeof *profiling);
    bool any_open = false;

    if (!profiling)
        return error_null(error, "out of memory");
    profiling->request = *request;
    for (size_t index = 0; index < request->pid_count; index++) {
        add_life(&profiling->lives, request->pids[index]);
        choose_way(profiling, request->pids[index]);
    }
    for_each_way (way, profiling) {
        if (way->profiler)
            open_way(profiling, way);
        any_open |= way->recording != NULL;
    }
    if (any_open)
        return profiling;
    *error = profiling->refusal;
    free(profiling);
    return NULL;
}

static bool takes_no_time(const struct way *way)
{
    return way->profiler->is_snapshot && way->profiler->is_snapshot(way->request.kinds[0]);
}

bool profiling_is_snapshot(const struct profiling *profiling)
{
    for (size_t index = 0; index < PROFILING_MAX_WAYS; index++) {
        if (profiling->ways[index].recording && !takes_no_time(&profiling->ways[index]))
            return false;
    }
    return true;
}

static void *run_way(void *argument)
{
    struct way *way = argument;

    way->succeeded = way->profiler->run(way->recording, way->stop, way->profiles, &way->failure);
    return NULL;
}

/* The last runs on this thread, so the usual request, with one way, starts none. */
static void run_ways(struct profiling *profiling, int stop)
{
    struct way *last = NULL;
    struct error ignored;

    for_each_way (way, profiling) {
        if (!way->recording)
            continue;
        way->stop = stop;
        if (last)
            last->has_thread = thread_start(&last->thread, "profile's", run_way, last, &ignored);
        last = way;
    }
    for_each_way (way, profiling) {
        if (way->recording && !way->has_thread)
            run_way(way);
    }
    for_each_way (way, profiling) {
        if (way->has_thread)
            pthread_join(way->thread, NULL);
        if (way->recording && !way->succeeded)
            refuse(profiling, way->request.pid_count, &way->failure);
    }
}

void profiling_note_lack(struct profile *profile, const struct error *why)
{
    if (*why->text)
        profile_note_cause(profile, "A better way was lacking", why);
}

static void describe(const struct profiling *profiling, const struct way *way, struct profile *profile)
{
    struct profile_facts *facts = profile_facts(profile);
    char lead[96];

    if (!*facts->method)
        snprintf(facts->method, sizeof facts->method, "%s", way->profiler->method);
    profiling_note_lack(profile, &way->unopened);
    snprintf(lead, sizeof lead, "%zu of %zu processes could not be profiled", profiling->refused,
             profiling->request.pid_count);
    if (profiling->refused)
        profile_note_cause(profile, lead, &profiling->refusal);
}

bool profiling_run_parts(struct profiling *profiling, int stop, struct profiling_parts *parts, struct error *error)
{
    parts->count = 0;
    run_ways(profiling, stop);
    for_each_way (way, profiling) {
        if (!way->succeeded)
            continue;
        for (size_t kind = 0; kind < profiling->request.kind_count; kind++)
            describe(profiling, way, way->profiles[kind]);
        parts->snapshots[parts->count] = takes_no_time(way);
        parts->lacks[parts->count] = way->lack;
        memcpy(parts->profiles[parts->count++], way->profiles, sizeof way->profiles);
    }
    *error = profiling->refusal;
    free(profiling);
    return parts->count > 0;
}

bool profiling_run(struct profiling *profiling, int stop, struct profile *profiles[PROFILER_MAX_EVENTS],
                   struct error *error)
{
    const struct profile_request request = profiling->request;
    const struct lives lives = profiling->lives;
    struct profiling_parts parts;
    struct family_times before;
    struct family_times after;

    advice_read_family(&request, &before);
    if (!profiling_run_parts(profiling, stop, &parts, error))
        return false;
    advice_read_family(&request, &after);
    for (size_t kind = 0; kind < request.kind_count; kind++) {
        for (size_t part = 0; part < parts.count; part++)
            profiling_note_lack(parts.profiles[part][kind], &parts.lacks[part]);
        profiles[kind] = parts.profiles[0][kind];
        for (size_t part = 1; part < parts.count; part++) {
            profile_merge(profiles[kind], parts.profiles[part][kind], 0);
            profile_destroy(parts.profiles[part][kind]);
        }
        note_exits(profiles[kind], &lives);
        advice_note_workers(profiles[kind], &before, &after);
        advice_note_unnamed(profiles[kind]);
    }
    return true;
}
