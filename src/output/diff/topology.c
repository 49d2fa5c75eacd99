/* Reads a topology file back. A figure that is absent counts as none; one of the wrong type is refused. */
#include "output/diff/topology.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/trouble.h"

#define SCHEMA 1
#define LARGEST_NUMBER 0x1p64
#define LARGEST_TOTAL 0x1p60 /* so that an edge's totals can be added up */

const char *const DIFF_PART_KEYS[DIFF_PART_KINDS] = {"endpoints", "statements"};

/* Reads the members of one object, and remembers the first that is wrong. */
struct fields {
    const json_t *object;
    const char *wrong;
};

static const json_t *take_member(struct fields *fields, const char *key, json_type type, bool required)
{
    const json_t *value = json_object_get(fields->object, key);

    if (value && json_typeof(value) == type)
        return value;
    if (!fields->wrong && (required || (value && !json_is_null(value))))
        fields->wrong = key;
    return NULL;
}

static const char *take_text(struct fields *fields, const char *key, bool required)
{
    const json_t *value = take_member(fields, key, JSON_STRING, required);
    return value ? json_string_value(value) : "";
}

static double take_number(struct fields *fields, const char *key, double largest, double fallback)
{
    const json_t *value = take_member(fields, key, JSON_REAL, false);
    double number = json_real_value(value);

    if (number >= 0 && number <= largest)
        return value ? number : fallback;
    if (!fields->wrong)
        fields->wrong = key;
    return fallback;
}

static double take_count(struct fields *fields, const char *key)
{
    return take_number(fields, key, LARGEST_NUMBER, 0);
}

static uint64_t take_total(struct fields *fields, const char *key)
{
    return (uint64_t)fmin(take_count(fields, key), LARGEST_TOTAL);
}

static bool ends_in_a_pid(const char *id)
{
    const char *dash = strrchr(id, '-');
    return dash && dash[1] && !dash[1 + strspn(dash + 1, "0123456789")];
}

/* Gives the name of a wrong member, or NULL. */
static const char *read_node(const json_t *object, struct diff_node *node)
{
    struct fields fields = {.object = object};

    node->id = take_text(&fields, "id", true);
    node->name = take_text(&fields, "name", true);
    node->service = take_text(&fields, "service", false);
    if (!*node->service)
        node->service = node->name;
    node->hostname = take_text(&fields, "hostname", false);
    node->container_or_unit = take_text(&fields, "container", false);
    if (!*node->container_or_unit)
        node->container_or_unit = take_text(&fields, "unit", false);
    node->is_address = !strcmp(take_text(&fields, "kind", false), "address");
    node->is_one_pid = ends_in_a_pid(node->id);
    return fields.wrong;
}

static void read_latency(struct fields *fields, double latency_ms[DIFF_LATENCIES])
{
    static const char *const latencies[DIFF_LATENCIES] = {"mean", "p50", "p95", "p99"};
    struct fields latency = {.object = take_member(fields, "latency_ms", JSON_OBJECT, false)};

    for (size_t index = 0; index < DIFF_LATENCIES; index++)
        latency_ms[index] = take_number(&latency, latencies[index], LARGEST_NUMBER, NAN);
    if (latency.wrong && !fields->wrong)
        fields->wrong = "latency_ms";
}

/* `parts` has room for them. */
static void read_parts(struct fields *edge, const char *key, struct diff_parts *parts)
{
    const json_t *array = take_member(edge, key, JSON_ARRAY, false);

    for (; parts->count < json_array_size(array) && !edge->wrong; parts->count++) {
        struct fields fields = {.object = json_array_get(array, parts->count)};
        struct diff_part *part = &parts->items[parts->count];
        const json_t *name = take_member(&fields, "name", JSON_STRING, true);
        part->name = (struct slice){json_string_value(name), json_string_length(name)};
        part->counts.calls = part->counts.attempts = take_count(&fields, "calls");
        part->counts.failures = take_count(&fields, "errors");
        read_latency(&fields, part->latency_ms);
        if (fields.wrong)
            edge->wrong = key;
    }
}

static void read_figures(struct fields *fields, struct diff_edge *edge)
{
    struct diff_counts *counts = &edge->counts;
    struct edge_totals *totals = &edge->totals;

    totals->calls = take_total(fields, "calls");
    totals->errors = take_total(fields, "errors");
    totals->aborted = take_total(fields, "aborted");
    totals->abandoned = take_total(fields, "abandoned");
    totals->unanswered = take_total(fields, "unanswered");
    totals->waiting = take_total(fields, "waiting");
    totals->refused_logins = take_total(fields, "refused_logins");
    totals->connections = take_total(fields, "connections");
    totals->failed_connects = take_total(fields, "failed_connects");
    totals->slow_connects = take_total(fields, "slow_connects");
    counts->calls = take_count(fields, "calls");
    counts->attempts = (double)trouble_attempts(totals);
    counts->failures = (double)trouble_count(totals);
    counts->bytes = take_count(fields, "request_bytes") + take_count(fields, "response_bytes");
    read_latency(fields, edge->latency_ms);
    for (size_t kind = 0; kind < DIFF_PART_KINDS; kind++)
        read_parts(fields, DIFF_PART_KEYS[kind], &edge->parts[kind]);
}

