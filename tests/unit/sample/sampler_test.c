#include "support/unit.h"

#include <stdlib.h>

#include "output/sample/har.h"
#include "output/sample/json.h"
#include "output/sample/text.h"
#include "sample/rate.h"
#include "sample/trace_id.h"
#include "support/sampling.h"
#include "talkmap/time.h"

#define EVERY_CALL "samplings: [{}]"
#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"

/* `wanted` has `'` for `"`. */
static void check_json(json_t *value, const char *wanted)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

    assert_non_null(text);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_string_equal(text, wanted);
    free(text);
}

static void offer_example(struct sampling *sampling, bool redact, const struct sample_format *format)
{
    sampling_start(sampling, "{samplings: [{name: errors, when_5xx: true}], redact: [x-shop]}", redact, format);
    sampling->call.uri = SLICE("/orders?token=a&b=<");
    sampling->request.headers = SLICE("Host: shop\r\nCookie: a=1; b=2\r\nX-Shop: 7\r\nX-Long: a\r\n\tb \r\n");
    sampling->request.body = SLICE("sku=7\r\n\x1b[2J\rx");
    sampling->request.body_size = 13;
    sampling->response = (struct message){SLICE("Location: /?token=a\n"), SLICE("\xff\0a\1"), 9000, true, {0}};
    assert_true(sampling_offer(sampling));
}

static void jsonl_has_every_field(void **state)
{
    struct sampling sampling;

    offer_example(&sampling, true, &SAMPLE_FORMAT_JSONL);
    json_t *sample = sampling_finish_json(&sampling);
    check_json(sample, "{'schema':1,'time':'2026-12-25T10:00:03.412Z','rule':'errors','reason':'5xx','edge':'e1',"
                       "'source':{'name':'nginx','service':'nginx','pid':410},'target':{'name':'192.0.2.7:9000','"
                       "service':'192.0.2.7:9000','pid':null},'port':9000,"
                       "'protocol':'http1','tls':false,'endpoint':'POST /orders','error':true,"
                       "'trace_id':null,'method':'POST',"
                       "'uri':'/orders?token=REDACTED&b=<','status':503,'duration_ms':48.5,"
                       "'request':{'headers':[['Host','shop'],['Cookie','REDACTED'],['X-Shop','REDACTED'],"
                       "['X-Long','a b']],'body':'sku=7\\r\\n\\u001B[2J\\rx','encoding':'utf-8','truncated':false},"
                       "'response':{'headers':[['Location','/?token=REDACTED']],'body':'/wBhAQ==',"
                       "'encoding':'base64','truncated':true}}");
    json_decref(sample);
}

static void text_obeys_no_control(void **state)
{
    struct sampling sampling;

    offer_example(&sampling, false, &SAMPLE_FORMAT_TEXT);
    char *text = sampling_finish(&sampling);
    assert_string_equal(
        text, "2026-12-25T10:00:03.412Z  nginx[410] -> 192.0.2.7:9000  POST /orders?token=a&b=<  503  48.5ms  "
              "(5xx, rule errors)\n"
              "  request\n    Host: shop\n    Cookie: a=1; b=2\n    X-Shop: 7\n    X-Long: a b\n"
              "    | sku=7\n    | \\x1b[2J\\x0dx\n"
              "  response\n    Location: /?token=a\n"
              "    | ff 00 61 01                                      ..a.\n"
              "    [binary, 4B]\n    [truncated; the body as sent had 9.00kB]\n");
    free(text);
}

static void make_unanswered(struct call *call)
{
    call->answered = call->error = false;
    call->http_status = 0;
    call->status = SLICE("");
    call->response = NULL;
}

static void har_entries(void **state)
{
    struct sampling sampling;

    offer_example(&sampling, false, &SAMPLE_FORMAT_HAR);
    make_unanswered(&sampling.call);
    sampling.call.uri = SLICE("/a b#c");
    sampling.request = (struct message){0};
    assert_true(sampling_offer(&sampling));
    json_t *har = sampling_finish_json(&sampling);
    json_t *entries = json_object_get(json_object_get(har, "log"), "entries");
    json_t *request = json_object_get(json_array_get(entries, 0), "request");
    check_json(json_object_get(request, "url"), "'http://shop/orders?token=a&b=%3C'");
    check_json(json_object_get(request, "cookies"), "[{'name':'a','value':'1'},{'name':'b','value':'2'}]");
    check_json(json_object_get(request, "queryString"), "[{'name':'token','value':'a'},{'name':'b','value':'<'}]");
    check_json(json_object_get(json_object_get(json_array_get(entries, 0), "response"), "content"),
               "{'size':9000,'mimeType':'','text':'/wBhAQ==','encoding':'base64','_truncated':true}");
    check_json(json_object_get(json_array_get(entries, 1), "request"),
               "{'method':'POST','url':'http://192.0.2.7:9000/a%20b','httpVersion':'HTTP/1.1','cookies':[],"
               "'headers':[],'headersSize':-1,'bodySize':0,'queryString':[]}");
    check_json(json_object_get(json_array_get(entries, 1), "response"),
               "{'status':0,'statusText':'','httpVersion':'HTTP/1.1','cookies':[],'headers':[],'headersSize':-1,"
               "'bodySize':-1,'content':{'size':0,'mimeType':''},'redirectURL':''}");
    json_decref(har);

    sampling_start(&sampling, EVERY_CALL, true, &SAMPLE_FORMAT_HAR);
    har = sampling_finish_json(&sampling);
    check_json(har, "{'log':{'version':'1.2','creator':{'name':'talkmap','version':'" TALKMAP_VERSION "'},"
                    "'entries':[]}}");
    json_decref(har);
}

