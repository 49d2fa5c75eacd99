#include "proto/dns/dns.h"

#include "base/macros.h"
#include "proto/common/pairing.h"
#include "proto/dns/wire.h"
#include "support/dns_talk.h"
#include "support/unit.h"

#define ADDRESS SLICE("\xc0\0\2\7")
#define SOA(serial) SLICE("\2ns\0\0\0\0\0" serial "\0\0\0\1\0\0\0\2\0\0\0\3\0\0\0\4")

static struct parser *open_dns(enum transport transport)
{
    struct parser *parser = parser_open(&DNS_PROTOCOL);

    parser->context.transport = transport;
    return parser;
}

static void ask(struct parser *parser, unsigned id, const char *name, unsigned type)
{
    draft_send(parser, draft_begin(id, QUERY_FLAGS, name, type));
}

static void answer(struct parser *parser, unsigned id, const char *name, unsigned type, unsigned code)
{
    draft_send(parser, draft_begin(id, RESPONSE_FLAGS | code, name, type));
}

static void finish(struct parser *parser, const char *summary)
{
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), summary);
    parser_free(parser);
}

static void answers_pair_by_id_and_question_in_any_order(void **state)
{
    for (size_t split = 0; split < 3; split++) {
        struct parser *parser = open_dns(split ? TRANSPORT_TCP : TRANSPORT_UDP);

        parser->split = split;
        ask(parser, 1, "a.test", DNS_A);
        ask(parser, 1, "a.test", DNS_AAAA);
        ask(parser, 2, "B.test", DNS_A);
        ask(parser, 3, "c.test", 999);
        ask(parser, 4, "", DNS_NS);
        answer(parser, 2, "a.test", DNS_A, 0);
        answer(parser, 2, "b.TEST", DNS_A, 3);
        answer(parser, 1, "a.test", DNS_AAAA, 2);
        answer(parser, 3, NULL, 0, 1);
        answer(parser, 1, "a.test", DNS_A, DNS_TRUNCATED);
        assert_true(!parser_call(parser, 0)->error && parser_call(parser, 1)->error);
        assert_slice(parser_call(parser, 3)->response->body, "NOERROR (truncated)");
        finish(parser, "A b.test NXDOMAIN, AAAA a.test SERVFAIL, TYPE999 c.test FORMERR, A a.test NOERROR, "
                       "NS . unanswered");
    }
}

static void a_retry_is_the_same_call_until_it_times_out(void **state)
{
    struct parser *parser = open_dns(TRANSPORT_UDP);

    ask(parser, 1, "a.test", DNS_A);
    parser_wait(parser, 5 * SECOND_NS);
    ask(parser, 1, "a.test", DNS_A);
    answer(parser, 1, "a.test", DNS_A, 0);
    answer(parser, 1, "a.test", DNS_A, 0);
    assert_int_equal(parser_call(parser, 0)->end_ns - parser_call(parser, 0)->start_ns, 5 * SECOND_NS);
    ask(parser, 1, "a.test", DNS_A);
    parser_wait(parser, 60 * SECOND_NS);
    answer(parser, 1, "a.test", DNS_A, 0);
    finish(parser, "A a.test NOERROR, A a.test unanswered");
}

static void edns_extends_the_code(void **state)
{
    struct parser *parser = open_dns(TRANSPORT_UDP);

    for (unsigned code = 0; code <= 14; code += 7) {
        struct draft response = draft_begin(1, RESPONSE_FLAGS | code, "a.test", DNS_A);

        draft_add(&response, DRAFT_ADDITIONALS, "", DNS_OPT, 1U << 24, SLICE(""));
        ask(parser, 1, "a.test", DNS_A);
        draft_send(parser, response);
    }
    assert_true(parser_call(parser, 0)->error);
    finish(parser, "A a.test BADVERS, A a.test BADCOOKIE, A a.test RCODE30");
}

static void endpoints_fold_what_varies(void **state)
{
    struct parser *parser = open_dns(TRANSPORT_UDP);

    ask(parser, 1, "7.2.0.192.in-addr.arpa", DNS_PTR);
    ask(parser, 2, "b.a.9.8.ip6.arpa", DNS_PTR);
    ask(parser, 3, "ip-10-0-3-17.s3.test", DNS_A);
    ask(parser, 4, "\x1b[2J.test", DNS_A);
    draft_send(parser, draft_begin(5, DNS_UPDATE << 11, "zone.test", DNS_SOA));
    finish(parser, "PTR {id}.in-addr.arpa unanswered, PTR {id}.ip6.arpa unanswered, A {id}.s3.test unanswered, "
                   "A {id}.test unanswered, UPDATE zone.test unanswered");
}

