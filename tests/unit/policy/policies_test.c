/* When policies fire, on a fake clock and a fake /proc. */
#include "base/macros.h"
#include "policy/requests.h"
#include "policy/window.h"
#include "support/policy_world.h"
#include "support/unit.h"

#define POLICY(head, target, checker) "{" head ", policy: [{type: " target ", checkers: [{type: " checker "}]}]}"
#define ORDERS "service: orders, silence: 10s"
#define ANY "silence: 10s"
#define ANY_ERROR "HTTP_ERROR_RATE, threshold: 1, period: 30, count: 1"
#define assert_shows(world, part) assert_non_null(strstr(world_json(world), part))

static struct world *arm(void **state, const char *text)
{
    assert_int_equal(world_put(*state, text, POLICY_FROM_API), ANSWER_DONE);
    return *state;
}

/* One character for each second: `x` has an error, `o` a success and `.` no request. */
static void play(struct world *world, const char *seconds)
{
    for (; *seconds; seconds++) {
        if (*seconds != '.')
            world_offer(world, "orders", world_call("/", *seconds == 'x' ? 500 : 200, 1));
        world_pass(world, 1);
    }
}

static uint64_t unmeasured(struct world *world)
{
    world_step(world);
    return counters_limit(&world->counters, "policy_measurements");
}

static void it_takes_count_of_the_last_period_seconds(void **state)
{
    struct world *world = arm(state, POLICY(ORDERS, "NETWORK", "HTTP_ERROR_RATE, threshold: 100, period: 5, count: 3"));

    play(world, "xo.xox..x");
    assert_int_equal(world->task_count, 0);
    play(world, "x");
    assert_int_equal(world->task_count, 1);
    assert_int_equal(world->tasks[0].second, 10);
    assert_int_equal(world->tasks[0].firing.type, TASK_NETWORK);
    assert_int_equal(world->tasks[0].firing.duration_ns, 600 * SECOND_NS);
    assert_string_equal(world->tasks[0].firing.monitor, "HTTP_ERROR_RATE");
    assert_int_equal(world->listings, 0);
}

static void a_window_agrees_with_counting_afresh(void **state)
{
    uint64_t seed = 1;

    for (uint32_t period = 1; period < 200; period += 9) {
        bool matched[1000] = {0};
        struct table windows;
        assert_true(table_init(&windows));
        struct window *window =
            window_find(&windows, &(struct window_key){0}, &(struct policy_checker){.period = period, .count = 1}, 1);
        for (uint32_t second = 0; second < ARRAY_LENGTH(matched); second += 1 + random_below(&seed, 4)) {
            uint32_t wanted = 0;
            if ((matched[second] = random_below(&seed, 2)))
                window_add_match(window, WORLD_FIRST_SECOND + second, 1);
            window_advance(window, WORLD_FIRST_SECOND + second);
            for (uint32_t back = 0; back < period && back <= second; back++)
                wanted += matched[second - back];
            assert_int_equal(window->matches, wanted);
        }
        window_remove(&windows, window);
        table_destroy(&windows);
    }
}

static void old_errors_never_fire_twice(void **state)
{
    struct world *world = arm(state, POLICY(ORDERS, "NETWORK", ANY_ERROR));

    play(world, "xxxxxxxxxxx....................");
    assert_int_equal(world->task_count, 1);
    play(world, "xxxxxxxxxxxx");
    assert_int_equal(world->task_count, 3);
    assert_int_equal(world->tasks[2].second - world->tasks[1].second, 11);
}

static void an_unanswered_request_is_an_error_and_has_no_response_time(void **state)
{
    struct world *world = arm(state, "{service: orders, policy: ["
                                     "{type: ON_CPU, checkers: [{type: HTTP_AVG_RESPONSE_TIME, threshold: 9, "
                                     "period: 1, count: 1}]}, {type: OFF_CPU, checkers: [{type: " ANY_ERROR "}]}]}");

    world_offer(world, "orders", world_call("/", 0, 60000));
    for (int index = 0; index < 3; index++)
        world_offer(world, "orders", world_call("/", 404, 1));
    world_pass(world, 1);
    assert_int_equal(world->task_count, 1);
    assert_int_equal(world->tasks[0].firing.type, TASK_OFF_CPU);
    assert_float_equal(world->tasks[0].firing.value, 25, 0);
    assert_int_equal(world->tasks[0].firing.pid, 0);
    assert_string_equal(world->tasks[0].samplings, "[]");
}

