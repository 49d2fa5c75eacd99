#include "output/metrics/metrics.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "output/metrics/totals.h"
#include "output/topology/nodegraph.h"
#include "support/scene.h"
#include "support/unit.h"

#define REQUESTS "traces_service_graph_request_total"
#define FAILED "traces_service_graph_request_failed_total"
#define SECONDS "traces_service_graph_request_server_seconds"
#define CALLS "talkmap_calls_total"
#define PAIR(client, server, seen_at)                                                                                  \
    "{client=\"" client "\",server=\"" server "\",seen_at=\"" seen_at "\",client_service=\"" client                    \
    "\",server_service=\"" server "\""
#define WEB_TO_DB PAIR("web", "db", "both")
#define PLAIN ",connection_type=\"\""

static void add_step_at(struct scene *scene, struct metrics *metrics, const char *backend, uint64_t end_ns)
{
    struct snapshot *step = graph_snapshot(scene->graph, backend, end_ns - SECOND_NS, end_ns);

    metrics_add(metrics, step);
    snapshot_destroy(step);
    graph_reset(scene->graph);
    scene->counters = (struct counters){0};
}

static void add_step(struct scene *scene, struct metrics *metrics)
{
    add_step_at(scene, metrics, "ebpf", SECOND_NS);
}

/* The sum of the samples whose lines begin with `start`, or -1 if there is none. */
static double sum_of(struct metrics *metrics, const char *start)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    double sum = -1;

    assert_true(metrics_write(metrics, stream));
    fclose(stream);
    for (char *rest = NULL, *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (!strncmp(line, start, strlen(start)))
            sum = fmax(sum, 0) + strtod(strrchr(line, ' '), NULL);
    }
    free(text);
    return sum;
}

#define assert_sum(metrics, start, wanted) assert_float_equal(sum_of(metrics, start), wanted, 1e-7)

static void call_between(struct scene *scene, const char *client, const char *server, struct call call, unsigned count)
{
    struct process caller = scene_process(client, 4711);
    struct process callee = scene_process(server, 4712);

    scene_add_calls(scene, scene_between(&caller, &callee, 80), call, count);
}

static void visit(struct scene *scene, uint32_t first_ip, uint32_t count)
{
    struct process web = scene_process("web", 1);
    struct conversation conversation = scene_between(NULL, &web, 80);

    for (uint32_t ip = first_ip; ip < first_ip + count; ip++) {
        conversation.client = scene_address(ip, 50000);
        scene_add_calls(scene, conversation, scene_call("GET /", "200", 1000), 1);
    }
}

static void steps_add_up_and_outlive_their_edges(void **state)
{
    struct scene *scene = *state;
    struct metrics *metrics = metrics_create();
    struct call unanswered = {.protocol = "http1"};

    call_between(scene, "web", "db", scene_call("GET /", "200", 40 * MICROSECOND_NS), 5);
    scene->counters.lost_events = 2;
    add_step(scene, metrics);
    call_between(scene, "web", "db", scene_call("GET /", "503", 10 * MILLISECOND_NS), 2);
    call_between(scene, "web", "db", unanswered, 1);
    scene->counters.lost_events = 1;
    add_step(scene, metrics);
    add_step(scene, metrics);
    assert_sum(metrics, REQUESTS WEB_TO_DB PLAIN "}", 8);
    assert_sum(metrics, FAILED WEB_TO_DB, 3);
    assert_sum(metrics, SECONDS "_bucket" WEB_TO_DB PLAIN ",le=\"2.5e-05\"}", 0);
    assert_sum(metrics, SECONDS "_bucket" WEB_TO_DB PLAIN ",le=\"5e-05\"}", 5);
    assert_sum(metrics, SECONDS "_bucket" WEB_TO_DB PLAIN ",le=\"0.005\"}", 5);
    assert_sum(metrics, SECONDS "_bucket" WEB_TO_DB PLAIN ",le=\"0.01\"}", 7);
    assert_sum(metrics, SECONDS "_count", 7);
    assert_sum(metrics, SECONDS "_sum", 0.0202);
    assert_sum(metrics, "talkmap_lost_events_total", 3);
    metrics_destroy(metrics);
}

