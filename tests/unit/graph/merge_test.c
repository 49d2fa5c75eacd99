#include "graph/merge.h"

#include <stdio.h>
#include <stdlib.h>

#include "graph/model.h"
#include "store/codec/codec.h"
#include "support/storage.h"
#include "support/unit.h"

static void add_window(struct merge *merge, struct scene *scene)
{
    assert_true(merge_add(merge, scene_snapshot(scene)));
    graph_reset(scene->graph);
}

/* The sum becomes the scene's snapshot, and must outlive the merge. */
static void finish(struct merge *merge, struct scene *scene)
{
    snapshot_destroy(scene->snapshot);
    scene->snapshot = merge_snapshot(merge);
    merge_destroy(merge);
    assert_non_null(scene->snapshot);
}

static void add_random_traffic(struct scene *scene, uint64_t *seed)
{
    static const char *const names[] = {"web", "orders", "cache"};
    static const char *const statuses[] = {"200", "404", "503", ""};
    static const char *const endpoints[] = {"GET /a", "GET /b", "POST /c", ""};

    for (unsigned count = 0; count < 40; count++) {
        struct process client = scene_process(names[random_below(seed, 3)], 1 + random_below(seed, 50));
        struct process server = scene_process(names[random_below(seed, 3)], 1 + random_below(seed, 50));
        struct conversation conversation = scene_between(&client, count % 5 ? &server : NULL, 80);
        struct call call = scene_call(endpoints[random_below(seed, 4)], statuses[random_below(seed, 4)],
                                      random_below(seed, 1000000000));
        call.answered = count % 7;
        scene_add_calls(scene, conversation, call, 1 + random_below(seed, 3));
        scene_add_traffic(scene, conversation,
                          (struct traffic){.protocol = "http1",
                                           .tls = true,
                                           .request_bytes = count,
                                           .response_bytes = 9,
                                           .connections = 1,
                                           .failed_connects = 2,
                                           .retransmits = 3,
                                           .rtt_sum_ns = 4,
                                           .rtt_count = 5});
    }
}

static void windows_add_up_to_what_one_graph_gives(void **state)
{
    struct scene *scene = *state;
    struct merge *merge = merge_create();
    uint64_t seed = 1;

    for (unsigned window = 0; window < 20; window++) {
        add_random_traffic(scene, &seed);
        scene->counters = (struct counters){.lost_events = 1, .gaps = 2};
        counters_hit_limit(&scene->counters, LIMIT_CONNECTIONS, 3);
        counters_note_unseen(&scene->counters, "unix");
        add_window(merge, scene);
    }
    struct snapshot *sum = merge_snapshot(merge);
    merge_destroy(merge);
    seed = 1;
    for (unsigned window = 0; window < 20; window++)
        add_random_traffic(scene, &seed);
    scene->counters.lost_events = 20;
    scene->counters.gaps = 40;
    scene->counters.limits[0].count = 60;
    assert_same_snapshot(sum, scene_snapshot(scene));
    snapshot_destroy(sum);
}

static void the_last_window_gives_open_connections_and_keeps_its_pids(void **state)
{
    struct scene *scene = *state;
    struct merge *merge = merge_create();
    struct process server = scene_process("server", 1);

    for (uint32_t pid = 100; pid < 400; pid++) {
        struct process curl = scene_process("curl", pid);
        struct conversation conversation = scene_between(&curl, &server, 80);
        struct graph_edge *edge = graph_hold_edge(scene->graph, &conversation);
        graph_add_traffic(scene->graph, edge, &(struct traffic){.connections = 1, .open_connections = 1});
        scene_snapshot(scene);
        assert_true(merge_add(merge, scene->snapshot));
        graph_add_traffic(scene->graph, edge, &(struct traffic){.open_connections = -1});
        graph_release_edge(scene->graph, edge);
        graph_reset(scene->graph);
    }
    struct snapshot *open = merge_snapshot(merge);
    assert_int_equal(open->edges[0].totals.open_connections, 1);
    snapshot_destroy(open);
    add_window(merge, scene);
    finish(merge, scene);
    const struct snapshot_edge *edge = scene_edge(scene, "curl", "server");
    assert_int_equal(edge->totals.connections, 300);
    assert_int_equal(edge->totals.open_connections, 0);
    assert_true(edge->source->pids_truncated);
    assert_int_equal(edge->source->pid_count, SNAPSHOT_MAX_PIDS);
    assert_int_equal(edge->source->pids[SNAPSHOT_MAX_PIDS - 1], 399);
}

