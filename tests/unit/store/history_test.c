/* Windows, series, roll-ups and retention. */
#include "base/histogram.h"
#include "support/storage.h"
#include "support/unit.h"

#define MAX_STEPS 1000

/* What was written, to judge answers by. */
struct ledger {
    uint64_t times_ns[MAX_STEPS];
    unsigned calls[MAX_STEPS];
    size_t count;
};

static uint64_t calls_between(const struct ledger *ledger, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t calls = 0;

    for (size_t index = 0; index < ledger->count; index++)
        calls += ledger->times_ns[index] >= start_ns && ledger->times_ns[index] < end_ns ? ledger->calls[index] : 0;
    return calls;
}

struct points {
    struct series_window window;
    size_t count;
    uint64_t times_ns[STORE_MAX_POINTS];
    uint64_t calls[STORE_MAX_POINTS];
    uint64_t medians_ns[STORE_MAX_POINTS];
};

static void keep_point(void *listener, const struct series_point *point)
{
    struct points *points = listener;

    assert_true(points->count < STORE_MAX_POINTS);
    points->times_ns[points->count] = point->time_ns;
    points->calls[points->count] = point->totals.calls;
    points->medians_ns[points->count++] = latency_percentile_ns(&point->latency, 50);
}

static void read_series(struct storage *storage, uint64_t from, uint64_t to, uint64_t step, struct points *points)
{
    struct series_query query = {.edge_id = storage->edge_id,
                                 .from_ns = storage_time(from),
                                 .to_ns = storage_time(to),
                                 .step_ns = step * SECOND_NS,
                                 .on_point = keep_point,
                                 .listener = points};
    struct error error;

    points->count = 0;
    assert_true(store_read_series(storage->store, &query, &points->window, &error));
}

static void check_window(struct storage *storage, const struct ledger *ledger, uint64_t from, uint64_t to)
{
    struct points points;
    uint64_t calls = storage_calls(storage, from, to);

    assert_int_equal(calls, calls_between(ledger, storage->answer->start_ns, storage->answer->end_ns));
    read_series(storage, from, to, (to - from) / 7, &points);
    for (size_t index = 0; index < points.count; index++) {
        uint64_t end_ns = MIN(points.times_ns[index] + points.window.step_ns, points.window.end_ns);
        assert_int_equal(points.calls[index], calls_between(ledger, points.times_ns[index], end_ns));
        calls -= points.calls[index];
    }
    assert_int_equal(calls, 0);
}

/* Writes steps with gaps of a second to days, restarts now and then, and checks windows of every size meanwhile. */
static uint64_t write_and_check(struct storage *storage, struct ledger *ledger)
{
    static const uint32_t gaps[] = {1, 1, 3, 20, 200, 2000, 40000};
    uint64_t seed = 7;
    uint64_t now = 12345;

    storage_open(storage);
    for (ledger->count = 0; ledger->count < MAX_STEPS;) {
        if (ledger->count % 300 == 299)
            storage_open(storage);
        now += random_below(&seed, gaps[random_below(&seed, ARRAY_LENGTH(gaps))]);
        ledger->times_ns[ledger->count] = storage_time(now);
        ledger->calls[ledger->count] = 1 + random_below(&seed, 9);
        storage_step_with_calls(storage, now++, ledger->calls[ledger->count++], MILLISECOND_NS);
        uint64_t back = 1 + random_below(&seed, (uint32_t)MIN(now, UINT64_C(2) << random_below(&seed, 22)));
        check_window(storage, ledger, now - back, now - back + 1 + random_below(&seed, (uint32_t)back));
    }
    return now;
}

