#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "support/profiles.h"
#include "talkmap/time.h"

static void equal_stacks_add_up_within_a_process(void **state)
{
    struct profile *profile = profile_create(PROFILE_ON_CPU);
    struct profile_frame frames[PROFILE_MAX_DEPTH];

    profiles_add(profile, 7, "app main work", 2, 20);
    profiles_add(profile, 7, "app main work", 3, 30);
    profiles_add(profile, 8, "app main work", 1, 10);
    profiles_add(profile, 7, "app main !work", 1, 10);
    assert_int_equal(profile_stack_count(profile), 3);
    assert_int_equal(profile_total_count(profile), 7);
    struct profile_stack stack = profile_stack_at(profile, 0, frames);
    assert_true(stack.pid == 7 && stack.depth == 2 && stack.values[PROFILE_COUNT] == 5 &&
                stack.values[PROFILE_AMOUNT] == 50 * MILLISECOND_NS);
    assert_slice(stack.process, "app");
    assert_slice(stack.frames[1].name, "work");
    profile_destroy(profile);
}

static void a_deep_stack_loses_its_root_and_a_long_name_its_end(void **state)
{
    static const char name[2 * PROFILE_MAX_NAME] = "leaf";
    struct profile *profile = profile_create(PROFILE_ON_CPU);
    struct profile_frame frames[PROFILE_MAX_DEPTH + 1] = {{.name = SLICE("root")}};

    frames[PROFILE_MAX_DEPTH].name = (struct slice){name, sizeof name};
    profile_add(profile, &(struct profile_stack){.frames = frames, .depth = ARRAY_LENGTH(frames), .values = {4}});
    assert_int_equal(profile_stack_at(profile, 0, frames).depth, PROFILE_MAX_DEPTH);
    assert_int_equal(frames[0].name.length, 0);
    assert_int_equal(frames[PROFILE_MAX_DEPTH - 1].name.length, PROFILE_MAX_NAME);
    assert_int_equal(profile_facts(profile)->cut, 4);
    profile_destroy(profile);
}

/* Returns the version that it was stored in. */
static int assert_round_trip(const struct profile *profile)
{
    struct error error;
    size_t length = 0;
    char *bytes = profile_encode(profile, &length);
    struct profile *copy = profile_decode((struct slice){bytes, length}, &error);

    assert_non_null(copy);
    char *before = profiles_write("json", &(struct profile_view){.profile = profile}, NULL);
    char *after = profiles_write("json", &(struct profile_view){.profile = copy}, NULL);
    assert_true(!strcmp(before, after));
    free(before);
    assert_memory_equal(profile_event(copy), profile_event(profile), sizeof(struct profile_event));
    int version = (unsigned char)bytes[4];
    free(after);
    free(bytes);
    profile_destroy(copy);
    return version;
}

static void past_the_cap_weight_goes_to_other_and_still_round_trips(void **state)
{
    const uint32_t added = 150000;
    struct profile *profile = profile_create(PROFILE_ON_CPU);
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    uint64_t others = 0;
    char text[64];

    for (uint32_t index = 0; index < added; index++) {
        snprintf(text, sizeof text, "app main function_%u", index);
        profiles_add(profile, 1 + index, text, 1, 1);
    }
    struct profile_stack stack = {0};
    for (size_t index = 0; index < profile_stack_count(profile); index++) {
        stack = profile_stack_at(profile, index, frames);
        others += slice_equals(frames[0].name, SLICE("[other]")) ? stack.values[PROFILE_COUNT] : 0;
    }
    assert_slice(stack.process, "[other]"); /* there were too many processes for each to have its own */
    assert_in_range(others, 1, added - 50000);
    assert_int_equal(profile_facts(profile)->cut, others);
    assert_int_equal(profile_total_count(profile), added);
    assert_round_trip(profile);
    profile_destroy(profile);
}