static void endpoints_and_statuses_fold_past_their_caps(void **state)
{
    struct scene *scene = *state;
    struct merge *merge = merge_create();
    char name[16];

    for (unsigned window = 0; window < 250; window++) {
        snprintf(name, sizeof name, "n%u", window);
        scene_add_calls(scene, scene_between(NULL, NULL, 80), scene_call(name, name, 1000), 1);
        add_window(merge, scene);
    }
    finish(merge, scene);
    const struct snapshot_edge *edge = &scene->snapshot->edges[0];
    assert_int_equal(edge->endpoint_count, GRAPH_MAX_EDGE_ENDPOINTS + 1);
    assert_int_equal(edge->endpoints[GRAPH_MAX_EDGE_ENDPOINTS].calls, 50);
    assert_int_equal(edge->statuses[GRAPH_MAX_EDGE_STATUSES].calls, 250 - GRAPH_MAX_EDGE_STATUSES);
    assert_int_equal(counters_limit(&scene->snapshot->counters, "endpoints"), 50);
    assert_int_equal(counters_limit(&scene->snapshot->counters, "status_codes"), 250 - GRAPH_MAX_EDGE_STATUSES);
}

static void add_callers(struct scene *scene, uint32_t first, uint32_t count)
{
    struct process server = scene_process("server", 1);
    struct conversation conversation = scene_between(NULL, &server, 80);

    for (uint32_t caller = first; caller < first + count; caller++) {
        conversation.client = scene_address(0x0a000000 + caller, 40000);
        scene_add_traffic(scene, conversation, (struct traffic){.connections = 1});
    }
}

static void callers_fold_into_the_edge_that_the_graph_would_use(void **state)
{
    struct scene *scene = *state;
    struct merge *merge = merge_create();

    for (uint32_t window = 0; window < 5; window++) {
        add_callers(scene, window * 1000, 1000);
        add_window(merge, scene);
    }
    struct snapshot *sum = merge_snapshot(merge);
    merge_destroy(merge);
    add_callers(scene, 0, 5000);
    scene_snapshot(scene);
    const struct snapshot_edge *folded = &sum->edges[GRAPH_MAX_EDGES_OF_CLASS];
    assert_int_equal(sum->edge_count, GRAPH_MAX_EDGES_OF_CLASS + 1);
    assert_string_equal(folded->id, scene_edge(scene, "other", "server")->id);
    assert_int_equal(folded->totals.connections, 5000 - GRAPH_MAX_EDGES_OF_CLASS);
    assert_int_equal(counters_limit(&sum->counters, "inbound_edges"), 5000 - GRAPH_MAX_EDGES_OF_CLASS);
    snapshot_destroy(sum);
}

static void an_encoding_reads_back_whole_and_survives_any_damage(void **state)
{
    struct scene *scene = *state;
    struct encoding encoded = {0};
    uint64_t seed = 2;
    bool no_memory;

    add_random_traffic(scene, &seed);
    codec_write_snapshot(&encoded, scene_snapshot(scene));
    struct snapshot *copy = codec_read_snapshot(encoding_slice(&encoded), &no_memory);
    assert_same_snapshot(copy, scene->snapshot);
    snapshot_destroy(copy);
    for (size_t place = 0; place < encoded.length; place++) {
        assert_null(codec_read_snapshot((struct slice){encoded.data, place}, &no_memory));
        char kept = encoded.data[place];
        encoded.data[place] = (char)random_below(&seed, 256);
        copy = codec_read_snapshot(encoding_slice(&encoded), &no_memory);
        struct merge *merge = merge_create();
        assert_true(!copy || merge_add(merge, copy));
        merge_destroy(merge);
        snapshot_destroy(copy);
        encoded.data[place] = kept;
    }
    free(encoded.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(windows_add_up_to_what_one_graph_gives),
        SCENE_TEST(the_last_window_gives_open_connections_and_keeps_its_pids),
        SCENE_TEST(endpoints_and_statuses_fold_past_their_caps),
        SCENE_TEST(callers_fold_into_the_edge_that_the_graph_would_use),
        SCENE_TEST(an_encoding_reads_back_whole_and_survives_any_damage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
