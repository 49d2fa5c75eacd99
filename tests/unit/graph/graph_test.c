#include "support/scene.h"
#include "support/unit.h"

static const struct traffic ONE_CONNECTION = {.connections = 1};

static void workers_are_one_node_with_sorted_pids(void **state)
{
    struct scene *scene = *state;
    struct process server = scene_process("orders.py", 7);

    for (uint32_t pid = 1300; pid > 1000; pid--) {
        struct process worker = scene_process("nginx", pid);
        worker.user = pid == 1300 ? "root" : "www-data";
        scene_add_traffic(scene, scene_between(&worker, &server, 80), ONE_CONNECTION);
    }
    assert_int_equal(scene_snapshot(scene)->node_count, 2);
    const struct snapshot_edge *edge = scene_edge(scene, "nginx", "orders.py");
    assert_int_equal(edge->totals.connections, 300);
    assert_string_equal(edge->source->user, "www-data");
    assert_int_equal(edge->source->pid_count, SNAPSHOT_MAX_PIDS);
    assert_true(edge->source->pids_truncated);
    assert_false(edge->target->pids_truncated);
    for (size_t index = 1; index < SNAPSHOT_MAX_PIDS; index++)
        assert_true(edge->source->pids[index - 1] < edge->source->pids[index]);
}

/* Ids are stored and shared, so these values must never change. */
static void ids_follow_from_what_a_thing_is(void **state)
{
    struct scene *scene = *state;

    for (uint32_t run = 1; run <= 2; run++) {
        struct process client = scene_process("nginx", 400 + run);
        client.home = "web";
        client.container = run == 1 ? "3f9c2a1b7d40" : "000000000001";
        scene_restart(scene, false);
        scene_add_traffic(scene, scene_between(&client, NULL, 5432), ONE_CONNECTION);
        const struct snapshot_edge *edge = scene_snapshot(scene)->edges;
        assert_string_equal(edge->source->id, "p9cc47408aac96076");
        assert_string_equal(edge->target->id, "a401465c19670edcc");
        assert_string_equal(edge->id, "e8d922fc8ad814b50");
    }
}

static void per_pid_gives_each_process_a_node(void **state)
{
    struct scene *scene = *state;
    struct process one = scene_process("nginx", 410);
    struct process other = scene_process("nginx", 411);

    scene_restart(scene, true);
    scene_add_traffic(scene, scene_between(&one, &other, 80), ONE_CONNECTION);
    scene_add_traffic(scene, scene_between(&one, &one, 80), ONE_CONNECTION);
    assert_int_equal(scene_snapshot(scene)->node_count, 2);
    assert_int_equal(scene->snapshot->edge_count, 2);
    for (const struct snapshot_node *node = scene->snapshot->nodes; node < scene->snapshot->nodes + 2; node++) {
        assert_int_equal(node->pid_count, 1);
        assert_non_null(strstr(node->id, node->pids[0] == 410 ? "-410" : "-411"));
    }
}

static void only_local_addresses_differ_by_namespace(void **state)
{
    static const uint32_t callers[] = {0x7f000001, 0xa9fe0101, 0xc0000201};
    struct scene *scene = *state;

    for (uint16_t index = 0; index < 6; index++) {
        struct conversation conversation = scene_between(NULL, NULL, 80);
        conversation.client = scene_address(callers[index / 2], 1000 + index);
        conversation.client.netns = conversation.server.netns = 1 + index % 2;
        scene_add_traffic(scene, conversation, ONE_CONNECTION);
    }
    assert_int_equal(scene_snapshot(scene)->edge_count, 5);
    assert_int_equal(scene_edge(scene, "192.0.2.1", "192.0.2.7:80")->totals.connections, 2);
    assert_int_equal(scene_edge(scene, "127.0.0.1", "192.0.2.7:80")->totals.connections, 1);
}

static void unix_edges_go_by_path(void **state)
{
    static const char *const paths[] = {"/run/a", "/run/b", "/run/a", NULL};
    struct scene *scene = *state;
    struct process client = scene_process("nginx", 1);

    for (size_t index = 0; index < 4; index++) {
        struct conversation conversation = {TRANSPORT_UNIX, .client.process = &client, .path = paths[index]};
        scene_add_traffic(scene, conversation, ONE_CONNECTION);
    }
    assert_int_equal(scene_snapshot(scene)->edge_count, 3);
    assert_int_equal(scene_edge(scene, "nginx", "/run/a")->totals.connections, 2);
    assert_string_equal(scene_edge(scene, "nginx", "/run/b")->path, "/run/b");
    assert_string_equal(scene_edge(scene, "nginx", "unknown")->path, "");
}

