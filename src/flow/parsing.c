/* Finds a connection's protocol from its bytes, and runs that parser. */
#include "base/macros.h"
#include "flow/connection.h"
#include "graph/graph.h"
#include "proto/protocols.h"

/* A stream that was joined in the middle is tried at each segment, until it has changed direction this often. */
#define MAX_TURNS 128
#define MAX_DATAGRAMS 8
/* After this much that no parser knows, it is a bulk transfer, and a message can begin only at a turn. */
#define BULK_BYTES MIB

static void emit_call(struct parse_context *context, const struct call *call)
{
    late_calls_take(context->owner, call);
}

static void name_host(struct parse_context *context, const struct address *address, struct slice name)
{
    struct connection *connection = context->owner;
    struct connection *outermost = connection_outermost(connection);
    unsigned client = connection->parsing.client_side;
    bool server_is_the_host = connection->conversation.transport != TRANSPORT_UNIX && !outermost->parsing.tunnelled;

    if (connection->discarded || (!address && !server_is_the_host))
        return;
    graph_name_host(connection->flow->options.graph, connection_party(outermost, client),
                    address ? address : &connection_party(outermost, !client)->address, name);
    if (!address)
        connection_bind_edge(outermost);
}

static struct parse_context context_at(struct connection *connection, uint64_t time_ns)
{
    const struct flow *flow = connection->flow;
    const struct connection *outermost = connection_outermost(connection);
    unsigned client = connection->parsing.client_side;

    return (struct parse_context){
        .time_ns = time_ns,
        .request_timeout_ns = flow->options.request_timeout_ns,
        .transport = connection->conversation.transport,
        .joined_late = connection->parsing.joined_late,
        .caught_up = true,
        /* Plaintext is reported as its write returns, which may be after the reader has had it and left. */
        .client_hung_up = outermost->first_to_leave == client && !connection_is_half_closed(outermost, client) &&
                          (!connection->outer || time_ns >= outermost->left_ns),
        .server_left = outermost->streams[!client].left && outermost->reset_by != client,
        .server_reset = outermost->reset_by == !client,
        .messages = {flow->messages.keep || flow->linking, flow->messages.request_body, flow->messages.response_body},
        .pool = flow->parser_pool,
        .counters = flow->options.counters,
        .emit = emit_call,
        .name_host = name_host,
        .owner = connection,
    };
}

static enum direction direction_of(const struct parsing *parsing, unsigned side)
{
    return side == parsing->client_side ? FROM_CLIENT : FROM_SERVER;
}

static void note_waiting(struct connection *connection, uint32_t count)
{
    struct connection *outermost = connection_outermost(connection);

    if (outermost->waiting != count)
        connection_touch(outermost, 0);
    outermost->waiting = count;
}

void parsing_close(struct connection *connection, enum close_reason reason, uint64_t time_ns)
{
    struct parsing *parsing = &connection->parsing;

    if (parsing->stage == PARSING_CALLS) {
        struct parse_context context = context_at(connection, time_ns);
        parsing->protocol->close(parsing->state, &context, reason);
        pool_give(context.pool, parsing->state, parsing->protocol->state_size);
        parsing->state = NULL;
        connection->has_requests = false;
        if (reason == CLOSE_ENDED)
            note_waiting(connection, 0);
    }
    buffer_release(&parsing->undecided, connection->flow->parser_pool);
    parsing->stage = PARSING_OVER;
}

static void start_parser(struct connection *connection, const struct protocol *protocol, unsigned client_side)
{
    struct parsing *parsing = &connection->parsing;

    parsing->protocol = protocol;
    parsing->client_side = (uint8_t)client_side;
    parsing->state = pool_take_zeroed(connection->flow->parser_pool, protocol->state_size);
    parsing->stage = parsing->state ? PARSING_CALLS : PARSING_OVER;
    /* Ciphertext in mid-stream looks the same from both sides. */
    if (!connection->client_is_certain && !(protocol->family == FAMILY_ENCRYPTED && parsing->joined_late))
        connection_set_client(connection, client_side, true);
}

static void open_tunnel(struct parsing *parsing, enum tunnel tunnel)
{
    *parsing = (struct parsing){
        .client_side = parsing->client_side, .joined_late = tunnel == TUNNEL_JOINED_LATE, .tunnelled = true};
}

