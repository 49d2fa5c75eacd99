#include "support/unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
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
    profile_facts(shop)->kind = PROFILE_OFF_CPU;
    assert_written("folded", &(struct profile_view){.profile = shop, .by = PROFILE_BY_COUNT}, counts);
    assert_written("folded", &(struct profile_view){.profile = shop},
                   "shop;main 50000\nshop;main;load;vfs_read_[k] 700000\nshop;main;price 250000\n");
    profile_destroy(shop);
}

static void no_name_breaks_a_folded_line(void **state)
{
    const struct profile_frame frames[] = {
        {.name = SLICE("La/B;::run\n\xff")}, {.name = {0}}, {.name = SLICE("job 2")}};
    struct profile *profile = profile_create(PROFILE_ON_CPU);

    profile_add(profile, &(struct profile_stack){.process = SLICE("# a;b"), .frames = frames, .depth = 3, .count = 5});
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
        assert_null(strstr(text, "thin_"));
        free(text);
    }
    profile_destroy(profile);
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

    if (system("command -v go >/dev/null")) { /* NOLINT(cert-env33-c) */
        print_message("go is not on PATH\n");
        skip();
    }
    struct profile *shop = profiles_make_shop(PROFILE_ON_CPU);
    run_pprof(&(struct profile_view){.profile = shop}, "-top", text, sizeof text);
    assert_holds(text, "File: shop\n");
    assert_holds(text, "3 stacks lost, 1 cut\npid 9 was left out\nType: cpu\n");
    assert_holds(text, "Duration: 2s, ");
    assert_holds(text, " 700ms 70.00% 70.00% 700ms 70.00% vfs_read\n");
    assert_holds(text, " 50ms 5.00% 100% 1000ms 100% main\n");

    profile_facts(shop)->kind = PROFILE_OFF_CPU;
    profiles_add(shop, 8, "shop std::vector<int>::at(long)", 4, 1);
    profiles_add(shop, 8, "shop", 2, 1);
    run_pprof(&(struct profile_view){.profile = shop, .by = PROFILE_BY_COUNT}, "-traces", text, sizeof text);
    assert_holds(text, "Type: blocks\n");
    assert_holds(text, " pid: 7\n process: shop\n 30 vfs_read\n load\n main\n");
    assert_holds(text, " pid: 8\n process: shop\n 10 price\n main\n");
    assert_holds(text, " 4 std::vector<int>::at(long)\n");
    assert_holds(text, " 2 [unknown]\n");
    profile_destroy(shop);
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
        cmocka_unit_test(a_file_name_suggests_a_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
