#include <errno.h>
#include <malloc.h>
#include <signal.h>

#include "base/clock.h"
#include "cli/commands/serve_settings.h"
#include "daemon/reload.h"
#include "daemon/status.h"
#include "daemon/steps.h"
#include "output/metrics/metrics.h"
#include "proc/usage/meter.h"
#include "store/store.h"
#include "symbols/cache/symbol_cache.h"
#include "task/recording/always_on.h"
#include "task/tasks.h"

#define STEP_TIMEOUT_NS (2 * SECOND_NS)

struct serve {
    const struct serve_settings *settings;
    struct watch watch;
    struct server *server;
    struct saver_options sampling;
    bool has_rules;
    struct schedule *schedule;
    struct roster *roster; /* both NULL if a file is served */
    struct meter *meter;
    struct steps steps;
    struct status status;
};

static bool is_live(const struct serve *serve)
{
    return !serve->settings->watch.backend.source.files.count;
}

static void offer_call(void *listener, const struct call_site *site, const struct call *call)
{
    struct serve *serve = listener;

    saver_offer(schedule_saver(serve->schedule), site, call);
    policies_offer(serve->steps.policies, site, call);
}

static struct sample redact(void *listener, const struct call *call)
{
    return saver_redact(schedule_saver(((struct serve *)listener)->schedule), call);
}

static void keep_trace(void *listener, struct trace *trace)
{
    saver_take_trace(schedule_saver(((struct serve *)listener)->schedule), trace);
}

static void advance(void *listener, uint64_t now_ns)
{
    steps_advance(&((struct serve *)listener)->steps, now_ns);
}

static bool take_requests(void *listener)
{
    struct serve *serve = listener;

    if (schedule_has_requests(serve->schedule))
        steps_take_requests(&serve->steps, clock_read_ns(CLOCK_REALTIME));
    return true;
}

/* Threads inherit the mask, so each signal goes to the thread that waits for it. */
static void block_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

/* By default each thread has a heap of its own, and keeps there what its largest sum of history needed. */
static void share_one_heap(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, (int)MIB);
}

/* The folder and the port come before the capture: a daemon that is refused has attached nothing. */
static bool open_store_and_server(struct serve *serve, struct error *error)
{
    const struct serve_settings *settings = serve->settings;
    bool pcap = backend_wanted(&settings->watch.backend) == BACKEND_PCAP;
    const char *live_backend = pcap ? "pcap" : "ebpf";
    struct store_options options = {
        .folder = settings->server.data_directory,
        .backend = is_live(serve) ? live_backend : "file",
        .retention_ns = settings->retention_ns,
        .max_disk_bytes = settings->max_disk_bytes,
        .capture_buffer_bytes = settings->watch.backend.source.buffer_bytes,
        .step_timeout_ns = is_live(serve) ? STEP_TIMEOUT_NS : 0,
        .replay = !is_live(serve),
    };

    serve->status.store = store_open(&options, error);
    serve->server = serve->status.store ? server_create(&settings->server, error) : NULL;
    if (!serve->server)
        return false;
    serve->sampling = (struct saver_options){
        .store = serve->status.store,
        .counters = &serve->watch.counters,
        .exporter = serve->status.exporter,
        .keeps_traces = settings->watch.traces,
        .redact = !settings->watch.no_redact,
        .metadata_only = settings->watch.metadata_only,
    };
    return own_api_init(&serve->sampling.own_api, is_live(serve) ? server_address(serve->server) : &(struct address){0},
                        options.folder, error);
}

static bool prepare_profiling(struct serve *serve, struct error *error)
{
    serve->status.symbols = symbol_cache_create(SYMBOL_CACHE_DEFAULT_BYTES);
    if (!serve->status.symbols)
        return error_set(error, "out of memory");
    if (!is_live(serve))
        return true;
    serve->roster = roster_create(&serve->settings->watch.backend.source.scope, error);
    return serve->roster != NULL;
}

static bool open_capture(struct serve *serve, struct error *error)
{
    struct watch_hooks hooks = {
        .listener = serve,
        .on_call = offer_call,
        .messages = schedule_message_limits(serve->schedule),
        .redact = redact,
        .on_trace = keep_trace,
        .on_alarm = advance,
        .on_turn = take_requests,
        .wake = {.fd = schedule_descriptor(serve->schedule), .events = POLLIN},
        .announces = true,
    };

    serve->status.metrics = metrics_create();
    serve->meter = is_live(serve) ? meter_create() : NULL;
    if (!serve->status.metrics || (is_live(serve) && !serve->meter))
        return error_set(error, "out of memory");
    if (!watch_open(&serve->watch, &serve->settings->watch, &hooks, error))
        return false;
    saver_use_linker(schedule_saver(serve->schedule), serve->watch.linker);
    serve->steps = (struct steps){
        .flow = serve->watch.flow,
        .graph = serve->watch.graph,
        .source = serve->watch.source,
        .metrics = serve->status.metrics,
        .store = serve->status.store,
        .schedule = serve->schedule,
        .roster = serve->roster,
        .meter = serve->meter,
        .counters = &serve->watch.counters,
    };
    steps_begin(&serve->steps);
    return true;
}

