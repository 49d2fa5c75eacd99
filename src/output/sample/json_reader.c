#include "output/sample/json_reader.h"

#include <arpa/inet.h>
#include <math.h>
#include <stdlib.h>

#include "base/timestamp.h"

static struct slice slice_of_json(const json_t *string)
{
    return json_is_string(string) ? (struct slice){json_string_value(string), json_string_length(string)} : SLICE("");
}

static struct slice member(const json_t *object, const char *key)
{
    return slice_of_json(json_object_get(object, key));
}

static bool read_message(const json_t *object, struct read_message *owned, struct error *error)
{
    const json_t *headers = json_object_get(object, "headers");
    struct sample_message *message = &owned->message;

    message->header_count = json_array_size(headers);
    message->headers = owned->headers = calloc(message->header_count + 1, sizeof *owned->headers);
    if (!owned->headers)
        return error_set(error, "out of memory");
    message->body = member(object, "body");
    message->text = !slice_equals(member(object, "encoding"), SLICE("base64"));
    message->truncated = json_is_true(json_object_get(object, "truncated"));
    if (!message->text && message->body.length) {
        const gnutls_datum_t base64 = {(unsigned char *)message->body.data, (unsigned)message->body.length};
        int fault = gnutls_base64_decode2(&base64, &owned->binary_body);
        if (fault)
            return error_set(error, "cannot read the stored sample's body: %s", gnutls_strerror(fault));
        message->body = (struct slice){(const char *)owned->binary_body.data, owned->binary_body.size};
    }
    message->size = message->body.length;
    for (size_t index = 0; index < message->header_count; index++) {
        const json_t *pair = json_array_get(headers, index);
        struct sample_header *header = &owned->headers[index];
        *header =
            (struct sample_header){slice_of_json(json_array_get(pair, 0)), slice_of_json(json_array_get(pair, 1))};
        if (message->body.length && slice_equals_folded(header->name, SLICE("content-length")))
            message->size = strtoull(header->value.data, NULL, 10);
    }
    return true;
}

static struct process read_process(const json_t *party)
{
    return (struct process){.pid = (uint32_t)json_integer_value(json_object_get(party, "pid"))};
}

/* A server with no known process is named `ip:port` or `[ip]:port`. */
static bool read_address(const json_t *party, struct address *address)
{
    const char *name = member(party, "name").data;
    const char *colon = strrchr(name, ':');
    bool bracketed = *name == '[';
    char text[ADDRESS_TEXT_SIZE];
    struct in6_addr ip;

    if (!colon || read_process(party).pid)
        return false;
    snprintf(text, sizeof text, "%.*s", (int)(colon - name) - 2 * bracketed, name + bracketed);
    if (inet_pton(bracketed ? AF_INET6 : AF_INET, text, &ip) != 1)
        return false;
    *address = (bracketed ? address_from_ipv6 : address_from_ipv4)(&ip, (uint16_t)strtoul(colon + 1, NULL, 10));
    return true;
}

/* The first release stored no service. */
static const char *read_service(const json_t *party)
{
    return member(party, json_is_string(json_object_get(party, "service")) ? "service" : "name").data;
}

/* The first release stored no port or path. Where nothing tells them, the formats show none for a Unix socket. */
static void read_place(const json_t *root, struct conversation *conversation)
{
    const json_t *port = json_object_get(root, "port");
    bool has_address = read_address(json_object_get(root, "target"), &conversation->server.address);

    conversation->path = json_string_value(json_object_get(root, "path"));
    conversation->transport = !conversation->path && (has_address || port) ? TRANSPORT_TCP : TRANSPORT_UNIX;
    if (port)
        conversation->server.address.port = (uint16_t)json_integer_value(port);
}

static struct call_site read_site(const json_t *root, const struct conversation *conversation)
{
    const json_t *source = json_object_get(root, "source");
    const json_t *target = json_object_get(root, "target");

