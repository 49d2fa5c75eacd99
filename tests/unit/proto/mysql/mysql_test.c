/* Commands and their responses. Each test runs whole and byte by byte, with and without EOF packets, and with and
 * without the handshake. */
#include <stdlib.h>

#include "base/macros.h"
#include "support/mysql_talk.h"

static void in_every_way(void **state)
{
    void (*test)(struct session *) = *(void (**)(struct session *)) * state;

    for (unsigned way = 0; way < 8; way++) {
        struct session session = {.parser = parser_open(&MYSQL_PROTOCOL), .out.omits_eof = way & 1};

        session.parser->split = way & 2 ? 1 : 0;
        session.parser->context.joined_late = way & 4;
        if (!session.parser->context.joined_late)
            log_in(&session, session.out.omits_eof ? MYSQL_CAN_OMIT_EOF : 0);
        test(&session);
        assert_int_equal(limit(&session, "unreadable_messages") + limit(&session, "unpaired_calls"), 0);
        parser_free(session.parser);
    }
}

static void queries_have_an_endpoint_a_status_and_a_summary(struct session *session)
{
    query(session, "select * from orders where id = 7");
    answer_rows(session, 3);
    query(session, "select * from nothing");
    answer_rows(session, 0);
    query(session, "update stock set n = 1");
    packets_ok(&session->out, 1, 0);
    server_sends(session);
    query(session, "select * from absent");
    answer_error(session, 1146, "Table 'absent' doesn't exist");
    assert_calls(session, "SELECT orders OK, SELECT nothing OK, UPDATE stock OK, SELECT absent 1146");
    assert_slice(call_at(session, 0)->request->body, "select * from orders where id = 7");
    assert_slice(call_at(session, 0)->response->body, "3 rows");
    assert_false(call_at(session, 0)->response->truncated || call_at(session, 0)->error);
    assert_slice(call_at(session, 2)->response->body, "1 row affected");
    assert_slice(call_at(session, 3)->response->body, "ERROR 1146 (HY000): Table 'absent' doesn't exist");
    assert_true(call_at(session, 3)->error);
}

static void a_call_lasts_to_the_end_of_its_last_result(struct session *session)
{
    query(session, "call report()");
    packets_rows(&session->out, 300);
    packets_end(&session->out, MYSQL_STATUS_MORE_RESULTS);
    packets_rows(&session->out, 0);
    packets_end(&session->out, MYSQL_STATUS_MORE_RESULTS);
    packets_ok(&session->out, 2, MYSQL_STATUS_MORE_RESULTS);
    uint8_t sequence = session->out.sequence;
    server_sends(session);
    parser_wait(session->parser, 3 * SECOND_NS);
    session->out.sequence = sequence;
    answer_ok(session);
    parser_wait(session->parser, SECOND_NS);
    assert_calls(session, "CALL report OK");
    assert_int_equal(call_at(session, 0)->end_ns - call_at(session, 0)->start_ns, 3 * SECOND_NS);
    assert_slice(call_at(session, 0)->response->body, "300 rows\n0 rows\n2 rows affected\n0 rows affected");
}

static void an_error_may_follow_rows_and_progress_is_none(struct session *session)
{
    query(session, "select * from big");
    packets_rows(&session->out, 2);
    answer_error(session, 1317, "Query execution was interrupted");
    query(session, "alter table big force");
    packets_add(&session->out, SLICE("\xff\xff\xff\1\1\2\0\0\0\4copy"));
    answer_ok(session);
    assert_calls(session, "SELECT big 1317, ALTER TABLE OK");
}

static void prepared_statements_are_named_until_they_are_closed(struct session *session)
{
    prepare(session, "select * from users where name = ?", 1);
    prepare(session, "insert into logins values (?)", 2);
    execute(session, 1, 0);
    answer_rows(session, 1);
    command(session, COM_STMT_SEND_LONG_DATA, SLICE("\2\0\0\0\0\0" MYSQL_PASSWORD));
    execute(session, 2, 0);
    answer_error(session, 1062, "Duplicate entry '" MYSQL_PASSWORD "' for key 'PRIMARY'");
    command(session, COM_STMT_CLOSE, SLICE("\1\0\0\0"));
    execute(session, 1, 0);
    answer_error(session, 1243, "Unknown prepared statement handler");
    command(session, COM_RESET_CONNECTION, SLICE(""));
    answer_ok(session);
    execute(session, 2, 0);
    answer_error(session, 1243, "Unknown prepared statement handler");
    command(session, COM_QUIT, SLICE(""));
    assert_calls(session, "PREPARE SELECT users OK, PREPARE INSERT logins OK, SELECT users OK, INSERT logins 1062, "
                          "unknown 1243, RESET_CONNECTION OK, unknown 1243");
    assert_slice(call_at(session, 2)->request->body, "select * from users where name = ?");
    assert_slice(call_at(session, 3)->response->body, "ERROR 1062 (HY000)");
    assert_int_equal(limit(session, "unnamed_calls"), 0);
}

