#include "task/common/task.h"

#include <stdlib.h>

#include "base/units.h"

static const char *const STATES[] = {
    [TASK_SCHEDULED] = "scheduled", [TASK_RUNNING] = "running",         [TASK_DONE] = "done",
    [TASK_FAILED] = "failed",       [TASK_INTERRUPTED] = "interrupted",
};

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

bool task_is_active(const struct task *task)
{
    return task->state == TASK_SCHEDULED || task->state == TASK_RUNNING;
}

bool task_was_fired(const struct task *task)
{
    return *task->trigger.monitor;
}

bool task_has_time_left(const struct task *task, uint64_t now_ns, struct error *error)
{
    return !task->duration_ns || now_ns < task->start_ns + task->duration_ns ||
           error_set(error, "its time ran out while the daemon was not running");
}

void task_end(struct task *task, enum task_state state, uint64_t end_ns, const char *cause)
{
    task->state = state;
    task->end_ns = end_ns;
    free(task->cause);
    task->cause = cause ? strdup(cause) : NULL;
}

void task_cancel(struct task *task, uint64_t now_ns)
{
    task_end(task, TASK_DONE, now_ns, NULL);
    task->cancelled = true;
}

struct task_scope task_scope(const struct task *task)
{
    struct task_scope scope = {.filter.pid = task->target.pid};

    memcpy(scope.id, task->id, sizeof scope.id);
    memcpy(scope.filter.name, task->target.service, sizeof scope.filter.name);
    return scope;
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

static void write_trigger(struct json_writer *writer, const struct task *task)
{
    if (!task_was_fired(task)) {
        json_write_null(writer, "trigger");
        return;
    }
    json_write_open(writer, "trigger", '{');
    json_write_string(writer, "monitor", task->trigger.monitor);
    json_write_count(writer, "threshold", task->trigger.threshold);
    json_write_real(writer, "value", task->trigger.value);
    json_write_string(writer, "service", task->trigger.service);
    json_write_close(writer, '}');
}

static void write_profile(struct json_writer *writer, const struct task_profile *profile)
{
    if (!profile->stored) {
        json_write_null(writer, "profile");
        return;
    }
    json_write_open(writer, "profile", '{');
    json_write_count(writer, "stacks", profile->stacks);
    json_write_count(writer, "lost", profile->lost);
    json_write_count(writer, "cut", profile->cut);
    json_write_close(writer, '}');
}

static void write_events(struct json_writer *writer, const struct task *task)
{
    json_write_open(writer, "events", '[');
    for (size_t index = 0; index < task->kind_count; index++)
        json_write_string(writer, NULL, profile_kind_api_name(task->kinds[index]));
    json_write_close(writer, ']');
    json_write_string(writer, "event", *task->event ? task->event : NULL);
    json_write_string(writer, "url", *task->url ? task->url : NULL);
}

static void write_hunt(struct json_writer *writer, const struct hunt_options *hunt)
{
    json_write_string(writer, "endpoint", *hunt->endpoint ? hunt->endpoint : NULL);
    json_write_real(writer, "min_duration_ms", (double)hunt->min_duration_ns / MILLISECOND_NS);
    json_write_real(writer, "dump_period_ms", (double)hunt->dump_period_ns / MILLISECOND_NS);
    json_write_count(writer, "max_traces", hunt->max_traces);
}

const char *task_type_article(enum task_type type)
{
    return strchr("AEIOU", *TASK_TYPE_NAMES[type]) ? "an" : "a";
}

void task_write(const struct task *task, struct json_writer *writer)
{
    char time[UNITS_TEXT_SIZE];

    json_write_open(writer, NULL, '{');
    json_write_string(writer, "id", task->id);
    json_write_string(writer, "type", TASK_TYPE_NAMES[task->type]);
    json_write_string(writer, "state", STATES[task->state]);
    json_write_string(writer, "start", units_format_time(task->start_ns, time));
    json_write_string(writer, "end", task->end_ns ? units_format_time(MAX(task->start_ns, task->end_ns), time) : NULL);
    json_write_string(writer, "cancelled", task->cancelled ? units_format_time(task->end_ns, time) : NULL);
    write_trigger(writer, task);
    json_write_string(writer, "name", task->name);
    json_write_string(writer, "service", *task->target.service ? task->target.service : NULL);
    write_count_or_null(writer, "pid", task->target.pid);
    write_count_or_null(writer, "duration_ms", task->duration_ns / MILLISECOND_NS);
    write_count_or_null(writer, "frequency", task->frequency);
    write_events(writer, task);
    if (task->hunt.max_traces)
        write_hunt(writer, &task->hunt);
    write_profile(writer, &task->profile);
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
    json_write_boolean(&writer, "cancelled", task->cancelled);
    json_write_count(&writer, "pid_birth", task->target.pid_birth);
    json_write_string(&writer, "service", task->target.service);
    write_trigger(&writer, task);
    write_profile(&writer, &task->profile);
    json_write_close(&writer, '}');
    bool saved = !ferror(writer.stream);
    saved = !fclose(writer.stream) && saved;
    struct stored_task stored = {
        task->id, TASK_TYPE_NAMES[task->type], STATES[task->state], task->start_ns, task->end_ns, {json, length}};
    saved = saved && store_put_task(store, &stored);
    free(json);
    return saved;
}

static uint64_t read_count(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* Leaves `text` as it is if the member is missing. */
static void read_text(const json_t *object, const char *key, char *text, size_t size)
{
    const char *value = json_string_value(json_object_get(object, key));

    if (value)
        snprintf(text, size, "%s", value);
}

/* Any member but the request may be missing from a record that an earlier release wrote. */
void task_restore(struct task *task, const struct stored_task *stored, const json_t *record)
{
    const json_t *trigger = json_object_get(record, "trigger");
    const json_t *profile = json_object_get(record, "profile");
    const json_t *cancelled = json_object_get(record, "cancelled");
    enum task_state state = TASK_SCHEDULED;

    while (state < TASK_INTERRUPTED && strcmp(STATES[state], stored->state) != 0)
        state++;
    snprintf(task->id, sizeof task->id, "%s", stored->id);
    task->start_ns = stored->start_ns;
    task_end(task, state, stored->end_ns, json_string_value(json_object_get(record, "error")));
    task->cancelled = cancelled ? json_is_true(cancelled) : state == TASK_DONE && stored->end_ns < stored->start_ns;
    task->target.pid_birth = read_count(record, "pid_birth");
    read_text(record, "service", task->target.service, sizeof task->target.service);
    read_text(trigger, "monitor", task->trigger.monitor, sizeof task->trigger.monitor);
    read_text(trigger, "service", task->trigger.service, sizeof task->trigger.service);
    task->trigger.threshold = read_count(trigger, "threshold");
    task->trigger.value = json_number_value(json_object_get(trigger, "value"));
    task->profile = (struct task_profile){
        .stored = json_is_object(profile),
        .stacks = read_count(profile, "stacks"),
        .lost = read_count(profile, "lost"),
        .cut = read_count(profile, "cut"),
    };
}
