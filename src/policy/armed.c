#include "policy/armed.h"

#include <stdlib.h>

#include "base/units.h"
#include "config/config.h"

#define LARGEST_NUMBER (INT64_C(1) << 53)

void armed_destroy(struct armed *armed)
{
    policy_release(armed->policy);
    free(armed->silences);
    free(armed->readings);
}

static struct silence *find_silence(const struct armed *armed, enum policy_target_type type, const char *service)
{
    for (size_t index = 0; index < armed->silence_count; index++) {
        if (armed->silences[index].type == type && !strcmp(armed->silences[index].service, service))
            return &armed->silences[index];
    }
    return NULL;
}

uint64_t armed_silent_until(const struct armed *armed, enum policy_target_type type, const char *service)
{
    const struct silence *silence = find_silence(armed, type, service);

    return silence ? silence->start_ns + armed->policy->silence_ns : 0;
}

bool armed_reserve_silence(struct armed *armed, uint64_t now_ns, struct error *error)
{
    size_t kept = 0;

    for (size_t index = 0; index < armed->silence_count; index++) {
        if (armed->silences[index].start_ns + armed->policy->silence_ns > now_ns)
            armed->silences[kept++] = armed->silences[index];
    }
    armed->silence_count = kept;
    if (kept == POLICIES_MAX_SILENCES)
        return error_set(error, "%d of this policy's tasks are still within their silence", POLICIES_MAX_SILENCES);
    struct silence *silences = reallocarray(armed->silences, kept + 1, sizeof *silences);
    if (!silences)
        return error_set(error, "out of memory");
    armed->silences = silences;
    return true;
}

static void add_silence(struct armed *armed, enum policy_target_type type, const char *service, uint64_t start_ns)
{
    struct silence *silence = find_silence(armed, type, service);

    if (!silence)
        silence = &armed->silences[armed->silence_count++];
    *silence = (struct silence){.type = type, .start_ns = start_ns};
    memcpy(silence->service, service, strnlen(service, NAME_SIZE - 1));
}

void armed_note_start(struct armed *armed, enum policy_target_type type, const char *service, uint64_t start_ns)
{
    add_silence(armed, type, service, start_ns);
    armed->history[type].fired++;
    armed->history[type].last_fired_ns = start_ns;
    *armed->history[type].skip_reason = '\0';
}

static void write_time(struct json_writer *writer, const char *key, uint64_t time_ns)
{
    char text[UNITS_TEXT_SIZE];

    json_write_string(writer, key, time_ns ? units_format_time(time_ns, text) : NULL);
}

static void write_target(const struct armed *armed, enum policy_target_type type, uint64_t now_ns,
                         struct json_writer *writer)
{
    const struct target_history *history = &armed->history[type];
    uint64_t until_ns = 0;

    for (size_t index = 0; index < armed->silence_count; index++) {
        if (armed->silences[index].type == type)
            until_ns = MAX(until_ns, armed->silences[index].start_ns + armed->policy->silence_ns);
    }
    json_write_open(writer, NULL, '{');
    json_write_string(writer, "type", policy_target_name(type));
    json_write_count(writer, "fired", history->fired);
    write_time(writer, "last_fired", history->last_fired_ns);
    write_time(writer, "silenced_until", until_ns > now_ns ? until_ns : 0);
    json_write_count(writer, "skipped", history->skipped);
    json_write_string(writer, "skip_reason", *history->skip_reason ? history->skip_reason : NULL);
    json_write_close(writer, '}');
}

/* NULL if it is applied. A service on another machine has no process here, but its requests are still measured. */
static const char *why_not_applied(const struct armed *armed, const struct armed_view *view)
{
    if (!view->live)
        return "a capture file is served, so nothing is measured";
    if (!armed->policy->target_count)
        return "it has no targets";
    if (view->count)
        return NULL;
    if (policy_is_for_any(armed->policy))
        return "no process in scope is on the map";
    if (armed->request_second && time_between(armed->request_second * SECOND_NS, view->now_ns) < ROSTER_ON_MAP_NS)
        return NULL;
    return "no process of this name is running in scope";
}

void armed_write(const struct armed *armed, const struct armed_view *view, struct json_writer *writer)
{
    const char *reason = why_not_applied(armed, view);
    uint64_t fired = 0;

    json_write_open(writer, NULL, '{');
    policy_write_members(armed->policy, writer);
    json_write_string(writer, "source", armed->source == POLICY_FROM_FILE ? "file" : "api");
    json_write_boolean(writer, "applied", !reason);
    json_write_string(writer, "reason", reason);
    json_write_open(writer, "processes", '[');
    for (size_t index = 0; index < view->count; index++) {
        json_write_open(writer, NULL, '{');
        json_write_count(writer, "pid", view->processes[index].pid);
        json_write_string(writer, "name", view->processes[index].name);
        json_write_close(writer, '}');
    }
    json_write_close(writer, ']');
    for (size_t type = 0; type < POLICY_TARGET_TYPES; type++)
        fired += armed->history[type].fired;
    json_write_count(writer, "fired", fired);
    json_write_open(writer, "targets", '[');
    for (size_t index = 0; index < armed->policy->target_count; index++)
        write_target(armed, armed->policy->targets[index].type, view->now_ns, writer);
    json_write_close(writer, ']');
    json_write_close(writer, '}');
}