static void aborted_and_abandoned_calls_are_errors(void **state)
{
    struct world *world = arm(state, "{service: orders, policy: [{type: OFF_CPU, checkers: [{type: " ANY_ERROR "}]}]}");
    struct call aborted = world_call("/", 200, 1);
    struct call abandoned = aborted;

    aborted.aborted = aborted.error = abandoned.abandoned = true;
    world_offer(world, "orders", aborted);
    world_offer(world, "orders", abandoned);
    world_offer(world, "orders", abandoned);
    world_offer(world, "orders", world_call("/", 200, 1));
    world_pass(world, 1);
    assert_int_equal(world->task_count, 1);
    assert_float_equal(world->tasks[0].firing.value, 75, 0);
}

static void only_http_requests_to_the_service_count(void **state)
{
    struct world *world = arm(state, POLICY("service: orders, silence: 0", "NETWORK", ANY_ERROR));
    static const char *const protocols[] = {"redis", "postgresql", "http1", "http2", "grpc"};

    world_offer(world, "stock", world_call("/", 500, 1));
    for (size_t index = 0; index < ARRAY_LENGTH(protocols); index++) {
        world_offer(world, "orders", (struct call){.protocol = protocols[index], .answered = true, .error = true});
        world_pass(world, 1);
        assert_int_equal(world->task_count, index < 2 ? 0 : index - 1);
    }
}

static void a_list_matches_whole_paths_and_narrows_the_samples(void **state)
{
    struct world *world = arm(state, POLICY(ORDERS, "NETWORK",
                                            "HTTP_AVG_RESPONSE_TIME, threshold: 200, period: 1, count: 1, "
                                            "uriList: [/a.b, '/orders/{id}']"));
    static const char *const others[] = {"/aXb", "/a.b/c", "/x/a.b", "/orders/1/items", "/?/a.b"};

    for (size_t index = 0; index < ARRAY_LENGTH(others); index++)
        world_offer(world, "orders", world_call(others[index], 200, 9000));
    world_offer(world, "orders", world_call("/a.b?x=1", 200, 100));
    world_offer(world, "orders", world_call("http://shop/orders/17", 200, 300));
    world_pass(world, 1);
    assert_float_equal(world->tasks[0].firing.value, 200, 0);
    assert_string_equal(world->tasks[0].samplings,
                        "[{\"name\":\"HTTP_AVG_RESPONSE_TIME\",\"uri_pattern\":\"^(?:/a\\\\.b|/orders/[^/]+)$\","
                        "\"when_5xx\":true,\"min_duration\":200}]");
}

static void the_process_furthest_over_is_profiled(void **state)
{
    struct world *world = arm(state, POLICY(ORDERS, "ON_CPU", "PROCESS_CPU, threshold: 50, period: 3, count: 3"));

    world_pass(world, 2);
    assert_shows(world, "\"applied\":false,\"reason\":\"no process of this name");
    world_spawn(world, "stock")->cpu_percent = 300;
    struct world_process *workers[] = {world_spawn(world, "orders"), world_spawn(world, "orders")};
    for (size_t index = 0; index < 2; index++) {
        workers[index]->on_map = false;
        workers[index]->cpu_percent = 49;
        workers[index]->process.cpu_ns = 1000 * SECOND_NS;
    }
    world_pass(world, 9);
    assert_int_equal(world->task_count, 0);
    assert_shows(world, "\"applied\":true,\"reason\":null,\"processes\":[{\"pid\":102,\"name\":\"orders\",\"service\":"
                        "\"orders\"},{\"pid\":103");
    workers[0]->cpu_percent = 50;
    workers[1]->cpu_percent = 170;
    world_pass(world, 3);
    assert_int_equal(world->task_count, 1);
    assert_int_equal(world->tasks[0].firing.pid, 103);
    assert_int_equal(world->tasks[0].firing.threshold, 50);
    assert_float_equal(world->tasks[0].firing.value, 170, 0);
}

static void a_restarted_process_starts_from_nothing(void **state)
{
    struct world *world =
        arm(state, POLICY(ORDERS, "OFF_CPU", "PROCESS_THREAD_COUNT, threshold: 30, period: 9, count: 3"));
    struct world_process *orders = world_spawn(world, "orders");

    orders->process.threads = 30;
    world_pass(world, 2);
    orders->process.birth++;
    world_pass(world, 2);
    assert_int_equal(world->task_count, 0);
    world_pass(world, 1);
    assert_int_equal(world->task_count, 1);
    assert_int_equal(world->tasks[0].firing.pid_birth, orders->process.birth);
}

static void memory_fires_a_heap_profile_of_the_process_that_grew(void **state)
{
    struct world *world = arm(state, POLICY(ORDERS, "HEAP", "PROCESS_MEMORY, threshold: 120, period: 5, count: 2"));

    world_spawn(world, "orders")->resident_bytes = 120 * MIB - 1;
    struct world_process *leaking = world_spawn(world, "orders");
    world_pass(world, 5);
    assert_int_equal(world->task_count, 0);
    leaking->resident_bytes = 130 * MIB;
    world_pass(world, 2);
    assert_int_equal(world->task_count, 1);
    assert_int_equal(world->tasks[0].firing.type, TASK_HEAP);
    assert_int_equal(world->tasks[0].firing.pid, leaking->process.pid);
    assert_float_equal(world->tasks[0].firing.value, 130, 0);
}

