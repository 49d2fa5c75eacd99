#include "task/task.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "config/config.h"
#include "recorder/recorder.h"
#include "sample/rules/rules.h"

#define TYPES "NETWORK, ON_CPU or OFF_CPU"
#define DOCUMENT_NAME "request"
#define MAX_PID 4194304

static const char *const KEYS[] = {"type",     "samplings", "redact", "name",      "start",
                                   "duration", "service",   "pid",    "frequency", NULL};

static bool read_type(struct task *task, const struct config_node *root, struct error *error)
{
    const char *type = "";

    if (!config_get_text(config_find(root, "type"), TARGET_NAME_SIZE - 1, &type, error))
        return false;
    if (!*type)
        return error_set(error, "a task needs a type: " TYPES);
    for (task->type = 0; task->type < POLICY_TARGET_TYPES; task->type++) {
        if (!strcmp(type, policy_target_name(task->type)))
            return true;
    }
    return error_set(error, "unknown type '%s'; a task's type is " TYPES, type);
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
                           task_is_profile(task) ? "" : "; leave it out to run until stopped");
    if (start && !timestamp_parse(start, &task->start_ns))
        return config_fail(config_find(root, "start"), error, "start must be RFC 3339 or epoch milliseconds");
    return true;
}

static bool read_target(struct target *target, const struct config_node *root, struct error *error)
{
    const char *service = NULL;
    int64_t pid = 0;

    if (!config_get_text(config_find(root, "service"), TARGET_NAME_SIZE - 1, &service, error) ||
        !config_get_integer(config_find(root, "pid"), 1, MAX_PID, &pid, error))
        return false;
    if (service && pid)
        return error_set(error, "give service or pid, not both");
    if (service && !*service)
        return error_set(error, "service must not be empty");
    snprintf(target->service, sizeof target->service, "%s", service ? service : "");
    target->pid = (uint32_t)pid;
    return true;
}

static bool read_frequency(struct task *task, const struct config_node *root, struct error *error)
{
    const struct config_node *node = config_find(root, "frequency");
    int64_t frequency = RECORDER_DEFAULT_FREQUENCY;

    if (task->type != POLICY_ON_CPU)
        return !node || config_fail(node, error, "only an ON_CPU task has a frequency");
    if (!config_get_integer(node, 1, TASK_MAX_FREQUENCY, &frequency, error))
        return false;
    task->frequency = (uint32_t)frequency;
    return true;
}

static bool check_profile(const struct task *task, const struct config_node *root, struct error *error)
{
    const char *type = policy_target_name(task->type);

    if (config_count(config_find(root, "samplings")) || config_count(config_find(root, "redact")))
        return error_set(error, "an %s task keeps no samples: samplings and redact are for NETWORK tasks", type);
    if (!task->target.pid && !*task->target.service)
        return error_set(error, "an %s task needs a pid or a service", type);
    if (!task->duration_ns)
        return error_set(error, "an %s task needs a duration, such as \"30s\"", type);
    return task->duration_ns <= TASK_MAX_PROFILE_NS || error_set(error, "an %s task lasts at most 24h", type);
}

static bool read_fields(struct task *task, struct slice request, struct error *error)
{
    struct config *config = config_parse(DOCUMENT_NAME, request, error);
    const struct config_node *root = config ? config_root(config) : NULL;
    const char *name = NULL;
    bool read = root && read_type(task, root, error) && config_expect_mapping(root, KEYS, error) &&
                config_expect_list(config_find(root, "samplings"), error) && read_times(task, root, error) &&
                read_target(&task->target, root, error) && read_frequency(task, root, error) &&
                (!task_is_profile(task) || check_profile(task, root, error)) &&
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

    if (!task) {
        error_set(error, "out of memory");
        return NULL;
    }
    list_init(&task->link);
    if (keep_texts(task, request, error) && read_fields(task, request, error))
        return task;
    task_destroy(task);
    return NULL;
}

void task_destroy(struct task *task)
{
    if (!task)
        return;
    list_remove(&task->link);
    free(task->request);
    free(task->samplings);
    free(task->name);
    free(task->cause);
    free(task);
}

struct rules *task_read_rules(const struct task *task, struct error *error)
{
    struct config *config = config_parse(DOCUMENT_NAME, slice_of(task->request), error);
    struct rules *rules = config ? rules_from_config(config_root(config), error) : NULL;

    config_destroy(config);
    return rules;
}

bool task_is_active(const struct task *task)
{
    return task->state == TASK_SCHEDULED || task->state == TASK_RUNNING;
}

bool task_is_profile(const struct task *task)
{
    return task->type != POLICY_NETWORK;
}

bool task_was_fired(const struct task *task)
{
    return *task->trigger.monitor;
}

void task_end(struct task *task, enum task_state state, uint64_t end_ns, const char *cause)
{
    task->state = state;
    task->end_ns = end_ns;
    free(task->cause);
    task->cause = cause ? strdup(cause) : NULL;
}
