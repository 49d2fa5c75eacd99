#include "output/topology/json.h"

#include "base/histogram.h"
#include "base/json_writer.h"
#include "base/macros.h"
#include "base/units.h"
#include "graph/trouble.h"
#include "output/topology/notes.h"
#include "output/topology/reasons.h"
#include "output/topology/topology.h"
#include "talkmap/time.h"

#define SCHEMA 1

static void write_milliseconds(struct json_writer *writer, const char *key, double duration_ns)
{
    json_write_real(writer, key, duration_ns / (double)MILLISECOND_NS);
}

void topology_json_write_latency(struct json_writer *writer, const char *key, const struct latency *latency)
{
    static const struct {
        const char *key;
        unsigned percent;
    } percentiles[] = {{"p50", 50}, {"p75", 75}, {"p90", 90}, {"p95", 95}, {"p99", 99}};

    if (!latency->count) {
        json_write_null(writer, key);
        return;
    }
    json_write_open(writer, key, '{');
    write_milliseconds(writer, "min", (double)latency->min_ns);
    write_milliseconds(writer, "mean", latency_mean_ns(latency));
    for (size_t index = 0; index < ARRAY_LENGTH(percentiles); index++) {
        uint64_t duration_ns = latency_percentile_ns(latency, percentiles[index].percent);
        write_milliseconds(writer, percentiles[index].key, (double)duration_ns);
    }
    write_milliseconds(writer, "max", (double)latency->max_ns);
    json_write_close(writer, '}');
}

void topology_json_write_window(struct json_writer *writer, uint64_t start_ns, uint64_t end_ns, uint64_t watched_ns)
{
    char text[UNITS_TEXT_SIZE];

    json_write_open(writer, "window", '{');
    json_write_string(writer, "start", units_format_time(start_ns, text));
    json_write_string(writer, "end", units_format_time(end_ns, text));
    json_write_real(writer, "seconds", (double)time_between(start_ns, end_ns) / (double)SECOND_NS);
    json_write_real(writer, "watched_seconds", (double)watched_ns / (double)SECOND_NS);
    json_write_close(writer, '}');
}

static void write_capture(struct json_writer *writer, const struct snapshot *snapshot)
{
    const struct counters *counters = &snapshot->counters;

    json_write_open(writer, "capture", '{');
    json_write_string(writer, "backend", snapshot->backend);
    json_write_count(writer, "lost_events", counters->lost_events);
    json_write_count(writer, "gaps", counters->gaps);
    json_write_open(writer, "limits_hit", '{');
    for (size_t index = 0; index < counters->limit_count; index++)
        json_write_count(writer, counters->limits[index].name, counters->limits[index].count);
    json_write_close(writer, '}');
    if (counters->limit_count) {
        json_write_open(writer, "limit_notes", '{');
        for (size_t index = 0; index < counters->limit_count; index++)
            json_write_string(writer, counters->limits[index].name, limit_explain(counters->limits[index].name));
        json_write_close(writer, '}');
    }
    json_write_open(writer, "unseen", '[');
    for (size_t index = 0; index < counters->unseen_count; index++)
        json_write_string(writer, NULL, counters->unseen[index]);
    json_write_close(writer, ']');
    json_write_close(writer, '}');
}

static void write_if_known(struct json_writer *writer, const char *key, const char *text)
{
    if (*text)
        json_write_string(writer, key, text);
}

static void write_usage(struct json_writer *writer, const struct node_usage *usage)
{
    if (usage->measured_ns)
        json_write_real(writer, "cpu_percent", 100 * (double)usage->cpu_ns / (double)usage->measured_ns);
    else
        json_write_null(writer, "cpu_percent");
    if (usage->resident_bytes)
        json_write_count(writer, "resident_bytes", usage->resident_bytes);
    else
        json_write_null(writer, "resident_bytes");
}

