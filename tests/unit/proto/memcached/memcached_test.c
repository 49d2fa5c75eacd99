#include "proto/memcached/memcached.h"

#include "base/macros.h"
#include "base/pool.h"
#include "proto/protocols.h"
#include "support/memcached_packets.h"
#include "support/parser.h"
#include "support/unit.h"

static const struct {
    const char *client;
    const char *server;
    const char *calls;
} EXAMPLES[] = {
    {"get a b\r\ngets c\r\ngat 9 d\r\n",
     "VALUE a 0 5\r\nEND\r\n\r\nVALUE b 0 0\r\n\r\nEND\r\nEND\r\nSERVER_ERROR out of memory\r\n",
     "get HIT, gets MISS, gat SERVER_ERROR"},
    {"set a 0 0 7\r\nget x\r\n\r\nadd a 0 -1 0\r\n\r\ncas a 0 0 1 7\r\nx\r\n", "STORED\r\nNOT_STORED\r\nEXISTS\r\n",
     "set STORED, add NOT_STORED, cas EXISTS"},
    {"set a 0 0 1 noreply\r\nx\r\ndelete a noreply\r\nget noreply\r\n", "END\r\n",
     "set one-way, delete one-way, get MISS"},
    {"incr a 1\r\ndecr b 1\r\ntouch a 5\ndelete a\r\n", "18 \r\nCLIENT_ERROR non-numeric\r\nTOUCHED\r\nNOT_FOUND\r\n",
     "incr OK, decr CLIENT_ERROR, touch TOUCHED, delete NOT_FOUND"},
    {"set a 0 0 x\r\nhush\r\n", "CLIENT_ERROR bad command line format\r\nERROR\r\n", "set CLIENT_ERROR, unknown ERROR"},
    {"set a 0 0 8\r\nkim hush\r\n", "CLIENT_ERROR authentication failure\r\n", "LOGIN CLIENT_ERROR refused"},
    {"stats\r\nversion\r\nlru_crawler metadump all\r\nlru_crawler crawl 1\r\nquit\r\n",
     "STAT pid 1\r\nSTAT x 2\r\nEND\r\nVERSION 1.6\r\nkey=a exp=1\nEND\r\nBUSY at work\r\n",
     "stats OK, version OK, lru_crawler OK, lru_crawler ERROR, quit one-way"},
    {"ms a 2 T9\r\nhi\r\nmg a v\r\nmg b v\r\nma n\r\nme a\r\n", "HD\r\nVA 2\r\nhi\r\nEN\r\nNF\r\nME a exp=9\r\n",
     "ms HD, mg VA, mg EN, ma NF, me ME"},
    {"ms a 1 q\r\nx\r\nmg a v q O1\r\nmg b v q O2\r\nmg c q k\r\nmg d q k\r\nmd e q\r\nmn\r\n",
     "VA 1 O2\r\nx\r\nHD kd\r\nMN\r\n", "ms one-way, mg one-way, mg VA, mg one-way, mg HD, md one-way, mn MN"},
    {"ms a 1 q\r\nx\r\nms b 1\r\nx\r\nms c 1 q\r\nx\r\nget a\r\n", "HD\r\nNS\r\n",
     "ms one-way, ms HD, ms NS, get unanswered"},
};

static void examples_give_their_calls_under_every_split(void **state)
{
    for (size_t index = 0; index < ARRAY_LENGTH(EXAMPLES) * 8; index++) {
        struct parser *parser = parser_open(&MEMCACHED_PROTOCOL);

        parser->split = index % 8;
        parser_client(parser, EXAMPLES[index / 8].client);
        parser_server(parser, EXAMPLES[index / 8].server);
        parser_close(parser, CLOSE_ENDED);
        assert_string_equal(parser_summary(parser), EXAMPLES[index / 8].calls);
        assert_int_equal(parser->counters.limit_count, 0);
        for (size_t call = 0; call < parser->call_count; call++)
            assert_int_equal(call_has_failed(parser_call(parser, call)) && parser_call(parser, call)->answered,
                             memmem(parser_call(parser, call)->status.data, parser_call(parser, call)->status.length,
                                    "ERROR", 5) != NULL);
        parser_free(parser);
    }
}

