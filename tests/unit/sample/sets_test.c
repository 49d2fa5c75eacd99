/* One sampler with several sets of rules. */
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "output/sample/json.h"
#include "support/rules.h"
#include "support/sampling.h"

#define MORE_SETS 16

/* A further set, and the last sample that it got. */
struct receiver {
    struct rules *rules;
    bool out_of_scope;
    unsigned count;
    char label[64]; /* the rule and the reason */
    char request[128];
    char response[128];
    bool truncated;
};

static void describe(const struct sample_message *message, char text[128])
{
    struct slice body = message ? message->body : SLICE("not kept");

    snprintf(text, 128, "%.*s", (int)body.length, body.length ? body.data : "");
}

static void receive(void *listener, const struct sample *sample)
{
    struct receiver *receiver = listener;

    receiver->count++;
    snprintf(receiver->label, sizeof receiver->label, "%s %s", sample->rule ? sample->rule : "-", sample->reason);
    describe(sample->request, receiver->request);
    describe(sample->response, receiver->response);
    receiver->truncated = sample->response && sample->response->truncated;
}

static bool is_in_scope(void *listener, const struct call_site *site, const struct call *call)
{
    (void)call;
    return !((struct receiver *)listener)->out_of_scope;
}

static void put_set(struct sampling *sampling, size_t index, struct receiver *receiver, const char *rules)
{
    struct error error;

    *receiver = (struct receiver){.rules = rules_parse("rules", slice_of(rules), &error)};
    if (!receiver->rules)
        fail_msg("%s", error.text);
    assert_true(sampler_put_set(sampling->sampler, index,
                                &(struct sampler_set){receiver->rules, is_in_scope, receive, receiver}));
}

static void finish(struct sampling *sampling, struct receiver *receivers, size_t count)
{
    free(sampling_finish(sampling));
    for (size_t index = 0; index < count; index++)
        rules_destroy(receivers[index].rules);
}

/* Decoding the request, and redacting the response, each count a limit whenever it is done. */
static void a_call_is_decoded_and_redacted_once(void **state)
{
    struct sampling sampling;
    struct receiver receivers[MORE_SETS];
    char rules[128];

    sampling_start(&sampling, "samplings: [{}]", true, &SAMPLE_FORMAT_JSONL);
    sampling.request =
        (struct message){SLICE("Content-Encoding: br, br, br, br, br\r\n"), SLICE("\xff\xfe"), 2, false, {0}};
    sampling.response.body = SLICE("a=%252525252525252525252541");
    assert_true(sampling_offer(&sampling));
    uint64_t redactions = counters_limit(&sampling.counters, "redaction_depth");
    assert_true(redactions > 0);
    assert_int_equal(counters_limit(&sampling.counters, "sample_decompression"), 1);

    for (size_t index = 0; index < MORE_SETS; index++) {
        snprintf(rules, sizeof rules, "{samplings: [{setting: {max_response_size: %zu}}], redact: [name%zu]}",
                 100 + index, index);
        put_set(&sampling, index + 1, &receivers[index], rules);
    }
    assert_true(sampling_offer(&sampling));
    for (size_t index = 0; index < MORE_SETS; index++)
        assert_int_equal(receivers[index].count, 1);
    assert_int_equal(counters_limit(&sampling.counters, "sample_decompression"), 2);
    assert_int_equal(counters_limit(&sampling.counters, "redaction_depth"), 2 * redactions);
    finish(&sampling, receivers, MORE_SETS);
}

static void each_set_has_its_own_rule_sides_sizes_and_rate(void **state)
{
    struct sampling sampling;
    struct receiver sets[4];

    sampling_start(&sampling, "samplings: [{when_4xx: true}]", true, &SAMPLE_FORMAT_JSONL);
    put_set(&sampling, 1, &sets[0], "samplings: [{name: a, when_5xx: true, setting: {max_response_size: 4}}]");
    put_set(&sampling, 2, &sets[1], "samplings: [{name: b, min_duration: 1, setting: {require_request: false}}]");
    put_set(&sampling, 9, &sets[2],
            "samplings: [{max_per_second: 1, setting: {require_response: false, max_request_size: 2}}]");
    put_set(&sampling, SAMPLER_MAX_SETS - 1, &sets[3], "samplings: [{setting: {max_response_size: 11}}]");
    sampling.request.body = SLICE("asked");
    sampling.response.body = SLICE("caf\xc3\xa9 noirs");
    assert_false(sampling_offer(&sampling));
    assert_false(sampling_offer(&sampling));

    const char *const wanted[4][3] = {{"a 5xx", "asked", "caf"},
                                      {"b slow", "not kept", "caf\xc3\xa9 noirs"},
                                      {"- uri", "as", "not kept"},
                                      {"- uri", "asked", "caf\xc3\xa9 noirs"}};
    for (size_t index = 0; index < 4; index++) {
        assert_string_equal(sets[index].label, wanted[index][0]);
        assert_string_equal(sets[index].request, wanted[index][1]);
        assert_string_equal(sets[index].response, wanted[index][2]);
        assert_int_equal(sets[index].truncated, index == 0);
        assert_int_equal(sets[index].count, index == 2 ? 1 : 2);
    }
    assert_true(sampler_put_set(sampling.sampler, 1, &(struct sampler_set){0}));
    sampling_offer(&sampling);
    assert_true(sets[0].count == 2 && sets[3].count == 3);
    finish(&sampling, sets, 4);
}

static void no_set_sees_what_it_or_the_first_set_names(void **state)
{
    struct sampling sampling;
    struct receiver sets[4];

    sampling_start(&sampling, "redact: [shop]", true, &SAMPLE_FORMAT_JSONL);
    put_set(&sampling, 1, &sets[0], "samplings: [{}]");
    put_set(&sampling, 2, &sets[1], "{samplings: [{}], redact: [city]}");
    put_set(&sampling, 3, &sets[2], "{samplings: [{setting: {max_response_size: 8}}], redact: [city]}");
    sampling.response.body = SLICE("city=Lyon&shop=7&token=a&n=1");
    sampling_offer(&sampling);
    assert_string_equal(sets[1].response, "city=REDACTED&shop=REDACTED&token=REDACTED&n=1");
    assert_string_equal(sets[2].response, "city=RED");

    /* A set has no say in a call that it does not take. */
    sets[1].out_of_scope = sets[2].out_of_scope = true;
    sampling_offer(&sampling);
    assert_string_equal(sets[0].response, "city=Lyon&shop=REDACTED&token=REDACTED&n=1");
    assert_int_equal(sets[1].count, 1);

    sets[1].out_of_scope = false;
    put_set(&sampling, 0, &sets[3], "redact: [n]");
    sampling_offer(&sampling);
    assert_string_equal(sets[1].response, "city=REDACTED&shop=7&token=REDACTED&n=REDACTED");
    finish(&sampling, sets, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_is_decoded_and_redacted_once),
        cmocka_unit_test(each_set_has_its_own_rule_sides_sizes_and_rate),
        cmocka_unit_test(no_set_sees_what_it_or_the_first_set_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
