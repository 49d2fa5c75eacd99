#include "server/routes/stored_har.h"

#include <arpa/inet.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/base64.h"
#include "output/sample/har.h"

/* A message that borrows from the JSON tree, and owns the rest. */
struct revived_message {
    struct sample_message message;
    struct sample_header *headers;
    char *bytes;
};

static struct slice slice_of_json(const json_t *string)
{
    return json_is_string(string) ? (struct slice){json_string_value(string), json_string_length(string)} : SLICE("");
}

static struct slice member(const json_t *object, const char *key)
{
    return slice_of_json(json_object_get(object, key));
}

static bool revive_message(const json_t *object, struct revived_message *revived)
{
    const json_t *headers = json_object_get(object, "headers");
    struct sample_message *message = &revived->message;

    message->header_count = json_array_size(headers);
    message->headers = revived->headers = calloc(message->header_count + 1, sizeof *revived->headers);
    message->body = member(object, "body");
    message->text = !slice_equals(member(object, "encoding"), SLICE("base64"));
    message->truncated = json_is_true(json_object_get(object, "truncated"));
    revived->bytes = malloc(message->text ? 1 : message->body.length + 1);
    if (!revived->headers || !revived->bytes)
        return false;
    if (!message->text)
        message->body = base64_decode(message->body, revived->bytes, message->body.length);
    message->size = message->body.length;
    for (size_t index = 0; index < message->header_count; index++) {
        const json_t *pair = json_array_get(headers, index);
        struct sample_header *header = &revived->headers[index];
        *header =
            (struct sample_header){slice_of_json(json_array_get(pair, 0)), slice_of_json(json_array_get(pair, 1))};
        if (message->body.length && slice_equals_folded(header->name, SLICE("content-length")))
            message->size = strtoull(header->value.data, NULL, 10);
    }
    return true;
}

static struct process revive_process(const json_t *party)
{
    return (struct process){.pid = (uint32_t)json_integer_value(json_object_get(party, "pid"))};
}

/* A sample keeps a callee's address only as the name of its node: `ip:port` or `[ip]:port`. */
static bool revive_address(const json_t *party, struct address *address)
{
    const char *name = member(party, "name").data;
    const char *colon = strrchr(name, ':');
    bool bracketed = *name == '[';
    char text[ADDRESS_TEXT_SIZE];
    struct in6_addr ip;

    if (!colon || revive_process(party).pid)
        return false;
    snprintf(text, sizeof text, "%.*s", (int)(colon - name) - 2 * bracketed, name + bracketed);
    if (inet_pton(bracketed ? AF_INET6 : AF_INET, text, &ip) != 1)
        return false;
    *address = (bracketed ? address_from_ipv6 : address_from_ipv4)(&ip, (uint16_t)strtoul(colon + 1, NULL, 10));
    return true;
}

static void write_archive(FILE *stream, const struct stored_sample *stored, const json_t *root,
                          const struct sample_message *request, const struct sample_message *response)
{
    const json_t *source = json_object_get(root, "source");
    const json_t *target = json_object_get(root, "target");
    const json_t *status = json_object_get(root, "status");
    struct process client = revive_process(source);
    struct process server = revive_process(target);
    /* Only of a Unix conversation does the format show no address. */
    struct conversation conversation = {
        .transport = TRANSPORT_UNIX, .client.process = &client, .server.process = &server};
    struct call_site site = {.conversation = &conversation,
                             .edge_id = stored->edge_id,
                             .source_name = member(source, "name").data,
                             .target_name = member(target, "name").data,
                             .source_hostname = json_string_value(json_object_get(source, "hostname")),
                             .target_hostname = json_string_value(json_object_get(target, "hostname")),
                             .tls = json_is_true(json_object_get(root, "tls"))};
    struct sample sample = {
        .site = &site,
        .rule = json_string_value(json_object_get(root, "rule")),
        .reason = stored->reason,
        .protocol = member(root, "protocol").data,
        .start_ns = stored->time_ns,
        .duration_ns = (uint64_t)llround(json_number_value(json_object_get(root, "duration_ms")) * MILLISECOND_NS),
        .answered = !json_is_null(status),
        .error = json_is_true(json_object_get(root, "error")) || !strcmp(stored->reason, "5xx") ||
                 json_integer_value(status) >= 500,
        .grpc_status = member(root, "grpc_status"),
        .http_status = (int)json_integer_value(status),
        .status = slice_of_json(status),
        .method = member(root, "method"),
        .uri = member(root, "uri"),
        .version = SLICE(""),
        .endpoint = member(root, "endpoint"),
        .trace_id = member(root, "trace_id"),
        .request = json_is_object(json_object_get(root, "request")) ? request : NULL,
        .response = json_is_object(json_object_get(root, "response")) ? response : NULL,
    };

    if (revive_address(target, &conversation.server.address))
        conversation.transport = TRANSPORT_TCP;
    SAMPLE_FORMAT_HAR.begin(stream);
    SAMPLE_FORMAT_HAR.write(stream, &sample, 0);
    SAMPLE_FORMAT_HAR.end(stream);
}

bool stored_har_write(FILE *stream, const struct stored_sample *stored, struct error *error)
{
    struct revived_message request = {0};
    struct revived_message response = {0};
    json_error_t fault;
    json_t *root = json_loadb(stored->json.data, stored->json.length, JSON_ALLOW_NUL, &fault);

    if (!root)
        return error_set(error, "cannot read the stored sample: %s", fault.text);
    bool revived = revive_message(json_object_get(root, "request"), &request) &&
                   revive_message(json_object_get(root, "response"), &response);
    if (revived)
        write_archive(stream, stored, root, &request.message, &response.message);
    free(request.headers);
    free(request.bytes);
    free(response.headers);
    free(response.bytes);
    json_decref(root);
    return revived || error_set(error, "out of memory");
}
