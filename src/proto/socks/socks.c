#include "proto/socks/socks.h"

#include "base/macros.h"
#include "proto/common/message.h"
#include "proto/socks/wire.h"

#define SOCKS4_GRANTED 90

enum method {
    METHOD_NONE = 0,
    METHOD_PASSWORD = 2,
    METHOD_REFUSED = 0xff,
};

struct partial_message {
    size_t length;
    char bytes[SOCKS_MAX_MESSAGE];
};

struct socks_connection {
    struct partial_message partial[2];
    enum socks_message due; /* from the server */
    unsigned asked;         /* messages of the client, and of the server */
    unsigned answered;
    uint64_t start_ns;
    uint8_t command; /* 0 until the request */
    bool sent_early; /* the client has used the tunnel before it was granted */
    bool counted;
    size_t name_length;
    char name[ENDPOINT_MAX_LENGTH];
};

static enum socks_message first_message(struct slice bytes)
{
    return bytes.data[0] == 4 ? SOCKS4_REQUEST : SOCKS_GREETING;
}

static enum probe_result socks_probe(const struct probe_input *input)
{
    struct slice head = input->head;

    if (!input->stream_start || input->transport == TRANSPORT_UDP)
        return PROBE_NO;
    size_t length = head.length ? socks_measure(first_message(head), head) : 1;
    if (length > head.length)
        return PROBE_MORE;
    struct slice rest = slice_skip(head, length);
    /* A client that offers one method knows the answer, and need not wait for it. */
    bool hurries =
        length == 3 && rest.length && (socks_measure(SOCKS_LOGIN, rest) || socks_measure(SOCKS_REQUEST, rest));
    return length && (!rest.length || hurries) ? PROBE_FROM_CLIENT : PROBE_NO;
}

/* Completes the call of a handshake that has failed. Its messages stay empty, since they hold the credentials. */
static void emit(struct socks_connection *connection, struct parse_context *context, struct call call)
{
    static const struct message nothing;

    if (connection->counted)
        return;
    connection->counted = true;
    call.protocol = SOCKS_PROTOCOL.name;
    call.start_ns = connection->start_ns;
    call.end_ns = MAX(context->time_ns, call.start_ns);
    call.endpoint = connection->command ? (struct slice){connection->name, connection->name_length} : SLICE("LOGIN");
    const char *space = memchr(call.endpoint.data, ' ', call.endpoint.length);
    call.method = space ? slice_head(call.endpoint, (size_t)(space - call.endpoint.data)) : call.endpoint;
    call.request = context->messages.keep ? &nothing : NULL;
    call.response = call.answered ? call.request : NULL;
    context->emit(context, &call);
}

static enum parse_result refuse_login(struct socks_connection *connection, struct parse_context *context,
                                      struct slice why)
{
    emit(connection, context,
         (struct call){.answered = true, .refused_login = true, .status = SLICE("DENIED"), .login_error = why});
    return PARSE_OPAQUE;
}

static enum parse_result take_reply(struct socks_connection *connection, struct parse_context *context, uint8_t code)
{
    if (code != (connection->due == SOCKS4_REPLY ? SOCKS4_GRANTED : 0))
        emit(connection, context, (struct call){.answered = true, .error = true, .status = socks_name_refusal(code)});
    else if (connection->command == SOCKS_CONNECT)
        context->tunnel = connection->sent_early ? TUNNEL_JOINED_LATE : TUNNEL_FROM_START;
    return PARSE_OPAQUE;
}

/* Each of the server's messages has its code in the second byte. */
static enum parse_result take_answer(struct socks_connection *connection, struct parse_context *context, uint8_t code)
{
    connection->answered++;
    switch (connection->due) {
    case SOCKS_CHOICE:
        if (code == METHOD_REFUSED)
            return refuse_login(connection, context, SLICE("no acceptable method of authentication"));
        connection->due = code == METHOD_PASSWORD ? SOCKS_VERDICT : SOCKS_REPLY;
        return code == METHOD_NONE || code == METHOD_PASSWORD ? PARSE_OK : PARSE_OPAQUE;
    case SOCKS_VERDICT:
        connection->due = SOCKS_REPLY;
        return code ? refuse_login(connection, context, SLICE("wrong user name or password")) : PARSE_OK;
    default:
        return take_reply(connection, context, code);
    }
}

static void take_question(struct socks_connection *connection, const struct parse_context *context,
                          enum socks_message kind, struct slice message)
{
    if (!connection->asked++) {
        connection->start_ns = context->time_ns;
        connection->due = kind == SOCKS4_REQUEST ? SOCKS4_REPLY : SOCKS_CHOICE;
    }
    if (kind == SOCKS_REQUEST || kind == SOCKS4_REQUEST) {
        connection->command = (uint8_t)message.data[1];
        connection->name_length = socks_name_request(message, connection->name).length;
    }
}

static enum socks_message kind_of(const struct socks_connection *connection, enum direction from, struct slice message)
{
    if (from == FROM_SERVER)
        return connection->due;
    if (!connection->asked)
        return first_message(message);
    return message.data[0] == 1 ? SOCKS_LOGIN : SOCKS_REQUEST;
}

/* The messages are few and short, so they are read a byte at a time. */
static enum parse_result socks_feed(void *state, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct socks_connection *connection = state;
    struct partial_message *partial = &connection->partial[from];

    for (size_t index = 0; index < bytes.length; index++) {
        if (from == FROM_CLIENT && connection->command) {
            connection->sent_early = true;
            break;
        }
        partial->bytes[partial->length++] = bytes.data[index];
        struct slice message = {partial->bytes, partial->length};
        enum socks_message kind = kind_of(connection, from, message);
        size_t length = socks_measure(kind, message);

        if (!length) {
            context->successor = "unknown";
            return PARSE_OPAQUE;
        }
        if (length > message.length)
            continue;
        partial->length = 0;
        if (from == FROM_CLIENT) {
            take_question(connection, context, kind, message);
        } else if (take_answer(connection, context, (uint8_t)message.data[1]) == PARSE_OPAQUE) {
            context->unread = slice_skip(bytes, index + 1);
            return PARSE_OPAQUE;
        }
    }
    return PARSE_OK;
}

static enum parse_result socks_gap(void *state, struct parse_context *context, enum direction from, uint64_t length)
{
    (void)state, (void)from, (void)length;
    context->tunnel = TUNNEL_JOINED_LATE;
    return PARSE_OPAQUE;
}

static bool is_waiting(const struct socks_connection *connection)
{
    return connection->asked > connection->answered;
}

static void socks_expire(void *state, struct parse_context *context)
{
    struct socks_connection *connection = state;
    uint64_t waited_ns = time_between(connection->start_ns, context->time_ns);

    context->has_requests = is_waiting(connection);
    context->waiting = context->has_requests && waited_ns >= WAITING_NS;
    if (context->has_requests && context->request_timeout_ns && waited_ns >= context->request_timeout_ns)
        emit(connection, context, (struct call){0});
}

static void socks_close(void *state, struct parse_context *context, enum close_reason reason)
{
    if (reason == CLOSE_ENDED && is_waiting(state))
        emit(state, context, (struct call){0});
}

const struct protocol SOCKS_PROTOCOL = {
    .name = "socks",
    .family = FAMILY_PROXY,
    .state_size = sizeof(struct socks_connection),
    .probe = socks_probe,
    .feed = socks_feed,
    .gap = socks_gap,
    .expire = socks_expire,
    .close = socks_close,
    .redact = message_plain_body,
};
