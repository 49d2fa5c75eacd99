#include "policy/entry.h"

#include <stdlib.h>

#include "base/units.h"
#include "config/config.h"

#define LARGEST_NUMBER (INT64_C(1) << 53)

void policy_entry_destroy(struct policy_entry *entry)
{
    policy_release(entry->policy);
    free(entry->silences);
    free(entry->readings);
}

static struct silence *find_silence(const struct policy_entry *entry, enum task_type type, const char *service)
{
    for (size_t index = 0; index < entry->silence_count; index++) {
        if (entry->silences[index].type == type && !strcmp(entry->silences[index].service, service))
            return &entry->silences[index];
    }
    return NULL;
}

uint64_t policy_entry_silent_until(const struct policy_entry *entry, enum task_type type, const char *service)
{
    const struct silence *silence = find_silence(entry, type, service);

    return silence ? silence->start_ns + entry->policy->silence_ns : 0;
}

bool policy_entry_reserve_silence(struct policy_entry *entry, uint64_t now_ns, struct error *error)
{
    size_t kept = 0;

    for (size_t index = 0; index < entry->silence_count; index++) {
        if (entry->silences[index].start_ns + entry->policy->silence_ns > now_ns)
            entry->silences[kept++] = entry->silences[index];
    }
    entry->silence_count = kept;
    if (kept == POLICIES_MAX_SILENCES)
        return error_set(error, "%d of this policy's tasks are still within their silence", POLICIES_MAX_SILENCES);
    struct silence *silences = reallocarray(entry->silences, kept + 1, sizeof *silences);
    if (!silences)
        return error_set(error, "out of memory");
    entry->silences = silences;
    return true;
}

static void add_silence(struct policy_entry *entry, enum task_type type, const char *service, uint64_t start_ns)
{
    struct silence *silence = find_silence(entry, type, service);

    if (!silence)
        silence = &entry->silences[entry->silence_count++];
    *silence = (struct silence){.type = type, .start_ns = start_ns};
    memcpy(silence->service, service, strnlen(service, NAME_SIZE - 1));
}

void policy_entry_note_start(struct policy_entry *entry, enum task_type type, const char *service, uint64_t start_ns)
{
    add_silence(entry, type, service, start_ns);
    entry->history[type].fired++;
    entry->history[type].last_fired_ns = start_ns;
    *entry->history[type].skip_reason = '\0';
}

static void write_time(struct json_writer *writer, const char *key, uint64_t time_ns)
{
    char text[UNITS_TEXT_SIZE];

    json_write_string(writer, key, time_ns ? units_format_time(time_ns, text) : NULL);
}

static void write_target(const struct policy_entry *entry, enum task_type type, uint64_t now_ns,
                         struct json_writer *writer)
{
    const struct target_history *history = &entry->history[type];
    uint64_t until_ns = 0;

    for (size_t index = 0; index < entry->silence_count; index++) {
        if (entry->silences[index].type == type)
            until_ns = MAX(until_ns, entry->silences[index].start_ns + entry->policy->silence_ns);
    }
    json_write_open(writer, NULL, '{');
    json_write_string(writer, "type", TASK_TYPE_NAMES[type]);
    json_write_count(writer, "fired", history->fired);
    write_time(writer, "last_fired", history->last_fired_ns);
    write_time(writer, "silenced_until", until_ns > now_ns ? until_ns : 0);
    json_write_count(writer, "skipped", history->skipped);
    json_write_string(writer, "skip_reason", *history->skip_reason ? history->skip_reason : NULL);
    json_write_close(writer, '}');
}

/* NULL if it is applied. A service on another machine has no process here, but its requests are still measured. */
static const char *why_not_applied(const struct policy_entry *entry, const struct policy_entry_view *view)
{
    if (!view->live)
        return "a capture file is served, so nothing is measured";
    if (!entry->policy->target_count)
        return "it has no targets";
    if (view->count)
        return NULL;
    if (policy_is_for_any(entry->policy))
        return "no process in scope is on the map";
    if (entry->request_second && time_between(entry->request_second * SECOND_NS, view->now_ns) < ROSTER_ON_MAP_NS)
        return NULL;
    return "no process of this name is running in scope";
}

void policy_entry_write(const struct policy_entry *entry, const struct policy_entry_view *view,
                        struct json_writer *writer)
{
    const char *reason = why_not_applied(entry, view);
    uint64_t fired = 0;

