/* ASYNC_PROFILER tasks. */
#include "recorder/jvm/java.h"

#include "config/config.h"
#include "task/recording/recording.h"

#define EVENT_NAMES "CPU, ALLOC, LOCK, WALL, CTIMER and ITIMER"

static const enum profile_kind EVENTS[PROFILER_MAX_EVENTS] = {PROFILE_ON_CPU, PROFILE_ALLOC,  PROFILE_LOCK,
                                                              PROFILE_WALL,   PROFILE_CTIMER, PROFILE_ITIMER};

static bool add_event(struct task *task, const struct config_node *node, struct error *error)
{
    const char *name = "";

    if (!config_get_text(node, PROFILE_WORDS_SIZE, &name, error))
        return false;
    for (size_t index = 0; index < task->kind_count; index++) {
        if (!strcmp(name, profile_kind_api_name(task->kinds[index])))
            return config_fail(node, error, "the event %s is given twice", name);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(EVENTS); index++) {
        if (!strcmp(name, profile_kind_api_name(EVENTS[index]))) {
            task->kinds[task->kind_count++] = EVENTS[index];
            return true;
        }
    }
    return config_fail(node, error, "an ASYNC_PROFILER task's events are among " EVENT_NAMES);
}

static bool read_async_profiler(struct task *task, const struct config_node *root, struct error *error)
{
    const struct config_node *events = config_find(root, "events");

    if (!config_expect_list(events, error))
        return false;
    if (!config_count(events))
        return error_set(error, "an ASYNC_PROFILER task needs events: any of " EVENT_NAMES);
    for (const struct config_node *event = config_first(events); event; event = config_next(event)) {
        if (!add_event(task, event, error))
            return false;
    }
    task->profiler = &JAVA_PROFILER;
    return recording_check_request(task, root, POLICY_MAX_DURATION_NS, error);
}

const struct task_kind ASYNC_PROFILER_KIND = {
    .runner = &RECORDING_RUNNER, .keys = {"events"}, .read = read_async_profiler};
