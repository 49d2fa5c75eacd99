/* Host names, gRPC statuses and reasons for unread TLS: in the graph, in a sum and in each format. */
#include <stdlib.h>

#include "graph/merge.h"
#include "graph/model.h"
#include "output/topology/nodegraph.h"
#include "output/topology/topology.h"
#include "support/scene.h"
#include "support/unit.h"

#define DATABASE 0xc0000207
#define LOOPBACK 0x7f000001
#define REASON "its program has no known TLS library"

static const struct traffic UNREAD = {.protocol = "tls", .tls = true, .tls_unread = REASON, .request_bytes = 9};

static struct conversation to(uint32_t ip, uint16_t port)
{
    return (struct conversation){.client = scene_address(0xc0000201, 40000), .server = scene_address(ip, port)};
}

static void connect_to(struct scene *scene, uint32_t ip, uint16_t port)
{
    scene_add_traffic(scene, to(ip, port), (struct traffic){.connections = 1});
}

static void name(struct scene *scene, uint32_t ip, uint16_t port, const char *text)
{
    struct party party = scene_address(ip, port);

    graph_name_host(scene->graph, NULL, &party.address, slice_of(text));
}

static const struct snapshot_edge *edge_to(struct scene *scene, const char *target)
{
    scene_snapshot(scene);
    return scene_edge(scene, "192.0.2.1", target);
}

static const char *hostname_of(struct scene *scene, const char *target)
{
    return edge_to(scene, target)->target->hostname;
}

static void add_grpc(struct scene *scene, const char *code, unsigned count)
{
    struct call call = scene_call("/shop.Stock/Reserve", "200", 1000);

    call.protocol = "grpc";
    call.grpc_status = slice_of(code);
    call.error = strcmp(code, "0") != 0;
    scene_add_calls(scene, to(DATABASE, 443), call, count);
}

static void a_name_may_come_before_or_after_its_nodes_and_outlives_them(void **state)
{
    struct scene *scene = *state;
    char id[SNAPSHOT_ID_SIZE];

    connect_to(scene, DATABASE, 5432);
    assert_string_equal(hostname_of(scene, "192.0.2.7:5432"), "");
    memcpy(id, scene->snapshot->edges[0].id, sizeof id);
    name(scene, DATABASE, 443, "DB.Example.");
    name(scene, 0xc0000201, 0, "caller.example");
    assert_string_equal(hostname_of(scene, "192.0.2.7:5432"), "db.example");
    assert_string_equal(scene->snapshot->edges[0].source->hostname, "caller.example");
    assert_string_equal(scene->snapshot->edges[0].id, id);

    graph_reset(scene->graph);
    connect_to(scene, DATABASE, 80);
    assert_string_equal(hostname_of(scene, "192.0.2.7:80"), "db.example");
    name(scene, DATABASE, 0, "_new-1.example");
    assert_string_equal(hostname_of(scene, "192.0.2.7:80"), "_new-1.example");
}

static void an_edge_has_the_name_that_its_own_caller_asked_for(void **state)
{
    static const char *const names[] = {"pay.example", "mail.example", ""};
    struct scene *scene = *state;
    struct process callers[] = {scene_process("shop", 1), scene_process("mailer", 2), scene_process("probe", 3)};
    struct merge *merge = merge_create();

    for (size_t index = 0; index < 3; index++) {
        struct conversation conversation = scene_between(&callers[index], NULL, 443);
        graph_name_host(scene->graph, &conversation.client, &conversation.server.address, slice_of(names[index]));
    }
    for (size_t index = 0; index < 3; index++)
        scene_add_calls(scene, scene_between(&callers[index], NULL, 443), scene_call("GET /", "200", 1000), 1);
    assert_true(merge_add(merge, scene_snapshot(scene)));
    snapshot_destroy(scene->snapshot);
    scene->snapshot = merge_snapshot(merge);
    merge_destroy(merge);
    for (size_t index = 0; index < 3; index++)
        assert_string_equal(scene_edge(scene, callers[index].name, "192.0.2.7:443")->hostname, names[index]);
    assert_string_equal(scene->snapshot->edges->target->hostname, "mail.example");
}

static void each_connection_keeps_its_own_name(void **state)
{
    static const char *const names[] = {"pay.example", "mail.example"};
    struct scene *scene = *state;
    struct conversation conversation = to(DATABASE, 443);
    struct graph_edge *holds[2];
    struct call_site site;

    for (size_t index = 0; index < 2; index++) {
        graph_name_host(scene->graph, &conversation.client, &conversation.server.address, slice_of(names[index]));
        holds[index] = graph_hold_edge(scene->graph, &conversation);
    }
    for (size_t index = 0; index < 2; index++) {
        graph_describe_edge(holds[index], &site);
        assert_string_equal(site.target_hostname, names[index]);
        graph_release_edge(scene->graph, holds[index]);
    }
}

