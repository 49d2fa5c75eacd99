#include "sample/sampler.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/headers.h"
#include "base/macros.h"
#include "proto/protocols.h"
#include "sample/body/body.h"
#include "sample/rate.h"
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

struct sampler {
    struct sampler_options options;
    struct pool *pool;
    struct rate *rate;
    struct redactor *redactor; /* NULL if secrets are shown */
    struct body_decoder *decoder;
    struct message_store request;
    struct message_store response;
    struct buffer unfolded;
    struct buffer statement;
    struct buffer uri;
    struct buffer endpoint;
};

static struct redactor *create_redactor(const struct sampler_options *options, struct pool *pool)
{
    const struct rules *sets[] = {options->rules, options->also_redact};
    const char *names[ARRAY_LENGTH(sets) * RULES_MAX_REDACTED + 1];
    size_t count = 0;

    for (size_t index = 0; index < ARRAY_LENGTH(sets) && sets[index]; index++) {
        for (const char *const *name = rules_redacted_names(sets[index]); *name; name++)
            names[count++] = *name;
    }
    names[count] = NULL;
    return redactor_create(names, pool, options->counters);
}

struct sampler *sampler_create(const struct sampler_options *options)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);

    if (!sampler)
        return NULL;
    sampler->options = *options;
    struct message_limits limits = sampler_message_limits(sampler);
    size_t memory = LEAST_MEMORY + BODY_COPIES * (limits.request_body + limits.response_body);
    sampler->pool = pool_create(MIN(memory, MOST_MEMORY), options->counters, LIMIT_SAMPLE_MEMORY);
    sampler->rate = rate_create(options->counters);
    if (options->redact)
        sampler->redactor = create_redactor(options, sampler->pool);
    sampler->decoder = body_decoder_create(sampler->redactor, sampler->pool, options->counters);
    if (sampler->pool && sampler->rate && sampler->decoder && (sampler->redactor || !options->redact))
        return sampler;
    sampler_destroy(sampler);
    return NULL;
}

static void release_store(struct message_store *store, struct pool *pool)
{
    buffer_release(&store->headers, pool);
    buffer_release(&store->values, pool);
    buffer_release(&store->body, pool);
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    release_store(&sampler->request, sampler->pool);
    release_store(&sampler->response, sampler->pool);
    buffer_release(&sampler->unfolded, sampler->pool);
    buffer_release(&sampler->statement, sampler->pool);
    buffer_release(&sampler->uri, sampler->pool);
    buffer_release(&sampler->endpoint, sampler->pool);
    body_decoder_destroy(sampler->decoder);
    redactor_destroy(sampler->redactor);
    rate_destroy(sampler->rate);
    pool_destroy(sampler->pool);
    free(sampler);
}

struct message_limits sampler_message_limits(const struct sampler *sampler)
{
    /* Heads are needed even where no rule keeps a request: the trace id is in them. */
    struct message_limits limits = {.keep = rules_count(sampler->options.rules) > 0};

    for (size_t index = 0; index < rules_count(sampler->options.rules); index++) {
        const struct rule *rule = rules_get(sampler->options.rules, index);
        if (rule->keep_request)
            limits.request_body = MAX(limits.request_body, body_bytes_needed(rule->max_request_size));
        if (rule->keep_response)
            limits.response_body = MAX(limits.response_body, body_bytes_needed(rule->max_response_size));
    }
    return limits;
}

/* A copy in `store`, or nothing if the pool refuses. */
static struct slice keep(struct sampler *sampler, struct buffer *store, struct slice bytes)
{
    store->length = 0;
    buffer_append(store, sampler->pool, bytes);
    return buffer_slice(store);
}

static struct slice redact_field(struct sampler *sampler, struct slice value)
{
    return sampler->redactor ? redactor_apply(sampler->redactor, REDACT_FIELD, value) : value;
}

