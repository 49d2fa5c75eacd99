/* What is taken for Redis or DNS, and what never is. */
#include "base/macros.h"
#include "proto/dns/dns.h"
#include "proto/protocols.h"
#include "proto/redis/redis.h"
#include "support/dns_talk.h"
#include "support/unit.h"

static enum probe_result probe_redis(const char *text, bool stream_start)
{
    return REDIS_PROTOCOL.probe(&(struct probe_input){slice_of(text), TRANSPORT_TCP, stream_start});
}

static enum probe_result probe_dns(struct draft draft, enum transport transport)
{
    return DNS_PROTOCOL.probe(&(struct probe_input){draft_bytes(&draft, transport), transport, true});
}

static void redis_is_known_by_either_side(void **state)
{
    assert_int_equal(probe_redis("*1\r\n$6\r\nNOSUCH\r\n", true), PROBE_FROM_CLIENT);
    assert_int_equal(probe_redis("*2\r\n$3\r\nget\r\n", false), PROBE_FROM_CLIENT);
    assert_int_equal(probe_redis("*2\r\n$3\r\nge", false), PROBE_MORE);
    assert_int_equal(probe_redis("PING\r\n", true), PROBE_FROM_CLIENT);
    assert_int_equal(probe_redis("set a b ex 10\n", true), PROBE_FROM_CLIENT);
    assert_int_equal(probe_redis("HGET a b\r\n", false), PROBE_FROM_CLIENT);
    assert_int_equal(probe_redis("-DENIED Redis is running in protected mode", true), PROBE_FROM_SERVER);
    assert_int_equal(probe_redis("*3\r\n$7\r\nmessage\r\n$1\r\na", false), PROBE_FROM_SERVER);
    assert_int_equal(probe_redis("+1700000000.000001 [0 lua]", false), PROBE_FROM_SERVER);
}

static void a_reply_is_not_taken_for_a_command(void **state)
{
    assert_int_equal(probe_redis("*2\r\n$4\r\nname\r\n$3\r\nkim\r\n", false), PROBE_NO);
    assert_int_equal(probe_redis("*4\r\n$4\r\ntype\r\n", false), PROBE_NO);
    assert_int_equal(probe_redis("*3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n", false), PROBE_NO);
}

static void dns_is_known_by_either_side(void **state)
{
    for (enum transport transport = TRANSPORT_TCP; transport <= TRANSPORT_UNIX; transport++) {
        assert_int_equal(probe_dns(draft_begin(7, QUERY_FLAGS, "a.test", 1), transport), PROBE_FROM_CLIENT);
        assert_int_equal(probe_dns(draft_begin(7, RESPONSE_FLAGS, "", 2), transport), PROBE_FROM_SERVER);
    }
    assert_int_equal(probe_dns(draft_begin(0, 0x8400, "printer.local", 1), TRANSPORT_UDP), PROBE_NO);
    assert_int_equal(probe_dns(draft_begin(7, 0x0110, "FHEPFCELEHFCEPFFFACACACACACACABN", 32), TRANSPORT_UDP),
                     PROBE_NO);
}

static void require_refusal(struct slice bytes, bool stream_start)
{
    const struct protocol *const protocols[] = {&REDIS_PROTOCOL, &DNS_PROTOCOL};

    for (size_t index = 0; index < 2 * ARRAY_LENGTH(protocols); index++) {
        struct probe_input input = {bytes, index % 2 ? TRANSPORT_UDP : TRANSPORT_TCP, stream_start};
        enum probe_result result = protocols[index / 2]->probe(&input);

        if (result != PROBE_NO && result != PROBE_MORE)
            fail_msg("taken for %s: %.*s", protocols[index / 2]->name, (int)bytes.length, bytes.data);
    }
}

