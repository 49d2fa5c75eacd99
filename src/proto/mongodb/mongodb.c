/* Pairs each reply with the request that it names, and reads a command's name and outcome. */
#include "proto/mongodb/mongodb.h"

#include "base/bytes.h"
#include "proto/common/frames.h"
#include "proto/common/pairing.h"
#include "proto/mongodb/wire.h"

#define HEADER_SIZE 16
#define LARGEST_MESSAGE (64 * MIB)
#define MORE_TO_COME 2     /* of OP_MSG: no reply is wanted */
#define CURSOR_NOT_FOUND 1 /* of OP_REPLY */
#define QUERY_FAILURE 2
#define LONGEST_COMMAND 40

/* An exchange's tag. */
enum role {
    ROLE_COMMAND,
    ROLE_LOGIN,
    ROLE_SECRET, /* a command that may carry credentials, of which nothing is kept */
    ROLE_QUERY,  /* a legacy one, whose reply holds the user's own documents */
};

struct header {
    uint32_t length;
    uint32_t id;
    uint32_t answers;
    uint32_t opcode;
};

struct mongodb_connection {
    struct frames frames;
    struct pairing pairing;
};

static struct header read_header(const char *bytes)
{
    return (struct header){read_little_32(bytes), read_little_32(bytes + 4), read_little_32(bytes + 8),
                           read_little_32(bytes + 12)};
}

static bool is_header(struct header header, enum direction from)
{
    bool is_legacy_request = header.opcode >= OP_UPDATE && header.opcode <= OP_KILL_CURSORS;

    return header.length > HEADER_SIZE + sizeof(uint32_t) && header.length <= LARGEST_MESSAGE &&
           (from == FROM_SERVER || !header.answers) &&
           (header.opcode == OP_MSG || header.opcode == OP_COMPRESSED ||
            (from == FROM_SERVER ? header.opcode == OP_REPLY : is_legacy_request));
}

static enum probe_result probe(const struct probe_input *input)
{
    struct slice head = input->head;
    struct slice answers = slice_head(slice_skip(head, 8), sizeof(uint32_t));

    if (input->transport == TRANSPORT_UDP || (head.length > 3 && (uint8_t)head.data[3] > LARGEST_MESSAGE >> 24) ||
        !slice_starts_with(SLICE("\0\0\0\0"), answers))
        return PROBE_NO;
    if (head.length < HEADER_SIZE)
        return PROBE_MORE;
    return is_header(read_header(head.data), FROM_CLIENT) ? PROBE_FROM_CLIENT : PROBE_NO;
}

static void describe(const struct exchange *exchange, struct parse_context *context, struct call *call,
                     struct call_storage *storage)
{
    (void)context, (void)storage;
    exchange_discount_patience(exchange, call);
}

static const struct pairing_rules RULES = {
    .protocol = &MONGODB_PROTOCOL,
    .exchange_size = sizeof(struct exchange),
    .max_waiting = PAIRING_MAX_CALLS,
    .full = LIMIT_PENDING_CALLS,
    .unpaired = LIMIT_UNPAIRED_CALLS,
    .by_id = true,
    .describe = describe,
};

static struct slice text_of(const bson_iter_t *field)
{
    uint32_t length = 0;
    const char *text = BSON_ITER_HOLDS_UTF8(field) ? bson_iter_utf8(field, &length) : "";

    return (struct slice){text, length};
}

/* `fields` stands before the first. */
static struct slice find_text(bson_iter_t fields, const char *key)
{
    return bson_iter_find(&fields, key) ? text_of(&fields) : SLICE("");
}

static int64_t find_number(bson_iter_t fields, const char *key)
{
    /* A double outside the integers' range has no value as one. */
    double number = bson_iter_find(&fields, key) ? bson_iter_as_double(&fields) : 0;

    return number > INT32_MIN && number < INT32_MAX ? (int64_t)number : 0;
}

static enum role role_of(struct slice command)
{
    static const char *const LOGINS[] = {"saslStart", "saslContinue", "authenticate", "getnonce"};
    static const char *const SECRETS[] = {"hello", "isMaster", "createUser", "updateUser"};

    for (size_t index = 0; index < ARRAY_LENGTH(LOGINS); index++) {
        if (slice_equals_folded(command, slice_of(LOGINS[index])))
            return ROLE_LOGIN;
        if (slice_equals_folded(command, slice_of(SECRETS[index])))
            return ROLE_SECRET;
    }
    return ROLE_COMMAND;
}

