#include "support/unit.h"
#include "talkmap/time.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "output/profile/changes.h"
#include "support/profiles.h"

#define assert_holds(text, part)                                                                                       \
    do {                                                                                                               \
        if (!strstr(text, part))                                                                                       \
            fail_msg("no \"%s\" in:\n%.4000s", part, text);                                                            \
    } while (0)

static void assert_written(const char *format, const struct profile_view *view, const char *wanted)
{
    char *text = profiles_write(format, view, NULL);

    assert_string_equal(text, wanted);
    free(text);
}

static void off_cpu_is_folded_in_microseconds_unless_by_count(void **state)
{
    static const char counts[] = "shop;main 10\nshop;main;load;vfs_read_[k] 30\nshop;main;price 60\n";
    struct profile *shop = profiles_make_shop(PROFILE_ON_CPU);

    assert_written("folded", &(struct profile_view){.profile = shop}, counts);
    profile_destroy(shop);
    shop = profiles_make_shop(PROFILE_OFF_CPU);
    assert_written("folded", &(struct profile_view){.profile = shop, .by = PROFILE_UNIT_COUNT}, counts);
    assert_written("folded", &(struct profile_view){.profile = shop},
                   "shop;main 50000\nshop;main;load;vfs_read_[k] 700000\nshop;main;price 250000\n");
    profile_destroy(shop);
}

static void no_name_breaks_a_folded_line(void **state)
{
    const struct profile_frame frames[] = {
        {.name = SLICE("La/B;::run\n\xff")}, {.name = {0}}, {.name = SLICE("job 2")}};
    struct profile *profile = profile_create(PROFILE_ON_CPU);

    profile_add(profile,
                &(struct profile_stack){.process = SLICE("# a;b"), .frames = frames, .depth = 3, .values = {5}});
    assert_written("folded", &(struct profile_view){.profile = profile},
                   "_ a:b;La/B:::run\\x0a\\xff;[unknown];job_2 5\n");
    profile_destroy(profile);
}

static void the_tree_has_the_heaviest_first_with_self_and_total(void **state)
{
    struct profile *shop = profiles_make_shop(PROFILE_ON_CPU);

    assert_written("tree", &(struct profile_view){.profile = shop},
                   "On-CPU profile of shop, by count\n"
                   "100 samples at 100 Hz (1.00s of CPU) in 2.00s from 2023-11-14T22:13:20.000Z; 3 stacks lost, 1 cut\n"
                   "pid 9 was left out\n\n"
                   "    SELF      %     TOTAL      %  HOTTEST\n"
                   "      60  60.0%        60  60.0%  price\n"
                   "      30  30.0%        30  30.0%  vfs_read [k]\n"
                   "      10  10.0%       100 100.0%  main\n\n"
                   "   TOTAL      %      SELF      %  FUNCTION\n"
                   "     100 100.0%         0      -  shop\n"
                   "     100 100.0%        10  10.0%    main\n"
                   "      60  60.0%        60  60.0%      price\n"
                   "      30  30.0%         0      -      load\n"
                   "      30  30.0%        30  30.0%        vfs_read [k]\n");
    profile_destroy(shop);
}

static void json_keeps_processes_apart(void **state)
{
    struct profile *shop = profiles_make_shop(PROFILE_OFF_CPU);
    char *text = profiles_write("json", &(struct profile_view){.profile = shop}, NULL);

    assert_holds(text, "{\"schema\":1,\"type\":\"OFF_CPU\",");
    assert_holds(text, "\"seconds\":2.0},\"lost\":3,\"cut\":1,\"notes\":[\"pid 9 was left out\"]");
    assert_holds(text, "{\"name\":\"vfs_read\",\"module\":\"\",\"kernel\":true}");
    assert_holds(text, "{\"pid\":8,\"process\":\"shop\",\"frames\":[0,1],\"count\":10,\"duration_ms\":150.0}");
    free(text);
    profile_destroy(shop);
}

