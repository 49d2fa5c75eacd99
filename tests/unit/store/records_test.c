/* Samples, tasks, and the database of the first release. */
#include <stdio.h>

#include "base/histogram.h"
#include "support/storage.h"
#include "support/unit.h"

struct listing {
    char text[256];
    char next[STORE_CURSOR_SIZE];
};

static void list_sample(void *listener, const struct stored_sample *sample)
{
    char *text = listener;

    snprintf(text + strlen(text), 64, "%.*s", (int)sample->json.length, sample->json.data);
}

static void list_task(void *listener, const struct stored_task *task)
{
    char *text = listener;

    snprintf(text + strlen(text), 64, "%s %s %s %d %.*s;", task->id, task->type, task->state,
             task->end_ns ? (int)((task->end_ns - task->start_ns) / SECOND_NS) : -1, (int)task->json.length,
             task->json.data);
}

static struct listing samples(struct storage *storage, struct sample_query query)
{
    struct listing listing = {0};
    struct error error;

    query.on_sample = list_sample;
    query.listener = listing.text;
    assert_true(store_read_samples(storage->store, &query, listing.next, &error));
    return listing;
}

static void assert_samples(struct storage *storage, struct sample_query query, const char *wanted)
{
    struct listing listing = samples(storage, query);

    assert_string_equal(listing.text, wanted);
    assert_string_equal(listing.next, "");
}

static void assert_tasks(struct storage *storage, const char *wanted)
{
    char text[256] = "";
    struct error error;

    assert_true(store_read_tasks(storage->store, list_task, text, &error));
    assert_string_equal(text, wanted);
}

static void add(struct storage *storage, const char *json, uint64_t second, const char *edge, const char *reason,
                const char *task)
{
    store_add_sample(storage->store,
                     &(struct stored_sample){0, storage_time(second), edge, reason, task, slice_of(json)});
}

static void put(struct storage *storage, const char *id, const char *state, uint64_t end)
{
    struct stored_task task = {id, "NETWORK", state, storage_time(0), end ? storage_time(end) : 0, SLICE("{}")};

    assert_true(store_put_task(storage->store, &task));
}

static void samples_are_filtered_and_paged_steadily(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    add(storage, "a", 1, "e1", "5xx", NULL);
    add(storage, "e", 3, "e2", "slow", "t1");
    add(storage, "b", 2, "e1", "slow", "t1");
    add(storage, "c", 2, "e2", "5xx", "t2");
    add(storage, "d", 2, "e1", "5xx", "t1");
    assert_samples(storage, (struct sample_query){.limit = 5}, "edcba");
    assert_samples(storage, (struct sample_query){.edge_id = "e1"}, "dba");
    assert_samples(storage, (struct sample_query){.reason = "slow"}, "eb");
    assert_samples(storage, (struct sample_query){.task_id = "t1", .edge_id = "e1", .reason = "5xx"}, "d");
    assert_samples(storage, (struct sample_query){.from_ns = storage_time(2), .to_ns = storage_time(3)}, "dcb");
    assert_samples(storage, (struct sample_query){.id = 2}, "e");
    assert_samples(storage, (struct sample_query){.edge_id = "' OR ''='"}, "");

    struct listing page = samples(storage, (struct sample_query){.limit = 2});
    assert_string_equal(page.text, "ed");
    add(storage, "f", 2, "e1", "5xx", NULL);
    assert_samples(storage, (struct sample_query){.cursor = page.next}, "cba");
    assert_true(store_cursor_is_valid(page.next));
    const char *const bad[] = {"", "1", "1-", "-1-1", "1-1x", "1--1", "99999999999999999999-1"};
    for (size_t index = 0; index < ARRAY_LENGTH(bad); index++)
        assert_false(store_cursor_is_valid(bad[index]));
}

static void list_id(void *listener, const struct stored_sample *sample)
{
    char *text = listener;

    snprintf(text + strlen(text), 32, "%d ", (int)sample->id);
}

/* Reads every page, and ends each with a bar. */
static void assert_ids(struct storage *storage, struct sample_query query, const char *wanted)
{
    struct listing listing = {0};
    struct error error;

    query.on_sample = list_id;
    query.listener = listing.text;
    query.cursor = listing.next;
    do {
        assert_true(store_read_samples(storage->store, &query, listing.next, &error));
        snprintf(listing.text + strlen(listing.text), 2, "|");
    } while (*listing.next);
    assert_string_equal(listing.text, wanted);
}

#define CALL(flags, uri, status, ms, body)                                                                             \
    "{\"edge\":\"e\"," flags "\"uri\":\"" uri "\",\"status\":" status ",\"duration_ms\":" ms ",\"request\":" body "}"
#define FINE "\"error\":false,"
#define FAILED "\"error\":true,"

