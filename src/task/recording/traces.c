/* TRACE tasks. They record a service's wall time, and keep only what its threads did for its slow requests. The task's
 * own profile is the sum of those. */
#include <stdlib.h>

#include "config/config.h"
#include "store/traces.h"
#include "task/network/schedule.h"
#include "task/recording/recording.h"

#define LONGEST_NS (3600 * SECOND_NS)
#define DEFAULT_PERIOD_NS (10 * MILLISECOND_NS)
#define DEFAULT_TRACES 5

/* A catch with its stacks. */
struct kept {
    struct catch *catch;
    struct excerpt excerpts[2]; /* without the time of its calls, and with it */
};

struct tracing {
    const struct tasks_options *options;
    uint64_t duration_ns;
    struct recorder *recorder;
    struct schedule_slot *slot;
    struct hunt *hunt; /* the slot's */
    struct list uncut; /* catches */
    bool stored;
    struct error *error;
    size_t kept_count;
    struct kept kept[HUNT_MAX_TRACES * HUNT_MAX_REQUESTS];
};

static void cut(struct tracing *tracing, struct recorder *recorder, struct catch *catch)
{
    struct time_range whole = catch->whole;

    list_remove(&catch->link);
    tracing->kept[tracing->kept_count++] =
        (struct kept){catch,
                      {recorder_cut(recorder, catch->tid, catch->alone, catch->alone_count),
                       recorder_cut(recorder, catch->tid, &whole, 1)}};
}

static bool cut_new_catches(void *listener, struct recorder *recorder)
{
    struct tracing *tracing = listener;
    bool is_full = hunt_collect(tracing->hunt, &tracing->uncut);

    list_for_each (link, &tracing->uncut) {
        struct catch *catch = CONTAINER_OF(link, struct catch, link);
        if (recorder_has_reached(recorder, catch->whole.end_ns))
            cut(tracing, recorder, catch);
    }
    return !is_full || !list_is_empty(&tracing->uncut);
}

static void note_doubts(struct recorder *recorder, const struct kept *kept, struct profile *profile)
{
    if (!recorder_has_process(recorder, kept->catch->pid))
        profile_note(
            profile,
            SLICE("A request has no stacks, since its process began after the task or could not be profiled."));
    else if (!kept->catch->own_thread)
        profile_note(
            profile,
            SLICE("The thread also ran other requests or goroutines, so the stacks are not one request's alone."));
    if (kept->excerpts[0].is_late || kept->excerpts[1].is_late)
        profile_note(
            profile,
            SLICE("Threads switched too often to keep every stack of a request; the rest is under [no stack]."));
}

static void store_kept(struct tracing *tracing, struct recorder *recorder, const struct kept *kept, struct profile *sum)
{
    const struct catch *catch = kept->catch;
    struct profile *profiles[] = {profile_create(PROFILE_WALL), profile_create(PROFILE_WALL)};

    for (size_t index = 0; index < ARRAY_LENGTH(profiles) && profiles[index]; index++) {
        *profile_facts(profiles[index]) = (struct profile_facts){.frequency = profile_facts(sum)->frequency,
                                                                 .start_ns = catch->whole.start_ns,
                                                                 .end_ns = catch->whole.end_ns,
                                                                 .method = PROFILE_METHOD_PERF};
        recorder_name_excerpt(recorder, catch->pid, &kept->excerpts[index], profiles[index]);
        note_doubts(recorder, kept, profiles[index]);
    }
    if (profiles[0] && profiles[1]) {
        profile_merge(sum, profiles[1], 0);
        tracing->stored = store_put_span_profiles(
            tracing->options->store, (struct span_name){catch->trace_id, catch->span_id}, profiles, tracing->error);
    } else {
        tracing->stored = error_set(tracing->error, "out of memory");
    }
    profile_destroy(profiles[0]);
    profile_destroy(profiles[1]);
}

static void finish(void *listener, struct recorder *recorder, struct profile *sum)
{
    struct tracing *tracing = listener;
    struct schedule *schedule = tracing->options->schedule;

    schedule_stop(schedule, tracing->slot);
    bool has_ended = schedule_await(schedule, tracing->slot, SLOT_ENDED);
    hunt_collect(tracing->hunt, &tracing->uncut);
    if (has_ended)
        schedule_release(schedule, tracing->slot);
    list_for_each (link, &tracing->uncut)
        cut(tracing, recorder, CONTAINER_OF(link, struct catch, link));
    if (!tracing->kept_count)
        profile_note(sum, SLICE("No request was slow enough."));
    for (struct kept *kept = tracing->kept; kept < tracing->kept + tracing->kept_count; kept++) {
        if (tracing->stored)
            store_kept(tracing, recorder, kept, sum);
        free(kept->excerpts[0].shares);
        free(kept->excerpts[1].shares);
        free(kept->catch);
    }
}