    json_write_open(writer, NULL, '{');
    policy_write_members(entry->policy, writer);
    json_write_string(writer, "source", entry->source == POLICY_FROM_FILE ? "file" : "api");
    json_write_boolean(writer, "applied", !reason);
    json_write_string(writer, "reason", reason);
    json_write_open(writer, "processes", '[');
    for (size_t index = 0; index < view->count; index++) {
        json_write_open(writer, NULL, '{');
        json_write_count(writer, "pid", view->processes[index].pid);
        json_write_string(writer, "name", view->processes[index].name);
        json_write_string(writer, "service", view->processes[index].service);
        json_write_close(writer, '}');
    }
    json_write_close(writer, ']');
    for (size_t type = 0; type < TASK_TYPES; type++)
        fired += entry->history[type].fired;
    json_write_count(writer, "fired", fired);
    json_write_open(writer, "targets", '[');
    for (size_t index = 0; index < entry->policy->target_count; index++)
        write_target(entry, entry->policy->targets[index].type, view->now_ns, writer);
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

static void write_record(const struct policy_entry *entry, struct json_writer *writer)
{
    json_write_open(writer, NULL, '{');
    json_write_open(writer, "saved", '{');
    policy_write_members(entry->policy, writer);
    json_write_close(writer, '}');
    json_write_boolean(writer, "from_file", entry->source == POLICY_FROM_FILE);
    for (enum task_type type = 0; type < TASK_TYPES; type++) {
        json_write_open(writer, TASK_TYPE_NAMES[type], '{');
        json_write_count(writer, "fired", entry->history[type].fired);
        json_write_count(writer, "skipped", entry->history[type].skipped);
        json_write_count(writer, "last_fired_us", entry->history[type].last_fired_ns / MICROSECOND_NS);
        json_write_open(writer, "silences", '[');
        for (size_t index = 0; index < entry->silence_count; index++) {
            if (entry->silences[index].type != type)
                continue;
            json_write_open(writer, NULL, '{');
            write_hex(writer, "service_hex", entry->silences[index].service);
            json_write_count(writer, "start_us", entry->silences[index].start_ns / MICROSECOND_NS);
            json_write_close(writer, '}');
        }
        json_write_close(writer, ']');
        json_write_close(writer, '}');
    }
    json_write_close(writer, '}');
}

char *policy_entry_to_record(const struct policy_entry *entry)
{
    char *text = NULL;
    size_t length = 0;
    struct json_writer writer = {.stream = open_memstream(&text, &length)};

    if (!writer.stream)
        return NULL;
    write_record(entry, &writer);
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

static bool read_silence(struct policy_entry *entry, enum task_type type, const struct config_node *node,
                         struct error *error)
{
    char service[NAME_SIZE] = "";
    const char *hex = "";
    uint64_t start_ns = 0;

    if (!config_get_text(config_find(node, "service_hex"), 2 * (sizeof service - 1), &hex, error) ||
        !read_count(node, "start_us", MICROSECOND_NS, &start_ns, error) ||
        !policy_entry_reserve_silence(entry, 0, error))
        return false;
    for (size_t index = 0; hex[0] && hex[1]; hex += 2)
        service[index++] = (char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    add_silence(entry, type, service, start_ns);
    return true;
}

static bool read_record(struct policy_entry *entry, const struct config_node *root, struct error *error)
{
    const struct config_node *saved = config_find(root, "saved");
    bool from_file = false;

    if (!saved)
        return config_fail(root, error, "it holds no policy");
    if (!(entry->policy = policy_from_config(saved, NULL, error)) ||
        !config_get_boolean(config_find(root, "from_file"), &from_file, error))
        return false;
    entry->source = from_file ? POLICY_FROM_FILE : POLICY_FROM_API;
    for (enum task_type type = 0; type < TASK_TYPES; type++) {
        const struct config_node *target = config_find(root, TASK_TYPE_NAMES[type]);
        struct target_history *history = &entry->history[type];

        if (!read_count(target, "fired", 1, &history->fired, error) ||
            !read_count(target, "skipped", 1, &history->skipped, error) ||
            !read_count(target, "last_fired_us", MICROSECOND_NS, &history->last_fired_ns, error))
            return false;
        const struct config_node *silence = config_first(config_find(target, "silences"));
        for (; silence; silence = config_next(silence)) {
            if (!read_silence(entry, type, silence, error))
                return false;
        }
    }
    return true;
}

bool policy_entry_from_record(struct policy_entry *entry, struct slice record, struct error *error)
{
    struct config *config = config_parse("a stored policy", record, error);
    bool read = config && read_record(entry, config_root(config), error);

    config_destroy(config);
    return read;
}
