/* Decides when a finished call can be believed, and what a loss costs. */
#include "proto/mysql/connection.h"
#include "talkmap/time.h"

/* Held calls are believed when no command waits, and there are this many or the oldest is this old. */
#define PROVING_CALLS 32
#define PROVING_NS SECOND_NS
/* A client that pipelines may have a slow command under way that was never seen. */
#define PIPELINE_PROVING_NS (5 * SECOND_NS)

static void emit_held(struct mysql_connection *connection, struct parse_context *context)
{
    pending_close(&connection->held, context, MYSQL_NAME, CLOSE_RUN_OVER);
}

static void drop_first_held(struct mysql_connection *connection, struct parse_context *context)
{
    counters_hit_limit(context->counters, LIMIT_UNPAIRED_CALLS, 1);
    pending_drop(&connection->held, context, connection->held.first);
}

static void drop_held(struct mysql_connection *connection, struct parse_context *context)
{
    while (connection->held.first)
        drop_first_held(connection, context);
    if (connection->unsure_prepares)
        mysql_forget_statements(connection, context->pool);
}

static void believe(struct mysql_connection *connection, struct parse_context *context)
{
    emit_held(connection, context);
    connection->sure = true;
    connection->unsure_prepares = false;
}

static uint64_t proving_time(const struct mysql_connection *connection)
{
    return connection->pipelines ? PIPELINE_PROVING_NS : PROVING_NS;
}

/* Every response so far had its command, and every command its response. */
static bool is_balanced(const struct mysql_connection *connection)
{
    return !connection->pending.first && mysql_is_idle(&connection->streams[FROM_SERVER]);
}

static void hold_first(struct mysql_connection *connection, struct parse_context *context)
{
    struct pending_queue *held = &connection->held;
    struct pending_call *call = connection->pending.first;

    if (held->count == PENDING_MAX_CALLS)
        drop_first_held(connection, context);
    connection->pending.first = call->next;
    if (!--connection->pending.count)
        connection->pending.last = NULL;
    call->next = NULL;
    *(held->first ? &held->last->next : &held->first) = call;
    held->last = call;
    held->count++;
}

void mysql_finish_call(struct mysql_connection *connection, struct parse_context *context)
{
    struct pending_call *call = connection->pending.first;

    if (!call->silent && slice_equals((struct slice){call->status, call->status_length}, UNKNOWN_NAME))
        counters_hit_limit(context->counters, LIMIT_UNNAMED_CALLS, 1);
    if (connection->sure || call->silent)
        pending_finish(&connection->pending, context, MYSQL_NAME, call);
    else
        hold_first(connection, context);
    connection->response = (struct mysql_response){0};
    if (connection->overflowed && !connection->pending.first)
        connection->overflowed = connection->sure = false;
}

static void stop_draining(struct mysql_connection *connection, struct parse_context *context)
{
    if (connection->server_mode != MYSQL_SERVER_DRAINING)
        return;
    connection->server_mode = MYSQL_SERVER_ADRIFT;
    mysql_finish_call(connection, context);
    emit_held(connection, context);
}

bool mysql_admit_call(struct mysql_connection *connection, struct parse_context *context)
{
    const struct pending_call *oldest;

    stop_draining(connection, context);
    if (connection->server_mode != MYSQL_SERVER_READ) {
        /* The server answers one command after another, so its next byte is taken to begin this one's response. */
        mysql_restart(&connection->streams[FROM_SERVER], context->pool);
        connection->server_mode = MYSQL_SERVER_READ;
    }
    if (connection->pending.count > connection->logging_in || !context->caught_up)
        connection->pipelines = true;
    oldest = connection->held.first;
    if (oldest && is_balanced(connection) &&
        (connection->held.count >= PROVING_CALLS ||
         time_between(oldest->end_ns, context->time_ns) >= proving_time(connection)))
        believe(connection, context);

    connection->overflowed |= connection->pending.count == PENDING_MAX_CALLS;
    if (connection->overflowed)
        counters_hit_limit(context->counters, LIMIT_PENDING_CALLS, 1);
    return !connection->overflowed;
}

static void abandon_pending(struct mysql_connection *connection, struct parse_context *context)
{
    for (const struct pending_call *call = connection->pending.first; call; call = call->next) {
        if (mysql_reply_to(call) == MYSQL_REPLY_PREPARED)
            mysql_prepared(connection, context, call, 0);
    }
    pending_abandon(&connection->pending, context, MYSQL_NAME);
    mysql_end_login(connection);
    mysql_restart(&connection->streams[FROM_SERVER], context->pool);
    connection->response = (struct mysql_response){0};
    connection->server_mode = MYSQL_SERVER_ADRIFT;
    connection->sure = connection->overflowed = false;
}

/* Keeps the time of its last byte that was seen. */
static void forget_outcome(struct pending_call *call, const struct parse_context *context)
{
    uint64_t end_ns = call->end_ns;

    pending_respond(call, context, UNKNOWN_NAME, false);
    call->end_ns = end_ns;
}

void mysql_lose_track(struct mysql_connection *connection, struct parse_context *context, enum direction from)
{
    struct pending_call *call = connection->pending.first;
    bool begun = call && call->end_ns;

    if (begun && connection->response.stage != MYSQL_AT_END)
        forget_outcome(call, context);
    /* The rest of a long result still tells when it ends, if nothing else can be behind it. */
    bool drains = begun && from == FROM_SERVER && !connection->pipelines && connection->response.stage != MYSQL_AT_END;

    if (begun && !drains)
        mysql_finish_call(connection, context);
    /* What was lost may have been the response too many. */
    if (connection->pipelines)
        drop_held(connection, context);
    else
        believe(connection, context);
    if (drains) {
        mysql_restart(&connection->streams[FROM_SERVER], context->pool);
        connection->server_mode = MYSQL_SERVER_DRAINING;
        connection->sure = false;
    } else {
        abandon_pending(connection, context);
    }
}

void mysql_take_stray(struct mysql_connection *connection, struct parse_context *context)
{
    struct pending_call *call = connection->pending.first;

    if (call && call->end_ns) {
        forget_outcome(call, context);
        mysql_finish_call(connection, context);
    }
    drop_held(connection, context);
    abandon_pending(connection, context);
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
    bool ended = ends_with(bytes, 5, MYSQL_EOF) || ends_with(bytes, MYSQL_MIN_OK_LENGTH, MYSQL_EOF) ||
                 ends_with(bytes, MYSQL_MIN_OK_LENGTH, MYSQL_OK);

    pending_respond(connection->pending.first, context, ended ? SLICE("OK") : UNKNOWN_NAME, false);
}

void mysql_expire_calls(struct mysql_connection *connection, struct parse_context *context)
{
    if (time_between(connection->server_spoke_ns, context->time_ns) >= proving_time(connection)) {
        stop_draining(connection, context);
        if (connection->held.first && (is_balanced(connection) || !connection->pipelines))
            believe(connection, context);
    }
    pending_expire(&connection->pending, context, MYSQL_NAME);
}

void mysql_release_calls(struct mysql_connection *connection, struct parse_context *context)
{
    if (is_balanced(connection) || !connection->pipelines)
        emit_held(connection, context);
}

void mysql_close_calls(struct mysql_connection *connection, struct parse_context *context, enum close_reason reason)
{
    stop_draining(connection, context);
    mysql_release_calls(connection, context);
    if (!connection->sure && connection->pipelines && connection->pending.first && connection->pending.first->end_ns)
        hold_first(connection, context);
    drop_held(connection, context);
    pending_close(&connection->pending, context, MYSQL_NAME, reason);
}
