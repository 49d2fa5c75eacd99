#include "cli/filter.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/macros.h"
#include "output/grpc_names.h"
#include "proto/protocols.h"

/* A line that is too long for a pattern is searched in pieces, which share this much. */
#define GREP_OVERLAP 1024

static bool add_value(struct filter_values *values, struct slice value, struct error *error)
{
    if (!value.length)
        return error_set(error, "a value in the list is empty");
    if (values->count == FILTER_MAX_VALUES)
        return error_set(error, "at most %d values can be given", FILTER_MAX_VALUES);
    values->values[values->count++] = value;
    return true;
}

/* A name may hold a comma. */
static bool take_service(void *target, const char *text, struct error *error)
{
    return add_value(target, slice_of(text), error);
}

static bool take_list(void *target, const char *text, struct error *error)
{
    do {
        size_t length = strcspn(text, ",");
        if (!add_value(target, (struct slice){text, length}, error))
            return false;
        text += length;
    } while (*text++);
    return true;
}

/* `http` stands for both versions. */
static bool is_protocol(struct slice wanted, const char *protocol)
{
    return slice_equals_folded(slice_of(protocol), wanted) ||
           slice_equals_folded((struct slice){protocol, strcspn(protocol, ASCII_DIGITS)}, wanted);
}

static bool check_protocol(struct slice wanted, struct error *error)
{
    error_set(error, "not one of http");
    for (const struct protocol *const *protocol = PROTOCOLS; *protocol; protocol++) {
        const char *variant = (*protocol)->variant;
        if (is_protocol(wanted, (*protocol)->name) || (variant && is_protocol(wanted, variant)))
            return true;
        error_set(error, "%s, %s%s%s", error->text, (*protocol)->name, variant ? ", " : "", variant ? variant : "");
    }
    return false;
}

static bool take_protocols(void *target, const char *text, struct error *error)
{
    const struct filter_values *protocols = target;
    bool valid = take_list(target, text, error);

    for (size_t index = 0; valid && index < protocols->count; index++)
        valid = check_protocol(protocols->values[index], error);
    return valid;
}

static bool take_count(void *target, const char *text, struct error *error)
{
    return flag_parse_number(text, UINT32_MAX, target, error);
}

const struct flag SERVICE_FILTER_FLAGS[] = {
    {.name = "--service",
     .value = "NAME",
     .take = take_service,
     .offset = offsetof(struct filter_settings, services),
     .help = "Only what has this service or name at either end (repeatable)"},
    {0},
};

const struct flag CALL_FILTER_FLAGS[] = {
    {.name = "--status",
     .value = "CODE",
     .take = take_list,
     .offset = offsetof(struct filter_settings, statuses),
     .help = "Only these statuses, such as 503, 5xx or NXDOMAIN,SERVFAIL"},
    {.name = "--method",
     .value = "NAME",
     .take = take_list,
     .offset = offsetof(struct filter_settings, methods),
     .help = "Only these methods or commands, such as POST,PUT"},
    {.name = "--protocol",
     .value = "NAME",
     .take = take_protocols,
     .offset = offsetof(struct filter_settings, protocols),
     .help = "Only these protocols, such as http or redis,mysql"},
    {.name = "--grep",
     .value = "REGEX",
     .take = flag_take_text,
     .offset = offsetof(struct filter_settings, grep),
     .once = true,
     .help = "Only if the URI, a header or a body matches, after redaction"},
    {.name = "--count",
     .value = "COUNT",
     .take = take_count,
     .offset = offsetof(struct filter_settings, count),
     .help = "Stop after printing this many"},
    {0},
};

bool filter_init(struct filter *filter, const struct filter_settings *settings, struct counters *counters,
                 struct error *error)
{
    *filter = (struct filter){.settings = settings, .counters = counters};
    if (!settings->grep)
        return true;
    filter->pattern = pattern_compile(settings->grep, error);
    if (!filter->pattern)
        return error_set(error, "--grep: %s", error->text);
    filter->matcher = matcher_create();
    return filter->matcher || error_set(error, "out of memory");
}

void filter_release(struct filter *filter)
{
    pattern_destroy(filter->pattern);
    matcher_destroy(filter->matcher);
}

bool filter_is_set(const struct filter_settings *settings)
{
    return settings->services.count || settings->statuses.count || settings->methods.count ||
           settings->protocols.count || settings->grep;
}

static bool is_named(struct slice wanted, const char *name, const char *service)
{
    return slice_equals(wanted, slice_of(name)) || (service && slice_equals(wanted, slice_of(service)));
}

static bool has_service(struct slice wanted, const struct sample *sample)
{
    const struct call_site *site = sample->site;

    return is_named(wanted, site->source_name, site->source_service) ||
           is_named(wanted, site->target_name, site->target_service);
}

static bool has_status(struct slice wanted, const struct sample *sample)
{
    if (slice_equals_folded(slice_skip(wanted, 1), SLICE("xx")) && ascii_is_digit(wanted.data[0]))
        return sample->http_status && sample->http_status / 100 == wanted.data[0] - '0';
    return slice_equals_folded(sample->status, wanted) ||
           (sample->grpc_status.length && (slice_equals_folded(sample->grpc_status, wanted) ||
                                           slice_equals_folded(grpc_name_status(sample->grpc_status), wanted)));
}