/* A process's name may be any bytes, which JSON can't hold. */
static void write_hex(struct json_writer *writer, const char *key, const char name[NAME_SIZE])
{
    char hex[2 * NAME_SIZE] = "";

    for (size_t index = 0; name[index]; index++)
        snprintf(&hex[2 * index], sizeof "ff", "%02x", (unsigned char)name[index]);
    json_write_string(writer, key, hex);
}

static void write_record(const struct armed *armed, struct json_writer *writer)
{
    json_write_open(writer, NULL, '{');
    json_write_open(writer, "saved", '{');
    policy_write_members(armed->policy, writer);
    json_write_close(writer, '}');
    json_write_boolean(writer, "from_file", armed->source == POLICY_FROM_FILE);
    for (enum policy_target_type type = 0; type < POLICY_TARGET_TYPES; type++) {
        json_write_open(writer, policy_target_name(type), '{');
        json_write_count(writer, "fired", armed->history[type].fired);
        json_write_count(writer, "skipped", armed->history[type].skipped);
        json_write_count(writer, "last_fired_us", armed->history[type].last_fired_ns / MICROSECOND_NS);
        json_write_open(writer, "silences", '[');
        for (size_t index = 0; index < armed->silence_count; index++) {
            if (armed->silences[index].type != type)
                continue;
            json_write_open(writer, NULL, '{');
            write_hex(writer, "service_hex", armed->silences[index].service);
            json_write_count(writer, "start_us", armed->silences[index].start_ns / MICROSECOND_NS);
            json_write_close(writer, '}');
        }
        json_write_close(writer, ']');
        json_write_close(writer, '}');
    }
    json_write_close(writer, '}');
}

char *armed_to_record(const struct armed *armed)
{
    char *text = NULL;
    size_t length = 0;
    struct json_writer writer = {.stream = open_memstream(&text, &length)};

    if (!writer.stream)
        return NULL;
    write_record(armed, &writer);
    if (!fclose(writer.stream))
        return text;
    free(text);
    return NULL;
}

static bool read_count(const struct config_node *mapping, const char *key, uint64_t unit, uint64_t *count,
                       struct error *error)
{
    int64_t number = 0;
    bool read = config_get_integer(config_find(mapping, key), 0, LARGEST_NUMBER, &number, error);

    *count = (uint64_t)number * unit;
    return read;
}

static bool read_silence(struct armed *armed, enum policy_target_type type, const struct config_node *node,
                         struct error *error)
{
    char service[NAME_SIZE] = "";
    const char *hex = "";
    uint64_t start_ns = 0;

    if (!config_get_text(config_find(node, "service_hex"), 2 * (sizeof service - 1), &hex, error) ||
        !read_count(node, "start_us", MICROSECOND_NS, &start_ns, error) || !armed_reserve_silence(armed, 0, error))
        return false;
    for (size_t index = 0; hex[0] && hex[1]; hex += 2)
        service[index++] = (char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    add_silence(armed, type, service, start_ns);
    return true;
}

static bool read_record(struct armed *armed, const struct config_node *root, struct error *error)
{
    const struct config_node *saved = config_find(root, "saved");
    bool from_file = false;

    if (!saved)
        return config_fail(root, error, "it holds no policy");
    if (!(armed->policy = policy_from_config(saved, NULL, error)) ||
        !config_get_boolean(config_find(root, "from_file"), &from_file, error))
        return false;
    armed->source = from_file ? POLICY_FROM_FILE : POLICY_FROM_API;
    for (enum policy_target_type type = 0; type < POLICY_TARGET_TYPES; type++) {
        const struct config_node *target = config_find(root, policy_target_name(type));
        struct target_history *history = &armed->history[type];

        if (!read_count(target, "fired", 1, &history->fired, error) ||
            !read_count(target, "skipped", 1, &history->skipped, error) ||
            !read_count(target, "last_fired_us", MICROSECOND_NS, &history->last_fired_ns, error))
            return false;
        const struct config_node *silence = config_first(config_find(target, "silences"));
        for (; silence; silence = config_next(silence)) {
            if (!read_silence(armed, type, silence, error))
                return false;
        }
    }
    return true;
}

bool armed_from_record(struct armed *armed, struct slice record, struct error *error)
{
    struct config *config = config_parse("a stored policy", record, error);
    bool read = config && read_record(armed, config_root(config), error);

    config_destroy(config);
    return read;
}
