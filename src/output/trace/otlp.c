/* A trace as OTLP, by OpenTelemetry's semantic conventions. A call gives a client span if its caller is a process here,
 * and a server span under that if its callee is. */
#include <endian.h>
#include <otlp.pb-c.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/ascii.h"
#include "base/hash.h"
#include "base/macros.h"
#include "base/text.h"
#include "output/sample/samples.h"
#include "output/trace/traces.h"
#include "proto/protocols.h"

#define KIND_SERVER 2
#define KIND_CLIENT 3
#define STATUS_ERROR 2
#define MAX_ATTRIBUTES 20
#define TEXT_SIZE 1024
#define ID_DIGITS 16

struct attributes {
    size_t count;
    Otlp__Attribute *list[MAX_ATTRIBUTES];
    Otlp__Attribute items[MAX_ATTRIBUTES];
    Otlp__Value values[MAX_ATTRIBUTES];
    char texts[MAX_ATTRIBUTES][TEXT_SIZE];
};

struct encoder {
    ProtobufCBuffer buffer;
    FILE *stream;
    const struct trace *trace;
    uint64_t trace_id[2]; /* big-endian */
    struct utsname machine;
};

static Otlp__Value *add(struct attributes *attributes, const char *key, Otlp__Value__KindCase kind)
{
    size_t index = attributes->count++;

    otlp__value__init(&attributes->values[index]);
    otlp__attribute__init(attributes->list[index] = &attributes->items[index]);
    attributes->items[index].key = (char *)key;
    attributes->items[index].value = &attributes->values[index];
    attributes->values[index].kind_case = kind;
    return &attributes->values[index];
}

static void add_text(struct attributes *attributes, const char *key, struct slice text)
{
    char *copy = attributes->texts[attributes->count];

    if (text.length)
        add(attributes, key, OTLP__VALUE__KIND_TEXT)->text = text_printable(text, copy, TEXT_SIZE);
}

static void add_number(struct attributes *attributes, const char *key, int64_t number)
{
    add(attributes, key, OTLP__VALUE__KIND_NUMBER)->number = number;
}

static void add_truth(struct attributes *attributes, const char *key, bool truth)
{
    add(attributes, key, OTLP__VALUE__KIND_TRUTH)->truth = truth;
}

static uint32_t pid_of(const struct party *party)
{
    return party->process ? party->process->pid : 0;
}

/* Without its port, which an address's name has. */
static struct slice server_address(const struct call_site *site)
{
    const char *colon = strrchr(site->target_name, ':');
    bool bracketed = *site->target_name == '[';

    if (site->conversation->transport == TRANSPORT_UNIX && site->conversation->path)
        return slice_of(site->conversation->path);
    if (site->target_hostname)
        return slice_of(site->target_hostname);
    if (pid_of(&site->conversation->server) || !colon || colon < site->target_name + 2 * bracketed)
        return slice_of(site->target_service);
    return ascii_between(slice_of(site->target_name), bracketed, (size_t)(colon - site->target_name) - bracketed);
}

static void describe_grpc(struct attributes *attributes, const struct sample *sample)
{
    struct slice path = slice_skip(sample->uri, 1);
    size_t slash = ascii_find(path, 0, "/");
    char code[sizeof "16"];

    add_text(attributes, "rpc.system", SLICE("grpc"));
    add_text(attributes, "rpc.service", slice_head(path, slash));
    add_text(attributes, "rpc.method", slice_skip(path, slash + 1));
    if (ascii_skip(sample->grpc_status, 0, ASCII_DIGITS) == sample->grpc_status.length)
        add_number(attributes, "rpc.grpc.status_code",
                   strtol(text_printable(sample->grpc_status, code, sizeof code), NULL, 10));
}

static void describe_http(struct attributes *attributes, const struct sample *sample, int kind)
{
    const struct call_site *site = sample->site;
    const char *scheme = site->tls ? "https" : "http";
    size_t query = ascii_find(sample->uri, 0, "?");

    add_text(attributes, "http.request.method", sample->method);
    if (sample->answered && sample->http_status)
        add_number(attributes, "http.response.status_code", sample->http_status);
    if (kind == KIND_SERVER) {
        add_text(attributes, "url.scheme", slice_of(scheme));
        add_text(attributes, "url.path", slice_head(sample->uri, query));
        add_text(attributes, "url.query", slice_skip(sample->uri, query + 1));
        add_text(attributes, "http.route", slice_skip(sample->endpoint, ascii_find(sample->endpoint, 0, "/")));
        return;
    }
    struct slice host = site->conversation->transport == TRANSPORT_UNIX ? SLICE("localhost") : server_address(site);
    bool is_ipv6 = ascii_find(host, 0, ":") < host.length;
    char port[sizeof ":65535"] = "";
    char url[TEXT_SIZE];

    if (site->conversation->transport != TRANSPORT_UNIX)
        snprintf(port, sizeof port, ":%u", site->conversation->server.address.port);
    snprintf(url, sizeof url, "%s://%s%.*s%s%s%.*s", scheme, is_ipv6 ? "[" : "", (int)host.length, host.data,
             is_ipv6 ? "]" : "", port, (int)sample->uri.length, sample->uri.data);
    add_text(attributes, "url.full", sample->uri.length && *sample->uri.data != '/' ? sample->uri : slice_of(url));
}

