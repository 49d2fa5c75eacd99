#include <stdio.h>

#include "base/histogram.h"
#include "graph/merge.h"
#include "graph/model.h"
#include "graph/patterns.h"
#include "support/scene.h"
#include "support/unit.h"

/* `format` has one or two `%s`, for a word of three syllables that `number` selects. */
static void call_path(struct scene *scene, const char *format, unsigned number, const char *status, unsigned count)
{
    static const char *const SYLLABLES[] = {"ba", "ke", "li", "mo", "nu", "pa", "re", "si", "to", "vu", "wa", "ze"};
    char word[16];
    char name[100];

    snprintf(word, sizeof word, "%s%s%s", SYLLABLES[number / 144 % 12], SYLLABLES[number / 12 % 12],
             SYLLABLES[number % 12]);
    snprintf(name, sizeof name, format, word, word); /* NOLINT(clang-diagnostic-format-nonliteral) */
    scene_add_calls(scene, scene_between(NULL, NULL, 80), scene_call(name, status, 1000000 + 1000 * number), count);
}

static void call_paths(struct scene *scene, const char *format, unsigned values, const char *status, unsigned count)
{
    for (unsigned number = 0; number < values; number++)
        call_path(scene, format, number, status, count);
}

static const struct snapshot_endpoint *expect(const struct snapshot *snapshot, const char *name, uint64_t calls,
                                              uint64_t errors)
{
    for (size_t index = 0; index < snapshot->edges->endpoint_count; index++) {
        const struct snapshot_endpoint *endpoint = &snapshot->edges->endpoints[index];
        if (slice_equals(endpoint->name, slice_of(name))) {
            assert_int_equal(endpoint->calls, calls);
            assert_int_equal(endpoint->errors, errors);
            return endpoint;
        }
    }
    fail_msg("no endpoint %s", name);
    return NULL;
}

static void slugs_and_user_names_fold_with_their_figures(void **state)
{
    struct scene *scene = *state;

    call_path(scene, "GET /api/status", 0, "200", 1);
    call_path(scene, "GET /articles/search", 0, "200", 5);
    for (unsigned number = 0; number < 1500; number++) {
        call_path(scene, "GET /articles/how-to-%s", number, "200", 1);
        call_path(scene, "GET /@%s/lists", number, number % 10 ? "200" : "500", 1);
        call_path(scene, "GET /repos/%s/tree/%s", number, "200", 1);
    }
    const struct snapshot *snapshot = scene_snapshot(scene);
    const struct snapshot_endpoint *articles = expect(snapshot, "GET /articles/{name}", 1500, 0);
    assert_in_range(latency_percentile_ns(&articles->latency, 50), 1720000, 1780000);
    assert_int_equal(articles->latency.max_ns, 2499000);
    expect(snapshot, "GET /{name}/lists", 1500, 150);
    expect(snapshot, "GET /repos/{name}/tree/{name}", 1500, 0);
    expect(snapshot, "GET /articles/search", 5, 0);
    expect(snapshot, "GET /api/status", 1, 0);
    assert_int_equal(snapshot->edges->endpoint_count, 5);
    assert_int_equal(scene->counters.limit_count, 0);
    assert_in_range(scene->graph->arena_used, 1, 100 * KIB);
    assert_in_range(scene->graph->slab.used, 1, 300);
}

static void a_large_api_keeps_its_words(void **state)
{
    struct scene *scene = *state;

    call_paths(scene, "GET /api/%s", 120, "200", 3);
    call_paths(scene, "POST /api/%s", 80, "200", 1);
    assert_int_equal(scene_snapshot(scene)->edges->endpoint_count, 200);

    scene_restart(scene, false);
    for (unsigned number = 0; number < 180; number++) {
        char format[32];
        snprintf(format, sizeof format, "GET /resource%c/%%s", 'a' + number / 9);
        call_path(scene, format, number, "200", 1);
    }
    assert_int_equal(scene_snapshot(scene)->edges->endpoint_count, 180);
}

