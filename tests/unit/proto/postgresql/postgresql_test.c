#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "proto/postgresql/connection.h"
#include "proto/postgresql/postgresql.h"
#include "support/postgresql_wire.h"
#include "support/unit.h"

#define ROWS "T|Drow|CSELECT 1|Z"

/* Plays turns that begin with `>` for the client and `<` for the server. */
static void play(struct parser *parser, const char *const *turns)
{
    for (; *turns; turns++) {
        parser->context.time_ns += MILLISECOND_NS;
        (**turns == '>' ? postgresql_client : postgresql_server)(parser, *turns + 1);
    }
}

#define PLAY(parser, ...) play(parser, (const char *const[]){__VA_ARGS__, NULL})

/* However the bytes are split, with samples or without, these are the calls and no limit is hit. */
static void check(const char *wanted, const char *const *turns)
{
    for (size_t split = 0; split < 8; split++) {
        struct parser *parser = parser_open(&POSTGRESQL_PROTOCOL);

        parser->split = split;
        parser->context.messages.keep = split % 2;
        play(parser, turns);
        parser_close(parser, CLOSE_ENDED);
        assert_string_equal(parser_summary(parser), wanted);
        assert_int_equal(parser->counters.limit_count, 0);
        parser_free(parser);
    }
}

#define CHECK(wanted, ...) check(wanted, (const char *const[]){__VA_ARGS__, NULL})

static int open_parser(void **state)
{
    *state = parser_open(&POSTGRESQL_PROTOCOL);
    return 0;
}

static int free_parser(void **state)
{
    parser_free(*state);
    return 0;
}

static void simple_queries(void **state)
{
    CHECK("SELECT t OK, SELECT absent 42P01, EMPTY OK", ">^", "<Rpassword", ">psecret", "<R|S|K|Z", ">QSELECT * FROM t",
          "<" ROWS, ">QSELECT * FROM absent", "<E42P01|Z", ">Q", "<I|Z", ">X");
    CHECK("UPDATE t 22012", ">^3.2", "<v|R|K|Z", ">QUPDATE t SET n = 1; SELECT 1/0", "<CUPDATE 1|T|E22012|Z");
    CHECK("SELECT a OK, SELECT b OK", "<A", ">QSELECT * FROM a|QSELECT * FROM b", "<N|T|N|CSELECT 0|S|A|Z|" ROWS, "<A");
    CHECK("FUNCTION_CALL 42704, COMMIT OK", ">F", "<V|Z", ">F", "<E42704|Z", ">QCOMMIT", "<CCOMMIT|Z");
}

static void statements_and_portals(void **state)
{
    CHECK("SELECT a OK, DELETE b OK, SELECT a OK", ">Pa=SELECT * FROM a|DSa|Pb=DELETE FROM b|S", "<1|t|T|1|Z",
          ">B=a|E|B=b|DP|E|S", "<2|Drow|CSELECT 1|2|n|CDELETE 0|Z", ">B=a|E|S", "<2|CSELECT 0|Z");
    CHECK("SELECT a OK, DELETE b OK, SELECT a OK", ">P=SELECT * FROM a|Bp=|Ep|H", "<1|2|Drow|s",
          ">P=DELETE FROM b|B=|E|S", "<1|2|CDELETE 0|ZT", ">Ep|CPp|S", "<Drow|CSELECT 1|3|ZT");
    CHECK("unknown 26000, DELETE b OK", ">Pa=SELECT * FROM a|CSa|B=a|E|S", "<1|3|E26000|Z", ">Pa=DELETE FROM b|B=a|E|S",
          "<1|2|CDELETE 0|Z");
    /* The name still means the statement from before the run. */
    CHECK("DELETE b 42P05, SELECT OK", ">Pa=DELETE FROM b|S", "<E42P05|Z", ">B=a|E|S", "<2|CSELECT 0|Z");
}

