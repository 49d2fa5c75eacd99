/* Pairs requests and responses by their correlation id, and judges a response by the codes in it. */
#include "proto/kafka/kafka.h"

#include <stdio.h>

#include "base/bytes.h"
#include "base/macros.h"
#include "base/text.h"
#include "proto/common/cursor.h"
#include "proto/common/frames.h"
#include "proto/common/pairing.h"
#include "proto/kafka/topics.h"
#include "proto/kafka/walk.h"

/* A request's size, key, version, correlation id and the length of its client's id; a response's size and id. */
#define REQUEST_HEADER 14
#define RESPONSE_HEADER 8
#define SIZE_FIELD 4
#define NO_CLIENT_ID UINT16_MAX
#define LONGEST_CLIENT_ID 255
#define LARGEST_MESSAGE (256 * MIB)
#define LAST_KEY 100
#define LAST_VERSION 30
#define REQUEST_HEAD (2 * KIB)
#define NO_PARTITION (-1)

struct request_header {
    uint32_t size;
    uint16_t key;
    uint16_t version;
    uint32_t id;
    uint16_t client_length;
};

struct kafka_exchange {
    struct exchange exchange;
    uint16_t key;
    uint16_t version;
    int16_t code;  /* the first failure's, else the first that is not 0 */
    bool is_known; /* all of its codes were read, or one that is a failure */
};

/* The place in a response that has been reached. A code may come before its topic's name, or after. */
struct finding {
    int16_t code;
    int32_t partition;
    char topic[WALK_MAX_TEXT + 1];
    char message[WALK_MAX_TEXT + 1];
};

struct kafka_connection {
    struct frames frames;
    struct pairing pairing;
    struct kafka_exchange *answering;
    struct walk response;
    struct finding finding;
    struct buffer topics;
    char fetched[ENDPOINT_MAX_LENGTH]; /* a fetch within a session names no topic */
    uint16_t client_length;            /* in the last request, if there was one */
    bool has_request;
};

static struct request_header read_header(const char *bytes)
{
    return (struct request_header){read_big_32(bytes), read_big_16(bytes + 4), read_big_16(bytes + 6),
                                   read_big_32(bytes + 8), read_big_16(bytes + 12)};
}

static size_t client_bytes(struct request_header header)
{
    return header.client_length == NO_CLIENT_ID ? 0 : header.client_length;
}

static bool is_request(struct request_header header)
{
    return header.size <= LARGEST_MESSAGE && header.size >= REQUEST_HEADER - SIZE_FIELD + client_bytes(header) &&
           header.key <= LAST_KEY && header.version <= LAST_VERSION && header.id <= INT32_MAX;
}

/* The header alone is mostly zeros, as in many protocols, so the client's id must be text. */
static enum probe_result probe(const struct probe_input *input)
{
    struct slice head = input->head;

    if (input->transport == TRANSPORT_UDP || (head.length && (uint8_t)head.data[0] > LARGEST_MESSAGE >> 24) ||
        (head.length > SIZE_FIELD && head.data[SIZE_FIELD]))
        return PROBE_NO;
    if (head.length < REQUEST_HEADER)
        return PROBE_MORE;
    struct request_header header = read_header(head.data);
    struct slice client = slice_head(slice_skip(head, REQUEST_HEADER), client_bytes(header));
    bool may_be_nameless = header.key == KEY_API_VERSIONS || header.client_length == NO_CLIENT_ID;

    if (!is_request(header) || !kafka_api(header.key) || client_bytes(header) > LONGEST_CLIENT_ID ||
        (!client_bytes(header) && !(input->stream_start && may_be_nameless)))
        return PROBE_NO;
    for (size_t index = 0; index < client.length; index++) {
        if (client.data[index] < ' ' || client.data[index] > '~')
            return PROBE_NO;
    }
    return client.length < client_bytes(header) ? PROBE_MORE : PROBE_FROM_CLIENT;
}

