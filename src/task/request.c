#include "task/request.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/timestamp.h"
#include "config/config.h"
#include "policy/policies.h"
#include "task/common/kind.h"

#define KEY_SIZE 32

static const struct task_kind *const KINDS[TASK_TYPES] = {
#define TASK_KIND(type, kind, samples_calls, for_policies) &(kind),
#include "talkmap/task_kinds.def"
#undef TASK_KIND
};

static const char *const COMMON_KEYS[] = {"type",     "samplings", "redact", "name",           "start",
                                          "duration", "service",   "pid",    "idempotency_key"};

static bool read_type(struct task *task, const struct config_node *root, struct error *error)
{
    const char *type = "";

    if (!config_get_text(config_find(root, "type"), TARGET_NAME_SIZE - 1, &type, error))
        return false;
    for (task->type = 0; task->type < TASK_TYPES; task->type++) {
        task->runner = KINDS[task->type]->runner;
        if (!strcmp(type, TASK_TYPE_NAMES[task->type]))
            return true;
    }
    if (*type)
        error_set(error, "unknown type '%s'; a task's type is %s", type, TASK_TYPE_NAMES[0]);
    else
        error_set(error, "a task needs a type: %s", TASK_TYPE_NAMES[0]);
    for (size_t index = 1; index < TASK_TYPES; index++)
        error_set(error, "%s%s%s", error->text, index + 1 < TASK_TYPES ? ", " : " or ", TASK_TYPE_NAMES[index]);
    return false;
}

static bool has_key(const struct task_kind *kind, const char *key)
{
    for (size_t index = 0; index < TASK_KIND_MAX_KEYS && kind->keys[index]; index++) {
        if (!strcmp(kind->keys[index], key))
            return true;
    }
    return false;
}

static const char *with_article(const char *key, char text[KEY_SIZE])
{
    bool is_plural = key[strlen(key) - 1] == 's';

    snprintf(text, KEY_SIZE, "%s%s", is_plural ? "" : strchr("aeio", *key) ? "an " : "a ", key);
    return text;
}

/* The key of another kind is refused as such, and not as unknown. */
static bool check_keys(const struct task *task, const struct config_node *root, struct error *error)
{
    const char *keys[ARRAY_LENGTH(COMMON_KEYS) + (size_t)TASK_TYPES * TASK_KIND_MAX_KEYS + 1] = {0};
    size_t count = ARRAY_LENGTH(COMMON_KEYS);

    memcpy(keys, COMMON_KEYS, sizeof COMMON_KEYS);
    for (size_t type = 0; type < TASK_TYPES; type++) {
        for (size_t index = 0; index < TASK_KIND_MAX_KEYS && KINDS[type]->keys[index]; index++) {
            const char *key = keys[count++] = KINDS[type]->keys[index];
            const struct config_node *node = config_find(root, key);
            if (node && !has_key(KINDS[task->type], key))
                return config_fail(node, error, "only %s %s task has %s", task_type_article((enum task_type)type),
                                   TASK_TYPE_NAMES[type], with_article(key, (char[KEY_SIZE]){0}));
        }
    }
    return config_expect_mapping(root, keys, error);
}

static bool read_times(struct task *task, const struct config_node *root, struct error *error)
{
    const struct config_node *duration = config_find(root, "duration");
    const char *start = NULL;

    if (!config_get_duration(duration, 0, &task->duration_ns, error) ||
        !config_get_text(config_find(root, "start"), TARGET_NAME_SIZE - 1, &start, error))
        return false;
    if (duration && !task->duration_ns)
        return config_fail(duration, error, "duration must be more than 0%s",
                           task->runner->runs_until_stopped ? "; leave it out to run until stopped" : "");
    if (start && !timestamp_parse_relative(start, clock_read_ns(CLOCK_REALTIME), &task->start_ns))
        return config_fail(config_find(root, "start"), error,
                           "start must be RFC 3339, epoch milliseconds, now, or such as +10m");
    return true;
}

static bool read_target(struct target *target, const struct config_node *root, struct error *error)
{
    const char *service = NULL;
    int64_t pid = 0;

    if (!config_get_text(config_find(root, "service"), TARGET_NAME_SIZE - 1, &service, error) ||
        !config_get_integer(config_find(root, "pid"), 1, TARGET_MAX_PID, &pid, error))
        return false;
    if (service && pid)
        return error_set(error, "give service or pid, not both");
    if (service && !*service)
        return error_set(error, "service must not be empty");
    snprintf(target->service, sizeof target->service, "%s", service ? service : "");
    target->pid = (uint32_t)pid;
    return true;
}

static bool copy_text(const struct config_node *node, char *copy, size_t size, struct error *error)
{
    const char *text = "";

    if (!config_get_text(node, size - 1, &text, error))
        return false;
    snprintf(copy, size, "%s", text);
    return true;
}

