/* Every row has every field, with one type, since Grafana turns the rows into columns. */
#include "output/topology/nodegraph.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/histogram.h"
#include "base/json_writer.h"
#include "base/macros.h"
#include "graph/trouble.h"
#include "output/topology/reasons.h"
#include "output/topology/words.h"
#include "talkmap/time.h"

/* The JSON has six decimals, so arcs are cut in millionths and still sum to 1. */
#define ARC_PARTS 1000000

struct load {
    size_t edges;
    uint64_t calls;
    uint64_t attempts; /* 0 if nothing is known of how they went */
    uint64_t failures;
    uint64_t bytes;
    double sum_ns;
};

struct node_load {
    struct load served;
    struct load made;
};

static void add_load(struct load *load, const struct snapshot_edge *edge)
{
    const struct edge_totals *totals = &edge->totals;

    load->edges++;
    load->calls += totals->calls;
    load->attempts += totals->calls || trouble_count(totals) ? trouble_attempts(totals) : 0;
    load->failures += trouble_count(totals);
    load->bytes += totals->request_bytes + totals->response_bytes;
    load->sum_ns += edge->latency.sum_ns;
}

static void write_count_detail(struct json_writer *writer, const char *key, uint64_t count)
{
    char text[UNITS_TEXT_SIZE];

    snprintf(text, sizeof text, "%" PRIu64, count);
    json_write_string(writer, key, text);
}

static void write_load(struct json_writer *writer, const struct snapshot *snapshot, const struct load *load)
{
    char text[UNITS_TEXT_SIZE];

    json_write_real(writer, "mainstat", snapshot_rate(snapshot, load->calls));
    json_write_real(writer, "secondarystat",
                    load->calls ? load->sum_ns / (double)load->calls / (double)MILLISECOND_NS : (double)NAN);
    write_count_detail(writer, "detail__calls", load->calls);
    json_write_string(writer, "detail__failed", words_percent(load->failures, load->attempts, text));
    json_write_string(writer, "detail__bytes", units_format_size(load->bytes, text));
}

static void write_arcs(struct json_writer *writer, const struct load *load)
{
    double failed = load->attempts ? ceil(ARC_PARTS * MIN((double)load->failures / (double)load->attempts, 1)) : 0;

    json_write_real(writer, "arc__success", load->attempts ? (ARC_PARTS - failed) / ARC_PARTS : 0);
    json_write_real(writer, "arc__failed", failed / ARC_PARTS);
    json_write_real(writer, "arc__no_calls", load->attempts ? 0 : 1);
}

static void write_subtitle(struct json_writer *writer, const struct snapshot_node *node, const char *hostname)
{
    const char *pid = strchr(node->id, '-');
    char text[sizeof "pid " + SNAPSHOT_ID_SIZE];

    if (pid) {
        snprintf(text, sizeof text, "pid %s", pid + 1);
        json_write_string(writer, "subtitle", text);
    } else if (node->kind == NODE_ADDRESS) {
        json_write_string(writer, "subtitle", strcmp(node->service, node->name) ? node->name : hostname);
    } else {
        json_write_string(writer, "subtitle", *node->container ? node->container : node->unit);
    }
}

static void write_node(struct json_writer *writer, const struct snapshot *snapshot, const struct snapshot_node *node,
                       const char *hostname, const struct node_load *loads)
{
    const struct load *load = loads->served.edges ? &loads->served : &loads->made;

    json_write_open(writer, NULL, '{');
    json_write_string(writer, "id", node->id);
    json_write_string(writer, "title", node->service);
    write_subtitle(writer, node, hostname);
    write_load(writer, snapshot, load);
    write_arcs(writer, load);
    json_write_string(writer, "detail__name", node->name);
    json_write_string(writer, "detail__kind", node->kind == NODE_PROCESS ? "process" : "address");
    json_write_string(writer, "detail__figures", loads->served.edges ? "calls served" : "calls made");
    json_write_close(writer, '}');
}

static void write_trouble(struct json_writer *writer, const struct snapshot_edge *edge)
{
    struct reasons reasons;
    char text[sizeof reasons.lines] = "";
    size_t length = 0;

    if (edge->totals.errors)
        length = (size_t)snprintf(text, sizeof text, "%" PRIu64 " of %" PRIu64 " calls failed", edge->totals.errors,
                                  edge->totals.calls);
    reasons_list(edge, WORDS_MAX_COLUMNS, &reasons);
    for (size_t index = 0; index < reasons.count && length < sizeof text; index++) {
        const char *separator = length && text[length - 1] == ':' ? " " : "; ";
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%s", length ? separator : "",
                                   reasons.lines[index].text);
    }
    json_write_string(writer, "detail__trouble", text);
}

static void write_edge(struct json_writer *writer, const struct snapshot *snapshot, const struct snapshot_edge *edge)
{
    struct load load = {0};
    char text[UNITS_TEXT_SIZE];

    add_load(&load, edge);
    json_write_open(writer, NULL, '{');
    json_write_string(writer, "id", edge->id);
    json_write_string(writer, "source", edge->source->id);
    json_write_string(writer, "target", edge->target->id);
    write_load(writer, snapshot, &load);
    json_write_string(writer, "detail__hostname", edge->hostname);
    json_write_string(writer, "detail__protocol", words_protocol(edge).text);
    snprintf(text, sizeof text, "%u/%s", edge->port, transport_name(edge->transport));
    json_write_string(writer, "detail__port", edge->port ? text : transport_name(edge->transport));
    json_write_string(writer, "detail__p99",
                      edge->latency.count ? units_format_duration(latency_percentile_ns(&edge->latency, 99), text)
                                          : "");
    write_count_detail(writer, "detail__open_connections", edge->totals.open_connections);
    write_trouble(writer, edge);
    json_write_close(writer, '}');
}

bool nodegraph_write(FILE *stream, const struct snapshot *snapshot)
{
    struct json_writer writer = {.stream = stream};
    struct node_load *loads = calloc(snapshot->node_count + 1, sizeof *loads);
    const char **hostnames = words_agreed_hostnames(snapshot);

    if (!loads || !hostnames) {
        free(loads);
        free(hostnames);
        return false;
    }
    for (size_t index = 0; index < snapshot->edge_count; index++) {
        const struct snapshot_edge *edge = &snapshot->edges[index];
        add_load(&loads[edge->source - snapshot->nodes].made, edge);
        add_load(&loads[edge->target - snapshot->nodes].served, edge);
    }
    json_write_open(&writer, NULL, '{');
    json_write_open(&writer, "nodes", '[');
    for (size_t index = 0; index < snapshot->node_count; index++)
        write_node(&writer, snapshot, &snapshot->nodes[index], hostnames[index], &loads[index]);
    json_write_close(&writer, ']');
    json_write_open(&writer, "edges", '[');
    for (size_t index = 0; index < snapshot->edge_count; index++)
        write_edge(&writer, snapshot, &snapshot->edges[index]);
    json_write_close(&writer, ']');
    json_write_close(&writer, '}');
    fputc('\n', stream);
    free(loads);
    free(hostnames);
    return true;
}
