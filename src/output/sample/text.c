#include "output/sample/text.h"

#include <inttypes.h>

#include "base/ascii.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/units.h"
#include "output/grpc_names.h"

#define DUMP_WIDTH ((size_t)16)
#define DUMP_BYTES (4 * DUMP_WIDTH)
#define PAGE_DUMP_BYTES (16 * DUMP_WIDTH)

static void write_after(FILE *stream, const char *lead, struct slice text)
{
    fputs(lead, stream);
    text_write_printable(stream, text);
}

static void write_party(FILE *stream, const char *lead, const char *name, const char *service, const char *hostname,
                        const struct party *party)
{
    const char *label = hostname && !strcmp(service, name) ? hostname : service;
    bool has_pid = party->process && party->process->pid;

    write_after(stream, lead, slice_of(label));
    if (!has_pid && strcmp(label, name) != 0) {
        write_after(stream, " (", slice_of(name));
        fputc(')', stream);
    }
    if (has_pid)
        fprintf(stream, "[%" PRIu32 "]", party->process->pid);
}

/* Leaves out what the name of a callee with no process has said. */
static void write_place(FILE *stream, const struct call_site *site)
{
    const struct conversation *conversation = site->conversation;
    const char *colon = strrchr(site->target_name, ':');
    char port[sizeof ":65535"];

    snprintf(port, sizeof port, ":%u", conversation->server.address.port);
    if (conversation->transport != TRANSPORT_UNIX)
        fputs(colon && !strcmp(colon, port) ? "" : port, stream);
    else if (conversation->path && *conversation->path && strcmp(conversation->path, site->target_name) != 0)
        write_after(stream, " ", slice_of(conversation->path));
}

static void write_ends(FILE *stream, const char *lead, const struct call_site *site)
{
    write_party(stream, lead, site->source_name, site->source_service, site->source_hostname,
                &site->conversation->client);
    write_party(stream, " -> ", site->target_name, site->target_service, site->target_hostname,
                &site->conversation->server);
    write_place(stream, site);
}

static void write_parties(FILE *stream, const struct sample *sample)
{
    char text[UNITS_TEXT_SIZE];

    fputs(units_format_time(sample->start_ns, text), stream);
    write_ends(stream, "  ", sample->site);
}

/* Says `error` where the status doesn't: a failed gRPC call has HTTP 200, and a database's codes are little known. */
static void write_status(FILE *stream, const struct sample *sample)
{
    const char *failure = sample_describe_failure(sample);
    bool says_error = sample->error && !failure;

    if (!sample->answered) {
        fputs("  -", stream);
    } else if (slice_equals(sample->grpc_status.length ? sample->grpc_status : sample->status, SLICE("unknown"))) {
        fputs(says_error ? "  error, status not seen" : "  status not seen", stream);
    } else if (sample->grpc_status.length) {
        write_after(stream, "  gRPC ", grpc_name_status(sample->grpc_status));
        if (sample->http_status && sample->http_status != 200)
            fprintf(stream, ", HTTP %d", sample->http_status);
    } else {
        write_after(stream, says_error && sample->http_status < 500 ? "  error " : "  ", sample->status);
    }
    if (failure)
        fprintf(stream, ", %s", failure);
}

static void write_outcome(FILE *stream, const struct sample *sample)
{
    char text[UNITS_TEXT_SIZE];

    write_after(stream, "  ", sample->uri.length ? sample->method : slice_of(sample->protocol));
    write_after(stream, " ", sample->uri.length ? sample->uri : sample->endpoint);
    write_status(stream, sample);
    write_after(stream, "  ", slice_of(units_format_duration(sample->duration_ns, text)));
}

/* The server's message is also its response, but a rule may leave that out. */
static void write_login_error(FILE *stream, const struct sample *sample)
{
    if (!sample->login_error.length || (sample->response && sample->response->body.length))
        return;
    write_after(stream, "  ", sample->login_error);
    fputc('\n', stream);
}

static void write_heading(FILE *stream, const struct sample *sample)
{
    write_parties(stream, sample);
    write_outcome(stream, sample);
    /* `5xx` is the reason for any protocol's error. */
    write_after(stream, "  (",
                slice_of(!strcmp(sample->reason, "5xx") && sample->http_status < 500 ? "error" : sample->reason));
    if (sample->rule)
        write_after(stream, ", rule ", slice_of(sample->rule));
    fputs(")\n", stream);
    write_login_error(stream, sample);
    if (sample->trace_id.length) {
        write_after(stream, "  trace ", sample->trace_id);
        fputc('\n', stream);
    }
}