static void failures_that_no_status_shows_are_counted(void **state)
{
    struct scene *scene = *state;
    struct metrics *metrics = metrics_create();
    struct process web = scene_process("web", 1);
    struct process db = scene_process("db", 2);
    struct call aborted = scene_call("GET /", "200", 1000);
    struct call abandoned = aborted;

    aborted.aborted = aborted.error = abandoned.abandoned = true;
    call_between(scene, "web", "db", scene_call("GET /", "200", 1000), 8);
    call_between(scene, "web", "db", aborted, 1);
    call_between(scene, "web", "db", abandoned, 2);
    call_between(scene, "web", "db", (struct call){.protocol = "mysql", .answered = true, .refused_login = true}, 4);
    scene_add_traffic(
        scene, scene_between(&web, &db, 80),
        (struct traffic){.left_waiting = 3, .resets = 5, .slow_connects = 1, .connect_ns = 1500 * MILLISECOND_NS});
    add_step(scene, metrics);
    assert_sum(metrics, "talkmap_waiting_requests" WEB_TO_DB, 3);
    add_step(scene, metrics);
    assert_sum(metrics, "talkmap_waiting_requests" WEB_TO_DB, 0);
    assert_sum(metrics, REQUESTS WEB_TO_DB, 15);
    assert_sum(metrics, FAILED WEB_TO_DB, 7);
    assert_sum(metrics, "talkmap_aborted_requests_total" WEB_TO_DB, 1);
    assert_sum(metrics, "talkmap_abandoned_requests_total" WEB_TO_DB, 2);
    assert_sum(metrics, "talkmap_refused_logins_total" WEB_TO_DB, 4);
    assert_sum(metrics, "talkmap_resets_total" WEB_TO_DB, 5);
    assert_sum(metrics, "talkmap_slow_connects_total" WEB_TO_DB, 1);
    assert_sum(metrics, "talkmap_connect_seconds_sum" WEB_TO_DB, 1.5);
    assert_sum(metrics, "talkmap_connect_seconds_count" WEB_TO_DB, 1);
    assert_sum(metrics, "talkmap_watched_seconds_total", 2);
    metrics_destroy(metrics);
}

static void grpc_codes_that_blame_the_caller_are_counted_apart(void **state)
{
    struct scene *scene = *state;
    struct metrics *metrics = metrics_create();
    struct call call = scene_call("/shop.Stock/Find", "200", 1000);

    call.error = true;
    call.grpc_status = SLICE("5");
    call_between(scene, "web", "db", call, 3);
    call.grpc_status = SLICE("14");
    call_between(scene, "web", "db", call, 2);
    add_step(scene, metrics);
    call.error = false;
    call.abandoned = true;
    call.grpc_status = SLICE("1");
    call_between(scene, "web", "db", call, 4);
    add_step(scene, metrics);
    assert_sum(metrics, FAILED WEB_TO_DB, 9);
    assert_sum(metrics, "talkmap_grpc_caller_errors_total" WEB_TO_DB, 3);
    metrics_destroy(metrics);
}

static void a_database_has_one_type_from_its_connect_on(void **state)
{
    static const char *const protocols[] = {"redis", "postgresql", "mysql"};
    struct scene *scene = *state;
    struct metrics *metrics = metrics_create();
    struct process web = scene_process("web", 1);
    struct process db = scene_process("db", 2);
    struct conversation conversation = scene_between(&web, &db, 80);
    struct graph_edge *edge = graph_hold_edge(scene->graph, &conversation);
    struct call call = scene_call("GET", "OK", 1000);

    graph_add_traffic(scene->graph, edge, &(struct traffic){.connections = 1, .open_connections = 1});
    add_step(scene, metrics);
    for (size_t index = 0; index < 3; index++) {
        call.protocol = protocols[index];
        graph_add_call(scene->graph, edge, &call);
        add_step(scene, metrics);
    }
    assert_sum(metrics, REQUESTS WEB_TO_DB ",connection_type=\"database\"}", 3);
    assert_sum(metrics, REQUESTS WEB_TO_DB PLAIN, -1);
    assert_sum(metrics, "talkmap_open_connections" WEB_TO_DB, 1);
    graph_add_traffic(scene->graph, edge, &(struct traffic){.open_connections = -1});
    graph_release_edge(scene->graph, edge);
    add_step(scene, metrics);
    assert_sum(metrics, "talkmap_open_connections" WEB_TO_DB, 0);
    assert_sum(metrics, "talkmap_connections_total" WEB_TO_DB, 1);
    metrics_destroy(metrics);
}

