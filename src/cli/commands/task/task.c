#include "cli/commands/task/task.h"

#include <poll.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/log.h"
#include "cli/files.h"
#include "config/suggest.h"
#include "output/file.h"
#include "output/profile/format.h"
#include "output/topology/json_reader.h"

#define TASKS "/api/v1/tasks"
#define MAX_ID_LENGTH 64
#define POLL_MS 250

struct task_settings {
    struct remote_settings remote;
    struct task_request request;
    struct task_result_settings result;
    size_t format;
    bool wait;
};

struct run {
    struct task_settings *settings;
    struct client *client;
    const char *subject; /* a type or an id */
    struct error *error;
};

static bool take_weight(void *target, const char *text, struct error *error)
{
    return profile_weight_parse(text, &(enum profile_unit){0}, error) && flag_take_text(target, text, error);
}

static bool take_events(void *target, const char *text, struct error *error)
{
    const char *rest = text;
    enum profile_kind kind;

    while (task_next_event(&rest, &kind))
        continue;
    return *rest ? profile_kind_parse(rest, &kind, error) : flag_take_text(target, text, error);
}

static const struct flag EVENT_FLAGS[] = {
    {.name = "--event",
     .value = "EVENT",
     .take = take_events,
     .offset = offsetof(struct task_settings, result.events),
     .once = true,
     .help = "One for PPROF, a list for ASYNC_PROFILER; with show, which to show"},
    {0},
};

static const struct flag FORMAT_FLAGS[] = {
    {.name = "--format",
     .choice = task_result_format,
     .offset = offsetof(struct task_settings, format),
     .help = "Only its map, samples or profile; for a list, table or json"},
    {0},
};

static const struct flag RESULT_FLAGS[] = {
    {.name = "--wait",
     .offset = offsetof(struct task_settings, wait),
     .help = "With start or show: wait for the end, then show the result"},
    {.name = "--by",
     .value = "count|duration|bytes",
     .take = take_weight,
     .offset = offsetof(struct task_settings, result.by),
     .help = "How to weigh a profile's stacks"},
    {0},
};

static json_t *fetch_task(const struct run *run, const char *id, bool stopping)
{
    char path[CLIENT_PATH_SIZE];

    snprintf(path, sizeof path, TASKS "/%.*s%s", MAX_ID_LENGTH, id, stopping ? "/stop" : "");
    json_t *task = client_fetch_json(run->client, path, stopping ? "" : NULL, run->error);
    if (client_status(run->client) == 404)
        error_set(run->error, "%s: %s; `talkmap task list` gives the ids", id, run->error->text);
    return task;
}

/* Releases `answer`, which is a task or a list, and may be NULL. */
static enum exit_status print_answer(const struct run *run, json_t *answer)
{
    const struct task_result_settings *settings = &run->settings->result;
    struct output_file *output = answer ? output_file_open(settings->output, false, run->error) : NULL;
    FILE *stream = output ? output_file_begin(output, run->error) : NULL;
    const json_t *tasks = json_object_get(answer, "tasks");

    if (stream && settings->format && !strcmp(settings->format, "json"))
        topology_json_copy(stream, answer);
    else if (stream)
        (tasks ? task_write_table : task_write_summary)(stream, tasks ? tasks : answer);
    bool written = stream && output_file_finish(output, run->error);
    output_file_destroy(output);
    json_decref(answer);
    return written ? STATUS_DONE : STATUS_FAILED;
}

static bool has_not_failed(const json_t *task, struct error *error)
{
    return strcmp(client_text(task, "state"), "failed") != 0 ||
           error_set(error, "the task %s failed: %s", client_text(task, "id"), client_text(task, "error"));
}

/* Releases `task`. It fails if the result itself was asked for. */
static enum exit_status show_cancelled(const struct run *run, json_t *task)
{
    const struct task_settings *settings = run->settings;

    if (!settings->wait && !settings->result.format && !settings->result.output)
        return print_answer(run, task);
    error_set(run->error, "the task %s was cancelled before its start, so it has no result", client_text(task, "id"));
    json_decref(task);
    return STATUS_FAILED;
}

