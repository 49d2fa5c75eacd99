#include <stdio.h>

#include "support/unit.h"
#include "talkmap/time.h"
#include "tui/shelves.h"
#include "tui/timeline.h"

#define START_NS (1000 * SECOND_NS)

static void offer(struct shelves *shelves, unsigned endpoint, bool error, uint64_t time_ns, struct slice body)
{
    char name[32];
    struct conversation conversation = {0};
    struct call_site site = {
        .conversation = &conversation, .edge_id = "edge", .source_name = "web", .target_name = "api"};
    struct sample_message response = {.body = body, .text = true};

    snprintf(name, sizeof name, "GET /%u", endpoint);
    struct call call = {.answered = true, .error = error, .end_ns = time_ns, .endpoint = slice_of(name)};
    if (shelves_want(shelves, site.edge_id, &call))
        shelves_add(shelves, &call,
                    &(struct sample){.site = &site, .protocol = "http1", .answered = true, .response = &response});
}

static size_t count_kind(const struct shelves *shelves, enum sample_kind kind)
{
    struct reading *reading = shelves_share(shelves);
    size_t count = 0;

    for (size_t index = 0; index < reading->sample_count; index++)
        count += reading->samples[index]->kind == kind;
    reading_destroy(reading);
    return count;
}

static void a_flood_of_endpoints_leaves_a_rare_failure(void **state)
{
    struct counters counters = {0};
    struct shelves *shelves = shelves_create(&(struct shelves_options){.counters = &counters, .paced = true});

    offer(shelves, 0, true, START_NS, SLICE("rare"));
    for (unsigned endpoint = 0; endpoint < SHELVES_MAX_SAMPLES + 9; endpoint++)
        offer(shelves, endpoint, false, START_NS, SLICE("ok"));
    assert_int_equal(count_kind(shelves, SAMPLE_FAILING), 1);
    assert_int_equal(count_kind(shelves, SAMPLE_ORDINARY), SHELVES_MAX_SAMPLES - 1);
    assert_int_equal(counters_limit(&counters, "top_samples"), 10);
    shelves_destroy(shelves);
}

static void large_samples_keep_to_the_byte_cap(void **state)
{
    static char body[MIB];
    struct counters counters = {0};
    struct shelves *shelves = shelves_create(&(struct shelves_options){.counters = &counters});

    memset(body, 'x', sizeof body);
    for (unsigned endpoint = 0; endpoint < SHELVES_MAX_BYTES / MIB; endpoint++)
        offer(shelves, endpoint, true, START_NS, (struct slice){body, sizeof body});
    assert_int_equal(count_kind(shelves, SAMPLE_FAILING), SHELVES_MAX_BYTES / MIB - 1);
    assert_int_equal(counters_limit(&counters, "top_samples"), 1);
    shelves_destroy(shelves);
}

static void new_endpoints_are_rationed_by_the_second(void **state)
{
    struct counters counters = {0};
    struct shelves *shelves = shelves_create(&(struct shelves_options){&counters, .paced = true, .rationed = true});

    for (unsigned endpoint = 0; endpoint < SHELVES_PER_SECOND + 5; endpoint++)
        offer(shelves, endpoint, false, START_NS, SLICE("ok"));
    for (unsigned round = 0; round < 100; round++)
        offer(shelves, 0, true, START_NS, SLICE("bad"));
    offer(shelves, 9999, false, START_NS + SECOND_NS, SLICE("ok"));
    assert_int_equal(count_kind(shelves, SAMPLE_ORDINARY), SHELVES_PER_SECOND + 1);
    assert_int_equal(count_kind(shelves, SAMPLE_FAILING), SHELVES_DEPTH);
    assert_int_equal(counters_limit(&counters, "top_sample_rate"), 5);
    shelves_destroy(shelves);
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
    assert_int_equal(timeline.count, READING_MAX_STEPS);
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
        assert_in_range(timeline.count, 1, READING_MAX_STEPS);
    }
    assert_int_equal(timeline.steps[0]->snapshot->start_ns, START_NS);
    assert_int_equal(timeline.steps[timeline.count - 1]->snapshot->end_ns, timeline.end_ns);
    assert_true(timeline.count >= READING_MAX_STEPS / 2);
    timeline_destroy(&timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_endpoints_leaves_a_rare_failure),
        cmocka_unit_test(large_samples_keep_to_the_byte_cap),
        cmocka_unit_test(new_endpoints_are_rationed_by_the_second),
        cmocka_unit_test(a_live_timeline_keeps_the_last_minute_within_its_cap),
        cmocka_unit_test(a_file_timeline_covers_any_length),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
