/* The current schema's dump, which `--dump` writes, and where a default window begins. */
#include <sqlite3.h>
#include <stdio.h>

#include "graph/merge.h"
#include "store/history/database.h"
#include "store/policies.h"
#include "store/profiles.h"
#include "support/storage.h"
#include "support/unit.h"

#define REASON "its program has no known TLS library"

#define POLICY "policy: [{type: ON_CPU, checkers: [{type: PROCESS_CPU, threshold: 75, period: 10, count: 3}]}]"

/* A task's, and two recordings that the second step turns into a sum. */
static void write_profiles(struct store *store)
{
    const struct profile_frame frames[] = {{.name = SLICE("main"), .module = SLICE("web")},
                                           {.name = SLICE("vfs_read"), .kernel = true}};
    struct profile *profile = profile_create(PROFILE_ON_CPU);
    struct error error;

    profile_add(profile, &(struct profile_stack){410, SLICE("web"), frames, 2, {7, 70 * MILLISECOND_NS}});
    for (uint64_t second = 5; second < 100; second += 60) {
        *profile_facts(profile) = (struct profile_facts){99,     storage_time(second), storage_time(second + 10), 1, 2,
                                                         "A.\n", PROFILE_METHOD_PERF};
        assert_true(store_add_profile(store, &(struct profile_source){"web", "web", "5eed"}, profile, &error));
    }
    store_put_task(store,
                   &(struct stored_task){"1", "ON_CPU", "done", storage_time(65), storage_time(75), SLICE("{}")});
    assert_true(store_put_task_profile(store, "1", 0, profile, &error));
    assert_true(store_put_policy(store, &(struct stored_policy){"web", POLICY, "{}"}, &error));
    profile_destroy(profile);
}

static void assert_and_free_profile(struct profile *profile, uint64_t recordings)
{
    struct profile_frame frames[PROFILE_MAX_DEPTH];

    assert_non_null(profile);
    assert_int_equal(profile_stack_count(profile), 1);
    const struct profile_stack stack = profile_stack_at(profile, 0, frames);
    const struct profile_facts *facts = profile_facts(profile);
    assert_true(stack.pid == 410 && stack.depth == 2 && !frames[0].kernel && frames[1].kernel);
    assert_slice(stack.process, "web");
    assert_slice(frames[0].module, "web");
    assert_slice(frames[1].name, "vfs_read");
    assert_int_equal(stack.values[PROFILE_COUNT], 7 * recordings);
    assert_int_equal(stack.values[PROFILE_AMOUNT], 70 * MILLISECOND_NS * recordings);
    assert_true(facts->frequency == 99 && facts->lost == recordings && facts->cut == 2 * recordings);
    assert_int_equal(facts->end_ns, storage_time(75));
    assert_string_equal(facts->notes, "A.\n");
    profile_destroy(profile);
}

static void count_policy(void *count, const struct stored_policy *policy)
{
    *(int *)count += !strcmp(policy->service, "web") && !strcmp(policy->text, POLICY) && !strcmp(policy->state, "{}");
}

static void assert_profiles(struct store *store)
{
    struct profile *profile;
    struct error error;
    int policies = 0;

    assert_true(store_read_task_profile(store, "1", 0, &profile, &error));
    assert_and_free_profile(profile, 1);
    assert_true(
        store_read_profile(store, &(struct profile_query){.service = "web", .version = "5eed"}, &profile, &error));
    assert_and_free_profile(profile, 2);
    assert_true(store_read_policies(store, count_policy, &policies, &error));
    assert_int_equal(policies, 1);
}

/* Two steps a day apart, so that one lies only in rolled-up rows. */
static void write_example(struct storage *storage)
{
    struct process web = scene_process("web", 410);
    struct conversation stock = {.client.process = &web, .server = scene_address(0xc0000207, 50051)};
    struct conversation vault = {.client.process = &web, .server = scene_address(0xc0000208, 443)};
    struct call call = scene_call("/shop.Stock/Reserve", "200", 2 * MILLISECOND_NS);

    call.protocol = "grpc";
    call.grpc_status = SLICE("14");
    call.error = true;
    storage_open(storage);
    write_profiles(storage->store);
    graph_name_host(storage->scene.graph, NULL, &stock.server.address, SLICE("stock.example"));
    for (uint64_t second = 5; second < 2 * DAY_S; second += DAY_S + HOUR_S) {
        scene_add_calls(&storage->scene, stock, call, 3);
        scene_add_calls(&storage->scene, stock, (struct call){.protocol = "grpc", .one_way = true}, 2);
        scene_add_traffic(&storage->scene, vault,
                          (struct traffic){.protocol = "tls", .tls = true, .tls_unread = REASON, .request_bytes = 9});
        storage_step(storage, second);
    }
}

static void add_point(void *sum, const struct series_point *point)
{
    merge_totals(sum, &point->totals);
}