static void a_flame_graph_states_its_window_and_losses(void **state)
{
    struct profile *shop = profiles_make_shop(PROFILE_OFF_CPU);
    char *text = profiles_write("svg", &(struct profile_view){.profile = shop, .title = "<b>\x1b"}, NULL);

    assert_holds(text, "Off-CPU profile of &#60;b&#62;\\x1b, by duration");
    assert_holds(text, "100 blocks (1.00s blocked) in 2.00s from 2023-11-14T22:13:20.000Z; 3 stacks lost, 1 cut");
    assert_holds(text, "pid 9 was left out");
    assert_holds(text, "<g class=\"frame kernel\" data-depth=\"4\" data-start=\"0\" data-width=\"0.7\"");
    assert_holds(text, "<title>main\ntotal 1.00s, 100.0%\nself 50.0ms, 5.0%</title>");
    free(text);
    profile_destroy(shop);
}

static void an_empty_profile_can_be_written_and_compared(void **state)
{
    struct profile *shop = profiles_make_shop(PROFILE_ON_CPU);
    struct profile *empty = profile_create(PROFILE_ON_CPU);

    for (const struct profile_format *format = PROFILE_FORMATS; format->name; format++) {
        char *alone = profiles_write(format->name, &(struct profile_view){.profile = empty}, NULL);
        char *compared = profiles_write(format->name, &(struct profile_view){.profile = empty, .base = shop}, NULL);
        if (format->compares) {
            assert_holds(alone, "No stacks.");
            assert_holds(compared, "-60.0");
        }
        free(alone);
        free(compared);
    }
    profile_destroy(empty);
    profile_destroy(shop);
}

static void too_many_calls_leave_out_the_thinnest_and_say_so(void **state)
{
    struct profile *profile = profile_create(PROFILE_ON_CPU);
    char names[64];

    profiles_add(profile, 7, "app main wide", 40000, 0);
    for (unsigned index = 0; index < 60000; index++) {
        snprintf(names, sizeof names, "app main thin_%u", index);
        profiles_add(profile, 7, names, 1, 0);
    }
    for (const struct profile_format *format = PROFILE_FORMATS; format->name; format++) {
        char *text =
            format->compares ? profiles_write(format->name, &(struct profile_view){.profile = profile}, NULL) : NULL;
        if (!text)
            continue;
        assert_holds(text, "Calls under 0.0016% are left out");
        assert_holds(text, "40.0%");
        assert_null(strstr(text, "thin_9"));
        free(text);
    }
    profile_destroy(profile);
}

static void need_go(void)
{
    if (system("command -v go >/dev/null")) { /* NOLINT(cert-env33-c) */
        print_message("go is not on PATH\n");
        skip();
    }
}

/* Gives what pprof prints, with each run of spaces as one. */
static void run_pprof(const struct profile_view *view, const char *flags, char *text, size_t size)
{
    char path[] = "/tmp/talkmap-pprof-XXXXXX";
    char command[256];
    size_t length = 0;
    char *bytes = profiles_write("pprof", view, &length);
    int file = mkstemp(path);

    assert_int_equal(write(file, bytes, length), length);
    snprintf(command, sizeof command, "HOME=${HOME:-/tmp} go tool pprof %s %s 2>&1 | tr -s ' '", flags, path);
    FILE *output = popen(command, "r"); /* NOLINT(cert-env33-c): the command is the test's own */
    text[fread(text, 1, size - 1, output)] = '\0';
    pclose(output);
    close(file);
    unlink(path);
    free(bytes);
}

