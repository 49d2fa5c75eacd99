#include "store/traces.h"
#include <stdio.h>

#include "store/queue.h"
#include "support/storage.h"
#include "support/unit.h"

#define SPAN_ID "0000000000000007"

static void add_trace(struct storage *storage, uint64_t second, struct slice json)
{
    const struct call_site site = {
        .edge_id = "e", .source_name = "a", .source_service = "a", .target_name = "b", .target_service = "b"};
    struct trace_span span = {.sample = {.site = &site, .start_ns = storage_time(second)}, .id = 7, .profiled = true};
    char id[32];

    snprintf(id, sizeof id, "%ju", (uintmax_t)second);
    store_add_trace(storage->store, &(struct trace){.id = slice_of(id), .spans = &span, .span_count = 1},
                    &(struct stored_trace){.summary = SLICE("{}"), .json = json}, NULL, 0);
}

static int64_t number(struct storage *storage, const char *sql)
{
    assert_true(store_flush(storage->store));
    return storage_sql(storage, sql);
}

static void traces_and_their_stacks_go_with_the_retention(void **state)
{
    struct storage *storage = *state;
    struct profile *profiles[] = {profile_create(PROFILE_WALL), profile_create(PROFILE_WALL)};
    struct error error;

    storage->options.retention_ns = HOUR_S * SECOND_NS;
    storage_open(storage);
    add_trace(storage, 0, SLICE("{}"));
    add_trace(storage, 1000, SLICE("{}"));
    assert_true(store_put_span_profiles(storage->store, (struct span_name){"0", SPAN_ID}, profiles, &error));
    assert_int_equal(number(storage, "SELECT count(*) FROM span_profiles"), 2);
    storage_step(storage, HOUR_S + 500);
    assert_int_equal(number(storage, "SELECT group_concat(trace_id) FROM traces"), 1000);
    storage_step(storage, 2 * HOUR_S);
    assert_int_equal(number(storage, "SELECT count + bytes + (SELECT count(*) FROM span_profiles) FROM trace_totals"),
                     0);
    profile_destroy(profiles[0]);
    profile_destroy(profiles[1]);
}

static void add_incompressible_traces(struct storage *storage, uint64_t count, size_t bytes, bool stepping)
{
    static char noise[MIB];
    uint64_t seed = 1;

    for (size_t index = 0; index < bytes; index++)
        noise[index] = (char)random_below(&seed, 256);
    for (uint64_t second = 0; second < count; second++) {
        add_trace(storage, second, (struct slice){noise, bytes});
        if (stepping)
            storage_step_with_calls(storage, second, 1, MILLISECOND_NS);
    }
}

static void a_flood_of_traces_stays_under_max_disk_and_spares_the_map(void **state)
{
    struct storage *storage = *state;

    storage->options.max_disk_bytes = MIB;
    storage_open(storage);
    add_incompressible_traces(storage, 300, 10000, true);
    assert_int_equal(number(storage, "SELECT max(number) FROM traces"), 300);
    assert_in_range(number(storage, "SELECT count(*) FROM traces"), 10, 100);
    assert_true(storage_bytes(storage) <= MIB);
    assert_int_equal(storage_calls(storage, 0, 300), 300);
}

static void traces_that_find_no_room_in_the_queue_are_counted(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    store_begin(storage->store); /* so that nothing is written */
    add_incompressible_traces(storage, 40, MIB, false);
    uint64_t dropped = store_status(storage->store).dropped_traces;
    assert_true(store_end_read(storage->store, &(struct error){{0}}));
    assert_in_range(dropped, 8, 9);
    storage_step(storage, 0);
    assert_int_equal(counters_limit(&storage_read(storage, 0, 1)->counters, "history_traces"), dropped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORAGE_TEST(traces_and_their_stacks_go_with_the_retention),
        STORAGE_TEST(a_flood_of_traces_stays_under_max_disk_and_spares_the_map),
        STORAGE_TEST(traces_that_find_no_room_in_the_queue_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
