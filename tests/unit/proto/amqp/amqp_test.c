#include "proto/amqp/amqp.h"
#include "support/broker_messages.h"
#include "support/parser.h"
#include "support/unit.h"

static void client(struct parser *parser, int channel, int class, int number, const char *fields)
{
    parser_feed(parser, FROM_CLIENT, amqp_method(channel, class, number, fields));
}

static void server(struct parser *parser, int channel, int class, int number, const char *fields)
{
    parser_feed(parser, FROM_SERVER, amqp_method(channel, class, number, fields));
}

static void confirms_go_by_number(void **state)
{
    struct parser *parser = parser_open(&AMQP_PROTOCOL);

    parser->split = 3;
    client(parser, 1, 85, 10, "1:0");
    server(parser, 1, 85, 11, "");
    client(parser, 1, 60, 40, "2:0 1=a 1=key 1:0");
    parser_feed(parser, FROM_CLIENT, amqp_frame(2, 1, "2:60 2:0 8:5 2:0"));
    parser_feed(parser, FROM_CLIENT, amqp_frame(3, 1, "z:5"));
    client(parser, 1, 60, 40, "2:0 1= 1=b 1:1");
    client(parser, 1, 60, 40, "2:0 1=c 1= 1:0");
    server(parser, 1, 60, 120, "8:3 1:0");
    server(parser, 1, 60, 50, "2:312 1=NO_ROUTE 1= 1=b");
    server(parser, 1, 60, 80, "8:2 1:1");
    assert_string_equal(parser_summary(parser),
                        "confirm.select OK, basic.publish c NACK, basic.publish a OK, basic.publish b 312");
    assert_slice(parser_call(parser, 2)->request->body, "zzzzz");
    assert_false(parser_call(parser, 2)->request->truncated);
    parser_free(parser);
}

static void confirms_are_learnt_in_mid_stream(void **state)
{
    struct parser *parser = parser_open(&AMQP_PROTOCOL);

    parser->context.joined_late = true;
    for (int round = 0; round < 2; round++) {
        client(parser, 1, 60, 40, "2:0 1=a 1= 1:0");
        server(parser, 1, 60, 80, "8:900 1:0");
    }
    assert_true(parser_call(parser, 0)->one_way && parser_call(parser, 1)->answered && parser->call_count == 2);
    parser_free(parser);
}

static void a_broker_in_trouble_fails_a_call(void **state)
{
    struct parser *parser = parser_open(&AMQP_PROTOCOL);

    server(parser, 0, 10, 60, "1=memory");
    server(parser, 0, 10, 50, "2:320 1=shutdown 4:0");
    assert_string_equal(parser_summary(parser), "IDLE BLOCKED, IDLE 320");
    parser_free(parser);
}

static void generated_names_fold(void **state)
{
    struct parser *parser = parser_open(&AMQP_PROTOCOL);

    client(parser, 1, 60, 40, "2:0 1= 1=amq.gen-JzTY20BRgKO 1:0");
    client(parser, 1, 60, 40, "2:0 1= 1=reply.7d444840-9dc0-11d1-b245-5ffdce74fad2.box 1:0");
    assert_slice(parser_call(parser, 0)->endpoint, "basic.publish amq.gen-{id}");
    assert_slice(parser_call(parser, 1)->endpoint, "basic.publish reply.{id}.box");
    parser_free(parser);
}

static void channels_and_consumers_have_caps(void **state)
{
    struct parser *parser = parser_open(&AMQP_PROTOCOL);

    for (int channel = 1; channel <= 260; channel++) {
        client(parser, channel, 85, 10, "1:1");
        client(parser, channel, 60, 20, "2:0 1=jobs 1=tag 1:8");
    }
    assert_int_equal(counters_limit(&parser->counters, "broker_names"), 8);
    parser_free(parser);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(confirms_go_by_number),
        cmocka_unit_test(confirms_are_learnt_in_mid_stream),
        cmocka_unit_test(a_broker_in_trouble_fails_a_call),
        cmocka_unit_test(generated_names_fold),
        cmocka_unit_test(channels_and_consumers_have_caps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
