/* Cuts a connection into records, and gives each to the request that its id names. */
#include "proto/fastcgi/fastcgi.h"

#include "base/ascii.h"
#include "base/bytes.h"
#include "proto/fastcgi/connection.h"

#define HEADER_SIZE 8
#define VERSION 1
#define FIXED_BODY_SIZE 8 /* of the records that begin and end a request */
#define LAST_ROLE 3

enum record_type {
    RECORD_BEGIN = 1,
    RECORD_ABORT,
    RECORD_END,
    RECORD_PARAMETERS,
    RECORD_INPUT,
    RECORD_OUTPUT,
    RECORD_ERRORS,
    RECORD_DATA,
    RECORD_GET_VALUES,
    RECORD_VALUES,
    RECORD_UNKNOWN_TYPE,
};

static const uint32_t TYPES_SENT[] = {
    [FROM_CLIENT] = 1 << RECORD_BEGIN | 1 << RECORD_ABORT | 1 << RECORD_PARAMETERS | 1 << RECORD_INPUT |
                    1 << RECORD_DATA | 1 << RECORD_GET_VALUES,
    [FROM_SERVER] =
        1 << RECORD_END | 1 << RECORD_OUTPUT | 1 << RECORD_ERRORS | 1 << RECORD_VALUES | 1 << RECORD_UNKNOWN_TYPE,
};

struct record {
    uint8_t type;
    uint16_t id;
    uint16_t length; /* of its content, which padding follows */
    uint8_t padding;
};

static struct record read_record(const char header[HEADER_SIZE])
{
    return (struct record){(uint8_t)header[1], read_big_16(header + 2), read_big_16(header + 4), (uint8_t)header[6]};
}

static bool is_header(const char header[HEADER_SIZE], enum direction from)
{
    struct record record = read_record(header);
    bool is_fixed = record.type == RECORD_BEGIN || record.type == RECORD_END;

    return header[0] == VERSION && record.type <= RECORD_UNKNOWN_TYPE && TYPES_SENT[from] >> record.type & 1 &&
           (!is_fixed || (record.length == FIXED_BODY_SIZE && record.id));
}

static enum probe_result probe(const struct probe_input *input)
{
    struct slice head = input->head;

    if (input->transport == TRANSPORT_UDP || !slice_starts_with(SLICE("\1\1"), slice_head(head, 2)))
        return PROBE_NO;
    if (head.length < HEADER_SIZE + FIXED_BODY_SIZE)
        return head.length < HEADER_SIZE || is_header(head.data, FROM_CLIENT) ? PROBE_MORE : PROBE_NO;
    uint16_t role = read_big_16(head.data + HEADER_SIZE);
    bool has_only_known_flags = (uint8_t)head.data[HEADER_SIZE + 2] <= 1;
    return is_header(head.data, FROM_CLIENT) && role && role <= LAST_ROLE && has_only_known_flags ? PROBE_FROM_CLIENT
                                                                                                  : PROBE_NO;
}

static void describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                     struct call_storage *storage)
{
    (void)context;
    call->uri = exchange_name(exchange);
    call->endpoint = call->uri.length ? endpoint_from_uri(call->method, call->uri, storage->endpoint) : UNKNOWN_NAME;
    call->http_status = call->answered ? (int)exchange->tag : 0;
    storage->response.headers = buffer_slice(&((const struct fastcgi_exchange *)exchange)->lines);
}

static void release_exchange(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    (void)pairing;
    buffer_release(&((struct fastcgi_exchange *)exchange)->head, context->pool);
    buffer_release(&((struct fastcgi_exchange *)exchange)->lines, context->pool);
}

static const struct pairing_rules RULES = {
    .protocol = &FASTCGI_PROTOCOL,
    .exchange_size = sizeof(struct fastcgi_exchange),
    .max_waiting = PAIRING_MAX_CALLS,
    .full = LIMIT_PENDING_CALLS,
    .unpaired = LIMIT_UNPAIRED_CALLS,
    .by_id = true,
    .describe = describe,
    .release = release_exchange,
};