static void a_service_parts_nodes_only_where_it_says_so(void **state)
{
    struct scene *scene = *state;
    struct process servers[] = {scene_process("gunicorn", 1), scene_process("gunicorn", 2)};
    char id[SNAPSHOT_ID_SIZE];

    scene_add_calls(scene, scene_between(NULL, &servers[0], 80), scene_call("GET /", "200", 1000), 1);
    memcpy(id, scene_snapshot(scene)->nodes[0].id, sizeof id);
    graph_reset(scene->graph);
    servers[0].service = "billing";
    servers[1].service = "catalog";
    servers[1].service_parts_nodes = true;
    for (size_t index = 0; index < 2; index++)
        scene_add_calls(scene, scene_between(NULL, &servers[index], 80), scene_call("GET /", "200", 1000), 1);
    const struct snapshot *snapshot = scene_snapshot(scene);
    assert_int_equal(snapshot->node_count, 3);
    for (size_t index = 0; index < 2; index++)
        assert_string_equal(snapshot->nodes[index].service,
                            strcmp(snapshot->nodes[index].id, id) ? "catalog" : "billing");
}

static void names_that_would_mislead_are_ignored(void **state)
{
    static const char *const bad[] = {"",    ".",   "a..b",     ".a",  "10.0.0.1",
                                      "::1", "a b", "a\x1b[2J", "<b>", "caf\xc3\xa9"};
    struct scene *scene = *state;
    char longest[HOSTNAME_MAX_LENGTH + 2] = "";

    connect_to(scene, DATABASE, 80);
    for (size_t index = 0; index < ARRAY_LENGTH(bad); index++)
        name(scene, DATABASE, 0, bad[index]);
    name(scene, DATABASE, 0, memset(longest, 'a', HOSTNAME_MAX_LENGTH + 1));
    assert_string_equal(hostname_of(scene, "192.0.2.7:80"), "");
    name(scene, DATABASE, 0, longest + 1);
    assert_string_equal(hostname_of(scene, "192.0.2.7:80"), longest + 1);

    connect_to(scene, 0, 80);
    connect_to(scene, LOOPBACK, 80);
    connect_to(scene, LOOPBACK, 443);
    name(scene, 0, 0, "blocked.example");
    name(scene, LOOPBACK, 443, "site.example");
    name(scene, LOOPBACK, 0, "blocked.example");
    assert_string_equal(hostname_of(scene, "0.0.0.0:80"), "");
    assert_string_equal(hostname_of(scene, "127.0.0.1:80"), "");
    assert_string_equal(hostname_of(scene, "127.0.0.1:443"), "site.example");
    connect_to(scene, LOOPBACK + 4, 80);
    name(scene, LOOPBACK + 4, 0, "local.example");
    assert_string_equal(hostname_of(scene, "127.0.0.5:80"), "local.example");
}

static void a_flood_of_names_takes_the_oldest_and_none_from_a_node(void **state)
{
    struct scene *scene = *state;

    name(scene, DATABASE, 0, "db.example");
    connect_to(scene, DATABASE, 80);
    for (uint32_t index = 0; index < GRAPH_MAX_SPARE_HOSTS + 3; index++)
        name(scene, 0x0a000000 + index, 0, "flood.example");
    assert_int_equal(counters_limit(&scene->counters, "hostnames"), 3);
    assert_int_equal(scene->graph->hosts.count, GRAPH_MAX_SPARE_HOSTS + 2);
    connect_to(scene, 0x0a000002, 80);
    connect_to(scene, 0x0a000003, 80);
    assert_string_equal(hostname_of(scene, "192.0.2.7:80"), "db.example");
    assert_string_equal(hostname_of(scene, "10.0.0.2:80"), "");
    assert_string_equal(hostname_of(scene, "10.0.0.3:80"), "flood.example");
}