static void write_node(struct json_writer *writer, const struct snapshot_node *node)
{
    json_write_open(writer, NULL, '{');
    json_write_string(writer, "id", node->id);
    json_write_string(writer, "kind", node->kind == NODE_PROCESS ? "process" : "address");
    json_write_string(writer, "name", node->name);
    json_write_string(writer, "service", node->service);
    write_if_known(writer, "hostname", node->hostname);
    if (node->kind == NODE_PROCESS) {
        json_write_open(writer, "pids", '[');
        for (size_t index = 0; index < node->pid_count; index++)
            json_write_count(writer, NULL, node->pids[index]);
        json_write_close(writer, ']');
        write_usage(writer, &node->usage);
    }
    if (node->pids_truncated)
        json_write_boolean(writer, "pids_truncated", true);
    write_if_known(writer, "user", node->user);
    write_if_known(writer, "unit", node->unit);
    write_if_known(writer, "container", node->container);
    write_if_known(writer, "pod_uid", node->pod_uid);
    if (node->netns)
        json_write_count(writer, "netns", node->netns);
    json_write_close(writer, '}');
}

static void write_connections(struct json_writer *writer, const struct snapshot_edge *edge)
{
    const struct edge_totals *totals = &edge->totals;

    json_write_count(writer, "connections", totals->connections);
    json_write_count(writer, "open_connections", totals->open_connections);
    json_write_count(writer, "failed_connects", totals->failed_connects);
    json_write_count(writer, "slow_connects", totals->slow_connects);
    topology_json_write_latency(writer, "connect_ms", &edge->connect_latency);
    json_write_count(writer, "resets", totals->resets);
    json_write_count(writer, "refused_logins", totals->refused_logins);
    write_if_known(writer, "login_error", edge->login_error);
    json_write_count(writer, "retransmits", totals->retransmits);
    if (totals->rtt_count)
        write_milliseconds(writer, "rtt_ms", (double)totals->rtt_sum_ns / (double)totals->rtt_count);
    else
        json_write_null(writer, "rtt_ms");
}

static void write_statuses(struct json_writer *writer, const char *key, const struct snapshot_status *statuses,
                           size_t count)
{
    json_write_open(writer, key, '{');
    for (size_t index = 0; index < count; index++)
        json_write_count(writer, statuses[index].code, statuses[index].calls);
    json_write_close(writer, '}');
}

static void write_calls(struct json_writer *writer, const struct snapshot *snapshot, const struct snapshot_edge *edge)
{
    json_write_count(writer, "calls", edge->totals.calls);
    json_write_real(writer, "calls_per_second", snapshot_rate(snapshot, edge->totals.calls));
    json_write_count(writer, "errors", edge->totals.errors);
    if (reasons_unknown_statuses(edge))
        json_write_boolean(writer, "errors_may_be_missing", true);
    json_write_count(writer, "aborted", edge->totals.aborted);
    json_write_count(writer, "abandoned", edge->totals.abandoned);
    json_write_count(writer, "unanswered", edge->totals.unanswered);
    json_write_count(writer, "waiting", edge->totals.waiting);
    json_write_count(writer, "one_way", edge->totals.one_way);
    if (edge->totals.failures_begun || edge->totals.failures_passed_on) {
        json_write_count(writer, "failures_begun", edge->totals.failures_begun);
        json_write_count(writer, "failures_passed_on", edge->totals.failures_passed_on);
    }
    write_statuses(writer, "status", edge->statuses, edge->status_count);
    if (edge->grpc_status_count)
        write_statuses(writer, "grpc_status", edge->grpc_statuses, edge->grpc_status_count);
    topology_json_write_latency(writer, "latency_ms", &edge->latency);
}