static void addresses_get_the_name_that_was_asked(void **state)
{
    struct parser *parser = open_dns(TRANSPORT_UDP);
    struct draft response = draft_begin(1, RESPONSE_FLAGS, "Shop.test", DNS_A);

    draft_add(&response, DRAFT_ANSWERS, "b", DNS_CNAME, 5, SLICE("\1c\0"));
    draft_add(&response, DRAFT_ANSWERS, NULL, DNS_CNAME, 5, SLICE("\1b\0"));
    draft_add(&response, DRAFT_ANSWERS, "c", DNS_A, 9, ADDRESS);
    draft_add(&response, DRAFT_ANSWERS, "c", DNS_AAAA, 9, SLICE("\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\7"));
    draft_add(&response, DRAFT_ANSWERS, "c", DNS_A, 9, SLICE("\0\0\0\0"));
    draft_add(&response, DRAFT_ANSWERS, "stranger", DNS_A, 9, SLICE("\xc0\0\2\x08"));
    draft_add(&response, DRAFT_ADDITIONALS, "c", DNS_A, 9, SLICE("\xc0\0\2\x09"));
    draft_send(parser, response);
    assert_string_equal(parser->names, "");
    ask(parser, 1, "shop.test", DNS_A);
    draft_send(parser, response);
    assert_string_equal(parser->names, "192.0.2.7=shop.test 2001:db8::7=shop.test ");
    parser_free(parser);
}

static void samples_read_as_a_zone_file(void **state)
{
    struct parser *parser = open_dns(TRANSPORT_UDP);
    struct draft response = draft_begin(1, RESPONSE_FLAGS, "a.test", 255);

    draft_add(&response, DRAFT_ANSWERS, NULL, DNS_A, 30, ADDRESS);
    draft_add(&response, DRAFT_ANSWERS, NULL, DNS_MX, 30, SLICE("\0\x0a\2mx\xc0\x0c"));
    draft_add(&response, DRAFT_ANSWERS, NULL, DNS_TXT, 30, SLICE("\3a\"b\1\n"));
    draft_add(&response, DRAFT_ANSWERS, NULL, 46, 30, SLICE("abc"));
    draft_add(&response, DRAFT_AUTHORITIES, "test", DNS_SOA, 30, SOA("\7"));
    ask(parser, 1, "a.test", 255);
    draft_send(parser, response);
    assert_slice(parser_call(parser, 0)->request->body, "ANY a.test");
    assert_slice(parser_call(parser, 0)->response->body,
                 "NOERROR\na.test 30 A 192.0.2.7\na.test 30 MX 10 mx.a.test\na.test 30 TXT \"a\\034b\" \"\\010\"\n"
                 "a.test 30 RRSIG (3 bytes)\ntest 30 SOA ns . 7 1 2 3 4");
    assert_false(parser_call(parser, 0)->response->truncated);
    parser_free(parser);
}

static void loops_end(void **state)
{
    struct parser *parser = open_dns(TRANSPORT_UDP);
    struct draft response = draft_begin(1, RESPONSE_FLAGS, "a", DNS_A);

    draft_add(&response, DRAFT_ANSWERS, NULL, DNS_CNAME, 5, SLICE("\1x\xc0\x1f")); /* points at its own start */
    draft_add(&response, DRAFT_ANSWERS, NULL, DNS_CNAME, 5, SLICE("\xc0\x0c"));
    ask(parser, 1, "a", DNS_A);
    draft_send(parser, response);
    assert_slice(parser_call(parser, 0)->response->body, "NOERROR\na 5 CNAME (malformed)\na 5 CNAME a");
    parser_feed(parser, FROM_CLIENT, SLICE("\0\2\1\0\0\1\0\0\0\0\0\0\xc0\x0c\0\1\0\1"));
    assert_int_equal(counters_limit(&parser->counters, "unreadable_messages"), 1);
    finish(parser, "A a NOERROR");
}

/* Each digit is a SOA record with that serial and `a` an address, each in a message of its own but for the first two.
 */
static void check_transfer(unsigned type, const char *records)
{
    struct parser *parser = open_dns(TRANSPORT_TCP);
    struct draft response = draft_begin(1, RESPONSE_FLAGS, "test", type);

    ask(parser, 1, "test", type);
    for (size_t index = 0; records[index]; index++) {
        struct slice data = records[index] == 'a' ? ADDRESS : records[index] == '1' ? SOA("\1") : SOA("\2");

        assert_int_equal(parser->call_count, 0);
        draft_add(&response, DRAFT_ANSWERS, "test", records[index] == 'a' ? DNS_A : DNS_SOA, 5, data);
        if (index || !records[1]) {
            draft_send(parser, response);
            response = draft_begin(1, RESPONSE_FLAGS, NULL, 0);
        }
    }
    assert_int_equal(parser->call_count, 1);
    assert_string_equal(parser->names, "");
    parser_free(parser);
}

