#include "output/sample/json.h"

#include <gnutls/gnutls.h>

#include "base/units.h"
#include "talkmap/time.h"

#define SAMPLE_SCHEMA 1

void sample_json_write_body(struct json_writer *writer, const char *key, const struct sample_message *message)
{
    const gnutls_datum_t bytes = {(unsigned char *)message->body.data, (unsigned)message->body.length};
    gnutls_datum_t base64 = {0};

    if (message->text || !bytes.size)
        json_write_slice(writer, key, message->body);
    else if (gnutls_base64_encode2(&bytes, &base64))
        json_write_null(writer, key);
    else
        json_write_slice(writer, key, (struct slice){(const char *)base64.data, base64.size});
    gnutls_free(base64.data);
}

static void write_optional(struct json_writer *writer, const char *key, struct slice text)
{
    if (text.length)
        json_write_slice(writer, key, text);
    else
        json_write_null(writer, key);
}

static void write_if_true(struct json_writer *writer, const char *key, bool value)
{
    if (value)
        json_write_boolean(writer, key, true);
}

static void write_party(struct json_writer *writer, const char *key, const char *name, const char *service,
                        const char *hostname, const struct party *party)
{
    json_write_open(writer, key, '{');
    json_write_string(writer, "name", name);
    json_write_string(writer, "service", service);
    if (hostname)
        json_write_string(writer, "hostname", hostname);
    if (party->process && party->process->pid)
        json_write_count(writer, "pid", party->process->pid);
    else
        json_write_null(writer, "pid");
    json_write_close(writer, '}');
}

void sample_json_write_context(struct json_writer *writer, const struct sample *sample)
{
    const struct call_site *site = sample->site;

    json_write_string(writer, "rule", sample->rule);
    json_write_string(writer, "reason", sample->reason);
    json_write_string(writer, "edge", site->edge_id);
    write_party(writer, "source", site->source_name, site->source_service, site->source_hostname,
                &site->conversation->client);
    write_party(writer, "target", site->target_name, site->target_service, site->target_hostname,
                &site->conversation->server);
    if (site->conversation->transport != TRANSPORT_UNIX)
        json_write_count(writer, "port", site->conversation->server.address.port);
    else if (site->conversation->path)
        json_write_string(writer, "path", site->conversation->path);
    json_write_string(writer, "protocol", sample->protocol);
    json_write_boolean(writer, "tls", site->tls);
    json_write_slice(writer, "endpoint", sample->endpoint);
    json_write_boolean(writer, "error", sample->error);
    write_if_true(writer, "aborted", sample->aborted);
    write_if_true(writer, "abandoned", sample->abandoned);
    write_if_true(writer, "refused_login", sample->refused_login);
    if (sample->login_error.length)
        json_write_slice(writer, "login_error", sample->login_error);
    if (sample->grpc_status.length)
        json_write_slice(writer, "grpc_status", sample->grpc_status);
    write_optional(writer, "trace_id", sample->trace_id);
}

static void write_message(struct json_writer *writer, const char *key, const struct sample_message *message)
{
    if (!message) {
        json_write_null(writer, key);
        return;
    }
    json_write_open(writer, key, '{');
    json_write_open(writer, "headers", '[');
    for (size_t index = 0; index < message->header_count; index++) {
        json_write_open(writer, NULL, '[');
        json_write_slice(writer, NULL, message->headers[index].name);
        json_write_slice(writer, NULL, message->headers[index].value);
        json_write_close(writer, ']');
    }
    json_write_close(writer, ']');
    sample_json_write_body(writer, "body", message);
    json_write_string(writer, "encoding", message->text ? "utf-8" : "base64");
    json_write_boolean(writer, "truncated", message->truncated);
    json_write_close(writer, '}');
}

void sample_json_write_status(struct json_writer *writer, const struct sample *sample)
{
    if (sample->answered && sample->http_status)
        json_write_count(writer, "status", (uint64_t)sample->http_status);
    else
        write_optional(writer, "status", sample->status);
}

void sample_json_write_members(struct json_writer *writer, const struct sample *sample)
{
    char time[UNITS_TEXT_SIZE];

    json_write_string(writer, "time", units_format_time(sample->start_ns, time));
    sample_json_write_context(writer, sample);
    json_write_slice(writer, "method", sample->method);
    write_optional(writer, "uri", sample->uri);
    sample_json_write_status(writer, sample);
    json_write_real(writer, "duration_ms", (double)sample->duration_ns / MILLISECOND_NS);
    write_message(writer, "request", sample->request);
    write_message(writer, "response", sample->response);
}

void sample_json_write(struct json_writer *writer, const char *key, const struct sample *sample)
{
    json_write_open(writer, key, '{');
    json_write_count(writer, "schema", SAMPLE_SCHEMA);
    sample_json_write_members(writer, sample);
    json_write_close(writer, '}');
}

static void write_line(FILE *stream, const struct sample *sample, uint64_t index)
{
    (void)index;
    sample_json_write(&(struct json_writer){.stream = stream}, NULL, sample);
    fputc('\n', stream);
}

const struct sample_format SAMPLE_FORMAT_JSONL = {.name = "jsonl", .write = write_line};
