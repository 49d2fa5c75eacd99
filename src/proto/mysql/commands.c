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

/* The statement that a command runs or prepares, which the caller holds; NULL if it has none, or that is unknown. */
static struct sql_statement *find_statement(struct mysql_connection *connection, struct parse_context *context,
                                            const struct mysql_packet *packet)
{
    int code = mysql_byte_at(packet->head, 0);
    struct sql_statement *statement = NULL;
    struct slice text;

    if (code == COM_STMT_EXECUTE || code == COM_STMT_BULK_EXECUTE)
        return sql_statement_hold(mysql_statement_of(connection, mysql_integer_at(packet->head, 1, 4)));
    if ((code == COM_QUERY || code == COM_STMT_PREPARE) && mysql_find_statement(packet, &text))
        statement =
            sql_statement_create(context, SQL_MYSQL, text, packet->length - (packet->head.length - text.length));
    if (code == COM_STMT_PREPARE) {
        mysql_forget_latest(connection, context->pool);
        connection->latest = sql_statement_hold(statement);
    }
    return statement;
}

static struct exchange *add_request(struct mysql_connection *connection, struct parse_context *context,
                                    struct request request, uint32_t tag)
{
    mysql_resume(connection, context);
    if (!context->caught_up)
        pairing_note_pipelining(&connection->pairing);
    request.start_ns = connection->streams[FROM_CLIENT].packets.start_ns;
    request.shapes_response = true;

    struct exchange *exchange = pairing_add(&connection->pairing, context, &request);
    if (exchange)
        exchange->tag = tag;
    return exchange;
}

/* A login takes its turn among the calls. */
static void begin_login(struct mysql_connection *connection, struct parse_context *context)
{
    connection->logging_in = true;
    add_request(connection, context, (struct request){.method = LOGIN_NAME, .name = LOGIN_NAME, .batched = true},
                MYSQL_REPLY_LOGIN);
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
    connection->client_in_step = true;
    pairing_trust(&connection->pairing, context);
    begin_login(connection, context);
    return MYSQL_GO_ON;
}

/* A file ends with an empty packet, or is given up for a new command once the server has refused it. */
static bool take_upload(struct mysql_connection *connection, const struct mysql_packet *packet)
{
    bool given_up = pairing_is_drained(&connection->pairing) && !packet->sequence && connection->upload_sequence;

    connection->upload_sequence = (uint8_t)(packet->sequence + 1);
    connection->uploading = packet->length && !given_up;
    return !given_up;
}

/* The client has sent more of a login or of a file, so its wait begins anew. */
static void prolong_request(struct mysql_connection *connection, const struct parse_context *context)
{
    struct exchange *request = pairing_current(&connection->pairing);

    if (request && !request->answered)
        exchange_give_turn(request, context, FROM_SERVER);
}

static void take_call(struct mysql_connection *connection, struct parse_context *context,
                      const struct mysql_packet *packet)
{
    const char *command = name_of(mysql_byte_at(packet->head, 0));
    struct slice name = slice_of(command ? command : "");
    struct sql_statement *statement = find_statement(connection, context, packet);
    struct exchange *call = add_request(connection, context, (struct request){.method = name, .name = name},
                                        tag_of(packet) | (packet->length == MYSQL_FULL_PACKET ? MYSQL_TAG_LONG : 0));

    if (!call) {
        sql_statement_release(statement, context->pool);
        return;
    }
    *sql_statement_of(call) = statement;
    exchange_begin_message(call, context, FROM_SERVER, (struct slice){0}, 0);
    if (command) {
        exchange_begin_message(call, context, FROM_CLIENT, (struct slice){0}, 0);
        kept_message_end(exchange_message(call, FROM_CLIENT));
    }
}

enum mysql_verdict mysql_take_command(struct mysql_connection *connection, struct parse_context *context,
                                      const struct mysql_packet *packet)
{
    connection->pairing.sending = NULL;
    if (connection->uploading && take_upload(connection, packet)) {
        prolong_request(connection, context);
        return MYSQL_GO_ON;
    }
    if (packet->sequence) {
        if (connection->logging_in) {
            prolong_request(connection, context);
            return MYSQL_GO_ON;
        }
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

void mysql_extend_command(struct mysql_connection *connection, uint32_t length)
{
    struct exchange *call = connection->pairing.sending;

    if (call && !(call->tag & MYSQL_TAG_BOUND) && *sql_statement_of(call))
        (*sql_statement_of(call))->text_size += length;
}
