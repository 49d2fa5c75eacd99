#include "support/unit.h"

#include <stdio.h>

#include "base/pattern.h"
#include "talkmap/time.h"

struct fixture {
    struct matcher *matcher;
    struct counters counters;
    uint64_t now_ns;
};

static bool matches(struct fixture *fixture, const char *text, struct slice subject)
{
    struct error error;
    struct pattern *pattern = pattern_compile(text, &error);

    assert_non_null(pattern);
    bool matched = matcher_test(fixture->matcher, pattern, subject, fixture->now_ns, &fixture->counters);
    pattern_destroy(pattern);
    return matched;
}

static void patterns_are_unanchored_and_see_bytes(void **state)
{
    struct fixture fixture = {.matcher = matcher_create()};

    assert_true(matches(&fixture, "orders/\\d+", SLICE("/api/orders/17")));
    assert_false(matches(&fixture, "^/orders", SLICE("/api/orders")));
    assert_true(matches(&fixture, "(?i)^/(a)(p)(i)", SLICE("/API")));
    assert_true(matches(&fixture, "^/..x$", SLICE("/\xff\0x")));
    assert_false(matches(&fixture, "x$", SLICE("x\n")));
    assert_true(matches(&fixture, "^$", (struct slice){0}));
    assert_int_equal(fixture.counters.limit_count, 0);
    matcher_destroy(fixture.matcher);
}

static void a_bad_pattern_is_refused_with_its_cause(void **state)
{
    char long_pattern[PATTERN_MAX_LENGTH + 2] = {0};
    struct error error;

    assert_null(pattern_compile("^/(a", &error));
    assert_string_equal(error.text, "bad regex '^/(a': missing closing parenthesis at offset 4");
    assert_null(pattern_compile("\bword", &error));
    assert_non_null(strstr(error.text, "backspace"));
    memset(long_pattern, 'a', sizeof long_pattern - 1);
    assert_null(pattern_compile(long_pattern, &error));
    assert_non_null(strstr(error.text, "longer than 4096 bytes"));
}

static void a_long_subject_is_cut_and_counted(void **state)
{
    struct fixture fixture = {.matcher = matcher_create()};
    char path[PATTERN_MAX_SUBJECT + 1];

    memset(path, 'a', sizeof path);
    path[PATTERN_MAX_SUBJECT] = 'z';
    assert_true(matches(&fixture, "^a.*a", (struct slice){path, sizeof path}));
    assert_true(matches(&fixture, "z$", (struct slice){path + 1, PATTERN_MAX_SUBJECT}));
    assert_int_equal(fixture.counters.limit_count, 0);
    assert_false(matches(&fixture, "z", (struct slice){path, sizeof path}));
    assert_false(matches(&fixture, "a$", (struct slice){path, sizeof path}));
    assert_int_equal(counters_limit(&fixture.counters, "pattern_subject"), 2);
    matcher_destroy(fixture.matcher);
}

/* `engine` is put before each pattern, to choose between compiled and interpreted matching. */
static void check_budget(const char *engine)
{
    struct fixture fixture = {.matcher = matcher_create(), .now_ns = 100 * SECOND_NS};
    const struct slice endless = SLICE("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!");
    const struct slice costly = SLICE("aaaaaaaaaa!");
    char pattern[64];
    char long_path[4000] = "/ax";

    memset(long_path + 3, 'a', sizeof long_path - 3);
    snprintf(pattern, sizeof pattern, "%s^(a|aa?)+$|!", engine);
    assert_true(matches(&fixture, pattern, costly));
    for (int round = 0; round < 100; round++)
        assert_false(matches(&fixture, pattern, endless));
    assert_int_equal(counters_limit(&fixture.counters, "pattern_steps"), 100);

    /* With the reserve spent, costly matches stop early and ordinary ones go on. */
    assert_false(matches(&fixture, pattern, costly));
    assert_true(matches(&fixture, "/v\\d+/.*/(items|lines|notes)/[^/]+$", SLICE("/api/v2/orders/81723/notes/a-b-c")));
    assert_false(matches(&fixture, "^/.*a[x-z]", (struct slice){long_path, sizeof long_path}));
    fixture.now_ns += SECOND_NS;
    assert_true(matches(&fixture, "^/.*a[x-z]", (struct slice){long_path, sizeof long_path}));
    assert_true(matches(&fixture, pattern, costly));
    matcher_destroy(fixture.matcher);
}

static void backtracking_spends_a_reserve_that_time_refills(void **state)
{
    check_budget("");
    check_budget("(*NO_JIT)");
}

static void work_at_every_starting_point_adds_up(void **state)
{
    struct fixture fixture = {.matcher = matcher_create()};
    char path[PATTERN_MAX_SUBJECT];

    memset(path, 'a', sizeof path);
    assert_false(matches(&fixture, "(?:a|b){1,50}\\d", (struct slice){path, sizeof path}));
    assert_int_equal(counters_limit(&fixture.counters, "pattern_steps"), 1);
    matcher_destroy(fixture.matcher);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_are_unanchored_and_see_bytes),
        cmocka_unit_test(a_bad_pattern_is_refused_with_its_cause),
        cmocka_unit_test(a_long_subject_is_cut_and_counted),
        cmocka_unit_test(backtracking_spends_a_reserve_that_time_refills),
        cmocka_unit_test(work_at_every_starting_point_adds_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