static void go_reads_the_right_figures_from_pprof(void **state)
{
    char text[8 * KIB];

    need_go();
    struct profile *shop = profiles_make_shop(PROFILE_ON_CPU);
    run_pprof(&(struct profile_view){.profile = shop}, "-top", text, sizeof text);
    assert_holds(text, "File: shop\n");
    assert_holds(text, "3 stacks lost, 1 cut\npid 9 was left out\nType: cpu\n");
    assert_holds(text, "Duration: 2s, ");
    assert_holds(text, " 700ms 70.00% 70.00% 700ms 70.00% vfs_read\n");
    assert_holds(text, " 50ms 5.00% 100% 1000ms 100% main\n");

    profile_destroy(shop);
    shop = profiles_make_shop(PROFILE_OFF_CPU);
    profiles_add(shop, 8, "shop std::vector<int>::at(long)", 4, 1);
    profiles_add(shop, 8, "shop", 2, 1);
    run_pprof(&(struct profile_view){.profile = shop, .by = PROFILE_UNIT_COUNT}, "-traces", text, sizeof text);
    assert_holds(text, "Type: blocks\n");
    assert_holds(text, " pid: 7\n process: shop\n 30 vfs_read\n load\n main\n");
    assert_holds(text, " pid: 8\n process: shop\n 10 price\n main\n");
    assert_holds(text, " 4 std::vector<int>::at(long)\n");
    assert_holds(text, " 2 [unknown]\n");
    profile_destroy(shop);
}

static void assert_output_holds(const char *format, const struct profile_view *view, const char *part)
{
    char *text = profiles_write(format, view, NULL);

    assert_holds(text, part);
    free(text);
}

static void bytes_and_lines_show_in_every_text_format(void **state)
{
    struct profile *heap = profiles_make_heap(1000000);
    const struct profile_view view = {.profile = heap};
    const struct profile_view by_count = {.profile = heap, .by = PROFILE_UNIT_COUNT};

    assert_written("tree", &view,
                   "Heap profile of app, by bytes\n"
                   "110 objects (5.00MB in use); 0 stacks lost, 0 cut\n\n"
                   "    SELF      %     TOTAL      %  HOTTEST\n"
                   "  4.00MB  80.0%    4.00MB  80.0%  fill (cache.py:12)\n"
                   "  1.00MB  20.0%    1.00MB  20.0%  parse\n\n"
                   "   TOTAL      %      SELF      %  FUNCTION\n"
                   "  5.00MB 100.0%         0      -  app\n"
                   "  3.00MB  60.0%    3.00MB  60.0%    fill (cache.py:12)\n"
                   "  1.00MB  20.0%    1.00MB  20.0%    fill (cache.py:40)\n"
                   "  1.00MB  20.0%    1.00MB  20.0%    parse\n");
    assert_written("folded", &view, "app;fill 4000000\napp;parse 1000000\n");
    assert_written("folded", &by_count, "app;fill 100\napp;parse 10\n");
    assert_output_holds("svg", &view, "<title>fill\ntotal 4.00MB, 80.0%");
    assert_output_holds("svg", &by_count, "<title>parse\ntotal 10 objects, 9.1%");
    assert_output_holds("json", &view,
                        "\"type\":\"HEAP\",\"by\":\"bytes\",\"columns\":["
                        "{\"type\":\"objects\",\"unit\":\"count\",\"words\":\"object\"},"
                        "{\"type\":\"space\",\"unit\":\"bytes\",\"words\":\"in use\"}]");
    assert_output_holds("json", &view,
                        "\"file\":\"cache.py\",\"line\":40},{\"name\":\"parse\",\"module\":\"\",\"kernel\":false}]");
    assert_output_holds("json", &view, "\"frames\":[1],\"count\":99,\"bytes\":1000000}");
    profile_destroy(heap);
}