static void merging_widens_the_window_and_can_choose_a_process(void **state)
{
    struct profile *shop = profiles_make_shop(PROFILE_ON_CPU);
    struct profile *merged = profile_create(PROFILE_ON_CPU);
    const struct profile_facts *facts = profile_facts(merged);
    uint64_t start_ns = profile_facts(shop)->start_ns;

    profile_merge(merged, shop, 0);
    profile_facts(shop)->start_ns += 60 * SECOND_NS;
    profile_facts(shop)->end_ns += 60 * SECOND_NS;
    profile_merge(merged, shop, 8);
    assert_int_equal(profile_stack_count(merged), profile_stack_count(shop));
    assert_int_equal(profile_total_count(merged), 110);
    assert_true(facts->start_ns == start_ns && facts->end_ns == start_ns + 62 * SECOND_NS);
    assert_true(facts->frequency == 100 && facts->lost == 6 && facts->cut == 2);
    assert_string_equal(facts->notes, "pid 9 was left out\n");
    profile_facts(shop)->frequency = 49;
    profile_merge(merged, shop, 0);
    assert_int_equal(facts->frequency, 0);
    profile_destroy(merged);
    profile_destroy(shop);
}

static void full_notes_take_no_more(void **state)
{
    struct profile *profile = profile_create(PROFILE_ON_CPU);
    char text[32];

    for (unsigned index = 0; index < 500; index++) {
        snprintf(text, sizeof text, "note %04u", index);
        profile_note(profile, slice_of(text));
    }
    assert_int_equal(strlen(profile_facts(profile)->notes), (PROFILE_NOTES_SIZE - 1) / 10 * 10);
    assert_round_trip(profile);
    profile_destroy(profile);
}

static void damaged_bytes_never_give_another_profile(void **state)
{
    struct profile *shop = profiles_make_shop(PROFILE_OFF_CPU);
    struct error error;
    size_t length = 0;
    char *bytes = profile_encode(shop, &length);

    assert_round_trip(shop);
    for (size_t at = 0; at < length; at++) {
        assert_null(profile_decode((struct slice){bytes, at}, &error));
        bytes[at] ^= 0x01;
        struct profile *copy = profile_decode((struct slice){bytes, length}, &error);
        assert_true(!copy || profile_total_count(copy) == profile_total_count(shop));
        profile_destroy(copy);
        bytes[at] ^= 0x01;
    }
    bytes[4] = 3;
    assert_null(profile_decode((struct slice){bytes, length}, &error));
    assert_non_null(strstr(error.text, "version 3"));
    free(bytes);
    profile_destroy(shop);
}

/* Histories hold these bytes, so every later talkmap must read them. */
static void version_1_stays_readable(void **state)
{
    /* The zstd frame has one raw block and no checksum. */
    const struct slice bytes = SLICE("TMPF\x01\x28\xb5\x2f\xfd\x20\x18\xc1\x00\x00"
                                     "\x01\x00\x05\x06\x02\x03\x00"
                                     "\x01\x01r\x01m\x01"
                                     "\x01\x07\x01p\x81\x01\xe8\x07\x02\x00\x00");
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    struct error error;
    struct profile *profile = profile_decode(bytes, &error);

    assert_non_null(profile);
    const struct profile_facts *facts = profile_facts(profile);
    assert_string_equal(profile_event(profile)->name, "OFF_CPU");
    assert_true(facts->end_ns == 6 && facts->lost == 2 && facts->cut == 3);
    struct profile_stack stack = profile_stack_at(profile, 0, frames);
    assert_true(stack.pid == 7 && stack.values[PROFILE_COUNT] == 129 && stack.values[PROFILE_AMOUNT] == 1000 &&
                stack.depth == 2);
    assert_true(frames[1].kernel);
    assert_slice(frames[1].module, "m");
    profile_destroy(profile);
}