static void an_error_fails_one_execute_and_skips_the_rest(void **state)
{
    CHECK("INSERT a OK, INSERT b 23505, INSERT d OK",
          ">P=INSERT INTO a|B=|E|P=INSERT INTO b|B=|E|P=INSERT INTO c|B=|E|S|P=INSERT INTO d|B=|E|S",
          "<1|2|CINSERT 0 1|1|2|E23505|Z|1|2|CINSERT 0 1|Z");
    CHECK("SELECT a 42P01", ">P=SELECT * FROM a|B=|DP|E|B=|E|S", "<E42P01|Z");
    CHECK("SELECT a 22P02", ">P=SELECT * FROM a|B=|DP|E|S", "<1|E22P02|Z");
    CHECK("SELECT a 42P01, COMMIT OK", ">P=SELECT * FROM a", "<E42P01", ">B=|E|B=|E|QSELECT 1|S", "<Z", ">QCOMMIT",
          "<CCOMMIT|Z");
    CHECK("INSERT a 23503", ">P=INSERT INTO a|B=|E|S", "<1|2|CINSERT 0 1", "<E23503|Z");
}

static void a_statement_that_fails_before_its_execute_is_one_failed_call(void **state)
{
    CHECK("SELECT a 42P01, COMMIT OK", ">Pa=SELECT * FROM a|DSa|S", "<E42P01|Z", ">QCOMMIT", "<CCOMMIT|Z");
    CHECK("SELECT a 42P01", ">Pa=SELECT * FROM a|DSa|H", "<E42P01", ">S", "<Z");
    CHECK("DELETE b 42P01", ">Pa=SELECT * FROM a|DSa|Pb=DELETE FROM b|DSb|Pc=END|S", "<1|t|T|E42P01|Z");
    CHECK("SELECT a 42P01", ">Pa=SELECT * FROM a|Pb=DELETE FROM b|B=b|E|S", "<E42P01|Z");
    CHECK("SELECT a 0A000, SELECT a 22P02", ">Pa=SELECT * FROM a|S", "<1|Z", ">DSa|S", "<E0A000|Z", ">Bp=a|S",
          "<E22P02|Z");
    CHECK("INSERT a OK, COMMIT 23503", ">P=INSERT INTO a|B=|E|H", "<1|2|CINSERT 0 1", ">S", "<E23503|Z");

    PLAY(*state, ">P=SELECT gone FROM a|DS|S", "<E42703 no such column|Z");
    assert_true(parser_call(*state, 0)->error);
    assert_slice(parser_call(*state, 0)->request->body, "SELECT gone FROM a");
    assert_slice(parser_call(*state, 0)->response->body, "ERROR: no such column");
}

static void any_error_before_the_server_is_ready_refuses_the_login(void **state)
{
    CHECK("LOGIN 57P03 refused", ">^", "<E!57P03");
    CHECK("LOGIN 28P01 refused", ">^", "<Rpassword", ">psecret", "<E!28P01");
    CHECK("LOGIN 3D000 refused", ">^|QEND", "<R|E!3D000");

    PLAY(*state, ">^", "<Rpassword", ">psecret", "<E!53300 too many clients");
    assert_slice(parser_call(*state, 0)->login_error, "too many clients");
    assert_slice(parser_call(*state, 0)->response->body, "too many clients");
    assert_slice(parser_call(*state, 0)->request->body, "");

    struct parser *parser = parser_open(&POSTGRESQL_PROTOCOL);
    PLAY(parser, ">^ssl");
    parser_server(parser, "Ecould not fork new process\n");
    assert_string_equal(parser_summary(parser), "LOGIN unknown refused");
    assert_slice(parser_call(parser, 0)->login_error, "could not fork new process");
    parser_free(parser);
}

/* After these turns and a silence, so many requests wait; and when the server then leaves, these are the calls. */
static void check_silence(uint32_t waiting, const char *wanted, const char *const *turns)
{
    struct parser *parser = parser_open(&POSTGRESQL_PROTOCOL);

    play(parser, turns);
    parser_wait(parser, WAITING_NS);
    assert_int_equal(parser->context.waiting, waiting);
    parser_server_leaves(parser);
    assert_string_equal(parser_summary(parser), wanted);
    parser_free(parser);
}

#define CHECK_SILENCE(waiting, wanted, ...) check_silence(waiting, wanted, (const char *const[]){__VA_ARGS__, NULL})

