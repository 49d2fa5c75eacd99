/* Which profile tasks a service or a process can have. */
#include "recorder/profiling.h"
#include "task/list.h"
#include "task/recording/recording.h"
#include "task/request.h"

/* Each offer reads every process's files, and a service's workers are alike. */
#define JUDGED_PROCESSES 16

#define TIMED ",\"duration\":\"1s\""
#define PLAIN(type)                                                                                                    \
    {                                                                                                                  \
        type, NULL, TIMED                                                                                              \
    }
#define GO(event, duration)                                                                                            \
    {                                                                                                                  \
        "PPROF", event, ",\"event\":\"" event "\"" duration                                                            \
    }
#define JAVA(event)                                                                                                    \
    {                                                                                                                  \
        "ASYNC_PROFILER", event, ",\"events\":[\"" event "\"]" TIMED                                                   \
    }

static const struct offer {
    const char *type;
    const char *event;
    const char *members; /* of its request */
} OFFERS[] = {
    PLAIN("ON_CPU"),        PLAIN("OFF_CPU"), PLAIN("WALL"),       PLAIN("HEAP"),      GO("CPU", TIMED),
    GO("HEAP", ""),         GO("ALLOCS", ""), GO("GOROUTINE", ""), GO("BLOCK", TIMED), GO("MUTEX", TIMED),
    GO("THREADCREATE", ""), JAVA("CPU"),      JAVA("ALLOC"),       JAVA("LOCK"),       JAVA("WALL"),
    JAVA("CTIMER"),         JAVA("ITIMER"),
};

static bool applies(const struct tasks_options *options, const struct offer *offer,
                    const struct recording_targets *targets, struct error *error)
{
    char body[160];

    snprintf(body, sizeof body, "{\"type\":\"%s\",\"pid\":%u%s}", offer->type, targets->pids[0], offer->members);
    struct task *task = task_parse(slice_of(body), error);
    if (!task)
        return false;
    struct profile_request request = recording_make_request(options, task, targets);
    request.pid_count = MIN(request.pid_count, JUDGED_PROCESSES);
    bool possible = profiling_check(&request, error);
    task_destroy(task);
    return possible;
}

static bool find_targets(const struct tasks_options *options, struct target target, struct recording_targets *targets,
                         struct error *error)
{
    if (!options->roster)
        return error_set(error, "%s", RECORDING_RUNNER.file_failure);
    if (!target.pid && !*target.service)
        return error_set(error, "a profile needs a pid or a service");
    return recording_find_targets(options, &target, targets, error);
}

void tasks_write_offers(struct tasks *tasks, const char *service, uint32_t pid, struct json_writer *writer)
{
    struct target target = {.pid = pid};
    struct recording_targets targets = {0};
    struct error error;

    snprintf(target.service, sizeof target.service, "%s", service ? service : "");
    bool found = find_targets(&tasks->options, target, &targets, &error);
    json_write_open(writer, NULL, '{');
    json_write_open(writer, "offers", '[');
    for (const struct offer *offer = OFFERS; offer < OFFERS + ARRAY_LENGTH(OFFERS); offer++) {
        bool possible = found && applies(&tasks->options, offer, &targets, &error);
        json_write_open(writer, NULL, '{');
        json_write_string(writer, "type", offer->type);
        json_write_string(writer, "event", offer->event);
        json_write_string(writer, "reason", possible ? NULL : error.text);
        json_write_close(writer, '}');
    }
    json_write_close(writer, ']');
    json_write_close(writer, '}');
}