static void assert_example(struct storage *storage, int version)
{
    const struct snapshot *answer = storage_read(storage, 0, 2 * DAY_S);
    const struct snapshot_edge *edges = answer->edges;

    assert_int_equal(answer->edge_count, 2);
    /* Of the older step, schema 2 knows only the ten minutes that it lay in. */
    assert_int_equal(answer->watched_ns, (version >= 3 ? 2 : 601) * SECOND_NS);
    assert_int_equal(answer->counters.limit_count, 0);
    assert_string_equal(edges[0].target->hostname, "stock.example");
    assert_string_equal(edges[0].statuses[0].code, "200");
    assert_int_equal(edges[0].grpc_status_count, 1);
    assert_string_equal(edges[0].grpc_statuses[0].code, "14");
    assert_int_equal(edges[0].grpc_statuses[0].calls, 6);
    assert_int_equal(edges[0].totals.one_way, version >= 3 ? 4 : 0);
    assert_int_equal(edges[0].totals.unanswered, 0);
    assert_string_equal(edges[0].tls_unread, "");
    assert_string_equal(edges[1].target->hostname, "");
    assert_string_equal(edges[1].tls_unread, REASON);
    assert_profiles(storage->store);

    struct edge_totals sum = {0};
    struct series_query query = {.edge_id = edges[0].id,
                                 .from_ns = storage_time(0),
                                 .to_ns = storage_time(2 * DAY_S),
                                 .step_ns = 0,
                                 .on_point = add_point,
                                 .listener = &sum};
    struct series_window window;
    struct error error;
    assert_true(store_read_series(storage->store, &query, &window, &error));
    assert_int_equal(sum.calls, 6);
    assert_int_equal(sum.one_way, edges[0].totals.one_way);
}

static void names_statuses_and_reasons_survive_a_restart(void **state)
{
    write_example(*state);
    storage_open(*state);
    assert_example(*state, DATABASE_VERSION);
}

static void the_dump_of_this_version_reads_as_it_was_written(void **state)
{
    storage_open_dump(*state, DATABASE_VERSION);
    assert_example(*state, DATABASE_VERSION);
}

static void the_dump_of_version_2_opens_whole(void **state)
{
    storage_open_dump(*state, 2);
    assert_example(*state, 2);
}

static int64_t watched_from(struct storage *storage, uint64_t from, uint64_t to)
{
    uint64_t from_ns = storage_time(from);
    struct error error;

    assert_true(store_skip_unwatched(storage->store, &from_ns, storage_time(to), &error));
    return (int64_t)((from_ns - storage_time(0)) / SECOND_NS);
}

static void a_window_skips_the_time_before_a_start(void **state)
{
    struct storage *storage = *state;
    uint64_t oldest_ns;
    uint64_t watched_ns;
    struct error error;

    storage_open(storage);
    assert_in_range(watched_from(storage, 880, 1180), 1178, 1180);
    for (uint64_t second = 1187; second < 1600; second++) {
        storage_step(storage, second);
        if (second % 25 == 0)
            assert_int_equal(watched_from(storage, second - 299, second + 1), MAX(1187, second - 299));
    }
    assert_true(store_read_oldest(storage->store, storage_time(1600), &oldest_ns, &watched_ns, &error));
    assert_int_equal(watched_ns, (1600 - 1187) * SECOND_NS);
    assert_int_equal(oldest_ns, storage_time(1187));

    storage_open(storage);
    storage_step(storage, 1700);
    assert_int_equal(watched_from(storage, 1401, 1701), 1401);
    storage_open(storage);
    storage_step(storage, 2 * DAY_S + 7);
    assert_int_equal(watched_from(storage, 2 * DAY_S - 292, 2 * DAY_S + 8), 2 * DAY_S + 7);
}

static int print_statement(void *unused, int count, char **columns, char **names)
{
    return printf("%s;\n", columns[0]) < 0;
}

static int run_query(void *connection, int count, char **columns, char **names)
{
    return sqlite3_exec(connection, columns[0], print_statement, NULL, NULL);
}

/* Triggers come last, or loading the rows would count them again. */
static int dump(void)
{
    static const char *const queries[] = {
        "SELECT 'SELECT ''PRAGMA ' || column1 || ' = '' || ' || column1 || ' FROM pragma_' || column1"
        " FROM (VALUES ('auto_vacuum'), ('application_id'), ('user_version'))",
        "SELECT 'SELECT sql FROM sqlite_schema WHERE type = ''table'' AND name != ''sqlite_sequence'''",
        "SELECT 'SELECT ''INSERT INTO ' || name || ' VALUES ('' || ' || (SELECT group_concat('quote(' || name || ')',"
        " ' || '', '' || ') FROM pragma_table_info(tables.name)) || ' || '')'' FROM ' || name"
        " FROM sqlite_schema AS tables WHERE type = 'table' AND name != 'sqlite_sequence'",
        "SELECT 'SELECT sql FROM sqlite_schema WHERE type != ''table'' AND sql NOT NULL'",
    };
    void *state = NULL;
    sqlite3 *connection = NULL;

    if (storage_create(&state))
        return 1;
    write_example(state);
    storage_close(state);
    printf("-- A history as schema version %d wrote it, from `store.versions_test --dump`.\n", DATABASE_VERSION);
    int code = sqlite3_open(((struct storage *)state)->file, &connection);
    for (size_t index = 0; code == SQLITE_OK && index < ARRAY_LENGTH(queries); index++)
        code = sqlite3_exec(connection, queries[index], run_query, connection, NULL);
    if (code != SQLITE_OK)
        fprintf(stderr, "can't dump the history: %s\n", sqlite3_errstr(code));
    sqlite3_close(connection);
    storage_destroy(&state);
    return code != SQLITE_OK;
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        STORAGE_TEST(names_statuses_and_reasons_survive_a_restart),
        STORAGE_TEST(the_dump_of_this_version_reads_as_it_was_written),
        STORAGE_TEST(the_dump_of_version_2_opens_whole),
        STORAGE_TEST(a_window_skips_the_time_before_a_start),
    };

    return count > 1 && !strcmp(arguments[1], "--dump") ? dump() : cmocka_run_group_tests(tests, NULL, NULL);
}