static void load_fires_once_for_all_of_a_running_service(void **state)
{
    struct world *world = arm(state, POLICY(ORDERS, "ON_CPU", "SYSTEM_LOAD, threshold: 4, period: 5, count: 2"));

    world->load = 4.5;
    world_pass(world, 5);
    world_spawn(world, "orders");
    world_spawn(world, "orders");
    world_pass(world, 1);
    assert_int_equal(world->task_count, 0);
    world_pass(world, 5);
    assert_int_equal(world->task_count, 1);
    assert_int_equal(world->tasks[0].firing.pid, 0);
}

static void a_star_evaluates_each_service_of_the_map_on_its_own(void **state)
{
    struct world *world = arm(state, POLICY(ANY, "NETWORK", "HTTP_ERROR_RATE, threshold: 50, period: 9, count: 2"));

    world_spawn(world, "orders");
    world_spawn(world, "stock");
    for (int second = 0; second < 6; second++) {
        world_offer(world, "outsider", world_call("/", 500, 1));
        world_offer(world, "stock", world_call("/", second < 3 ? 200 : 500, 1));
        play(world, "x");
    }
    assert_int_equal(world->task_count, 2);
    assert_string_equal(world->tasks[0].service, "orders");
    assert_string_equal(world->tasks[1].service, "stock");
    assert_int_equal(world->tasks[1].second, 5);
}

static void a_refused_start_is_counted_and_tried_again(void **state)
{
    struct world *world = arm(state, POLICY(ORDERS, "NETWORK", ANY_ERROR));

    world->refuses_tasks = true;
    play(world, "x......");
    assert_shows(world, "\"silenced_until\":null,\"skipped\":2,\"skip_reason\":\"too many tasks\"");
    world->refuses_tasks = false;
    play(world, "....");
    assert_int_equal(world->task_count, 1);
    assert_int_equal(policies_totals(world->policies).skipped, 2);
}

static void silence_and_counts_survive_a_restart_and_a_new_version(void **state)
{
    const char *text = POLICY(ANY, "ON_CPU", "PROCESS_THREAD_COUNT, threshold: 1, period: 1, count: 1");
    struct world *world = arm(state, text);

    world_spawn(world, "not \xff UTF-8");
    world_spawn(world, "off the map")->on_map = false;
    world_pass(world, 2);
    world_restart(world);
    world_pass(world, 2);
    arm(state, text);
    world_pass(world, 7);
    assert_int_equal(world->task_count, 1);
    assert_shows(world, "\"fired\":1,\"last_fired\":\"2023-11-14T22:13:21.000Z\"");
    world_pass(world, 1);
    assert_int_equal(world->task_count, 2);
    assert_shows(world, "\"silenced_until\":\"2023-11-14T22:13:42.000Z\"");
}

static void a_new_version_or_a_deletion_drops_the_matches(void **state)
{
    const char *text = POLICY(ORDERS, "NETWORK", "HTTP_ERROR_RATE, threshold: 1, period: 9, count: 2");
    struct world *world = arm(state, text);
    struct error error;

    play(world, "x");
    arm(state, text);
    play(world, "x");
    world_offer(world, "orders", world_call("/", 500, 1));
    assert_int_equal(policies_delete(world->policies, "orders", &error), ANSWER_DONE);
    assert_int_equal(policies_delete(world->policies, "orders", &error), ANSWER_UNKNOWN);
    play(world, "xx");
    assert_int_equal(world->task_count, 0);
    assert_null(world->record);
}

static void a_file_that_is_no_longer_given_is_forgotten(void **state)
{
    struct world *world = *state;
    struct error error;

    world_put(world, POLICY(ORDERS, "NETWORK", ANY_ERROR), POLICY_FROM_FILE);
    world_restart(world);
    assert_true(policies_start(world->policies, &error));
    assert_string_equal(world_json(world), "{\"policies\":[]}");
    assert_null(world->record);
}

static void what_cannot_be_stored_is_refused_unless_a_file_holds_it(void **state)
{
    struct world *world = *state;

    world->refuses_records = true;
    assert_int_equal(world_put(world, "policy: []", POLICY_FROM_API), ANSWER_FAILED);
    assert_int_equal(policies_totals(world->policies).count, 0);
    assert_int_equal(world_put(world, "policy: []", POLICY_FROM_FILE), ANSWER_DONE);
}