static void a_zone_transfer_is_one_call_to_its_last_record(void **state)
{
    check_transfer(DNS_AXFR, "2aaa2");
    check_transfer(DNS_IXFR, "2aaa2");
    check_transfer(DNS_IXFR, "21a2a2");
    check_transfer(DNS_IXFR, "2");
}

static void multicast_questions_are_never_unanswered(void **state)
{
    struct parser *parser = open_dns(TRANSPORT_UDP);

    draft_send(parser, draft_begin(0, 0, "_ipp._tcp.local", DNS_PTR));
    draft_send(parser, draft_begin(7, 0, "printer.local", DNS_A));
    draft_send(parser, draft_begin(8, 0, "printer", DNS_A));
    ask(parser, 9, "api.cluster.local", DNS_A);
    parser_wait(parser, 60 * SECOND_NS);
    assert_int_equal(parser->counters.limit_count, 0);
    finish(parser, "PTR _ipp._tcp.local one-way, A printer.local one-way, A printer one-way, "
                   "A api.cluster.local unanswered");
}

static void a_loss_makes_nothing_unanswered(void **state)
{
    for (enum transport transport = TRANSPORT_TCP; transport <= TRANSPORT_UDP; transport++) {
        struct parser *parser = open_dns(transport);
        struct draft response = draft_begin(1, RESPONSE_FLAGS, "a.test", DNS_A);

        draft_add(&response, DRAFT_ANSWERS, NULL, DNS_A, 30, ADDRESS);
        struct slice bytes = draft_bytes(&response, transport);
        ask(parser, 1, "a.test", DNS_A);
        ask(parser, 2, "b.test", DNS_A);
        ask(parser, 3, "c.test", DNS_A);
        parser_feed(parser, FROM_SERVER, slice_head(bytes, bytes.length - 3));
        assert_int_equal(parser_gap(parser, FROM_SERVER, 3), PARSE_OK);
        assert_int_equal(parser_gap(parser, FROM_SERVER, 26), PARSE_LOST);
        answer(parser, 3, "c.test", DNS_A, 5);
        parser_wait(parser, 60 * SECOND_NS);
        assert_int_equal(counters_limit(&parser->counters, "unpaired_calls"), 1);
        finish(parser, "A a.test NOERROR, A c.test REFUSED");
    }
}

static void waiting_queries_have_a_cap(void **state)
{
    struct parser *parser = open_dns(TRANSPORT_UDP);

    for (unsigned id = 1; id <= PAIRING_MAX_CALLS + 5; id++)
        ask(parser, id, "a.test", DNS_A);
    parser_wait(parser, 60 * SECOND_NS);
    assert_int_equal(parser->call_count, PAIRING_MAX_CALLS);
    assert_int_equal(counters_limit(&parser->counters, "pending_calls"), 5);
    assert_int_equal(pool_used(parser->context.pool), 0);
    parser_free(parser);
}

static void either_side_of_a_stream_may_hang_or_leave_early(void **state)
{
    struct parser *parser = open_dns(TRANSPORT_TCP);
    struct draft cut = draft_begin(2, RESPONSE_FLAGS, "b.test", DNS_A);

    ask(parser, 1, "a.test", DNS_A);
    ask(parser, 2, "b.test", DNS_A);
    parser_wait(parser, WAITING_NS);
    assert_int_equal(parser->context.waiting, 2);
    parser->context.client_hung_up = true;
    answer(parser, 1, "a.test", DNS_A, 0);
    draft_add(&cut, DRAFT_ANSWERS, NULL, DNS_A, 60, ADDRESS);
    struct slice bytes = draft_bytes(&cut, TRANSPORT_TCP);
    parser_feed(parser, FROM_SERVER, slice_head(bytes, bytes.length - 2));
    parser_server_leaves(parser);
    finish(parser, "A a.test NOERROR late, A b.test NOERROR aborted");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_pair_by_id_and_question_in_any_order),
        cmocka_unit_test(a_retry_is_the_same_call_until_it_times_out),
        cmocka_unit_test(edns_extends_the_code),
        cmocka_unit_test(endpoints_fold_what_varies),
        cmocka_unit_test(addresses_get_the_name_that_was_asked),
        cmocka_unit_test(samples_read_as_a_zone_file),
        cmocka_unit_test(loops_end),
        cmocka_unit_test(a_zone_transfer_is_one_call_to_its_last_record),
        cmocka_unit_test(multicast_questions_are_never_unanswered),
        cmocka_unit_test(a_loss_makes_nothing_unanswered),
        cmocka_unit_test(waiting_queries_have_a_cap),
        cmocka_unit_test(either_side_of_a_stream_may_hang_or_leave_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