static void the_protocol_has_most_calls_else_most_bytes(void **state)
{
    struct scene *scene = *state;
    struct conversation conversation = scene_between(NULL, NULL, 80);

    scene_add_traffic(scene, conversation, ONE_CONNECTION);
    assert_string_equal(scene_snapshot(scene)->edges->protocol, "unknown");
    scene_add_traffic(scene, conversation, (struct traffic){.protocol = "redis", .request_bytes = 10});
    scene_add_traffic(scene, conversation, (struct traffic){.protocol = "tls", .response_bytes = 900});
    assert_string_equal(scene_snapshot(scene)->edges->protocol, "tls");
    scene_add_calls(scene, conversation, scene_call("GET /", "200", 1), 1);
    assert_string_equal(scene_snapshot(scene)->edges->protocol, "http1");
    assert_string_equal(scene->snapshot->edges->protocols[0].name, "http1");
    assert_int_equal(scene->snapshot->edges->protocols[2].bytes, 900);
}

static void an_edge_that_a_connection_only_passed_through_is_not_shown(void **state)
{
    struct scene *scene = *state;
    struct conversation conversation = scene_between(NULL, NULL, 80);
    struct graph_edge *edge = graph_hold_edge(scene->graph, &conversation);

    graph_add_traffic(scene->graph, edge, &(struct traffic){.open_connections = 1});
    assert_int_equal(scene_snapshot(scene)->edge_count, 1);
    graph_add_traffic(scene->graph, edge, &(struct traffic){.open_connections = -1});
    assert_int_equal(scene_snapshot(scene)->edge_count, 0);
    assert_int_equal(scene->snapshot->node_count, 0);
}

static void a_reset_keeps_only_what_is_still_connected(void **state)
{
    struct scene *scene = *state;
    struct process staying = scene_process("curl", 1);
    struct process leaving = scene_process("curl", 2);
    struct conversation conversation = scene_between(&staying, NULL, 80);
    struct graph_edge *held = graph_hold_edge(scene->graph, &conversation);

    graph_add_traffic(scene->graph, held, &(struct traffic){.connections = 1, .open_connections = 1});
    scene_add_calls(scene, scene_between(&leaving, NULL, 80), scene_call("GET /a", "500", 1000), 3);
    scene_add_calls(scene, scene_between(&leaving, NULL, 81), scene_call("GET /a", "200", 1000), 3);
    graph_reset(scene->graph);
    const struct snapshot_edge *edge = scene_snapshot(scene)->edges;
    assert_int_equal(scene->snapshot->edge_count, 1);
    assert_memory_equal(&edge->totals, &(struct edge_totals){.open_connections = 1}, sizeof edge->totals);
    assert_string_equal(edge->protocol, "http1");
    assert_int_equal(edge->source->pid_count, 1);
    assert_int_equal(edge->endpoint_count + edge->status_count + edge->latency.bin_count, 0);

    scene_add_calls(scene, conversation, scene_call("GET /a", "200", 1000), 1);
    edge = scene_snapshot(scene)->edges;
    assert_int_equal(edge->endpoints[0].calls, 1);
    assert_int_equal(edge->latency.bins[0].count, 1);
    graph_release_edge(scene->graph, held);
    graph_reset(scene->graph);
    assert_int_equal(edge->totals.calls, 1);
    assert_int_equal(scene_snapshot(scene)->edge_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(workers_are_one_node_with_sorted_pids),
        SCENE_TEST(ids_follow_from_what_a_thing_is),
        SCENE_TEST(per_pid_gives_each_process_a_node),
        SCENE_TEST(only_local_addresses_differ_by_namespace),
        SCENE_TEST(unix_edges_go_by_path),
        SCENE_TEST(the_protocol_has_most_calls_else_most_bytes),
        SCENE_TEST(an_edge_that_a_connection_only_passed_through_is_not_shown),
        SCENE_TEST(a_reset_keeps_only_what_is_still_connected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