/* An id that comes again ends the request that had it, if that one's end may have been lost. */
static void begin_request(struct fastcgi_connection *connection, struct parse_context *context, uint16_t id)
{
    if (connection->opening_id)
        fastcgi_add_request(connection, context);
    struct exchange *earlier = pairing_find(&connection->pairing, id, NULL, NULL);
    if (earlier && earlier->unsure)
        pairing_finish(&connection->pairing, context, earlier, CLOSE_ENDED);
    connection->opening_id = id;
    connection->opening_ns = connection->framers[FROM_CLIENT].start_ns;
}

static void add_parameters(struct fastcgi_connection *connection, struct parse_context *context, struct slice bytes)
{
    size_t room = FASTCGI_MAX_HEAD - connection->parameters.length;

    counters_hit_limit(context->counters, LIMIT_HTTP_HEAD_BYTES, bytes.length > room);
    if (!bytes.length || !buffer_append(&connection->parameters, context->pool, slice_head(bytes, room)) ||
        bytes.length > room)
        fastcgi_add_request(connection, context);
}

/* `content` is a piece of it, and empty only if the record is. */
static void take_content(struct fastcgi_connection *connection, struct parse_context *context, struct record record,
                         struct slice content)
{
    bool is_opening = record.id && record.id == connection->opening_id;

    if (is_opening && record.type == RECORD_PARAMETERS) {
        add_parameters(connection, context, content);
        return;
    }
    if (is_opening && record.type != RECORD_BEGIN)
        fastcgi_add_request(connection, context);
    struct exchange *exchange = connection->pairing.sending;
    if (record.type != RECORD_INPUT || !exchange || exchange->id != record.id)
        exchange = record.type == RECORD_BEGIN ? NULL : pairing_find(&connection->pairing, record.id, NULL, NULL);
    if (!exchange)
        return;
    if (record.type == RECORD_OUTPUT || record.type == RECORD_END ||
        (record.type == RECORD_INPUT && !exchange->answered))
        exchange->last_ns = context->time_ns;
    if (record.type == RECORD_INPUT && content.length)
        kept_message_append(exchange_message(exchange, FROM_CLIENT), context->pool, content);
    else if (record.type == RECORD_INPUT)
        kept_message_end(exchange_message(exchange, FROM_CLIENT));
    else if (record.type == RECORD_OUTPUT)
        fastcgi_add_output((struct fastcgi_exchange *)exchange, context, content);
    else if (record.type == RECORD_ERRORS)
        fastcgi_add_errors((struct fastcgi_exchange *)exchange, context, content);
    else if (record.type == RECORD_ABORT)
        pairing_cancel(&connection->pairing, context, exchange);
    if (record.type != RECORD_END)
        return;
    fastcgi_end_response((struct fastcgi_exchange *)exchange, context, content);
    pairing_finish(&connection->pairing, context, exchange, CLOSE_ENDED);
}

static void read_body(struct fastcgi_connection *connection, struct parse_context *context, struct framer *framer,
                      struct slice *bytes)
{
    struct record record = read_record(framer->header);
    size_t left = record.length - MIN(framer->position, record.length);
    struct slice content;

    if (record.type == RECORD_END) {
        if (framer_gather(framer, context->pool, FIXED_BODY_SIZE, bytes, &content))
            take_content(connection, context, record, content);
        return;
    }
    content = slice_head(framer_take_piece(framer, bytes), left);
    if (content.length || (!record.length && !framer->in_body))
        take_content(connection, context, record, content);
}

/* What was being read ends here, and no more of it is kept. */
static void cut_streams(struct fastcgi_connection *connection, struct parse_context *context, enum direction from,
                        uint64_t length)
{
    if (connection->opening_id)
        fastcgi_add_request(connection, context);
    for (struct exchange *exchange = connection->pairing.waiting.first; exchange; exchange = exchange->next) {
        struct kept_message *kept = exchange_message(exchange, from);
        if (kept && !kept->ended)
            kept_message_skip(kept, length);
        if (from == FROM_CLIENT)
            continue;
        ((struct fastcgi_exchange *)exchange)->in_body = true;
        ((struct fastcgi_exchange *)exchange)->error_bytes = FASTCGI_MAX_ERRORS;
        exchange->unsure |= !exchange->answered;
        exchange->last_ns = exchange->answered ? context->time_ns : exchange->last_ns;
    }
}