static enum aptitude judge(const struct profile_request *request, uint32_t pid, enum profile_kind kind,
                           struct error *why)
{
    (void)pid, (void)kind;
    if (!strcmp(request->daemon->backend, "ebpf"))
        return APTITUDE_BEST;
    error_set(why, "a TRACE task needs eBPF capture, since packets don't show which thread serves a request");
    return APTITUDE_NONE;
}

static void *open_tracing(const struct profile_request *request, struct error *error)
{
    const struct hunt_options *wanted = &request->task->hunt;
    struct tracing *tracing = calloc(1, sizeof *tracing);
    struct schedule_entry entry = {
        .scope = task_scope(request->task),
        .rules = rules_from_flags(
            &(struct rule_flags){.has_min_duration = true, .min_duration_ns = wanted->min_duration_ns}, error),
        .hunt = hunt_create(wanted)};
    const struct recorder_options options = {.kind = PROFILE_WALL,
                                             .frequency = request->frequency,
                                             .pids = request->pids,
                                             .pid_count = request->pid_count,
                                             .symbols = request->symbols,
                                             .follower = {cut_new_catches, finish, tracing}};
    struct recorder *recorder =
        tracing && entry.rules && entry.hunt ? recorder_open(&options, error) : error_null(error, "out of memory");

    if (!recorder) {
        rules_destroy(entry.rules);
        hunt_destroy(entry.hunt);
        free(tracing);
        return NULL;
    }
    tracing->options = request->daemon;
    tracing->duration_ns = request->duration_ns;
    tracing->recorder = recorder;
    tracing->hunt = entry.hunt;
    list_init(&tracing->uncut);
    tracing->slot = schedule_add(tracing->options->schedule, &entry);
    schedule_await(tracing->options->schedule, tracing->slot, SLOT_RUNNING);
    return tracing;
}

static bool run_tracing(void *opened, int stop, struct profile *profiles[PROFILER_MAX_EVENTS], struct error *error)
{
    struct tracing *tracing = opened;

    tracing->error = error;
    tracing->stored = true;
    profiles[0] = recorder_run(tracing->recorder, tracing->duration_ns, stop, error);
    if (!tracing->stored)
        profile_note_cause(profiles[0], "The stacks of some requests could not be stored", error);
    free(tracing);
    return true;
}

static const struct profiler TRACE_PROFILER = {
    .method = PROFILE_METHOD_PERF, .judge = judge, .open = open_tracing, .run = run_tracing};

static bool read_request(struct task *task, const struct config_node *root, struct error *error)
{
    const struct config_node *period = config_find(root, "dump_period");
    const struct config_node *least = config_find(root, "min_duration");
    struct hunt_options *hunt = &task->hunt;
    const char *endpoint = "";
    int64_t traces = DEFAULT_TRACES;

    hunt->dump_period_ns = DEFAULT_PERIOD_NS;
    if (!config_get_text(config_find(root, "endpoint"), sizeof hunt->endpoint - 1, &endpoint, error) ||
        !config_get_duration(least, MILLISECOND_NS, &hunt->min_duration_ns, error) ||
        !config_get_duration(period, MILLISECOND_NS, &hunt->dump_period_ns, error) ||
        !config_get_integer(config_find(root, "max_traces"), 1, HUNT_MAX_TRACES, &traces, error))
        return false;
    if (hunt->dump_period_ns < MILLISECOND_NS || hunt->dump_period_ns > SECOND_NS)
        return config_fail(period, error, "dump_period must be from 1ms to 1s");
    snprintf(hunt->endpoint, sizeof hunt->endpoint, "%s", endpoint);
    hunt->max_traces = (uint32_t)traces;
    task->frequency = (uint32_t)((SECOND_NS + hunt->dump_period_ns / 2) / hunt->dump_period_ns);
    task->kinds[task->kind_count++] = PROFILE_WALL;
    task->profiler = &TRACE_PROFILER;
    return recording_check_request(task, root, LONGEST_NS, error);
}

const struct task_kind TRACE_KIND = {.runner = &RECORDING_RUNNER,
                                     .keys = {"endpoint", "min_duration", "dump_period", "max_traces"},
                                     .read = read_request};