/* Returns the end of `bytes` that lies in a tunnel which they have opened. */
static struct slice feed_parser(struct connection *connection, unsigned side, struct slice bytes, uint64_t time_ns,
                                bool caught_up)
{
    struct parsing *parsing = &connection->parsing;
    struct slice ciphertext = connection->decryption ? bytes : SLICE("");

    while (parsing->stage == PARSING_CALLS && bytes.length) {
        struct parse_context context = context_at(connection, time_ns);
        ciphertext = parsing->protocol->family == FAMILY_ENCRYPTED ? bytes : ciphertext;
        context.caught_up = caught_up;
        if (connection->flow->linking)
            linking_add_bytes(connection, side, time_ns);
        if (parsing->protocol->feed(parsing->state, &context, direction_of(parsing, side), bytes) != PARSE_OPAQUE)
            break;
        parsing_close(connection, CLOSE_RUN_OVER, time_ns);
        note_waiting(connection, 0);
        if (context.tunnel) {
            open_tunnel(parsing, context.tunnel);
            return context.unread;
        }
        const struct protocol *successor = context.successor ? protocol_named(context.successor) : NULL;
        if (context.successor && !successor)
            parsing->protocol = NULL;
        if (!successor)
            break;
        parsing->joined_late = false;
        parsing->switched = true;
        start_parser(connection, successor, parsing->client_side);
        bytes = context.unread;
    }
    if (ciphertext.length)
        decryption_feed(connection, side, ciphertext, time_ns);
    return SLICE("");
}

/* Starts the parser that knows `head`. Otherwise returns whether one might, given more. */
static bool probe(struct connection *connection, unsigned side, struct slice head)
{
    struct probe_input input = {head, connection->conversation.transport, !connection->parsing.joined_late};
    bool undecided = false;

    for (const struct protocol *const *protocol = PROTOCOLS; *protocol; protocol++) {
        if (connection->parsing.protocol && connection->parsing.protocol != *protocol)
            continue;
        enum probe_result result = (*protocol)->probe(&input);
        if (result == PROBE_FROM_CLIENT || result == PROBE_FROM_SERVER) {
            start_parser(connection, *protocol, result == PROBE_FROM_CLIENT ? side : !side);
            return false;
        }
        undecided |= result == PROBE_MORE;
    }
    return undecided && head.length < PROBE_MAX_BYTES && input.transport != TRANSPORT_UDP;
}

/* Tries the undecided bytes together with the next. False if they came to nothing, and `bytes` is still unused. */
static bool probe_further(struct connection *connection, unsigned side, struct slice bytes, uint64_t time_ns,
                          bool caught_up)
{
    struct parsing *parsing = &connection->parsing;
    struct pool *pool = connection->flow->parser_pool;
    struct buffer joined = parsing->undecided;
    size_t earlier = joined.length;

    parsing->undecided = (struct buffer){0};
    if (buffer_append(&joined, pool, slice_head(bytes, PROBE_MAX_BYTES)) &&
        probe(connection, side, buffer_slice(&joined))) {
        parsing->undecided = joined;
        return true;
    }
    feed_parser(connection, side, (struct slice){joined.data, earlier}, parsing->undecided_ns, caught_up);
    feed_parser(connection, side, bytes, time_ns, caught_up);
    buffer_release(&joined, pool);
    return parsing->stage != PARSING_PROBE;
}