static void describe_call(struct attributes *attributes, const struct sample *sample, int kind)
{
    const struct conversation *conversation = sample->site->conversation;
    enum protocol_family family = protocol_family(sample->protocol);

    add_text(attributes, "server.address", server_address(sample->site));
    if (conversation->transport != TRANSPORT_UNIX)
        add_number(attributes, "server.port", conversation->server.address.port);
    if (kind == KIND_CLIENT)
        add_text(attributes, "peer.service", slice_of(sample->site->target_service));
    if (sample->grpc_status.length) {
        describe_grpc(attributes, sample);
    } else if (family == FAMILY_HTTP) {
        describe_http(attributes, sample, kind);
    } else if (family == FAMILY_DATABASE) {
        add_text(attributes, "db.system.name", slice_of(sample->protocol));
        add_text(attributes, "db.operation.name", sample->method);
        add_text(attributes, "db.query.summary", sample->endpoint);
        add_text(attributes, "db.response.status_code", sample->error ? sample->status : SLICE(""));
    } else if (family == FAMILY_MESSAGING) {
        add_text(attributes, "messaging.system", slice_of(sample->protocol));
        add_text(attributes, "messaging.operation.name", sample->method);
        add_text(attributes, "messaging.destination.name", slice_skip(sample->endpoint, sample->method.length + 1));
    } else {
        add_text(attributes, "network.protocol.name", slice_of(sample->protocol));
        add_text(attributes, "talkmap.status", sample->status);
    }
}

/* Empty for a success. The conventions count a 4xx against the client alone. */
static struct slice error_type(const struct sample *sample, int kind)
{
    const char *failure = sample->answered ? sample_describe_failure(sample) : "no answer";

    if (failure)
        return slice_of(failure);
    if (!sample->error && (kind == KIND_SERVER || sample->http_status < 400))
        return SLICE("");
    return sample->grpc_status.length ? sample->grpc_status : sample->status;
}

static void describe_resource(struct attributes *attributes, const struct encoder *encoder,
                              const struct call_site *site, int kind)
{
    uint32_t pid = pid_of(kind == KIND_SERVER ? &site->conversation->server : &site->conversation->client);

    add_text(attributes, "service.name", slice_of(kind == KIND_SERVER ? site->target_service : site->source_service));
    add_text(attributes, "telemetry.sdk.name", SLICE("talkmap"));
    if (!pid)
        return;
    add_number(attributes, "process.pid", pid);
    add_text(attributes, "host.name", slice_of(encoder->machine.nodename));
}

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *bytes)
{
    fwrite(bytes, 1, length, CONTAINER_OF(buffer, struct encoder, buffer)->stream);
}

static void pack(struct encoder *encoder, Otlp__Span *span, const struct call_site *site)
{
    struct attributes attributes;
    Otlp__Resource resource = OTLP__RESOURCE__INIT;
    Otlp__Scope scope = OTLP__SCOPE__INIT;
    Otlp__ScopeSpans of_scope = OTLP__SCOPE_SPANS__INIT;
    Otlp__ResourceSpans of_resource = OTLP__RESOURCE_SPANS__INIT;
    Otlp__Request request = OTLP__REQUEST__INIT;

    attributes.count = 0;
    describe_resource(&attributes, encoder, site, span->kind);
    resource.attributes = attributes.list;
    resource.n_attributes = attributes.count;
    scope.name = (char *)"talkmap";
    scope.version = (char *)TALKMAP_VERSION;
    of_scope.scope = &scope;
    of_scope.spans = &span;
    of_resource.resource = &resource;
    of_resource.scopes = &(Otlp__ScopeSpans *){&of_scope};
    request.resources = &(Otlp__ResourceSpans *){&of_resource};
    of_scope.n_spans = of_resource.n_scopes = request.n_resources = 1;
    otlp__request__pack_to_buffer(&request, &encoder->buffer);
}

