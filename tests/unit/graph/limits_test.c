#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/pool.h"
#include "graph/merge.h"
#include "graph/model.h"
#include "support/scene.h"
#include "support/unit.h"

#if defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED __has_feature(address_sanitizer)
#else
#define SANITIZED 0
#endif

static volatile size_t allocations;

#if SANITIZED
void __sanitizer_malloc_hook(const volatile void *block, size_t size)
{
    allocations++;
}
#else
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    allocations++;
    return __libc_calloc(nmemb, size);
}
#endif

/* Checks that the parts of each edge add up, and that the edges do. */
static void assert_all_calls_counted(struct scene *scene, uint64_t wanted)
{
    const struct snapshot *snapshot = scene_snapshot(scene);
    uint64_t calls = 0;

    for (const struct snapshot_edge *edge = snapshot->edges; edge < snapshot->edges + snapshot->edge_count; edge++) {
        uint64_t by_endpoint = 0;
        uint64_t by_status = 0;
        for (size_t index = 0; index < edge->endpoint_count; index++)
            by_endpoint += edge->endpoints[index].calls;
        for (size_t index = 0; index < edge->status_count; index++)
            by_status += edge->statuses[index].calls;
        assert_int_equal(by_endpoint, edge->totals.calls);
        assert_int_equal(by_status, edge->totals.calls);
        assert_int_equal(edge->latency.count, edge->totals.calls);
        calls += edge->totals.calls;
    }
    assert_int_equal(calls, wanted);
}

static void call_once(struct scene *scene, struct conversation conversation)
{
    scene_add_calls(scene, conversation, scene_call("GET /", "200", 1000), 1);
}

static void endpoints_statuses_and_protocols_fold(void **state)
{
    static const char *const protocols[] = {"a", "b", "c", "d", "e", "f", "g"};
    struct scene *scene = *state;

    for (unsigned index = 0; index < 1000; index++) {
        char name[16];
        snprintf(name, sizeof name, "%u", index);
        struct call call = scene_call(name, name, 1000);
        call.protocol = protocols[index < 999 ? index % 6 : 6];
        scene_add_calls(scene, scene_between(NULL, NULL, 80), call, 1);
    }
    scene_add_calls(scene, scene_between(NULL, NULL, 80), scene_call("other", "\xff", 1000), 1);
    assert_all_calls_counted(scene, 1001);
    const struct snapshot_edge *edge = scene->snapshot->edges;
    assert_int_equal(edge->endpoint_count, 201);
    assert_slice(edge->endpoints[200].name, "other");
    assert_int_equal(edge->endpoints[200].calls, 801);
    assert_int_equal(edge->status_count, GRAPH_MAX_EDGE_STATUSES + 1);
    assert_int_equal(counters_limit(&scene->counters, "endpoints"), 800);
    assert_int_equal(counters_limit(&scene->counters, "status_codes"), 1000 - GRAPH_MAX_EDGE_STATUSES);
    assert_int_equal(counters_limit(&scene->counters, "edge_protocols"), 2);
}

static void scans_and_floods_leave_room_for_processes(void **state)
{
    struct scene *scene = *state;
    struct process scanner = scene_process("nmap", 1);
    struct process server = scene_process("nginx", 2);
    struct process late = scene_process("late", 3);

    for (uint32_t index = 1; index <= UINT16_MAX; index++) {
        struct conversation visit = scene_between(NULL, &server, 443);
        visit.client = scene_address(0x0a000000 + index, 999);
        call_once(scene, visit);
        call_once(scene, scene_between(NULL, NULL, (uint16_t)index));
    }
    call_once(scene, scene_between(&late, NULL, 5432));
    for (uint32_t port = 1; port <= UINT16_MAX; port++)
        call_once(scene, scene_between(&scanner, NULL, (uint16_t)port));
    call_once(scene, scene_between(&late, &server, 443));
    assert_all_calls_counted(scene, 3 * UINT16_MAX + 2);
    assert_in_range(scene->snapshot->edge_count, 8192, 10000);
    assert_int_equal(scene_edge(scene, "other", "nginx")->totals.calls, UINT16_MAX - GRAPH_MAX_EDGES_OF_CLASS / 2);
    assert_int_equal(scene_edge(scene, "nmap", "other")->totals.calls, UINT16_MAX - GRAPH_MAX_EDGES_OF_CLASS + 1);
    assert_int_equal(scene_edge(scene, "late", "nginx")->port, 443);
    assert_int_equal(scene_edge(scene, "late", "192.0.2.7:5432")->totals.calls, 1);
    assert_true(counters_limit(&scene->counters, "inbound_edges") &&
                counters_limit(&scene->counters, "outbound_edges"));
}

static void assert_only_the_noisy_pair_folded(struct scene *scene)
{
    const struct snapshot_edge *folded = scene_edge(scene, "noisy", "noisy");

    assert_int_equal(folded->port, 0);
    assert_int_equal(folded->totals.calls, 6000 - GRAPH_MAX_EDGES_OF_CLASS);
    assert_int_equal(scene_edge(scene, "web", "shop")->port, 8080);
    assert_int_equal(scene_edge(scene, "web", "noisy")->port, 9000);
    assert_int_equal(scene->snapshot->node_count, 3);
}