/* The first field is the command, and mostly its value is the collection. */
static struct slice read_command(const struct wire_message *message, struct request *request)
{
    bson_iter_t fields;
    bson_iter_t first;

    request->method = message->cut_key.length ? message->cut_key : UNKNOWN_NAME;
    if (!bson_iter_init(&fields, &message->document))
        return SLICE("");
    first = fields;
    if (bson_iter_next(&first) && !strcmp(bson_iter_key(&first), "$query"))
        bson_iter_recurse(&first, &fields);
    first = fields;
    if (!bson_iter_next(&first))
        return SLICE("");
    request->method = slice_head(slice_of(bson_iter_key(&first)), LONGEST_COMMAND);
    bool gets_more = slice_equals(request->method, SLICE("getMore"));
    /* A driver's heartbeat and a change stream both ask the server to answer only when it has news. */
    int64_t patience_ms = find_number(fields, gets_more ? "maxTimeMS" : "maxAwaitTimeMS");
    request->patience_ms = (uint32_t)MAX(patience_ms, 0);
    return role_of(request->method) ? SLICE("") : gets_more ? find_text(fields, "collection") : text_of(&first);
}

static struct slice legacy_method(uint32_t opcode)
{
    switch (opcode) {
    case OP_QUERY:
        return SLICE("find");
    case OP_GET_MORE:
        return SLICE("getMore");
    case OP_INSERT:
        return SLICE("insert");
    case OP_UPDATE:
        return SLICE("update");
    case OP_DELETE:
        return SLICE("delete");
    default:
        return opcode == OP_KILL_CURSORS ? SLICE("killCursors") : UNKNOWN_NAME;
    }
}

static void take_request(struct pairing *pairing, struct parse_context *context, struct request request,
                         const struct wire_message *message)
{
    uint32_t opcode = message->opcode;
    bool is_command = opcode == OP_MSG || (opcode == OP_QUERY && slice_equals(message->collection, SLICE("$cmd")));
    char name[ENDPOINT_MAX_LENGTH];

    request.method = legacy_method(opcode);
    struct slice collection = is_command ? read_command(message, &request) : message->collection;
    enum role role = is_command ? role_of(request.method) : ROLE_QUERY;
    request.method = role == ROLE_LOGIN ? LOGIN_NAME : request.method.length ? request.method : UNKNOWN_NAME;
    request.name = endpoint_from_name(request.method, collection, name);
    if (opcode == OP_MSG ? message->flags & MORE_TO_COME : opcode && opcode != OP_QUERY && opcode != OP_GET_MORE) {
        pairing_add_one_way(pairing, context, &request);
        return;
    }
    struct exchange *exchange = pairing_add(pairing, context, &request);
    if (!exchange)
        return;
    exchange->tag = role;
    exchange_begin_message(exchange, context, FROM_CLIENT, SLICE(""), 0);
    if (role == ROLE_COMMAND || role == ROLE_QUERY)
        mongodb_keep(exchange_message(exchange, FROM_CLIENT), context->pool, message);
    else
        kept_message_end(exchange_message(exchange, FROM_CLIENT));
}

static void fail_with(struct exchange *exchange, int64_t code)
{
    char digits[EXCHANGE_MAX_STATUS];

    snprintf(digits, sizeof digits, "%d", (int)code);
    exchange_set_status(exchange, code ? slice_of(digits) : SLICE("ERROR"), true);
}

/* A write can fail within a reply that is `ok`. A success may have its `ok` behind megabytes of documents, but a
 * failure is short, or has its errors first. */
static void judge_command(struct exchange *exchange, const struct wire_message *message, bson_iter_t fields)
{
    static const char *const CODES[] = {"writeErrors.0.code", "writeConcernError.code"};
    bson_iter_t found = fields;
    bool has_verdict = bson_iter_find(&found, "ok");

    if (has_verdict && !bson_iter_as_bool(&found)) {
        fail_with(exchange, find_number(fields, "code"));
        return;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(CODES); index++) {
        bson_iter_t start = fields;
        if (bson_iter_find_descendant(&start, CODES[index], &found)) {
            fail_with(exchange, BSON_ITER_HOLDS_INT(&found) ? bson_iter_as_int64(&found) : 0);
            return;
        }
    }
    if (slice_equals(message->cut_key, SLICE("writeErrors")) || slice_equals(message->cut_key, SLICE("errmsg")))
        fail_with(exchange, find_number(fields, "code"));
    else if (has_verdict || slice_equals(message->cut_key, SLICE("cursor")) ||
             slice_starts_with(message->cut_key, SLICE("value")))
        exchange_set_status(exchange, SLICE("OK"), false);
}

