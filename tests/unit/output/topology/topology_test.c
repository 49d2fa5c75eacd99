#include "output/topology/topology.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/text.h"
#include "output/topology/nodegraph.h"
#include "support/scene.h"
#include "support/unit.h"

#define HOSTILE "\x1b[2J\"];\\\n<b>&lt;`#\xff"
#define WIDE "注文サービス注文サービス注文サービス注文サービス注文サービス注文サービス注文サービス"

typedef bool writer(FILE *stream, const struct snapshot *snapshot);

static char *print(struct scene *scene, writer *write)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    assert_true(write(stream, scene_snapshot(scene)));
    assert_int_equal(fclose(stream), 0);
    return text;
}

/* Checks that the output holds the pieces in order, up to a NULL. */
static void assert_prints(struct scene *scene, writer *write, const char *const *pieces)
{
    char *text = print(scene, write);

    for (const char *rest = text; rest && *pieces; pieces++) {
        rest = strstr(rest, *pieces);
        if (!rest)
            fail_msg("no \"%s\" at its place in\n%s", *pieces, text);
    }
    free(text);
}

#define ASSERT_PRINTS(scene, write, ...) assert_prints(scene, write, (const char *const[]){__VA_ARGS__, NULL})

static void add_shop(struct scene *scene)
{
    struct process nginx = scene_process("nginx", 410);
    struct process orders = scene_process("orders.py", 502);
    struct conversation inner = scene_between(&nginx, &orders, 9000);

    nginx.user = "www-data";
    scene_add_calls(scene, scene_between(NULL, &nginx, 80), scene_call("GET /", "200", 3100000), 5000);
    scene_add_calls(scene, inner, scene_call("GET /orders/{id}", "200", 2000000), 1188);
    scene_add_calls(scene, inner, scene_call("POST /orders", "503", 48500000), 12);
    scene_add_calls(scene, inner, (struct call){.protocol = "http1"}, 2);
    scene_add_traffic(scene, inner,
                      (struct traffic){.protocol = "http1",
                                       .request_bytes = 210400,
                                       .response_bytes = 1840022,
                                       .connections = 4,
                                       .open_connections = 2,
                                       .retransmits = 3,
                                       .rtt_sum_ns = 60000,
                                       .rtt_count = 2});
    scene_add_traffic(scene, scene_between(&orders, NULL, 5432), (struct traffic){.request_bytes = 512});
}

static void add_crowd(struct scene *scene, uint64_t seed, unsigned edges)
{
    static const char *const names[] = {
        "api", "worker.py", "redis-server", "checkout/index.js", HOSTILE, WIDE, HOSTILE WIDE HOSTILE WIDE HOSTILE WIDE};
    static const char *const homes[] = {"", "3f9c2a1b7d40", WIDE};

    for (unsigned index = 0; index < edges; index++) {
        struct process ends[2];
        for (size_t side = 0; side < 2; side++) {
            ends[side] = scene_process(names[random_below(&seed, ARRAY_LENGTH(names))], 1 + index);
            ends[side].home = ends[side].unit = homes[random_below(&seed, ARRAY_LENGTH(homes))];
        }
        struct conversation conversation = scene_between(&ends[0], index % 5 ? &ends[1] : NULL, (uint16_t)(80 + index));
        struct call call = scene_call(ends[0].name, index % 7 ? "200" : "500", 977ULL << random_below(&seed, 36));
        conversation.transport = (enum transport)random_below(&seed, 3);
        conversation.path = ends[1].name;
        call.protocol = index % 4 ? "http1" : "postgresql";
        scene_add_calls(scene, conversation, call, 1 + random_below(&seed, 300));
        call.refused_login = true;
        call.login_error = slice_of(ends[1].name);
        scene_add_calls(scene, conversation, call, index % 2);
        scene_add_traffic(scene, conversation,
                          (struct traffic){.tls = index % 8 == 0, .request_bytes = 3ULL << random_below(&seed, 62)});
    }
}

