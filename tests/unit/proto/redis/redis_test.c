#include "proto/redis/redis.h"

#include <stdio.h>

#include "base/macros.h"
#include "support/redis_talk.h"
#include "support/unit.h"

#define MESSAGE "*3\r\n$7\r\nmessage\r\n$1\r\na\r\n$2\r\nhi\r\n"

static struct parser *open_redis(size_t split)
{
    struct parser *parser = parser_open(&REDIS_PROTOCOL);

    parser->split = split;
    return parser;
}

/* Ends the connection, so that anything left waiting shows as unanswered. */
static void finish(struct parser *parser, const char *summary)
{
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), summary);
    assert_int_equal(parser->counters.limit_count, 0);
    parser_free(parser);
}

static void check_sample(const char *words, const char *reply, const char *shown_request, const char *shown_reply)
{
    for (size_t split = 0; split < 4; split++) {
        struct parser *parser = open_redis(split);

        redis_exchange(parser, words, reply);
        redis_exchange(parser, "PING", "-NEXT\r\n");
        assert_int_equal(parser->call_count, 2);
        assert_slice(parser_call(parser, 0)->request->body, shown_request);
        assert_slice(parser_call(parser, 0)->response->body, shown_reply);
        assert_false(parser_call(parser, 0)->request->truncated || parser_call(parser, 0)->response->truncated);
        assert_slice(parser_call(parser, 1)->status, "NEXT");
        parser_free(parser);
    }
}

static void every_type_is_one_readable_reply(void **state)
{
    static const char *const REPLIES[][2] = {
        {"+OK\r\n", "OK"},
        {":-7\r\n", "-7"},
        {"$0\r\n\r\n", ""},
        {"$-1\r\n", "(nil)"},
        {"*-1\r\n", "(nil)"},
        {"_\r\n", "(nil)"},
        {"$7\r\n+OK\r\n\x01\xff\r\n", "+OK\r\n\\x01\\xff"},
        {"*3\r\n*0\r\n*2\r\n,1.5\r\n#t\r\n-ERR no\r\n", "[[], [1.5, t], ERR no]"},
        {"%2\r\n+a\r\n~1\r\n(12\r\n+b\r\n=6\r\ntxt:hi\r\n", "{a: [12], b: txt:hi}"},
        {"|1\r\n+ttl\r\n*1\r\n:3\r\n$1\r\nv\r\n", "v"},
        {"*1\r\n|1\r\n+ttl\r\n:3\r\n:4\r\n", "[{ttl: 3}, 4]"},
        {"$?\r\n;2\r\nab\r\n;1\r\nc\r\n;0\r\n", "abc"},
        {"%?\r\n+a\r\n*?\r\n:1\r\n.\r\n+b\r\n:2\r\n.\r\n", "{a: [1], b: 2}"},
        {"!8\r\nSYNTAX x\r\n", "SYNTAX x"},
        {MESSAGE, "[message, a, hi]"},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(REPLIES); index++)
        check_sample("get k", REPLIES[index][0], "get k", REPLIES[index][1]);
}

static void nesting_has_no_limit(void **state)
{
    struct parser *parser = open_redis(0);

    redis_send(parser, FROM_CLIENT, "EVAL x 0");
    for (size_t depth = 0; depth < 100; depth++)
        parser_server(parser, "*2\r\n:1\r\n");
    assert_int_equal(parser->call_count, 0);
    parser_server(parser, ":2\r\n");
    finish(parser, "EVAL OK");
}

static void passwords_reach_no_sample(void **state)
{
    check_sample("auth kim hush", "+OK\r\n", "auth REDACTED", "OK");
    check_sample("AUTH hush", "-ERR unknown command 'AUTH', with args beginning with: 'hush'\r\n", "",
                 "ERR unknown command ");
    check_sample("HELLO 3 AUTH kim hush", "%1\r\n+proto\r\n:3\r\n", "HELLO 3 REDACTED", "{proto: 3}");
    check_sample("MIGRATE h 1 k 0 5 AUTH hush", "+OK\r\n", "MIGRATE h 1 k 0 5 REDACTED", "OK");
    check_sample("CONFIG SET requirepass hush", "+OK\r\n", "CONFIG SET requirepass REDACTED", "OK");
    check_sample("CONFIG GET *", "*2\r\n+requirepass\r\n+hush\r\n", "CONFIG GET *", "REDACTED");
    check_sample("ACL SETUSER kim <hush", "-ERR Error in modifier '<hush': no\r\n", "ACL SETUSER kim REDACTED",
                 "ERR Error in modifier REDACTED");

    struct parser *parser = open_redis(0);
    parser_client(parser, "\"AUTH\" 'hu sh'\r\n");
    parser_server(parser, "+OK\r\n");
    redis_exchange(parser, "CONFIG GET requirepass", "+QUEUED\r\n");
    redis_exchange(parser, "EXEC", "*1\r\n*2\r\n+requirepass\r\n+hush\r\n");
    assert_slice(parser_call(parser, 0)->request->body, "AUTH REDACTED");
    assert_slice(parser_call(parser, 2)->response->body, "REDACTED");
    parser_free(parser);
}

