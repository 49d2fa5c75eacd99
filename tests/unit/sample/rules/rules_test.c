#include "support/unit.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/config.h"
#include "sample/rules/rules.h"
#include "support/rules.h"
#include "talkmap/time.h"

#define NO_ANSWER 0
#define NOTHING "nothing"

struct expectation {
    const char *uri; /* or `PROTOCOL|SUBJECT`, where a status of 500 stands for any error */
    int status;
    uint64_t duration_ms;
    const char *wanted; /* `RULE REASON`, with `-` for a rule that has no name */
};

static struct rules *parse(const char *text)
{
    struct error error;
    struct rules *rules = rules_parse("f", slice_of(text), &error);

    if (!rules)
        fail_msg("%s", error.text);
    return rules;
}

static void check_call(struct rules *rules, const struct call *call, const char *wanted)
{
    struct counters counters = {0};
    const char *reason = NULL;
    const struct rule *rule = rules_select(rules, call, &counters, &reason);
    char found[128] = NOTHING;

    if (rule)
        snprintf(found, sizeof found, "%s %s", rule->name ? rule->name : "-", reason);
    if (strcmp(found, wanted) != 0)
        fail_msg("%s %d gave '%s', not '%s'", call->uri.data, call->http_status, found, wanted);
}

/* `cases` ends with a zeroed one. Destroys `rules`. */
static void check_calls(struct rules *rules, const struct expectation *cases)
{
    assert_non_null(rules);
    for (; cases->uri; cases++) {
        char protocol[16] = "http1";
        const char *bar = strchr(cases->uri, '|');
        if (bar)
            snprintf(protocol, sizeof protocol, "%.*s", (int)(bar - cases->uri), cases->uri);
        const struct call call = {
            .protocol = protocol,
            .start_ns = SECOND_NS,
            .end_ns = SECOND_NS + cases->duration_ms * MILLISECOND_NS,
            .answered = cases->status != NO_ANSWER,
            .error = cases->status >= 500,
            .http_status = cases->status,
            .uri = slice_of(bar ? bar + 1 : cases->uri),
            .endpoint = SLICE("GET /folded"),
        };
        check_call(rules, &call, cases->wanted);
    }
    rules_destroy(rules);
}

static void the_last_matching_rule_alone_decides(void **state)
{
    static const struct expectation cases[] = {
        {"/a", 500, 1, "rest 5xx"},
        {"/a", 404, 900, NOTHING},
        {"/api/x", 404, 1, "api 4xx"},
        {"/api/x", 500, 1, NOTHING},
        {"/api/x", NO_ANSWER, 900, NOTHING},
        {"/api/health", 404, 900, NOTHING},
        {"/api/debug", 500, 1, "debug uri"},
        {"/debug", NO_ANSWER, 1, "debug unanswered"},
        {0},
    };

    check_calls(parse("samplings:\n"
                      "- {name: api, uri_pattern: ^/api/, when_4xx: true, when_5xx: false, min_duration: 100}\n"
                      "- {uri_pattern: health, when_4xx: false}\n"
                      "- {name: debug, uri_pattern: /debug}\n"
                      "- {name: rest, when_5xx: true}\n"),
                cases);
}

static void the_first_condition_that_holds_is_the_reason(void **state)
{
    static const struct expectation cases[] = {
        {"/", 503, 2000, "- 5xx"},
        {"/", 400, 2000, "- 4xx"},
        {"/", 499, 1, "- 4xx"},
        {"/", 399, 1, NOTHING},
        {"/", 200, 1500, "- slow"},
        {"/", 200, 1499, NOTHING},
        {"/", NO_ANSWER, 2000, "- unanswered"},
        {0},
    };

    check_calls(parse("{\"samplings\": [{\"when_5xx\": true, \"when_4xx\": true, \"min_duration\": \"1.5s\"}]}"),
                cases);
}

