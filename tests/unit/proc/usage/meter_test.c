/* The meter and the history together, on child processes and a fake clock. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "graph/merge.h"
#include "proc/usage/meter.h"
#include "support/storage.h"
#include "support/unit.h"

#define NO_SUCH_PID (1U << 23)

struct order {
    uint64_t cpu_ms;
    size_t bytes;
};

struct child {
    struct process process;
    int orders;
    int answers;
};

static struct meter *meter;
static uint64_t late_ns;

static void obey(int orders, int answers)
{
    for (struct order order; read(orders, &order, sizeof order) == sizeof order;) {
        uint64_t until_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) + order.cpu_ms * MILLISECOND_NS;
        while (clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) < until_ns)
            continue;
        if (order.bytes &&
            mmap(NULL, order.bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
            break;
        if (write(answers, "", 1) != 1)
            break;
    }
    _exit(0);
}

static void tell(const struct child *child, struct order order)
{
    char answer;

    assert_int_equal(write(child->orders, &order, sizeof order), sizeof order);
    assert_int_equal(read(child->answers, &answer, 1), 1);
}

static struct child start_child(uint64_t cpu_ms)
{
    int orders[2];
    int answers[2];

    assert_int_equal(pipe(orders), 0);
    assert_int_equal(pipe(answers), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        obey(orders[0], answers[1]);
    }
    close(orders[0]);
    close(answers[1]);
    struct child child = {scene_process("worker", (uint32_t)pid), orders[1], answers[0]};
    tell(&child, (struct order){.cpu_ms = cpu_ms});
    return child;
}

static void end_child(const struct child *child)
{
    kill((pid_t)child->process.pid, SIGKILL);
    waitpid((pid_t)child->process.pid, NULL, 0);
    close(child->orders);
    close(child->answers);
}

static struct conversation calling(struct process *process)
{
    return (struct conversation){.client.process = process, .server = scene_address(0xc0000207, 80)};
}

static void call(struct storage *storage, struct process *process)
{
    scene_add_calls(&storage->scene, calling(process), scene_call("GET /", "200", 1000), 1);
}

static void run(struct storage *storage, uint64_t from, uint64_t to)
{
    for (uint64_t second = from; second < to; second++) {
        struct snapshot *step =
            graph_snapshot(storage->scene.graph, "ebpf", storage_time(second), storage_time(second + 1));
        meter_fill_step(meter, step, store_step_is_idle(storage->store, step), MAX(step->end_ns, late_ns));
        store_add_step(storage->store, step, NULL, 0);
        snapshot_destroy(step);
        graph_reset(storage->scene.graph);
    }
}

static struct node_usage assert_usage(struct storage *storage, uint64_t from, uint64_t to, uint64_t cpu_ms,
                                      uint64_t seconds)
{
    struct node_usage usage = storage_read(storage, from, to)->nodes[0].usage;

    assert_in_range(usage.cpu_ns / MILLISECOND_NS, cpu_ms, cpu_ms + 25);
    assert_int_equal(usage.measured_ns, seconds * SECOND_NS);
    return usage;
}

static int set_up(void **state)
{
    meter = meter_create();
    late_ns = 0;
    storage_create(state);
    storage_open(*state);
    return !meter;
}

static int tear_down(void **state)
{
    meter_destroy(meter);
    return storage_destroy(state);
}

static void an_idle_connection_has_figures_and_few_rows(void **state)
{
    struct storage *storage = *state;
    struct child child = start_child(0);
    struct conversation conversation = calling(&child.process);
    struct graph_edge *edge = graph_hold_edge(storage->scene.graph, &conversation);

    graph_add_traffic(storage->scene.graph, edge, &(struct traffic){.connections = 1, .open_connections = 1});
    run(storage, 0, 45);
    tell(&child, (struct order){.cpu_ms = 100});
    run(storage, 45, 130);
    uint64_t resident_bytes = assert_usage(storage, 0, 130, 100, 129).resident_bytes;
    assert_usage(storage, 43, 48, 100, 5);
    assert_true(resident_bytes && assert_usage(storage, 47, 57, 0, 10).resident_bytes);
    assert_int_equal(storage_sql(storage, "SELECT count(*) FROM steps WHERE seconds = 1"), 4);

    tell(&child, (struct order){.bytes = 64 * MIB});
    run(storage, 130, 131);
    assert_in_range(storage_read(storage, 0, 131)->nodes[0].usage.resident_bytes, 64 * MIB, resident_bytes + 66 * MIB);
    graph_release_edge(storage->scene.graph, edge);
    end_child(&child);
}

static void work_between_calls_counts_through_roll_ups(void **state)
{
    struct child child = start_child(0);

    call(*state, &child.process);
    run(*state, 0, 75);
    tell(&child, (struct order){.cpu_ms = 100});
    run(*state, 75, 150);
    call(*state, &child.process);
    run(*state, 150, 190);
    assert_usage(*state, 0, 120, 100, 119);
    assert_usage(*state, 60, 180, 100, 120);
    assert_usage(*state, 80, 180, 0, 100);
    assert_int_equal(storage_read(*state, 60, 120)->node_count, 0);
    end_child(&child);
}

static void processes_that_join_or_end_make_no_spike(void **state)
{
    struct child first = start_child(60);
    struct child second = start_child(60);

    call(*state, &first.process);
    run(*state, 0, 2);
    uint64_t one_bytes = assert_usage(*state, 0, 2, 0, 1).resident_bytes;
    call(*state, &second.process);
    run(*state, 2, 4);
    uint64_t two_bytes = assert_usage(*state, 0, 4, 0, 3).resident_bytes;
    end_child(&first);
    tell(&second, (struct order){.cpu_ms = 30});
    call(*state, &first.process);
    run(*state, 4, 6);
    assert_true(two_bytes > one_bytes && two_bytes > assert_usage(*state, 0, 6, 30, 5).resident_bytes);
    end_child(&second);
}

static void a_stall_is_spread_over_its_steps(void **state)
{
    struct child child = start_child(0);

    for (uint64_t second = 0; second < 6; second++) {
        if (second == 2) {
            tell(&child, (struct order){.cpu_ms = 120});
            late_ns = storage_time(6);
        }
        call(*state, &child.process);
        run(*state, second, second + 1);
    }
    for (uint64_t second = 2; second < 6; second++)
        assert_usage(*state, second, second + 1, 30, 1);
    end_child(&child);
}

static uint64_t unmeasured(struct storage *storage, uint64_t from, uint64_t to)
{
    return counters_limit(&storage_read(storage, from, to)->counters, limit_name(LIMIT_MEASURED_PROCESSES));
}

static void processes_past_the_cap_are_counted(void **state)
{
    struct child child = start_child(0);
    char name[16];

    for (unsigned index = 0; index < METER_MAX_PROCESSES + 5; index++) {
        snprintf(name, sizeof name, "p%u", index / 200);
        struct process process = scene_process(name, NO_SUCH_PID + index);
        call(*state, &process);
    }
    run(*state, 0, 1);
    assert_int_equal(unmeasured(*state, 0, 1), 5);
    assert_int_equal(storage_read(*state, 0, 1)->nodes[0].usage.measured_ns, 0);
    call(*state, &child.process);
    run(*state, 1, 9);
    call(*state, &child.process);
    run(*state, 9, 10);
    assert_true(storage_read(*state, 1, 10)->nodes[0].usage.resident_bytes > 0);
    end_child(&child);
}

static void a_sum_keeps_only_so_many_nodes_without_an_edge(void **state)
{
    struct off_map_node node = {.usage.since_ns = 1};
    struct merge *merge = merge_create();

    for (unsigned index = 0; index < 6150; index++) {
        snprintf(node.id, sizeof node.id, "p%u", index);
        assert_true(merge_add(merge, &(struct snapshot){.backend = "", .off_map = &node, .off_map_count = 1}));
    }
    struct snapshot *sum = merge_snapshot(merge);
    assert_int_equal(sum->off_map_count, 6144);
    assert_int_equal(counters_limit(&sum->counters, limit_name(LIMIT_MEASURED_PROCESSES)), 6);
    snapshot_destroy(sum);
    merge_destroy(merge);
}

#define METER_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        METER_TEST(an_idle_connection_has_figures_and_few_rows),
        METER_TEST(work_between_calls_counts_through_roll_ups),
        METER_TEST(processes_that_join_or_end_make_no_spike),
        METER_TEST(a_stall_is_spread_over_its_steps),
        METER_TEST(processes_past_the_cap_are_counted),
        cmocka_unit_test(a_sum_keeps_only_so_many_nodes_without_an_edge),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