static void a_server_may_hang_or_leave_at_any_turn(void **state)
{
    CHECK_SILENCE(1, "LOGIN unanswered", ">^ssl");
    CHECK_SILENCE(1, "LOGIN unanswered", ">^");
    CHECK_SILENCE(0, "", ">^", "<Rpassword");
    CHECK_SILENCE(1, "LOGIN unanswered", ">^", "<R");
    CHECK_SILENCE(1, "LOGIN unanswered", ">^", "<Rpassword", ">psecret");
    CHECK_SILENCE(1, "SELECT a unanswered", ">Pa=SELECT * FROM a|DSa|S");
    CHECK_SILENCE(1, "SELECT a unanswered", ">P=SELECT * FROM a|B=|DP|E|S");
    CHECK_SILENCE(0, "SELECT a OK aborted", ">QSELECT * FROM a", "<T|Drow");
    CHECK_SILENCE(0, "SELECT a 57P01", ">QSELECT * FROM a", "<T|Drow|E!57P01");
    CHECK_SILENCE(0, "LISTEN OK", ">QLISTEN jobs", "<CLISTEN|Z|A");
}

static void a_caller_may_leave_before_the_reply(void **state)
{
    struct parser *parser = *state;

    PLAY(parser, ">^|Pa=SELECT * FROM a|DSa|S|P=DELETE FROM b|B=|E|S");
    parser->context.client_hung_up = true;
    PLAY(parser, "<R|Z|1|t|T|Z|1|2|CDELETE 1|Z");
    assert_string_equal(parser_summary(parser), "LOGIN OK late, SELECT a OK late, DELETE b OK late");
    for (size_t index = 0; index < 3; index++)
        assert_int_equal(parser_call(parser, index)->only_if_abandoned, index < 2);
}

static void copying(void **state)
{
    CHECK("COPY a OK, COPY b OK, COPY c 57014", ">QCOPY a FROM STDIN", "<G", ">dQ|d2|c", "<CCOPY 2|Z",
          ">QCOPY b TO STDOUT", "<H|dZ|c|CCOPY 1|Z", ">QCOPY c FROM STDIN", "<G", ">fno", "<E57014|Z");
    /* The server ignores a Sync while it takes data. */
    CHECK("COPY a OK, END OK", ">P=COPY a FROM STDIN|B=|E|S", "<1|2|G", ">d1|S|c|S", "<CCOPY 1|Z", ">QEND",
          "<CCOMMIT|Z");
    CHECK("COPY a OK, END OK", ">P=COPY a FROM STDIN|B=|E|S|d1|c|S|QEND", "<1|2|G|CCOPY 1|Z|CCOMMIT|Z");
    CHECK("COPY a 22P02, END OK", ">P=COPY a FROM STDIN|B=|E|S", "<1|2|G", ">dx", "<E22P02", ">dy|c|S", "<Z", ">QEND",
          "<CCOMMIT|Z");
    CHECK("COPY a 42P01, END OK", ">QCOPY a FROM STDIN|d1|c|QEND", "<E42P01|Z|CCOMMIT|Z");

    PLAY(*state, ">QSTART_REPLICATION 0/0");
    assert_int_equal(postgresql_server(*state, "W|dwal"), PARSE_OPAQUE);
    assert_string_equal(parser_summary(*state), "START_REPLICATION OK");
}

static void connections_that_end(void **state)
{
    CHECK("SELECT a 57P01, SELECT b unanswered", ">QSELECT * FROM a|QSELECT * FROM b", "<E!57P01");
    CHECK("SELECT a 57P01", ">P=SELECT * FROM a|B=|E|S", "<E!57P01");
    CHECK("END OK", ">QEND", "<CCOMMIT|Z", "<E!57P05");
    CHECK("END OK, IDLE 57P01", ">QEND", "<CCOMMIT|Z", "<E!57P01");
    CHECK("SELECT a unanswered", ">P=SELECT * FROM a|B=|E|S", "<1|2|N");
    CHECK("SELECT a OK", ">QSELECT * FROM a", "<T|Drow");
    assert_int_equal(postgresql_client(*state, "^cancel"), PARSE_OPAQUE);
}