static bool make_room_for_parts(const json_t *object, struct diff_edge *edge)
{
    for (size_t kind = 0; kind < DIFF_PART_KINDS; kind++) {
        size_t count = json_array_size(json_object_get(object, DIFF_PART_KEYS[kind]));
        if (count && !(edge->parts[kind].items = calloc(count, sizeof(struct diff_part))))
            return false;
    }
    return true;
}

static const char *read_edge(const json_t *object, const json_t *nodes_by_id, bool has_hostnames,
                             struct diff_edge *edge)
{
    struct fields fields = {.object = object};

    if (read_node(json_object_get(nodes_by_id, take_text(&fields, "source", true)), &edge->source))
        return "source";
    if (read_node(json_object_get(nodes_by_id, take_text(&fields, "target", true)), &edge->target))
        return "target";
    if (has_hostnames)
        edge->target.hostname = take_text(&fields, "hostname", false);
    edge->id = take_text(&fields, "id", false);
    edge->transport = take_text(&fields, "transport", false);
    edge->path = take_text(&fields, "path", false);
    edge->protocol = take_text(&fields, "protocol", false);
    edge->login_error = take_text(&fields, "login_error", false);
    edge->port = (unsigned)take_number(&fields, "port", UINT16_MAX, 0);
    read_figures(&fields, edge);
    return fields.wrong;
}

/* `callees` has each edge's callee by its id. */
static bool read_calls_out(const json_t *endpoint, const json_t *callees, struct diff_part *part, struct error *error)
{
    struct fields fields = {.object = endpoint};
    const json_t *array = take_member(&fields, "calls_out", JSON_ARRAY, false);

    if (array && !(part->calls_out = calloc(json_array_size(array) + 1, sizeof *part->calls_out)))
        return error_set(error, "out of memory");
    for (; part->call_out_count < json_array_size(array); part->call_out_count++) {
        struct diff_call_out *out = &part->calls_out[part->call_out_count];
        fields.object = json_array_get(array, part->call_out_count);
        const json_t *name = take_member(&fields, "endpoint", JSON_STRING, true);
        const json_t *callee = json_object_get(callees, take_text(&fields, "edge", true));
        struct diff_node node = {.service = SNAPSHOT_OTHER, .name = "", .hostname = ""};
        if (callee)
            read_node(callee, &node);
        out->callee = *node.hostname && !strcmp(node.service, node.name) ? node.hostname : node.service;
        out->endpoint = (struct slice){json_string_value(name), json_string_length(name)};
        out->per_call = take_count(&fields, "per_call");
        out->time_share = take_number(&fields, "time_share", 1, 0);
    }
    return !fields.wrong || error_set(error, "not a topology: an endpoint has no valid \"calls_out\"");
}

static bool read_links(struct diff_topology *topology, const json_t *edges, const json_t *nodes_by_id,
                       struct error *error)
{
    json_t *callees = json_object();
    bool valid = true;

    for (const struct diff_edge *edge = topology->edges; edge < topology->edges + topology->edge_count; edge++)
        json_object_set(callees, edge->id, json_object_get(nodes_by_id, edge->target.id));
    for (size_t index = 0; index < topology->edge_count; index++) {
        const json_t *endpoints = json_object_get(json_array_get(edges, index), DIFF_PART_KEYS[DIFF_ENDPOINTS]);
        struct diff_parts *parts = &topology->edges[index].parts[DIFF_ENDPOINTS];
        for (size_t part = 0; valid && part < parts->count; part++)
            valid = read_calls_out(json_array_get(endpoints, part), callees, &parts->items[part], error);
    }
    json_decref(callees);
    return valid;
}

static bool index_nodes(const json_t *nodes, json_t *nodes_by_id, struct error *error)
{
    for (size_t index = 0; index < json_array_size(nodes); index++) {
        struct diff_node node;
        const char *wrong = read_node(json_array_get(nodes, index), &node);
        if (wrong)
            return error_set(error, "not a topology: nodes[%zu] has no valid \"%s\"", index, wrong);
        if (json_object_set(nodes_by_id, node.id, json_array_get(nodes, index)))
            return error_set(error, "out of memory");
    }
    return true;
}

