#include <stdlib.h>

#include "base/pattern.h"
#include "base/text.h"
#include "config/config.h"
#include "config/suggest.h"
#include "policy/policy.h"

#define DEFAULT_DURATION_NS (600 * SECOND_NS)
#define DEFAULT_SILENCE_NS (1200 * SECOND_NS)
#define MAX_THRESHOLD 1000000000
#define SHOWN_SIZE 80
#define FOLDED_SEGMENT "{id}"

const char *const TASK_TYPE_NAMES[TASK_TYPES + 1] = {
#define TASK_KIND(type, kind, samples_calls, for_policies) #type,
#include "talkmap/task_kinds.def"
#undef TASK_KIND
};

const bool TASK_TYPE_SAMPLES_CALLS[TASK_TYPES] = {
#define TASK_KIND(type, kind, samples_calls, for_policies) samples_calls,
#include "talkmap/task_kinds.def"
#undef TASK_KIND
};

static const bool TASK_TYPE_FOR_POLICIES[TASK_TYPES] = {
#define TASK_KIND(type, kind, samples_calls, for_policies) for_policies,
#include "talkmap/task_kinds.def"
#undef TASK_KIND
};

static const char *const FILE_KEYS[] = {"policy", "service", "duration", "silence", NULL};
static const char *const TARGET_KEYS[] = {"type", "checkers", NULL};
static const char *const CHECKER_KEYS[] = {"type", "threshold", "period", "count", "uriList", "uriRegex", NULL};
static const char *const MONITOR_NAMES[] = {
    "PROCESS_CPU", "PROCESS_THREAD_COUNT", "SYSTEM_LOAD", "HTTP_ERROR_RATE", "HTTP_AVG_RESPONSE_TIME", "PROCESS_MEMORY",
    NULL};

static const char *const MONITOR_UNITS[] = {"percent of one core", "threads",     "runnable tasks", "percent",
                                            "milliseconds",        "resident MiB"};

const char *policy_monitor_name(enum policy_monitor monitor)
{
    return MONITOR_NAMES[monitor];
}

bool policy_has_monitor(const struct policy *policy, enum policy_monitor monitor)
{
    for (size_t at = 0; at < policy->target_count; at++) {
        for (size_t index = 0; index < policy->targets[at].checker_count; index++) {
            if (policy->targets[at].checkers[index].monitor == monitor)
                return true;
        }
    }
    return false;
}

static bool require(const struct config_node *mapping, const char *owner, const char *key, struct error *error)
{
    return config_find(mapping, key) || config_fail(mapping, error, "%s needs a value for '%s'", owner, key);
}

static bool read_type(const struct config_node *node, const char *kind, const char *const *names, size_t *index,
                      struct error *error)
{
    const char *text = "";
    char shown[SHOWN_SIZE];

    if (!config_get_text(node, POLICY_SERVICE_SIZE, &text, error))
        return false;
    for (*index = 0; names[*index]; ++*index) {
        if (!strcmp(names[*index], text))
            return true;
    }
    const char *nearest = suggest_nearest(text, names);
    config_fail(node, error, "unknown %s type '%s'", kind, text_printable(slice_of(text), shown, sizeof shown));
    if (nearest)
        error_set(error, "%s; did you mean '%s'?", error->text, nearest);
    for (size_t at = 0; names[at]; at++)
        error_set(error, "%s%s%s", error->text,
                  at        ? ", "
                  : nearest ? " The types are "
                            : "; the types are ",
                  names[at]);
    return false;
}

static bool read_number(const struct config_node *checker, const char *key, int64_t most, uint32_t *number,
                        struct error *error)
{
    int64_t value = 0;

    if (!require(checker, "a checker", key, error) ||
        !config_get_integer(config_find(checker, key), 1, most, &value, error))
        return false;
    *number = (uint32_t)value;
    return true;
}

