#include "daemon/task.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "config/config.h"
#include "sample/rules.h"
#include "store/store.h"

#define NETWORK "NETWORK"
#define DOCUMENT_NAME "request"
#define MAX_PID 4194304

static const char *const KEYS[] = {"type", "samplings", "redact", "name", "start", "duration", "service", "pid", NULL};
static const char *const STATES[] = {
    [TASK_SCHEDULED] = "scheduled", [TASK_RUNNING] = "running",         [TASK_DONE] = "done",
    [TASK_FAILED] = "failed",       [TASK_INTERRUPTED] = "interrupted",
};

static bool read_type(const struct config_node *root, struct error *error)
{
    const char *type = "";

    if (!config_get_text(config_find(root, "type"), TARGET_NAME_SIZE - 1, &type, error))
        return false;
    if (!strcmp(type, "ON_CPU") || !strcmp(type, "OFF_CPU"))
        return error_set(error, "tasks of type %s are not supported by this version; it runs NETWORK tasks", type);
    if (!*type)
        return error_set(error, "a task needs a type: NETWORK");
    return !strcmp(type, NETWORK) || error_set(error, "unknown type '%s'; a task's type is NETWORK", type);
}

static bool read_times(struct task *task, const struct config_node *root, struct error *error)
{
    const struct config_node *duration = config_find(root, "duration");
    const char *start = NULL;

    if (!config_get_duration(duration, 0, &task->duration_ns, error) ||
        !config_get_text(config_find(root, "start"), TARGET_NAME_SIZE - 1, &start, error))
        return false;
    if (duration && !task->duration_ns)
        return config_fail(duration, error, "duration must be more than 0; leave it out to run until stopped");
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

static bool read_fields(struct task *task, struct slice request, struct error *error)
{
    struct config *config = config_parse(DOCUMENT_NAME, request, error);
    const struct config_node *root = config ? config_root(config) : NULL;
    const char *name = NULL;
    bool read = root && read_type(root, error) && config_expect_mapping(root, KEYS, error) &&
                config_expect_list(config_find(root, "samplings"), error) && read_times(task, root, error) &&
                read_target(&task->target, root, error) &&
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

void task_end(struct task *task, enum task_state state, uint64_t end_ns, const char *cause)
{
    task->state = state;
    task->end_ns = end_ns;
    free(task->cause);
    task->cause = cause ? strdup(cause) : NULL;
}

static void write_count_or_null(struct json_writer *writer, const char *key, uint64_t count)
{
    if (count)
        json_write_count(writer, key, count);
    else
        json_write_null(writer, key);
}

/* `json` is an array or an object. */
static void write_verbatim(struct json_writer *writer, const char *key, const char *json)
{
    size_t length = strlen(json);

    json_write_open(writer, key, json[0]);
    fwrite(json + 1, 1, length - 2, writer->stream);
    json_write_close(writer, json[length - 1]);
}

void task_write(const struct task *task, struct json_writer *writer)
{
    char time[UNITS_TEXT_SIZE];

    json_write_open(writer, NULL, '{');
    json_write_string(writer, "id", task->id);
    json_write_string(writer, "type", NETWORK);
    json_write_string(writer, "state", STATES[task->state]);
    json_write_string(writer, "start", units_format_time(task->start_ns, time));
    json_write_string(writer, "end", task->end_ns ? units_format_time(task->end_ns, time) : NULL);
    json_write_null(writer, "trigger");
    json_write_string(writer, "name", task->name);
    json_write_string(writer, "service", *task->target.service ? task->target.service : NULL);
    write_count_or_null(writer, "pid", task->target.pid);
    write_count_or_null(writer, "duration_ms", task->duration_ns / MILLISECOND_NS);
    json_write_string(writer, "error", task->cause);
    write_verbatim(writer, "samplings", task->samplings);
    json_write_close(writer, '}');
}

bool task_save(const struct task *task, struct store *store)
{
    char *json = NULL;
    size_t length = 0;
    struct json_writer writer = {.stream = open_memstream(&json, &length)};

    if (!writer.stream)
        return false;
    json_write_open(&writer, NULL, '{');
    write_verbatim(&writer, "request", task->request);
    json_write_string(&writer, "error", task->cause);
    json_write_count(&writer, "pid_birth", task->target.pid_birth);
    json_write_close(&writer, '}');
    bool saved = !ferror(writer.stream);
    saved = !fclose(writer.stream) && saved;
    struct stored_task stored = {task->id, NETWORK, STATES[task->state], task->start_ns, task->end_ns, {json, length}};
    saved = saved && store_put_task(store, &stored);
    free(json);
    return saved;
}

struct task *task_load(const struct stored_task *stored, struct error *error)
{
    json_t *record = json_loadb(stored->json.data, stored->json.length, 0, NULL);
    char *request = json_dumps(json_object_get(record, "request"), JSON_COMPACT);
    struct task *task = task_parse(slice_of(request ? request : ""), error);
    size_t state = TASK_SCHEDULED;

    while (state < TASK_INTERRUPTED && strcmp(STATES[state], stored->state) != 0)
        state++;
    if (task) {
        snprintf(task->id, sizeof task->id, "%s", stored->id);
        task->start_ns = stored->start_ns;
        task->target.pid_birth = (uint64_t)json_integer_value(json_object_get(record, "pid_birth"));
        task_end(task, (enum task_state)state, stored->end_ns, json_string_value(json_object_get(record, "error")));
    }
    free(request);
    json_decref(record);
    return task;
}
