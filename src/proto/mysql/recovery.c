/* What becomes of the server's side when its packets can't be followed. */
#include "proto/mysql/connection.h"

static void forget_response(struct mysql_connection *connection, struct pool *pool, enum mysql_server_mode mode)
{
    mysql_restart(&connection->streams[FROM_SERVER], pool);
    connection->response = (struct mysql_response){0};
    connection->server_mode = mode;
}

void mysql_stop_draining(struct mysql_connection *connection, struct parse_context *context)
{
    if (connection->server_mode != MYSQL_SERVER_DRAINING)
        return;
    connection->server_mode = MYSQL_SERVER_LOST;
    pairing_end_response(&connection->pairing, context);
}

void mysql_resume(struct mysql_connection *connection, struct parse_context *context)
{
    struct pairing *pairing = &connection->pairing;

    mysql_stop_draining(connection, context);
    if (pairing->in_doubt && pairing_is_drained(pairing) && !mysql_is_idle(&connection->streams[FROM_SERVER]))
        mysql_take_stray(connection, context);
    if (connection->server_mode != MYSQL_SERVER_READ)
        forget_response(connection, context->pool, MYSQL_SERVER_READ);
}

void mysql_lose_track(struct mysql_connection *connection, struct parse_context *context, enum direction from)
{
    struct pairing *pairing = &connection->pairing;
    bool unfinished = pairing->answering && connection->response.stage != MYSQL_AT_END;

    if (unfinished)
        exchange_set_status(pairing->answering, UNKNOWN_NAME, false);
    /* The rest of a long result still tells when it ends, if nothing else can be behind it. */
    if (!unfinished || pairing_pipelines(pairing))
        pairing_end_response(pairing, context);
    if (from == FROM_SERVER)
        pairing_lose_responses(pairing, context, LOSS_GAP, false);
    else
        pairing_start_over(pairing, context);
    mysql_end_login(connection);
    forget_response(connection, context->pool, pairing->answering ? MYSQL_SERVER_DRAINING : MYSQL_SERVER_LOST);
}

void mysql_take_stray(struct mysql_connection *connection, struct parse_context *context)
{
    struct pairing *pairing = &connection->pairing;

    if (pairing->answering)
        exchange_set_status(pairing->answering, UNKNOWN_NAME, false);
    pairing_end_response(pairing, context);
    pairing_refute(pairing, context);
    mysql_end_login(connection);
    forget_response(connection, context->pool, MYSQL_SERVER_LOST);
}

static bool ends_with(struct slice bytes, uint32_t length, int marker)
{
    if (bytes.length < MYSQL_HEADER_SIZE + length)
        return false;
    struct mysql_packet packet = mysql_packet_at(slice_skip(bytes, bytes.length - MYSQL_HEADER_SIZE - length));

    /* The status lies at the same place in an EOF and in the shortest OK. */
    return packet.length == length && mysql_byte_at(packet.head, 0) == marker &&
           !(mysql_integer_at(packet.head, 3, 2) & MYSQL_STATUS_MORE_RESULTS);
}

void mysql_drain(struct mysql_connection *connection, struct parse_context *context, struct slice bytes)
{
    struct exchange *call = connection->pairing.answering;
    bool ended = ends_with(bytes, 5, MYSQL_EOF) || ends_with(bytes, MYSQL_MIN_OK_LENGTH, MYSQL_EOF) ||
                 ends_with(bytes, MYSQL_MIN_OK_LENGTH, MYSQL_OK);

    if (!call)
        return;
    call->last_ns = context->time_ns;
    exchange_set_status(call, ended ? SLICE("OK") : UNKNOWN_NAME, false);
}