static void other_protocols_have_no_paths(void **state)
{
    call_paths(*state, "/shop.Cart/%s", 150, "200", 1);
    assert_int_equal(scene_snapshot(*state)->edges->endpoint_count, 150);
}

static void a_failing_route_stands_out_among_user_names(void **state)
{
    struct scene *scene = *state;

    call_paths(scene, "GET /%s", 300, "200", 1);
    call_path(scene, "GET /checkout", 0, "500", 1);
    call_paths(scene, "GET /%s", 300, "200", 1);
    expect(scene_snapshot(scene), "GET /checkout", 1, 1);

    scene_restart(scene, false);
    call_paths(scene, "GET /%s", 300, "500", 1);
    expect(scene_snapshot(scene), "GET /{name}", 300, 300);
}

static void a_failing_endpoint_takes_a_healthy_ones_place(void **state)
{
    struct scene *scene = *state;

    call_paths(scene, "SELECT %s", 1000, "200", 2);
    call_path(scene, "INSERT orders", 0, "500", 1);
    call_paths(scene, "UPDATE %s", 1000, "200", 2);
    const struct snapshot *snapshot = scene_snapshot(scene);
    expect(snapshot, "INSERT orders", 1, 1);
    expect(snapshot, "SELECT bababa", 2, 0);
    expect(snapshot, "other", 4000 - 2 * 199, 0);
    assert_int_equal(counters_limit(&scene->counters, "endpoints"), 4000 - 2 * 199);
}

static void failing_endpoints_have_a_reserve(void **state)
{
    struct scene *scene = *state;
    struct conversation first = scene_between(NULL, NULL, 80);

    for (unsigned index = 0; index < GRAPH_MAX_ENDPOINTS; index++) {
        char name[16];
        snprintf(name, sizeof name, "%u", index);
        scene_add_calls(scene, scene_between(NULL, NULL, 81 + index / 100), scene_call(name, "200", 1000), 1);
    }
    scene_add_calls(scene, first, scene_call("GET /", "200", 1000), 1);
    scene_add_calls(scene, first, scene_call("POST /checkout", "500", 1000), 1);
    const struct snapshot *snapshot = scene_snapshot(scene);
    while (snapshot->edges->port != 80)
        scene->snapshot->edges++;
    expect(snapshot, "POST /checkout", 1, 1);
    expect(snapshot, "other", 1, 0);
}

static void slow_traffic_folds_as_windows_are_added(void **state)
{
    struct scene *scene = *state;
    struct merge *merge = merge_create();

    for (unsigned number = 0; number < 300; number++) {
        call_path(scene, "GET /users/%s", number, "200", 1);
        assert_true(merge_add(merge, scene_snapshot(scene)));
        graph_reset(scene->graph);
        if (number == 120)
            snapshot_destroy(merge_snapshot(merge));
    }
    struct snapshot *sum = merge_snapshot(merge);
    expect(sum, "GET /users/{name}", 300, 0);
    snapshot_destroy(sum);
    merge_destroy(merge);
}

static void a_pattern_covers_its_paths(void **state)
{
    assert_true(pattern_covers(SLICE("GET /{name}/lists"), SLICE("GET /@ada/lists")));
    assert_false(pattern_covers(SLICE("GET /{name}/lists"), SLICE("PUT /@ada/lists")));
    assert_false(pattern_covers(SLICE("GET /{name}"), SLICE("GET /@ada/lists")));
    assert_false(pattern_covers(SLICE("SELECT a"), SLICE("SELECT b")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(slugs_and_user_names_fold_with_their_figures),
        SCENE_TEST(a_large_api_keeps_its_words),
        SCENE_TEST(other_protocols_have_no_paths),
        SCENE_TEST(a_failing_route_stands_out_among_user_names),
        SCENE_TEST(a_failing_endpoint_takes_a_healthy_ones_place),
        SCENE_TEST(failing_endpoints_have_a_reserve),
        SCENE_TEST(slow_traffic_folds_as_windows_are_added),
        cmocka_unit_test(a_pattern_covers_its_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
