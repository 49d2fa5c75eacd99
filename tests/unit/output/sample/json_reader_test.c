/* A sample that is read back from its JSON must print as it did when it was new. */
#include "support/unit.h"

#include <stdlib.h>

#include "base/macros.h"
#include "output/sample/json.h"
#include "output/sample/json_reader.h"
#include "support/sampling.h"

struct example {
    const char *protocol;
    int http_status;
    const char *status; /* empty if unanswered */
    const char *grpc_status;
    const char *uri;
    struct slice body;
    const char *reason;  /* of a failure that no status shows, or NULL */
    const char *failure; /* what every format for people calls that */
};

struct printer {
    const struct sample_format *format;
    FILE *stream;
};

static char *print_new(const struct example *example, const struct sample_format *format)
{
    struct sampling sampling;
    struct call *call = &sampling.call;

    sampling_start(&sampling, "samplings: [{name: all, uri_pattern: ., when_5xx: true}]", false, format);
    sampling.site.target_hostname = "db.example";
    sampling.site.source_service = "front";
    sampling.site.tls = example->http_status == 200;
    sampling.request =
        (struct message){SLICE("b3: 80f198ee56343ba8\nX: \"é\"\n"), example->body, example->body.length, false, {0}};
    sampling.response = (struct message){SLICE("Content-Length: 9000\n"), SLICE("the start"), 9000, true, {0}};
    call->protocol = example->protocol;
    call->http_status = example->http_status;
    call->status = slice_of(example->status);
    call->grpc_status = slice_of(example->grpc_status);
    call->uri = slice_of(example->uri);
    call->version = SLICE("");
    call->error = call->answered = *example->status;
    call->aborted = example->reason && !strcmp(example->reason, "aborted");
    call->abandoned = example->reason && !strcmp(example->reason, "abandoned");
    call->refused_login = example->reason && !strcmp(example->reason, "login");
    call->login_error = slice_of(call->refused_login ? "too many clients" : "");
    call->error &= !call->abandoned;
    if (!call->answered || call->refused_login)
        call->response = NULL;
    assert_true(sampling_offer(&sampling));
    return sampling_finish(&sampling);
}

static void print_sample(void *listener, const struct sample *sample)
{
    const struct printer *printer = listener;

    if (printer->format->begin)
        printer->format->begin(printer->stream);
    printer->format->write(printer->stream, sample, 0);
    if (printer->format->end)
        printer->format->end(printer->stream);
}

static char *print_stored(const char *json, const struct sample_format *format)
{
    char *text = NULL;
    size_t length = 0;
    struct printer printer = {format, open_memstream(&text, &length)};
    struct error error;

    if (!sample_json_read(slice_of(json), print_sample, &printer, &error))
        fail_msg("%s", error.text);
    assert_int_equal(fclose(printer.stream), 0);
    return text;
}

static void every_format_prints_the_same_after_a_round_trip(void **state)
{
    static char every_byte[1000];
    const struct example examples[] = {
        {"http1", 503, "503", "", "/orders?a=b", SLICE("{\"é\":\"<\x1b\"}"), NULL, NULL},
        {"http1", 0, "", "", "/orders", SLICE(""), NULL, NULL},
        {"http2", 503, "503", "", "/", {every_byte, sizeof every_byte}, NULL, NULL},
        {"http2", 503, "503", "", "/", SLICE("\xff\0"), NULL, NULL},
        {"grpc", 200, "200", "14", "/shop.Stock/Reserve", SLICE("\0\0\0"), NULL, NULL},
        {"postgresql", 0, "42P01", "", "", SLICE("SELECT * FROM orders"), NULL, NULL},
        {"mysql", 0, "1146", "", "", SLICE("SELECT * FROM orders"), NULL, NULL},
        {"redis", 0, "", "", "", SLICE("GET key"), NULL, NULL},
        {"dns", 0, "SERVFAIL", "", "", SLICE("A example.org"), NULL, NULL},
        {"http1", 200, "200", "", "/", SLICE(""), "aborted", "response cut off"},
        {"http1", 503, "503", "", "/", SLICE(""), "abandoned", "caller gave up"},
        {"postgresql", 0, "53300", "", "", SLICE(""), "login", "too many clients"},
    };

    for (size_t at = 0; at < sizeof every_byte; at++)
        every_byte[at] = (char)at;
    for (size_t index = 0; index < ARRAY_LENGTH(examples); index++) {
        char *json = print_new(&examples[index], &SAMPLE_FORMAT_JSONL);
        for (const struct sample_format *const *format = SAMPLE_FORMATS; *format; format++) {
            char *wanted = print_new(&examples[index], *format);
            char *printed = print_stored(json, *format);
            assert_string_equal(printed, wanted);
            if (examples[index].reason) {
                assert_non_null(strstr(printed, examples[index].reason));
                assert_true(*format == &SAMPLE_FORMAT_JSONL || strstr(printed, examples[index].failure));
            }
            free(wanted);
            free(printed);
        }
        free(json);
    }
}