static void the_hottest_are_the_functions_that_the_reader_could_change(void **state)
{
    const struct profile_frame loop = {.name = SLICE("loop"), .script = true, .file = SLICE("a.py"), .line = 3};
    const struct profile_frame sleep = {.name = SLICE("nanosleep")};
    const struct profile_frame kernel = {.name = SLICE("schedule"), .kernel = true};
    struct profile *wall = profile_create(PROFILE_WALL);
    size_t length = 0;
    struct error error;

    profile_add(wall, &(struct profile_stack){
                          7, SLICE("app"), (struct profile_frame[]){loop, loop, sleep, kernel}, 4, {1, 3 * SECOND_NS}});
    profile_add(wall,
                &(struct profile_stack){7, SLICE("app"), (struct profile_frame[]){sleep, kernel}, 2, {1, SECOND_NS}});
    strcpy(profile_facts(wall)->method, "a stopwatch");
    char *bytes = profile_encode(wall, &length);
    struct profile *stored = profile_decode((struct slice){bytes, length}, &error);
    assert_output_holds("tree", &(struct profile_view){.profile = stored},
                        "\nTaken with a stopwatch.\n\n"
                        "    SELF      %     TOTAL      %  HOTTEST (a script's function includes the native code that "
                        "it calls)\n"
                        "   3.00s  75.0%     3.00s  75.0%  loop (a.py:3)\n"
                        "   1.00s  25.0%     4.00s 100.0%  nanosleep\n\n");
    free(bytes);
    profile_destroy(stored);
    profile_destroy(wall);
}

static void few_samples_are_called_too_few(void **state)
{
    struct profile *profile = profile_create(PROFILE_ON_CPU);
    const struct profile_view view = {.profile = profile};

    assert_output_holds("tree", &view, "Too few samples to show where it runs.");
    profiles_add(profile, 7, "app main", 3, 0);
    assert_output_holds("svg", &view, "Too few samples to rely on the shares.");
    profile_destroy(profile);
}

static void bytes_are_compared_by_function(void **state)
{
    struct profile *old = profiles_make_heap(1000000);
    struct profile *new = profiles_make_heap(4000000);
    const struct profile_view view = {.profile = new, .base = old};
    struct profile_changes *changes = profile_changes_create(&view, 0.5);
    char table[KIB] = "";
    FILE *stream = fmemopen(table, sizeof table, "w");

    profile_changes_write_table(stream, changes);
    fclose(stream);
    assert_holds(table, "1 grew, 1 shrank, 1 alike, as shares of 5.00MB and 8.00MB\n");
    assert_holds(table, "20.0%   50.0%   +30.0  parse\n");
    assert_output_holds("tree", &view, "80.0%   50.0%   -30.0    fill\n");
    assert_output_holds("svg", &view, "Heap comparison of app, by bytes");
    profile_changes_destroy(changes);
    profile_destroy(old);
    profile_destroy(new);
}

static void a_later_base_is_not_called_old(void **state)
{
    struct profile *first = profiles_make_shop(PROFILE_ON_CPU);
    struct profile *second = profiles_make_shop(PROFILE_ON_CPU);
    const struct profile_view in_order = {.profile = second, .base = first};
    const struct profile_view reversed = {.profile = first, .base = second};

    profile_facts(second)->start_ns += SECOND_NS;
    assert_output_holds("svg", &in_order, ">Old: 100 samples");
    assert_output_holds("tree", &in_order, "TOTAL OLD     NEW");
    assert_output_holds("svg", &reversed, ">Baseline (later): 100 samples");
    assert_output_holds("svg", &reversed, ">Profile (earlier): 100 samples");
    assert_output_holds("tree", &reversed, "TOTAL REF    THIS");
    profile_destroy(first);
    profile_destroy(second);
}

static void a_view_must_fit_its_event(void **state)
{
    struct profile *heap = profiles_make_heap(1);
    struct profile *shop = profiles_make_shop(PROFILE_ON_CPU);
    enum profile_unit by = PROFILE_UNIT_NONE;
    struct error error;

    assert_true(profile_view_check(&(struct profile_view){heap, heap, PROFILE_UNIT_BYTES, NULL}, &error));
    assert_false(profile_view_check(&(struct profile_view){.profile = heap, .base = shop}, &error));
    assert_string_equal(error.text, "profiles of the types ON_CPU and HEAP cannot be compared");
    assert_true(profile_weight_parse("duration", &by, &error));
    assert_false(profile_view_check(&(struct profile_view){.profile = heap, .by = by}, &error));
    assert_string_equal(error.text, "a profile of the type HEAP cannot be weighed by duration");
    assert_false(profile_weight_parse("weight", &by, &error));
    assert_holds(error.text, "a profile is weighed by count or by duration");
    profile_destroy(heap);
    profile_destroy(shop);
}

