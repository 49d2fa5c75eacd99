#include "cli/watch.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "flow/flow.h"
#include "graph/graph.h"
#include "output/progress.h"
#include "trace/linker.h"

#define DEFAULT_REQUEST_TIMEOUT_NS (60 * SECOND_NS)
#define LONGEST_SLEEP_MS 250
#define MAX_FILES 65536

static bool take_file(void *target, const char *text, struct error *error)
{
    static const char *paths[MAX_FILES];
    struct file_list *files = target;

    if (files->count == MAX_FILES)
        return error_set(error, "more than %d files", MAX_FILES);
    for (size_t index = 0; !strcmp(text, "-") && index < files->count; index++) {
        if (!strcmp(paths[index], "-"))
            return error_set(error, "standard input can be read only once");
    }
    paths[files->count++] = text;
    files->paths = paths;
    return true;
}

const struct flag WATCH_FLAGS[] = {
    {.name = "--duration",
     .value = "TIME",
     .take = flag_take_duration,
     .offset = offsetof(struct watch_settings, backend.source.duration_ns),
     .help = "Stop after this long, such as 10s or 5m; in a file, in packet time"},
    {.name = "--read",
     .letter = 'r',
     .value = "FILE",
     .take = take_file,
     .offset = offsetof(struct watch_settings, backend.source.files),
     .many = true,
     .help = "Read pcap or pcapng files as one, gzipped or not; - is standard input"},
    {.name = "--per-pid", .offset = offsetof(struct watch_settings, per_pid), .help = "One node for each process"},
    {.name = "--names",
     .value = "FILE",
     .take = flag_take_text,
     .offset = offsetof(struct watch_settings, backend.names_path),
     .once = true,
     .help = "Your own names for services and routes, in YAML or JSON"},
    {.name = "--keylog",
     .value = "FILE",
     .take = flag_take_text,
     .offset = offsetof(struct watch_settings, keylog_path),
     .once = true,
     .help = "Read TLS with the secrets in this SSLKEYLOGFILE, which may grow"},
    {.name = "--request-timeout",
     .value = "TIME",
     .take = flag_take_duration,
     .offset = offsetof(struct watch_settings, request_timeout_ns),
     .help = "When a request with no response counts as unanswered (default 60s)"},
    {.name = "--no-redact", .offset = offsetof(struct watch_settings, no_redact), .help = "Show secrets in samples"},
    {.name = "--metadata-only",
     .offset = offsetof(struct watch_settings, metadata_only),
     .help = "Keep no header, body or query in any sample, whatever a rule asks"},
    {0},
};

const struct flag TRACES_FLAGS[] = {
    {.name = "--traces",
     .offset = offsetof(struct watch_settings, traces),
     .help = "Link each call to the request that caused it"},
    {0},
};

static bool is_live(const struct watch *watch)
{
    return !watch->settings->backend.source.files.count;
}

static bool create_linker(struct watch *watch, uint64_t request_timeout_ns)
{
    watch->linker = linker_create(&(struct linker_options){
        .graph = watch->graph,
        .counters = &watch->counters,
        .counts_calls = watch->settings->traces,
        .request_timeout_ns = request_timeout_ns,
        .redact = watch->hooks.redact,
        .on_trace = watch->hooks.on_trace,
        .listener = watch->hooks.listener,
    });
    return watch->linker != NULL;
}

static bool create_stages(struct watch *watch, struct error *error)
{
    const struct watch_settings *settings = watch->settings;
    uint64_t timeout_ns = settings->request_timeout_ns ? settings->request_timeout_ns : DEFAULT_REQUEST_TIMEOUT_NS;

    watch->graph = graph_create(&(struct graph_options){
        .per_pid = settings->per_pid, .links_calls = settings->traces, .counters = &watch->counters});
    if (!watch->graph || ((settings->traces || watch->hooks.on_trace) && !create_linker(watch, timeout_ns)))
        return error_set(error, "out of memory");
    watch->flow = flow_create(&(struct flow_options){
        .graph = watch->graph,
        .counters = &watch->counters,
        .linker = watch->linker,
        .request_timeout_ns = timeout_ns,
        .on_call = watch->hooks.on_call,
        .on_alarm = watch->hooks.on_alarm,
        .listener = watch->hooks.listener,
    });
    if (!watch->flow)
        return error_set(error, "out of memory");
    flow_keep_messages(watch->flow, watch->hooks.messages);
    flow_link_calls(watch->flow, settings->traces || watch->hooks.links_always);
    return true;
}

struct confinement_plan watch_plan(const struct watch_settings *settings)
{
    const struct source_options *source = &settings->backend.source;
    enum backend wanted = backend_wanted(&settings->backend);
    unsigned live = WORK_PROCESSES | (wanted == BACKEND_PCAP ? 0 : WORK_EBPF) |
                    (wanted == BACKEND_EBPF ? 0 : WORK_PCAP) | (source->tls ? WORK_TLS : 0);

    return (struct confinement_plan){.work = source->files.count ? 0 : live,
                                     .inputs = source->files.paths,
                                     .input_count = source->files.count,
                                     .keylog = settings->keylog_path};
}

bool watch_prepare(const struct watch_settings *settings, const char *output, struct error *error)
{
    struct confinement_plan plan = watch_plan(settings);

    plan.output = output;
    return confinement_prepare(&plan, error);
}