static void a_noisy_pair_folds_first(void **state)
{
    struct scene *scene = *state;
    struct process noisy = scene_process("noisy", 1);
    struct process web = scene_process("web", 2);
    struct process shop = scene_process("shop", 3);
    struct merge *merge = merge_create();

    for (int merged = 0; merged < 2; merged++) {
        for (uint16_t port = 10000; port < 16000; port++) {
            call_once(scene, scene_between(&noisy, &noisy, port));
            if (merged && port % 1000 == 999) {
                assert_true(merge_add(merge, scene_snapshot(scene)));
                graph_reset(scene->graph);
            }
        }
        call_once(scene, scene_between(&web, &shop, 8080));
        call_once(scene, scene_between(&web, &noisy, 9000));
        scene_snapshot(scene);
        if (merged) {
            assert_true(merge_add(merge, scene->snapshot));
            snapshot_destroy(scene->snapshot);
            scene->snapshot = merge_snapshot(merge);
        }
        assert_only_the_noisy_pair_folded(scene);
        graph_reset(scene->graph);
    }
    merge_destroy(merge);
}

static void short_lived_processes_fold_into_their_program(void **state)
{
    struct scene *scene = *state;
    struct process server = scene_process("nginx", 1);

    scene_restart(scene, true);
    for (uint32_t pid = 2; pid < 100002; pid++) {
        struct process client = scene_process("curl", pid);
        call_once(scene, scene_between(&client, &server, 80));
    }
    assert_all_calls_counted(scene, 100000);
    assert_int_equal(scene->snapshot->node_count, GRAPH_MAX_PID_NODES + 1);
    assert_int_equal(counters_limit(&scene->counters, "pid_nodes"), 100001 - GRAPH_MAX_PID_NODES);
    graph_reset(scene->graph);
    assert_in_range(pool_used(scene->graph->pool), 1, 4 * KIB);
}

static size_t peak_bytes(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return (size_t)usage.ru_maxrss * KIB;
}

/* Every name as long as it may be, every latency in a bucket of its own, and more of everything than there is room for.
 */
static void every_cap_at_once_stays_bounded(void **state)
{
    static const char *const limits[] = {"pid_nodes",       "process_nodes", "process_edges", "latency_memory",
                                         "total_endpoints", "status_codes",  "inbound_edges", "outbound_edges"};
    struct scene *scene = *state;
    uint64_t calls = 0;

    scene_restart(scene, true);
    for (uint32_t index = 1; index <= 30000; index++) {
        char name[300];
        snprintf(name, sizeof name, "%u%0280u", index, 0);
        struct process process = scene_process(name, index);
        process.user = process.unit = process.container = process.pod_uid = process.home = name;
        struct conversation conversation =
            scene_between(index % 3 ? &process : NULL, index % 3 == 1 ? &process : NULL, (uint16_t)index);
        if (index > 9300 && index % 3) {
            snprintf(name, sizeof name, "%u%0280u", index % 3, 0);
            process.pid = index % 3;
        }
        for (unsigned step = 0; step < (index < 2500 ? 320U : 4U); step++, calls++) {
            char status[16];
            snprintf(status, sizeof status, "%u", step % 16);
            struct call call = scene_call(name, status, histogram_bucket_ns(64 + step));
            char endpoint[GRAPH_MAX_ENDPOINT_NAME] = {(char)('a' + step / 32)};
            call.endpoint = (struct slice){endpoint, sizeof endpoint};
            scene_add_calls(scene, conversation, call, 1);
        }
    }
    assert_all_calls_counted(scene, calls);
    for (size_t index = 0; index < ARRAY_LENGTH(limits); index++) {
        if (!counters_limit(&scene->counters, limits[index]))
            fail_msg("%s was not reached", limits[index]);
    }
    /* A sanitizer's own memory would swamp the figure. */
    if (!SANITIZED)
        assert_in_range(peak_bytes(), 30 * MIB, 90 * MIB);
}

static size_t allocations_for(struct scene *scene, unsigned calls)
{
    struct process client = scene_process("wrk", 1);
    size_t before = allocations;

    scene_restart(scene, false);
    for (uint64_t index = 0; index < calls; index++) {
        struct call call = scene_call(index % 2 ? "GET /a" : "GET /b", index % 100 ? "200" : "503", index * index * 99);
        scene_add_calls(scene, scene_between(&client, NULL, 80), call, 1);
    }
    assert_all_calls_counted(scene, calls);
    return allocations - before;
}

static void more_calls_make_no_more_allocations(void **state)
{
    size_t few = allocations_for(*state, 1000);

    assert_in_range(few, 1, 50);
    assert_int_equal(allocations_for(*state, 100000), few);
}

static void calls_still_count_when_memory_runs_out(void **state)
{
    struct scene *scene = *state;
    struct process client = scene_process("client", 1);
    struct process server = scene_process("server", 2);
    struct conversation conversation = scene_between(&client, &server, 80);
    size_t most = 2 * MIB;
    struct graph_edge **holds = calloc(most, sizeof(struct graph_edge *));
    size_t count = 0;

    assert_non_null(holds);
    while (count < most && !counters_limit(&scene->counters, "graph_memory"))
        holds[count++] = graph_hold_edge(scene->graph, &conversation);
    assert_in_range(count, 65536, most - 1);
    scene_add_calls(scene, conversation, scene_call("GET /", "200", 1000), 3);
    while (count)
        graph_release_edge(scene->graph, holds[--count]);
    free(holds);
    scene_add_calls(scene, conversation, scene_call("GET /", "200", 1000), 2);

    assert_all_calls_counted(scene, 5);
    assert_int_equal(scene_edge(scene, "other", "other")->totals.calls, 3);
    assert_int_equal(scene_edge(scene, "client", "server")->totals.calls, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(every_cap_at_once_stays_bounded),
        SCENE_TEST(endpoints_statuses_and_protocols_fold),
        SCENE_TEST(scans_and_floods_leave_room_for_processes),
        SCENE_TEST(a_noisy_pair_folds_first),
        SCENE_TEST(short_lived_processes_fold_into_their_program),
        SCENE_TEST(calls_still_count_when_memory_runs_out),
        SCENE_TEST(more_calls_make_no_more_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