static struct profile *make_goroutines(void)
{
    struct profile *profile = profile_create_for(&(struct profile_event){
        "GOROUTINE", "Goroutine", PROFILE_UNIT_COUNT, {{"goroutines", PROFILE_UNIT_COUNT, "goroutine"}}});

    profiles_add(profile, 7, "app wait", 3, 0);
    return profile;
}

static void an_event_may_only_count(void **state)
{
    struct profile *profile = make_goroutines();

    assert_output_holds("tree", &(struct profile_view){.profile = profile}, "by count\n3 goroutines; 0 stacks lost");
    assert_output_holds("json", &(struct profile_view){.profile = profile}, "\"frames\":[0],\"count\":3}]");
    profile_destroy(profile);
}

static void go_reads_other_columns_and_lines_from_pprof(void **state)
{
    char text[8 * KIB];

    need_go();
    struct profile *heap = profiles_make_heap(1000000);
    struct profile *goroutines = make_goroutines();
    run_pprof(&(struct profile_view){.profile = heap}, "-top -lines -unit=B", text, sizeof text);
    assert_holds(text, "Type: space\n");
    assert_holds(text, " 3000000B 60.00% 60.00% 3000000B 60.00% fill cache.py:12\n");
    run_pprof(&(struct profile_view){.profile = heap}, "-top -sample_index=objects", text, sizeof text);
    assert_holds(text, " 100 90.91% 90.91% 100 90.91% fill\n");
    run_pprof(&(struct profile_view){.profile = goroutines}, "-top", text, sizeof text);
    assert_holds(text, "Type: goroutines\n");
    assert_holds(text, " 3 100% 100% 3 100% wait\n");
    profile_destroy(heap);
    profile_destroy(goroutines);
}

static void a_file_name_suggests_a_format(void **state)
{
    static const char *const cases[][2] = {{"a.SVG", "svg"},   {"cpu.pb.gz", "pprof"}, {"a.folded", "folded"},
                                           {"a.json", "json"}, {"svg", "tree"},        {NULL, "tree"}};

    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++)
        assert_string_equal(profile_format_for(cases[index][0])->name, cases[index][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(off_cpu_is_folded_in_microseconds_unless_by_count),
        cmocka_unit_test(no_name_breaks_a_folded_line),
        cmocka_unit_test(the_tree_has_the_heaviest_first_with_self_and_total),
        cmocka_unit_test(json_keeps_processes_apart),
        cmocka_unit_test(a_flame_graph_states_its_window_and_losses),
        cmocka_unit_test(an_empty_profile_can_be_written_and_compared),
        cmocka_unit_test(too_many_calls_leave_out_the_thinnest_and_say_so),
        cmocka_unit_test(go_reads_the_right_figures_from_pprof),
        cmocka_unit_test(bytes_and_lines_show_in_every_text_format),
        cmocka_unit_test(the_hottest_are_the_functions_that_the_reader_could_change),
        cmocka_unit_test(few_samples_are_called_too_few),
        cmocka_unit_test(bytes_are_compared_by_function),
        cmocka_unit_test(a_later_base_is_not_called_old),
        cmocka_unit_test(a_view_must_fit_its_event),
        cmocka_unit_test(an_event_may_only_count),
        cmocka_unit_test(go_reads_other_columns_and_lines_from_pprof),
        cmocka_unit_test(a_file_name_suggests_a_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