bool watch_open(struct watch *watch, const struct watch_settings *settings, const struct watch_hooks *hooks,
                struct error *error)
{
    watch->settings = settings;
    watch->hooks = *hooks;
    if (!stop_open(&watch->stop, error) || !create_stages(watch, error))
        return false;
    struct backend_settings backend = settings->backend;
    backend.source.traces = watch->linker != NULL;
    if (!is_live(watch))
        confinement_enter(0);
    if (settings->keylog_path && !flow_follow_keylog(watch->flow, settings->keylog_path, error))
        return false;
    watch->source = backend_open(&backend, watch->flow, &watch->counters, error);
    if (watch->source)
        confinement_enter(strcmp(watch->source->backend, "pcap") ? WORK_PCAP : WORK_EBPF | WORK_TLS);
    return watch->source != NULL;
}

void watch_announce(const struct watch *watch, const char *suffix)
{
    const struct source_options *options = &watch->settings->backend.source;
    const char *hint =
        (!options->duration_ns || options->files.count) && isatty(STDERR_FILENO) ? " (Ctrl-C ends the run)" : "";
    char scope[1024];

    if (options->files.count)
        log_line("capturing from %s%s is complete%s%s", options->files.paths[0],
                 options->files.count > 1 ? " and the other files" : "", suffix, hint);
    else
        log_line("capturing with %s%s%s: %s%s%s", watch->source->backend, options->interface ? " on " : "",
                 options->interface ? options->interface : "", scope_describe(&options->scope, scope, sizeof scope),
                 suffix, hint);
}

/* What remains of a live run's duration, else UINT64_MAX: a file source applies the duration itself. */
static uint64_t time_left(const struct watch *watch, uint64_t elapsed_ns)
{
    uint64_t duration_ns = watch->settings->backend.source.duration_ns;

    return duration_ns && is_live(watch) ? time_between(elapsed_ns, duration_ns) : UINT64_MAX;
}

static int sleep_ms(const struct watch *watch, uint64_t left_ns)
{
    const struct source *source = watch->source;
    int interval_ms = source->interval_ms > 0 ? MIN(source->interval_ms, LONGEST_SLEEP_MS) : LONGEST_SLEEP_MS;

    if (is_live(watch))
        left_ns = MIN(left_ns, time_between(source->now_ns, flow_alarm(watch->flow)));
    return (int)MIN((uint64_t)interval_ms, left_ns / MILLISECOND_NS + 1);
}

enum turn {
    TURN_AGAIN,
    TURN_OVER,
    TURN_UNWANTED, /* the command has no use for more */
    TURN_FAILED,
};

static enum turn take_turn(struct watch *watch, uint64_t began_ns, struct error *error)
{
    struct source *source = watch->source;
    const struct watch_hooks *hooks = &watch->hooks;
    enum source_state state = source->read(source, error);
    uint64_t left_ns = time_left(watch, clock_read_ns(CLOCK_MONOTONIC) - began_ns);
    struct pollfd waits[] = {
        {.fd = watch->stop.descriptor, .events = POLLIN},
        hooks->wake,
        {.fd = source->descriptor, .events = POLLIN},
    };

    if (state == SOURCE_FAILED)
        return TURN_FAILED;
    if (state == SOURCE_ENDED || !left_ns)
        return TURN_OVER;
    if (hooks->on_turn && !hooks->on_turn(hooks->listener))
        return TURN_UNWANTED;
    if (poll(waits, ARRAY_LENGTH(waits), state == SOURCE_IDLE ? sleep_ms(watch, left_ns) : 0) < 0 && errno != EINTR) {
        error_set(error, "cannot wait for events: %m");
        return TURN_FAILED;
    }
    if (waits[0].revents)
        return TURN_OVER;
    return waits[1].revents & (POLLERR | POLLHUP | POLLNVAL) ? TURN_UNWANTED : TURN_AGAIN;
}

bool watch_run(struct watch *watch, struct error *error)
{
    struct source *source = watch->source;
    uint64_t began_ns = clock_read_ns(CLOCK_MONOTONIC);
    bool shows_progress = !is_live(watch) && !watch->hooks.uses_terminal && isatty(STDERR_FILENO);
    struct progress progress = {.stream = stderr};
    struct error later_error;
    enum turn turn = TURN_AGAIN;

    if (is_live(watch) && !watch->hooks.announces)
        watch_announce(watch, "");
    while ((turn = take_turn(watch, began_ns, error)) == TURN_AGAIN) {
        if (shows_progress)
            progress_update(&progress, source->progress, clock_read_ns(CLOCK_MONOTONIC) - began_ns);
    }
    progress_clear(&progress);
    /* Finishing would warn that the file's rest is unread, which is expected after `| head`. */
    if (turn == TURN_UNWANTED && !is_live(watch))
        return true;
    bool finished = source->finish(source, turn == TURN_FAILED ? &later_error : error);
    if (watch->linker)
        linker_flush(watch->linker);
    return finished && turn != TURN_FAILED;
}

struct snapshot *watch_snapshot(struct watch *watch)
{
    flow_settle(watch->flow);
    return graph_snapshot(watch->graph, watch->source->backend, watch->source->start_ns, watch->source->now_ns);
}

void watch_log_losses(const struct watch *watch)
{
    const struct counters *counters = &watch->counters;

    if (counters->lost_events)
        log_line("events lost: %" PRIu64 "%s", counters->lost_events,
                 is_live(watch) ? "; narrow the scope or raise --buffer-size" : "");
    if (counters->gaps)
        log_line("gaps in streams: %" PRIu64 "; the calls in them are missing", counters->gaps);
    for (size_t index = 0; index < counters->limit_count; index++)
        log_line("limit reached, %s: %" PRIu64, counters->limits[index].name, counters->limits[index].count);
}

void watch_close(struct watch *watch)
{
    if (watch->source)
        watch->source->destroy(watch->source);
    flow_destroy(watch->flow);
    linker_destroy(watch->linker);
    graph_destroy(watch->graph);
    stop_close(&watch->stop);
}