static struct slice status_of(int16_t code, char digits[8])
{
    snprintf(digits, 8, "%d", code);
    return slice_of(kafka_error_name(code) ? kafka_error_name(code) : digits);
}

/* A code's name may be too long for the exchange. */
static void describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                     struct call_storage *storage)
{
    const struct kafka_exchange *own = (const struct kafka_exchange *)exchange;

    (void)context;
    if (call->answered)
        call->status = own->is_known ? status_of(own->code, storage->endpoint) : UNKNOWN_NAME;
    exchange_discount_patience(exchange, call);
}

static void release_exchange(struct pairing *pairing, struct parse_context *context, struct exchange *exchange)
{
    struct kafka_connection *connection = CONTAINER_OF(pairing, struct kafka_connection, pairing);

    (void)context;
    if ((struct exchange *)connection->answering == exchange)
        connection->answering = NULL;
}

static const struct pairing_rules RULES = {
    .protocol = &KAFKA_PROTOCOL,
    .exchange_size = sizeof(struct kafka_exchange),
    .max_waiting = PAIRING_MAX_CALLS,
    .full = LIMIT_PENDING_CALLS,
    .unpaired = LIMIT_UNPAIRED_CALLS,
    .by_id = true,
    .describe = describe,
    .release = release_exchange,
};

static bool is_login(uint16_t key)
{
    return key == KEY_SASL_HANDSHAKE || key == KEY_SASL_AUTHENTICATE;
}

/* Names the request after its first topic. False if it wants no response. */
static bool read_request(struct kafka_connection *connection, struct request_header header, struct slice body,
                         struct request *request, char name[ENDPOINT_MAX_LENGTH])
{
    const struct api *api = kafka_api(header.key);
    struct slice topic = SLICE("");
    bool is_answered = true;
    enum field_kind kind;
    struct walk walk;

    walk_begin(&walk, api, api ? api->request : NULL, header.version);
    while ((kind = walk_next(&walk, &body)) && kind != FIELD_TOPIC && kind != FIELD_TOPIC_ID) {
        is_answered &= kind != FIELD_ACKS || walk.number;
        if (kind == FIELD_WAIT_MS)
            request->patience_ms = walk.number <= INT32_MAX ? (uint32_t)walk.number : 0;
    }
    if (kind)
        topic = kind == FIELD_TOPIC ? walk_text(&walk) : topics_find(&connection->topics, walk_text(&walk));
    if (header.key == KEY_FETCH && kind)
        snprintf(connection->fetched, sizeof connection->fetched, "%.*s", (int)topic.length, topic.data);
    else if (header.key == KEY_FETCH)
        topic = slice_of(connection->fetched);
    request->method = is_login(header.key) ? LOGIN_NAME : api ? slice_of(api->name) : SLICE("OTHER");
    request->name = endpoint_from_name(request->method, topic, name);
    /* Without its acks, it might never be answered. */
    request->quiet = header.key == KEY_PRODUCE && !kind && walk.stage != WALK_DONE;
    return is_answered;
}

static void take_request(struct kafka_connection *connection, struct parse_context *context, struct slice head)
{
    const struct framer *framer = &connection->frames.framers[FROM_CLIENT];
    struct request_header header = read_header(framer->header);
    struct request request = {.start_ns = framer->start_ns, .id = header.id};
    struct cursor cursor = {head, false};
    struct slice client = cursor_take(&cursor, client_bytes(header));
    char name[ENDPOINT_MAX_LENGTH];

    if (!read_request(connection, header, cursor.rest, &request, name)) {
        pairing_add_one_way(&connection->pairing, context, &request);
        return;
    }
    struct kafka_exchange *own = (struct kafka_exchange *)pairing_add(&connection->pairing, context, &request);
    if (!own)
        return;
    own->key = header.key;
    own->version = header.version;
    if (!context->messages.keep)
        return;
    char text[LONGEST_CLIENT_ID + 1];
    char lines[sizeof text + 96];
    snprintf(lines, sizeof lines, "api-version: %u\nclient-id: %s\nbytes: %u\n", header.version,
             text_printable(client, text, sizeof text), header.size);
    exchange_begin_message(&own->exchange, context, FROM_CLIENT, slice_of(lines), 0);
    kept_message_end(exchange_message(&own->exchange, FROM_CLIENT));
}