/* A tab becomes spaces and CRLF ends a line, since showing them would clutter most bodies. */
static void write_text(FILE *stream, struct slice body)
{
    while (body.length) {
        size_t end = ascii_find(body, 0, "\n");
        struct slice line = slice_head(body, end - (end && end < body.length && body.data[end - 1] == '\r'));

        fputs(line.length ? "    | " : "    |", stream);
        for (size_t at = 0, tab = 0; at <= line.length; at = tab + 1) {
            tab = ascii_find(line, at, "\t");
            write_after(stream, at ? "    " : "", ascii_between(line, at, tab));
        }
        fputc('\n', stream);
        body = slice_skip(body, end + 1);
    }
}

static void write_dump(FILE *stream, struct slice bytes)
{
    for (; bytes.length; bytes = slice_skip(bytes, DUMP_WIDTH)) {
        size_t count = MIN(bytes.length, DUMP_WIDTH);

        fputs("    |", stream);
        for (size_t at = 0; at < count; at++)
            fprintf(stream, " %02x", (unsigned char)bytes.data[at]);
        fprintf(stream, "%*s", (int)(3 * (DUMP_WIDTH - count) + 2), "");
        for (size_t at = 0; at < count; at++)
            fputc(bytes.data[at] >= ' ' && bytes.data[at] <= '~' ? bytes.data[at] : '.', stream);
        fputc('\n', stream);
    }
}

static void write_headers(FILE *stream, const struct sample_message *message)
{
    for (size_t index = 0; index < message->header_count; index++) {
        write_after(stream, "    ", message->headers[index].name);
        write_after(stream, ": ", message->headers[index].value);
        fputc('\n', stream);
    }
}

static void write_body(FILE *stream, const struct sample_message *message, size_t dump_bytes, const char *hint)
{
    char size[UNITS_TEXT_SIZE];

    if (message->text) {
        write_text(stream, message->body);
    } else {
        write_dump(stream, slice_head(message->body, dump_bytes));
        fprintf(stream, "    [binary, %s%s]\n", units_format_size(message->body.length, size),
                message->body.length > dump_bytes ? hint : "");
    }
    if (message->truncated)
        fprintf(stream, "    [truncated; the body as sent had %s]\n", units_format_size(message->size, size));
}

static void write_message(FILE *stream, const char *title, const struct sample_message *message)
{
    if (!message || (!message->header_count && !message->body.length && !message->truncated))
        return;
    fprintf(stream, "  %s\n", title);
    write_headers(stream, message);
    write_body(stream, message, DUMP_BYTES, ": --format jsonl gives the bytes not shown");
}

static void write_page_body(FILE *stream, const char *title, const struct sample_message *message, const char *absent)
{
    fprintf(stream, "%s body\n", title);
    if (message && (message->body.length || message->truncated))
        write_body(stream, message, PAGE_DUMP_BYTES, ": only the start is shown");
    else
        fprintf(stream, "    [%s]\n", message ? "empty" : absent);
}

static void write_page_headers(FILE *stream, const char *title, const struct sample_message *message)
{
    if (!message || !message->header_count)
        return;
    fprintf(stream, "%s headers\n", title);
    write_headers(stream, message);
}

void sample_text_write_page(FILE *stream, const struct sample *sample)
{
    fputs("  ", stream);
    write_parties(stream, sample);
    fputc('\n', stream);
    write_outcome(stream, sample);
    if (sample->trace_id.length)
        write_after(stream, "\n  trace ", sample->trace_id);
    fputc('\n', stream);
    write_login_error(stream, sample);
    write_page_body(stream, "Response", sample->response, sample->answered ? "not kept" : "no response");
    write_page_body(stream, "Request", sample->request, "not kept");
    write_page_headers(stream, "Response", sample->response);
    write_page_headers(stream, "Request", sample->request);
}

void sample_text_write_cause(FILE *stream, const char *lead, const struct sample *sample)
{
    const struct sample_message *response = sample->response;

    write_ends(stream, lead, sample->site);
    fputs("\n ", stream);
    write_outcome(stream, sample);
    fputc('\n', stream);
    write_login_error(stream, sample);
    if (response && (response->body.length || response->truncated))
        write_body(stream, response, DUMP_BYTES, ": --format jsonl gives the bytes not shown");
    else
        fprintf(stream, "    [%s]\n",
                !sample->answered ? "no response"
                : response        ? "no body"
                                  : "no rule kept its response");
}

static void write_sample(FILE *stream, const struct sample *sample, uint64_t index)
{
    if (index)
        fputc('\n', stream);
    write_heading(stream, sample);
    write_message(stream, "request", sample->request);
    write_message(stream, "response", sample->response);
    if (!sample->answered)
        fputs("  no response\n", stream);
}

const struct sample_format SAMPLE_FORMAT_TEXT = {.name = "text", .write = write_sample};
