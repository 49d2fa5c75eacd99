/* The series of an edge that a sum has folded. */
#include "graph/model.h"
#include "support/storage.h"
#include "support/unit.h"

#define SECONDS 75
#define CLIENTS (GRAPH_MAX_EDGES_OF_CLASS + 900)

struct points {
    struct edge_totals sum;
    uint64_t durations;
    uint64_t most_calls;
    uint64_t count;
};

static void add_point(void *listener, const struct series_point *point)
{
    struct points *points = listener;

    merge_totals(&points->sum, &point->totals);
    points->durations += point->latency.count;
    points->most_calls = MAX(points->most_calls, point->totals.calls);
    points->count++;
}

static void call_from_address(struct storage *storage, struct process *server, unsigned number)
{
    struct conversation conversation = scene_between(NULL, server, 80);

    conversation.client = scene_address(0x0a000000 + number, 40000);
    scene_add_calls(&storage->scene, conversation, scene_call("GET /", number % 7 ? "200" : "500", 1000), 1);
}

static void call_to_port(struct storage *storage, struct process *server, unsigned number)
{
    struct process client = scene_process("scanner", 7);

    scene_add_calls(&storage->scene, scene_between(&client, server, (uint16_t)(1 + number)),
                    scene_call("GET /", "200", 1000), 1);
}

/* Only every fifth second has calls. They go round the numbers at an uneven pace. */
static void run(struct storage *storage, void (*call)(struct storage *, struct process *, unsigned), unsigned pace)
{
    struct process server = scene_process("orders", 8);
    unsigned next = 0;

    storage_open(storage);
    for (unsigned second = 0; second < SECONDS; second++) {
        for (unsigned left = second % 5 ? 0 : pace - second; left; left--)
            call(storage, &server, next++ % CLIENTS);
        storage_step(storage, second);
    }
}

static void assert_series_sum_to_edges(struct storage *storage, uint64_t from, uint64_t step_s, unsigned pace)
{
    const struct snapshot *map = storage_read(storage, from, SECONDS);
    size_t folded = 0;

    for (const struct snapshot_edge *edge = map->edges; edge < map->edges + map->edge_count; edge++) {
        if (edge->port && strcmp(edge->source->id, SNAPSHOT_OTHER) != 0)
            continue;
        struct points points = {0};
        struct series_query query = {edge->id, map->start_ns, map->end_ns, step_s * SECOND_NS, add_point, &points};
        struct series_window window;
        struct error error;
        assert_true(store_read_series(storage->store, &query, &window, &error) && window.edge_known);
        assert_int_equal(points.count, (SECONDS - from + step_s - 1) / step_s);
        assert_int_equal(points.sum.calls, edge->totals.calls);
        assert_int_equal(points.sum.errors, edge->totals.errors);
        assert_int_equal(points.durations, edge->totals.calls);
        assert_in_range(points.most_calls, 1, pace * ((step_s + 4) / 5));
        folded++;
    }
    assert_true(folded > 0);
}

static void addresses_that_only_a_window_folds(void **state)
{
    run(*state, call_from_address, 700);
    assert_series_sum_to_edges(*state, 0, 1, 700);
    assert_series_sum_to_edges(*state, 13, 7, 700);
}

static void addresses_that_each_roll_up_folds_anew(void **state)
{
    run(*state, call_from_address, 2300);
    assert_series_sum_to_edges(*state, 0, 1, 2300);
    assert_series_sum_to_edges(*state, 3, 30, 2300);
}

static void the_ports_of_a_noisy_pair(void **state)
{
    run(*state, call_to_port, 700);
    assert_series_sum_to_edges(*state, 0, 1, 700);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORAGE_TEST(addresses_that_only_a_window_folds),
        STORAGE_TEST(addresses_that_each_roll_up_folds_anew),
        STORAGE_TEST(the_ports_of_a_noisy_pair),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
