#include "daemon/status.h"

#include "base/clock.h"
#include "daemon/policy_loader.h"
#include "daemon/reload.h"
#include "output/metrics/metrics.h"
#include "output/metrics/prometheus.h"
#include "policy/policies.h"
#include "store/store.h"
#include "symbols/cache/symbol_cache.h"
#include "task/recording/always_on.h"
#include "task/tasks.h"

#define DEFAULT_WINDOW_NS (300 * SECOND_NS)
#define LONGEST_LAG_NS (2 * SECOND_NS)

static void default_window(void *context, uint64_t *from_ns, uint64_t *to_ns)
{
    const struct status *status = context;
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    uint64_t latest_ns = store_status(status->store).latest_ns;

    /* Steps are in event time, which doesn't follow when the clock is set. */
    if (latest_ns && (latest_ns > now_ns || now_ns - latest_ns > LONGEST_LAG_NS))
        now_ns = latest_ns;
    *to_ns = status->file_end_ns ? status->file_end_ns : now_ns - now_ns % SECOND_NS;
    *from_ns = status->file_end_ns ? status->file_start_ns : time_between(DEFAULT_WINDOW_NS, *to_ns);
}

static bool is_healthy(void *context, struct error *cause)
{
    struct store_status history = store_status(((const struct status *)context)->store);

    return history.healthy || error_set(cause, "the history cannot be written: %s", history.problem);
}

static void write_history(FILE *stream, const struct store_status *history)
{
    prometheus_write_figure(stream, "talkmap_store_healthy", "1, or 0 while the history cannot be written.",
                            history->healthy);
    prometheus_write_figure(stream, "talkmap_store_disk_bytes", "Size of the history on disk.",
                            (double)history->disk_bytes);
    prometheus_write_figure(stream, "talkmap_store_queued_bytes", "What is waiting to be written to the history.",
                            (double)history->queued_bytes);
    prometheus_write_figure(stream, "talkmap_store_write_errors_total", "Writes to the history that failed.",
                            (double)history->write_errors);
    prometheus_write_figure(stream, "talkmap_store_dropped_steps_total", "Seconds that the history had no room for.",
                            (double)history->dropped_steps);
    prometheus_write_figure(stream, "talkmap_store_samples_total", "Samples written to the history.",
                            (double)history->written_samples);
    prometheus_write_figure(stream, "talkmap_store_dropped_samples_total", "Samples that the history had no room for.",
                            (double)history->dropped_samples);
    prometheus_write_figure(stream, "talkmap_store_evictions_total", "Deletions that --max-disk forced.",
                            (double)history->evictions);
}

static void write_tasks(FILE *stream, const struct tasks_totals *tasks)
{
    prometheus_write_figure(stream, "talkmap_tasks_running", "Tasks that are running.", (double)tasks->running);
    prometheus_write_figure(stream, "talkmap_profile_stacks_total", "Stacks that tasks have taken.",
                            (double)tasks->stacks);
    prometheus_write_figure(stream, "talkmap_profile_lost_stacks_total", "Stacks that tasks have lost.",
                            (double)tasks->lost_stacks);
    prometheus_write_figure(stream, "talkmap_profile_cut_stacks_total", "Stacks of tasks that lack their root.",
                            (double)tasks->cut_stacks);
    prometheus_write_figure(stream, "talkmap_profile_failures_total",
                            "Tasks whose profile could not be taken or stored.", (double)tasks->failed_profiles);
}

static void write_policies(FILE *stream, struct policy_loader *loader)
{
    struct policies_totals policies = policies_totals(policy_loader_policies(loader));

    prometheus_write_figure(stream, "talkmap_policies_armed", "Policies that are armed.", (double)policies.count);
    prometheus_write_figure(stream, "talkmap_policy_fired_total", "Tasks that policies have started.",
                            (double)policies.fired);
    prometheus_write_figure(stream, "talkmap_policy_skipped_total", "Times that a policy could not start its task.",
                            (double)policies.skipped);
    prometheus_write_figure(stream, "talkmap_policy_reload_failures_total", "Reloads that kept old policies.",
                            (double)policy_loader_reload_failures(loader));
}

static void write_profiling(FILE *stream, const struct status *status)
{
    struct always_on_counters always = always_on_counters(status->always_on);
    struct symbol_cache_counters symbols = symbol_cache_counters(status->symbols);

    prometheus_write_figure(stream, "talkmap_always_on_rounds_total", "Periods of --profile-every.",
                            (double)always.rounds);
    prometheus_write_figure(stream, "talkmap_always_on_profiles_total", "Always-on profiles that were stored.",
                            (double)always.profiles);
    prometheus_write_figure(stream, "talkmap_always_on_left_out_total", "Busy processes that a round had no room for.",
                            (double)always.left_out);
    prometheus_write_figure(stream, "talkmap_always_on_failures_total",
                            "Always-on profiles that could not be taken or stored.", (double)always.failures);
    prometheus_write_figure(stream, "talkmap_symbols_memory_bytes", "Memory that holds symbols and unwind tables.",
                            (double)symbols.bytes);
    prometheus_write_figure(stream, "talkmap_symbols_refused_total", "Tables, files and mappings that had no room.",
                            (double)symbols.refused);
}

static bool write_metrics(void *context, FILE *stream, const struct counters *refusals)
{
    const struct status *status = context;
    const char *refused = "talkmap_api_limits_hit_total";
    struct store_status history = store_status(status->store);
    struct tasks_totals tasks = tasks_totals(status->tasks);

    if (!metrics_write(status->metrics, stream))
        return false;
    metrics_write_cost(stream);
    write_history(stream, &history);
    write_tasks(stream, &tasks);
    write_policies(stream, status->policy_loader);
    write_profiling(stream, status);
    prometheus_write_figure(stream, "talkmap_rules_reload_failures_total", "Reloads that kept the old rules.",
                            (double)reload_failures(status->reload));
    prometheus_write_family(stream, refused, "Clients of the API that met one of its limits.");
    for (size_t index = 0; index < refusals->limit_count; index++)
        prometheus_write_sample(stream, refused, "limit", refusals->limits[index].name,
                                (double)refusals->limits[index].count);
    return true;
}

struct server_backend status_backend(struct status *status)
{
    return (struct server_backend){
        .store = status->store,
        .tasks = status->tasks,
        .policies = policy_loader_policies(status->policy_loader),
        .profile_every_ns = status->profile_every_ns,
        .context = status,
        .default_window = default_window,
        .is_healthy = is_healthy,
        .write_metrics = write_metrics,
    };
}
