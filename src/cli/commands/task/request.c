#include <ctype.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "cli/commands/task/task.h"
#include "config/config.h"

static bool take_number(void *target, const char *text, struct error *error)
{
    return flag_parse_number(text, INT32_MAX, target, error);
}

static bool take_duration(void *target, const char *text, struct error *error)
{
    return flag_take_duration(&(uint64_t){0}, text, error) && flag_take_text(target, text, error);
}

/* Each flag is sent as the field of its name, with _ for -: a number if `take_number` took it, else text. */
#define NAMED_FIELD(flag, member, kind, taker, sentence)                                                               \
    {                                                                                                                  \
        .name = (flag), .value = (kind), .take = (taker), .offset = offsetof(struct task_request, member),             \
        .once = true, .help = (sentence)                                                                               \
    }
#define FIELD(member, kind, taker, sentence) NAMED_FIELD("--" #member, member, kind, taker, sentence)
#define KEY_SIZE 32

const struct flag TASK_REQUEST_FLAGS[] = {
    FIELD(service, "NAME", flag_take_text, "Whose calls or stacks to take: a service or a name"),
    FIELD(pid, "PID", take_number, "Or one process"),
    FIELD(duration, "TIME", take_duration, "For how long; without it, a NETWORK task runs until stopped"),
    FIELD(start, "TIME", flag_take_text, "When to begin, in RFC 3339 (default now)"),
    FIELD(name, "TEXT", flag_take_text, "A label"),
    FIELD(frequency, "HZ", take_number, "Stacks for each second of CPU (99)"),
    FIELD(url, "URL", flag_take_text, "For PPROF: the program's own endpoint, if it can't be found"),
    FIELD(endpoint, "NAME", flag_take_text, "For TRACE: only these requests; --min-duration says how slow"),
    NAMED_FIELD("--dump-period", dump_period, "TIME", take_duration,
                "For TRACE: how often to take a running thread's stack (10ms)"),
    NAMED_FIELD("--max-traces", max_traces, "COUNT", take_number, "For TRACE: end after this many (5)"),
    {0},
};

void task_type_normalize(const char *text, char type[TASK_TYPE_SIZE])
{
    snprintf(type, TASK_TYPE_SIZE, "%s", text);
    for (; *type; type++)
        *type = (char)(*type == '-' ? '_' : toupper((unsigned char)*type));
}

bool task_next_event(const char **events, enum profile_kind *kind)
{
    size_t length = strcspn(*events, ",");
    char word[PROFILE_WORDS_SIZE];
    struct error ignored;

    snprintf(word, sizeof word, "%.*s", (int)length, *events);
    if (!profile_kind_parse(word, kind, &ignored))
        return false;
    *events += length + ((*events)[length] == ',');
    return true;
}

