#ifndef TALKMAP_PROTO_MYSQL_CONNECTION_H
#define TALKMAP_PROTO_MYSQL_CONNECTION_H

#include "proto/mysql/compression.h"
#include "proto/mysql/wire.h"
#include "proto/sql/statements.h"

/* The state of one connection, which the files of this folder share. */

/* What answers a command. */
enum mysql_reply {
    MYSQL_REPLY_RESULTS, /* OKs and result sets, until one says that it is the last */
    MYSQL_REPLY_PREPARED,
    MYSQL_REPLY_ROWS, /* rows or columns, with nothing before them */
    MYSQL_REPLY_TEXT,
    MYSQL_REPLY_LOGIN,
};

/* An exchange's tag is its `enum mysql_reply` and these flags. */
#define MYSQL_TAG_REPLY 0x0fU
#define MYSQL_TAG_LONG 0x10U   /* it took several packets, which moves its response's sequence numbers */
#define MYSQL_TAG_BOUND 0x20U  /* it has bound values, which an error may quote */
#define MYSQL_TAG_CURSOR 0x40U /* it asks for a cursor */

enum mysql_response_stage {
    MYSQL_AT_RESULT,
    MYSQL_AT_COLUMNS,
    MYSQL_AFTER_COLUMNS,
    MYSQL_AT_ROWS,
    MYSQL_AT_DEFINITIONS, /* of a prepared statement's parameters and columns */
    MYSQL_AT_END,         /* within the last packet */
};

/* Where the response to the oldest call stands. Zeroed before it begins. */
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
    MYSQL_SERVER_LOST,     /* its bytes are passed over until the next command */
    MYSQL_SERVER_DRAINING, /* the same, but they belong to the call that is being answered */
};

struct mysql_stream {
    struct mysql_frames frames;
    struct framer packets;
    bool awaits_head; /* of the packet whose header has come */
    bool continued;   /* the last packet was full, so the next is more of it */
};

struct mysql_connection {
    struct mysql_stream streams[2]; /* by direction */
    struct pairing pairing;
    struct mysql_response response;
    enum mysql_server_mode server_mode;
    uint64_t server_spoke_ns;

    struct sql_statements statements;
    struct sql_statement *latest; /* its tag is its id, once that is known */

    uint32_t offered;      /* the capabilities in the greeting; 0 if unknown */
    uint32_t capabilities; /* those that the login took up; 0 if unknown */
    bool client_in_step;   /* otherwise each of its segments is tried as the start of a command */
    bool awaits_login;
    bool logging_in;
    bool established; /* a command was seen, so TLS can no longer begin */
    bool compressed;
    bool uploading;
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
/* Notes a packet that continues a command. */
void mysql_extend_command(struct mysql_connection *connection, uint32_t length);

/* responses.c */
enum mysql_verdict mysql_take_response(struct mysql_connection *connection, struct parse_context *context,
                                       const struct mysql_packet *packet);
void mysql_end_response(struct mysql_connection *connection, struct parse_context *context);

/* prepared.c */
/* Gives the statement of a prepare its id. */
void mysql_prepared(struct mysql_connection *connection, struct parse_context *context, struct exchange *call,
                    uint32_t id);
/* The `describe` and `release` of `struct pairing_rules`. */
void mysql_describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                    struct call_storage *storage);
void mysql_release(struct pairing *pairing, struct parse_context *context, struct exchange *exchange);
/* NULL if unknown. */
struct sql_statement *mysql_statement_of(struct mysql_connection *connection, uint32_t id);
void mysql_close_statement(struct mysql_connection *connection, struct pool *pool, uint32_t id);
void mysql_forget_latest(struct mysql_connection *connection, struct pool *pool);
void mysql_forget_statements(struct mysql_connection *connection, struct pool *pool);

/* recovery.c */
/* Comes before each call is added: the server's next byte is taken to begin a response. */
void mysql_resume(struct mysql_connection *connection, struct parse_context *context);
/* Bytes were lost, or a command was passed over, so the responses that are due can't be followed. */
void mysql_lose_track(struct mysql_connection *connection, struct parse_context *context, enum direction from);
/* The server sent bytes that no call explains. */
void mysql_take_stray(struct mysql_connection *connection, struct parse_context *context);
void mysql_drain(struct mysql_connection *connection, struct parse_context *context, struct slice bytes);
void mysql_stop_draining(struct mysql_connection *connection, struct parse_context *context);

static inline enum mysql_reply mysql_reply_to(const struct exchange *call)
{
    return (enum mysql_reply)(call->tag & MYSQL_TAG_REPLY);
}

static inline void mysql_restart(struct mysql_stream *stream, struct pool *pool)
{
    mysql_frames_reset(&stream->frames, pool);
    framer_reset(&stream->packets, pool);
    stream->awaits_head = stream->continued = false;
}

static inline bool mysql_is_idle(const struct mysql_stream *stream)
{
    return framer_is_idle(&stream->packets) && !stream->continued && framer_is_idle(&stream->frames.framer);
}

/* Of the newest whole header. */
static inline uint8_t mysql_sequence(const struct mysql_stream *stream)
{
    return (uint8_t)stream->packets.header[3];
}

/* Compression begins behind the login. */
static inline void mysql_end_login(struct mysql_connection *connection)
{
    connection->compressed |= connection->logging_in && connection->capabilities & MYSQL_CAN_COMPRESS;
    connection->logging_in = false;
}

#endif