static void a_full_server_refuses_the_login(void **state)
{
    struct probe_input refusal = {SLICE("ERROR Too many open connections\r\n"), TRANSPORT_TCP, true};
    struct parser *parser = parser_open(&MEMCACHED_PROTOCOL);

    assert_int_equal(MEMCACHED_PROTOCOL.probe(&refusal), PROBE_FROM_SERVER);
    parser_client(parser, "get a\r\n");
    assert_int_equal(parser_feed(parser, FROM_SERVER, refusal.head), PARSE_OPAQUE);
    assert_string_equal(parser_summary(parser), "LOGIN ERROR refused");
    parser_free(parser);
}

static void either_side_may_hang_or_leave_early(void **state)
{
    struct parser *parser = parser_open(&MEMCACHED_PROTOCOL);

    parser_client(parser, "mg q q\r\ndelete a\r\nget b\r\n");
    parser_wait(parser, WAITING_NS);
    assert_int_equal(parser->context.waiting, 2);
    parser->context.client_hung_up = true;
    parser_server(parser, "DELETED\r\nVALUE b 0 900\r\nvvv");
    parser_server_leaves(parser);
    assert_string_equal(parser_summary(parser), "mg one-way, delete DELETED late, get HIT aborted");
    parser_free(parser);
}

static void send_packet(struct parser *parser, struct memcached_packet packet)
{
    char room[24 + 256];

    parser_feed(parser, packet.from, memcached_encode(room, packet));
}

#define ASK(...) send_packet(parser, (struct memcached_packet){.from = FROM_CLIENT, __VA_ARGS__})
#define ANSWER(...) send_packet(parser, (struct memcached_packet){.from = FROM_SERVER, __VA_ARGS__})

static void binary_commands_under_every_split(void **state)
{
    for (size_t split = 0; split < 30; split++) {
        struct parser *parser = parser_open(&MEMCACHED_PROTOCOL);

        parser->split = split;
        ASK(.opcode = 0x21, .key = "PLAIN", .value = "kim hush");
        ANSWER(.opcode = 0x21, .status = 0x20, .value = "Auth failure");
        ASK(.opcode = 0x11, .extras = 8, .key = "a", .value = "hush");
        ASK(.opcode = 0x0d, .opaque = 1, .key = "b");
        ASK(.opcode = 0x0d, .opaque = 2, .key = "a");
        ASK(.opcode = 0x0a);
        ANSWER(.opcode = 0x0d, .opaque = 2, .extras = 4, .key = "a", .value = "hush");
        ANSWER(.opcode = 0x0a);
        ASK(.opcode = 0x10);
        ANSWER(.opcode = 0x10, .key = "pid", .value = "1");
        ANSWER(.opcode = 0x10);
        ASK(.opcode = 0x00, .key = "c");
        ANSWER(.opcode = 0x00, .status = 1, .value = "Not found");
        ASK(.opcode = 0x70);
        ANSWER(.opcode = 0x70, .status = 0x186);
        assert_string_equal(parser_summary(parser),
                            "LOGIN AUTH_ERROR refused, setq one-way, getkq one-way, getkq OK, noop OK, "
                            "stat OK, get NOT_FOUND, unknown 390");
        assert_slice(parser_call(parser, 0)->login_error, "Auth failure");
        assert_slice(parser_call(parser, 0)->response->body, "Auth failure");
        assert_slice(parser_call(parser, 3)->request->body, "getkq a");
        assert_slice(parser_call(parser, 3)->response->body, "OK");
        assert_true(!parser_call(parser, 6)->error && parser_call(parser, 7)->error);
        assert_int_equal(parser->counters.limit_count, 0);
        parser_free(parser);
    }
}