static void a_pattern_sees_only_the_path(void **state)
{
    static const struct expectation cases[] = {
        {"/pay?x=1", 200, 1, "- uri"},
        {"/pay#top", 200, 1, "- uri"},
        {"/a?next=/pay", 200, 1, NOTHING},
        {"http://shop:81/pay?x=/y", 200, 1, "- uri"},
        {"http://pay/x", 200, 1, NOTHING},
        {"https://shop?x=/y", 200, 1, "- uri"},
        {"/to/http://shop/pay", 200, 1, NOTHING},
        {"shop:443", 200, 1, "- uri"},
        {"?", 200, 1, NOTHING},
        {"/other", 200, 1, NOTHING},
        {0},
    };

    check_calls(parse("samplings: [{uri_pattern: '^(/pay|/|shop:443)$|folded'}]"), cases);
}

static void other_protocols_match_by_endpoint_and_error(void **state)
{
    struct rules *rules = parse("samplings: [{uri_pattern: ^SELECT orders, when_5xx: true, when_4xx: true}]");
    struct call call = {.answered = true, .error = true, .uri = SLICE(""), .endpoint = SLICE("SELECT orders")};

    check_call(rules, &call, "- 5xx");
    call.error = false;
    check_call(rules, &call, NOTHING);
    call.error = true;
    call.endpoint = SLICE("SELECT users");
    check_call(rules, &call, NOTHING);
    rules_destroy(rules);
}

static void flags_make_one_rule(void **state)
{
    static const struct expectation every[] = {{"/", 200, 0, "- uri"}, {"/", 500, 0, "- uri"}, {0}};
    static const struct expectation some[] = {
        {"/a", 404, 1, "- 4xx"}, {"/a", 500, 1, NOTHING}, {"/a", 200, 1000, "- slow"}, {"/b", 404, 1, NOTHING}, {0}};
    const struct rule_flags flags = {
        .when_4xx = true, .uri_pattern = "^/a", .has_min_duration = true, .min_duration_ns = SECOND_NS};
    struct error error;

    check_calls(rules_from_flags(&(struct rule_flags){0}, &error), every);
    check_calls(rules_from_flags(&flags, &error), some);
    assert_null(rules_from_flags(&(struct rule_flags){.uri_pattern = "("}, &error));
    assert_non_null(strstr(error.text, "bad regex '('"));
}

static void a_file_in_the_manner_of_swctl_loads(void **state)
{
    static const struct expectation cases[] = {{"/", 404, 1, "- 4xx"}, {"/home.html", 200, 0, "- slow"}, {0}};
    struct rules *rules = parse("# A licence.\n#\n\nsamplings:\n  # A comment.\n"
                                "  - uri_pattern:\n    min_duration: null\n    when_4xx: true\n    when_5xx: true\n"
                                "    setting:\n      require_request: true\n      require_response: false\n"
                                "  - uri_pattern: /home.html\n    min_duration: 0\n    when_4xx: false\n"
                                "    setting:\n      max_request_size:\n      max_response_size: 512");
    const struct rule *first = rules_get(rules, 0);
    const struct rule *second = rules_get(rules, 1);

    assert_int_equal(rules_count(rules), 2);
    assert_true(first->keep_request && !first->keep_response && second->keep_request && second->keep_response);
    assert_int_equal(second->index, 1);
    assert_int_equal(second->max_request_size, 4096);
    assert_int_equal(second->max_response_size, 512);
    assert_int_equal(second->max_per_second, 100);
    assert_null(rules_redacted_names(rules)[0]);
    check_calls(rules, cases);
}

