#ifndef TALKMAP_PROTO_MYSQL_CONNECTION_H
#define TALKMAP_PROTO_MYSQL_CONNECTION_H

#include "proto/mysql/compression.h"
#include "proto/mysql/reader.h"
#include "proto/sql/statements.h"

/* The state of one connection, which the files of this folder share. */

#define MYSQL_NAME "mysql"

/* What answers a command. */
enum mysql_reply {
    MYSQL_REPLY_RESULTS, /* OKs and result sets, until one says that it is the last */
    MYSQL_REPLY_PREPARED,
    MYSQL_REPLY_ROWS, /* rows or columns, with nothing before them */
    MYSQL_REPLY_TEXT,
    MYSQL_REPLY_LOGIN,
};

/* A pending call's tag is its `enum mysql_reply`, these flags, and the serial number of a prepare. */
#define MYSQL_TAG_REPLY 0x0fU
#define MYSQL_TAG_LONG 0x10U   /* it took several packets, which moves its response's sequence numbers */
#define MYSQL_TAG_BOUND 0x20U  /* it has bound values, which an error may quote */
#define MYSQL_TAG_CURSOR 0x40U /* it asks for a cursor */
#define MYSQL_TAG_SERIAL_SHIFT 8

enum mysql_response_stage {
    MYSQL_AT_RESULT,
    MYSQL_AT_COLUMNS,
    MYSQL_AFTER_COLUMNS,
    MYSQL_AT_ROWS,
    MYSQL_AT_DEFINITIONS, /* of a prepared statement's parameters and columns */
    MYSQL_AT_END,         /* within the last packet */
};

/* Where the response to the oldest pending call stands. Zeroed before it begins. */
struct mysql_response {
    enum mysql_response_stage stage;
    uint32_t columns_left;
    uint64_t rows;
    uint8_t next_sequence;
    bool numbered;       /* `next_sequence` is known */
    bool any_sequence;   /* the client's upload has used some */
    bool eof_may_follow; /* the prepare before it ended at its last definition, where some servers add an EOF */
};

enum mysql_server_mode {
    MYSQL_SERVER_FRESH, /* a greeting may come */
    MYSQL_SERVER_READ,
    MYSQL_SERVER_ADRIFT,   /* its bytes are passed over until the next command */
    MYSQL_SERVER_DRAINING, /* the same, but they belong to the one pending call */
};

struct mysql_stream {
    struct mysql_frames frames;
    struct mysql_reader reader;
};

struct mysql_connection {
    struct mysql_stream streams[2]; /* by direction */
    struct pending_queue pending;
    struct mysql_response response;
    enum mysql_server_mode server_mode;

    /* Only order ties a response to its command. While commands may have been missed, finished calls are held back,
     * since a response too many would show that they are wrong. */
    struct pending_queue held;
    uint64_t server_spoke_ns;
    bool sure;
    bool pipelines;
    bool overflowed;      /* commands are passed over until none is pending */
    bool unsure_prepares; /* some ids in `statements` came from held calls */

    struct sql_statements statements;
    struct sql_statement *latest; /* its tag is its id, once that is known */
    uint16_t prepare_serial;

    uint32_t offered;      /* the capabilities in the greeting; 0 if unknown */
    uint32_t capabilities; /* those that the login took up; 0 if unknown */
    bool client_in_step;   /* otherwise each of its segments is tried as the start of a command */
    bool awaits_login;
    bool logging_in;
    bool established; /* a command was seen, so TLS can no longer begin */
    bool compressed;
    bool uploading;
    bool sampling_long_query;
    uint8_t upload_sequence;
};

/* What a packet leaves of the connection. */
enum mysql_verdict {
    MYSQL_GO_ON,
    MYSQL_MISFIT, /* it can't be what should come here */
    MYSQL_TLS,    /* begins behind it */
    MYSQL_OPAQUE,
};

/* commands.c */
enum mysql_verdict mysql_take_command(struct mysql_connection *connection, struct parse_context *context,
                                      const struct mysql_packet *packet);
void mysql_end_command(struct mysql_connection *connection);

/* responses.c */
enum mysql_verdict mysql_take_response(struct mysql_connection *connection, struct parse_context *context,
                                       const struct mysql_packet *packet);
void mysql_end_response(struct mysql_connection *connection, struct parse_context *context);

/* prepared.c */
/* Adds the call for a prepare, whose tag then has its serial number. */
struct pending_call *mysql_prepare(struct mysql_connection *connection, struct parse_context *context,
                                   uint64_t start_ns, struct slice text, uint64_t text_size);
/* Gives the statement of a prepare its id, or with 0 forgets it. */
void mysql_prepared(struct mysql_connection *connection, struct parse_context *context, const struct pending_call *call,
                    uint32_t id);
/* NULL if unknown. */
struct sql_statement *mysql_statement_of(struct mysql_connection *connection, uint32_t id);
void mysql_close_statement(struct mysql_connection *connection, struct pool *pool, uint32_t id);
void mysql_forget_latest(struct mysql_connection *connection, struct pool *pool);
void mysql_forget_statements(struct mysql_connection *connection, struct pool *pool);

/* pairing.c */
/* Comes before each call is added. False if it must be left out. */
bool mysql_admit_call(struct mysql_connection *connection, struct parse_context *context);
/* Emits the oldest pending call, or holds it back. */
void mysql_finish_call(struct mysql_connection *connection, struct parse_context *context);
/* Bytes were lost, or commands passed over, so nothing pending can be paired any more. */
void mysql_lose_track(struct mysql_connection *connection, struct parse_context *context, enum direction from);
/* The server sent bytes that no pending call explains. */
void mysql_take_stray(struct mysql_connection *connection, struct parse_context *context);
void mysql_drain(struct mysql_connection *connection, struct parse_context *context, struct slice bytes);
void mysql_expire_calls(struct mysql_connection *connection, struct parse_context *context);
void mysql_release_calls(struct mysql_connection *connection, struct parse_context *context);
void mysql_close_calls(struct mysql_connection *connection, struct parse_context *context, enum close_reason reason);

static inline enum mysql_reply mysql_reply_to(const struct pending_call *call)
{
    return (enum mysql_reply)(call->tag & MYSQL_TAG_REPLY);
}

static inline void mysql_restart(struct mysql_stream *stream, struct pool *pool)
{
    mysql_frames_reset(&stream->frames, pool);
    mysql_reader_reset(&stream->reader, pool);
}

static inline bool mysql_is_idle(const struct mysql_stream *stream)
{
    return mysql_reader_is_idle(&stream->reader) && !stream->frames.remaining && !stream->frames.header_length;
}

/* Compression begins behind the login. */
static inline void mysql_end_login(struct mysql_connection *connection)
{
    connection->compressed |= connection->logging_in && connection->capabilities & MYSQL_CAN_COMPRESS;
    connection->logging_in = false;
}

#endif
