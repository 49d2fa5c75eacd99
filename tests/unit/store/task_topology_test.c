/* A task's topology, from the steps that it ran in. */
#include "support/storage.h"
#include "support/unit.h"

#define HALF_NS (SECOND_NS / 2)

static const struct task_scope TASKS[] = {
    {.id = "all"}, {.id = "named", .filter.name = "orders"}, {.id = "pid", .filter.pid = 503}};

static void open_with_tasks(struct storage *storage)
{
    storage_open(storage);
    for (size_t index = 0; index < ARRAY_LENGTH(TASKS); index++)
        store_put_task(storage->store, &(struct stored_task){TASKS[index].id, "NETWORK", "running", 1, 0, SLICE("{}")});
}

/* `web` calls `orders` `calls` times and `stock` twice as often. The first `task_count` of TASKS are running. */
static void add_step(struct storage *storage, uint64_t start_ns, uint64_t end_ns, unsigned calls, size_t task_count)
{
    struct process web = scene_process("web", 501);
    struct process orders = scene_process("orders", 502);
    struct process stock = scene_process("stock", 503);

    if (calls) {
        scene_add_calls(&storage->scene, scene_between(&web, &orders, 80), scene_call("GET /", "200", 1000), calls);
        scene_add_calls(&storage->scene, scene_between(&web, &stock, 81), scene_call("GET /", "200", 1000), 2 * calls);
    }
    struct snapshot *step = graph_snapshot(storage->scene.graph, "ebpf", start_ns, end_ns);
    store_add_step(storage->store, step, TASKS, task_count);
    snapshot_destroy(step);
    graph_reset(storage->scene.graph);
    assert_true(store_flush(storage->store));
}

static void add_seconds(struct storage *storage, uint64_t from, uint64_t to, unsigned calls, size_t task_count)
{
    for (uint64_t second = from; second < to; second++)
        add_step(storage, storage_time(second), storage_time(second + 1), calls, task_count);
}

/* The second's first half has 1000 calls that belong to no task. */
static void begin_tasks(struct storage *storage, uint64_t second)
{
    add_step(storage, storage_time(second), storage_time(second) + HALF_NS, 1000, 0);
    add_step(storage, storage_time(second) + HALF_NS, storage_time(second + 1), 1, ARRAY_LENGTH(TASKS));
}

/* Leaves the topology in `storage->answer`. */
static uint64_t task_calls(struct storage *storage, size_t task, uint64_t until_ns)
{
    struct error error;
    uint64_t calls = 0;

    snapshot_destroy(storage->answer);
    assert_true(store_read_task_topology(storage->store, &TASKS[task], until_ns, &storage->answer, &error));
    assert_non_null(storage->answer);
    for (size_t index = 0; index < storage->answer->edge_count; index++)
        calls += storage->answer->edges[index].totals.calls;
    return calls;
}

static void a_task_has_exactly_its_steps_narrowed_to_its_target(void **state)
{
    struct storage *storage = *state;
    uint64_t end_ns = storage_time(25) + HALF_NS;

    open_with_tasks(storage);
    add_seconds(storage, 0, 3, 1000, 0);
    begin_tasks(storage, 3);
    for (uint64_t second = 4; second < 25; second++) {
        add_seconds(storage, second, second + 1, 1, 3);
        assert_int_equal(task_calls(storage, 0, storage_time(second + 1)), 3 * (second - 2));
    }
    add_step(storage, storage_time(25), end_ns, 1, 3);
    add_step(storage, end_ns, storage_time(26), 1000, 0);
    add_seconds(storage, 26, 40, 1000, 0);

    assert_int_equal(task_calls(storage, 0, end_ns), 3 * 23);
    assert_int_equal(storage->answer->start_ns, storage_time(3) + HALF_NS);
    assert_int_equal(storage->answer->end_ns, end_ns);
    assert_int_equal(task_calls(storage, 1, end_ns), 23);
    assert_true(storage->answer->edge_count == 1 && storage->answer->node_count == 2);
    assert_int_equal(task_calls(storage, 2, end_ns), 2 * 23);
    assert_string_equal(storage->answer->edges[0].target->name, "stock");
    assert_int_equal(storage_calls(storage, 0, 40), 3 * (19 * 1000 + 23));
}

