#include "daemon/status.h"

#include "client/exporter.h"
#include "daemon/policy_loader.h"
#include "daemon/reload.h"
#include "output/metrics/metrics.h"
#include "output/metrics/prometheus.h"
#include "policy/policies.h"
#include "store/store.h"
#include "symbols/cache/symbol_cache.h"
#include "task/recording/always_on.h"
#include "task/tasks.h"

static void write_figures(FILE *stream, const struct status *status)
{
    const struct store_status history = store_status(status->store);
    const struct tasks_totals tasks = tasks_totals(status->tasks);
    const struct policies_totals policies = policies_totals(policy_loader_policies(status->policy_loader));
    const struct always_on_counters always = always_on_counters(status->always_on);
    const struct symbol_cache_counters symbols = symbol_cache_counters(status->symbols);
    const struct exporter_totals export = exporter_totals(status->exporter);
    const struct {
        const char *name;
        const char *help;
        uint64_t value;
    } figures[] = {
        {"talkmap_capture_stalled_seconds", "How long capture has made no progress.",
         time_between(SECOND_NS, history.step_age_ns) / SECOND_NS},
        {"talkmap_store_healthy", "1, or 0 while the history cannot be written.", history.healthy},
        {"talkmap_store_disk_bytes", "Size of the history on disk.", history.disk_bytes},
        {"talkmap_store_queued_bytes", "What is waiting to be written to the history.", history.queued_bytes},
        {"talkmap_store_write_errors_total", "Writes to the history that failed.", history.write_errors},
        {"talkmap_store_dropped_steps_total", "Seconds that the history had no room for.", history.dropped_steps},
        {"talkmap_store_samples_total", "Samples written to the history.", history.written_samples},
        {"talkmap_store_dropped_samples_total", "Samples that the history had no room for.", history.dropped_samples},
        {"talkmap_store_traces_total", "Traces written to the history.", history.written_traces},
        {"talkmap_store_dropped_traces_total", "Traces that the history had no room for.", history.dropped_traces},
        {"talkmap_store_evictions_total", "Deletions that --max-disk forced.", history.evictions},
        {"talkmap_otlp_exported_traces_total", "Traces that the OTLP collector has taken.", export.exported},
        {"talkmap_otlp_dropped_traces_total", "Traces that the export's queue had no room for.", export.dropped},
        {"talkmap_otlp_failed_traces_total", "Traces that the collector refused, or never took.", export.failed},
        {"talkmap_otlp_retries_total", "Exports that had to be tried again.", export.retries},
        {"talkmap_otlp_rejected_spans_total", "Spans that the collector took and then rejected.",
         export.rejected_spans},
        {"talkmap_tasks_running", "Tasks that are running.", tasks.running},
        {"talkmap_profile_stacks_total", "Stacks that tasks have taken.", tasks.stacks},
        {"talkmap_profile_lost_stacks_total", "Stacks that tasks have lost.", tasks.lost_stacks},
        {"talkmap_profile_cut_stacks_total", "Stacks of tasks that lack their root.", tasks.cut_stacks},
        {"talkmap_profile_failures_total", "Tasks whose profile could not be taken or stored.", tasks.failed_profiles},
        {"talkmap_policies_armed", "Policies that are armed.", policies.count},
        {"talkmap_policy_fired_total", "Tasks that policies have started.", policies.fired},
        {"talkmap_policy_skipped_total", "Times that a policy could not start its task.", policies.skipped},
        {"talkmap_policy_reload_failures_total", "Reloads that kept old policies.",
         policy_loader_reload_failures(status->policy_loader)},
        {"talkmap_always_on_rounds_total", "Periods of --profile-every.", always.rounds},
        {"talkmap_always_on_profiles_total", "Always-on profiles that were stored.", always.profiles},
        {"talkmap_always_on_left_out_total", "Busy processes that a round had no room for.", always.left_out},
        {"talkmap_always_on_failures_total", "Always-on profiles that could not be taken or stored.", always.failures},
        {"talkmap_symbols_memory_bytes", "Memory that holds symbols and unwind tables.", symbols.bytes},
        {"talkmap_symbols_refused_total", "Tables, files and mappings that had no room.", symbols.refused},
        {"talkmap_rules_reload_failures_total", "Reloads that kept the old rules.", reload_failures(status->reload)},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(figures); index++)
        prometheus_write_figure(stream, figures[index].name, figures[index].help, (double)figures[index].value);
}

static bool write_metrics(void *context, FILE *stream, const struct counters *refusals)
{
    const struct status *status = context;
    const char *refused = "talkmap_api_limits_hit_total";

    if (!metrics_write(status->metrics, stream))
        return false;
    metrics_write_cost(stream);
    write_figures(stream, status);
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
        .file_start_ns = status->file_start_ns,
        .file_end_ns = status->file_end_ns,
        .context = status,
        .write_metrics = write_metrics,
    };
}