static void encryption_is_refused_or_handed_over(void **state)
{
    struct parser *parser = *state;

    PLAY(parser, ">^gss");
    parser_server(parser, "N");
    PLAY(parser, ">^ssl");
    parser_server(parser, "N");
    PLAY(parser, ">^", "<R|Z", ">QEND", "<CCOMMIT|Z");
    assert_string_equal(parser_summary(parser), "END OK");

    for (int answer = 0; answer < 3; answer++) {
        parser = parser_open(&POSTGRESQL_PROTOCOL);
        postgresql_client(parser, answer ? "^ssl" : "^gss");
        if (answer == 2)
            assert_int_equal(parser_gap(parser, FROM_SERVER, 1), PARSE_OK);
        assert_int_equal(answer == 2 ? parser_client(parser, "\x16\3\1") : parser_server(parser, answer ? "S" : "G"),
                         PARSE_OPAQUE);
        assert_string_equal(parser->context.successor ? parser->context.successor : "", answer ? "tls" : "");
        assert_int_equal(parser->context.unread.length, answer == 2 ? 3 : 0);
        parser_free(parser);
    }
}

static void samples_and_times(void **state)
{
    struct parser *parser = *state;

    PLAY(parser, ">Pa=SELECT $1", ">B=a|E|S", "<1|2|Drow", "<CSELECT 1|Z", ">QEND; END", "<CCOMMIT|CCOMMIT|Z",
         ">QEND; TABLE t", "<CCOMMIT|E23505 two\nlines~Key (a)=(b)|Z");
    const struct call *call = parser_call(parser, 0);
    assert_int_equal(call->end_ns - call->start_ns, 3 * MILLISECOND_NS);
    assert_slice(call->method, "SELECT");
    assert_slice(call->request->body, "SELECT $1");
    assert_slice(call->response->body, "SELECT 1");
    assert_false(call->error || call->request->truncated || call->response->truncated);
    assert_slice(parser_call(parser, 1)->response->body, "COMMIT\nCOMMIT");
    call = parser_call(parser, 2);
    assert_slice(call->response->body, "ERROR: two lines\nDETAIL: Key (a)=(b)");
    assert_true(call->error && !call->response->truncated);
}

static void a_late_reply_to_a_timed_out_call_shifts_nothing(void **state)
{
    struct parser *parser = *state;

    PLAY(parser, ">QSELECT * FROM slow");
    parser_wait(parser, 61 * SECOND_NS);
    PLAY(parser, ">QSELECT * FROM next", "<T|E57014|Z|" ROWS);
    assert_string_equal(parser_summary(parser), "SELECT slow unanswered, SELECT next OK");
    parser_wait(parser, SECOND_NS);
    assert_int_equal(pool_used(parser->context.pool), 0);
}

static void large_messages_are_not_buffered_and_may_have_gaps(void **state)
{
    static char filler[64 * KIB];
    struct parser *parser = *state;

    memset(filler, ' ', sizeof filler);
    parser_feed(parser, FROM_CLIENT, SLICE("Q\0\x20\0\x12INSERT INTO t "));
    for (int part = 0; part < 31; part++)
        parser_feed(parser, FROM_CLIENT, (struct slice){filler, sizeof filler});
    assert_int_equal(parser_gap(parser, FROM_CLIENT, sizeof filler), PARSE_OK);
    PLAY(parser, "<T");
    parser_feed(parser, FROM_SERVER, SLICE("D\0\x20\0\4"));
    assert_int_equal(parser_gap(parser, FROM_SERVER, sizeof filler), PARSE_OK);
    for (int part = 0; part < 31; part++)
        parser_feed(parser, FROM_SERVER, (struct slice){filler, sizeof filler});
    assert_true(pool_used(parser->context.pool) < 64 * KIB);
    PLAY(parser, "<CINSERT 0 1|Z");
    assert_string_equal(parser_summary(parser), "INSERT t OK");
    assert_true(parser_call(parser, 0)->request->truncated);
}

static void a_statement_from_before_the_run_is_named_by_its_tag(void **state)
{
    struct parser *parser = *state;

    parser->context.joined_late = true;
    PLAY(parser, "<Drow|CSELECT 9|Z", ">B=old|E|S", "<2|CUPDATE 1|Z");
    assert_int_equal(parser->call_count, 0);
    parser_wait(parser, SECOND_NS);
    PLAY(parser, ">QEND", "<CCOMMIT|Z");
    assert_string_equal(parser_summary(parser), "UPDATE OK, END OK");
    assert_true(parser_call(parser, 0)->request->truncated);
    assert_slice(parser_call(parser, 0)->request->body, "");
    assert_int_equal(parser->counters.limit_count, 0);
}