static void services_of_one_name_share_no_series(void **state)
{
    struct metrics *metrics = metrics_create();
    struct process web = scene_process("web", 1);
    struct process app = scene_process("app", 2);

    app.service_parts_nodes = true;
    app.service = "cart";
    scene_add_calls(*state, scene_between(&web, &app, 80), scene_call("GET /", "200", 1000), 20);
    app.service = "search";
    scene_add_calls(*state, scene_between(&web, &app, 81), scene_call("GET /", "500", 1000), 1);
    add_step(*state, metrics);
    assert_sum(metrics, REQUESTS "{client=\"web\",server=\"app\",", 21);
    assert_sum(metrics,
               REQUESTS "{client=\"web\",server=\"app\",seen_at=\"both\",client_service=\"web\","
                        "server_service=\"search\"",
               1);
    metrics_destroy(metrics);
}

static void each_call_is_in_one_status_class(void **state)
{
    struct metrics *metrics = metrics_create();
    struct call call = scene_call("/shop.Stock/Find", "200", 1000);

    call_between(*state, "web", "db", call, 5);
    call_between(*state, "web", "db", scene_call("GET /", "404", 1000), 2);
    call_between(*state, "web", "db", scene_call("GET /", "unknown", 1000), 1);
    call.protocol = "grpc";
    call.grpc_status = SLICE("14");
    call.error = true;
    call_between(*state, "web", "db", call, 3);
    add_step(*state, metrics);
    assert_sum(metrics, CALLS WEB_TO_DB ",status_class=\"ok\"}", 0);
    call = scene_call("SELECT orders", "53300", 1000);
    call.protocol = "postgresql";
    call_between(*state, "web", "db", call, 4);
    call.error = false;
    call_between(*state, "web", "db", call, 6);
    add_step(*state, metrics);
    assert_sum(metrics, CALLS WEB_TO_DB ",status_class=\"1xx\"}", -1);
    assert_sum(metrics, CALLS WEB_TO_DB ",status_class=\"2xx\"}", 5);
    assert_sum(metrics, CALLS WEB_TO_DB ",status_class=\"4xx\"}", 2);
    assert_sum(metrics, CALLS WEB_TO_DB ",status_class=\"5xx\"}", 0);
    assert_sum(metrics, CALLS WEB_TO_DB ",status_class=\"ok\"}", 6);
    assert_sum(metrics, CALLS WEB_TO_DB ",status_class=\"error\"}", 7);
    assert_sum(metrics, CALLS, 21);
    metrics_destroy(metrics);
}

static void labels_hold_no_pid_and_no_path(void **state)
{
    struct scene *scene = *state;
    struct metrics *metrics = metrics_create();

    scene_restart(scene, true);
    for (uint32_t pid = 1; pid <= 3; pid++) {
        struct process web = scene_process("web", pid);
        struct conversation conversation = scene_between(&web, NULL, 0);
        conversation.transport = TRANSPORT_UNIX;
        conversation.path = pid == 1 ? "/run/secret.sock" : "@abstract";
        scene_add_calls(scene, conversation, scene_call("GET /", "200", 1000), 1);
    }
    add_step(scene, metrics);
    assert_sum(metrics, REQUESTS PAIR("web", "unix", "client") PLAIN "} 3", 3);
    assert_sum(metrics, REQUESTS, 3);
    metrics_destroy(metrics);
}

