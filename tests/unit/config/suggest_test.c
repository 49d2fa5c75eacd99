#include "support/unit.h"

#include "config/suggest.h"

static const char *const NAMES[] = {"map", "tail", "when_4xx", "when_5xx", "uri_pattern", "--min-duration", NULL};

static void slips_find_the_name_that_was_meant(void **state)
{
    static const char *const cases[][2] = {
        {"mpa", "map"},
        {"tial", "tail"},
        {"when5xx", "when_5xx"},
        {"WHEN-4XX", "when_4xx"},
        {"5xx", "when_5xx"},
        {"uriPattern", "uri_pattern"},
        {"uri", "uri_pattern"},
        {"url_patern", "uri_pattern"},
        {"min_duration_ms", "--min-duration"},
    };

    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        const char *nearest = suggest_nearest(cases[index][0], NAMES);
        assert_string_equal(nearest ? nearest : "nothing", cases[index][1]);
    }
}

static void a_far_word_gets_no_suggestion(void **state)
{
    char long_word[500] = {0};

    memset(long_word, 'x', sizeof long_word - 1);
    assert_null(suggest_nearest("banana", NAMES));
    assert_null(suggest_nearest("", NAMES));
    assert_null(suggest_nearest("--", NAMES));
    assert_null(suggest_nearest(long_word, NAMES));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slips_find_the_name_that_was_meant),
        cmocka_unit_test(a_far_word_gets_no_suggestion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