static void a_cursor_is_opened_and_fetched(struct session *session)
{
    execute(session, 5, 1);
    packets_add(&session->out, SLICE("\1"));
    packets_add(&session->out, SLICE("\003def"));
    packets_end(&session->out, MYSQL_STATUS_CURSOR_EXISTS);
    server_sends(session);
    command(session, COM_STMT_FETCH, SLICE("\5\0\0\0\1\0\0\0"));
    packets_add(&session->out, SLICE("\0\0\1\0\0\0\0\0"));
    packets_end(&session->out, MYSQL_STATUS_CURSOR_EXISTS);
    server_sends(session);
    execute(session, 6, 1); /* the server may decline to open one */
    answer_rows(session, 2);
    assert_calls(session, "unknown OK, STMT_FETCH OK, unknown OK");
    assert_slice(call_at(session, 1)->response->body, "1 row");
    assert_slice(call_at(session, 2)->response->body, "2 rows");
}

static void columns_that_the_client_has_are_left_out(struct session *session)
{
    for (size_t rows = 0; rows < 2; rows++) {
        execute(session, 5, 0);
        packets_add(&session->out, SLICE("\2\0"));
        if (!session->out.omits_eof)
            packets_end(&session->out, 0);
        if (rows)
            packets_add(&session->out, SLICE("\0\0\1a\1b"));
        packets_end(&session->out, 0);
        server_sends(session);
    }
    command(session, COM_STMT_PREPARE, SLICE("select ?"));
    packets_add(&session->out, SLICE("\0\1\0\0\0\1\0\1\0\0\0\0\0"));
    server_sends(session);
    command(session, COM_PING, SLICE(""));
    answer_ok(session);
    assert_calls(session, "unknown OK, unknown OK, PREPARE SELECT OK, PING OK");
}

static void pipelined_commands_pair_in_order(struct session *session)
{
    packets_command(&session->out, COM_STMT_PREPARE, SLICE("insert into a values (?)"));
    packets_command(&session->out, COM_STMT_BULK_EXECUTE, SLICE("\xff\xff\xff\xff\x80\0\xfe\0\0\1x"));
    packets_command(&session->out, COM_STMT_PREPARE, SLICE("delete from b where c = ?"));
    packets_execute(&session->out, MYSQL_LATEST_STATEMENT, 0);
    client_sends(session);
    for (uint8_t id = 1; id <= 2; id++) {
        session->out.sequence = 1;
        packets_prepared(&session->out, id, 1, 0);
        session->out.sequence = 1;
        packets_error(&session->out, 2000 + id, "no");
    }
    server_sends(session);
    execute(session, 1, 0);
    answer_ok(session);
    command(session, COM_STMT_CLOSE, SLICE("\xff\xff\xff\xff"));
    execute(session, 2, 0);
    answer_ok(session);
    assert_calls(session,
                 "PREPARE INSERT a OK, INSERT a 2001, PREPARE DELETE b OK, DELETE b 2002, INSERT a OK, unknown OK");
}

static void a_local_file_belongs_to_its_query(struct session *session)
{
    query(session, "load data local infile 'f' into table t");
    packets_add(&session->out, SLICE("\xfb/f"));
    server_sends(session);
    session->out.sequence = 2;
    for (size_t index = 0; index < 300; index++) /* the numbers pass 0 */
        packets_add(&session->out, SLICE("\3select 1"));
    packets_add(&session->out, SLICE(""));
    uint8_t sequence = session->out.sequence;
    client_sends(session);
    session->out.sequence = sequence;
    answer_ok(session);
    query(session, "commit");
    answer_ok(session);
    assert_calls(session, "LOAD OK, COMMIT OK");
}

static void query_attributes_are_passed_over(struct session *session)
{
    command(session, COM_QUERY, SLICE("\0\1select * from a"));
    answer_ok(session);
    command(session, COM_QUERY,
            SLICE("\3\1\2\1\xfe\0\1s\xfe\0\1n\x08\0\1i\7" MYSQL_PASSWORD "\1\0\0\0\0\0\0\0select * from b"));
    answer_ok(session);
    command(session, COM_QUERY, SLICE("\1\1\0\1\xfe\0\1s\x70" MYSQL_PASSWORD));
    answer_error(session, 1835, "Malformed communication packet");
    assert_calls(session, "SELECT a OK, SELECT b OK, unknown 1835");
    assert_slice(call_at(session, 1)->request->body, "select * from b");
    assert_slice(call_at(session, 2)->request->body, "");
}

static void the_other_commands_have_their_own_responses(struct session *session)
{
    command(session, COM_STATISTICS, SLICE(""));
    packets_add(&session->out, SLICE("Uptime: 3"));
    server_sends(session);
    command(session, COM_FIELD_LIST, SLICE("t\0"));
    packets_add(&session->out, SLICE("\003def"));
    packets_end(&session->out, 0);
    server_sends(session);
    command(session, COM_SET_OPTION, SLICE("\0\0"));
    packets_end(&session->out, 0);
    server_sends(session);
    command(session, 0x63, SLICE(""));
    answer_error(session, 1047, "Unknown command");
    assert_calls(session, "STATISTICS OK, FIELD_LIST OK, SET_OPTION OK, unknown 1047");
}