static void other_protocols_are_refused(void **state)
{
    const struct slice openings[] = {
        SLICE("get key\r\n"),
        SLICE("set key 0 900 5\r\nhello\r\n"),
        SLICE("append key 0 0 1\r\nx\r\n"),
        SLICE("incr key 1\r\n"),
        SLICE("touch key 10\r\n"),
        SLICE("\x80\x00\x00\x03\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0\0\0\0\0\0key"), /* binary memcached */
        SLICE("220 mail.test ESMTP\r\n"),
        SLICE("+OK POP3 ready\r\n"),
        SLICE("* OK IMAP4rev1 ready\r\n"),
        SLICE("SSH-2.0-OpenSSH_9.2\r\n"),
        SLICE("INFO {\"server_id\":\"n\"}\r\n"),
        SLICE("GET /index.html\r\n"),
        SLICE("SUBSCRIBE sip:kim@a.test SIP/2.0\r\n"),
        SLICE("hello world\n"),
        SLICE("AMQP\0\0\x09\x01"),
        SLICE("\0\0\0\x11\0\x12\0\x01\0\0\0\x01\0\x07rdkafka"),
        SLICE("\x1a\0\0\0\x01\0\0\0\0\0\0\0\xdd\x07\0\0\0\0\0\0\0\x05\0\0\0\0"), /* MongoDB */
        SLICE("set.size:1|c\nget:2|ms"),
        SLICE("\x23\0\x06\xec\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0ntp-time"),
        SLICE("\xc3\0\0\0\x01\x08quic-cid\0\0\x44\x9e\0\0\0\x02"),
        SLICE("\0\x01\0\0\x21\x12\xa4\x42stun-request"),
        SLICE("\x80\0\0\x01\0\x01\0\0\0\0\0\0\0\0\x01\0\x01\xff\xff\xff"), /* RTP that begins as a query does */
    };
    /* Servers of these speak first, so they matter only in mid-stream. */
    const char *const lines[] = {
        "PING\r\n", "PONG\r\n",       "+OK\r\n",         "-ERR 'Stale'\r\n", "AUTH PLAIN abc\r\n", "TYPE I\r\n",
        "QUIT\r\n", "* 3 EXISTS\r\n", "RETR 1\r\n",      "a1 SELECT x\r\n",  "PUB a 2\r\nhi\r\n",  "SELECT 1\n",
        "END\r\n",  "STORED\r\n",     "SUBSCRIBE\nid:1", "EHLO a.test\r\n",
    };

    for (size_t index = 0; index < 2 * ARRAY_LENGTH(openings); index++)
        require_refusal(openings[index / 2], index % 2);
    for (size_t index = 0; index < ARRAY_LENGTH(lines); index++)
        require_refusal(slice_of(lines[index]), false);
}

static void random_bytes_are_refused(void **state)
{
    uint64_t seed = 1;
    char bytes[1200];

    for (size_t index = 0; index < sizeof bytes; index++)
        bytes[index] = (char)random_below(&seed, 256);
    for (size_t round = 0; round < 200000; round++) {
        for (size_t index = 0; index < 24; index++)
            bytes[index] = (char)random_below(&seed, 256);
        require_refusal((struct slice){bytes, 1 + random_below(&seed, sizeof bytes)}, round % 2);
    }
}

static void brokers_and_mongodb_are_each_known_by_one_probe(void **state)
{
    const struct slice openings[] = {
        SLICE("AMQP\0\0\x09\x01"),
        SLICE("\0\0\0\x11\0\x12\0\x01\0\0\0\x01\0\x07rdkafka"),
        SLICE("\x1a\0\0\0\x01\0\0\0\0\0\0\0\xdd\x07\0\0\0\0\0\0\0\x05\0\0\0\0"),
        SLICE("AMQP\0\1\0\0"),                                   /* AMQP 1.0 */
        SLICE("\0\0\0\x2d\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x75\x30"), /* ZooKeeper */
    };
    const char *const names[] = {"amqp", "kafka", "mongodb", "", ""};

    for (size_t index = 0; index < ARRAY_LENGTH(openings); index++) {
        for (const struct protocol *const *each = PROTOCOLS; *each; each++) {
            enum probe_result result = (*each)->probe(&(struct probe_input){openings[index], TRANSPORT_TCP, true});
            assert_int_equal(result >= PROBE_FROM_CLIENT, !strcmp((*each)->name, names[index]));
        }
    }
}

static void every_protocol_has_a_family_and_a_redaction_hook(void **state)
{
    for (const struct protocol *const *each = PROTOCOLS; *each; each++) {
        assert_int_not_equal(protocol_family((*each)->name), FAMILY_UNKNOWN);
        assert_non_null((*each)->redact);
    }
    assert_int_equal(protocol_family("grpc"), FAMILY_HTTP);
    assert_int_equal(protocol_family("unknown"), FAMILY_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_protocol_has_a_family_and_a_redaction_hook),
        cmocka_unit_test(brokers_and_mongodb_are_each_known_by_one_probe),
        cmocka_unit_test(redis_is_known_by_either_side),
        cmocka_unit_test(a_reply_is_not_taken_for_a_command),
        cmocka_unit_test(dns_is_known_by_either_side),
        cmocka_unit_test(other_protocols_are_refused),
        cmocka_unit_test(random_bytes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
