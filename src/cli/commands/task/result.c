#include <unistd.h>

#include "base/ascii.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cli/commands/task/task.h"
#include "cli/saved_map.h"
#include "client/samples.h"
#include "client/traces.h"
#include "output/profile/format.h"
#include "output/sample/samples.h"
#include "output/trace/traces.h"
#include "talkmap/profiler.h"

struct result {
    struct client *client;
    const json_t *task;
    const struct task_result_settings *settings;
    struct output_file *output;
    FILE *stream;
    const struct sample_format *sample_format;
    uint64_t samples;
    struct error *error;
};

static const struct topology_format *find_topology_format(const char *name)
{
    for (const struct topology_format *format = TOPOLOGY_FORMATS; format->name; format++) {
        if (!strcmp(format->name, name))
            return format;
    }
    return NULL;
}

static const struct sample_format *find_sample_format(const char *name)
{
    const struct sample_format *const *format = SAMPLE_FORMATS;

    while (*format && strcmp((*format)->name, name) != 0)
        format++;
    return *format;
}

const char *task_result_format(size_t index)
{
    for (const struct topology_format *format = TOPOLOGY_FORMATS; format->name; format++) {
        if (!index--)
            return format->name;
    }
    for (const struct sample_format *const *format = SAMPLE_FORMATS; *format; format++) {
        if (!index--)
            return (*format)->name;
    }
    for (const struct profile_format *format = PROFILE_FORMATS; format->name; format++) {
        if (!find_topology_format(format->name) && !index--)
            return format->name;
    }
    return NULL;
}

static bool begin(struct result *result, bool with_summary)
{
    result->stream = output_file_begin(result->output, result->error);
    if (result->stream && with_summary)
        task_write_summary(result->stream, result->task);
    return result->stream != NULL;
}

static bool print_sample(void *listener, const struct sample *sample)
{
    struct result *result = listener;

    result->sample_format->write(result->stream, sample, result->samples++);
    return !ferror(result->stream);
}

static bool print_samples(struct result *result, const struct sample_format *format)
{
    struct sample_feed feed = {.client = result->client, .on_sample = print_sample, .listener = result};

    result->sample_format = format;
    if (format->begin)
        format->begin(result->stream);
    bool whole = sample_feed_read(&feed, 0, TIMESTAMP_LATEST_NS, client_text(result->task, "id"), result->error);
    if (format->end)
        format->end(result->stream);
    sample_feed_release(&feed);
    if (whole && !result->samples && !fflush(result->stream))
        log_line("the task has no samples");
    return whole;
}

static bool print_calls(struct result *result)
{
    const char *name = result->settings->format;
    char path[CLIENT_PATH_SIZE];
    struct saved_map map = {0};

    if (name && find_sample_format(name))
        return begin(result, false) && print_samples(result, find_sample_format(name));
    snprintf(path, sizeof path, "/api/v1/tasks/%.64s/topology", client_text(result->task, "id"));
    bool whole = saved_map_fetch(&map, result->client, path, result->error) && begin(result, !name);
    if (whole && !name)
        fputc('\n', result->stream);
    whole = whole && (saved_map_write(&map, name ? find_topology_format(name) : TOPOLOGY_FORMATS, result->stream) ||
                      error_set(result->error, "out of memory"));
    saved_map_release(&map);
    if (!whole || name)
        return whole;
    fputc('\n', result->stream);
    return print_samples(result, SAMPLE_FORMATS[0]);
}

/* The daemon has made it safe, but may be another's. */
static void write_to_terminal(FILE *stream, struct slice text)
{
    while (text.length) {
        size_t end = ascii_find(text, 0, "\n");
        text_write_printable(stream, slice_head(text, end));
        fputc('\n', stream);
        text = slice_skip(text, end + 1);
    }
}

/* `event` is empty for the task's first. */
static bool print_profile(struct result *result, const struct profile_format *format, const char *event,
                          bool with_summary)
{
    const char *by = result->settings->by;
    char path[CLIENT_PATH_SIZE];
    struct slice profile;

    snprintf(path, sizeof path, "/api/v1/tasks/%.64s/profile?format=%s&by=%s%s%s", client_text(result->task, "id"),
             format->name, by ? by : "", *event ? "&event=" : "", event);
    if (!client_fetch(result->client, path, NULL, &profile, result->error))
        return false;
    bool follows = result->stream || with_summary;
    if (!result->stream && !begin(result, with_summary))
        return false;
    if (follows)
        fputc('\n', result->stream);
    if (isatty(output_file_descriptor(result->output)))
        write_to_terminal(result->stream, profile);
    else
        fwrite(profile.data, 1, profile.length, result->stream);
    return true;
}