static void a_file_may_hold_only_names_to_redact(void **state)
{
    struct rules *rules = parse("redact: [X-Tenant-Key, ' IBAN ']");
    const struct call call = {.answered = true, .uri = SLICE("/")};

    assert_string_equal(rules_redacted_names(rules)[0], "x-tenant-key");
    assert_string_equal(rules_redacted_names(rules)[1], "iban");
    assert_null(rules_redacted_names(rules)[2]);
    check_call(rules, &call, NOTHING);
    rules_default_to_every_call(rules);
    rules_default_to_every_call(rules);
    assert_int_equal(rules_count(rules), 1);
    check_call(rules, &call, "- uri");
    rules_destroy(rules);
}

static void rules_outlive_the_document_that_held_them(void **state)
{
    static const struct expectation cases[] = {{"/a", 200, 1, "task uri"}, {0}};
    struct error error;
    struct config *config = config_parse(
        "body", SLICE("{type: NETWORK, samplings: [{name: task, uri_pattern: a, max_per_second: 3}]}"), &error);
    struct rules *rules = rules_from_config(config_root(config), &error);

    config_destroy(config);
    assert_int_equal(rules_get(rules, 0)->max_per_second, 3);
    check_calls(rules, cases);
}

static void check_refused(const char *text, const char *start)
{
    struct error error;

    assert_null(rules_parse("f", slice_of(text), &error));
    assert_slice(slice_head(slice_of(error.text), strlen(start)), start);
}

static void a_bad_rule_gets_its_line_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"sampling: []", "f:1: unknown key 'sampling'; did you mean 'samplings'?"},
        {"\"\\e[2J\": 1", "f:1: unknown key '\\x1b[2J'; the keys here are samplings, redact"},
        {"when_5xx: true", "f:1: unknown key 'when_5xx' here; it belongs in an entry of the list 'samplings'"},
        {"- when_5xx: true", "f:1: the document must be a mapping with keys such as 'samplings', not a list"},
        {"samplings:\n  when_5xx: true", "f:1: samplings must be a list, not a mapping"},
        {"samplings:\n-\n", "f:2: an entry of samplings must be a mapping"},
        {"samplings:\n- name: a\n  when5xx: true", "f:3: unknown key 'when5xx'; did you mean 'when_5xx'?"},
        {"samplings:\n- require_request: true", "f:2: unknown key 'require_request' here; it belongs inside 'setting'"},
        {"samplings:\n- setting:\n    max_reponse_size: 1",
         "f:3: unknown key 'max_reponse_size'; did you mean 'max_res"},
        {"samplings:\n- when_5xx: sure", "f:2: when_5xx must be true or false, not 'sure'"},
        {"samplings:\n- name: a\n  uri_pattern: (", "f:3: uri_pattern: bad regex '(': missing closing parenthesis"},
        {"samplings:\n- uri_pattern: [a-z]", "f:2: uri_pattern must be text"},
        {"samplings:\n- when_5xx: true\n- uri_pattern: ''",
         "f:3: two rules have no uri_pattern: this one and that on line 2"},
        {"samplings:\n- uri_pattern: a\n- uri_pattern: 'a'", "f:3: two rules have the same uri_pattern 'a'"},
        {"samplings:\n- min_duration: -1", "f:2: min_duration must be zero or more (a duration can't be negative)"},
        {"samplings:\n- max_per_second: 0", "f:2: max_per_second must be a whole number from 1 to"},
        {"samplings:\n- setting: {max_request_size: 0}", "f:2: max_request_size must be a size greater than 0"},
        {"samplings:\n- setting: {max_response_size: -1}", "f:2: max_response_size must be a size greater than 0"},
        {"samplings:\n- setting: {max_response_size: 17M}",
         "f:2: max_response_size must be a size greater than 0 and at most 16777216"},
        {"samplings:\n- setting: {require_request: no, require_response: no}",
         "f:2: require_request and require_response are both false"},
        {"redact: a, b", "f:1: redact must be a list, not 'a, b'"},
        {"redact:\n- a\n- ' '", "f:3: a name to redact must not be empty"},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++)
        check_refused(cases[index][0], cases[index][1]);
}

