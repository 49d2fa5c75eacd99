/* Which time counts as watched. */
#include "support/storage.h"
#include "support/unit.h"

#define HALF_NS (SECOND_NS / 2)

static void run(struct storage *storage, uint64_t from, uint64_t to, unsigned calls)
{
    storage_open(storage);
    for (uint64_t second = from; second < to; second++) {
        if (calls)
            storage_step_with_calls(storage, second, calls, 1000);
        else
            storage_step(storage, second);
    }
}

static uint64_t watched(struct storage *storage, uint64_t from, uint64_t to)
{
    return storage_read(storage, from, to)->watched_ns / SECOND_NS;
}

static void add_step(struct storage *storage, uint64_t second, uint64_t watched_ns, const struct task_scope *task)
{
    struct snapshot *step =
        graph_snapshot(storage->scene.graph, "ebpf", storage_time(second), storage_time(second + 1));

    step->watched_ns = watched_ns;
    store_add_step(storage->store, step, task, task != NULL);
    snapshot_destroy(step);
    graph_reset(storage->scene.graph);
}

static void quiet_time_is_watched_and_downtime_is_not(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    assert_int_equal(watched(storage, 0, 10), 0);
    run(storage, 3, 17, 0);
    assert_int_equal(watched(storage, 0, 17), 14);
    run(storage, 25, 35, 4);
    run(storage, 41, 43, 0);
    run(storage, 100, 101, 0);
    assert_int_equal(watched(storage, 0, 101), 14 + 10 + 2 + 1);
    assert_int_equal(watched(storage, 5, 7), 2);
    assert_int_equal(watched(storage, 17, 25), 0);
    assert_int_equal(watched(storage, 20, 30), 5);
    assert_true(snapshot_rate(storage->answer, storage->answer->edges[0].totals.calls) == 4);

    run(storage, 10 * DAY_S, 10 * DAY_S + 1, 0);
    assert_int_equal(watched(storage, 20, 30), 27);
    assert_true(snapshot_seconds(storage->answer) == HOUR_S);
    run(storage, 35 * DAY_S, 35 * DAY_S + 1, 0);
    assert_int_equal(watched(storage, 0, 36 * DAY_S), 2);
    assert_int_equal(storage_sql(storage, "SELECT count(*) FROM watched"), 2);
}

static void time_that_a_clock_repeats_counts_once(void **state)
{
    struct storage *storage = *state;

    run(storage, 10, 20, 1);
    run(storage, 30, 40, 0);
    run(storage, 5, 45, 0);
    assert_int_equal(watched(storage, 0, 45), 40);
    assert_int_equal(storage_sql(storage, "SELECT count(*) FROM watched"), 1);
}

static void keep_point(void *listener, const struct series_point *point)
{
    ((struct series_point *)listener)[(point->time_ns - storage_time(0)) / SECOND_NS / 5] = *point;
}

static void each_point_has_its_watched_time_and_its_last_waiting(void **state)
{
    struct storage *storage = *state;
    struct conversation conversation = scene_between(NULL, NULL, 80);
    struct graph_edge *edge = graph_hold_edge(storage->scene.graph, &conversation);
    struct series_point points[4];
    struct series_query query = {.edge_id = storage->edge_id,
                                 .from_ns = storage_time(0),
                                 .to_ns = storage_time(20),
                                 .step_ns = 5 * SECOND_NS,
                                 .on_point = keep_point,
                                 .listener = points};
    struct series_window window;
    struct error error;

    graph_add_traffic(storage->scene.graph, edge, &(struct traffic){.waiting = 2, .resets = 1});
    run(storage, 0, 7, 0);
    graph_add_traffic(storage->scene.graph, edge, &(struct traffic){.waiting = -2});
    graph_release_edge(storage->scene.graph, edge);
    for (uint64_t second = 7; second < 20; second++)
        add_step(storage, second, second == 7 ? HALF_NS : second > 15 ? SECOND_NS : 0, NULL);
    assert_true(store_read_series(storage->store, &query, &window, &error));
    assert_int_equal(points[0].watched_ns, 5 * SECOND_NS);
    assert_int_equal(points[1].watched_ns, 2 * SECOND_NS + HALF_NS);
    assert_int_equal(points[2].watched_ns, 0);
    assert_int_equal(points[3].watched_ns, 4 * SECOND_NS);
    assert_int_equal(window.watched_ns, 11 * SECOND_NS + HALF_NS);
    assert_true(points[0].totals.waiting == 2 && points[0].totals.resets == 1 && points[1].totals.waiting == 0);
}

static void a_task_leaves_out_the_downtime_that_it_outlasts(void **state)
{
    static const struct task_scope task = {.id = "all"};
    struct storage *storage = *state;
    struct error error;

    run(storage, 0, 9, 0);
    store_put_task(storage->store, &(struct stored_task){task.id, "NETWORK", "running", 1, 0, SLICE("{}")});
    for (uint64_t second = 9; second < 24; second++)
        add_step(storage, second, SECOND_NS, &task);
    storage_open(storage);
    for (uint64_t second = 50; second < 63; second++)
        add_step(storage, second, SECOND_NS, &task);
    assert_true(store_read_task_topology(storage->store, &task, storage_time(63), &storage->answer, &error));
    assert_int_equal(storage->answer->watched_ns, (15 + 13) * SECOND_NS);
}

static void note_reason(void *text, const struct stored_sample *sample)
{
    *(char **)text = stpcpy(stpcpy(*(char **)text, sample->reason), " ");
}

static void assert_reasons(struct storage *storage, struct sample_query query, const char *wanted)
{
    char text[128] = "";
    char *end = text;
    char next[STORE_CURSOR_SIZE];
    struct error error;

    query.on_sample = note_reason;
    query.listener = (void *)&end;
    assert_true(store_read_samples(storage->store, &query, next, &error));
    assert_string_equal(text, wanted);
}

static void the_filter_for_5xx_finds_every_failure_that_when_5xx_samples(void **state)
{
    static const char *const reasons[] = {"login", "5xx", "4xx", "aborted", "slow", "abandoned", "5xx"};
    struct storage *storage = *state;

    storage_open(storage);
    for (size_t index = 0; index < ARRAY_LENGTH(reasons); index++)
        store_add_sample(storage->store,
                         &(struct stored_sample){0, storage_time(index), "e", reasons[index], NULL, SLICE("{}")});
    assert_reasons(storage, (struct sample_query){.reason = "5xx"}, "5xx abandoned aborted 5xx login ");
    assert_reasons(storage, (struct sample_query){.reason = "5xx", .edge_id = "e", .limit = 2}, "5xx abandoned ");
    assert_reasons(storage, (struct sample_query){.reason = "aborted"}, "aborted ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORAGE_TEST(quiet_time_is_watched_and_downtime_is_not),
        STORAGE_TEST(time_that_a_clock_repeats_counts_once),
        STORAGE_TEST(each_point_has_its_watched_time_and_its_last_waiting),
        STORAGE_TEST(a_task_leaves_out_the_downtime_that_it_outlasts),
        STORAGE_TEST(the_filter_for_5xx_finds_every_failure_that_when_5xx_samples),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