/* A path is often copied from the map, where `{id}` stands for any one segment. */
static void write_uri_pattern(FILE *stream, const char *uri)
{
    for (const char *at = uri; *at; at++) {
        if (slice_starts_with(slice_of(at), SLICE(FOLDED_SEGMENT))) {
            fputs("[^/]+", stream);
            at += strlen(FOLDED_SEGMENT) - 1;
        } else {
            fprintf(stream, "%s%c", strchr("\\^$.|?*+()[]{}", *at) ? "\\" : "", *at);
        }
    }
}

static bool compile_uris(struct policy_checker *checker, const struct config_node *list, struct error *error)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    if (!stream)
        return config_fail(list, error, "out of memory");
    for (size_t index = 0; index < checker->uri_count; index++) {
        fputs(index ? "|" : "^(?:", stream);
        write_uri_pattern(stream, checker->uris[index]);
    }
    fputs(")$", stream);
    if (fclose(stream))
        config_fail(list, error, "out of memory");
    else if (length > PATTERN_MAX_LENGTH)
        config_fail(list, error, "uriList is too long: its paths may take about %d bytes in all", PATTERN_MAX_LENGTH);
    else if (!(checker->filter = pattern_compile(text, error)))
        config_fail(list, error, "%s", error->text);
    free(text);
    return checker->filter != NULL;
}

static bool read_uris(struct policy_checker *checker, const struct config_node *list, struct error *error)
{
    if (config_count(list) > POLICY_MAX_URIS)
        return config_fail(list, error, "uriList has more than %d paths; use uriRegex", POLICY_MAX_URIS);
    checker->uri_count = 0;
    if (!(checker->uris = calloc(config_count(list), sizeof(char *))))
        return config_fail(list, error, "out of memory");
    for (const struct config_node *node = config_first(list); node; node = config_next(node)) {
        const char *uri = "";
        if (!config_get_text(node, PATTERN_MAX_LENGTH, &uri, error))
            return false;
        if (!*uri)
            return config_fail(node, error, "an entry of uriList must be a path such as /pay, not empty");
        if (!(checker->uris[checker->uri_count++] = strdup(uri)))
            return config_fail(node, error, "out of memory");
    }
    return compile_uris(checker, list, error);
}

/* As in swctl, an empty list or regex is the same as none. */
static bool read_filter(struct policy_checker *checker, const struct config_node *mapping, struct error *error)
{
    const struct config_node *list = config_find(mapping, "uriList");
    const struct config_node *regex = config_find(mapping, "uriRegex");
    const char *text = "";

    if (!config_expect_list(list, error) || !config_get_text(regex, PATTERN_MAX_LENGTH, &text, error))
        return false;
    if (config_count(list) && *text)
        return config_fail(regex, error, "uriList and uriRegex cannot be used together; keep one");
    if (config_count(list))
        return read_uris(checker, list, error);
    if (*text && !(checker->filter = pattern_compile(text, error)))
        return config_fail(regex, error, "uriRegex: %s", error->text);
    return true;
}

static bool read_checker(struct policy_target *target, const struct config_node *node, struct error *error)
{
    const struct config_node *type = config_find(node, "type");
    size_t monitor = 0;

    if (!config_expect_place(node, TARGET_KEYS + 1, "beside the target's 'type'", error) ||
        !config_expect_mapping(node, CHECKER_KEYS, error) || !require(node, "a checker", "type", error) ||
        !read_type(type, "checker", MONITOR_NAMES, &monitor, error))
        return false;
    for (size_t index = 0; index < target->checker_count; index++) {
        if (target->checkers[index].monitor == monitor)
            return config_fail(type, error, "%s is given twice for the target %s", MONITOR_NAMES[monitor],
                               TASK_TYPE_NAMES[target->type]);
    }
    struct policy_checker *checker = &target->checkers[target->checker_count++];
    bool is_percentage = monitor == MONITOR_PROCESS_CPU || monitor == MONITOR_HTTP_ERROR_RATE;
    checker->monitor = (enum policy_monitor)monitor;
    if (!read_number(node, "threshold", is_percentage ? 100 : MAX_THRESHOLD, &checker->threshold, error))
        return error_set(error, "%s (%s is in %s)", error->text, MONITOR_NAMES[monitor], MONITOR_UNITS[monitor]);
    if (!read_number(node, "period", POLICY_MAX_PERIOD, &checker->period, error))
        return error_set(error, "%s (it is in seconds)", error->text);
    if (!read_number(node, "count", POLICY_MAX_PERIOD, &checker->count, error))
        return false;
    if (checker->count > checker->period)
        return config_fail(config_find(node, "count"), error,
                           "count (%u) is above period (%u), so it could never fire: each second counts once",
                           checker->count, checker->period);
    return read_filter(checker, node, error);
}