static void no_count_is_lost_or_doubled_in_any_window(void **state)
{
    struct storage *storage = *state;
    struct ledger ledger;

    storage->options.retention_ns = 1000 * DAY_S * SECOND_NS;
    uint64_t now = write_and_check(storage, &ledger);
    assert_true(now > 20 * DAY_S);
    assert_int_equal(storage_calls(storage, 0, now), calls_between(&ledger, 0, UINT64_MAX));
    assert_in_range(storage_sql(storage, "SELECT count(*) FROM steps WHERE seconds = 1"), 1, 50);
}

static void retention_deletes_the_old_and_nothing_else(void **state)
{
    static const uint64_t retentions[] = {5, 2 * HOUR_S, 3 * DAY_S};
    struct storage *storage = *state;
    struct ledger ledger;

    for (size_t index = 0; index < ARRAY_LENGTH(retentions); index++) {
        storage->options.retention_ns = retentions[index] * SECOND_NS;
        uint64_t now = write_and_check(storage, &ledger);
        uint64_t cutoff = now - retentions[index];
        assert_true(storage_read(storage, 0, now)->start_ns <= storage_time(cutoff + retentions[index] / 100));
        assert_true(storage_sql(storage, "SELECT min(start_s) FROM steps") >= (int64_t)(MIDNIGHT_S + cutoff));
        storage_close(storage);
        storage_sql(storage, "DELETE FROM steps; UPDATE tiers SET floor_s = 0, rolled_s = 0");
    }
}

static void an_answer_states_the_window_that_it_covers(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    assert_string_equal(storage_read(storage, 0, 10)->backend, "pcap");
    storage_step_with_calls(storage, 125, 1, 1000);
    storage_step_with_calls(storage, 126, 2, 1000);
    assert_int_equal(storage_calls(storage, 126, 500), 2);
    assert_int_equal(storage->answer->start_ns, storage_time(126));
    assert_int_equal(storage->answer->end_ns, storage_time(127));
    storage_step(storage, 7 * HOUR_S);
    assert_int_equal(storage_calls(storage, 126, 127), 3);
    assert_int_equal(storage->answer->start_ns, storage_time(120));
    assert_int_equal(storage->answer->end_ns, storage_time(180));
}

static void a_series_has_percentiles_zeros_and_a_cap(void **state)
{
    struct storage *storage = *state;
    struct points points;

    storage_open(storage);
    storage_step_with_calls(storage, 3, 1, MILLISECOND_NS);
    storage_step_with_calls(storage, 4, 5, 40 * MILLISECOND_NS);
    storage_step_with_calls(storage, 5, 1, SECOND_NS);
    storage_step(storage, 20);
    read_series(storage, 3, 12, 3, &points);
    assert_int_equal(points.count, 3);
    assert_int_equal(points.calls[0], 7);
    assert_in_range(points.medians_ns[0], 39 * MILLISECOND_NS, 41 * MILLISECOND_NS);
    assert_int_equal(points.calls[1] + points.calls[2] + points.medians_ns[2], 0);
    read_series(storage, 10, 20, 0, &points);
    assert_int_equal(points.count, 10);
    assert_true(points.window.edge_known);
    read_series(storage, -MIDNIGHT_S, DAY_S, 1, &points);
    assert_in_range(points.count, STORE_MAX_POINTS / 2, STORE_MAX_POINTS);
    storage->edge_id[1] = 'x';
    read_series(storage, 0, 20, 0, &points);
    assert_false(points.window.edge_known);
}

static uint64_t open_at(struct storage *storage, uint64_t from, uint64_t to)
{
    const struct snapshot *answer = storage_read(storage, from, to);

    return answer->edge_count ? answer->edges[0].totals.open_connections : 0;
}