/* Releases `task`, which may be NULL. */
static enum exit_status show_result(const struct run *run, json_t *task)
{
    const struct task_settings *settings = run->settings;
    enum exit_status status = STATUS_FAILED;

    if (task && !task_result_verify(client_text(task, "type"), &settings->result, run->error)) {
        json_decref(task);
        return STATUS_USAGE;
    }
    if (task && settings->wait && !task_is_over(task))
        log_line("waiting for the task %s to end; Ctrl-C leaves it running", client_text(task, "id"));
    while (task && settings->wait && !task_is_over(task)) {
        json_t *earlier = task;
        poll(NULL, 0, POLL_MS);
        task = fetch_task(run, client_text(earlier, "id"), false);
        json_decref(earlier);
    }
    if (task && task_was_cancelled(task))
        return show_cancelled(run, task);
    if (task && (!settings->wait || has_not_failed(task, run->error)) &&
        task_result_show(run->client, task, &settings->result, run->error))
        status = STATUS_DONE;
    json_decref(task);
    return status;
}

static enum exit_status start_task(const struct run *run)
{
    const struct task_settings *settings = run->settings;
    char type[TASK_TYPE_SIZE];
    char *body = NULL;

    task_type_normalize(run->subject, type);
    if (settings->wait && !task_result_verify(type, &settings->result, run->error))
        return STATUS_USAGE;
    enum exit_status status = task_request_write(&settings->request, type, settings->result.events, &body, run->error);
    if (status != STATUS_DONE)
        return status;
    json_t *task = client_fetch_json(run->client, TASKS, body, run->error);
    free(body);
    if (task && has_not_failed(task, run->error))
        return settings->wait ? show_result(run, task) : print_answer(run, task);
    json_decref(task);
    return client_status(run->client) == 400 ? STATUS_USAGE : STATUS_FAILED;
}

static enum exit_status list_tasks(const struct run *run)
{
    return print_answer(run, client_fetch_json(run->client, TASKS, NULL, run->error));
}

static enum exit_status show_task(const struct run *run)
{
    return show_result(run, fetch_task(run, run->subject, false));
}

static enum exit_status stop_task(const struct run *run)
{
    return print_answer(run, fetch_task(run, run->subject, true));
}

static const struct action {
    const char *name;
    const char *subject; /* what must follow; NULL for nothing */
    enum role role;
    enum exit_status (*run)(const struct run *run);
} ACTIONS[] = {
    {"start", "a type, such as NETWORK or ON_CPU", ROLE_OPERATOR, start_task},
    {"list", NULL, ROLE_VIEWER, list_tasks},
    {"show", "a task's id, as `talkmap task list` gives it", ROLE_VIEWER, show_task},
    {"stop", "a task's id, as `talkmap task list` gives it", ROLE_OPERATOR, stop_task},
};

static const struct action *find_action(const char *name, struct error *error)
{
    const char *names[ARRAY_LENGTH(ACTIONS) + 1] = {0};

    for (size_t index = 0; index < ARRAY_LENGTH(ACTIONS); index++) {
        if (!strcmp(ACTIONS[index].name, name))
            return &ACTIONS[index];
        names[index] = ACTIONS[index].name;
    }
    const char *nearest = suggest_nearest(name, names);
    error_set(error, "task can start, list, show or stop, and not %.200s", name);
    return nearest ? error_null(error, "%s; did you mean %s?", error->text, nearest) : NULL;
}

static bool is_word(const char *text)
{
    size_t length = 0;

    while (ascii_is_alphanumeric(text[length]) || ascii_is_one_of(text[length], "-_"))
        length++;
    return length && length < MAX_ID_LENGTH && !text[length];
}

static bool verify(const struct action *action, const struct task_settings *settings, const struct operands *operands,
                   struct error *error)
{
    const char *subject = operands->values[1];
    const char *format = settings->result.format;
    const char *stray = flags_find_given(operands, TASK_REQUEST_FLAGS, NULL);