static bool read_target_type(const struct config_node *node, size_t *type, struct error *error)
{
    const char *names[TASK_TYPES + 1] = {0};
    size_t types[TASK_TYPES] = {0};
    size_t count = 0;
    const char *text = "";

    if (!config_get_text(node, POLICY_SERVICE_SIZE, &text, error))
        return false;
    for (size_t index = 0; index < TASK_TYPES; index++) {
        if (TASK_TYPE_FOR_POLICIES[index]) {
            names[count] = TASK_TYPE_NAMES[index];
            types[count++] = index;
        } else if (!strcmp(text, TASK_TYPE_NAMES[index])) {
            return config_fail(node, error,
                               "a policy can't start %s, since it has no way to name the events; use ON_CPU, WALL or "
                               "HEAP, which suit any language",
                               text);
        }
    }
    if (!read_type(node, "target", names, type, error))
        return false;
    *type = types[*type];
    return true;
}

static bool read_target(struct policy *policy, const struct config_node *node, struct error *error)
{
    const struct config_node *name = config_find(node, "type");
    const struct config_node *checkers = config_find(node, "checkers");
    size_t type = 0;

    if (!config_expect_place(node, CHECKER_KEYS + 1, "in an entry of the list 'checkers'", error) ||
        !config_expect_place(node, FILE_KEYS + 1, "at the top, beside 'policy'", error) ||
        !config_expect_mapping(node, TARGET_KEYS, error) || !require(node, "a target", "type", error) ||
        !read_target_type(name, &type, error) || !config_expect_list(checkers, error))
        return false;
    for (size_t index = 0; index < policy->target_count; index++) {
        if (policy->targets[index].type == type)
            return config_fail(name, error, "the target %s is given twice; put its checkers in one list",
                               TASK_TYPE_NAMES[type]);
    }
    if (!config_count(checkers))
        return config_fail(node, error, "the target %s has no checkers, so it could never fire", TASK_TYPE_NAMES[type]);
    struct policy_target *target = &policy->targets[policy->target_count++];
    target->type = (enum task_type)type;
    for (const struct config_node *checker = config_first(checkers); checker; checker = config_next(checker)) {
        if (!read_checker(target, checker, error))
            return false;
    }
    return true;
}

static bool is_utf8(struct slice bytes)
{
    uint32_t code_point = 0;
    size_t length = 0;

    while (bytes.length && (length = text_decode_utf8(bytes, &code_point)))
        bytes = slice_skip(bytes, length);
    return !bytes.length;
}

static bool read_service(struct policy *policy, const struct config_node *root, const char *wanted, struct error *error)
{
    const struct config_node *node = config_find(root, "service");
    const char *service = wanted ? wanted : POLICY_ANY_SERVICE;
    char shown[2][SHOWN_SIZE];

    if (!config_get_text(node, POLICY_SERVICE_SIZE - 1, &service, error))
        return false;
    if (!*service || strlen(service) >= POLICY_SERVICE_SIZE || !is_utf8(slice_of(service)))
        return config_fail(node ? node : root, error,
                           "service must be a node's name of 1 to %d bytes in UTF-8, or \"*\"",
                           POLICY_SERVICE_SIZE - 1);
    if (wanted && strcmp(service, wanted) != 0)
        return config_fail(node, error, "service is '%s', but this is the policy of '%s'",
                           text_printable(slice_of(service), shown[0], SHOWN_SIZE),
                           text_printable(slice_of(wanted), shown[1], SHOWN_SIZE));
    memcpy(policy->service, service, strlen(service) + 1);
    return true;
}