static void lose_place(struct fastcgi_connection *connection, struct parse_context *context, enum direction from)
{
    framer_reset(&connection->framers[from], context->pool);
    connection->guessing[from] = true;
    if (from == FROM_SERVER)
        pairing_doubt_waiting(&connection->pairing);
}

/* After a loss, reading goes on at a segment that begins a request, or that has a record for one that waits. */
static bool is_place_to_resume(const struct fastcgi_connection *connection, enum direction from, const char *header)
{
    return is_header(header, from) &&
           (from == FROM_CLIENT ? read_record(header).type == RECORD_BEGIN
                                : pairing_find(&connection->pairing, read_record(header).id, NULL, NULL) != NULL);
}

/* False if the bytes are used up. While it guesses, a header may begin with any segment, also within a false one. */
static bool take_header(struct fastcgi_connection *connection, struct parse_context *context, enum direction from,
                        struct slice *bytes)
{
    struct framer *framer = &connection->framers[from];
    const struct slice segment = *bytes;
    bool was_begun = framer->header_length;
    bool guessing = connection->guessing[from];

    if (!guessing || was_begun || ascii_at(segment, 0) == VERSION) {
        if (!framer_take_header(framer, HEADER_SIZE, bytes, context->time_ns))
            return false;
        connection->guessing[from] =
            !(guessing ? is_place_to_resume(connection, from, framer->header) : is_header(framer->header, from));
        if (!connection->guessing[from])
            return true;
    }
    counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !guessing);
    cut_streams(connection, context, from, segment.length);
    lose_place(connection, context, from);
    *bytes = segment;
    return guessing && was_begun && take_header(connection, context, from, bytes);
}

static enum parse_result feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct fastcgi_connection *connection = state;
    struct framer *framer = &connection->framers[from];

    if (pairing_start(&connection->pairing, &RULES, false))
        connection->guessing[FROM_SERVER] = context->joined_late;
    /* A side that falls silent in the middle of a guessed header was guessed wrongly. */
    if (connection->guessing[!from] && !framer_is_idle(&connection->framers[!from]))
        lose_place(connection, context, !from);
    while (bytes.length) {
        if (!framer->in_body) {
            if (!take_header(connection, context, from, &bytes))
                break;
            struct record record = read_record(framer->header);
            framer_begin_body(framer, (uint32_t)record.length + record.padding);
            if (record.type == RECORD_BEGIN)
                begin_request(connection, context, record.id);
        }
        read_body(connection, context, framer, &bytes);
    }
    return PARSE_OK;
}

/* A gap in the body of a connection's only call costs nothing but that body. */
static enum parse_result gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    struct fastcgi_connection *connection = state;
    const struct exchange *only = connection->pairing.waiting.count == 1 ? connection->pairing.waiting.first : NULL;
    bool is_harmless = only && (from == FROM_SERVER ? only->tag : !only->answered && !connection->opening_id);

    pairing_start(&connection->pairing, &RULES, false);
    cut_streams(connection, context, from, length);
    if (!connection->guessing[from] && framer_skip(&connection->framers[from], length))
        read_body(connection, context, &connection->framers[from], &(struct slice){"", 0});
    else
        lose_place(connection, context, from);
    return is_harmless ? PARSE_OK : PARSE_LOST;
}

static void expire(void *state, struct parse_context *context)
{
    pairing_expire(&((struct fastcgi_connection *)state)->pairing, context, false);
}

static void close_connection(void *state, struct parse_context *context, enum close_reason reason)
{
    struct fastcgi_connection *connection = state;

    if (connection->opening_id)
        fastcgi_add_request(connection, context);
    pairing_close(&connection->pairing, context, reason);
    framer_reset(&connection->framers[FROM_CLIENT], context->pool);
    framer_reset(&connection->framers[FROM_SERVER], context->pool);
}

const struct protocol FASTCGI_PROTOCOL = {
    .name = "fastcgi",
    .family = FAMILY_HTTP,
    .errors_are_5xx = true,
    .state_size = sizeof(struct fastcgi_connection),
    .probe = probe,
    .feed = feed,
    .gap = gap,
    .expire = expire,
    .close = close_connection,
    .redact = message_plain_body,
};