static void kinds_go_by_the_call_and_reasons_by_the_rule(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    add(storage, CALL(FAILED, "/", "503", "250", "null"), 1, "e", "uri", NULL);
    add(storage, CALL(FINE, "/", "404", "249.9", "null"), 2, "e", "slow", NULL);
    add(storage, CALL(FAILED, "/", "\"404\"", "1", "null"), 3, "e", "uri", NULL);
    add(storage, CALL("", "/", "500", "1", "null"), 4, "e", "uri", NULL);
    add(storage, CALL(FINE "\"aborted\":true,\"abandoned\":true,", "/", "200", "1", "null"), 5, "e", "slow", NULL);
    add(storage, CALL(FINE, "/", "null", "9000", "null"), 6, "e", "unanswered", NULL);
    add(storage, CALL(FINE "\"refused_login\":true,", "/", "\"28P01\"", "1", "null"), 7, "e", "login", NULL);
    add(storage, CALL(FINE, "/\\\"status\\\":400", "200", "1", "{\"aborted\":true}"), 8, "e", "uri", NULL);
    assert_ids(storage, (struct sample_query){.kind = "5xx", .limit = 2}, "7 5 |4 3 |1 |");
    assert_ids(storage, (struct sample_query){.kind = "4xx", .limit = 1}, "2 |");
    assert_ids(storage, (struct sample_query){.kind = "slow"}, "5 2 1 |");
    assert_ids(storage, (struct sample_query){.kind = "unanswered"}, "6 |");
    assert_ids(storage, (struct sample_query){.kind = "aborted"}, "5 |");
    assert_ids(storage, (struct sample_query){.kind = "abandoned"}, "5 |");
    assert_ids(storage, (struct sample_query){.kind = "login"}, "7 |");
    assert_ids(storage, (struct sample_query){.reason = "5xx"}, "7 |");
}

static void a_search_by_kind_pauses_and_goes_on(void **state)
{
    struct storage *storage = *state;
    static char large[MIB + 1];

    storage->options.max_disk_bytes = 1024 * MIB;
    storage_open(storage);
    memset(large, ' ', MIB);
    add(storage, CALL(FAILED, "/", "503", "1", "null"), 1, "e", "uri", NULL);
    for (size_t bytes = 0; bytes <= STORE_MAX_SEARCHED_BYTES + MIB; bytes += MIB) {
        add(storage, large, 2, "e", "uri", NULL);
        store_flush(storage->store);
    }
    assert_ids(storage, (struct sample_query){.kind = "5xx"}, "|1 |");
}

static void a_calls_copies_are_one_entry_and_its_twins_are_not(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    /* Two pipelined calls that are alike, then a third that only one task kept. */
    for (int twin = 0; twin < 2; twin++) {
        add(storage, CALL(FINE, "/a", "200", "1", "null"), 1, "e", "slow", NULL);
        add(storage, CALL(FINE, "/a?q", "200", "1", "{\"body\":\"whole\"}"), 1, "e", "uri", "t1");
        add(storage, CALL(FINE, "/a?q", "200", "1", "{\"body\":\"w\"}"), 1, "e", "uri", "t2");
    }
    add(storage, CALL(FINE, "/b", "200", "1", "null"), 1, "e", "uri", "t3");
    assert_ids(storage, (struct sample_query){0}, "7 6 5 4 3 2 1 |");
    assert_ids(storage, (struct sample_query){.distinct = true}, "7 5 2 |");
    assert_ids(storage, (struct sample_query){.distinct = true, .edge_id = "e", .limit = 1}, "7 |5 |2 |");
    assert_ids(storage, (struct sample_query){.distinct = true, .kind = "slow"}, "5 2 |");
    assert_ids(storage, (struct sample_query){.distinct = true, .task_id = "t2"}, "6 3 |");
}

static void tasks_survive_a_restart_until_deleted_or_old(void **state)
{
    struct storage *storage = *state;
    struct snapshot *topology;
    struct error error;

    storage_open(storage);
    put(storage, "z", "running", 0);
    put(storage, "y", "running", 0);
    put(storage, "x", "running", 0);
    scene_add_calls(&storage->scene, scene_between(NULL, NULL, 80), scene_call("GET /", "200", 5), 3);
    assert_true(store_put_task_topology(storage->store, "z", scene_snapshot(&storage->scene)));
    put(storage, "z", "done", 9);
    add(storage, "a", 1, "e", "uri", "z");
    add(storage, "b", 1, "e", "uri", "y");
    assert_true(store_delete_task(storage->store, "y"));
    storage_open(storage);
    assert_tasks(storage, "z NETWORK done 9 {};x NETWORK running -1 {};");
    assert_samples(storage, (struct sample_query){0}, "a");
    assert_true(store_read_task_topology(storage->store, &(struct task_scope){.id = "z"}, 0, &topology, &error));
    assert_same_snapshot(topology, storage->scene.snapshot);
    snapshot_destroy(topology);

    storage_step(storage, 31 * DAY_S);
    assert_tasks(storage, "x NETWORK running -1 {};");
    assert_samples(storage, (struct sample_query){0}, "");
    assert_true(store_read_task_topology(storage->store, &(struct task_scope){.id = "z"}, 0, &topology, &error));
    assert_null(topology);
    assert_int_equal(storage_sql(storage, "SELECT count(*) FROM task_topologies"), 0);
}