/* Adds a line to the sample, such as `orders/2: NOT_LEADER_OR_FOLLOWER`. */
static void write_finding(struct kafka_connection *connection, struct parse_context *context)
{
    struct finding *finding = &connection->finding;
    char line[sizeof *finding + 64];
    char partition[16] = "";
    char digits[8];

    if (finding->code && connection->answering->exchange.kept) {
        if (finding->partition != NO_PARTITION)
            snprintf(partition, sizeof partition, "/%d", finding->partition);
        snprintf(line, sizeof line, "%s%s%s%s%s%s\n", finding->topic, partition,
                 *finding->topic || *partition ? ": " : "", status_of(finding->code, digits).data,
                 *finding->message ? " " : "", finding->message);
        kept_message_append(exchange_message(&connection->answering->exchange, FROM_SERVER), context->pool,
                            slice_of(line));
    }
    finding->code = 0;
}

static void take_code(struct kafka_connection *connection, struct parse_context *context, int16_t code)
{
    struct kafka_exchange *own = connection->answering;

    write_finding(connection, context);
    connection->finding.code = code;
    connection->finding.message[0] = '\0';
    if (own->exchange.error || !code)
        return;
    own->exchange.error = own->is_known = kafka_is_failure(own->key, code);
    if (own->exchange.error || !own->code)
        own->code = code;
}

static void take_field(struct kafka_connection *connection, struct parse_context *context, enum field_kind kind)
{
    const struct walk *walk = &connection->response;
    struct finding *finding = &connection->finding;
    struct slice text = walk_text(walk);

    if (kind == FIELD_ERROR) {
        take_code(connection, context, (int16_t)walk->number);
    } else if (kind == FIELD_PARTITION) {
        finding->partition = (int32_t)walk->number;
    } else if (kind == FIELD_TOPIC_ID && connection->answering->key == KEY_METADATA) {
        topics_learn(&connection->topics, context, text, slice_of(finding->topic));
    } else if (kind == FIELD_END && connection->answering->key == KEY_PRODUCE && walk->field->kind == FIELD_MESSAGE) {
        return; /* of the errors of single records, behind which the partition's message comes */
    } else if (kind == FIELD_END) {
        write_finding(connection, context);
        finding->partition = NO_PARTITION;
    } else {
        text = kind == FIELD_TOPIC_ID ? topics_find(&connection->topics, text) : text;
        snprintf(kind == FIELD_MESSAGE ? finding->message : finding->topic, WALK_MAX_TEXT + 1, "%.*s", (int)text.length,
                 text.data);
    }
}

static void pass(void *state, struct parse_context *context, enum direction from, struct slice piece)
{
    struct kafka_connection *connection = state;

    if (from == FROM_CLIENT || !connection->answering)
        return;
    connection->answering->exchange.last_ns = context->time_ns;
    if (!piece.data) {
        walk_lose(&connection->response, piece.length);
        piece = SLICE("");
    }
    for (enum field_kind kind; (kind = walk_next(&connection->response, &piece));)
        take_field(connection, context, kind);
}

static void end_response(struct kafka_connection *connection, struct parse_context *context)
{
    struct kafka_exchange *own = connection->answering;
    char digits[8];

    own->is_known |= connection->response.stage == WALK_DONE;
    write_finding(connection, context);
    kept_message_end(exchange_message(&own->exchange, FROM_SERVER));
    if (is_login(own->key) && own->exchange.error)
        pairing_refuse_login(&connection->pairing, context, &own->exchange, status_of(own->code, digits),
                             *connection->finding.message ? slice_of(connection->finding.message)
                                                          : status_of(own->code, digits));
    else if (is_login(own->key))
        exchange_pass(&own->exchange);
    pairing_finish(&connection->pairing, context, &own->exchange, CLOSE_ENDED);
}