static void json_has_every_field(void **state)
{
    struct scene *scene = *state;
    struct process client = scene_process(HOSTILE, 9);
    struct conversation local = {TRANSPORT_UNIX, .client.process = &client, .path = "/run/x"};

    add_shop(scene);
    scene_add_traffic(scene, local, (struct traffic){.connections = 1});
    counters_hit_limit(&scene->counters, LIMIT_ENDPOINTS, 4);
    ASSERT_PRINTS(scene, topology_write_json, "{\"schema\":1,\"window\":{\"start\":\"1970-01-01T00:00:00.000Z\"",
                  "\"seconds\":10.0,\"watched_seconds\":10.0},",
                  "\"capture\":{\"backend\":\"ebpf\",\"lost_events\":0,\"gaps\":0,",
                  "\"limits_hit\":{\"endpoints\":4},\"limit_notes\":{\"endpoints\":\"An edge had too many",
                  "},\"unseen\":[]}", "\"kind\":\"process\",\"name\":\"nginx\",\"service\":\"nginx\",\"pids\":[410],",
                  "\"cpu_percent\":null,\"resident_bytes\":null,\"user\":\"www-data\"}",
                  "\"kind\":\"address\",\"name\":\"192.0.2.7:5432\",\"service\":\"192.0.2.7:5432\"}",
                  "\"transport\":\"unix\",\"path\":\"/run/x\",\"protocol\":\"unknown\"", "\"rtt_ms\":null",
                  "\"status\":{},\"latency_ms\":null", "\"port\":9000,\"protocol\":\"http1\",\"tls\":false,",
                  "\"trouble\":[\"errors\",\"unanswered\"],\"connections\":4,\"open_connections\":2,",
                  "\"failed_connects\":0,\"slow_connects\":0,\"connect_ms\":null,\"resets\":0,\"refused_logins\":0,",
                  "\"retransmits\":3,\"rtt_ms\":0.03,\"calls\":1200,\"calls_per_second\":120.0,",
                  "\"errors\":12,\"aborted\":0,\"abandoned\":0,\"unanswered\":2,\"waiting\":0,\"one_way\":0,",
                  "\"status\":{\"200\":1188,\"503\":12},", "\"latency_ms\":{\"min\":2.0,\"mean\":2.465,\"p50\":2.0",
                  "\"p99\":2.0", "\"max\":48.5}", "\"request_bytes\":210400,\"response_bytes\":1840022,",
                  "{\"name\":\"POST /orders\",\"calls\":12,\"errors\":12,\"latency_ms\":{");
    char *text = print(scene, topology_write_json);
    json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    json_t *name = json_object_get(json_array_get(json_object_get(document, "nodes"), 0), "name");
    assert_string_equal(json_string_value(name), "\x1b[2J\"];\\\n<b>&lt;`#\xef\xbf\xbd");
    json_decref(document);
    free(text);
}

static void the_table_puts_failing_then_busy_edges_first(void **state)
{
    add_shop(*state);
    ASSERT_PRINTS(*state, topology_write_table, "3 edges, 1 failing (!), 6200 calls in 10.0s", "CALLER", "\n! nginx",
                  "-> orders.py:9000", "http1", "1200", "120", "1.0%", "2.02ms", "210kB", "1.84MB\n",
                  "12 of 12 failed: POST /orders\n", "2 requests got no answer\n", "  192.0.2.1 -> nginx:80",
                  "  orders.py -> 192.0.2.7:5432 ", "512B");
}

/* One healthy edge that is the busiest, and then an edge on each port from 1 to 6 for each thing that no status shows.
 */
static void add_outages(struct scene *scene)
{
    struct process web = scene_process("web", 1);
    struct process db = scene_process("db", 2);
    struct call aborted = scene_call("GET /", "200", 1000);
    struct call abandoned = aborted;
    struct call login = {.protocol = "postgresql", .answered = true, .refused_login = true};

    aborted.aborted = aborted.error = abandoned.abandoned = true;
    login.login_error = SLICE("too many \x1b[2J\"clients\"");
    scene_add_calls(scene, scene_between(&web, &db, 80), scene_call("GET /", "200", 1000), 900);
    scene_add_traffic(scene, scene_between(&web, &db, 80), (struct traffic){.resets = 7});
    scene_add_calls(scene, scene_between(&web, &db, 1), aborted, 5);
    scene_add_traffic(scene, scene_between(&web, &db, 1), (struct traffic){.resets = 2});
    scene_add_calls(scene, scene_between(&web, &db, 2), abandoned, 4);
    scene_add_calls(scene, scene_between(&web, &db, 3), login, 3);
    scene_add_traffic(scene, scene_between(&web, &db, 4), (struct traffic){.left_waiting = 2});
    scene_add_traffic(scene, scene_between(&web, &db, 5),
                      (struct traffic){.connections = 1, .slow_connects = 1, .connect_ns = 1020000000});
    scene_add_calls(scene, scene_between(&web, &db, 6), scene_call("GET /", "unknown", 1000), 8);
}