static void count_point(void *listener, const struct series_point *point)
{
    *(uint64_t *)listener += point->totals.response_bytes;
}

/* The file is never made again: if this fails, a user's history no longer opens. */
static void a_version_1_database_reads_as_it_was_written(void **state)
{
    struct storage *storage = *state;
    struct error error;

    storage_open_dump(storage, 1);

    const struct snapshot *answer = storage_read(storage, 0, 2 * DAY_S);
    const struct snapshot_edge *edge = &answer->edges[0];
    const struct edge_totals totals = {.connections = 2,
                                       .failed_connects = 4,
                                       .retransmits = 6,
                                       .rtt_sum_ns = 8,
                                       .rtt_count = 10,
                                       .calls = 14,
                                       .errors = 4,
                                       .unanswered = 2,
                                       .request_bytes = 200,
                                       .response_bytes = 400};
    assert_int_equal(answer->edge_count, 1);
    assert_string_equal(answer->backend, "ebpf");
    assert_int_equal(answer->counters.lost_events, 2);
    assert_int_equal(answer->counters.gaps, 4);
    assert_int_equal(counters_limit(&answer->counters, "connections"), 6);
    assert_string_equal(answer->counters.unseen[0], "unix");
    assert_string_equal(edge->source->name, "web");
    assert_string_equal(edge->source->user, "www");
    assert_string_equal(edge->source->unit, "web.service");
    assert_string_equal(edge->source->container, "3f9c2a1b7d40");
    assert_int_equal(edge->source->pids[0], 410);
    assert_string_equal(edge->target->name, "192.0.2.7:8080");
    assert_int_equal(edge->target->kind, NODE_ADDRESS);
    assert_true(edge->port == 8080 && edge->tls && edge->transport == TRANSPORT_TCP);
    assert_string_equal(edge->protocol, "http1");
    assert_memory_equal(&edge->totals, &totals, sizeof totals);
    assert_in_range(latency_percentile_ns(&edge->latency, 50), 1950000, 2050000);
    assert_int_equal(edge->latency.max_ns, 90 * MILLISECOND_NS);
    assert_int_equal(edge->latency.sum_ns, 380 * MILLISECOND_NS);
    assert_string_equal(edge->statuses[1].code, "503");
    assert_true(!edge->grpc_status_count && !*edge->tls_unread && !*edge->target->hostname);
    assert_slice(edge->endpoints[1].name, "POST /pay");
    assert_int_equal(edge->endpoints[1].errors, 4);

    uint64_t bytes = 0;
    struct series_window window;
    struct series_query query = {.edge_id = edge->id,
                                 .from_ns = storage_time(0),
                                 .to_ns = storage_time(2 * DAY_S),
                                 .step_ns = 0,
                                 .on_point = count_point,
                                 .listener = &bytes};
    assert_true(store_read_series(storage->store, &query, &window, &error));
    assert_int_equal(bytes, 400);
    assert_samples(storage, (struct sample_query){.edge_id = edge->id, .task_id = "t1"}, "{\"status\":503}");
    assert_tasks(storage, "t1 NETWORK done 9 {};");
    struct snapshot *topology;
    assert_true(store_read_task_topology(storage->store, &(struct task_scope){.id = "t1"}, 0, &topology, &error));
    assert_int_equal(topology->edges[0].totals.calls, 7);
    snapshot_destroy(topology);
    storage_step_with_calls(storage, 3 * DAY_S, 1, 1000);
    assert_int_equal(storage_calls(storage, 0, 4 * DAY_S), 15);
    assert_int_equal(storage_sql(storage, "PRAGMA user_version"), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORAGE_TEST(samples_are_filtered_and_paged_steadily),
        STORAGE_TEST(kinds_go_by_the_call_and_reasons_by_the_rule),
        STORAGE_TEST(a_search_by_kind_pauses_and_goes_on),
        STORAGE_TEST(a_calls_copies_are_one_entry_and_its_twins_are_not),
        STORAGE_TEST(tasks_survive_a_restart_until_deleted_or_old),
        STORAGE_TEST(a_version_1_database_reads_as_it_was_written),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