static void hostile_names_are_escaped_and_never_give_one_series_twice(void **state)
{
    struct scene *scene = *state;
    struct metrics *metrics = metrics_create();
    struct prometheus_label label;
    char name[256] = {0};

    call_between(scene, "a\"\\\n\x1b\xff", "db", scene_call("GET /", "200", 1000), 1);
    call_between(scene, "a\"\\\n\x1b\xfe", "db", scene_call("GET /", "200", 1000), 1);
    add_step(scene, metrics);
    assert_sum(metrics, REQUESTS PAIR("a\\\"\\\\\\n\\\\x1b\xef\xbf\xbd", "db", "both") PLAIN "} 2", 2);
    memset(name, 0xff, 254);
    name[0] = 'a';
    prometheus_set_label(&label, name);
    assert_int_equal(strlen(label.text), 1 + 84 * 3);
    metrics_destroy(metrics);
}

static void a_crowd_folds_and_hides_no_local_pair(void **state)
{
    struct scene *scene = *state;
    struct metrics *metrics = metrics_create();

    visit(scene, 0x0a000000, METRICS_MAX_INBOUND_PAIRS + 50);
    add_step(scene, metrics);
    call_between(scene, "web", "db", scene_call("GET /", "200", 1000), 1);
    add_step(scene, metrics);
    assert_sum(metrics, REQUESTS "{client=\"10.", METRICS_MAX_INBOUND_PAIRS);
    assert_sum(metrics, REQUESTS PAIR("other", "web", "server"), 50);
    assert_sum(metrics, "talkmap_limits_hit_total{limit=\"metric_pairs\"}", 50);
    assert_sum(metrics, REQUESTS WEB_TO_DB, 1);
    metrics_destroy(metrics);
}

static void every_class_can_fill_with_no_call_lost(void **state)
{
    struct scene *scene = *state;
    struct metrics *metrics = metrics_create();

    for (uint32_t number = 0; number < 1000; number++) {
        char name[16];
        snprintf(name, sizeof name, "job%u", number);
        struct process job = scene_process(name, number + 1);
        struct conversation outbound = scene_between(&job, NULL, 80);
        struct conversation inbound = scene_between(NULL, &job, 80);
        outbound.server = inbound.client = scene_address(0x0a000000 + number, 80);
        scene_add_calls(scene, outbound, scene_call("GET /", "200", 1000), 1);
        scene_add_calls(scene, inbound, scene_call("GET /", "200", 1000), 1);
        call_between(scene, name, name, scene_call("GET /", "200", 1000), 1);
    }
    add_step(scene, metrics);
    assert_sum(metrics, REQUESTS, 3000);
    assert_sum(metrics, REQUESTS "{client=\"other\",server=\"other\"", 3000 - (METRICS_MAX_PAIRS - SEEN_AT_KINDS));
    metrics_destroy(metrics);
}

static void only_a_long_idle_live_pair_gives_up_its_place(void **state)
{
    struct scene *scene = *state;
    struct metrics *metrics = metrics_create();

    visit(scene, 0x0a000000, METRICS_MAX_INBOUND_PAIRS);
    add_step(scene, metrics);
    visit(scene, 0x0b000000, 1);
    add_step_at(scene, metrics, "ebpf", METRICS_IDLE_NS);
    visit(scene, 0x0b000000, 1);
    add_step_at(scene, metrics, "file", 2 * METRICS_IDLE_NS);
    assert_sum(metrics, REQUESTS "{client=\"other\"", 2);
    visit(scene, 0x0a000000, 1);
    visit(scene, 0x0b000000, 1);
    add_step_at(scene, metrics, "ebpf", 3 * METRICS_IDLE_NS);
    assert_sum(metrics, REQUESTS "{client=\"11.0.0.0\"", 1);
    assert_sum(metrics, REQUESTS "{client=\"10.0.0.0\"", 2);
    assert_sum(metrics, REQUESTS "{client=\"10.0.0.1\"", -1);
    assert_sum(metrics, REQUESTS "{client=\"other\"", 2);
    metrics_destroy(metrics);
}