static bool read_fields(struct task *task, struct slice request, struct error *error)
{
    struct config *config = config_parse(TASK_DOCUMENT_NAME, request, error);
    const struct config_node *root = config ? config_root(config) : NULL;
    const char *name = NULL;
    bool read =
        root && read_type(task, root, error) && check_keys(task, root, error) &&
        config_expect_list(config_find(root, "samplings"), error) && read_times(task, root, error) &&
        read_target(&task->target, root, error) &&
        copy_text(config_find(root, "event"), task->event, sizeof task->event, error) &&
        copy_text(config_find(root, "url"), task->url, sizeof task->url, error) &&
        copy_text(config_find(root, "idempotency_key"), task->idempotency_key, sizeof task->idempotency_key, error) &&
        (!KINDS[task->type]->read || KINDS[task->type]->read(task, root, error)) &&
        config_get_text(config_find(root, "name"), TARGET_NAME_SIZE - 1, &name, error);

    if (read && name) {
        task->name = strdup(name);
        read = task->name || error_set(error, "out of memory");
    }
    config_destroy(config);
    return read;
}

static bool keep_texts(struct task *task, struct slice request, struct error *error)
{
    json_error_t fault;
    json_t *document = json_loadb(request.length ? request.data : "", request.length, JSON_DECODE_ANY, &fault);
    const json_t *samplings = json_object_get(document, "samplings");

    if (!document)
        return error_set(error, "the request is not JSON: line %d: %s", fault.line, fault.text);
    bool is_object = json_is_object(document);
    task->request = json_dumps(document, JSON_COMPACT);
    task->samplings = json_is_array(samplings) ? json_dumps(samplings, JSON_COMPACT | JSON_ENSURE_ASCII) : strdup("[]");
    json_decref(document);
    if (!is_object)
        return error_set(error, "the request must be a JSON object, such as {\"type\": \"NETWORK\"}");
    return (task->request && task->samplings) || error_set(error, "out of memory");
}

struct task *task_parse(struct slice request, struct error *error)
{
    struct task *task = calloc(1, sizeof *task);

    if (!task)
        return error_null(error, "out of memory");
    list_init(&task->link);
    if (keep_texts(task, request, error) && read_fields(task, request, error))
        return task;
    task_destroy(task);
    return NULL;
}

bool task_has_same_request(const struct task *task, const struct task *other)
{
    json_t *first = json_loads(task->request, 0, NULL);
    json_t *second = json_loads(other->request, 0, NULL);
    bool same = json_equal(first, second);

    json_decref(first);
    json_decref(second);
    return same;
}

struct task *task_load(const struct stored_task *stored, struct error *error)
{
    json_t *record = json_loadb(stored->json.data, stored->json.length, 0, NULL);
    char *request = json_dumps(json_object_get(record, "request"), JSON_COMPACT);
    struct task *task = task_parse(slice_of(request ? request : ""), error);

    if (task)
        task_restore(task, stored, record);
    free(request);
    json_decref(record);
    return task;
}

/* The caller frees it. NULL if memory ran out. */
static char *request_of(const struct policy_firing *firing)
{
    char *json = NULL;
    size_t length = 0;
    struct json_writer writer = {.stream = open_memstream(&json, &length)};

    if (!writer.stream)
        return NULL;
    fprintf(writer.stream, "{\"type\":\"%s\",\"duration\":\"%" PRIu64 "ms\",", TASK_TYPE_NAMES[firing->type],
            (firing->duration_ns + MILLISECOND_NS - 1) / MILLISECOND_NS);
    if (firing->pid)
        json_write_count(&writer, "pid", firing->pid);
    else
        json_write_string(&writer, "service", firing->service);
    fprintf(writer.stream, ",\"samplings\":%s}", firing->samplings);
    if (!fclose(writer.stream))
        return json;
    free(json);
    return NULL;
}

struct task *task_from_firing(const struct policy_firing *firing, struct error *error)
{
    char *request = request_of(firing);
    struct task *task = request ? task_parse(slice_of(request), error) : NULL;

    if (!request)
        error_set(error, "out of memory");
    free(request);
    if (!task)
        return NULL;
    /* A name that is not UTF-8 was altered in the JSON. */
    snprintf(task->target.service, sizeof task->target.service, "%s", firing->service);
    task->target.pid_birth = firing->pid_birth;
    task->trigger = (struct task_trigger){.threshold = firing->threshold, .value = firing->value};
    snprintf(task->trigger.monitor, sizeof task->trigger.monitor, "%s", firing->monitor);
    snprintf(task->trigger.service, sizeof task->trigger.service, "%s", firing->policy_service);
    return task;
}
