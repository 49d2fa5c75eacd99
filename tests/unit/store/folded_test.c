/* The series of an edge that a sum has folded, and of an endpoint. */
#include <stdio.h>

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
        struct series_query query = {.edge_id = edge->id,
                                     .from_ns = map->start_ns,
                                     .to_ns = map->end_ns,
                                     .step_ns = step_s * SECOND_NS,
                                     .on_point = add_point,
                                     .listener = &points};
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

/* Slugs too few in a second to show their pattern, and more statements and keys than an edge holds, which keep changing
 * places. `GET /steady` has as many calls as its second's number. */
static void run_endpoints(struct storage *storage)
{
    struct process web = scene_process("web", 7);
    struct process server = scene_process("orders", 8);
    struct conversation http = scene_between(&web, &server, 80);
    char name[64];

    storage_open(storage);
    for (unsigned second = 0; second < SECONDS; second++) {
        scene_add_calls(&storage->scene, http, scene_call("GET /steady", "200", 1000), second);
        scene_add_calls(&storage->scene, http, scene_call("GET /caf\xe9", "200", 1000), second == 1);
        for (unsigned index = 0; index < (second == 65 ? 80 : 2); index++) {
            snprintf(name, sizeof name, "GET /articles/how-to-%u-%u", second, index);
            scene_add_calls(&storage->scene, http, scene_call(name, index ? "200" : "500", 1000), 1);
        }
        for (unsigned index = 0; index < 40; index++) {
            unsigned number = (second * 37 + index * index) % 400;
            snprintf(name, sizeof name, "SELECT table%u", number);
            struct call call = scene_call(name, number % 50 ? "200" : "500", 1000);
            call.statement = number % 2 ? slice_skip(call.endpoint, 1) : SLICE("SELECT ?");
            scene_add_calls(&storage->scene, scene_between(&web, &server, 5432), call, 1 + (second + index) % 3);
        }
        storage_step(storage, second);
    }
}

static struct points read_endpoint(struct storage *storage, struct series_query query, bool known)
{
    struct points points = {0};
    struct series_window window;
    struct error error;

    query.on_point = add_point;
    query.listener = &points;
    assert_true(store_read_series(storage->store, &query, &window, &error) && window.edge_known);
    assert_int_equal(window.endpoint_known, known);
    return points;
}

/* Of a long list, it checks the first, `other`, and some between them. */
static void assert_series_sum_to_list(struct storage *storage, struct series_query query,
                                      const struct snapshot_endpoint *endpoints, size_t count, bool statements)
{
    for (size_t index = 0; index<count; index += count - index> 20 ? 19 : 1) {
        query.endpoint = endpoints[index].name.data;
        query.only_statement = statements && !strcmp(query.endpoint, SNAPSHOT_OTHER);
        struct points points = read_endpoint(storage, query, true);
        assert_int_equal(points.count, (query.to_ns - query.from_ns + query.step_ns - 1) / query.step_ns);
        assert_int_equal(points.sum.calls, endpoints[index].calls);
        assert_int_equal(points.sum.errors, endpoints[index].errors);
        assert_int_equal(points.durations, endpoints[index].calls);
    }
}

static void assert_series_sum_to_endpoints(struct storage *storage, uint64_t from, uint64_t step_s)
{
    const struct snapshot *map = storage_read(storage, from, SECONDS);

    assert_string_equal(map->edges[0].endpoints[1].name.data, "GET /articles/{name}");
    assert_string_equal(map->edges[1].endpoints[GRAPH_MAX_EDGE_ENDPOINTS].name.data, SNAPSHOT_OTHER);
    for (const struct snapshot_edge *edge = map->edges; edge < map->edges + map->edge_count; edge++) {
        struct series_query query = {
            .edge_id = edge->id, .from_ns = map->start_ns, .to_ns = map->end_ns, .step_ns = step_s * SECOND_NS};
        assert_series_sum_to_list(storage, query, edge->endpoints, edge->endpoint_count, false);
        assert_series_sum_to_list(storage, query, edge->statements, edge->statement_count, true);
    }
}

static void endpoints_patterns_and_other(void **state)
{
    run_endpoints(*state);
    assert_series_sum_to_endpoints(*state, 0, 1);
    assert_series_sum_to_endpoints(*state, 13, 7);
}

static void an_endpoint_that_is_steady_quiet_folded_or_unknown(void **state)
{
    run_endpoints(*state);
    struct series_query query = {.edge_id = storage_read(*state, 0, SECONDS)->edges[0].id,
                                 .from_ns = storage_time(0),
                                 .to_ns = storage_time(60),
                                 .endpoint = "GET /steady"};

    assert_int_equal(read_endpoint(*state, query, true).most_calls, 59);
    query.endpoint = "GET /caf\uFFFD";
    assert_int_equal(read_endpoint(*state, query, true).sum.calls, 1);
    query.to_ns = storage_time(1);
    struct points quiet = read_endpoint(*state, query, true);
    assert_true(quiet.count == 1 && !quiet.sum.calls);
    query.to_ns = storage_time(SECONDS);
    query.endpoint = "GET /articles/how-to-72-1";
    assert_int_equal(read_endpoint(*state, query, false).count, 0);
    query.endpoint = "GET /absent";
    assert_int_equal(read_endpoint(*state, query, false).count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORAGE_TEST(addresses_that_only_a_window_folds),
        STORAGE_TEST(addresses_that_each_roll_up_folds_anew),
        STORAGE_TEST(the_ports_of_a_noisy_pair),
        STORAGE_TEST(endpoints_patterns_and_other),
        STORAGE_TEST(an_endpoint_that_is_steady_quiet_folded_or_unknown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