static void a_reply_too_many_drops_the_held_calls(void **state)
{
    struct parser *parser = *state;

    parser->context.joined_late = true;
    PLAY(parser, ">QSELECT * FROM a", "<E42P01|Z", "<" ROWS, ">QSELECT * FROM b", "<" ROWS);
    parser_close(parser, CLOSE_ENDED);
    assert_string_equal(parser_summary(parser), "SELECT b OK");
    assert_int_equal(counters_limit(&parser->counters, "unpaired_calls"), 1);
}

static void a_gap_costs_only_the_calls_that_it_touches(void **state)
{
    struct parser *parser = *state;

    PLAY(parser, ">Pa=SELECT * FROM a|P=DELETE FROM b|B=a|E|S", "<1|1|2|Drow");
    assert_int_equal(parser_gap(parser, FROM_SERVER, 100), PARSE_LOST);
    parser_server(parser, "rest of a row");
    assert_int_equal(parser_gap(parser, FROM_CLIENT, 30), PARSE_LOST);
    PLAY(parser, ">B=|E|S", "<2|CUPDATE 1|Z", ">B=a|E|S", "<2|CSELECT 0|Z");
    parser_wait(parser, SECOND_NS);
    assert_string_equal(parser_summary(parser), "SELECT a unknown, UPDATE OK, SELECT a OK");
}

static void an_error_behind_a_gap_is_not_laid_on_a_skipped_statement(void **state)
{
    struct parser *parser = *state;

    parser_gap(parser, FROM_CLIENT, 50);
    PLAY(parser, ">P=DELETE FROM skipped|B=|E|S", "<1|2|E23505|Z", ">P=DELETE FROM t|B=|E|S", "<1|2|E23503|Z");
    parser_wait(parser, SECOND_NS);
    assert_string_equal(parser_summary(parser), "unknown 23505, DELETE t 23503");
}

static void bad_bytes_are_counted_and_passed_over(void **state)
{
    struct parser *parser = *state;

    parser_client(parser, "GET / HTTP/1.1\r\n\r\n");
    PLAY(parser, ">QEND", "<CCOMMIT|Z");
    parser_wait(parser, SECOND_NS);
    assert_string_equal(parser_summary(parser), "END OK");
    assert_int_equal(counters_limit(&parser->counters, "unreadable_messages"), 1);
}

static void run_batch(struct parser *parser, size_t size)
{
    for (size_t index = 0; index < size; index++)
        postgresql_client(parser, "B=a|E");
    postgresql_client(parser, "S");
    for (size_t index = 0; index < size; index++)
        postgresql_server(parser, "2|CINSERT 0 1");
    postgresql_server(parser, "Z");
}

static void batches_are_counted_up_to_a_cap(void **state)
{
    struct parser *parser = *state;

    PLAY(parser, ">Pa=INSERT INTO t|S", "<1|Z");
    run_batch(parser, 5000);
    assert_int_equal(parser->call_count, 5000);
    assert_int_equal(parser->counters.limit_count, 0);
    run_batch(parser, PG_MAX_REQUESTS / 2 + 5);
    assert_int_equal(counters_limit(&parser->counters, "pending_calls"), 2 * 5 + 1);
    assert_int_equal(parser->call_count, 5000 + PG_MAX_REQUESTS / 2);
    run_batch(parser, 3);
    parser_close(parser, CLOSE_ENDED);
    assert_int_equal(parser->call_count, 5003 + PG_MAX_REQUESTS / 2);
}

static void statements_freed_in_sql_leave_the_table(void **state)
{
    struct parser *parser = *state;

    for (int index = 0; index < 2 * SQL_MAX_STATEMENTS; index++) {
        char turn[80];
        snprintf(turn, sizeof turn, ">Ps%d=SELECT 1|S|QDEALLOCATE s%d", index, index);
        PLAY(parser, turn, "<1|Z|CDEALLOCATE|Z");
    }
    assert_int_equal(parser->counters.limit_count, 0);
    PLAY(parser, ">Pa=SELECT 1|S|QDISCARD ALL", "<1|Z|CDISCARD ALL|Z");
    parser_wait(parser, SECOND_NS);
    assert_int_equal(pool_used(parser->context.pool), 0);
}