static void a_running_task_outlasts_a_crash_roll_ups_and_the_retention(void **state)
{
    struct storage *storage = *state;

    open_with_tasks(storage);
    begin_tasks(storage, 3);
    add_seconds(storage, 4, 15, 1, 3);
    storage_open(storage);
    assert_int_equal(task_calls(storage, 1, storage_time(40 * DAY_S)), 12);
    assert_int_equal(storage->answer->end_ns, storage_time(15));

    add_step(storage, storage_time(40 * DAY_S) + HALF_NS, storage_time(40 * DAY_S + 1), 1, 3);
    add_seconds(storage, 40 * DAY_S + 1, 40 * DAY_S + 3, 1, 3);
    assert_int_equal(storage_calls(storage, 0, DAY_S), 0);
    assert_int_equal(task_calls(storage, 1, storage_time(40 * DAY_S + 3)), 15);
}

static void a_retention_of_seconds_takes_nothing_from_a_task(void **state)
{
    struct storage *storage = *state;

    for (uint64_t retention = 1; retention <= 12; retention++) {
        uint64_t first = 100 * retention;
        storage->options.retention_ns = retention * SECOND_NS;
        storage_open(storage);
        store_delete_task(storage->store, "all");
        open_with_tasks(storage);
        begin_tasks(storage, first);
        add_seconds(storage, first + 1, first + 29, 1, 1);
        assert_int_equal(task_calls(storage, 0, storage_time(first + 29)), 3 * 29);
    }
}

static void a_caller_has_only_the_pids_of_seconds_in_which_it_called_the_target(void **state)
{
    struct storage *storage = *state;
    struct process other_web = scene_process("web", 600);

    open_with_tasks(storage);
    begin_tasks(storage, 0);
    scene_add_calls(&storage->scene, scene_between(&other_web, NULL, 82), scene_call("GET /", "200", 1000), 1);
    add_seconds(storage, 1, 2, 0, 3);
    task_calls(storage, 0, storage_time(2));
    assert_int_equal(storage->answer->edges[0].source->pid_count, 2);
    task_calls(storage, 1, storage_time(2));
    assert_int_equal(storage->answer->edges[0].source->pid_count, 1);
}

static void idle_seconds_add_no_row(void **state)
{
    struct storage *storage = *state;

    open_with_tasks(storage);
    begin_tasks(storage, 0);
    add_seconds(storage, 1, 4, 1, 3);
    add_seconds(storage, 4, 50, 0, 3);
    assert_int_equal(storage_sql(storage, "SELECT count(*) FROM steps WHERE seconds = 1"), 4);
    assert_int_equal(task_calls(storage, 1, storage_time(50)), 4);
}

static void a_clock_that_was_set_back_lends_a_task_no_older_calls(void **state)
{
    struct storage *storage = *state;

    open_with_tasks(storage);
    add_seconds(storage, 0, 30, 1000, 0);
    storage_open(storage);
    begin_tasks(storage, 3);
    add_seconds(storage, 4, 8, 0, 3);
    add_seconds(storage, 8, 35, 1, 3);
    assert_int_equal(task_calls(storage, 1, storage_time(35)), 28);
}

static void a_damaged_topology_is_an_error_and_stops_no_step(void **state)
{
    struct storage *storage = *state;
    struct snapshot *topology;
    struct error error;

    open_with_tasks(storage);
    begin_tasks(storage, 0);
    storage_sql(storage, "UPDATE task_topologies SET snapshot = x'00'");
    assert_false(store_read_task_topology(storage->store, &TASKS[0], 0, &topology, &error));
    assert_non_null(strstr(error.text, "damaged"));
    add_seconds(storage, 1, 10, 1, 3);
    task_calls(storage, 0, storage_time(10));
    assert_int_equal(counters_limit(&storage->answer->counters, "history_damaged"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORAGE_TEST(a_task_has_exactly_its_steps_narrowed_to_its_target),
        STORAGE_TEST(a_running_task_outlasts_a_crash_roll_ups_and_the_retention),
        STORAGE_TEST(a_retention_of_seconds_takes_nothing_from_a_task),
        STORAGE_TEST(a_caller_has_only_the_pids_of_seconds_in_which_it_called_the_target),
        STORAGE_TEST(idle_seconds_add_no_row),
        STORAGE_TEST(a_clock_that_was_set_back_lends_a_task_no_older_calls),
        STORAGE_TEST(a_damaged_topology_is_an_error_and_stops_no_step),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
