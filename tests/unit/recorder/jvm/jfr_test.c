#include <stdlib.h>
#include <unistd.h>

#include "recorder/jvm/heap.h"
#include "recorder/jvm/jfr/chunk.h"
#include "recorder/jvm/jfr/names.h"
#include "recorder/jvm/jfr/stacks.h"
#include "support/elf_image.h"
#include "support/flight_recording.h"
#include "support/profiles.h"
#include "support/tracee.h"
#include "support/unit.h"
#include "talkmap/time.h"

static struct jfr_sink make_sink(void)
{
    return (struct jfr_sink){.profiles = {[JFR_CPU] = profile_create(PROFILE_ON_CPU),
                                          [JFR_ALLOC] = profile_create(PROFILE_ALLOC),
                                          [JFR_LOCK] = profile_create(PROFILE_LOCK)},
                             .pid = 7,
                             .process = SLICE("java"),
                             .period_ns = 10 * MILLISECOND_NS};
}

static void clear_sink(struct jfr_sink *sink)
{
    for (size_t measure = 0; measure < JFR_MEASURES; measure++)
        profile_destroy(sink->profiles[measure]);
}

static void assert_folded(const struct profile *profile, const char *wanted)
{
    char *text = profiles_write("folded", &(struct profile_view){.profile = profile}, NULL);

    assert_string_equal(text, wanted);
    free(text);
}

static void each_event_gets_its_own_stacks(void **state)
{
    struct encoding chunk = flight_recording_build();
    struct jfr_sink sink = make_sink();
    struct error error;

    assert_true(jfr_add_chunk(&sink, encoding_slice(&chunk), &error));
    assert_folded(sink.profiles[JFR_CPU],
                  "java;Shop.main;shop.Cart.total 3\njava;[no stack] 1\njava;shop.Cart.total 1\n");
    assert_int_equal(profile_facts(sink.profiles[JFR_CPU])->cut, 1);
    assert_folded(sink.profiles[JFR_ALLOC], "java;Shop.main;shop.Cart.total;byte[] 4096\n");
    assert_folded(sink.profiles[JFR_LOCK], "java;Shop.main;shop.Cart.total;shop.Cart 250000\n");
    clear_sink(&sink);
    free(chunk.data);
}

static void a_file_gives_its_whole_chunks_and_names_what_is_wrong(void **state)
{
    struct encoding chunk = flight_recording_build();
    struct encoding file = {0};
    struct error error;

    for (int count = 0; count < 3; count++)
        encode_bytes(&file, encoding_slice(&chunk));
    for (size_t length = 0; length <= file.length; length += length % chunk.length < 80 ? 1 : chunk.length - 80) {
        struct jfr_sink sink = make_sink();
        int descriptor = elf_image_save(file.data, length);
        bool is_whole = length && length % chunk.length == 0;
        assert_int_equal(jfr_add_file(&sink, descriptor, &error), is_whole);
        assert_int_equal(profile_total_count(sink.profiles[JFR_CPU]), length / chunk.length * 5);
        if (!is_whole)
            assert_contains(error.text, length ? "unfinished" : "empty");
        close(descriptor);
        clear_sink(&sink);
    }
    free(file.data);
    free(chunk.data);
}

static void a_chunk_and_a_file_are_capped(void **state)
{
    struct encoding chunk = flight_recording_build();
    struct jfr_sink sink = make_sink();
    struct error error;

    chunk.data[12] = JFR_MAX_CHUNK_BYTES >> 24;
    int descriptor = elf_image_save(chunk.data, chunk.length);
    assert_int_equal(ftruncate(descriptor, 2 * JFR_MAX_CHUNK_BYTES), 0);
    assert_false(jfr_add_file(&sink, descriptor, &error));
    assert_contains(error.text, "larger than 128 MiB");
    assert_int_equal(ftruncate(descriptor, 1025 * MIB), 0);
    assert_false(jfr_add_file(&sink, descriptor, &error));
    assert_contains(error.text, "larger than 1024 MiB");
    close(descriptor);
    clear_sink(&sink);
    free(chunk.data);
}

static void names_are_spelt_as_in_java_and_stay_the_same_between_runs(void **state)
{
    char text[JAVA_NAME_SIZE];

    assert_slice(java_name(SLICE("[[Ljava/lang/String;"), SLICE(""), text), "java.lang.String[][]");
    assert_slice(java_name(SLICE("Shop$$Lambda$14/0x0000000800c01200"), SLICE("run"), text), "Shop$$Lambda.run");
}

static void add_survivors(struct profile *survivors, const char *method, uint64_t count)
{
    const struct profile_frame frames[] = {{.name = slice_of(method)}, {.name = SLICE("long[]")}};

    profile_add(survivors, &(struct profile_stack){
                               .pid = 7, .process = SLICE("java"), .frames = frames, .depth = 2, .values = {count}});
}

static void the_growth_of_a_class_is_shared_among_its_survivors(void **state)
{
    struct profile *before =
        heap_read_classes(" num #instances #bytes class\n  1: 10 1000 [J (java.base@17)\nTotal 10\n");
    struct profile *after = heap_read_classes(" num #instances #bytes class\n 1: 50 5000 [J\n 2: 1 16 Shop\n");
    struct profile *survivors = profile_create(PROFILE_HEAP);
    struct profile *heap = profile_create(PROFILE_HEAP);

    add_survivors(survivors, "remember", 3);
    add_survivors(survivors, "warm", 1);
    assert_true(
        heap_attribute(heap, &(struct profile_stack){.pid = 7, .process = SLICE("java")}, before, after, survivors));
    assert_folded(heap, "java;[no stack];Shop 16\njava;[no stack];long[] 1000\njava;remember;long[] 3000\n"
                        "java;warm;long[] 1000\n");
    assert_null(heap_read_classes("Unknown diagnostic command\n"));
    profile_destroy(before);
    profile_destroy(after);
    profile_destroy(survivors);
    profile_destroy(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_event_gets_its_own_stacks),
        cmocka_unit_test(a_file_gives_its_whole_chunks_and_names_what_is_wrong),
        cmocka_unit_test(a_chunk_and_a_file_are_capped),
        cmocka_unit_test(names_are_spelt_as_in_java_and_stay_the_same_between_runs),
        cmocka_unit_test(the_growth_of_a_class_is_shared_among_its_survivors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