bool task_type_samples_calls(const char *type)
{
#define TASK_KIND(name, kind, samples_calls, for_policies)                                                             \
    if (!strcmp(type, #name))                                                                                          \
        return (samples_calls);
#include "talkmap/task_kinds.def"
#undef TASK_KIND
    return false;
}

static bool add_fields(json_t *body, const struct task_request *request, struct error *error)
{
    for (const struct flag *flag = TASK_REQUEST_FLAGS; flag->name; flag++) {
        const void *target = (const char *)request + flag->offset;
        uint32_t number = flag->take == take_number ? *(const uint32_t *)target : 0;
        const char *text = flag->take == take_number ? NULL : *(const char *const *)target;
        char key[KEY_SIZE];
        snprintf(key, sizeof key, "%s", flag->name + strlen("--"));
        for (char *dash = key; (dash = strchr(dash, '-'));)
            *dash = '_';
        if ((number || text) && json_object_set_new(body, key, text ? json_string(text) : json_integer(number)))
            return error_set(error, "%s must be UTF-8", flag->name);
    }
    return true;
}

/* Only ASYNC_PROFILER has a list. The daemon refuses `event` for a type that has none. */
static void add_events(json_t *body, const char *type, const char *events)
{
    json_t *list = json_array();
    enum profile_kind kind;

    while (task_next_event(&events, &kind)) {
        bool is_gos = kind == PROFILE_ALLOC && !strcmp(type, "PPROF");
        json_array_append_new(list, json_string(is_gos ? "ALLOCS" : profile_kind_api_name(kind)));
    }
    if (!strcmp(type, "ASYNC_PROFILER"))
        json_object_set(body, "events", list);
    else
        json_object_set(body, "event", json_array_get(list, 0));
    json_decref(list);
}

/* A file's scalars have no types. The daemon would take them all as text, but shows them again as it got them. */
static json_t *scalar_of(const struct config_node *node, const char *text)
{
    const char *key = config_key(node);
    struct error ignored;
    bool truth = false;

    if (!key || !strcmp(key, "name") || !strcmp(key, "uri_pattern"))
        return json_string(text);
    if (*text && !text[strspn(text, ASCII_DIGITS)] && strlen(text) < sizeof "4294967295")
        return json_integer(strtoll(text, NULL, 10));
    return config_get_boolean(node, &truth, &ignored) ? json_boolean(truth) : json_string(text);
}

static json_t *json_of(const struct config_node *node)
{
    const struct config_node *child = config_first(node);
    const char *text = NULL;
    struct error ignored;

    if (config_get_text(node, CONFIG_MAX_SIZE, &text, &ignored))
        return scalar_of(node, text);
    if (config_expect_list(node, &ignored)) {
        json_t *list = json_array();
        for (; child; child = config_next(child))
            json_array_append_new(list, json_of(child));
        return list;
    }
    json_t *mapping = json_object();
    for (; child; child = config_next(child)) {
        if (config_find(node, config_key(child)))
            json_object_set_new(mapping, config_key(child), json_of(child));
    }
    return mapping;
}

static bool add_rules_file(json_t *body, const char *path, struct error *error)
{
    struct config *config = config_load(path, error);

    if (!config)
        return false;
    json_t *rules = json_of(config_root(config));
    json_object_update_missing(body, rules);
    json_decref(rules);
    config_destroy(config);
    return true;
}

static void add_min_duration(json_t *object, const struct rule_flags *flags)
{
    if (flags->has_min_duration)
        json_object_set_new(object, "min_duration", json_sprintf("%.15gms", (double)flags->min_duration_ns / 1e6));
}

static bool add_rule_flags(json_t *body, const struct rule_settings *settings, struct error *error)
{
    const struct rule_flags *flags = &settings->rule;
    json_t *rule = json_object();

    if (flags->when_5xx || !rule_settings_given(settings))
        json_object_set_new(rule, "when_5xx", json_true());
    if (flags->when_4xx)
        json_object_set_new(rule, "when_4xx", json_true());
    add_min_duration(rule, flags);
    bool valid = !flags->uri_pattern || !json_object_set_new(rule, "uri_pattern", json_string(flags->uri_pattern));
    json_object_set_new(body, "samplings", json_pack("[o]", rule));
    return valid || error_set(error, "--uri must be UTF-8");
}

static enum exit_status add_rules(json_t *body, const struct rule_settings *settings, const char *type,
                                  struct error *error)
{
    struct rules *rules = NULL;

    if (!strcmp(type, "TRACE")) {
        add_min_duration(body, &settings->rule);
        return settings->path || settings->rule.when_5xx || settings->rule.when_4xx || settings->rule.uri_pattern
                   ? error_usage(error, "a TRACE task chooses its requests by --endpoint and --min-duration alone")
                   : STATUS_DONE;
    }
    if (!task_type_samples_calls(type))
        return rule_settings_given(settings)
                   ? error_usage(error, "a task of the type %s samples no calls, so it takes no rules", type)
                   : STATUS_DONE;
    /* Checked here too, for an error that names the file and its line. */
    enum exit_status status = rule_settings_read(settings, &rules, error);
    rules_destroy(rules);
    if (status != STATUS_DONE)
        return status;
    bool added = settings->path ? add_rules_file(body, settings->path, error) : add_rule_flags(body, settings, error);
    return added ? STATUS_DONE : STATUS_USAGE;
}

enum exit_status task_request_write(const struct task_request *request, const char *type, const char *events,
                                    char **body, struct error *error)
{
    json_t *fields = json_pack("{ss}", "type", type);
    enum exit_status status =
        add_fields(fields, request, error) ? add_rules(fields, &request->rules, type, error) : STATUS_USAGE;

    if (events && strchr(events, ',') && strcmp(type, "ASYNC_PROFILER") != 0)
        status = error_usage(error, "only an ASYNC_PROFILER task takes several events");
    else if (events)
        add_events(fields, type, events);
    if (status == STATUS_DONE && !(*body = json_dumps(fields, JSON_COMPACT))) {
        error_set(error, "out of memory");
        status = STATUS_FAILED;
    }
    json_decref(fields);
    return status;
}