static void detect(struct connection *connection, unsigned side, struct slice bytes, uint64_t time_ns, bool caught_up)
{
    struct parsing *parsing = &connection->parsing;
    const struct stream *stream = &connection->streams[side];
    bool datagrams = connection->conversation.transport == TRANSPORT_UDP;

    parsing->joined_late |= !datagrams && !stream->from_start;
    if (side != parsing->probed_side || datagrams) {
        parsing->joined_late |= parsing->undecided.length > 0;
        parsing->undecided.length = 0;
        parsing->probed_side = (uint8_t)side;
        parsing->turns++;
    }
    if (!datagrams && !parsing->joined_late && stream->next == stream->first)
        bytes = slice_skip(bytes, proxy_header_length(bytes));
    if (!bytes.length)
        return;

    bool continued = parsing->undecided.length > 0;
    if (continued && probe_further(connection, side, bytes, time_ns, caught_up))
        return;
    if ((!continued || parsing->joined_late) && probe(connection, side, bytes)) {
        parsing->undecided_ns = time_ns;
        parsing->joined_late |= !buffer_append(&parsing->undecided, connection->flow->parser_pool, bytes);
        return;
    }
    feed_parser(connection, side, bytes, time_ns, caught_up);
    if (parsing->stage != PARSING_PROBE)
        return;

    parsing->unrecognised_bytes = (uint32_t)MIN(parsing->unrecognised_bytes + bytes.length, BULK_BYTES);
    /* After a switch to TLS, the plaintext may go on from the middle of a greeting. */
    parsing->joined_late |= connection->outer && connection->outer->parsing.switched;
    /* A stream whose first bytes are in no known protocol is in another one, whatever it may carry later. */
    if (parsing->turns >= (datagrams ? MAX_DATAGRAMS : parsing->joined_late ? MAX_TURNS : 0))
        parsing_close(connection, CLOSE_RUN_OVER, time_ns);
}

void parsing_feed(struct connection *connection, unsigned side, struct slice bytes, uint64_t time_ns, bool caught_up)
{
    if (connection->parsing.stage != PARSING_PROBE)
        bytes = feed_parser(connection, side, bytes, time_ns, caught_up);
    if (bytes.length)
        detect(connection, side, bytes, time_ns, caught_up);
}

void parsing_gap(struct connection *connection, unsigned side, uint64_t length, uint64_t time_ns, bool on_purpose)
{
    struct parsing *parsing = &connection->parsing;
    enum parse_result result = PARSE_OK;
    enum tunnel tunnel = TUNNEL_NONE;

    if (connection->decryption)
        decryption_gap(connection, time_ns);
    if (parsing->stage == PARSING_OVER)
        return;
    if (parsing->stage == PARSING_PROBE) {
        parsing->joined_late = true;
        parsing->undecided.length = 0;
        /* Once only turns are copied, what lies between them is of no use. */
        on_purpose |= parsing->unrecognised_bytes >= BULK_BYTES;
    } else {
        struct parse_context context = context_at(connection, time_ns);
        result = parsing->protocol->gap(parsing->state, &context, direction_of(parsing, side), length);
        tunnel = context.tunnel;
    }
    if ((!on_purpose || result == PARSE_LOST) && !connection->discarded)
        connection->flow->options.counters->gaps++;
    if (result == PARSE_OPAQUE) {
        parsing_close(connection, CLOSE_RUN_OVER, time_ns);
        note_waiting(connection, 0);
    }
    if (tunnel)
        open_tunnel(parsing, tunnel);
}

void parsing_end_side(struct connection *connection, unsigned side, uint64_t time_ns)
{
    struct parsing *parsing = &connection->parsing;

    if (parsing->stage != PARSING_CALLS || direction_of(parsing, side) != FROM_SERVER)
        return;
    parsing_close(connection, CLOSE_ENDED, time_ns);
    /* The client may not have noticed yet. What it still asks goes to a new parser, and ends as unanswered. */
    parsing->stage = PARSING_PROBE;
    parsing->joined_late = true;
}

void parsing_expire(struct connection *connection, uint64_t now_ns)
{
    if (connection->parsing.stage != PARSING_CALLS)
        return;
    struct parse_context context = context_at(connection, now_ns);
    connection->parsing.protocol->expire(connection->parsing.state, &context);
    connection->has_requests = context.has_requests;
    if (!connection->plaintext)
        note_waiting(connection, context.waiting);
}

void parsing_release(struct connection *connection, uint64_t now_ns)
{
    if (connection->parsing.stage != PARSING_CALLS || !connection->parsing.protocol->release)
        return;
    struct parse_context context = context_at(connection, now_ns);
    connection->parsing.protocol->release(connection->parsing.state, &context);
}

enum appetite connection_appetite(const struct connection *connection)
{
    const struct parsing *parsing = &connection->parsing;

    if (parsing->stage == PARSING_PROBE && parsing->unrecognised_bytes >= BULK_BYTES)
        return APPETITE_TURNS;
    return parsing->stage == PARSING_OVER && !connection->decryption ? APPETITE_NONE : APPETITE_ALL;
}