static void endpoints_and_statuses_have_little_variety(void **state)
{
    struct parser *parser = open_redis(0);

    redis_exchange(parser, "hGet a b", "-WRONGTYPE Operation against a key\r\n");
    redis_exchange(parser, "client list", "$0\r\n\r\n");
    redis_exchange(parser, "CLIENT x17", "-ERR unknown subcommand 'x17'\r\n");
    redis_exchange(parser, "json.get a", "-MOVED 3999 127.0.0.1:6381\r\n");
    redis_exchange(parser, "x17", "-ERR unknown command 'x17'\r\n");
    redis_exchange(parser, "\x1b[2J", "-NOAUTH\r\n");
    redis_exchange(parser, "zrevrangebyscore a 1 2", "-user 17 is absent\r\n");
    assert_true(parser_call(parser, 0)->error && !parser_call(parser, 1)->error);
    finish(parser, "HGET WRONGTYPE, CLIENT LIST OK, CLIENT ERR, JSON.GET MOVED, unknown ERR, unknown NOAUTH, "
                   "ZREVRANGEBYSCORE ERR");
}

static void inline_commands_and_transactions_count_singly(void **state)
{
    struct parser *parser = open_redis(3);

    parser_client(parser, "multi\r\n\r\n  SET a \"b\\\" c\"\n*0\r\n*-1\r\nEXEC\r\n");
    parser_server(parser, "+OK\r\n+QUEUED\r\n*1\r\n+OK\r\n");
    assert_slice(parser_call(parser, 1)->request->body, "SET a b\\\" c");
    finish(parser, "MULTI OK, SET OK, EXEC OK");
}

static void a_subscription_is_one_call_and_messages_are_none(void **state)
{
    for (size_t split = 0; split < 2; split++) {
        struct parser *parser = open_redis(split);

        redis_send(parser, FROM_CLIENT, "SUBSCRIBE a b");
        redis_exchange(parser, "SUBSCRIBE c", "*3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n" MESSAGE);
        parser_server(parser, "*3\r\n$9\r\nsubscribe\r\n$1\r\nb\r\n:2\r\n");
        assert_int_equal(parser->call_count, 1);
        parser_server(parser, "*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:3\r\n" MESSAGE);
        redis_exchange(parser, "GET a", MESSAGE "-ERR not in this context\r\n");
        redis_exchange(parser, "PING", MESSAGE "*2\r\n$4\r\npong\r\n$0\r\n\r\n");
        redis_send(parser, FROM_CLIENT, "UNSUBSCRIBE");
        redis_exchange(parser, "LRANGE a 0 2",
                       "*3\r\n$11\r\nunsubscribe\r\n$1\r\na\r\n:1\r\n*3\r\n$11\r\nunsubscribe\r\n$1\r\nb\r\n:0\r\n");
        assert_int_equal(parser->call_count, 5);
        parser_server(parser, MESSAGE);
        finish(parser, "SUBSCRIBE OK, SUBSCRIBE OK, GET ERR, PING OK, UNSUBSCRIBE OK, LRANGE OK");
    }
}

static void pushes_and_monitor_lines_are_no_replies(void **state)
{
    struct parser *parser = open_redis(0);

    redis_exchange(parser, "PSUBSCRIBE a*", ">3\r\n$10\r\npsubscribe\r\n$2\r\na*\r\n:1\r\n");
    redis_exchange(parser, "GET a", ">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\na\r\n-ASK 1\r\n");
    redis_exchange(parser, "MONITOR", "+OK\r\n+1700000000.000001 [0 lua] \"get\" \"a\"\r\n");
    redis_exchange(parser, "RESET", "+1700000000.000002 [0 lua] \"get\" \"a\"\r\n-NOPERM\r\n");
    finish(parser, "PSUBSCRIBE OK, GET ASK, MONITOR OK, RESET NOPERM");
}