static void a_change_of_user_is_no_call(struct session *session)
{
    prepare(session, "select * from a", 1);
    command(session, COM_CHANGE_USER, SLICE("root\0\7" MYSQL_PASSWORD));
    packets_add(&session->out, SLICE("\xfemysql_clear_password\0"));
    server_sends(session);
    session->out.sequence = 2;
    packets_add(&session->out, SLICE("\3" MYSQL_PASSWORD));
    client_sends(session);
    session->out.sequence = 3;
    answer_ok(session);
    execute(session, 1, 0);
    answer_ok(session);
    assert_calls(session, "PREPARE SELECT a OK, unknown OK");
}

static void a_binary_log_is_no_call(struct session *session)
{
    query(session, "set @a = 1");
    answer_ok(session);
    packets_command(&session->out, COM_BINLOG_DUMP, SLICE("\4\0\0\0\0\0\1\0\0\0"));
    assert_int_equal(client_sends(session), PARSE_OPAQUE);
    assert_calls(session, "SET OK");
}

static void a_command_with_no_answer_is_unanswered_once(struct session *session)
{
    query(session, "select * from slow");
    parser_wait(session->parser, 61 * SECOND_NS);
    answer_rows(session, 1);
    query(session, "select * from quick");
    answer_rows(session, 1);
    query(session, "select * from last");
    assert_calls(session, "SELECT slow unanswered, SELECT quick OK, SELECT last unanswered");
}

static void a_farewell_to_an_idle_client_is_no_response(struct session *session)
{
    query(session, "commit");
    answer_ok(session);
    answer_error(session, 4031, "The client was disconnected because of inactivity");
    assert_calls(session, "COMMIT OK");
}

static void send_full_packet(struct session *session, enum direction from, uint8_t sequence, struct slice start)
{
    size_t size = MYSQL_HEADER_SIZE + MYSQL_FULL_PACKET;
    char *bytes = malloc(size);

    assert_non_null(bytes);
    memset(bytes, ' ', size);
    memcpy(bytes, (char[]){-1, -1, -1, (char)sequence}, MYSQL_HEADER_SIZE);
    memcpy(bytes + MYSQL_HEADER_SIZE, start.data, start.length);
    parser_feed(session->parser, from, (struct slice){bytes, size});
    free(bytes);
}

static void packets_of_16_mib_are_not_gathered(void **state)
{
    struct session session = {.parser = parser_open_with_memory(&MYSQL_PROTOCOL, 128 * KIB)};

    session.parser->split = 1400;
    log_in(&session, 0);
    send_full_packet(&session, FROM_CLIENT, 0, SLICE("\3select * from blobs"));
    packets_add(&session.out, SLICE("\1"));
    client_sends(&session);
    session.out.sequence = 2;
    packets_rows(&session.out, 0);
    uint8_t sequence = session.out.sequence;
    server_sends(&session);
    send_full_packet(&session, FROM_SERVER, sequence, SLICE("\xfe"));
    send_full_packet(&session, FROM_SERVER, sequence + 1, SLICE("\xff"));
    session.out.sequence = sequence + 2;
    packets_add(&session.out, SLICE(""));
    packets_end(&session.out, 0);
    server_sends(&session);
    assert_calls(&session, "SELECT blobs OK");
    assert_int_equal(call_at(&session, 0)->request->body_size, MYSQL_FULL_PACKET);
    assert_slice(call_at(&session, 0)->response->body, "1 row");
    assert_int_equal(session.parser->counters.limit_count, 0);
    parser_free(session.parser);
}

#define IN_EVERY_WAY(test)                                                                                             \
    {                                                                                                                  \
#test, in_every_way, NULL, NULL, &(void (*)(struct session *))                                                 \
        {                                                                                                              \
            test                                                                                                       \
        }                                                                                                              \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_EVERY_WAY(queries_have_an_endpoint_a_status_and_a_summary),
        IN_EVERY_WAY(a_call_lasts_to_the_end_of_its_last_result),
        IN_EVERY_WAY(an_error_may_follow_rows_and_progress_is_none),
        IN_EVERY_WAY(prepared_statements_are_named_until_they_are_closed),
        IN_EVERY_WAY(a_cursor_is_opened_and_fetched),
        IN_EVERY_WAY(columns_that_the_client_has_are_left_out),
        IN_EVERY_WAY(pipelined_commands_pair_in_order),
        IN_EVERY_WAY(a_local_file_belongs_to_its_query),
        IN_EVERY_WAY(query_attributes_are_passed_over),
        IN_EVERY_WAY(the_other_commands_have_their_own_responses),
        IN_EVERY_WAY(a_change_of_user_is_no_call),
        IN_EVERY_WAY(a_binary_log_is_no_call),
        IN_EVERY_WAY(a_command_with_no_answer_is_unanswered_once),
        IN_EVERY_WAY(a_farewell_to_an_idle_client_is_no_response),
        cmocka_unit_test(packets_of_16_mib_are_not_gathered),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
