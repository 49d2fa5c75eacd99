/* What the client sends: its login, its commands and its uploads. */
#include "proto/mysql/connection.h"
#include "proto/mysql/shapes.h"

#define CURSOR_FLAGS 0x07U

/* The commands that carry no statement. NULL for any other. */
static const char *name_of(int code)
{
    static const char *const NAMES[] = {
        [COM_INIT_DB] = "INIT_DB",
        [COM_FIELD_LIST] = "FIELD_LIST",
        [COM_CREATE_DB] = "CREATE_DB",
        [COM_DROP_DB] = "DROP_DB",
        [COM_REFRESH] = "REFRESH",
        [COM_SHUTDOWN] = "SHUTDOWN",
        [COM_STATISTICS] = "STATISTICS",
        [COM_PROCESS_INFO] = "PROCESS_INFO",
        [COM_PROCESS_KILL] = "PROCESS_KILL",
        [COM_DEBUG] = "DEBUG",
        [COM_PING] = "PING",
        [COM_REGISTER_SLAVE] = "REGISTER_SLAVE",
        [COM_STMT_RESET] = "STMT_RESET",
        [COM_SET_OPTION] = "SET_OPTION",
        [COM_STMT_FETCH] = "STMT_FETCH",
        [COM_RESET_CONNECTION] = "RESET_CONNECTION",
    };

    return code >= 0 && code <= COM_RESET_CONNECTION ? NAMES[code] : NULL;
}

static uint32_t tag_of(const struct mysql_packet *packet)
{
    switch (mysql_byte_at(packet->head, 0)) {
    case COM_STMT_PREPARE:
        return MYSQL_REPLY_PREPARED;
    case COM_STMT_EXECUTE:
        return MYSQL_TAG_BOUND | (mysql_integer_at(packet->head, 5, 1) & CURSOR_FLAGS ? MYSQL_TAG_CURSOR : 0);
    case COM_STMT_BULK_EXECUTE:
        return MYSQL_TAG_BOUND;
    case COM_STMT_FETCH:
        return MYSQL_TAG_BOUND | MYSQL_REPLY_ROWS;
    case COM_FIELD_LIST:
        return MYSQL_REPLY_ROWS;
    case COM_STATISTICS:
        return MYSQL_REPLY_TEXT;
    default:
        return MYSQL_REPLY_RESULTS;
    }
}

static struct pending_call *add_statement(struct mysql_connection *connection, struct parse_context *context,
                                          uint64_t start_ns, const struct mysql_packet *packet)
{
    struct slice text;

    if (!mysql_find_statement(packet, &text))
        return sql_add_execution(&connection->pending, context, start_ns, NULL);
    uint64_t size = packet->length - (packet->head.length - text.length);

    if (mysql_byte_at(packet->head, 0) == COM_STMT_PREPARE)
        return mysql_prepare(connection, context, start_ns, text, size);
    return sql_add_query(&connection->pending, context, start_ns, SQL_MYSQL, text, size);
}

static struct pending_call *add_call(struct mysql_connection *connection, struct parse_context *context,
                                     const struct mysql_packet *packet)
{
    uint64_t start_ns = connection->streams[FROM_CLIENT].reader.start_ns;
    int code = mysql_byte_at(packet->head, 0);
    const char *name = name_of(code);

    if (code == COM_QUERY || code == COM_STMT_PREPARE) {
        struct pending_call *call = add_statement(connection, context, start_ns, packet);
        connection->sampling_long_query = call && packet->length == MYSQL_FULL_PACKET;
        return call;
    }
    if (code == COM_STMT_EXECUTE || code == COM_STMT_BULK_EXECUTE)
        return sql_add_execution(&connection->pending, context, start_ns,
                                 mysql_statement_of(connection, mysql_integer_at(packet->head, 1, 4)));
    if (!name)
        return sql_add_execution(&connection->pending, context, start_ns, NULL);
    struct pending_call *call = pending_add(&connection->pending, context, start_ns, slice_of(name), slice_of(name));

    if (call)
        kept_message_end(&call->request);
    return call;
}

