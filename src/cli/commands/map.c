#include "base/log.h"
#include "cli/files.h"
#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/saved_map.h"
#include "cli/watch.h"
#include "output/file.h"
#include "output/topology/topology.h"

struct map_settings {
    struct watch_settings watch;
    struct remote_settings remote;
    struct filter_settings filter;
    const char *output;
    size_t format;
};

static const char *format_choice(size_t index)
{
    return TOPOLOGY_FORMATS[index].name;
}

static const struct flag MAP_FLAGS[] = {
    {.name = "--format",
     .choice = format_choice,
     .offset = offsetof(struct map_settings, format),
     .help = "How to print the graph; the first is the default"},
    {0},
};

static bool narrow(struct snapshot *snapshot, const struct map_settings *settings, struct error *error)
{
    size_t edge_count = snapshot->edge_count;

    if (!filter_narrow_snapshot(&settings->filter.services, snapshot))
        return error_set(error, "out of memory");
    if (edge_count && !snapshot->edge_count)
        log_line("--service names no end of any edge; without it, the map shows every name");
    return true;
}

static bool write_graph(struct watch *watch, const struct map_settings *settings, struct output_file *output,
                        struct error *error)
{
    const struct topology_format *format = &TOPOLOGY_FORMATS[settings->format];
    struct snapshot *snapshot = watch_snapshot(watch);

    if (!snapshot)
        return error_set(error, "out of memory");
    FILE *stream = narrow(snapshot, settings, error) ? output_file_begin(output, error) : NULL;
    bool written = stream && (format->write(stream, snapshot) || error_set(error, "out of memory"));
    snapshot_destroy(snapshot);
    return written && output_file_finish(output, error);
}

static bool map_traffic(struct watch *watch, const struct map_settings *settings, struct output_file *output,
                        struct error *error)
{
    struct watch_hooks hooks = {.wake = {.fd = output_file_descriptor(output)}};

    if (!watch_open(watch, &settings->watch, &hooks, error))
        return false;
    bool whole = watch_run(watch, error);
    /* A file can be read again, but what a failed live run saw would be gone for good. */
    if (!whole && settings->watch.backend.source.files.count)
        return false;
    if (!write_graph(watch, settings, output, error))
        return false;
    /* The table prints losses itself. In other formats they are easy to miss, so they are logged. */
    if (settings->format && !output_file_reader_left(output))
        watch_log_losses(watch);
    return whole;
}

static bool write_saved(struct saved_map *map, const struct map_settings *settings, struct output_file *output,
                        struct error *error)
{
    if (settings->filter.services.count) {
        json_decref(map->document);
        map->document = NULL;
    }
    FILE *stream = narrow(map->snapshot, settings, error) ? output_file_begin(output, error) : NULL;

    return stream &&
           (saved_map_write(map, &TOPOLOGY_FORMATS[settings->format], stream) || error_set(error, "out of memory")) &&
           output_file_finish(output, error);
}

static enum exit_status map_history(const struct map_settings *settings, const struct operands *operands,
                                    struct error *error)
{
    const struct remote_settings *remote = &settings->remote;
    struct client *client = NULL;
    struct saved_map map = {0};
    char path[CLIENT_PATH_SIZE];

    if (!remote_verify(remote, operands, false, error))
        return STATUS_USAGE;
    enum exit_status status = remote_open(remote, ROLE_VIEWER, (struct client_options){0}, &client, error);
    if (status == STATUS_DONE) {
        struct output_file *output = output_file_open(settings->output, false, error);
        remote_topology_path(remote->since_ns, remote->until_ns, path);
        if (!output || !saved_map_fetch(&map, client, path, error) || !write_saved(&map, settings, output, error))
            status = STATUS_FAILED;
        output_file_destroy(output);
    }
    saved_map_release(&map);
    client_destroy(client);
    return status;
}

static enum exit_status map_saved(const struct map_settings *settings, const struct operands *operands,
                                  struct output_file *output, struct error *error)
{
    const struct file_list *files = &settings->watch.backend.source.files;
    const char *stray = flags_find_given(operands, WATCH_FLAGS, "--read");
    struct saved_map map = {0};

    stray = stray ? stray : flags_find_given(operands, TRACES_FLAGS, NULL);
    stray = stray ? stray : flags_find_given(operands, SCOPE_FLAGS, NULL);
    if (stray)
        return error_usage(error, "%s is for captures, and %s is a saved topology", stray, files->paths[0]);
    if (files->count > 1)
        return error_usage(error, "%s is a saved topology, which is read alone; `talkmap diff` compares two",
                           files->paths[0]);
    bool done = saved_map_load(&map, files->paths[0], error) && write_saved(&map, settings, output, error);
    saved_map_release(&map);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static enum exit_status run_map(void *argument, const struct operands *operands, struct error *error)
{
    const struct map_settings *settings = argument;
    const struct file_list *files = &settings->watch.backend.source.files;
    struct watch watch = {0};

    if (!files_keep_all_apart(settings->output, files, error) ||
        !files_keep_apart(settings->output, settings->watch.keylog_path, error) ||
        !files_keep_apart(settings->output, settings->remote.token_path, error))
        return STATUS_USAGE;
    if (remote_is_wanted(&settings->remote))
        return map_history(settings, operands, error);
    enum exit_status status = backend_verify(&settings->watch.backend, error);
    if (status != STATUS_DONE)
        return status;
    struct output_file *output = output_file_open(settings->output, false, error);
    if (!output || !watch_prepare(&settings->watch, settings->output, error))
        status = STATUS_FAILED;
    else if (files->count && saved_map_recognize(files->paths[0], output))
        status = map_saved(settings, operands, output, error);
    else
        status = map_traffic(&watch, settings, output, error) ? STATUS_DONE : STATUS_FAILED;
    watch_close(&watch);
    output_file_destroy(output);
    return status;
}

static const struct flag_group MAP_GROUPS[] = {
    {"Output", MAP_FLAGS, 0},
    {NULL, OUTPUT_FLAGS, offsetof(struct map_settings, output)},
    {NULL, SERVICE_FILTER_FLAGS, offsetof(struct map_settings, filter)},
    REMOTE_FLAG_GROUPS(offsetof(struct map_settings, remote)),
    {"Traces", TRACES_FLAGS, offsetof(struct map_settings, watch)},
    WATCH_FLAG_GROUPS(offsetof(struct map_settings, watch)),
    {0},
};

static const struct example MAP_EXAMPLES[] = {
    {"sudo talkmap map --duration 10s", "Who talks to whom on this machine"},
    {"sudo talkmap map --cgroup /sys/fs/cgroup/system.slice/nginx.service", "One service, until Ctrl-C"},
    {"sudo talkmap map --duration 1m --format dot | dot -Tsvg > map.svg", "A picture"},
    {"talkmap map -r capture.pcap --format json -o map.json", "A capture file, with no privileges"},
    {"talkmap map -r map.json --format html -o map.html", "A saved map, in another format"},
    {"sudo talkmap map --since 1h --service orders", "The last hour of one service, from the daemon"},
    {0},
};

const struct command MAP_COMMAND = {
    .name = "map",
    .summary = "Watch, then print the graph of who talks to whom",
    .description = "Watches until --duration is over, or until SIGINT or SIGTERM, then prints the graph: who calls\n"
                   "whom, with calls, errors, latency and bytes on each edge. With no scope it watches the whole\n"
                   "machine. With --since it asks the daemon, and -r also reads a map that was saved as JSON.\n",
    .groups = MAP_GROUPS,
    .examples = MAP_EXAMPLES,
    .settings_size = sizeof(struct map_settings),
    .run = run_map,
};
