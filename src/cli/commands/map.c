#include "cli/files.h"
#include "cli/watch.h"
#include "output/file.h"
#include "output/topology/topology.h"

struct map_settings {
    struct watch_settings watch;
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

static bool write_graph(struct watch *watch, const struct topology_format *format, struct output_file *output,
                        struct error *error)
{
    struct snapshot *snapshot = watch_snapshot(watch);

    if (!snapshot)
        return error_set(error, "out of memory");
    FILE *stream = output_file_begin(output, error);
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
    if (!write_graph(watch, &TOPOLOGY_FORMATS[settings->format], output, error))
        return false;
    /* The table prints losses itself. In other formats they are easy to miss, so they are logged. */
    if (settings->format && !output_file_reader_left(output))
        watch_log_losses(watch);
    return whole;
}

static enum exit_status run_map(void *argument, const struct operands *operands, struct error *error)
{
    const struct map_settings *settings = argument;
    struct watch watch = {0};

    (void)operands;
    if (!files_keep_all_apart(settings->output, &settings->watch.backend.source.files, error))
        return STATUS_USAGE;
    enum exit_status status = backend_verify(&settings->watch.backend, error);
    if (status != STATUS_DONE)
        return status;
    struct output_file *output = output_file_open(settings->output, false, error);
    bool done = output && map_traffic(&watch, settings, output, error);
    watch_close(&watch);
    output_file_destroy(output);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static const struct flag_group MAP_GROUPS[] = {
    {"Output", MAP_FLAGS, 0},
    {NULL, OUTPUT_FLAGS, offsetof(struct map_settings, output)},
    WATCH_FLAG_GROUPS(offsetof(struct map_settings, watch)),
    {0},
};

static const struct example MAP_EXAMPLES[] = {
    {"sudo talkmap map --duration 10s", "Who talks to whom on this machine"},
    {"sudo talkmap map --cgroup /sys/fs/cgroup/system.slice/nginx.service", "One service, until Ctrl-C"},
    {"sudo talkmap map --duration 1m --format dot | dot -Tsvg > map.svg", "A picture"},
    {"talkmap map -r capture.pcap --format json -o map.json", "A capture file, with no privileges"},
    {0},
};

const struct command MAP_COMMAND = {
    .name = "map",
    .summary = "Watch, then print the graph of who talks to whom",
    .description = "Watches until --duration is over, or until SIGINT or SIGTERM, then prints the graph: who calls\n"
                   "whom, with calls, errors, latency and bytes on each edge. With no scope it watches the whole\n"
                   "machine.\n",
    .groups = MAP_GROUPS,
    .examples = MAP_EXAMPLES,
    .settings_size = sizeof(struct map_settings),
    .run = run_map,
};
