/* PPROF tasks. */
#include "recorder/go/go.h"

#include "config/config.h"
#include "recorder/go/url.h"
#include "task/recording/recording.h"

#define LONGEST_NS (15 * (60 * SECOND_NS))
#define EVENT_NAMES "CPU, BLOCK, MUTEX, HEAP, GOROUTINE, ALLOCS or THREADCREATE"

static const struct {
    const char *name;
    enum profile_kind kind;
} EVENTS[] = {
    {"CPU", PROFILE_ON_CPU},
    {"BLOCK", PROFILE_BLOCK},
    {"MUTEX", PROFILE_MUTEX},
    {"HEAP", PROFILE_HEAP},
    {"GOROUTINE", PROFILE_GOROUTINE},
    {"ALLOCS", PROFILE_ALLOC},
    {"THREADCREATE", PROFILE_THREADCREATE},
};

static bool read_pprof(struct task *task, const struct config_node *root, struct error *error)
{
    struct pprof_url url;

    if (!config_find(root, "event"))
        return error_set(error, "a PPROF task needs an event: " EVENT_NAMES);
    if (config_find(root, "url") && !pprof_url_parse(task->url, &url, error))
        return false;
    task->profiler = &GO_PROFILER;
    for (size_t index = 0; index < ARRAY_LENGTH(EVENTS); index++) {
        enum profile_kind kind = EVENTS[index].kind;
        if (strcmp(task->event, EVENTS[index].name) != 0)
            continue;
        task->kinds[task->kind_count++] = kind;
        return recording_check_request(task, root, GO_PROFILER.is_snapshot(kind) ? 0 : LONGEST_NS, error);
    }
    return config_fail(config_find(root, "event"), error, "a PPROF task's event is one of " EVENT_NAMES);
}

const struct task_kind PPROF_KIND = {.runner = &RECORDING_RUNNER, .keys = {"event", "url"}, .read = read_pprof};
