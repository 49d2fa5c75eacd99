/* Leads each direction's bytes through its frames and packets, and finds the way back in after a loss. */
#include "proto/mysql/mysql.h"

#include "base/macros.h"
#include "proto/mysql/connection.h"
#include "proto/mysql/shapes.h"
#include "proto/sql/redact.h"

/* Stops behind a login that turns compression on. */
static enum mysql_verdict read_packets(struct mysql_connection *connection, struct parse_context *context,
                                       enum direction from, struct slice *bytes)
{
    struct mysql_reader *reader = &connection->streams[from].reader;
    bool compressed = connection->compressed;
    enum mysql_verdict verdict = MYSQL_GO_ON;
    struct mysql_packet packet;

    while (verdict == MYSQL_GO_ON && compressed == connection->compressed) {
        enum mysql_step step = mysql_reader_next(reader, context, from, bytes, &packet);

        if (step == MYSQL_STEP_MORE)
            break;
        if (step == MYSQL_STEP_REFUSED)
            return MYSQL_MISFIT;
        if (step == MYSQL_STEP_HEAD && from == FROM_CLIENT)
            verdict = mysql_take_command(connection, context, &packet);
        else if (step == MYSQL_STEP_HEAD)
            verdict = mysql_take_response(connection, context, &packet);
        else if (from == FROM_CLIENT)
            mysql_end_command(connection);
        else
            mysql_end_response(connection, context);
    }
    return verdict;
}

static enum mysql_verdict read_frames(struct mysql_connection *connection, struct parse_context *context,
                                      enum direction from, struct slice *bytes)
{
    char room[MYSQL_INFLATE_ROOM];
    enum mysql_verdict verdict = MYSQL_GO_ON;

    while (verdict == MYSQL_GO_ON) {
        struct slice plain;

        if (!mysql_frames_next(&connection->streams[from].frames, context->pool, bytes, room, &plain))
            return MYSQL_MISFIT;
        if (!plain.length)
            break;
        verdict = read_packets(connection, context, from, &plain);
    }
    return verdict;
}

static enum mysql_verdict read_stream(struct mysql_connection *connection, struct parse_context *context,
                                      enum direction from, struct slice *bytes)
{
    enum mysql_verdict verdict = connection->compressed ? MYSQL_GO_ON : read_packets(connection, context, from, bytes);

    return verdict == MYSQL_GO_ON && connection->compressed ? read_frames(connection, context, from, bytes) : verdict;
}

static void lose_client(struct mysql_connection *connection, struct parse_context *context)
{
    mysql_restart(&connection->streams[FROM_CLIENT], context->pool);
    mysql_forget_latest(connection, context->pool);
    mysql_lose_track(connection, context, FROM_CLIENT);
    connection->client_in_step = connection->uploading = connection->sampling_long_query = false;
}

static enum parse_result hand_over_to_tls(struct parse_context *context, struct slice unread)
{
    context->successor = "tls";
    context->unread = unread;
    return PARSE_OPAQUE;
}

static bool is_tls_record(struct slice bytes)
{
    int type = mysql_byte_at(bytes, 0);

    return type >= 0x14 && type <= 0x17 && mysql_byte_at(bytes, 1) == 3 && mysql_byte_at(bytes, 2) >= 1 &&
           mysql_byte_at(bytes, 2) <= 3;
}

/* Between the greeting and the login, where a balancer's PROXY header lost the race with the server. */
static bool is_proxy_header(const struct mysql_connection *connection, struct slice bytes)
{
    return connection->awaits_login && mysql_is_idle(&connection->streams[FROM_CLIENT]) &&
           (slice_starts_with(bytes, SLICE("PROXY ")) || slice_starts_with(bytes, SLICE("\r\n\r\n\0\r\nQUIT\n")));
}

/* A segment that surely begins a command is worth more than what was gathered on trial before it. */
static void look_for_command(struct mysql_connection *connection, struct parse_context *context, struct slice bytes)
{
    bool framed = mysql_is_framed_command(bytes);

    if (!framed && mysql_probe(&(struct probe_input){bytes, context->transport, false}) != PROBE_FROM_CLIENT)
        return;
    mysql_restart(&connection->streams[FROM_CLIENT], context->pool);
    connection->compressed = framed;
}