static void files_and_lines_tell_frames_apart_through_a_merge(void **state)
{
    struct profile *heap = profiles_make_heap(5);
    struct profile *merged = profile_create_for(profile_event(heap));
    struct profile_frame frames[PROFILE_MAX_DEPTH];

    profile_merge(merged, heap, 0);
    profile_merge(merged, heap, 0);
    assert_int_equal(profile_stack_count(merged), 3);
    assert_int_equal(profile_stack_at(merged, 1, frames).values[PROFILE_AMOUNT], 2000000);
    assert_slice(frames[0].file, "cache.py");
    assert_int_equal(frames[0].line, 40);
    profile_stack_at(merged, 2, frames);
    assert_false(frames[0].file.length || frames[0].line);
    profile_destroy(merged);
    profile_destroy(heap);
}

static void version_2_is_written_only_for_lines_or_another_event(void **state)
{
    const struct profile_frame frame = {.name = SLICE("run"), .line = 3};
    struct profile *shop = profiles_make_shop(PROFILE_OFF_CPU);
    struct profile *heap = profiles_make_heap(5);
    struct profile *counts =
        profile_create_for(&(struct profile_event){"N", "N", PROFILE_UNIT_COUNT, {{"n", PROFILE_UNIT_COUNT, "n"}}});

    memcpy(profile_facts(shop)->method, PROFILE_METHOD_PERF, sizeof PROFILE_METHOD_PERF);
    assert_int_equal(assert_round_trip(shop), 1);
    profile_add(shop, &(struct profile_stack){.frames = &frame, .depth = 1, .values = {1, 1}});
    assert_int_equal(assert_round_trip(shop), 2);
    assert_int_equal(assert_round_trip(heap), 2);
    profiles_add(counts, 7, "app wait", 3, 0);
    assert_int_equal(assert_round_trip(counts), 2);
    profile_destroy(shop);
    profile_destroy(heap);
    profile_destroy(counts);
}

static void version_2_stays_readable_and_its_event_is_checked(void **state)
{
    /* The zstd frame has one raw block and no checksum. The event begins at byte 14. */
    char bytes[] = "TMPF\x02\x28\xb5\x2f\xfd\x20\x28\x41\x01\x00"
                   "\x01H\x01h\x03\x01n\x01\x01o\x01s\x03\x01u"
                   "\x00\x05\x06\x02\x03\x00\x01w"
                   "\x01\x01r\x01m\x00\x01y\x0c"
                   "\x01\x07\x01p\x02\x40\x01\x00";
    /* A control character in the title, a default that no column has, a first column in bytes, an unknown unit. */
    static const char faults[][2] = {{17, 0x1b}, {18, 2}, {21, 3}, {26, 9}};
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    struct error error;
    struct profile *profile = profile_decode((struct slice){bytes, sizeof bytes - 1}, &error);

    assert_non_null(profile);
    assert_int_equal(profile_event(profile)->columns[PROFILE_AMOUNT].unit, PROFILE_UNIT_BYTES);
    assert_int_equal(profile_stack_at(profile, 0, frames).values[PROFILE_AMOUNT], 64);
    assert_string_equal(profile_facts(profile)->method, "w");
    assert_slice(frames[0].file, "y");
    assert_int_equal(frames[0].line, 12);
    profile_destroy(profile);
    for (size_t index = 0; index < ARRAY_LENGTH(faults); index++) {
        char damaged[sizeof bytes];
        memcpy(damaged, bytes, sizeof bytes);
        damaged[(size_t)faults[index][0]] = faults[index][1];
        assert_null(profile_decode((struct slice){damaged, sizeof damaged - 1}, &error));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_add_up_within_a_process),
        cmocka_unit_test(a_deep_stack_loses_its_root_and_a_long_name_its_end),
        cmocka_unit_test(past_the_cap_weight_goes_to_other_and_still_round_trips),
        cmocka_unit_test(merging_widens_the_window_and_can_choose_a_process),
        cmocka_unit_test(full_notes_take_no_more),
        cmocka_unit_test(damaged_bytes_never_give_another_profile),
        cmocka_unit_test(version_1_stays_readable),
        cmocka_unit_test(files_and_lines_tell_frames_apart_through_a_merge),
        cmocka_unit_test(version_2_is_written_only_for_lines_or_another_event),
        cmocka_unit_test(version_2_stays_readable_and_its_event_is_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