static void check_list_limit(const char *key, const char *item, int limit, const char *start)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    fprintf(stream, "%s:\n", key);
    for (int number = 0; number < limit; number++)
        fprintf(stream, "- %s%d\n", item, number);
    fflush(stream);
    rules_destroy(parse(text));
    fprintf(stream, "- %s\n", item);
    fclose(stream);
    check_refused(text, start);
    free(text);
}

static void lists_are_bounded(void **state)
{
    check_list_limit("samplings", "uri_pattern: /", RULES_MAX_COUNT, "f:1026: more than 1024 rules");
    check_list_limit("redact", "name", RULES_MAX_REDACTED, "f:1: more than 1024 names to redact");
}

static void every_ready_file_does_its_job(void **state)
{
    static const struct {
        const char *name;
        struct expectation cases[6];
    } files[] = {
        {"5xx-bodies.yaml",
         {{"/a", 503, 1, "server-errors 5xx"},
          {"/a", NO_ANSWER, 1, "server-errors unanswered"},
          {"/a", 404, 9000, NOTHING}}},
        {"all-trouble.yaml",
         {{"/a", 500, 1, "trouble 5xx"},
          {"/a", 404, 1, "trouble 4xx"},
          {"/a", 200, 1000, "trouble slow"},
          {"/a", 200, 999, NOTHING},
          {"/healthz", 503, 1, NOTHING}}},
        {"database-errors.yaml",
         {{"postgresql|SELECT orders", 500, 1, "database-errors 5xx"},
          {"redis|GET", NO_ANSWER, 1, "database-errors unanswered"},
          {"mysql|SELECT orders", 200, 9000, NOTHING},
          {"/a", 500, 1, NOTHING}}},
        {"grpc-errors.yaml",
         {{"grpc|/shop.Stock/Reserve", 500, 1, "grpc-errors 5xx"},
          {"grpc|/grpc.health.v1.Health/Check", 500, 1, NOTHING},
          {"http2|/shop.Stock/Reserve", 500, 1, NOTHING}}},
        {"one-endpoint.yaml",
         {{"/checkout?a=1", 200, 1, "checkout uri"},
          {"/checkout/7", 500, 1, "checkout uri"},
          {"/checkouts", 500, 1, NOTHING}}},
        {"slow-calls.yaml",
         {{"/a", 200, 500, "slow slow"}, {"/a", 500, 499, NOTHING}, {"/v1/events", 200, 9000, NOTHING}}},
        {"slow-queries.yaml",
         {{"mysql|SELECT orders", 200, 100, "slow-queries slow"},
          {"mysql|SELECT orders", 200, 99, NOTHING},
          {"redis|BLPOP", 200, 9000, NOTHING},
          {"/a", 200, 9000, NOTHING}}},
    };
    struct error error;
    glob_t found;

    assert_int_equal(glob(TALKMAP_SOURCE_DIR "/rules/*.*", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, ARRAY_LENGTH(files));
    for (size_t index = 0; index < ARRAY_LENGTH(files); index++) {
        assert_string_equal(strrchr(found.gl_pathv[index], '/') + 1, files[index].name);
        check_calls(rules_load(found.gl_pathv[index], &error), files[index].cases);
    }
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_matching_rule_alone_decides),
        cmocka_unit_test(the_first_condition_that_holds_is_the_reason),
        cmocka_unit_test(a_pattern_sees_only_the_path),
        cmocka_unit_test(other_protocols_match_by_endpoint_and_error),
        cmocka_unit_test(flags_make_one_rule),
        cmocka_unit_test(a_file_in_the_manner_of_swctl_loads),
        cmocka_unit_test(a_file_may_hold_only_names_to_redact),
        cmocka_unit_test(rules_outlive_the_document_that_held_them),
        cmocka_unit_test(a_bad_rule_gets_its_line_and_cause),
        cmocka_unit_test(lists_are_bounded),
        cmocka_unit_test(every_ready_file_does_its_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