static void a_sample_without_error_or_tls_is_read(void **state)
{
    char *text = print_stored("{\"id\":\"7\",\"time\":\"2026-01-02T03:04:05.678Z\",\"reason\":\"slow\",\"status\":502,"
                              "\"target\":{\"name\":\"[2001:db8::7]:80\",\"pid\":null},\"protocol\":\"http1\"}",
                              SAMPLE_FORMATS[2]);

    assert_non_null(strstr(text, "\"startedDateTime\":\"2026-01-02T03:04:05.678Z\""));
    assert_non_null(strstr(text, "\"url\":\"http://[2001:db8::7]:80/\""));
    assert_non_null(strstr(text, "\"error\":true"));
    free(text);
}

static void a_sample_names_its_services_and_its_place(void **state)
{
    static const char *const cases[][3] = {
        {"\"target\":{\"name\":\"postgres\",\"pid\":7}", "-> postgres[7]  ",
         "\"service\":\"postgres\",\"pid\":7},\"pro"},
        {"\"target\":{\"name\":\"postgres\",\"service\":\"main\",\"pid\":7},\"port\":5432", "-> main[7]:5432  ",
         "\"service\":\"main\",\"pid\":7},\"port\":5432,"},
        {"\"target\":{\"name\":\"postgres\",\"pid\":7},\"path\":\"/run/pg\"", "-> postgres[7] /run/pg  ",
         "},\"path\":\"/run/pg\","},
        {"\"target\":{\"name\":\"/run/pg\"},\"path\":\"/run/pg\"", "-> /run/pg  ", "},\"path\":\"/run/pg\","},
        {"\"target\":{\"name\":\"192.0.2.7:5432\",\"service\":\"main\",\"hostname\":\"db.example\"}",
         "-> main (192.0.2.7:5432)  ", "},\"port\":5432,"},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        char json[256];
        snprintf(json, sizeof json, "{\"time\":\"1\",\"reason\":\"5xx\",\"status\":\"42P01\",%s}", cases[index][0]);
        char *text = print_stored(json, SAMPLE_FORMATS[0]);
        char *har = print_stored(json, SAMPLE_FORMATS[2]);
        assert_non_null(strstr(text, cases[index][1]));
        assert_non_null(strstr(text, "(error)\n"));
        assert_non_null(strstr(har, cases[index][2]));
        assert_null(strstr(har, "\"serverIPAddress\":\"::\""));
        free(text);
        free(har);
    }
}

static void damaged_json_gets_its_cause(void **state)
{
    static const char *const cases[][2] = {
        {"{\"time\":", "cannot read the stored sample: unexpected token"},
        {"[]", "no valid 'time'"},
        {"{\"time\":\"1\",\"request\":{\"body\":\"AA==\",\"encoding\":\"base64\"},"
         "\"response\":{\"body\":\"!\",\"encoding\":\"base64\"}}",
         "cannot read the stored sample's body"},
    };
    struct error error;

    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        assert_false(sample_json_read(slice_of(cases[index][0]), print_sample, NULL, &error));
        assert_non_null(strstr(error.text, cases[index][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_prints_the_same_after_a_round_trip),
        cmocka_unit_test(a_sample_without_error_or_tls_is_read),
        cmocka_unit_test(a_sample_names_its_services_and_its_place),
        cmocka_unit_test(damaged_json_gets_its_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