static enum probe_result probe(struct slice head, bool stream_start)
{
    return POSTGRESQL_PROTOCOL.probe(&(struct probe_input){head, TRANSPORT_UNIX, stream_start});
}

static void recognised_at_any_message(void **state)
{
    static const char *const turns[] = {">^",         ">^3.2",      ">^ssl",          ">^gss",     ">^cancel",
                                        ">Qselect 1", ">Q;",        ">Pa=/* */ CALL", ">B=a|DP|E", ">B=a|E",
                                        "<" ROWS,     "<CBEGIN|ZT", "<Da|Db|Dc"};

    for (size_t index = 0; index < ARRAY_LENGTH(turns); index++) {
        bool client = *turns[index] == '>';
        struct slice bytes = postgresql_encode(client ? FROM_CLIENT : FROM_SERVER, turns[index] + 1);

        for (size_t length = 0; length < bytes.length; length++)
            assert_int_not_equal(probe(slice_head(bytes, length), false), PROBE_NO);
        assert_int_equal(probe(bytes, false), client ? PROBE_FROM_CLIENT : PROBE_FROM_SERVER);
        assert_int_equal(probe(bytes, true), client ? PROBE_FROM_CLIENT : PROBE_NO);
        free((void *)bytes.data);
    }
}

static void other_traffic_is_not_recognised(void **state)
{
    const struct slice others[] = {
        SLICE("\0\0\0\x13\0\3\0\0\0\0\0\1\0\5kafka\0\0\0\0"),
        SLICE("\0\0\0\x08\0\0\0\0"),
        SLICE("Q\0\0\0\x0ahello\0"),
        SLICE("QUIT\r\n"),
        SLICE("POST / HTTP/1.1\r\n"),
        SLICE("SSH-2.0-OpenSSH\r\n"),
        SLICE("\x09\0\0\0\3SELECT 1"),
    };
    uint64_t seed = 1;

    for (size_t index = 0; index < ARRAY_LENGTH(others); index++)
        assert_int_equal(probe(others[index], false), PROBE_NO);
    /* Any protocol that frames with a letter and a length looks like this. */
    for (int round = 0; round < 100000; round++) {
        char bytes[64] = {(char)random_below(&seed, 128), 0, 0, 0, (char)(4 + random_below(&seed, 60))};
        for (size_t at = 5; at < sizeof bytes; at++)
            bytes[at] = (char)random_below(&seed, 256);
        assert_in_range(probe((struct slice){bytes, sizeof bytes}, false), PROBE_NO, PROBE_MORE);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_parser, free_parser)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(simple_queries),
        TEST(statements_and_portals),
        TEST(an_error_fails_one_execute_and_skips_the_rest),
        TEST(a_statement_that_fails_before_its_execute_is_one_failed_call),
        TEST(any_error_before_the_server_is_ready_refuses_the_login),
        TEST(a_server_may_hang_or_leave_at_any_turn),
        TEST(a_caller_may_leave_before_the_reply),
        TEST(copying),
        TEST(connections_that_end),
        TEST(encryption_is_refused_or_handed_over),
        TEST(samples_and_times),
        TEST(a_late_reply_to_a_timed_out_call_shifts_nothing),
        TEST(large_messages_are_not_buffered_and_may_have_gaps),
        TEST(a_statement_from_before_the_run_is_named_by_its_tag),
        TEST(a_reply_too_many_drops_the_held_calls),
        TEST(a_gap_costs_only_the_calls_that_it_touches),
        TEST(an_error_behind_a_gap_is_not_laid_on_a_skipped_statement),
        TEST(bad_bytes_are_counted_and_passed_over),
        TEST(batches_are_counted_up_to_a_cap),
        TEST(statements_freed_in_sql_leave_the_table),
        TEST(recognised_at_any_message),
        TEST(other_traffic_is_not_recognised),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