    if (subject && !action->subject)
        return error_set(error, "unexpected argument %.200s; see `talkmap task --help`", subject);
    if (action->subject && !(subject && is_word(subject)))
        return error_set(error, "task %s needs %s", action->name, action->subject);
    stray = stray ? stray : flags_find_given(operands, RULE_FLAGS, NULL);
    if (stray && action->run != start_task)
        return error_set(error, "%s is for `task start`, and not for `task %s`", stray, action->name);
    if (settings->result.events && action->run != start_task && action->run != show_task)
        return error_set(error, "--event is for `task start` and `task show`");
    if (!files_keep_apart(settings->result.output, settings->request.rules.path, error) ||
        !files_keep_apart(settings->result.output, settings->remote.token_path, error))
        return false;
    if (action->run == show_task || (action->run == start_task && settings->wait))
        return true;
    stray = flags_find_given(operands, RESULT_FLAGS, NULL);
    if (!stray && format && strcmp(format, "table") != 0 && strcmp(format, "json") != 0)
        stray = "this --format";
    return !stray || error_set(error, "%s is for a result, which `task show` and `task start --wait` give", stray);
}

static enum exit_status run_task(void *argument, const struct operands *operands, struct error *error)
{
    struct run run = {.settings = argument, .subject = operands->values[1], .error = error};
    const struct action *action = find_action(operands->values[0], error);

    if (flags_find_given(operands, FORMAT_FLAGS, NULL))
        run.settings->result.format = task_result_format(run.settings->format);
    if (!action || !verify(action, run.settings, operands, error))
        return STATUS_USAGE;
    enum exit_status status =
        remote_open(&run.settings->remote, action->role, (struct client_options){0}, &run.client, error);
    if (status == STATUS_DONE)
        status = action->run(&run);
    client_destroy(run.client);
    return status;
}

static const struct flag_group TASK_GROUPS[] = {
    {"What to start", TASK_REQUEST_FLAGS, offsetof(struct task_settings, request)},
    {NULL, EVENT_FLAGS, 0},
    {"Which calls a NETWORK task keeps (with none of these, failing calls)", RULE_FLAGS,
     offsetof(struct task_settings, request.rules)},
    {"Output", FORMAT_FLAGS, 0},
    {NULL, RESULT_FLAGS, 0},
    {NULL, OUTPUT_FLAGS, offsetof(struct task_settings, result.output)},
    {"The daemon", DAEMON_FLAGS, offsetof(struct task_settings, remote)},
    {0},
};

static const struct example TASK_EXAMPLES[] = {
    {"sudo talkmap task start NETWORK --service orders --min-duration 200ms", "Keep one service's slow calls"},
    {"sudo talkmap task start ON_CPU --service orders --duration 30s --wait -o flame.svg", "A flame graph"},
    {"sudo talkmap task start PPROF --service stock --event heap --wait", "A Go program's live memory"},
    {"sudo talkmap task start ASYNC_PROFILER --pid 1234 --event cpu,alloc --duration 30s", "Java"},
    {"sudo talkmap task start TRACE --service orders --min-duration 500ms --duration 5m",
     "The stacks of slow requests alone"},
    {"sudo talkmap task list", "Every task, with those that policies started"},
    {"sudo talkmap task show ID --format har -o calls.har", "A task's samples, for a browser"},
    {"sudo talkmap task stop ID", "End one now"},
    {0},
};

const struct command TASK_COMMAND = {
    .name = "task",
    .summary = "Start, list, show or stop a daemon's tasks",
    .description = "start takes a type, and show and stop take an id. A NETWORK task keeps samples and a map of its\n"
                   "own, and the others take a profile; that of a TRACE task is of slow requests, whose traces it\n"
                   "keeps. Starting and stopping need the operator's token.\n\n"
                   "Types:"
#define TASK_KIND(type, kind, samples_calls, for_policies) " " #type
#include "talkmap/task_kinds.def"
#undef TASK_KIND
                   "\n",
    .operands = "start|list|show|stop [TYPE|ID]",
    .least_operands = 1,
    .most_operands = 2,
    .groups = TASK_GROUPS,
    .examples = TASK_EXAMPLES,
    .settings_size = sizeof(struct task_settings),
    .run = run_task,
};