static void a_late_evaluation_and_a_split_second_lose_nothing(void **state)
{
    struct world *world = arm(state, POLICY(ORDERS, "NETWORK", "HTTP_ERROR_RATE, threshold: 60, period: 1, count: 1"));

    world_pass(world, 1);
    world_offer(world, "orders", world_call("/", 500, 1));
    policies_add_step(world->policies, &(struct snapshot){.end_ns = world->second * SECOND_NS + 5}, &world->counters);
    play(world, "o");
    assert_int_equal(world->task_count, 0);
    world_offer(world, "orders", world_call("/", 500, 1));
    world_step(world);
    world_step(world);
    world_pass(world, 1);
    assert_int_equal(world->task_count, 1);
}

static void setting_the_clock_back_does_not_stretch_a_silence(void **state)
{
    struct world *world = arm(state, POLICY(ORDERS, "NETWORK", ANY_ERROR));

    play(world, "x");
    world->second -= 3600;
    play(world, "xxxxxxxxx");
    assert_int_equal(world->task_count, 1);
    play(world, "xxx");
    assert_int_equal(world->task_count, 2);
}

static void policies_and_their_windows_are_capped(void **state)
{
    struct world *world = *state;
    char text[256];

    for (int index = 0; index <= POLICIES_MAX_COUNT; index++) {
        snprintf(text, sizeof text,
                 POLICY("service: s%d", "ON_CPU", "PROCESS_THREAD_COUNT, threshold: 1, period: 99, count: 99"), index);
        assert_int_equal(world_put(world, text, POLICY_FROM_API),
                         index < POLICIES_MAX_COUNT ? ANSWER_DONE : ANSWER_CONFLICT);
    }
    arm(state, "{service: s7, policy: []}");
    for (int index = 0; index < 1000; index++)
        world_spawn(world, "s1");
    for (int round = 0; round < 9; round++) {
        for (size_t index = 0; index < world->process_count; index++)
            world->processes[index].process.birth++;
        world_pass(world, 1);
    }
    assert_int_equal(unmeasured(world), 9000 - POLICIES_MAX_WINDOWS);
}

static void processes_and_silences_are_capped(void **state)
{
    struct world *world = arm(state, POLICY(ANY, "ON_CPU", "PROCESS_THREAD_COUNT, threshold: 1, period: 1, count: 1"));
    char name[16];

    for (int index = 0; index <= POLICIES_MAX_PROCESSES; index++) {
        snprintf(name, sizeof name, "s%d", index);
        world_spawn(world, name);
    }
    world_pass(world, 1);
    assert_int_equal(world->task_count, POLICIES_MAX_PROCESSES);
    assert_int_equal(unmeasured(world), 1);
    world_restart(world);
    world->processes[0].ended = true;
    world_pass(world, 1);
    assert_int_equal(world->task_count, POLICIES_MAX_SILENCES);
    assert_shows(world, "\"skipped\":1,\"skip_reason\":\"1024 of");
}

static void services_in_a_second_and_waiting_sums_are_capped(void **state)
{
    struct world *world = arm(state, POLICY(ANY, "NETWORK", ANY_ERROR));
    char name[16];

    for (int second = 0; second < 5; second++) {
        for (int index = 0; index <= REQUESTS_MAX_SERVICES; index++) {
            snprintf(name, sizeof name, "s%d", index);
            world_offer(world, name, world_call("/", 200, 1));
        }
        world_step(world);
    }
    assert_int_equal(unmeasured(world), 5 * (REQUESTS_MAX_SERVICES + 1) - REQUESTS_MAX_WAITING);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, world_create, world_destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(it_takes_count_of_the_last_period_seconds),
        TEST(a_window_agrees_with_counting_afresh),
        TEST(old_errors_never_fire_twice),
        TEST(an_unanswered_request_is_an_error_and_has_no_response_time),
        TEST(aborted_and_abandoned_calls_are_errors),
        TEST(only_http_requests_to_the_service_count),
        TEST(a_list_matches_whole_paths_and_narrows_the_samples),
        TEST(the_process_furthest_over_is_profiled),
        TEST(a_restarted_process_starts_from_nothing),
        TEST(load_fires_once_for_all_of_a_running_service),
        TEST(memory_fires_a_heap_profile_of_the_process_that_grew),
        TEST(a_star_evaluates_each_service_of_the_map_on_its_own),
        TEST(a_refused_start_is_counted_and_tried_again),
        TEST(silence_and_counts_survive_a_restart_and_a_new_version),
        TEST(a_new_version_or_a_deletion_drops_the_matches),
        TEST(a_file_that_is_no_longer_given_is_forgotten),
        TEST(what_cannot_be_stored_is_refused_unless_a_file_holds_it),
        TEST(a_late_evaluation_and_a_split_second_lose_nothing),
        TEST(setting_the_clock_back_does_not_stretch_a_silence),
        TEST(policies_and_their_windows_are_capped),
        TEST(processes_and_silences_are_capped),
        TEST(services_in_a_second_and_waiting_sums_are_capped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