static bool read_time(const struct config_node *node, uint64_t *time_ns, struct error *error)
{
    if (!config_get_duration(node, 0, time_ns, error))
        return false;
    *time_ns = roundup(*time_ns, MILLISECOND_NS);
    return true;
}

static bool read_policy(struct policy *policy, const struct config_node *root, const char *service, struct error *error)
{
    const struct config_node *targets = config_find(root, "policy");
    const struct config_node *duration = config_find(root, "duration");

    if (config_find(root, "samplings"))
        return config_fail(config_find(root, "samplings"), error,
                           "unknown key 'samplings' in a policy; sampling rules go in a file of their own");
    if (!config_expect_place(root, TARGET_KEYS, "in an entry of the list 'policy'", error) ||
        !config_expect_mapping(root, FILE_KEYS, error) || !read_service(policy, root, service, error) ||
        !read_time(duration, &policy->duration_ns, error) ||
        !read_time(config_find(root, "silence"), &policy->silence_ns, error))
        return false;
    if (!policy->duration_ns || policy->duration_ns > POLICY_MAX_DURATION_NS)
        return config_fail(duration, error, "duration must be more than 0 and at most 24h");
    if (!targets)
        return config_fail(root, error, "a policy needs the list 'policy', with a target such as ON_CPU");
    if (!config_expect_list(targets, error))
        return false;
    for (const struct config_node *target = config_first(targets); target; target = config_next(target)) {
        if (!read_target(policy, target, error))
            return false;
    }
    return true;
}

struct policy *policy_from_config(const struct config_node *mapping, const char *service, struct error *error)
{
    struct policy *policy = malloc(sizeof *policy);

    if (!policy) {
        config_fail(mapping, error, "out of memory");
        return NULL;
    }
    *policy = (struct policy){.references = 1, .duration_ns = DEFAULT_DURATION_NS, .silence_ns = DEFAULT_SILENCE_NS};
    if (read_policy(policy, mapping, service, error))
        return policy;
    policy_release(policy);
    return NULL;
}

/* Destroys `config`, which may be NULL. */
static struct policy *read_document(struct config *config, const char *service, struct error *error)
{
    struct policy *policy = config ? policy_from_config(config_root(config), service, error) : NULL;

    config_destroy(config);
    return policy;
}

struct policy *policy_load(const char *path, struct error *error)
{
    return read_document(config_load(path, error), NULL, error);
}

struct policy *policy_parse(const char *name, struct slice text, const char *service, struct error *error)
{
    return read_document(config_parse(name, text, error), service, error);
}

struct policy *policy_hold(struct policy *policy)
{
    policy->references++;
    return policy;
}

void policy_release(struct policy *policy)
{
    if (!policy || --policy->references)
        return;
    for (struct policy_target *target = policy->targets; target < policy->targets + policy->target_count; target++) {
        for (size_t index = 0; index < target->checker_count; index++) {
            struct policy_checker *checker = &target->checkers[index];
            while (checker->uri_count)
                free(checker->uris[--checker->uri_count]);
            free(checker->uris);
            pattern_destroy(checker->filter);
        }
    }
    free(policy);
}

bool policy_is_meant(const struct config_node *root)
{
    static const char *const keys[] = {"policy", "service", "silence", "checkers", NULL};
    bool meant = false;

    for (const struct config_node *node = config_first(root); node; node = config_next(node)) {
        const char *key = config_key(node);
        meant |= key ? suggest_nearest(key, keys) != NULL : config_find(node, "checkers") != NULL;
        /* A misspelt `policy` still holds targets. */
        meant |= config_find(config_first(node), "checkers") != NULL;
    }
    return meant && !config_find(root, "samplings") && !config_find(root, "redact");
}