static void idle_connections_cost_a_row_a_minute_and_still_show(void **state)
{
    struct storage *storage = *state;
    struct conversation conversation = scene_between(NULL, NULL, 5432);
    struct graph_edge *edge = graph_hold_edge(storage->scene.graph, &conversation);

    storage_open(storage);
    for (uint64_t second = 0; second < 600; second++) {
        if (second == 5 || second == 400)
            graph_add_traffic(
                storage->scene.graph, edge,
                &(struct traffic){.connections = second == 5 ? 2 : 0, .open_connections = second == 5 ? 2 : -1});
        storage_step(storage, second);
    }
    graph_release_edge(storage->scene.graph, edge);
    assert_true(store_flush(storage->store));
    assert_int_equal(store_status(storage->store).written_steps, 12);
    for (uint64_t end = 1; end <= 600; end++) {
        uint64_t open = end <= 5 ? 0 : end <= 400 ? 2 : 1;
        assert_int_equal(open_at(storage, end - 1, end), open);
        assert_int_equal(open_at(storage, 0, end), open);
    }
    assert_int_equal(storage_read(storage, 7, 9)->edges[0].totals.connections, 0);

    scene_restart(&storage->scene, false);
    storage_open(storage);
    storage_step(storage, 2 * HOUR_S);
    assert_int_equal(open_at(storage, 30, 40), 2);
    assert_int_equal(open_at(storage, 0, 700), 0); /* the daemon was not running */
    assert_int_equal(open_at(storage, 0, HOUR_S), 0);
}

static void a_clock_that_jumps_loses_no_count(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    storage_step_with_calls(storage, 100, 1, 1000);
    storage_step_with_calls(storage, 700, 2, 1000);
    assert_true(store_flush(storage->store));
    storage_step_with_calls(storage, 100, 4, 1000);
    storage_step_with_calls(storage, 800, 8, 1000);
    assert_int_equal(storage_calls(storage, 100, 101), 5);
    assert_int_equal(storage_calls(storage, 0, 801), 15);

    storage_step(storage, 400 * DAY_S);
    assert_int_equal(storage_calls(storage, 0, 400 * DAY_S), 0);
    storage_step_with_calls(storage, 900, 3, 1000);
    storage_step(storage, 2 * DAY_S);
    assert_int_equal(storage_calls(storage, 0, 2 * DAY_S), 3);
}

static void a_replay_never_ages_or_doubles_and_leaves_the_history_alone(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    storage_step_with_calls(storage, 1, 100, 1000);
    storage->options.replay = true;
    for (unsigned run = 0; run < 2; run++) {
        storage_open(storage);
        storage_step_with_calls(storage, 1, 1, 1000);
        storage_step_with_calls(storage, 2, 2, 1000);
        storage_step(storage, 100 * DAY_S);
        assert_int_equal(storage_calls(storage, 0, 2), 1);
        assert_int_equal(storage->answer->start_ns, storage_time(1));
    }
    storage->options.replay = false;
    storage_open(storage);
    assert_int_equal(storage_calls(storage, 0, 10), 100);
}

static void a_damaged_step_is_counted_and_left_out(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    storage_step_with_calls(storage, 1, 1, 1000);
    storage_step_with_calls(storage, 2, 2, 1000);
    storage_close(storage);
    storage_sql(storage, "UPDATE steps SET snapshot = substr(snapshot, 1, 40) WHERE start_s % 10 = 1");
    storage_open(storage);
    storage_step(storage, 100);
    assert_int_equal(storage_calls(storage, 0, 100), 2);
    assert_int_equal(counters_limit(&storage->answer->counters, "history_damaged"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORAGE_TEST(no_count_is_lost_or_doubled_in_any_window),
        STORAGE_TEST(retention_deletes_the_old_and_nothing_else),
        STORAGE_TEST(an_answer_states_the_window_that_it_covers),
        STORAGE_TEST(a_series_has_percentiles_zeros_and_a_cap),
        STORAGE_TEST(idle_connections_cost_a_row_a_minute_and_still_show),
        STORAGE_TEST(a_clock_that_jumps_loses_no_count),
        STORAGE_TEST(a_replay_never_ages_or_doubles_and_leaves_the_history_alone),
        STORAGE_TEST(a_damaged_step_is_counted_and_left_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
