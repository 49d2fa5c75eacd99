#include "daemon/status.h"

#include "base/clock.h"
#include "daemon/reload.h"
#include "output/metrics.h"
#include "output/prometheus.h"
#include "store/store.h"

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

static bool write_metrics(void *context, FILE *stream, const struct counters *refusals)
{
    const struct status *status = context;
    const char *refused = "talkmap_api_limits_hit_total";
    struct store_status history = store_status(status->store);

    if (!metrics_write(status->metrics, stream))
        return false;
    metrics_write_cost(stream);
    write_history(stream, &history);
    prometheus_write_figure(stream, "talkmap_tasks_running", "Tasks that are running.",
                            (double)tasks_running(status->tasks));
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
        .context = status,
        .default_window = default_window,
        .is_healthy = is_healthy,
        .write_metrics = write_metrics,
    };
}
