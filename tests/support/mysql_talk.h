#ifndef TALKMAP_TESTS_MYSQL_TALK_H
#define TALKMAP_TESTS_MYSQL_TALK_H

#include "proto/mysql/mysql.h"
#include "support/mysql_packets.h"
#include "support/unit.h"

/* A connection for a cmocka test, with the packets that it is about to send. */
struct session {
    struct parser *parser;
    struct packets out;
};

static inline enum parse_result client_sends(struct session *session)
{
    return packets_send(&session->out, session->parser, FROM_CLIENT);
}

static inline void server_sends(struct session *session)
{
    packets_send(&session->out, session->parser, FROM_SERVER);
}

static inline void command(struct session *session, uint8_t code, struct slice rest)
{
    packets_command(&session->out, code, rest);
    client_sends(session);
}

static inline void query(struct session *session, const char *text)
{
    command(session, COM_QUERY, slice_of(text));
}

static inline void execute(struct session *session, uint32_t id, uint8_t flags)
{
    packets_execute(&session->out, id, flags);
    client_sends(session);
}

static inline void answer_ok(struct session *session)
{
    packets_ok(&session->out, 0, 0);
    server_sends(session);
}

static inline void answer_error(struct session *session, uint16_t number, const char *message)
{
    packets_error(&session->out, number, message);
    server_sends(session);
}

static inline void answer_rows(struct session *session, size_t count)
{
    packets_rows(&session->out, count);
    packets_end(&session->out, 0);
    server_sends(session);
}

static inline void prepare(struct session *session, const char *text, uint8_t id)
{
    command(session, COM_STMT_PREPARE, slice_of(text));
    packets_prepared(&session->out, id, 1, 2);
    server_sends(session);
}

static inline void greet(struct session *session)
{
    packets_greeting(&session->out, UINT32_MAX);
    server_sends(session);
}

static inline void log_in(struct session *session, uint32_t capabilities)
{
    greet(session);
    packets_login(&session->out, MYSQL_USUAL_CAPABILITIES | capabilities);
    client_sends(session);
    session->out.sequence = 2;
    answer_ok(session);
}

static inline uint64_t limit(const struct session *session, const char *name)
{
    return counters_limit(&session->parser->counters, name);
}

static inline const struct call *call_at(const struct session *session, size_t index)
{
    return parser_call(session->parser, index);
}

/* Ends the connection. */
#define assert_calls(session, wanted)                                                                                  \
    (parser_close((session)->parser, CLOSE_ENDED), assert_string_equal(parser_summary((session)->parser), wanted))

#endif