static void commands_without_replies_are_not_unanswered(void **state)
{
    struct parser *parser = open_redis(0);

    parser_client(parser, "CLIENT REPLY SKIP\r\nINCR a\r\nGET a\r\nclient reply off\r\nINCR a\r\nINCR a\r\n"
                          "CLIENT REPLY ON\r\nDEL a\r\nSHUTDOWN\r\n");
    parser_server(parser, "$1\r\n1\r\n+OK\r\n:1\r\n");
    finish(parser, "CLIENT one-way, INCR one-way, CLIENT one-way, INCR one-way, INCR one-way, "
                   "GET OK, CLIENT REPLY OK, DEL OK, SHUTDOWN one-way");
}

static void replication_is_not_read(void **state)
{
    struct parser *parser = open_redis(0);

    redis_exchange(parser, "PSYNC ? -1", "-NOMASTERLINK wait\r\n");
    redis_send(parser, FROM_CLIENT, "PSYNC ? -1");
    assert_int_equal(parser_server(parser, "\n"), PARSE_OPAQUE);
    finish(parser, "PSYNC NOMASTERLINK");

    for (enum direction replica = FROM_CLIENT; replica <= FROM_SERVER; replica++) {
        parser = open_redis(0);
        parser->context.joined_late = true;
        redis_send(parser, !replica, "SET a 1");
        assert_int_equal(redis_send(parser, replica, "REPLCONF ACK 17"), PARSE_OPAQUE);
        finish(parser, "");
    }
}

static void a_late_reply_goes_to_no_other_command(void **state)
{
    struct parser *parser = open_redis(0);

    redis_send(parser, FROM_CLIENT, "BLPOP a 0");
    parser_wait(parser, 59 * SECOND_NS);
    parser_server(parser, "*-1\r\n");
    assert_int_equal(parser_call(parser, 0)->end_ns - parser_call(parser, 0)->start_ns, 59 * SECOND_NS);
    redis_send(parser, FROM_CLIENT, "BLPOP a 1");
    parser_wait(parser, 61 * SECOND_NS);
    redis_exchange(parser, "GET a", "*-1\r\n-LOADING\r\n");
    redis_send(parser, FROM_CLIENT, "PING");
    finish(parser, "BLPOP OK, BLPOP unanswered, GET LOADING, PING unanswered");
}

static void a_command_may_be_refused_before_its_end(void **state)
{
    struct parser *parser = open_redis(0);

    parser_client(parser, "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$900000000\r\nvvv");
    parser_server(parser, "-ERR Protocol error: invalid bulk length\r\n");
    finish(parser, "SET ERR");
}

static void a_refused_login_has_the_message_and_is_no_error(void **state)
{
    static const char WRONG[] = "-WRONGPASS invalid username-password pair or user is disabled.\r\n";
    struct parser *parser = open_redis(3);

    redis_exchange(parser, "HELLO 3", "-NOAUTH HELLO must be called with the client already authenticated\r\n");
    redis_exchange(parser, "HELLO 3 AUTH kim hush", WRONG);
    redis_exchange(parser, "AUTH hush", "-ERR invalid password\r\n");
    redis_exchange(parser, "AUTH kim right", "+OK\r\n");
    assert_slice(parser_call(parser, 1)->login_error, "WRONGPASS invalid username-password pair or user is disabled.");
    assert_false(parser_call(parser, 1)->error);
    finish(parser, "HELLO NOAUTH, LOGIN WRONGPASS refused, LOGIN ERR refused, AUTH OK");

    for (int asked = 0; asked < 2; asked++) {
        parser = open_redis(0);
        parser_client(parser, asked ? "PING\r\nGET a\r\n" : "");
        assert_int_equal(parser_server(parser, "-ERR max number of clients reached\r\n"), PARSE_OPAQUE);
        finish(parser, "LOGIN ERR refused");
    }
}

