/* Samples of calls that are not plain HTTP/1, in each format, and rules that name protocols. */
#include <stdlib.h>

#include "output/sample/har.h"
#include "output/sample/json.h"
#include "output/sample/json_reader.h"
#include "output/sample/text.h"
#include "support/rules.h"
#include "support/sampling.h"
#include "support/unit.h"

#define ERRORS "samplings: [{when_5xx: true}]"

static void make_query(struct sampling *sampling)
{
    sampling->site.target_hostname = "db.example";
    sampling->request = (struct message){.body = SLICE("SELECT * FROM orders"), .body_size = 20};
    sampling->response = (struct message){0};
    sampling->call.protocol = "postgresql";
    sampling->call.http_status = 0;
    sampling->call.status = SLICE("42P01");
    sampling->call.method = SLICE("SELECT");
    sampling->call.uri = sampling->call.version = SLICE("");
    sampling->call.endpoint = SLICE("SELECT orders");
}

static void make_grpc(struct sampling *sampling)
{
    sampling->site.tls = true;
    sampling->request = (struct message){SLICE("content-type: application/grpc+proto\n"), SLICE("abc"), 3, false, {0}};
    sampling->call.protocol = "grpc";
    sampling->call.http_status = 200;
    sampling->call.status = SLICE("200");
    sampling->call.grpc_status = SLICE("14");
    sampling->call.uri = sampling->call.endpoint = SLICE("/shop.Stock/Reserve");
}

static char *print(void (*make)(struct sampling *), const struct sample_format *format)
{
    struct sampling sampling;

    sampling_start(&sampling, ERRORS, true, format);
    make(&sampling);
    assert_true(sampling_offer(&sampling));
    return sampling_finish(&sampling);
}

static void write_har(void *stream, const struct sample *sample)
{
    SAMPLE_FORMAT_HAR.write(stream, sample, 0);
}

/* As the daemon gives a sample that it has stored. */
static char *print_stored_har(void (*make)(struct sampling *))
{
    char *json = print(make, &SAMPLE_FORMAT_JSONL);
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    struct error error;

    assert_true(sample_json_read(slice_of(json), write_har, stream, &error));
    assert_int_equal(fclose(stream), 0);
    free(json);
    return text;
}

/* Frees the text. */
static void assert_holds(char *text, const char *const *pieces)
{
    for (; *pieces; pieces++) {
        if (!strstr(text, *pieces))
            fail_msg("no \"%s\" in\n%s", *pieces, text);
    }
    free(text);
}

#define ASSERT_HOLDS(text, ...) assert_holds(text, (const char *const[]){__VA_ARGS__, NULL})

static void a_query_shows_its_statement_and_code(void **state)
{
    ASSERT_HOLDS(print(make_query, &SAMPLE_FORMAT_TEXT),
                 "-> db.example (192.0.2.7:9000)  postgresql SELECT orders  error 42P01  48.5ms",
                 "  request\n    | SELECT * FROM orders\n");
    ASSERT_HOLDS(print(make_query, &SAMPLE_FORMAT_JSONL), "\"hostname\":\"db.example\"", "\"error\":true",
                 "\"uri\":null,\"status\":\"42P01\"");
    for (int stored = 0; stored < 2; stored++)
        ASSERT_HOLDS(stored ? print_stored_har(make_query) : print(make_query, &SAMPLE_FORMAT_HAR),
                     "\"url\":\"postgresql://192.0.2.7:9000/SELECT%20orders\"", "\"mimeType\":\"text/plain\"",
                     "\"status\":0,\"statusText\":\"42P01\"", "\"hostname\":\"db.example\"");
}

static void a_failed_grpc_call_does_not_pass_for_a_200(void **state)
{
    ASSERT_HOLDS(print(make_grpc, &SAMPLE_FORMAT_TEXT), "POST /shop.Stock/Reserve  gRPC UNAVAILABLE  48.5ms");
    ASSERT_HOLDS(print(make_grpc, &SAMPLE_FORMAT_JSONL), "\"tls\":true", "\"error\":true,\"grpc_status\":\"14\"",
                 "\"status\":200", "\"body\":\"YWJj\",\"encoding\":\"base64\"");
    for (int stored = 0; stored < 2; stored++)
        ASSERT_HOLDS(stored ? print_stored_har(make_grpc) : print(make_grpc, &SAMPLE_FORMAT_HAR),
                     "\"url\":\"https://192.0.2.7:9000/shop.Stock/Reserve\"",
                     "\"status\":200,\"statusText\":\"UNAVAILABLE\"");
}

static bool is_sampled(const char *rules, void (*make)(struct sampling *))
{
    struct sampling sampling;

    sampling_start(&sampling, rules, true, &SAMPLE_FORMAT_JSONL);
    make(&sampling);
    bool sampled = sampling_offer(&sampling);
    free(sampling_finish(&sampling));
    return sampled;
}

static void a_rule_is_passed_over_for_other_protocols(void **state)
{
    const char *only = "samplings: [{protocols: [http1, grpc]}]";
    const char *except = "samplings: [{when_5xx: true}, {uri_pattern: ., protocols: [grpc], when_5xx: false}]";
    struct error error;

    assert_true(is_sampled(only, make_grpc) && !is_sampled(only, make_query));
    assert_true(!is_sampled(except, make_grpc) && is_sampled(except, make_query));
    assert_true(is_sampled("samplings: [{uri_pattern: ^SELECT orders$}]", make_query));
    assert_null(rules_parse("rules", SLICE("samplings: [{protocols: [postgres]}]"), &error));
    assert_non_null(strstr(error.text, "rules:1: no call has the protocol 'postgres'"));
    assert_null(rules_parse("rules", SLICE("samplings: [{protocols: []}]"), &error));
    assert_null(rules_parse("rules", SLICE("samplings: [{protocols: grpc}]"), &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_query_shows_its_statement_and_code),
        cmocka_unit_test(a_failed_grpc_call_does_not_pass_for_a_200),
        cmocka_unit_test(a_rule_is_passed_over_for_other_protocols),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