/* Joins the lines of a folded value with single spaces. */
static struct slice unfold(struct sampler *sampler, struct slice value)
{
    if (ascii_find(value, 0, "\n") == value.length)
        return value;
    keep(sampler, &sampler->unfolded, headers_next_item(&value, '\n'));
    while (value.length) {
        buffer_append(&sampler->unfolded, sampler->pool, SLICE(" "));
        buffer_append(&sampler->unfolded, sampler->pool, headers_next_item(&value, '\n'));
    }
    return buffer_slice(&sampler->unfolded);
}

static void show_headers(struct sampler *sampler, struct message_store *store, struct slice lines)
{
    store->headers.length = store->values.length = 0;
    for (struct sample_header header; headers_next(&lines, &header);) {
        bool secret = sampler->redactor && redactor_is_secret(sampler->redactor, header.name);
        header.value = secret ? REDACTED : redact_field(sampler, unfold(sampler, header.value));
        if (!buffer_append(&store->values, sampler->pool, header.value) ||
            !buffer_append(&store->headers, sampler->pool, (struct slice){(const char *)&header, sizeof header}))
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

static const struct sample_message *show_message(struct sampler *sampler, struct message_store *store,
                                                 const struct message *message, size_t cap)
{
    struct sample_message *shown = &store->shown;

    show_headers(sampler, store, message->headers);
    body_decode(sampler->decoder, message, cap, shown);
    size_t length = shown->body.length;
    /* Protobuf can pass for text by chance, and a reader must be able to count on one encoding. */
    if (length && ascii_has_folded(headers_find(message->headers, SLICE("content-type")), 0, SLICE("application/grpc")))
        shown->text = false;
    shown->body = keep(sampler, &store->body, shown->body);
    shown->truncated = shown->truncated || shown->body.length < length;
    return shown;
}

/* The protocol's hook goes first: the redaction of named secrets could take away a quote that delimits a literal. */
static const struct sample_message *show_side(struct sampler *sampler, const struct call *call, enum direction from,
                                              size_t cap)
{
    struct message message = from == FROM_CLIENT ? *call->request : *call->response;
    const struct protocol *protocol = protocol_named(call->protocol);

    sampler->statement.length = 0;
    if (sampler->redactor)
        message.body = protocol ? protocol->redact(call, from, &sampler->statement, sampler->pool) : REDACTED;
    return show_message(sampler, from == FROM_CLIENT ? &sampler->request : &sampler->response, &message, cap);
}

void sampler_offer(struct sampler *sampler, const struct call_site *site, const struct call *call)
{
    const char *reason = NULL;
    const struct rule *rule = rules_select(sampler->options.rules, call, sampler->options.counters, &reason);

    if (!rule || (sampler->options.is_wanted && !sampler->options.is_wanted(sampler->options.listener, site, call)))
        return;
    if (!rate_admit(sampler->rate, rule, site->edge_id, call->end_ns))
        return;

    char trace_id[TRACE_ID_SIZE];
    struct sample sample = {
        .site = site,
        .rule = rule->name,
        .reason = reason,
        .protocol = call->protocol,
        .start_ns = call->start_ns,
        .duration_ns = time_between(call->start_ns, call->end_ns),
        .answered = call->answered,
        .error = call->error,
        .http_status = call->http_status,
        .status = call->status,
        .grpc_status = call->grpc_status,
        .method = call->method,
        .version = call->version,
    };
    sample.uri = keep(sampler, &sampler->uri, redact_field(sampler, call->uri));
    sample.endpoint = keep(sampler, &sampler->endpoint, redact_field(sampler, call->endpoint));
    if (call->request)
        sample.trace_id = trace_find_id(call->request->headers, trace_id);
    if (call->response && !sample.trace_id.length)
        sample.trace_id = trace_find_id(call->response->headers, trace_id);
    if (call->request && rule->keep_request)
        sample.request = show_side(sampler, call, FROM_CLIENT, rule->max_request_size);
    if (call->response && rule->keep_response)
        sample.response = show_side(sampler, call, FROM_SERVER, rule->max_response_size);
    sampler->options.on_sample(sampler->options.listener, &sample);
}