static bool read_graph(struct diff_topology *topology, const json_t *nodes, const json_t *edges, struct error *error)
{
    json_t *nodes_by_id = json_object();

    topology->edge_count = json_array_size(edges);
    topology->edges = calloc(topology->edge_count + 1, sizeof *topology->edges);
    if (!nodes_by_id || !topology->edges) {
        json_decref(nodes_by_id);
        return error_set(error, "out of memory");
    }
    bool valid = index_nodes(nodes, nodes_by_id, error);
    topology->knows_services = json_object_get(json_array_get(nodes, 0), "service") != NULL;
    for (size_t index = 0; valid && index < topology->edge_count; index++)
        valid = make_room_for_parts(json_array_get(edges, index), &topology->edges[index]) ||
                error_set(error, "out of memory");
    for (size_t index = 0; valid && index < topology->edge_count; index++) {
        const char *wrong =
            read_edge(json_array_get(edges, index), nodes_by_id, topology->knows_services, &topology->edges[index]);
        valid = !wrong || error_set(error, "not a topology: edges[%zu] has no valid \"%s\"", index, wrong);
    }
    valid = valid && read_links(topology, edges, nodes_by_id, error);
    json_decref(nodes_by_id);
    return valid;
}

static bool had_losses(const json_t *capture)
{
    return json_number_value(json_object_get(capture, "lost_events")) > 0 ||
           json_number_value(json_object_get(capture, "gaps")) > 0 ||
           json_object_size(json_object_get(capture, "limits_hit")) > 0;
}

static bool read_document(struct diff_topology *topology, struct error *error)
{
    struct fields fields = {.object = topology->document};
    double schema = json_real_value(take_member(&fields, "schema", JSON_REAL, true));

    if (schema > SCHEMA)
        return error_set(error, "has schema %g, and this talkmap reads only schema %d; use a newer talkmap", schema,
                         SCHEMA);
    if (schema < SCHEMA)
        fields.wrong = "schema";
    const json_t *nodes = take_member(&fields, "nodes", JSON_ARRAY, true);
    const json_t *edges = take_member(&fields, "edges", JSON_ARRAY, true);
    struct fields window = {.object = take_member(&fields, "window", JSON_OBJECT, true)};
    topology->seconds = take_number(&window, "seconds", LARGEST_NUMBER, NAN);
    if (fields.wrong || isnan(topology->seconds))
        return error_set(error, "not a topology: it has no valid \"%s\"; `talkmap map --format json` writes one",
                         fields.wrong ? fields.wrong : "window.seconds");
    double watched_seconds = take_number(&window, "watched_seconds", LARGEST_NUMBER, NAN);
    if (window.wrong)
        return error_set(error, "not a topology: it has no valid \"window.%s\"", window.wrong);
    topology->knows_trouble = !isnan(watched_seconds);
    topology->partly_watched = topology->seconds - watched_seconds >= 1;
    topology->seconds = fmin(topology->seconds, watched_seconds);
    topology->had_losses = had_losses(json_object_get(topology->document, "capture"));
    return read_graph(topology, nodes, edges, error);
}

struct diff_topology *diff_topology_parse(const char *name, const char *text, struct error *error)
{
    json_error_t syntax;
    struct diff_topology *topology = calloc(1, sizeof *topology);

    if (!topology)
        return error_null(error, "out of memory");
    topology->document = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &syntax);
    if (topology->document && read_document(topology, error))
        return topology;
    if (topology->document)
        error_set(error, "%s: %s", name, error->text);
    else
        error_set(error, "%s:%d: not a topology, since it is not JSON: %s; `talkmap map --format json` writes one",
                  name, syntax.line, syntax.text);
    diff_topology_destroy(topology);
    return NULL;
}

void diff_topology_destroy(struct diff_topology *topology)
{
    if (!topology)
        return;
    json_decref(topology->document);
    for (size_t index = 0; topology->edges && index < topology->edge_count; index++) {
        const struct diff_parts *endpoints = &topology->edges[index].parts[DIFF_ENDPOINTS];
        for (size_t part = 0; part < endpoints->count; part++)
            free(endpoints->items[part].calls_out);
        for (size_t kind = 0; kind < DIFF_PART_KINDS; kind++)
            free(topology->edges[index].parts[kind].items);
    }
    free(topology->edges);
    free(topology);
}

static const json_t *unseen_of(const struct diff_topology *topology)
{
    const json_t *unseen = json_object_get(json_object_get(topology->document, "capture"), "unseen");
    return json_array_size(unseen) ? unseen : json_null();
}

bool diff_topology_sees_alike(const struct diff_topology *one, const struct diff_topology *other)
{
    return json_equal(unseen_of(one), unseen_of(other));
}