/* A login is no call, but it takes its turn among them. */
static void begin_login(struct mysql_connection *connection, struct parse_context *context)
{
    if (!mysql_admit_call(connection, context))
        return;
    struct pending_call *call = pending_add(&connection->pending, context, context->time_ns, SLICE(""), SLICE(""));

    connection->logging_in = true;
    if (call)
        call->tag = MYSQL_REPLY_LOGIN;
    else
        mysql_lose_track(connection, context, FROM_CLIENT);
}

static enum mysql_verdict take_login(struct mysql_connection *connection, struct parse_context *context,
                                     const struct mysql_packet *packet)
{
    uint32_t wanted = mysql_integer_at(packet->head, 0, 2);

    if (wanted & MYSQL_CAN_PROTOCOL_41)
        wanted = mysql_integer_at(packet->head, 0, 4);
    if (wanted & MYSQL_CAN_TLS && packet->length <= MYSQL_LOGIN_FIXED_LENGTH)
        return MYSQL_TLS;
    connection->capabilities = connection->offered ? connection->offered & wanted : wanted;
    if ((connection->capabilities & (MYSQL_CAN_ZSTD | MYSQL_CAN_COMPRESS)) == MYSQL_CAN_ZSTD) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, 1);
        return MYSQL_OPAQUE;
    }
    connection->awaits_login = false;
    connection->client_in_step = connection->sure = true;
    begin_login(connection, context);
    return MYSQL_GO_ON;
}

/* A file ends with an empty packet, or is given up for a new command once the server has refused it. */
static bool take_upload(struct mysql_connection *connection, const struct mysql_packet *packet)
{
    bool given_up = !connection->pending.first && !packet->sequence && connection->upload_sequence;

    connection->upload_sequence = (uint8_t)(packet->sequence + 1);
    connection->uploading = packet->length && !given_up;
    return !given_up;
}

static void take_call(struct mysql_connection *connection, struct parse_context *context,
                      const struct mysql_packet *packet)
{
    if (!mysql_admit_call(connection, context)) {
        mysql_forget_latest(connection, context->pool);
        return;
    }
    struct pending_call *call = add_call(connection, context, packet);

    if (call)
        call->tag |= tag_of(packet) | (packet->length == MYSQL_FULL_PACKET ? MYSQL_TAG_LONG : 0);
    else
        mysql_lose_track(connection, context, FROM_CLIENT);
}

enum mysql_verdict mysql_take_command(struct mysql_connection *connection, struct parse_context *context,
                                      const struct mysql_packet *packet)
{
    if (connection->uploading && take_upload(connection, packet))
        return MYSQL_GO_ON;
    if (packet->sequence) {
        if (connection->logging_in)
            return MYSQL_GO_ON;
        bool due = connection->awaits_login && connection->client_in_step && packet->sequence == 1;
        bool login = due || (!connection->established && mysql_is_login(packet));
        return login ? take_login(connection, context, packet) : MYSQL_MISFIT;
    }
    if (!packet->length || (!connection->client_in_step && !mysql_is_command(packet)))
        return MYSQL_MISFIT;
    connection->client_in_step = connection->established = true;
    connection->awaits_login = false;

    switch (mysql_byte_at(packet->head, 0)) {
    case COM_QUIT:
    case COM_STMT_SEND_LONG_DATA:
        break;
    case COM_STMT_CLOSE:
        mysql_close_statement(connection, context->pool, mysql_integer_at(packet->head, 1, 4));
        break;
    case COM_BINLOG_DUMP:
    case COM_BINLOG_DUMP_GTID:
    case COM_CLONE:
        return MYSQL_OPAQUE;
    case COM_CHANGE_USER:
        mysql_forget_statements(connection, context->pool);
        begin_login(connection, context);
        break;
    case COM_RESET_CONNECTION:
        mysql_forget_statements(connection, context->pool);
        take_call(connection, context, packet);
        break;
    default:
        take_call(connection, context, packet);
    }
    return MYSQL_GO_ON;
}

void mysql_end_command(struct mysql_connection *connection)
{
    if (connection->sampling_long_query && connection->pending.last)
        kept_message_skip(&connection->pending.last->request, connection->streams[FROM_CLIENT].reader.further_bytes);
    connection->sampling_long_query = false;
}
