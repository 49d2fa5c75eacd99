#include "sample/call_decoder.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/headers.h"
#include "base/macros.h"
#include "proto/protocols.h"
#include "sample/body/body.h"
#include "sample/trace_id.h"
#include "talkmap/time.h"

/* The least leaves room for Brotli's window as it doubles to 16 MiB, the most for two bodies of RULES_MAX_BODY at
 * every step. In between, the cap grows with the rules' sizes. */
#define LEAST_MEMORY (40 * MIB)
#define MOST_MEMORY (256 * MIB)
#define BODY_COPIES 32

/* One message of the sample being made. The buffers keep their size from one sample to the next. */
struct message_store {
    struct sample_message shown;
    struct buffer headers; /* an array of struct sample_header */
    struct buffer values;
    struct buffer body;
};

struct call_decoder {
    struct pool *pool;
    struct redactor *redactor; /* NULL if secrets are shown */
    struct body_decoder *bodies;
    struct message_store request;
    struct message_store response;
    struct buffer unfolded;
    struct buffer statement;
    struct buffer uri;
    struct buffer endpoint;
    char trace_id[TRACE_ID_SIZE];
};

struct call_decoder *call_decoder_create(const char *const *secret_names, struct message_limits limits,
                                         struct counters *counters)
{
    struct call_decoder *decoder = calloc(1, sizeof *decoder);
    size_t memory = LEAST_MEMORY + BODY_COPIES * (limits.request_body + limits.response_body);

    if (!decoder)
        return NULL;
    decoder->pool = pool_create(MIN(memory, MOST_MEMORY), counters, LIMIT_SAMPLE_MEMORY);
    if (secret_names)
        decoder->redactor = redactor_create(secret_names, decoder->pool, counters);
    decoder->bodies = body_decoder_create(decoder->redactor, decoder->pool, counters);
    if (decoder->pool && decoder->bodies && (decoder->redactor || !secret_names))
        return decoder;
    call_decoder_destroy(decoder);
    return NULL;
}

static void release_store(struct message_store *store, struct pool *pool)
{
    buffer_release(&store->headers, pool);
    buffer_release(&store->values, pool);
    buffer_release(&store->body, pool);
}

void call_decoder_destroy(struct call_decoder *decoder)
{
    if (!decoder)
        return;
    release_store(&decoder->request, decoder->pool);
    release_store(&decoder->response, decoder->pool);
    buffer_release(&decoder->unfolded, decoder->pool);
    buffer_release(&decoder->statement, decoder->pool);
    buffer_release(&decoder->uri, decoder->pool);
    buffer_release(&decoder->endpoint, decoder->pool);
    body_decoder_destroy(decoder->bodies);
    redactor_destroy(decoder->redactor);
    pool_destroy(decoder->pool);
    free(decoder);
}

/* A copy in `store`, or nothing if the pool refuses. */
static struct slice keep(struct call_decoder *decoder, struct buffer *store, struct slice bytes)
{
    store->length = 0;
    buffer_append(store, decoder->pool, bytes);
    return buffer_slice(store);
}

static struct slice redact_field(struct call_decoder *decoder, struct slice value)
{
    return decoder->redactor ? redactor_apply(decoder->redactor, REDACT_FIELD, value) : value;
}

/* Joins the lines of a folded value with single spaces. */
static struct slice unfold(struct call_decoder *decoder, struct slice value)
{
    if (ascii_find(value, 0, "\n") == value.length)
        return value;
    keep(decoder, &decoder->unfolded, headers_next_item(&value, '\n'));
    while (value.length) {
        buffer_append(&decoder->unfolded, decoder->pool, SLICE(" "));
        buffer_append(&decoder->unfolded, decoder->pool, headers_next_item(&value, '\n'));
    }
    return buffer_slice(&decoder->unfolded);
}

static void show_headers(struct call_decoder *decoder, struct message_store *store, struct slice lines)
{
    store->headers.length = store->values.length = 0;
    for (struct sample_header header; headers_next(&lines, &header);) {
        bool secret = decoder->redactor && redactor_is_secret(decoder->redactor, header.name);
        header.value = secret ? REDACTED : redact_field(decoder, unfold(decoder, header.value));
        if (!buffer_append(&store->values, decoder->pool, header.value) ||
            !buffer_append(&store->headers, decoder->pool, (struct slice){(const char *)&header, sizeof header}))
            break;
    }

    /* The values may have moved as their buffer grew, so they are pointed at only now. */
    struct sample_header *headers = (void *)store->headers.data;
    struct slice values = buffer_slice(&store->values);
    store->shown.headers = headers;
    store->shown.header_count = store->headers.length / sizeof *headers;
    for (size_t index = 0; index < store->shown.header_count; index++) {
        headers[index].value.data = values.data;
        values = slice_skip(values, headers[index].value.length);
    }
}

static const struct sample_message *show_message(struct call_decoder *decoder, const struct call *call,
                                                 enum direction from, size_t cap)
{
    struct message message = from == FROM_CLIENT ? *call->request : *call->response;
    struct message_store *store = from == FROM_CLIENT ? &decoder->request : &decoder->response;
    struct sample_message *shown = &store->shown;
    const struct protocol *protocol = protocol_named(call->protocol);

    /* The protocol's hook goes first: redacting named secrets could take away a quote that delimits a literal. */
    decoder->statement.length = 0;
    if (decoder->redactor)
        message.body =
            protocol ? protocol->redact(call, from, decoder->redactor, &decoder->statement, decoder->pool) : REDACTED;
    show_headers(decoder, store, message.headers);
    body_decode(decoder->bodies, &message, cap, shown);
    size_t length = shown->body.length;
    /* Protobuf can pass for text by chance, and a reader must be able to count on one encoding. */
    if (length && ascii_has_folded(headers_find(message.headers, SLICE("content-type")), 0, SLICE("application/grpc")))
        shown->text = false;
    shown->body = keep(decoder, &store->body, shown->body);
    shown->truncated = shown->truncated || shown->body.length < length;
    return shown;
}

struct sample call_decode(struct call_decoder *decoder, const struct call *call, const struct rule *rule)
{
    struct sample sample = {
        .protocol = call->protocol,
        .start_ns = call->start_ns,
        .duration_ns = time_between(call->start_ns, call->end_ns),
        .answered = call->answered,
        .error = call->error,
        .aborted = call->aborted,
        .abandoned = call->abandoned,
        .refused_login = call->refused_login,
        .login_error = call->login_error,
        .http_status = call->http_status,
        .status = call->status,
        .grpc_status = call->grpc_status,
        .method = call->method,
        .version = call->version,
    };

    sample.uri = keep(decoder, &decoder->uri, redact_field(decoder, call->uri));
    sample.endpoint = keep(decoder, &decoder->endpoint, redact_field(decoder, call->endpoint));
    if (call->request)
        sample.trace_id = trace_find_id(call->request->headers, decoder->trace_id);
    if (call->response && !sample.trace_id.length)
        sample.trace_id = trace_find_id(call->response->headers, decoder->trace_id);
    if (call->request && rule->keep_request)
        sample.request = show_message(decoder, call, FROM_CLIENT, rule->max_request_size);
    if (call->response && rule->keep_response)
        sample.response = show_message(decoder, call, FROM_SERVER, rule->max_response_size);
    return sample;
}