static bool open_tasks(struct serve *serve, struct error *error)
{
    struct tasks_options options = {
        .store = serve->status.store,
        .schedule = is_live(serve) ? serve->schedule : NULL,
        .roster = serve->roster,
        .symbols = serve->status.symbols,
        .backend = serve->watch.source->backend,
        .retention_ns = serve->settings->retention_ns,
        .async_profiler = *serve->settings->async_profiler ? serve->settings->async_profiler : NULL,
        .policies_attach = serve->settings->attach_jvm,
    };

    serve->status.tasks = tasks_create(&options, error);
    if (!serve->status.tasks)
        return false;
    /* Tasks that resume begin with the capture. */
    schedule_take_requests(serve->schedule, serve->watch.source->start_ns);
    schedule_advance(serve->schedule, serve->watch.source->start_ns);
    steps_begin(&serve->steps);
    return true;
}

static bool open_policies(struct serve *serve, struct error *error)
{
    struct policy_loader_options options = {
        .store = serve->status.store,
        .tasks = serve->status.tasks,
        .roster = serve->roster,
        .files = &serve->settings->policy_files,
    };

    serve->status.policy_loader = policy_loader_create(&options, error);
    if (!serve->status.policy_loader)
        return false;
    serve->steps.policies = policy_loader_policies(serve->status.policy_loader);
    serve->status.reload = reload_create(serve->settings->rules.path, serve->settings->watch.backend.names_path,
                                         serve->schedule, serve->status.policy_loader, error);
    return serve->status.reload != NULL;
}

static bool open_always_on(struct serve *serve, struct error *error)
{
    struct always_on_options options = {
        .store = serve->status.store,
        .roster = serve->roster,
        .symbols = serve->status.symbols,
        .every_ns = serve->settings->profile_every_ns,
        .for_ns = serve->settings->profile_for_ns,
        .events = serve->settings->profile_events,
        .async_profiler = *serve->settings->async_profiler ? serve->settings->async_profiler : NULL,
        .may_attach = serve->settings->attach_jvm,
    };

    if (!options.every_ns)
        return true;
    serve->status.profile_every_ns = options.every_ns;
    serve->status.always_on = always_on_start(&options, error);
    return serve->status.always_on != NULL;
}

static bool begin_serving(struct serve *serve, struct error *error)
{
    struct server_backend backend = status_backend(&serve->status);
    const char *samples = serve->has_rules ? ""
                          : serve->settings->watch.traces
                              ? "; keeping no samples or traces outside tasks (--5xx keeps those of failing calls)"
                              : "; keeping no samples outside tasks (--5xx keeps failing calls)";
    char suffix[256];

    if (!server_start(serve->server, &backend, error))
        return false;
    snprintf(suffix, sizeof suffix, "%s; listening on %s", samples, server_url(serve->server));
    watch_announce(&serve->watch, suffix);
    return true;
}

static bool capture(struct serve *serve, struct error *error)
{
    bool whole = watch_run(&serve->watch, error);

    steps_finish(&serve->steps);
    schedule_close(serve->schedule);
    watch_log_losses(&serve->watch);
    return whole;
}

static bool serve_file(struct serve *serve, struct error *error)
{
    struct pollfd stop = {.fd = serve->watch.stop.descriptor, .events = POLLIN};

    if (!capture(serve, error))
        return false;
    store_flush(serve->status.store);
    if (poll(&stop, 1, 0) > 0)
        return true;
    serve->status.file_start_ns = serve->watch.source->start_ns;
    serve->status.file_end_ns = serve->steps.start_ns;
    if (!begin_serving(serve, error))
        return false;
    while (poll(&stop, 1, -1) < 0) {
        if (errno != EINTR)
            return error_set(error, "cannot wait for a signal: %m");
    }
    return true;
}