static void take(void *state, struct parse_context *context, enum direction from, struct slice head)
{
    struct kafka_connection *connection = state;

    if (from == FROM_CLIENT)
        take_request(connection, context, head);
    else if (connection->answering)
        end_response(connection, context);
}

static bool begin_response(struct kafka_connection *connection, struct parse_context *context, bool guessing,
                           struct frame_shape *shape)
{
    const char *header = connection->frames.framers[FROM_SERVER].header;
    uint32_t size = read_big_32(header);
    struct exchange *exchange = pairing_find(&connection->pairing, read_big_32(header + SIZE_FIELD), NULL, NULL);

    /* Every response has a field, so with a guess eight zeros won't do. */
    if (size < RESPONSE_HEADER - SIZE_FIELD + 2U * guessing || size > LARGEST_MESSAGE || (guessing && !exchange))
        return false;
    shape->length = size - (RESPONSE_HEADER - SIZE_FIELD);
    connection->answering = (struct kafka_exchange *)exchange;
    if (!exchange)
        return true;
    const struct api *api = kafka_api(connection->answering->key);
    walk_begin(&connection->response, api, api ? api->response : NULL, connection->answering->version);
    connection->finding.code = 0;
    connection->finding.partition = NO_PARTITION;
    connection->finding.topic[0] = connection->finding.message[0] = '\0';
    exchange_answer_wait(exchange, context);
    exchange_begin_message(exchange, context, FROM_SERVER, SLICE(""), 0);
    return true;
}

static bool begin(void *state, struct parse_context *context, enum direction from, bool guessing,
                  struct frame_shape *shape)
{
    struct kafka_connection *connection = state;
    struct request_header header = read_header(connection->frames.framers[FROM_CLIENT].header);

    if (from == FROM_SERVER)
        return begin_response(connection, context, guessing, shape);
    bool is_same_client = !connection->has_request || header.client_length == connection->client_length;
    if (!is_request(header) || (guessing && !(kafka_api(header.key) && is_same_client)))
        return false;
    connection->has_request = true;
    connection->client_length = header.client_length;
    *shape = (struct frame_shape){header.size - (REQUEST_HEADER - SIZE_FIELD), REQUEST_HEAD};
    return true;
}

static void lose(void *state, struct parse_context *context, enum direction from)
{
    (void)context;
    if (from == FROM_SERVER)
        pairing_doubt_waiting(&((struct kafka_connection *)state)->pairing);
}

static const struct frame_rules FRAMES = {{REQUEST_HEADER, RESPONSE_HEADER}, begin, pass, take, lose};

static enum parse_result feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct kafka_connection *connection = state;

    pairing_start(&connection->pairing, &RULES, false);
    frames_feed(&connection->frames, &FRAMES, context, from, bytes);
    return PARSE_OK;
}

static enum parse_result gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    return frames_gap(state, &FRAMES, context, from, length);
}

static void expire(void *state, struct parse_context *context)
{
    struct kafka_connection *connection = state;

    pairing_expire(&connection->pairing, context, false);
    frames_shrink(&connection->frames, context->pool, false);
}

static void close_connection(void *state, struct parse_context *context, enum close_reason reason)
{
    struct kafka_connection *connection = state;

    pairing_close(&connection->pairing, context, reason);
    frames_shrink(&connection->frames, context->pool, true);
    buffer_release(&connection->topics, context->pool);
}

const struct protocol KAFKA_PROTOCOL = {
    .name = "kafka",
    .family = FAMILY_MESSAGING,
    .state_size = sizeof(struct kafka_connection),
    .probe = probe,
    .feed = feed,
    .gap = gap,
    .expire = expire,
    .close = close_connection,
    .redact = message_plain_body,
};