static void write_calls_out(struct json_writer *writer, const struct endpoint_links *links)
{
    json_write_open(writer, "calls_out", '[');
    for (const struct call_out *out = links->calls_out; out && out < links->calls_out + links->count; out++) {
        json_write_open(writer, NULL, '{');
        json_write_string(writer, "edge", out->edge_id);
        json_write_slice(writer, "endpoint", out->endpoint);
        json_write_real(writer, "per_call", (double)out->calls / (double)links->requests);
        /* Calls that are made at once may add up to more. */
        json_write_real(writer, "time_share",
                        (double)MIN(out->time_ns, links->time_ns) / (double)MAX(links->time_ns, 1));
        json_write_close(writer, '}');
    }
    json_write_close(writer, ']');
}

static void write_endpoints(struct json_writer *writer, const char *key, const struct snapshot_endpoint *endpoints,
                            size_t count)
{
    json_write_open(writer, key, '[');
    for (size_t index = 0; index < count; index++) {
        const struct snapshot_endpoint *endpoint = &endpoints[index];
        json_write_open(writer, NULL, '{');
        json_write_slice(writer, "name", endpoint->name);
        json_write_count(writer, "calls", endpoint->calls);
        json_write_count(writer, "errors", endpoint->errors);
        if (endpoint->one_way)
            json_write_count(writer, "one_way", endpoint->one_way);
        topology_json_write_latency(writer, "latency_ms", &endpoint->latency);
        if (endpoint->links.requests)
            write_calls_out(writer, &endpoint->links);
        json_write_close(writer, '}');
    }
    json_write_close(writer, ']');
}

void topology_json_write_trouble(struct json_writer *writer, const struct edge_totals *totals)
{
    struct trouble troubles[TROUBLE_KINDS];
    size_t count = trouble_list(totals, troubles);

    json_write_open(writer, "trouble", '[');
    for (size_t index = 0; index < count; index++)
        json_write_string(writer, NULL, troubles[index].name);
    json_write_close(writer, ']');
}

static void write_edge(struct json_writer *writer, const struct snapshot *snapshot, const struct snapshot_edge *edge)
{
    json_write_open(writer, NULL, '{');
    json_write_string(writer, "id", edge->id);
    json_write_string(writer, "source", edge->source->id);
    json_write_string(writer, "target", edge->target->id);
    write_if_known(writer, "hostname", edge->hostname);
    json_write_string(writer, "transport", transport_name(edge->transport));
    if (edge->transport == TRANSPORT_UNIX)
        json_write_string(writer, "path", edge->path);
    else
        json_write_count(writer, "port", edge->port);
    json_write_string(writer, "protocol", edge->protocol);
    json_write_boolean(writer, "tls", edge->tls);
    write_if_known(writer, "tls_unread", edge->tls_unread);
    topology_json_write_trouble(writer, &edge->totals);
    write_connections(writer, edge);
    write_calls(writer, snapshot, edge);
    json_write_count(writer, "request_bytes", edge->totals.request_bytes);
    json_write_count(writer, "response_bytes", edge->totals.response_bytes);
    write_endpoints(writer, "endpoints", edge->endpoints, edge->endpoint_count);
    if (edge->statement_count)
        write_endpoints(writer, "statements", edge->statements, edge->statement_count);
    json_write_close(writer, '}');
}

bool topology_write_json(FILE *stream, const struct snapshot *snapshot)
{
    struct json_writer writer = {.stream = stream};

    json_write_open(&writer, NULL, '{');
    json_write_count(&writer, "schema", SCHEMA);
    topology_json_write_window(&writer, snapshot->start_ns, snapshot->end_ns, snapshot->watched_ns);
    write_capture(&writer, snapshot);
    json_write_open(&writer, "nodes", '[');
    for (size_t index = 0; index < snapshot->node_count; index++)
        write_node(&writer, &snapshot->nodes[index]);
    json_write_close(&writer, ']');
    json_write_open(&writer, "edges", '[');
    for (size_t index = 0; index < snapshot->edge_count; index++)
        write_edge(&writer, snapshot, &snapshot->edges[index]);
    json_write_close(&writer, ']');
    json_write_close(&writer, '}');
    fputc('\n', stream);
    return true;
}
