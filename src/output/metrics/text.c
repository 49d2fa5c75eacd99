/* The names of the metrics, and their text. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "output/metrics/metrics.h"
#include "output/metrics/totals.h"
#include "proc/procfs/stat.h"

struct family {
    const char *name;
    const char *help;
};

/* One set of labels of a family about requests. */
struct series {
    FILE *stream;
    const char *name;
    const struct pair_totals *pair;
    enum connection_type type;
};

static const struct family PAIR_FAMILIES[PAIR_FIGURES] = {
    [PAIR_REQUEST_BYTES] = {"talkmap_request_bytes_total", "Transport payload from the client to the server."},
    [PAIR_RESPONSE_BYTES] = {"talkmap_response_bytes_total", "Transport payload from the server to the client."},
    [PAIR_CONNECTIONS] = {"talkmap_connections_total", "Connections established."},
    [PAIR_OPEN_CONNECTIONS] = {"talkmap_open_connections", "Connections that are open."},
    [PAIR_FAILED_CONNECTS] = {"talkmap_failed_connects_total", "Connects that were refused or timed out."},
    [PAIR_RETRANSMITS] = {"talkmap_retransmits_total", "Segments sent again."},
    [PAIR_UNANSWERED] = {"talkmap_unanswered_requests_total", "Requests that got no answer."},
    [PAIR_ONE_WAY] = {"talkmap_one_way_messages_total", "Messages that get no reply by design."},
    [PAIR_ABORTED] = {"talkmap_aborted_requests_total", "Requests whose response the server cut off."},
    [PAIR_ABANDONED] = {"talkmap_abandoned_requests_total", "Requests whose client gave up before the response."},
    [PAIR_REFUSED_LOGINS] = {"talkmap_refused_logins_total", "Logins that the server refused."},
    [PAIR_WAITING] = {"talkmap_waiting_requests", "Requests that have had no response for 5 s or more."},
    [PAIR_RESETS] = {"talkmap_resets_total", "Connections that a reset ended."},
    [PAIR_SLOW_CONNECTS] = {"talkmap_slow_connects_total", "Connects whose SYN had to be repeated."},
    [PAIR_CALLER_ERRORS] = {"talkmap_grpc_caller_errors_total", "Failed requests whose gRPC code blames the client."},
};

static void write_pair_labels(FILE *stream, const struct pair_totals *pair)
{
    static const char *const seen_at[SEEN_AT_KINDS] = {"client", "server", "both"};

    prometheus_write_label(stream, "client", &pair->client.name);
    fputc(',', stream);
    prometheus_write_label(stream, "server", &pair->server.name);
    fprintf(stream, ",seen_at=\"%s\",", seen_at[pair->seen_at]);
    prometheus_write_label(stream, "client_service", &pair->client.service);
    fputc(',', stream);
    prometheus_write_label(stream, "server_service", &pair->server.service);
}

/* `bound` is NULL outside a bucket. */
static void write_request_sample(const struct series *series, const char *suffix, const char *bound, double value)
{
    fprintf(series->stream, "%s%s{", series->name, suffix);
    write_pair_labels(series->stream, series->pair);
    fprintf(series->stream, ",connection_type=\"%s\"",
            (const char *[CONNECTION_TYPES]){"", "database", "messaging_system"}[series->type]);
    if (bound)
        fprintf(series->stream, ",le=\"%s\"", bound);
    fputc('}', series->stream);
    prometheus_write_value(series->stream, value);
}

static void write_requests(const struct series *series, const struct request_totals *totals)
{
    write_request_sample(series, "", NULL, (double)totals->requests);
}

static void write_failed(const struct series *series, const struct request_totals *totals)
{
    write_request_sample(series, "", NULL, (double)totals->failed);
}

static void write_histogram(const struct series *series, const struct request_totals *totals)
{
    uint64_t count = 0;

    for (size_t bucket = 0; bucket <= METRICS_BOUNDS; bucket++) {
        char bound[16] = "+Inf";
        if (bucket < METRICS_BOUNDS)
            snprintf(bound, sizeof bound, "%g", (double)METRICS_BOUNDS_NS[bucket] / (double)SECOND_NS);
        count += totals->buckets[bucket];
        write_request_sample(series, "_bucket", bound, (double)count);
    }
    write_request_sample(series, "_sum", NULL, totals->sum_ns / (double)SECOND_NS);
    write_request_sample(series, "_count", NULL, (double)count);
}

/* talkmap times a call once, where `seen_at` says. Both histograms hold that time, since dashboards that were made for
 * traces read either of them. */
static const struct request_family {
    const char *name;
    const char *help;
    void (*write)(const struct series *series, const struct request_totals *totals);
} REQUEST_FAMILIES[] = {
    {"traces_service_graph_request_total", "Requests from a client to a server, answered or not, and refused logins.",
     write_requests},
    {"traces_service_graph_request_failed_total",
     "Requests that got an error or no answer, or were cut off or abandoned, and refused logins.", write_failed},
    {"traces_service_graph_request_server_seconds",
     "Time from a request's first byte to its response's last, taken where seen_at says.", write_histogram},
    {"traces_service_graph_request_client_seconds", "The same time as in the server's histogram.", write_histogram},
};

static void write_request_family(FILE *stream, const struct metrics_totals *totals, const struct request_family *family)
{
    struct series series = {.stream = stream, .name = family->name};

    if (family->write == write_histogram)
        fprintf(stream, "# HELP %s %s\n# TYPE %s histogram\n", family->name, family->help, family->name);
    else
        prometheus_write_family(stream, family->name, family->help);
    for (series.pair = totals->pairs; series.pair < totals->pairs + totals->pair_count; series.pair++) {
        for (series.type = 0; series.type < CONNECTION_TYPES; series.type++) {
            if (series.pair->types[series.type].requests)
                family->write(&series, &series.pair->types[series.type]);
        }
    }
}