static bool print_trace(void *listener, const struct trace *trace)
{
    struct result *result = listener;

    TRACE_FORMAT_TEXT.write(result->stream, trace, 1, output_file_columns(result->output));
    return !ferror(result->stream);
}

static bool print_traces(struct result *result)
{
    struct trace_feed feed = {.client = result->client,
                              .on_trace = print_trace,
                              .listener = result,
                              .task_id = client_text(result->task, "id")};

    return strcmp(client_text(result->task, "type"), "TRACE") != 0 || trace_feed_read(&feed, result->error);
}

/* Trees follow one another. A file of any other format holds one event. */
static bool print_profiles(struct result *result, const struct profile_format *format)
{
    bool is_tree = format->write == profile_write_tree;
    bool with_summary = is_tree && !result->settings->format;
    const json_t *all = json_object_get(result->task, "events");
    char own[PROFILER_MAX_EVENTS * PROFILE_WORDS_SIZE] = "";
    enum profile_kind kind;

    if (with_summary && !json_is_object(json_object_get(result->task, "profile"))) {
        bool begun = begin(result, true) && !fflush(result->stream);
        if (begun && !task_is_over(result->task))
            log_line("the profile comes when the task ends; add --wait, or stop it");
        return result->stream != NULL;
    }
    for (size_t index = 0, used = 0; index < MIN(json_array_size(all), PROFILER_MAX_EVENTS); index++) {
        const char *name = json_string_value(json_array_get(all, index));
        used += (size_t)snprintf(own + used, sizeof own - used, "%.16s,", name ? name : "");
    }
    const char *events = result->settings->events ? result->settings->events : own;
    if (!task_next_event(&events, &kind))
        return print_profile(result, format, "", with_summary);
    if (*events && !is_tree)
        log_line("%s holds one event, so this is %s alone; `task show --event` gives another", format->name,
                 profile_kind_name(kind));
    bool shown = print_profile(result, format, profile_kind_name(kind), with_summary);
    while (shown && is_tree && task_next_event(&events, &kind))
        shown = print_profile(result, format, profile_kind_name(kind), with_summary);
    return shown && (!with_summary || print_traces(result));
}

static const struct profile_format *choose_profile_format(const struct task_result_settings *settings,
                                                          struct error *error)
{
    return settings->format ? profile_format_find(settings->format, false, error)
                            : profile_format_for(settings->output);
}

bool task_result_verify(const char *type, const struct task_result_settings *settings, struct error *error)
{
    const char *name = settings->format;

    if (!task_type_samples_calls(type)) {
        const struct profile_format *format = choose_profile_format(settings, error);
        if (!format)
            return error_set(error, "--format %s: this task takes a profile: %s", name, error->text);
        bool to_terminal = (!settings->output || !strcmp(settings->output, "-")) && isatty(STDOUT_FILENO);
        return !(format->binary && to_terminal) ||
               error_set(error, "%s is binary, and not for a terminal; add -o FILE", format->name);
    }
    if (settings->events)
        return error_set(error, "--event is for a profile, and a %s task has a map and samples", type);
    if (settings->by || (name && !find_topology_format(name) && !find_sample_format(name)))
        return error_set(error, "%s %s is for a profile, and a %s task has a map and samples",
                         settings->by ? "--by" : "--format", settings->by ? settings->by : name, type);
    return true;
}

bool task_result_show(struct client *client, const json_t *task, const struct task_result_settings *settings,
                      struct error *error)
{
    struct result result = {.client = client, .task = task, .settings = settings, .error = error};
    bool has_calls = task_type_samples_calls(client_text(task, "type"));
    bool has_samples = has_calls && (!settings->format || find_sample_format(settings->format));

    result.output = output_file_open(settings->output, has_samples, error);
    bool shown = result.output &&
                 (has_calls ? print_calls(&result) : print_profiles(&result, choose_profile_format(settings, error))) &&
                 output_file_finish(result.output, error);
    output_file_destroy(result.output);
    return shown;
}
