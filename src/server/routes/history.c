#include "base/units.h"
#include "output/topology/json.h"
#include "output/topology/nodegraph.h"
#include "output/topology/topology.h"
#include "server/routes/handlers.h"
#include "store/store.h"

static bool write_graph(struct request *request, bool (*write)(FILE *stream, const struct snapshot *snapshot))
{
    uint64_t from_ns;
    uint64_t to_ns;

    if (!request_get_window(request, &from_ns, &to_ns))
        return false;
    struct snapshot *snapshot = store_read_topology(request->backend->store, from_ns, to_ns, &request->error);
    if (!snapshot)
        return request_fail_backend(request);
    bool written = write(request->answer.stream, snapshot);
    snapshot_destroy(snapshot);
    return written || request_fail_memory(request);
}

bool handle_topology(struct request *request)
{
    return write_graph(request, topology_write_json);
}

bool handle_nodegraph(struct request *request)
{
    return write_graph(request, nodegraph_write);
}

/* With the figures that both an edge and an endpoint have. */
static void open_point(struct json_writer *writer, const struct series_point *point)
{
    const struct edge_totals *totals = &point->totals;
    double watched_seconds = (double)point->watched_ns / (double)SECOND_NS;
    char time[UNITS_TEXT_SIZE];

    json_write_open(writer, NULL, '{');
    json_write_string(writer, "time", units_format_time(point->time_ns, time));
    json_write_boolean(writer, "watched", point->watched_ns > 0);
    json_write_real(writer, "watched_seconds", watched_seconds);
    json_write_count(writer, "calls", totals->calls);
    json_write_real(writer, "calls_per_second", point->watched_ns ? (double)totals->calls / watched_seconds : 0);
    json_write_count(writer, "errors", totals->errors);
    topology_json_write_latency(writer, "latency_ms", &point->latency);
}

static void write_endpoint_point(void *listener, const struct series_point *point)
{
    open_point(listener, point);
    json_write_close(listener, '}');
}

static void write_point(void *listener, const struct series_point *point)
{
    struct json_writer *writer = listener;
    const struct edge_totals *totals = &point->totals;

    open_point(writer, point);
    json_write_count(writer, "aborted", totals->aborted);
    json_write_count(writer, "abandoned", totals->abandoned);
    json_write_count(writer, "unanswered", totals->unanswered);
    json_write_count(writer, "waiting", totals->waiting);
    json_write_count(writer, "one_way", totals->one_way);
    json_write_count(writer, "request_bytes", totals->request_bytes);
    json_write_count(writer, "response_bytes", totals->response_bytes);
    json_write_count(writer, "connections", totals->connections);
    json_write_count(writer, "failed_connects", totals->failed_connects);
    json_write_count(writer, "slow_connects", totals->slow_connects);
    topology_json_write_latency(writer, "connect_ms", &point->connect_latency);
    json_write_count(writer, "resets", totals->resets);
    json_write_count(writer, "refused_logins", totals->refused_logins);
    json_write_close(writer, '}');
}

static bool get_step(struct request *request, uint64_t *step_ns)
{
    const char *text = request_parameter(request, "step");

    return !text || (units_parse_duration(text, SECOND_NS, step_ns) && *step_ns) ||
           request_fail(request, MHD_HTTP_BAD_REQUEST,
                        "'step' must be a duration above zero, such as 10s or 5m, not '%.64s'", text);
}

static bool get_endpoint(struct request *request, struct series_query *query)
{
    const char *endpoint = request_parameter(request, "endpoint");
    const char *statement = request_parameter(request, "statement");

    query->endpoint = endpoint ? endpoint : statement;
    query->only_statement = statement;
    query->on_point = query->endpoint ? write_endpoint_point : write_point;
    return !endpoint || !statement ||
           request_fail(request, MHD_HTTP_BAD_REQUEST, "give 'endpoint' or 'statement', not both");
}

bool handle_series(struct request *request)
{
    struct json_writer *writer = &request->answer;
    struct series_query query = {.edge_id = request->id, .listener = writer};
    struct series_window window;

    if (!request_get_window(request, &query.from_ns, &query.to_ns) || !get_step(request, &query.step_ns) ||
        !get_endpoint(request, &query))
        return false;
    json_write_open(writer, NULL, '{');
    json_write_open(writer, "points", '[');
    if (!store_read_series(request->backend->store, &query, &window, &request->error))
        return request_fail_backend(request);
    if (!window.edge_known)
        return request_fail(request, MHD_HTTP_NOT_FOUND, "the history holds no edge '%s'", request->id);
    if (query.endpoint && !window.endpoint_known)
        return request_fail(request, MHD_HTTP_NOT_FOUND, "the topology of this window has no %s '%.200s' on this edge",
                            query.only_statement ? "statement" : "endpoint or statement", query.endpoint);
    json_write_close(writer, ']');
    topology_json_write_window(writer, window.start_ns, window.end_ns, window.watched_ns);
    json_write_count(writer, "step_seconds", window.step_ns / SECOND_NS);
    json_write_close(writer, '}');
    return true;
}

bool handle_history(struct request *request)
{
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t watched_ns;

    request_default_window(request, &from_ns, &to_ns);
    if (!store_read_oldest(request->backend->store, to_ns, &from_ns, &watched_ns, &request->error))
        return request_fail_backend(request);
    json_write_open(&request->answer, NULL, '{');
    if (time_between(from_ns, to_ns) >= MILLISECOND_NS)
        topology_json_write_window(&request->answer, from_ns, to_ns, watched_ns);
    else
        json_write_null(&request->answer, "window");
    json_write_count(&request->answer, "disk_bytes", store_status(request->backend->store).disk_bytes);
    json_write_close(&request->answer, '}');
    return true;
}