static void grpc_statuses_have_a_cap_of_their_own(void **state)
{
    struct scene *scene = *state;
    char code[16];

    for (int index = 0; index < GRAPH_MAX_EDGE_STATUSES + 2; index++) {
        snprintf(code, sizeof code, "%d", index);
        add_grpc(scene, code, 1);
    }
    const struct snapshot_edge *edge = edge_to(scene, "192.0.2.7:443");
    assert_int_equal(edge->status_count, 1);
    assert_int_equal(edge->grpc_status_count, GRAPH_MAX_EDGE_STATUSES + 1);
    assert_int_equal(edge->grpc_statuses[GRAPH_MAX_EDGE_STATUSES].calls, 2);
    assert_int_equal(counters_limit(&scene->counters, "status_codes"), 2);
    graph_reset(scene->graph);
    assert_int_equal(scene->graph->status_count, 0);
}

static void a_reason_stands_only_while_nothing_is_read(void **state)
{
    struct scene *scene = *state;
    struct conversation conversation = to(DATABASE, 443);
    struct graph_edge *held = graph_hold_edge(scene->graph, &conversation);
    struct merge *merge = merge_create();

    graph_add_traffic(scene->graph, held, &(struct traffic){.open_connections = 1});
    graph_add_traffic(scene->graph, held, &UNREAD);
    name(scene, DATABASE, 0, "old.example");
    graph_reset(scene->graph);
    assert_string_equal(edge_to(scene, "192.0.2.7:443")->tls_unread, REASON);
    assert_true(merge_add(merge, scene->snapshot));

    name(scene, DATABASE, 0, "new.example");
    add_grpc(scene, "14", 2);
    assert_string_equal(edge_to(scene, "192.0.2.7:443")->tls_unread, "");
    assert_true(merge_add(merge, scene->snapshot) && merge_add(merge, scene->snapshot));
    graph_reset(scene->graph);
    assert_string_equal(edge_to(scene, "192.0.2.7:443")->tls_unread, "");
    graph_release_edge(scene->graph, held);

    struct snapshot *sum = merge_snapshot(merge);
    merge_destroy(merge);
    assert_string_equal(sum->edges[0].tls_unread, "");
    assert_string_equal(sum->edges[0].target->hostname, "new.example");
    assert_int_equal(sum->edges[0].grpc_statuses[0].calls, 4);
    snapshot_destroy(sum);
}

static void every_format_shows_them(void **state)
{
    static const struct {
        bool (*write)(FILE *stream, const struct snapshot *snapshot);
        const char *piece;
    } wanted[] = {
        {topology_write_table, "-> db.example (192.0.2.7:443)"},
        {topology_write_table, "\n      gRPC OK x5  UNAVAILABLE x2\n"},
        {topology_write_table, "Note: TLS was not read on 192.0.2.1 -> 192.0.2.8:443 and 1 more edge: its program"},
        {topology_write_json, "\"service\":\"192.0.2.7:443\",\"hostname\":\"db.example\""},
        {topology_write_json, "\"status\":{\"200\":7},\"grpc_status\":{\"0\":5,\"14\":2}"},
        {topology_write_json, "\"tls\":true,\"tls_unread\":\"" REASON "\""},
        {topology_write_dot, "label=\"db.example (192.0.2.7:443)\""},
        {topology_write_mermaid, "\"db.example (192.0.2.7:443)\""},
        {nodegraph_write, "\"title\":\"192.0.2.7:443\",\"subtitle\":\"db.example\""},
    };
    struct scene *scene = *state;

    name(scene, DATABASE, 0, "db.example");
    add_grpc(scene, "0", 5);
    add_grpc(scene, "14", 2);
    scene_add_traffic(scene, to(DATABASE + 1, 443), UNREAD);
    scene_add_traffic(scene, to(DATABASE + 2, 443), UNREAD);
    for (size_t index = 0; index < ARRAY_LENGTH(wanted); index++) {
        char *text = NULL;
        size_t length = 0;
        FILE *stream = open_memstream(&text, &length);
        assert_true(wanted[index].write(stream, scene_snapshot(scene)));
        assert_int_equal(fclose(stream), 0);
        if (!strstr(text, wanted[index].piece))
            fail_msg("no \"%s\" in\n%s", wanted[index].piece, text);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_name_may_come_before_or_after_its_nodes_and_outlives_them),
        SCENE_TEST(an_edge_has_the_name_that_its_own_caller_asked_for),
        SCENE_TEST(each_connection_keeps_its_own_name),
        SCENE_TEST(a_service_parts_nodes_only_where_it_says_so),
        SCENE_TEST(names_that_would_mislead_are_ignored),
        SCENE_TEST(a_flood_of_names_takes_the_oldest_and_none_from_a_node),
        SCENE_TEST(grpc_statuses_have_a_cap_of_their_own),
        SCENE_TEST(a_reason_stands_only_while_nothing_is_read),
        SCENE_TEST(every_format_shows_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