static void every_outage_is_marked_explained_and_first(void **state)
{
    add_outages(*state);
    ASSERT_PRINTS(*state, topology_write_table, "7 edges, 5 failing (!)", "\n! web", "db:1 ",
                  "5 responses were cut off by the callee\n", "2 connections ended with a reset\n! web", "db:2 ",
                  "4 callers gave up before the answer\n! web", "db:3 ",
                  "3 logins were refused: too many \\x1b[2J\"clients\"\n! web", "db:4 ",
                  "2 requests are still waiting\n! web", "db:5 ",
                  "1 connect had to repeat its SYN: the slowest took 1.02s\n  web", "db:80 ", "B\n  web", "db:6 ",
                  "8 statuses not seen, so errors may be missing\n");
    ASSERT_PRINTS(*state, topology_write_json, "\"errors\":0,\"errors_may_be_missing\":true,");
}

static void diagrams_say_why_an_edge_fails(void **state)
{
    static writer *const writers[] = {topology_write_dot, topology_write_mermaid, nodegraph_write};
    static const char *const reasons[] = {"5 responses were cut off", "4 callers gave up",     "3 logins were refused",
                                          "2 requests are still",     "had to repeat its SYN", "errors may be missing"};

    add_outages(*state);
    for (size_t format = 0; format < ARRAY_LENGTH(writers); format++) {
        for (size_t index = 0; index < ARRAY_LENGTH(reasons); index++)
            ASSERT_PRINTS(*state, writers[format], reasons[index]);
    }
    ASSERT_PRINTS(*state, topology_write_dot, "too many \\\\x1b[2J\\\"clients\\\"", "#c62828");
}

static bool write_partly_watched(FILE *stream, const struct snapshot *snapshot)
{
    struct snapshot partly = *snapshot;

    partly.watched_ns = snapshot->watched_ns / 10 * 4;
    return topology_write_table(stream, &partly);
}

static void the_table_tells_unwatched_time_from_quiet(void **state)
{
    ASSERT_PRINTS(*state, write_partly_watched, "No traffic seen in the 4.00s watched of 10.0s");
    add_shop(*state);
    ASSERT_PRINTS(*state, write_partly_watched, "6200 calls in the 4.00s watched of 10.0s", " 300 ",
                  "6.00s of this window was not watched");
}

static void the_table_says_what_it_missed(void **state)
{
    struct scene *scene = *state;

    scene->counters.lost_events = 7;
    scene->counters.gaps = 1;
    counters_hit_named(&scene->counters, "new_limit", 2);
    counters_hit_limit(&scene->counters, LIMIT_ENDPOINTS, 1);
    counters_note_unseen(&scene->counters, "unix");
    counters_note_unseen(&scene->counters, "new_thing");
    ASSERT_PRINTS(scene, topology_write_table, "No traffic seen in 10.0s", "--duration", "lost 7 events", "had 1 gap,",
                  "too many endpoints", "new_limit, hit 2 times", "can't see new thing.", "Unix sockets");
}

static void equal_names_are_told_apart(void **state)
{
    struct process twins[] = {scene_process("app", 1), scene_process("app", 2), scene_process("app", 3),
                              scene_process("app", 4)};

    twins[0].home = twins[0].unit = "blue.service";
    twins[1].home = twins[1].container = "3f9c2a1b7d40";
    twins[2].home = "elsewhere";
    scene_add_traffic(*state, scene_between(&twins[0], &twins[1], 80), (struct traffic){.request_bytes = 2});
    scene_add_traffic(*state, scene_between(&twins[2], &twins[3], 80), (struct traffic){.request_bytes = 1});
    ASSERT_PRINTS(*state, topology_write_table, "app (blue.service)", "-> app (3f9c2a1b7d40):80", "app (p",
                  "-> app (p");
}