static bool has_method(struct slice wanted, const struct sample *sample)
{
    return slice_equals_folded(sample->method, wanted);
}

static bool has_protocol(struct slice wanted, const struct sample *sample)
{
    return is_protocol(wanted, sample->protocol);
}

static bool has_any(const struct filter_values *values, bool (*has)(struct slice wanted, const struct sample *sample),
                    const struct sample *sample)
{
    for (size_t index = 0; index < values->count; index++) {
        if (has(values->values[index], sample))
            return true;
    }
    return !values->count;
}

static bool has_fields(const struct filter_settings *settings, const struct sample *sample)
{
    return has_any(&settings->services, has_service, sample) && has_any(&settings->statuses, has_status, sample) &&
           has_any(&settings->methods, has_method, sample) && has_any(&settings->protocols, has_protocol, sample);
}

bool filter_may_take(const struct filter_settings *settings, const struct call_site *site, const struct call *call)
{
    return has_fields(settings, &(struct sample){.site = site,
                                                 .protocol = call->protocol,
                                                 .http_status = call->http_status,
                                                 .status = call->status,
                                                 .grpc_status = call->grpc_status,
                                                 .method = call->method});
}

static bool grep_line(struct filter *filter, struct slice line, uint64_t now_ns)
{
    for (;; line = slice_skip(line, PATTERN_MAX_SUBJECT - GREP_OVERLAP)) {
        if (matcher_test(filter->matcher, filter->pattern, slice_head(line, PATTERN_MAX_SUBJECT), now_ns,
                         filter->counters))
            return true;
        if (line.length <= PATTERN_MAX_SUBJECT)
            return false;
    }
}

static bool grep_text(struct filter *filter, struct slice text, uint64_t now_ns)
{
    while (text.length) {
        size_t end = ascii_find(text, 0, "\r\n");
        if (end && grep_line(filter, slice_head(text, end), now_ns))
            return true;
        text = slice_skip(text, end + 1);
    }
    return false;
}

static bool grep_header(struct filter *filter, const struct sample_header *header, uint64_t now_ns)
{
    char line[PATTERN_MAX_SUBJECT];
    size_t length = (size_t)snprintf(line, sizeof line, "%.*s: %.*s", (int)header->name.length, header->name.data,
                                     (int)header->value.length, header->value.data);

    return grep_line(filter, slice_of(line), now_ns) ||
           (length >= sizeof line && grep_line(filter, header->value, now_ns));
}

/* A binary body is not redacted text. */
static bool grep_message(struct filter *filter, const struct sample_message *message, uint64_t now_ns)
{
    for (size_t index = 0; message && index < message->header_count; index++) {
        if (grep_header(filter, &message->headers[index], now_ns))
            return true;
    }
    return message && message->text && grep_text(filter, message->body, now_ns);
}

bool filter_takes(struct filter *filter, const struct sample *sample)
{
    uint64_t now_ns = sample->start_ns + sample->duration_ns;

    if (!has_fields(filter->settings, sample))
        return false;
    return !filter->pattern || grep_text(filter, sample->uri, now_ns) || grep_text(filter, sample->endpoint, now_ns) ||
           grep_text(filter, sample->login_error, now_ns) || grep_text(filter, sample->trace_id, now_ns) ||
           grep_message(filter, sample->response, now_ns) || grep_message(filter, sample->request, now_ns);
}

static bool has_end(const struct filter_values *services, const struct snapshot_edge *edge)
{
    for (const struct slice *wanted = services->values; wanted < services->values + services->count; wanted++) {
        if (is_named(*wanted, edge->source->name, edge->source->service) ||
            is_named(*wanted, edge->target->name, edge->target->service))
            return true;
    }
    return false;
}

bool filter_narrow_snapshot(const struct filter_values *services, struct snapshot *snapshot)
{
    struct snapshot_node *nodes = snapshot->nodes;
    size_t edge_count = 0;
    size_t node_count = 0;

    if (!services->count)
        return true;
    size_t *places = calloc(snapshot->node_count + 1, sizeof *places); /* where each node goes, plus 1 */
    if (!places)
        return false;
    for (const struct snapshot_edge *edge = snapshot->edges; edge < snapshot->edges + snapshot->edge_count; edge++) {
        if (!has_end(services, edge))
            continue;
        places[edge->source - nodes] = places[edge->target - nodes] = 1;
        snapshot->edges[edge_count++] = *edge;
    }
    for (size_t index = 0; index < snapshot->node_count; index++) {
        if (!places[index])
            continue;
        nodes[node_count++] = nodes[index];
        places[index] = node_count;
    }
    for (struct snapshot_edge *edge = snapshot->edges; edge < snapshot->edges + edge_count; edge++) {
        edge->source = &nodes[places[edge->source - nodes] - 1];
        edge->target = &nodes[places[edge->target - nodes] - 1];
    }
    snapshot->edge_count = edge_count;
    snapshot->node_count = node_count;
    free(places);
    return true;
}