    return (struct call_site){.conversation = conversation,
                              .edge_id = member(root, "edge").data,
                              .source_name = member(source, "name").data,
                              .target_name = member(target, "name").data,
                              .source_service = read_service(source),
                              .target_service = read_service(target),
                              .source_hostname = json_string_value(json_object_get(source, "hostname")),
                              .target_hostname = json_string_value(json_object_get(target, "hostname")),
                              .tls = json_is_true(json_object_get(root, "tls"))};
}

/* Adds the rest to a sample that has its time and messages. */
static void read_outcome(const json_t *root, struct read_sample *read)
{
    const json_t *status = json_object_get(root, "status");
    const json_t *error = json_object_get(root, "error");
    struct sample *sample = &read->sample;
    const char *reason = member(root, "reason").data;

    sample->rule = json_string_value(json_object_get(root, "rule"));
    sample->reason = json_is_null(json_object_get(root, "reason")) ? NULL : reason;
    sample->protocol = member(root, "protocol").data;
    sample->duration_ns = (uint64_t)llround(json_number_value(json_object_get(root, "duration_ms")) * MILLISECOND_NS);
    sample->answered = !json_is_null(status);
    sample->http_status = (int)json_integer_value(status);
    snprintf(read->digits, sizeof read->digits, "%d", sample->http_status);
    sample->status = sample->http_status ? slice_of(read->digits) : slice_of_json(status);
    /* Samples from early releases have no `error`. */
    sample->error = error ? json_is_true(error) : !strcmp(reason, "5xx") || sample->http_status >= 500;
    sample->aborted = json_is_true(json_object_get(root, "aborted"));
    sample->abandoned = json_is_true(json_object_get(root, "abandoned"));
    sample->refused_login = json_is_true(json_object_get(root, "refused_login"));
    sample->login_error = member(root, "login_error");
    sample->grpc_status = member(root, "grpc_status");
    sample->method = member(root, "method");
    sample->uri = member(root, "uri");
    sample->version = SLICE("");
    sample->endpoint = member(root, "endpoint");
    sample->trace_id = member(root, "trace_id");
}

bool sample_json_take(const json_t *object, struct read_sample *read, struct error *error)
{
    const json_t *request = json_object_get(object, "request");
    const json_t *response = json_object_get(object, "response");

    *read = (struct read_sample){
        .sample = {.site = &read->site,
                   .request = json_is_object(request) ? &read->request.message : NULL,
                   .response = json_is_object(response) ? &read->response.message : NULL},
        .site = read_site(object, &read->conversation),
        .conversation = {.client.process = &read->client, .server.process = &read->server},
        .client = read_process(json_object_get(object, "source")),
        .server = read_process(json_object_get(object, "target")),
    };
    read_place(object, &read->conversation);
    read_outcome(object, read);
    return (timestamp_parse(member(object, "time").data, &read->sample.start_ns) ||
            error_set(error, "cannot read the stored sample: it has no valid 'time'")) &&
           read_message(request, &read->request, error) && read_message(response, &read->response, error);
}

void sample_json_release(struct read_sample *read)
{
    free(read->request.headers);
    gnutls_free(read->request.binary_body.data);
    free(read->response.headers);
    gnutls_free(read->response.binary_body.data);
}

bool sample_json_read(struct slice json, void (*on_sample)(void *listener, const struct sample *sample), void *listener,
                      struct error *error)
{
    struct read_sample read;
    json_error_t fault;
    json_t *root = json_loadb(json.data, json.length, JSON_ALLOW_NUL, &fault);

    if (!root)
        return error_set(error, "cannot read the stored sample: %s", fault.text);
    bool valid = sample_json_take(root, &read, error);
    read.sample.reason = read.sample.reason ? read.sample.reason : "";
    if (valid)
        on_sample(listener, &read.sample);
    sample_json_release(&read);
    json_decref(root);
    return valid;
}