static void every_format_shows_services(void **state)
{
    struct process cart = scene_process("server.js", 1);
    struct process search = scene_process("server.js", 2);

    cart.service = "cart";
    search.service = "search";
    cart.service_parts_nodes = search.service_parts_nodes = true;
    scene_add_calls(*state, scene_between(&cart, &search, 80), scene_call("GET /", "200", 1000), 1);
    for (const struct topology_format *format = TOPOLOGY_FORMATS; format->name; format++) {
        ASSERT_PRINTS(*state, format->write, "cart");
        ASSERT_PRINTS(*state, format->write, "search");
    }
    ASSERT_PRINTS(*state, topology_write_table, "  cart   -> search:80 ");
    ASSERT_PRINTS(*state, nodegraph_write, "\"title\":\"cart\"", "\"detail__name\":\"server.js\"");
}

static bool write_named_address(FILE *stream, const struct snapshot *snapshot)
{
    snapshot->nodes[snapshot->node_count - 1].service = "card-gateway";
    return topology_write_table(stream, snapshot);
}

static void an_edge_has_the_host_name_that_its_caller_asked_for(void **state)
{
    static const char *const hostnames[] = {"pay.example", "mail.example"};
    struct scene *scene = *state;
    struct process callers[] = {scene_process("a", 1), scene_process("b", 2)};

    for (size_t index = 0; index < 2; index++) {
        struct conversation conversation = scene_between(&callers[index], NULL, 443);
        graph_name_host(scene->graph, &conversation.client, &conversation.server.address, slice_of(hostnames[index]));
        scene_add_traffic(scene, conversation, (struct traffic){.request_bytes = 1});
        if (!index)
            ASSERT_PRINTS(scene, topology_write_dot, "[label=\"pay.example (192.0.2.7:443)\"", "[label=\"unknown");
    }
    ASSERT_PRINTS(scene, topology_write_table, "-> pay.example (192.0.2.7:443)", "-> mail.example (192.0.2.7:443)");
    ASSERT_PRINTS(scene, topology_write_json, "\"edges\"", "\"hostname\":\"pay.example\"", "\"hostname\":\"mail.");
    ASSERT_PRINTS(scene, topology_write_dot, "[label=\"192.0.2.7:443\"", "\"pay.example\\n", "\"mail.example\\n");
    ASSERT_PRINTS(scene, nodegraph_write, "\"title\":\"192.0.2.7:443\",\"subtitle\":\"\"", "pay.example", "mail.");
    ASSERT_PRINTS(scene, write_named_address, "-> card-gateway (192.0.2.7:443)", "-> card-gateway (192.0.2.7:443)");
}

static bool write_measured(FILE *stream, const struct snapshot *snapshot)
{
    snapshot->nodes[0].usage =
        (struct node_usage){.cpu_ns = 3 * SECOND_NS, .measured_ns = 2 * SECOND_NS, .resident_bytes = 4096};
    return topology_write_json(stream, snapshot);
}

static void json_has_usage_and_statements(void **state)
{
    struct process web = scene_process("web", 1);
    struct call call = scene_call("SELECT orders", "OK", 1000);

    call.statement = SLICE("SELECT * FROM orders WHERE id = ?");
    scene_add_calls(*state, scene_between(&web, NULL, 5432), call, 3);
    ASSERT_PRINTS(*state, write_measured, "\"cpu_percent\":150.0,\"resident_bytes\":4096",
                  "\"statements\":[{\"name\":\"SELECT * FROM orders WHERE id = ?\",\"calls\":3,\"errors\":0,");
}

static void idle_edges_fold_into_one_line(void **state)
{
    struct process web = scene_process("web", 1);
    struct process db = scene_process("db", 2);

    scene_add_calls(*state, scene_between(&web, &db, 80), scene_call("GET /", "200", 1000), 1);
    scene_add_traffic(*state, scene_between(&web, &db, 81), (struct traffic){.failed_connects = 1});
    for (uint16_t port = 1; port <= 20; port++) {
        scene_add_traffic(*state, scene_between(&web, &db, port), (struct traffic){.connections = port});
        if (port == 1)
            ASSERT_PRINTS(*state, topology_write_table, "-> db:1 ", "0B\n");
    }
    ASSERT_PRINTS(*state, topology_write_table, "22 edges", "-> db:81 ", "-> db:80 ",
                  "B\n  20 idle edges with no bytes: web -> db:20, web -> db:19, web -> db:18, web -> db:17, ...\n");
}