static void a_dropped_request_still_gives_its_trace(void **state)
{
    struct sampling sampling;

    sampling_start(&sampling,
                   "samplings: [{when_5xx: true, setting: {require_request: false, max_response_size: 100}}]", true,
                   &SAMPLE_FORMAT_JSONL);
    struct message_limits limits = sampler_message_limits(sampling.sampler);
    assert_true(limits.keep);
    assert_int_equal(limits.request_body, 0);
    assert_int_equal(limits.response_body, 404); /* 100 letters of UTF-32 behind their mark */
    make_unanswered(&sampling.call);
    sampling.request.headers = SLICE("TraceParent: 00-" TRACE "-00f067aa0ba902b7-01\r\n");
    sampling_offer(&sampling);
    json_t *sample = sampling_finish_json(&sampling);
    check_json(json_object_get(sample, "trace_id"), "'" TRACE "'");
    check_json(json_object_get(sample, "reason"), "'unanswered'");
    check_json(json_object_get(sample, "status"), "null");
    check_json(json_object_get(sample, "request"), "null");
    check_json(json_object_get(sample, "response"), "null");
    json_decref(sample);
}

static void trace_headers(void **state)
{
    char id[TRACE_ID_SIZE];

    assert_slice(trace_find_id(SLICE("sw8: 1-YS5iLjE=-c2Vn-3-cw==-aQ==-Lw==-aDox"), id), "a.b.1");
    assert_slice(trace_find_id(SLICE("b3: " TRACE "-e457b5a2e4d86bd1-1"), id), TRACE);
    assert_slice(trace_find_id(SLICE("b3: 0\nX-B3-TraceId: e457b5a2e4d86bd1"), id), "e457b5a2e4d86bd1");
    assert_slice(trace_find_id(SLICE("traceparent: 00-00000000000000000000000000000000-1-01\nsw8: 1-!-"), id), "");
}

static int offer_many(struct sampling *sampling, int count, uint64_t time_ms)
{
    int sampled = 0;

    sampling->call.end_ns = time_ms * MILLISECOND_NS;
    while (count--)
        sampled += sampling_offer(sampling);
    return sampled;
}

static void rate_is_for_each_rule_and_edge(void **state)
{
    struct sampling sampling;

    sampling_start(&sampling, "samplings: [{max_per_second: 3}, {uri_pattern: ^/b}]", true, &SAMPLE_FORMAT_TEXT);
    assert_int_equal(offer_many(&sampling, 5, 100900), 3);
    assert_int_equal(offer_many(&sampling, 5, 101100), 0);
    assert_int_equal(offer_many(&sampling, 5, 100800), 0);
    assert_int_equal(counters_limit(&sampling.counters, "samples_per_second"), 12);
    assert_int_equal(offer_many(&sampling, 5, 101900), 3);
    assert_int_equal(offer_many(&sampling, 5, 5000), 3); /* the clock was set back */
    sampling.site.edge_id = "e2";
    assert_int_equal(offer_many(&sampling, 5, 5000), 3);
    sampling.call.uri = SLICE("/b");
    assert_int_equal(offer_many(&sampling, 101, 5000), 100);
    free(sampling_finish(&sampling));
}

static void rate_table_is_capped_and_reused(void **state)
{
    struct counters counters = {0};
    struct rate *rate = rate_create(&counters);
    struct rule rule = {.max_per_second = 1};

    for (uint64_t second = 1; second <= 2; second++) {
        for (size_t index = 0; index <= RATE_MAX_ENTRIES; index++, rule.index++)
            assert_int_equal(rate_admit(rate, &rule, "e1", second * SECOND_NS), index < RATE_MAX_ENTRIES);
        assert_int_equal(counters_limit(&counters, "sampled_edges"), second);
    }
    rate_destroy(rate);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jsonl_has_every_field),
        cmocka_unit_test(text_obeys_no_control),
        cmocka_unit_test(har_entries),
        cmocka_unit_test(a_dropped_request_still_gives_its_trace),
        cmocka_unit_test(trace_headers),
        cmocka_unit_test(rate_is_for_each_rule_and_edge),
        cmocka_unit_test(rate_table_is_capped_and_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