static void redirections_are_no_errors(void **state)
{
    struct parser *parser = open_redis(0);

    parser_client(parser, "GET a\r\nGET b\r\nGET c\r\n");
    parser_server(parser, "-MOVED 1 192.0.2.1:6379\r\n-ASK 2 192.0.2.1:6379\r\n-CLUSTERDOWN no\r\n");
    for (size_t index = 0; index < 3; index++)
        assert_int_equal(parser_call(parser, index)->error, index == 2);
    finish(parser, "GET MOVED, GET ASK, GET CLUSTERDOWN");
}

static void a_command_waits_only_beyond_the_time_that_it_named(void **state)
{
    static const struct {
        const char *words;
        uint64_t ms;
    } COMMANDS[] = {
        {"GET 9", 0},
        {"brpop 7 b 30", 30000},
        {"BLPOP a 0.25", 250},
        {"BLMOVE a b LEFT LEFT 2", 2000},
        {"BRPOPLPUSH a b 2", 2000},
        {"BZPOPMIN a 2", 2000},
        {"BZPOPMAX a 2", 2000},
        {"BLMPOP 3 1 a LEFT COUNT 9", 3000},
        {"BZMPOP 3 1 a MIN", 3000},
        {"WAIT 1 700", 700},
        {"WAITAOF 1 1 700", 700},
        {"XREAD COUNT 5 block 900 STREAMS a $", 900},
        {"XREAD STREAMS block 7 0 0", 0},
        {"XREADGROUP GROUP block streams BLOCK 900 NOACK STREAMS a >", 900},
    };

    for (size_t index = 0; index < 2 * ARRAY_LENGTH(COMMANDS); index++) {
        struct parser *parser = open_redis(index % 2);

        redis_send(parser, FROM_CLIENT, COMMANDS[index / 2].words);
        parser_wait(parser, COMMANDS[index / 2].ms * MILLISECOND_NS + WAITING_NS - 1);
        assert_int_equal(parser->context.waiting, 0);
        parser_wait(parser, 1);
        assert_int_equal(parser->context.waiting, 1);
        parser_close(parser, CLOSE_ENDED);
        assert_false(parser_call(parser, 0)->answered);
        parser_free(parser);
    }
}

static void an_idle_worker_leaves_nothing_unanswered(void **state)
{
    struct parser *parser = open_redis(0);

    parser_client(parser, "BRPOP jobs 0\r\nPING\r\n");
    parser_wait(parser, 9000 * SECOND_NS);
    assert_int_equal(parser->context.waiting, 0);
    finish(parser, "");

    parser = open_redis(0);
    redis_send(parser, FROM_CLIENT, "BRPOP jobs 30");
    parser_wait(parser, 29 * SECOND_NS);
    finish(parser, "");
}

static void either_side_may_leave_early(void **state)
{
    struct parser *parser = open_redis(0);

    redis_exchange(parser, "GET a", "$900\r\nvvv");
    parser_server_leaves(parser);
    finish(parser, "GET OK aborted");

    parser = open_redis(0);
    parser_client(parser, "GET a\r\nINCR b\r\nQUIT\r\n");
    parser_server(parser, "$2\r\nv");
    parser->context.client_hung_up = true;
    parser_server(parser, "v\r\n:1\r\n+OK\r\n");
    finish(parser, "GET OK, INCR OK late, QUIT OK");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_is_one_readable_reply),
        cmocka_unit_test(nesting_has_no_limit),
        cmocka_unit_test(passwords_reach_no_sample),
        cmocka_unit_test(endpoints_and_statuses_have_little_variety),
        cmocka_unit_test(inline_commands_and_transactions_count_singly),
        cmocka_unit_test(a_subscription_is_one_call_and_messages_are_none),
        cmocka_unit_test(pushes_and_monitor_lines_are_no_replies),
        cmocka_unit_test(commands_without_replies_are_not_unanswered),
        cmocka_unit_test(replication_is_not_read),
        cmocka_unit_test(a_late_reply_goes_to_no_other_command),
        cmocka_unit_test(a_command_may_be_refused_before_its_end),
        cmocka_unit_test(a_refused_login_has_the_message_and_is_no_error),
        cmocka_unit_test(redirections_are_no_errors),
        cmocka_unit_test(a_command_waits_only_beyond_the_time_that_it_named),
        cmocka_unit_test(an_idle_worker_leaves_nothing_unanswered),
        cmocka_unit_test(either_side_may_leave_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