static enum parse_result feed_client(struct mysql_connection *connection, struct parse_context *context,
                                     struct slice bytes)
{
    const struct mysql_reader *reader = &connection->streams[FROM_CLIENT].reader;

    if (is_proxy_header(connection, bytes)) {
        connection->client_in_step = false;
        return PARSE_OK;
    }
    if (!connection->client_in_step) {
        if (connection->awaits_login && is_tls_record(bytes))
            return hand_over_to_tls(context, bytes);
        look_for_command(connection, context, bytes);
    }
    enum mysql_verdict verdict = read_stream(connection, context, FROM_CLIENT, &bytes);

    if (verdict == MYSQL_TLS)
        return hand_over_to_tls(context, bytes);
    if (verdict == MYSQL_OPAQUE)
        return PARSE_OPAQUE;
    bool hopeless = !connection->client_in_step && reader->stage == MYSQL_IN_HEAD && mysql_reader_sequence(reader) > 2;

    if (verdict == MYSQL_MISFIT || hopeless) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES,
                           connection->client_in_step && connection->sure);
        lose_client(connection, context);
    }
    return PARSE_OK;
}

static void feed_server(struct mysql_connection *connection, struct parse_context *context, struct slice bytes)
{
    struct pending_call *call = connection->pending.first;

    connection->server_spoke_ns = context->time_ns;
    /* The server has taken its turn, so what was gathered on trial and never ended was no command. */
    if (!connection->client_in_step)
        mysql_restart(&connection->streams[FROM_CLIENT], context->pool);
    if (connection->server_mode == MYSQL_SERVER_DRAINING) {
        mysql_drain(connection, context, bytes);
        return;
    }
    if (call && call->end_ns)
        call->end_ns = MAX(context->time_ns, 1);
    if (connection->server_mode == MYSQL_SERVER_ADRIFT ||
        read_stream(connection, context, FROM_SERVER, &bytes) != MYSQL_GO_ON) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, connection->sure);
        mysql_take_stray(connection, context);
    }
}

static enum parse_result feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    if (from == FROM_CLIENT)
        return feed_client(state, context, bytes);
    feed_server(state, context, bytes);
    return PARSE_OK;
}

static enum parse_result gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    struct mysql_connection *connection = state;
    bool in_step = from == FROM_CLIENT ? connection->client_in_step : connection->server_mode == MYSQL_SERVER_READ;

    if (in_step && !connection->compressed && mysql_reader_skip(&connection->streams[from].reader, length))
        return feed(state, context, from, SLICE(""));
    /* Gaps come in no sure order: this one may hold the response to a command whose own end is lost too. */
    if (from == FROM_CLIENT || !mysql_is_idle(&connection->streams[FROM_CLIENT]))
        lose_client(connection, context);
    else
        mysql_lose_track(connection, context, FROM_SERVER);
    return PARSE_LOST;
}

static void expire(void *state, struct parse_context *context)
{
    struct mysql_connection *connection = state;

    mysql_expire_calls(connection, context);
    for (size_t side = 0; side < ARRAY_LENGTH(connection->streams); side++) {
        if (mysql_reader_is_idle(&connection->streams[side].reader))
            mysql_reader_reset(&connection->streams[side].reader, context->pool);
    }
}

static void release(void *state, struct parse_context *context)
{
    mysql_release_calls(state, context);
}

static void close_connection(void *state, struct parse_context *context, enum close_reason reason)
{
    struct mysql_connection *connection = state;

    mysql_close_calls(connection, context, reason);
    mysql_forget_statements(connection, context->pool);
    mysql_restart(&connection->streams[FROM_CLIENT], context->pool);
    mysql_restart(&connection->streams[FROM_SERVER], context->pool);
}

static struct slice redact(const struct call *call, enum direction from, struct buffer *output, struct pool *pool)
{
    return sql_redact(call, from, SQL_MYSQL, output, pool);
}

const struct protocol MYSQL_PROTOCOL = {
    .name = MYSQL_NAME,
    .family = FAMILY_DATABASE,
    .state_size = sizeof(struct mysql_connection),
    .probe = mysql_probe,
    .feed = feed,
    .gap = gap,
    .expire = expire,
    .release = release,
    .close = close_connection,
    .redact = redact,
};