static void write_span(struct encoder *encoder, const struct trace_span *call, int kind, uint64_t id,
                       uint64_t parent_id)
{
    const struct sample *sample = &call->sample;
    struct slice failure = error_type(sample, kind);
    uint64_t ids[] = {htobe64(id), htobe64(parent_id)};
    struct attributes attributes;
    Otlp__Span span = OTLP__SPAN__INIT;
    Otlp__Status status = OTLP__STATUS__INIT;
    char name[TEXT_SIZE];

    attributes.count = 0;
    describe_call(&attributes, sample, kind);
    add_text(&attributes, "error.type", failure);
    if (call->link != LINK_NONE) {
        add_text(&attributes, "talkmap.link", slice_of(TRACE_LINK_NAMES[call->link]));
        add_truth(&attributes, "talkmap.certain", call->certain);
    }
    if ((size_t)(call - encoder->trace->spans) == encoder->trace->origin)
        add_truth(&attributes, "talkmap.origin", true);
    span.trace_id = (ProtobufCBinaryData){sizeof encoder->trace_id, (uint8_t *)encoder->trace_id};
    span.span_id = (ProtobufCBinaryData){sizeof *ids, (uint8_t *)&ids[0]};
    span.parent_id = (ProtobufCBinaryData){parent_id ? sizeof *ids : 0, (uint8_t *)&ids[1]};
    span.name =
        text_printable(sample->grpc_status.length ? slice_skip(sample->uri, 1) : sample->endpoint, name, sizeof name);
    span.kind = kind;
    span.start_ns = sample->start_ns;
    span.end_ns = sample->start_ns + sample->duration_ns;
    span.attributes = attributes.list;
    span.n_attributes = attributes.count;
    status.code = STATUS_ERROR;
    span.status = failure.length ? &status : NULL;
    pack(encoder, &span, sample->site);
}

/* A caller that has put a span of its own into `traceparent` is instrumented, and exports that span itself. One that
 * passes on the header that it got is not. */
static bool has_own_client_span(const struct trace *trace, const struct trace_span *call)
{
    return call->remote_parent && slice_equals(call->sample.trace_id, trace->id) &&
           (call->parent == TRACE_NO_SPAN || trace->spans[call->parent].remote_parent != call->remote_parent);
}

/* The span that has the call's id, and that its children go under, is the last of the two. */
static void write_call(struct encoder *encoder, const struct trace_span *call)
{
    const struct conversation *conversation = call->sample.site->conversation;
    const struct trace *trace = encoder->trace;
    bool is_instrumented = has_own_client_span(trace, call);
    uint64_t parent_id = call->parent == TRACE_NO_SPAN ? 0 : trace->spans[call->parent].id;
    bool has_children = call + 1 < trace->spans + trace->span_count && call[1].depth > call->depth;
    bool has_server = pid_of(&conversation->server) || has_children || (!parent_id && !pid_of(&conversation->client));
    bool has_client = !has_server || (!is_instrumented && (pid_of(&conversation->client) || parent_id));

    parent_id = is_instrumented ? call->remote_parent : parent_id;
    if (has_client) {
        uint64_t id = has_server ? ~call->id : call->id;
        write_span(encoder, call, KIND_CLIENT, id, parent_id);
        parent_id = id;
    }
    if (has_server)
        write_span(encoder, call, KIND_SERVER, call->id, parent_id);
}

/* B3's short ids are padded with zeros, as OpenTelemetry does. SkyWalking's are no numbers, and are hashed. */
static void read_trace_id(struct slice id, uint64_t words[2])
{
    bool is_hex = ascii_skip(id, 0, ASCII_DIGITS "abcdefABCDEF") == id.length && id.length <= 2 * (size_t)ID_DIGITS;
    char digits[ID_DIGITS + 1];

    for (size_t word = 2; word--;) {
        size_t start = id.length - MIN(id.length, ID_DIGITS);
        uint64_t number = is_hex ? strtoull(text_printable(slice_skip(id, start), digits, sizeof digits), NULL, 16)
                                 : hash_bytes(word, id.data, id.length);
        words[word] = htobe64(number);
        id.length = is_hex ? start : id.length;
    }
}

static void write_trace(FILE *stream, const struct trace *trace, uint64_t index, size_t columns)
{
    struct encoder encoder = {.buffer.append = append, .stream = stream, .trace = trace};

    (void)index, (void)columns;
    uname(&encoder.machine);
    read_trace_id(trace->id, encoder.trace_id);
    for (const struct trace_span *call = trace->spans; call < trace->spans + trace->span_count; call++)
        write_call(&encoder, call);
}

uint64_t otlp_read_rejected(struct slice answer)
{
    Otlp__Response *response = otlp__response__unpack(NULL, answer.length, (const uint8_t *)answer.data);
    int64_t rejected = response && response->partial_success ? response->partial_success->rejected_spans : 0;

    if (response)
        otlp__response__free_unpacked(response, NULL);
    return (uint64_t)MAX(rejected, 0);
}

const struct trace_format TRACE_FORMAT_OTLP = {.name = "otlp", .binary = true, .write = write_trace};