static void close_all(struct serve *serve)
{
    if (serve->schedule)
        schedule_close(serve->schedule);
    policies_stop(serve->steps.policies);
    tasks_close(serve->status.tasks);
    server_destroy(serve->server);
    reload_destroy(serve->status.reload);
    always_on_stop(serve->status.always_on);
    tasks_destroy(serve->status.tasks);
    /* While the watch is open, a second signal still ends a wait for the disk. */
    if (serve->status.store)
        store_flush(serve->status.store);
    watch_close(&serve->watch);
    policy_loader_destroy(serve->status.policy_loader);
    schedule_destroy(serve->schedule);
    exporter_destroy(serve->status.exporter);
    roster_destroy(serve->roster);
    meter_destroy(serve->meter);
    symbol_cache_destroy(serve->status.symbols);
    metrics_destroy(serve->status.metrics);
    store_close(serve->status.store);
}

/* Any task may be a profile. */
static bool prepare_confinement(const struct serve_settings *settings, struct error *error)
{
    struct confinement_plan plan = watch_plan(&settings->watch);

    plan.work |= WORK_NETWORK | (plan.input_count ? 0 : WORK_PROFILES);
    plan.folder = settings->server.data_directory;
    plan.reread[0] = settings->rules.path;
    plan.reread[1] = settings->watch.backend.names_path;
    return confinement_prepare(&plan, error);
}

static enum exit_status run_serve(void *argument, const struct operands *operands, struct error *error)
{
    struct serve_settings *settings = argument;
    struct serve serve = {.settings = settings};
    struct rules *rules = NULL;
    enum exit_status status = STATUS_DONE;

    (void)operands;
    if (rule_settings_given(&settings->rules))
        status = rule_settings_read(&settings->rules, &rules, error);
    if (status == STATUS_DONE)
        status = serve_settings_complete(settings, error);
    if (status == STATUS_DONE && !prepare_confinement(settings, error))
        status = STATUS_FAILED;
    if (status == STATUS_DONE && settings->export.url &&
        !(serve.status.exporter = exporter_create(&settings->export, error)))
        status = STATUS_USAGE;
    if (status != STATUS_DONE) {
        rules_destroy(rules);
        policy_files_release(&settings->policy_files);
        return status;
    }
    serve.has_rules = rules && rules_count(rules);
    block_signals();
    share_one_heap();
    if (open_store_and_server(&serve, error))
        serve.schedule = schedule_create(&serve.sampling, rules, error);
    else
        rules_destroy(rules);
    bool done = serve.schedule && prepare_profiling(&serve, error) && open_capture(&serve, error) &&
                open_tasks(&serve, error) && open_policies(&serve, error) && open_always_on(&serve, error) &&
                (is_live(&serve) ? begin_serving(&serve, error) && capture(&serve, error) : serve_file(&serve, error));
    close_all(&serve);
    policy_files_release(&settings->policy_files);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static const struct flag_group SERVE_GROUPS[] = {
    {"The API", SERVE_API_FLAGS, 0},
    {"History", SERVE_HISTORY_FLAGS, 0},
    {"Which calls to keep as samples (with none of these, only those of tasks)", RULE_FLAGS,
     offsetof(struct serve_settings, rules)},
    {"Traces (it keeps those of its samples)", TRACES_FLAGS, offsetof(struct serve_settings, watch)},
    {NULL, SERVE_TRACE_FLAGS, 0},
    {"Profiles and policies", SERVE_PROFILE_FLAGS, 0},
    WATCH_FLAG_GROUPS(offsetof(struct serve_settings, watch)),
    {0},
};

static const struct example SERVE_EXAMPLES[] = {
    {"sudo talkmap serve", "The whole machine, on " SERVER_DEFAULT_LISTEN},
    {"sudo talkmap serve --5xx --retention 7d --max-disk 200M", "With failing calls, and a smaller history"},
    {"sudo talkmap serve --policy policy.yaml --profile-every 1m", "With profiles that take themselves"},
    {"sudo talkmap serve --5xx --otlp-endpoint http://127.0.0.1:4318",
     "With the traces of failing calls, exported too"},
    {"talkmap serve -r capture.pcap --data data", "A capture file, through the same API"},
    {0},
};

const struct command SERVE_COMMAND = {
    .name = "serve",
    .summary = "Keep history, run tasks, and serve the API and metrics",
    .description = "Runs until SIGINT or SIGTERM. It keeps the map's history, runs tasks and policies, and serves\n"
                   "them with Prometheus metrics over HTTP. Requests need a token from the data folder:\n"
                   "metrics.token, viewer.token or operator.token. SIGHUP reads --rules again.\n",
    .groups = SERVE_GROUPS,
    .examples = SERVE_EXAMPLES,
    .settings_size = sizeof(struct serve_settings),
    .run = run_serve,
};