static void write_pair_sample(FILE *stream, const char *name, const char *suffix, const struct pair_totals *pair,
                              double value)
{
    fprintf(stream, "%s%s{", name, suffix);
    write_pair_labels(stream, pair);
    fputc('}', stream);
    prometheus_write_value(stream, value);
}

static void write_pair_family(FILE *stream, const struct metrics_totals *totals, size_t figure)
{
    const struct family *family = &PAIR_FAMILIES[figure];

    prometheus_write_family(stream, family->name, family->help);
    for (const struct pair_totals *pair = totals->pairs; pair < totals->pairs + totals->pair_count; pair++)
        write_pair_sample(stream, family->name, "", pair, (double)pair->figures[figure]);
}

/* A class that is likely to come starts at 0, since `rate` would miss the burst with which its series began. */
static bool has_series(const uint64_t calls[STATUS_CLASSES], enum status_class status)
{
    if (status >= STATUS_2XX && status <= STATUS_5XX)
        return calls[STATUS_2XX] || calls[STATUS_3XX] || calls[STATUS_4XX] || calls[STATUS_5XX];
    if (status == STATUS_OK || status == STATUS_ERROR)
        return calls[STATUS_OK] || calls[STATUS_ERROR];
    return calls[status];
}

static void write_calls(FILE *stream, const struct metrics_totals *totals)
{
    static const char *const classes[STATUS_CLASSES] = {"1xx", "2xx", "3xx", "4xx", "5xx", "ok", "error", "unknown"};
    const char *name = "talkmap_calls_total";

    prometheus_write_family(stream, name, "Answered requests, by HTTP's class of status, or else as ok or error.");
    for (const struct pair_totals *pair = totals->pairs; pair < totals->pairs + totals->pair_count; pair++) {
        for (enum status_class status = 0; status < STATUS_CLASSES; status++) {
            if (!has_series(pair->calls, status))
                continue;
            fprintf(stream, "%s{", name);
            write_pair_labels(stream, pair);
            fprintf(stream, ",status_class=\"%s\"}", classes[status]);
            prometheus_write_value(stream, (double)pair->calls[status]);
        }
    }
}

/* Buckets would take 21 more series for each pair, and `talkmap_slow_connects_total` already counts the tail. */
static void write_connect_times(FILE *stream, const struct metrics_totals *totals)
{
    const char *name = "talkmap_connect_seconds";

    fprintf(stream, "# HELP %s Time from the first SYN to the established connection.\n# TYPE %s summary\n", name,
            name);
    for (const struct pair_totals *pair = totals->pairs; pair < totals->pairs + totals->pair_count; pair++) {
        write_pair_sample(stream, name, "_sum", pair, pair->connect_sum_ns / (double)SECOND_NS);
        write_pair_sample(stream, name, "_count", pair, (double)pair->timed_connects);
    }
}

static void write_capture(FILE *stream, const struct metrics_totals *totals)
{
    const struct counters *counters = &totals->counters;

    prometheus_write_family(stream, "talkmap_capture_info", "The capture in use.");
    if (totals->backend[0])
        prometheus_write_sample(stream, "talkmap_capture_info", "backend", totals->backend, 1);
    prometheus_write_figure(stream, "talkmap_watched_seconds_total",
                            "Time whose traffic has been captured and counted.",
                            (double)totals->watched_ns / (double)SECOND_NS);
    prometheus_write_figure(stream, "talkmap_lost_events_total", "Packets or records that the kernel dropped.",
                            (double)counters->lost_events);
    prometheus_write_figure(stream, "talkmap_gaps_total", "Stretches of a stream that a parser needed and did not get.",
                            (double)counters->gaps);
    prometheus_write_family(stream, "talkmap_limits_hit_total", "How often a limit was reached.");
    for (const struct limit_count *limit = counters->limits; limit < counters->limits + counters->limit_count; limit++)
        prometheus_write_sample(stream, "talkmap_limits_hit_total", "limit", limit->name, (double)limit->count);
    prometheus_write_family(stream, "talkmap_unseen_info", "What this capture cannot see.");
    for (size_t index = 0; index < counters->unseen_count; index++)
        prometheus_write_sample(stream, "talkmap_unseen_info", "what", counters->unseen[index], 1);
}

void metrics_write_totals(FILE *stream, const struct metrics_totals *totals)
{
    for (size_t index = 0; index < ARRAY_LENGTH(REQUEST_FAMILIES); index++)
        write_request_family(stream, totals, &REQUEST_FAMILIES[index]);
    for (size_t figure = 0; figure < PAIR_FIGURES; figure++)
        write_pair_family(stream, totals, figure);
    write_calls(stream, totals);
    write_connect_times(stream, totals);
    write_capture(stream, totals);
}

static void write_memory(FILE *stream)
{
    uint64_t resident;
    uint64_t shared;

    if (!own_memory_read(&resident, &shared))
        return;
    prometheus_write_figure(stream, "talkmap_resident_memory_bytes",
                            "Memory in use, with libraries and capture buffers.", (double)resident);
    prometheus_write_figure(stream, "talkmap_private_memory_bytes",
                            "Memory in use that is neither shared nor a file's.", (double)(resident - shared));
}

void metrics_write_cost(FILE *stream)
{
    prometheus_write_family(stream, "talkmap_build_info", "The release.");
    prometheus_write_sample(stream, "talkmap_build_info", "version", TALKMAP_VERSION, 1);
    prometheus_write_figure(stream, "talkmap_cpu_seconds_total", "CPU time of the process, without its kernel probes.",
                            (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / (double)SECOND_NS);
    write_memory(stream);
}
