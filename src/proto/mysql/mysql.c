/* Leads each direction's bytes through its frames and packets, and finds the way back in after a loss. */
#include "proto/mysql/mysql.h"

#include "base/macros.h"
#include "proto/mysql/connection.h"
#include "proto/mysql/shapes.h"
#include "proto/sql/redact.h"
#include "talkmap/time.h"

/* How much of a packet is read: of an error its number, its state and the longest message; of a statement as much as
 * names and samples need, behind any attributes. */
#define SHORT_HEAD 128
#define ERROR_HEAD 528
#define ATTRIBUTE_ROOM KIB

/* A result whose packets were lost is over once the server has been silent for this long. */
#define DRAINED_NS SECOND_NS

static const struct pairing_rules RULES = {
    .protocol = &MYSQL_PROTOCOL,
    .exchange_size = sizeof(struct sql_exchange),
    .max_waiting = PAIRING_MAX_CALLS,
    .full = LIMIT_PENDING_CALLS,
    .unpaired = LIMIT_UNPAIRED_CALLS,
    .describe = mysql_describe,
    .release = mysql_release,
};

static size_t wanted_head(const struct parse_context *context, enum direction from, int first)
{
    if (from == FROM_SERVER)
        return first == MYSQL_ERROR ? ERROR_HEAD : SHORT_HEAD;
    if (first != COM_QUERY && first != COM_STMT_PREPARE)
        return SHORT_HEAD;
    size_t sampled = context->messages.keep ? MIN(context->messages.request_body, MYSQL_FULL_PACKET) : 0;
    return ATTRIBUTE_ROOM + MAX(SQL_NAME_MAX_TEXT, sampled);
}

/* A packet is acted on as soon as its head has come, since the other side may answer before its end. */
static enum mysql_verdict read_head(struct mysql_connection *connection, struct parse_context *context,
                                    enum direction from, struct slice *bytes)
{
    struct mysql_stream *stream = &connection->streams[from];
    struct framer *framer = &stream->packets;
    struct mysql_packet packet = {.length = framer->length, .sequence = mysql_sequence(stream)};
    int first = mysql_byte_at(framer->position ? buffer_slice(&framer->gathered) : *bytes, 0);

    if (!framer_gather_head(framer, context->pool, wanted_head(context, from, first), bytes, &packet.head))
        return MYSQL_GO_ON;
    stream->awaits_head = false;
    if (packet.head.length < MIN(packet.length, SHORT_HEAD))
        return MYSQL_MISFIT;
    return (from == FROM_CLIENT ? mysql_take_command : mysql_take_response)(connection, context, &packet);
}

/* Stops behind a login that turns compression on. */
static enum mysql_verdict read_packets(struct mysql_connection *connection, struct parse_context *context,
                                       enum direction from, struct slice *bytes)
{
    struct mysql_stream *stream = &connection->streams[from];
    struct framer *framer = &stream->packets;

    for (bool compressed = connection->compressed; compressed == connection->compressed;) {
        if (!framer->in_body) {
            if (!framer_take_header(framer, MYSQL_HEADER_SIZE, bytes, context->time_ns))
                break;
            framer_begin_body(framer, mysql_integer_at((struct slice){framer->header, MYSQL_HEADER_SIZE}, 0, 3));
            stream->awaits_head = !stream->continued;
            if (stream->continued && from == FROM_CLIENT)
                mysql_extend_command(connection, framer->length);
        }
        enum mysql_verdict verdict = stream->awaits_head ? read_head(connection, context, from, bytes) : MYSQL_GO_ON;
        if (verdict != MYSQL_GO_ON || stream->awaits_head)
            return verdict;
        framer_take_piece(framer, bytes);
        if (framer->in_body)
            break;
        stream->continued = framer->length == MYSQL_FULL_PACKET;
        if (!stream->continued && from == FROM_SERVER)
            mysql_end_response(connection, context);
    }
    return MYSQL_GO_ON;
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
    connection->client_in_step = connection->uploading = false;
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
    const struct mysql_stream *stream = &connection->streams[FROM_CLIENT];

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
    bool hopeless = !connection->client_in_step && stream->awaits_head && mysql_sequence(stream) > 2;

    if (verdict == MYSQL_MISFIT || hopeless) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES,
                           connection->client_in_step && !connection->pairing.in_doubt);
        lose_client(connection, context);
    }
    return PARSE_OK;
}

static void feed_server(struct mysql_connection *connection, struct parse_context *context, struct slice bytes)
{
    connection->server_spoke_ns = context->time_ns;
    /* The server has taken its turn, so what was gathered on trial and never ended was no command. */
    if (!connection->client_in_step)
        mysql_restart(&connection->streams[FROM_CLIENT], context->pool);
    if (connection->server_mode == MYSQL_SERVER_DRAINING) {
        mysql_drain(connection, context, bytes);
        return;
    }
    if (connection->pairing.answering)
        connection->pairing.answering->last_ns = context->time_ns;
    if (connection->server_mode == MYSQL_SERVER_LOST ||
        read_stream(connection, context, FROM_SERVER, &bytes) != MYSQL_GO_ON) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !connection->pairing.in_doubt);
        mysql_take_stray(connection, context);
    }
}

/* Only a login shows that no response is owed. */
static struct mysql_connection *start(struct mysql_connection *connection)
{
    pairing_start(&connection->pairing, &RULES, true);
    return connection;
}

static enum parse_result feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct mysql_connection *connection = start(state);

    if (from == FROM_CLIENT)
        return feed_client(connection, context, bytes);
    feed_server(connection, context, bytes);
    return PARSE_OK;
}

static enum parse_result gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    struct mysql_connection *connection = start(state);
    struct mysql_stream *stream = &connection->streams[from];
    bool has_head = !stream->awaits_head || stream->packets.gathered.length >= SHORT_HEAD;
    bool in_step = from == FROM_CLIENT ? connection->client_in_step : connection->server_mode == MYSQL_SERVER_READ;

    if (in_step && !connection->compressed && has_head && framer_skip(&stream->packets, length))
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

    if (time_between(connection->server_spoke_ns, context->time_ns) >= DRAINED_NS)
        mysql_stop_draining(connection, context);
    pairing_expire(&connection->pairing, context, false);
    for (size_t side = 0; side < ARRAY_LENGTH(connection->streams); side++) {
        if (framer_is_idle(&connection->streams[side].packets))
            framer_reset(&connection->streams[side].packets, context->pool);
    }
}

static void release(void *state, struct parse_context *context)
{
    pairing_release(&((struct mysql_connection *)state)->pairing, context);
}

static void close_connection(void *state, struct parse_context *context, enum close_reason reason)
{
    struct mysql_connection *connection = state;

    pairing_close(&connection->pairing, context, reason);
    mysql_forget_statements(connection, context->pool);
    mysql_restart(&connection->streams[FROM_CLIENT], context->pool);
    mysql_restart(&connection->streams[FROM_SERVER], context->pool);
}

static struct slice redact(const struct call *call, enum direction from, struct redactor *redactor,
                           struct buffer *output, struct pool *pool)
{
    (void)redactor;
    return sql_redact(call, from, SQL_MYSQL, output, pool);
}

const struct protocol MYSQL_PROTOCOL = {
    .name = "mysql",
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
