/* The kinds of profile task that any process can have. */
#include "config/config.h"
#include "recorder/recorder.h"
#include "task/recording/recording.h"

#define MAX_FREQUENCY 1000
#define MINUTE_NS (60 * SECOND_NS)

bool recording_check_request(const struct task *task, const struct config_node *root, uint64_t longest_ns,
                             struct error *error)
{
    uint64_t minutes = longest_ns / MINUTE_NS;
    char subject[96];

    snprintf(subject, sizeof subject, "%s %s task", task_type_article(task->type), TASK_TYPE_NAMES[task->type]);
    if (config_count(config_find(root, "samplings")) || config_count(config_find(root, "redact")))
        return error_set(error, "%s keeps no samples: samplings and redact are for NETWORK tasks", subject);
    if (!task->target.pid && !*task->target.service)
        return error_set(error, "%s needs a pid or a service", subject);
    if (!longest_ns)
        return !task->duration_ns ||
               error_set(error, "%s of the event %s is a snapshot, and takes no duration", subject, task->event);
    if (!task->duration_ns)
        return error_set(error, "%s needs a duration, such as \"30s\"", subject);
    return task->duration_ns <= longest_ns ||
           error_set(error, "%s lasts at most %u%s", subject, (unsigned)(minutes % 60 ? minutes : minutes / 60),
                     minutes % 60 ? "m" : "h");
}

static bool read_kind(struct task *task, enum profile_kind kind, const struct config_node *root, struct error *error)
{
    task->kinds[task->kind_count++] = kind;
    return recording_check_request(task, root, POLICY_MAX_DURATION_NS, error);
}

static bool read_on_cpu(struct task *task, const struct config_node *root, struct error *error)
{
    int64_t frequency = PROFILER_DEFAULT_FREQUENCY;

    if (!config_get_integer(config_find(root, "frequency"), 1, MAX_FREQUENCY, &frequency, error))
        return false;
    task->frequency = (uint32_t)frequency;
    return read_kind(task, PROFILE_ON_CPU, root, error);
}

static bool read_off_cpu(struct task *task, const struct config_node *root, struct error *error)
{
    return read_kind(task, PROFILE_OFF_CPU, root, error);
}

static bool read_wall(struct task *task, const struct config_node *root, struct error *error)
{
    return read_kind(task, PROFILE_WALL, root, error);
}

static bool read_heap(struct task *task, const struct config_node *root, struct error *error)
{
    return read_kind(task, PROFILE_HEAP, root, error);
}

const struct task_kind ON_CPU_KIND = {.runner = &RECORDING_RUNNER, .keys = {"frequency"}, .read = read_on_cpu};
const struct task_kind OFF_CPU_KIND = {.runner = &RECORDING_RUNNER, .read = read_off_cpu};
const struct task_kind WALL_KIND = {.runner = &RECORDING_RUNNER, .read = read_wall};
const struct task_kind HEAP_KIND = {.runner = &RECORDING_RUNNER, .read = read_heap};