static void a_unix_edge_keeps_its_figures_and_says_how_to_read_it(void **state)
{
    struct process web = scene_process("nginx", 1);
    struct process app = scene_process("gunicorn", 2);
    struct conversation local = {TRANSPORT_UNIX, .client.process = &web, .server.process = &app,
                                 .path = "/var/run/applications/orders/production/gunicorn.sock"};

    scene_add_traffic(*state, local, (struct traffic){.request_bytes = 9});
    ASSERT_PRINTS(*state, topology_write_table, "Note: No calls were read on nginx -> gunicorn /var", "--unix-payload");
    scene_add_calls(*state, local, scene_call("GET /", "200", 1000), 77);
    local.path = "/run/bus";
    scene_add_traffic(*state, local, (struct traffic){.request_bytes = 9});
    ASSERT_PRINTS(*state, topology_write_table, " CALLS ", "-> gunicorn (unix)    http1       77 ",
                  "B\n      /var/run/applications/orders/production/gunicorn.sock\n", "-> gunicorn /run/bus ");
    char *text = print(*state, topology_write_table);
    assert_null(strstr(text, "--unix-payload"));
    free(text);
}

static void assert_fits_a_terminal(const char *text)
{
    size_t column = 0;

    for (struct slice rest = slice_of(text); rest.length;) {
        uint32_t code = 0;
        size_t length = text_decode_utf8(rest, &code);
        assert_true(length && (code >= ' ' || code == '\n'));
        column = code == '\n' ? 0 : column + (code >= 0x3000 ? 2 : 1);
        if (column > 100)
            fail_msg("a line is too wide in\n%s", text);
        rest = slice_skip(rest, length);
    }
}

static void the_table_fits_whatever_the_names(void **state)
{
    struct scene *scene = *state;

    for (unsigned seed = 1; seed <= 60; seed++) {
        scene_restart(scene, seed % 2);
        scene->counters.lost_events = UINT64_MAX;
        add_crowd(scene, seed, seed);
        char *text = print(scene, topology_write_table);
        assert_fits_a_terminal(text);
        free(text);
    }
}

static void hostile_names_stay_text_in_diagrams(void **state)
{
    struct process client = scene_process(HOSTILE, 1);
    struct process server = scene_process("direction LR fa:fa-car _a_b_", 2);

    scene_add_calls(*state, scene_between(&client, &server, 80), scene_call("GET /", "500", 1000), 1);
    ASSERT_PRINTS(*state, topology_write_dot, "digraph",
                  "[label=\"\\\\x1b[2J\\\"];\\\\\\\\x0a<b>&amp;lt;`#\\\\xff\"];\n", "\" -> \"", "errors: 1 of 1");
    ASSERT_PRINTS(*state, topology_write_mermaid, "flowchart LR\n",
                  "n0(\"#92;x1b#91;2J#34;#93;#59;#92;#92;x0a#60;b#62;#38;lt#59;#96;#35;#92;xff\")\n",
                  "n1(\"direction#32;LR fa#58;fa-car #95;a_b#95;\")\n", "n0 ==>|\"http1 :80<br>", "\"| n1\n");
}

static void the_same_traffic_gives_the_same_bytes(void **state)
{
    for (const struct topology_format *format = TOPOLOGY_FORMATS; format->name; format++) {
        char *texts[2];
        for (size_t run = 0; run < 2; run++) {
            scene_restart(*state, false);
            add_crowd(*state, 5, 200);
            texts[run] = print(*state, format->write);
        }
        assert_string_equal(texts[0], texts[1]);
        free(texts[0]);
        free(texts[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(json_has_every_field),
        SCENE_TEST(the_table_puts_failing_then_busy_edges_first),
        SCENE_TEST(every_outage_is_marked_explained_and_first),
        SCENE_TEST(diagrams_say_why_an_edge_fails),
        SCENE_TEST(the_table_tells_unwatched_time_from_quiet),
        SCENE_TEST(the_table_says_what_it_missed),
        SCENE_TEST(equal_names_are_told_apart),
        SCENE_TEST(every_format_shows_services),
        SCENE_TEST(an_edge_has_the_host_name_that_its_caller_asked_for),
        SCENE_TEST(json_has_usage_and_statements),
        SCENE_TEST(idle_edges_fold_into_one_line),
        SCENE_TEST(a_unix_edge_keeps_its_figures_and_says_how_to_read_it),
        SCENE_TEST(the_table_fits_whatever_the_names),
        SCENE_TEST(hostile_names_stay_text_in_diagrams),
        SCENE_TEST(the_same_traffic_gives_the_same_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
