#include "proto/tls/handshake.h"

#include <stdio.h>

#include "base/bytes.h"
#include "base/macros.h"
#include "proto/tls/tls.h"

#define LONGEST_HANDSHAKE (64 * KIB)
#define ALERT_LENGTH 2
#define ALERT_FATAL 2
/* In TLS 1.3: the alert, its record type and the cipher's tag. A Finished is longer. */
#define ENCRYPTED_ALERT_LENGTH (ALERT_LENGTH + 1 + 16)

static const char *const ALERTS[UINT8_MAX + 1] = {
    [10] = "unexpected message",
    [20] = "bad record MAC",
    [40] = "handshake failure",
    [42] = "bad certificate",
    [43] = "unsupported certificate",
    [44] = "certificate revoked",
    [45] = "certificate expired",
    [46] = "certificate unknown",
    [47] = "illegal parameter",
    [48] = "unknown CA",
    [49] = "access denied",
    [50] = "decode error",
    [51] = "decrypt error",
    [70] = "protocol version",
    [71] = "insufficient security",
    [80] = "internal error",
    [112] = "unrecognised name",
    [116] = "certificate required",
    [120] = "no application protocol",
};

static void emit(const struct handshake *handshake, struct parse_context *context, struct call call)
{
    struct message request = {.headers = SLICE(""), .body = SLICE("")};
    struct message response = {.headers = SLICE(""),
                               .body = slice_head(call.login_error, context->messages.response_body),
                               .body_size = call.login_error.length};

    call.protocol = TLS_PROTOCOL.name;
    call.method = call.endpoint = SLICE("HANDSHAKE");
    call.start_ns = handshake->start_ns;
    call.end_ns = MAX(context->time_ns, call.start_ns);
    call.request = context->messages.keep ? &request : NULL;
    call.response = context->messages.keep && call.answered ? &response : NULL;
    if (!handshake->timed_out)
        context->emit(context, &call);
}

/* Returns false. */
static bool fail(const struct handshake *handshake, struct parse_context *context, enum direction from,
                 const char *what)
{
    char text[128];

    snprintf(text, sizeof text, "TLS handshake: the %s sent %s", from == FROM_CLIENT ? "client" : "server", what);
    emit(handshake, context,
         (struct call){.answered = true, .refused_login = true, .status = SLICE("TLS"), .login_error = slice_of(text)});
    return false;
}

static bool take_alert(struct handshake *handshake, struct parse_context *context, enum direction from,
                       struct slice piece)
{
    const struct framer *records = &handshake->records[from];
    char what[64];

    if (piece.length == records->position)
        handshake->alert_level = (uint8_t)piece.data[0];
    if (records->in_body || handshake->alert_level != ALERT_FATAL)
        return true;
    uint8_t code = (uint8_t)piece.data[piece.length - 1];
    if (ALERTS[code])
        snprintf(what, sizeof what, "\"%s\"", ALERTS[code]);
    else
        snprintf(what, sizeof what, "alert %u", code);
    return fail(handshake, context, from, what);
}

static bool begin_record(struct handshake *handshake, struct parse_context *context, enum direction from)
{
    struct framer *records = &handshake->records[from];
    uint16_t length = read_big_16(records->header + TLS_LENGTH_AT);

    framer_begin_body(records, length);
    if (from == FROM_SERVER || records->header[0] != APPLICATION_DATA)
        return true;
    return length == ENCRYPTED_ALERT_LENGTH && handshake->server_bytes &&
           fail(handshake, context, from, "an encrypted alert, as for a bad certificate");
}

bool handshake_feed(struct handshake *handshake, struct parse_context *context, enum direction from, struct slice bytes)
{
    struct framer *records = &handshake->records[from];

    if (!handshake->start_ns && (from == FROM_SERVER || context->joined_late || bytes.data[0] != HANDSHAKE))
        return false;
    handshake->start_ns = handshake->start_ns ? handshake->start_ns : context->time_ns;
    if (from == FROM_SERVER && !handshake->server_bytes && bytes.data[0] != HANDSHAKE && bytes.data[0] != ALERT)
        return fail(handshake, context, from, "something that is not TLS");
    handshake->server_bytes += from == FROM_SERVER ? bytes.length : 0;
    while (bytes.length) {
        if (!records->in_body && !framer_take_header(records, TLS_RECORD_HEADER, &bytes, context->time_ns))
            break;
        if (!records->in_body && !begin_record(handshake, context, from))
            return false;
        struct slice piece = framer_take_piece(records, &bytes);
        if (records->header[0] == ALERT && records->length == ALERT_LENGTH && piece.length &&
            !take_alert(handshake, context, from, piece))
            return false;
    }
    return handshake->server_bytes < LONGEST_HANDSHAKE;
}

void handshake_expire(struct handshake *handshake, struct parse_context *context)
{
    uint64_t waited_ns = time_between(handshake->start_ns, context->time_ns);

    context->has_requests = handshake->start_ns && !handshake->server_bytes;
    context->waiting = context->has_requests && waited_ns >= WAITING_NS;
    if (context->request_timeout_ns && waited_ns >= context->request_timeout_ns)
        handshake_end(handshake, context);
}

void handshake_end(struct handshake *handshake, struct parse_context *context)
{
    if (!handshake->start_ns || handshake->server_bytes)
        return;
    emit(handshake, context, (struct call){0});
    handshake->timed_out = true;
}
