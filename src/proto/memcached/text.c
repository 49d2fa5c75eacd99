/* The text protocol, with its meta commands: lines of words, some followed by a value of the length that they state. */
#include "base/ascii.h"
#include "proto/memcached/connection.h"
#include "proto/memcached/lines.h"

/* No more of a line is read. Only a `get` of many keys is longer. */
#define MAX_LINE 1024

static struct slice without_return(struct slice line)
{
    return slice_head(line, line.length - (ascii_at(line, line.length - 1) == '\r'));
}

enum probe_result memcached_probe_text(const struct probe_input *input)
{
    struct slice head = slice_head(input->head, PROBE_MAX_BYTES);
    size_t end = ascii_find(head, 0, "\n");

    if (!command_line_may_begin(slice_head(head, end)))
        return PROBE_NO;
    if (end == head.length && end < PROBE_MAX_BYTES)
        return PROBE_MORE;
    struct command_line command = command_line_parse(without_return(slice_head(head, end)));
    if (!command.well_formed || (end == head.length ? command.kind != KIND_FETCH : head.data[end - 1] != '\r'))
        return PROBE_NO;
    if (input->stream_start || command.kind == KIND_STORE)
        return PROBE_FROM_CLIENT;
    /* In mid-stream a line may be part of any text, and other protocols have `delete`, `touch` and `stats` too. */
    bool telling = command.kind & (KIND_FETCH | KIND_COUNT | KIND_META_GET | KIND_META_CHANGE);
    return telling && command_line_may_begin(slice_skip(head, end + 1 + command.value_length)) ? PROBE_FROM_CLIENT
                                                                                               : PROBE_NO;
}

static bool take_command(struct memcached_connection *connection, struct parse_context *context, struct slice line,
                         bool cut)
{
    struct memcached_stream *stream = &connection->streams[FROM_CLIENT];
    struct command_line command = command_line_parse(line);
    struct request request = {.start_ns = stream->line_ns,
                              .method = command.name,
                              .name = command.name,
                              .quiet = command.quiet,
                              .batched = command.quiet,
                              .shapes_response = true};

    if (stream->guessing && !command.well_formed)
        return false;
    if (command.value_length)
        framer_begin_body(&stream->framer, command.value_length);
    if (command.no_reply) {
        pairing_add_one_way(&connection->pairing, context, &request);
        return true;
    }
    /* A line that is no command may be a value that the server didn't expect. */
    memcached_add_command(connection, context, &request, command.kind, command.echo,
                          command.kind == KIND_UNKNOWN ? SLICE("") : line);
    kept_message_skip(exchange_message(connection->pairing.sending, FROM_CLIENT), cut || command.kind == KIND_UNKNOWN);
    return true;
}

static bool fits(const struct exchange *exchange, const void *clue)
{
    const struct reply_line *reply = clue;
    uint32_t echo = ((const struct memcached_exchange *)exchange)->echo;

    if (!exchange->quiet || reply->error)
        return reply->kinds & exchange->tag;
    return reply->quiet_kinds & exchange->tag &&
           (echo ? echo == reply->echoes[0] || echo == reply->echoes[1] : !reply->echoes[0] && !reply->echoes[1]);
}

/* Other lines answer administrative commands: a refusal in capitals, such as BUSY, or a line of a dump of keys. */
static bool parse_admin_line(struct slice line, struct reply_line *reply)
{
    bool dump = slice_starts_with(line, SLICE("key=")) || slice_starts_with(line, SLICE("mg "));

    *reply = (struct reply_line){.status = SLICE("ERROR"), .kinds = KIND_ADMIN, .continues = dump, .error = !dump};
    return dump || ascii_skip(line, 0, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") >= strlen("BUSY");
}

static bool take_reply(struct memcached_connection *connection, struct parse_context *context, struct slice line)
{
    struct memcached_stream *stream = &connection->streams[FROM_SERVER];
    const struct exchange *current = pairing_current(&connection->pairing);
    struct reply_line reply;

    if (!reply_line_parse(line, &reply) && !(current && current->tag == KIND_ADMIN && parse_admin_line(line, &reply)))
        return false;
    struct exchange *exchange = memcached_pair_reply(connection, context, fits, &reply);
    struct kept_message *kept = exchange_message(exchange, FROM_SERVER);

    if (exchange && (!exchange->status_length || reply.error))
        exchange_set_status(exchange, exchange->tag == KIND_ADMIN && !reply.error ? SLICE("OK") : reply.status,
                            reply.error);
    /* In text, a login is a `set` whose value is the user and the password. */
    if (exchange && slice_equals(line, SLICE("CLIENT_ERROR authentication failure")))
        pairing_refuse_login(&connection->pairing, context, exchange, reply.status, line);
    if (kept && kept->body_size)
        kept_message_append(kept, context->pool, SLICE("\n"));
    kept_message_append(kept, context->pool, line);
    if (reply.value_length)
        framer_begin_body(&stream->framer, reply.value_length);
    stream->ends_reply = !reply.continues;
    memcached_continue_reply(connection, context);
    return true;
}

static bool read_line(struct memcached_connection *connection, struct parse_context *context, enum direction from,
                      struct slice *bytes)
{
    struct memcached_stream *stream = &connection->streams[from];
    struct slice line = slice_head(*bytes, ascii_search(*bytes, 0, SLICE("\n")));
    bool ends = line.length < bytes->length;

    *bytes = slice_skip(*bytes, line.length + 1);
    if (!stream->line.length)
        stream->line_ns = context->time_ns;
    if (stream->line.length || !ends) {
        if (!buffer_append(&stream->line, context->pool, slice_head(line, MAX_LINE - stream->line.length)))
            return false;
        line = buffer_slice(&stream->line);
    }
    if (!ends)
        return true;
    bool cut = line.length >= MAX_LINE;
    line = without_return(slice_head(line, MAX_LINE));
    if (!(from == FROM_CLIENT ? take_command(connection, context, line, cut) : take_reply(connection, context, line)))
        return false;
    stream->guessing = false;
    if (stream->line.data)
        buffer_release(&stream->line, context->pool);
    return true;
}

bool memcached_read_text(struct memcached_connection *connection, struct parse_context *context, enum direction from,
                         struct slice bytes)
{
    struct framer *framer = &connection->streams[from].framer;

    do {
        if (framer->in_body) {
            framer_take_piece(framer, &bytes);
            if (from == FROM_SERVER)
                memcached_continue_reply(connection, context);
        } else if (bytes.length && !read_line(connection, context, from, &bytes)) {
            return false;
        }
    } while (bytes.length);
    return true;
}