static void take_reply(struct pairing *pairing, struct parse_context *context, struct exchange *exchange,
                       const struct wire_message *message)
{
    bson_iter_t fields;

    bson_iter_init(&fields, &message->document);
    exchange->last_ns = context->time_ns;
    if (message->opcode == OP_REPLY && (message->flags & (CURSOR_NOT_FOUND | QUERY_FAILURE)))
        fail_with(exchange, find_number(fields, "code"));
    else if (exchange->tag == ROLE_QUERY)
        exchange_set_status(exchange, SLICE("OK"), false);
    else
        judge_command(exchange, message, fields);

    exchange_begin_message(exchange, context, FROM_SERVER, SLICE(""), 0);
    if (exchange->tag == ROLE_LOGIN && exchange->error)
        pairing_refuse_login(pairing, context, exchange, exchange_status(exchange), find_text(fields, "errmsg"));
    else if (exchange->tag == ROLE_LOGIN)
        exchange_pass(exchange);
    else if (exchange->tag == ROLE_COMMAND || exchange->error)
        mongodb_keep(exchange_message(exchange, FROM_SERVER), context->pool, message);
    else
        kept_message_end(exchange_message(exchange, FROM_SERVER));
    pairing_finish(pairing, context, exchange, CLOSE_ENDED);
}

static bool begin(void *state, struct parse_context *context, enum direction from, bool guessing,
                  struct frame_shape *shape)
{
    struct mongodb_connection *connection = state;
    struct header header = read_header(connection->frames.framers[from].header);
    struct exchange *exchange =
        from == FROM_SERVER ? pairing_find(&connection->pairing, header.answers, NULL, NULL) : NULL;

    if (!is_header(header, from) || (guessing && from == FROM_SERVER && !exchange))
        return false;
    shape->length = header.length - HEADER_SIZE;
    if (from == FROM_CLIENT || exchange)
        shape->wanted = header.opcode == OP_COMPRESSED ? MONGODB_COMPRESSED_HEAD : MONGODB_HEAD;
    if (exchange) {
        exchange_answer_wait(exchange, context);
        exchange_set_status(exchange, UNKNOWN_NAME, false);
    }
    return true;
}

/* The later replies of an exhaust cursor or a streamed heartbeat name no request, and are no calls. */
static void take(void *state, struct parse_context *context, enum direction from, struct slice head)
{
    struct mongodb_connection *connection = state;
    const struct framer *framer = &connection->frames.framers[from];
    struct header header = read_header(framer->header);
    struct exchange *exchange = pairing_find(&connection->pairing, header.answers, NULL, NULL);
    struct wire_message message;

    wire_read(&message, header.opcode, head);
    if (from == FROM_CLIENT)
        take_request(&connection->pairing, context, (struct request){.start_ns = framer->start_ns, .id = header.id},
                     &message);
    else if (exchange && exchange->answered)
        take_reply(&connection->pairing, context, exchange, &message);
}

static void lose(void *state, struct parse_context *context, enum direction from)
{
    (void)context;
    if (from == FROM_SERVER)
        pairing_doubt_waiting(&((struct mongodb_connection *)state)->pairing);
}

static const struct frame_rules FRAMES = {{HEADER_SIZE, HEADER_SIZE}, begin, NULL, take, lose};

static enum parse_result feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct mongodb_connection *connection = state;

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
    struct mongodb_connection *connection = state;

    pairing_expire(&connection->pairing, context, false);
    frames_shrink(&connection->frames, context->pool, false);
}

static void close_connection(void *state, struct parse_context *context, enum close_reason reason)
{
    struct mongodb_connection *connection = state;

    pairing_close(&connection->pairing, context, reason);
    frames_shrink(&connection->frames, context->pool, true);
}

const struct protocol MONGODB_PROTOCOL = {
    .name = "mongodb",
    .family = FAMILY_DATABASE,
    .state_size = sizeof(struct mongodb_connection),
    .probe = probe,
    .feed = feed,
    .gap = gap,
    .expire = expire,
    .close = close_connection,
    .redact = mongodb_redact,
};
