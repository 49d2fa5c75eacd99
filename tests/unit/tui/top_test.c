#include <stdio.h>

#include "support/unit.h"
#include "talkmap/time.h"
#include "tui/sample_cache.h"
#include "tui/timeline.h"

#define START_NS (1000 * SECOND_NS)

static void offer(struct sample_cache *cache, unsigned endpoint, bool error, uint64_t time_ns, struct slice body)
{
    char name[32];
    struct conversation conversation = {0};
    struct call_site site = {.conversation = &conversation,
                             .edge_id = "edge",
                             .source_name = "web",
                             .target_name = "api",
                             .source_service = "web",
                             .target_service = "api"};
    struct sample_message response = {.body = body, .text = true};

    snprintf(name, sizeof name, "GET /%u", endpoint);
    struct call call = {.answered = true, .error = error, .end_ns = time_ns, .endpoint = slice_of(name)};
    if (sample_cache_want(cache, site.edge_id, &call))
        sample_cache_add(cache, &call,
                         &(struct sample){.site = &site, .protocol = "http1", .answered = true, .response = &response});
}

static size_t count_kind(const struct sample_cache *cache, enum sample_kind kind)
{
    struct view_data *data = sample_cache_share(cache);
    size_t count = 0;

    for (size_t index = 0; index < data->sample_count; index++)
        count += data->samples[index]->kind == kind;
    view_data_destroy(data);
    return count;
}

static void a_flood_of_endpoints_leaves_a_rare_failure(void **state)
{
    struct counters counters = {0};
    struct sample_cache *cache =
        sample_cache_create(&(struct sample_cache_options){.counters = &counters, .thinned = true});

    offer(cache, 0, true, START_NS, SLICE("rare"));
    for (unsigned endpoint = 0; endpoint < SAMPLE_CACHE_MAX_SAMPLES + 9; endpoint++)
        offer(cache, endpoint, false, START_NS, SLICE("ok"));
    assert_int_equal(count_kind(cache, SAMPLE_FAILING), 1);
    assert_int_equal(count_kind(cache, SAMPLE_ORDINARY), SAMPLE_CACHE_MAX_SAMPLES - 1);
    assert_int_equal(counters_limit(&counters, "top_samples"), 10);
    sample_cache_destroy(cache);
}

static void large_samples_keep_to_the_byte_cap(void **state)
{
    static char body[MIB];
    struct counters counters = {0};
    struct sample_cache *cache = sample_cache_create(&(struct sample_cache_options){.counters = &counters});

    memset(body, 'x', sizeof body);
    for (unsigned endpoint = 0; endpoint < SAMPLE_CACHE_MAX_BYTES / MIB; endpoint++)
        offer(cache, endpoint, true, START_NS, (struct slice){body, sizeof body});
    assert_int_equal(count_kind(cache, SAMPLE_FAILING), SAMPLE_CACHE_MAX_BYTES / MIB - 1);
    assert_int_equal(counters_limit(&counters, "top_samples"), 1);
    sample_cache_destroy(cache);
}

static void new_endpoints_are_rate_limited(void **state)
{
    struct counters counters = {0};
    struct sample_cache *cache =
        sample_cache_create(&(struct sample_cache_options){&counters, .thinned = true, .rate_limited = true});

    for (unsigned endpoint = 0; endpoint < SAMPLE_CACHE_PER_SECOND + 5; endpoint++)
        offer(cache, endpoint, false, START_NS, SLICE("ok"));
    for (unsigned round = 0; round < 100; round++)
        offer(cache, 0, true, START_NS, SLICE("bad"));
    offer(cache, 9999, false, START_NS + SECOND_NS, SLICE("ok"));
    assert_int_equal(count_kind(cache, SAMPLE_ORDINARY), SAMPLE_CACHE_PER_SECOND + 1);
    assert_int_equal(count_kind(cache, SAMPLE_FAILING), SAMPLE_CACHE_DEPTH);
    assert_int_equal(counters_limit(&counters, "top_sample_rate"), 5);
    sample_cache_destroy(cache);
}

/* `edge` may be NULL. */
static void add_step(struct timeline *timeline, struct snapshot_edge *edge, uint64_t now_ns)
{
    struct snapshot *step = snapshot_create(0);

    step->start_ns = timeline->end_ns;
    step->end_ns = timeline_due_ns(timeline);
    step->backend = "file";
    step->edges = edge;
    step->edge_count = edge != NULL;
    timeline_add(timeline, step, now_ns);
}

static void a_live_timeline_keeps_the_last_minute_within_its_cap(void **state)
{
    struct snapshot_edge large = {.endpoint_count = TIMELINE_MAX_ROWS / 2};
    struct counters counters = {0};
    struct timeline timeline;

    timeline_init(&timeline, true, START_NS, &counters);
    for (unsigned second = 1; second <= 100; second++)
        add_step(&timeline, NULL, START_NS + second * SECOND_NS + 7);
    assert_int_equal(timeline.count, VIEW_DATA_MAX_STEPS);
    assert_int_equal(timeline.start_ns, START_NS + 40 * SECOND_NS);
    assert_int_equal(counters.limit_count, 0);
    add_step(&timeline, &large, START_NS + 101 * SECOND_NS);
    add_step(&timeline, &large, START_NS + 102 * SECOND_NS);
    assert_int_equal(timeline.start_ns, START_NS + 101 * SECOND_NS);
    assert_true(counters_limit(&counters, "top_window") > 0);
    timeline_destroy(&timeline);
}

static void a_file_timeline_covers_any_length(void **state)
{
    struct counters counters = {0};
    struct timeline timeline;

    timeline_init(&timeline, false, START_NS, &counters);
    while (timeline.end_ns < START_NS + 86400 * SECOND_NS) {
        add_step(&timeline, NULL, timeline_due_ns(&timeline));
        assert_in_range(timeline.count, 1, VIEW_DATA_MAX_STEPS);
    }
    assert_int_equal(timeline.steps[0]->snapshot->start_ns, START_NS);
    assert_int_equal(timeline.steps[timeline.count - 1]->snapshot->end_ns, timeline.end_ns);
    assert_true(timeline.count >= VIEW_DATA_MAX_STEPS / 2);
    timeline_destroy(&timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_endpoints_leaves_a_rare_failure),
        cmocka_unit_test(large_samples_keep_to_the_byte_cap),
        cmocka_unit_test(new_endpoints_are_rate_limited),
        cmocka_unit_test(a_live_timeline_keeps_the_last_minute_within_its_cap),
        cmocka_unit_test(a_file_timeline_covers_any_length),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