struct slow_scrape {
    struct scene *scene;
    struct metrics *metrics;
    unsigned steps;
};

/* Would deadlock if the scrape held the lock while it writes. */
static ssize_t add_step_while_writing(void *cookie, const char *bytes, size_t length)
{
    struct slow_scrape *scrape = cookie;

    call_between(scrape->scene, "web", "db", scene_call("GET /", "200", 1000), 1);
    add_step(scrape->scene, scrape->metrics);
    scrape->steps++;
    return (ssize_t)length;
}

static void a_stalled_scrape_holds_up_no_step(void **state)
{
    struct slow_scrape scrape = {*state, metrics_create(), 0};
    FILE *stream = fopencookie(&scrape, "w", (cookie_io_functions_t){.write = add_step_while_writing});

    setvbuf(stream, NULL, _IONBF, 0);
    assert_true(metrics_write(scrape.metrics, stream));
    fclose(stream);
    assert_true(scrape.steps > 1);
    assert_sum(scrape.metrics, REQUESTS, scrape.steps);
    metrics_destroy(scrape.metrics);
}

static double number_at(const json_t *row, const char *key)
{
    assert_true(json_is_number(json_object_get(row, key)));
    return json_number_value(json_object_get(row, key));
}

static void the_node_graph_has_rates_and_whole_rings(void **state)
{
    struct scene *scene = *state;
    struct process web = scene_process("web", 1);
    struct process vault = scene_process("vault\xff", 2);
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);

    call_between(scene, "web", "db", scene_call("GET /", "200", MILLISECOND_NS), 20);
    call_between(scene, "web", "db", scene_call("GET /", "500", 4 * MILLISECOND_NS), 10);
    scene_add_traffic(scene, scene_between(&web, &vault, 443), (struct traffic){.request_bytes = 9});
    assert_true(nodegraph_write(stream, scene_snapshot(scene)));
    fclose(stream);
    json_t *document = json_loads(text, 0, NULL);
    const json_t *nodes = json_object_get(document, "nodes");
    assert_int_equal(json_array_size(nodes), 3);
    for (size_t index = 0; index < 3; index++) {
        const json_t *node = json_array_get(nodes, index);
        bool has_calls = index != 1;
        assert_float_equal(number_at(node, "mainstat"), has_calls ? 3 : 0, 1e-9);
        assert_float_equal(number_at(node, "arc__failed"), has_calls ? 0.333334 : 0, 1e-7);
        assert_float_equal(number_at(node, "arc__success"), has_calls ? 0.666666 : 0, 1e-7);
        assert_float_equal(number_at(node, "arc__no_calls"), !has_calls, 1e-9);
    }
    const json_t *edge = json_array_get(json_object_get(document, "edges"), 0);
    assert_true(json_equal(json_object_get(edge, "target"), json_object_get(json_array_get(nodes, 0), "id")));
    assert_float_equal(number_at(edge, "secondarystat"), 2, 1e-9);
    json_decref(document);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(steps_add_up_and_outlive_their_edges),
        SCENE_TEST(failures_that_no_status_shows_are_counted),
        SCENE_TEST(grpc_codes_that_blame_the_caller_are_counted_apart),
        SCENE_TEST(a_database_has_one_type_from_its_connect_on),
        SCENE_TEST(services_of_one_name_share_no_series),
        SCENE_TEST(each_call_is_in_one_status_class),
        SCENE_TEST(labels_hold_no_pid_and_no_path),
        SCENE_TEST(hostile_names_are_escaped_and_never_give_one_series_twice),
        SCENE_TEST(a_crowd_folds_and_hides_no_local_pair),
        SCENE_TEST(every_class_can_fill_with_no_call_lost),
        SCENE_TEST(only_a_long_idle_live_pair_gives_up_its_place),
        SCENE_TEST(a_stalled_scrape_holds_up_no_step),
        SCENE_TEST(the_node_graph_has_rates_and_whole_rings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