static void values_are_neither_kept_nor_needed(void **state)
{
    struct parser *parser = parser_open_with_memory(&MEMCACHED_PROTOCOL, 4 * KIB);

    parser_client(parser, "set a 0 0 500000000\r\nhush");
    assert_int_equal(parser_gap(parser, FROM_CLIENT, 499999998), PARSE_OK);
    parser_client(parser, "mg a v\r\n");
    parser_server(parser, "STORED\r\nVA 500000000\r\nhush");
    parser_wait(parser, SECOND_NS);
    assert_int_equal(parser_gap(parser, FROM_SERVER, 499999998), PARSE_OK);
    assert_string_equal(parser_summary(parser), "set STORED, mg VA");
    assert_slice(parser_call(parser, 0)->request->body, "set a 0 0 500000000");
    assert_slice(parser_call(parser, 1)->response->body, "VA 500000000");
    assert_int_equal(parser_call(parser, 1)->end_ns, 2 * SECOND_NS);
    parser_free(parser);
}

static void a_long_line_is_cut_and_counts(void **state)
{
    struct parser *parser = parser_open(&MEMCACHED_PROTOCOL);

    parser_client(parser, "get");
    for (int key = 0; key < 10000; key++)
        parser_client(parser, " some:key");
    assert_in_range(pool_used(parser->context.pool), KIB, 2 * KIB);
    parser_client(parser, "\r\n");
    parser_server(parser, "END\r\n");
    assert_string_equal(parser_summary(parser), "get MISS");
    assert_true(parser_call(parser, 0)->request->truncated);
    parser_free(parser);
}

static void a_reply_of_the_wrong_kind_is_never_paired(void **state)
{
    struct parser *parser = parser_open(&MEMCACHED_PROTOCOL);

    parser_client(parser, "get a\r\n");
    parser_server(parser, "STORED\r\n");
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), "");
    assert_int_equal(counters_limit(&parser->counters, "unreadable_messages"), 1);
    assert_int_equal(counters_limit(&parser->counters, "unpaired_calls"), 1);
    parser_free(parser);
}

static void another_server_takes_the_detection_back(void **state)
{
    struct parser *parser = parser_open(&MEMCACHED_PROTOCOL);

    parser_client(parser, "get a\r\n");
    assert_int_equal(parser_server(parser, "$1\r\nv\r\n"), PARSE_OPAQUE);
    assert_string_equal(parser->context.successor, "unknown");
    assert_int_equal(parser->call_count + parser->counters.limit_count, 0);
    parser_free(parser);
}

/* The name of the first protocol that claims the bytes. */
static const char *detect(struct slice head, bool stream_start)
{
    for (const struct protocol *const *each = PROTOCOLS; *each; each++) {
        if ((*each)->probe(&(struct probe_input){head, TRANSPORT_TCP, stream_start}) >= PROBE_FROM_CLIENT)
            return (*each)->name;
    }
    return "none";
}

static void it_is_told_from_other_protocols(void **state)
{
    char room[24 + 256] = "\x80";

    assert_string_equal(detect((struct slice){room, 24}, false), "none");
    assert_string_equal(detect(memcached_encode(room, (struct memcached_packet){.key = "a"}), false), "memcached");
    assert_string_equal(detect(SLICE("set a 0 0 1\r\n"), false), "memcached");
    assert_string_equal(detect(SLICE("get a\r\nmg b"), false), "memcached");
    assert_string_equal(detect(SLICE("stats\r\n"), true), "memcached");
    assert_string_equal(detect(SLICE("set a b\r\n"), true), "redis");
    assert_string_equal(detect(SLICE("get / HTTP/1.1\r\n"), true), "http1");
    assert_string_equal(detect(SLICE("delete 17\r\n"), false), "none");
    assert_string_equal(detect(SLICE("get well soon\r\nand come back"), false), "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(examples_give_their_calls_under_every_split),
        cmocka_unit_test(a_full_server_refuses_the_login),
        cmocka_unit_test(either_side_may_hang_or_leave_early),
        cmocka_unit_test(binary_commands_under_every_split),
        cmocka_unit_test(values_are_neither_kept_nor_needed),
        cmocka_unit_test(a_long_line_is_cut_and_counts),
        cmocka_unit_test(a_reply_of_the_wrong_kind_is_never_paired),
        cmocka_unit_test(another_server_takes_the_detection_back),
        cmocka_unit_test(it_is_told_from_other_protocols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
