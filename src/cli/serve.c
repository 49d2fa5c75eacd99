#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/files.h"
#include "cli/stop.h"
#include "cli/watch.h"
#include "daemon/reload.h"
#include "daemon/status.h"
#include "daemon/steps.h"
#include "output/metrics.h"
#include "store/store.h"

#define DEFAULT_RETENTION_NS (30 * SECOND_NS * 24 * 3600)
#define DEFAULT_MAX_DISK (1024 * MIB)
#define SYSTEM_DATA "/var/lib/talkmap"
#define STEP_PATIENCE_NS (2 * SECOND_NS)

struct serve_settings {
    struct watch_settings watch;
    struct server_options server;
    const char *listen;
    const char *rules_path;
    uint64_t retention_ns;
    uint64_t max_disk_bytes;
    char default_data[PATH_MAX];
};

struct serve {
    const struct serve_settings *settings;
    struct watch watch;
    struct server *server;
    struct sampling_context sampling;
    struct runs *runs;
    struct steps steps;
    struct status status;
};

static bool take_max_disk(void *target, const char *text, struct error *error)
{
    uint64_t *bytes = target;

    return (units_parse_size(text, bytes) && *bytes >= STORE_MIN_DISK) ||
           error_set(error, "expected a size of at least %zuK, such as 500M or 2G", STORE_MIN_DISK / KIB);
}

#define TEXT_FLAG(flag, kind, member, sentence)                                                                        \
    {                                                                                                                  \
        .name = (flag), .value = (kind), .take = flag_take_text, .offset = offsetof(struct serve_settings, member),    \
        .help = (sentence)                                                                                             \
    }

static const struct flag API_FLAGS[] = {
    TEXT_FLAG("--listen", "ADDRESS", listen, "Where to listen (default " SERVER_DEFAULT_LISTEN ")"),
    TEXT_FLAG("--tls-cert", "FILE", server.tls_certificate, "Serve HTTPS with this PEM certificate"),
    TEXT_FLAG("--tls-key", "FILE", server.tls_key, "Its private key"),
    {.name = "--public-metrics",
     .offset = offsetof(struct serve_settings, server.public_metrics),
     .help = "Let anybody read /metrics"},
    {0},
};

static const struct flag HISTORY_FLAGS[] = {
    TEXT_FLAG("--data", "PATH", server.data_directory, "Folder of history and tokens (for root, " SYSTEM_DATA ")"),
    {.name = "--retention",
     .value = "TIME",
     .take = flag_take_duration,
     .offset = offsetof(struct serve_settings, retention_ns),
     .help = "Delete what is older than this (default 30d)"},
    {.name = "--max-disk",
     .value = "SIZE",
     .take = take_max_disk,
     .offset = offsetof(struct serve_settings, max_disk_bytes),
     .help = "Delete the oldest to stay under this (default 1G)"},
    {.name = "--rules",
     .value = "FILE",
     .take = flag_take_text,
     .offset = offsetof(struct serve_settings, rules_path),
     .once = true,
     .help = "Keep samples by these rules; SIGHUP reads them again"},
    {0},
};

/* It makes the folders above, and leaves the last to the store. */
static bool choose_data(struct serve_settings *settings, struct error *error)
{
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    char *path = settings->default_data;

    if (!geteuid())
        snprintf(path, PATH_MAX, SYSTEM_DATA);
    else if (state && *state == '/')
        snprintf(path, PATH_MAX, "%s/talkmap", state);
    else if (home && *home == '/')
        snprintf(path, PATH_MAX, "%s/.local/state/talkmap", home);
    else
        return error_set(error, "HOME is not set, so name a folder with --data");
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    settings->server.data_directory = path;
    return true;
}

static enum exit_status complete_settings(struct serve_settings *settings, struct error *error)
{
    const char *listen = settings->listen ? settings->listen : SERVER_DEFAULT_LISTEN;

    if (!server_parse_listen(listen, &settings->server.listen, error)) {
        error_set(error, "--listen %.200s: %s", listen, error->text);
        return STATUS_USAGE;
    }
    if (!settings->server.tls_certificate != !settings->server.tls_key) {
        error_set(error, "--tls-cert and --tls-key go together");
        return STATUS_USAGE;
    }
    settings->retention_ns = settings->retention_ns ? settings->retention_ns : DEFAULT_RETENTION_NS;
    settings->max_disk_bytes = settings->max_disk_bytes ? settings->max_disk_bytes : DEFAULT_MAX_DISK;
    enum exit_status status = backend_verify(&settings->watch.backend, error);
    if (status == STATUS_DONE && !settings->server.data_directory && !choose_data(settings, error))
        return STATUS_USAGE;
    return status;
}

static bool is_live(const struct serve *serve)
{
    return !serve->settings->watch.backend.source.file;
}

static void offer_call(void *listener, const struct call_site *site, const struct call *call)
{
    runs_offer(((struct serve *)listener)->runs, site, call);
}

static void advance(void *listener, uint64_t now_ns)
{
    steps_advance(&((struct serve *)listener)->steps, now_ns);
}

static bool take_orders(void *listener)
{
    struct serve *serve = listener;

    if (runs_have_orders(serve->runs))
        steps_take_orders(&serve->steps, clock_read_ns(CLOCK_REALTIME));
    return true;
}

/* Threads inherit this, so each signal waits for the one that takes it. */
static void block_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

/* The folder and the port come before the capture: a daemon that is refused has attached nothing. */
static bool claim(struct serve *serve, struct error *error)
{
    const struct serve_settings *settings = serve->settings;
    bool pcap = backend_wanted(&settings->watch.backend) == BACKEND_PCAP;
    const char *live_backend = pcap ? "pcap" : "ebpf";
    struct store_options options = {
        .folder = settings->server.data_directory,
        .backend = is_live(serve) ? live_backend : "file",
        .retention_ns = settings->retention_ns,
        .max_disk_bytes = settings->max_disk_bytes,
        .patience_ns = is_live(serve) ? STEP_PATIENCE_NS : 0,
        .replay = !is_live(serve),
    };

    serve->status.store = store_open(&options, error);
    serve->server = serve->status.store ? server_create(&settings->server, error) : NULL;
    if (!serve->server)
        return false;
    serve->sampling = (struct sampling_context){
        .store = serve->status.store,
        .counters = &serve->watch.counters,
        .redact = !settings->watch.no_redact,
    };
    return own_api_init(&serve->sampling.own_api, is_live(serve) ? server_address(serve->server) : &(struct address){0},
                        options.folder, error);
}

static bool open_capture(struct serve *serve, struct error *error)
{
    struct watch_hooks hooks = {
        .listener = serve,
        .on_call = offer_call,
        .messages = runs_message_limits(serve->runs),
        .on_alarm = advance,
        .on_turn = take_orders,
        .wake = {.fd = runs_descriptor(serve->runs), .events = POLLIN},
        .announces = true,
    };

    serve->status.metrics = metrics_create();
    if (!serve->status.metrics)
        return error_set(error, "out of memory");
    if (!watch_open(&serve->watch, &serve->settings->watch, &hooks, error))
        return false;
    serve->steps = (struct steps){
        .flow = serve->watch.flow,
        .graph = serve->watch.graph,
        .source = serve->watch.source,
        .metrics = serve->status.metrics,
        .store = serve->status.store,
        .runs = serve->runs,
    };
    steps_begin(&serve->steps);
    return true;
}

static bool open_tasks(struct serve *serve, struct error *error)
{
    struct tasks_options options = {
        .store = serve->status.store,
        .runs = is_live(serve) ? serve->runs : NULL,
        .backend = serve->watch.source->backend,
        .retention_ns = serve->settings->retention_ns,
    };

    serve->status.tasks = tasks_create(&options, error);
    if (!serve->status.tasks)
        return false;
    /* Those that resume take all from the start of the capture. */
    runs_review(serve->runs, serve->watch.source->start_ns);
    runs_switch(serve->runs, serve->watch.source->start_ns);
    steps_begin(&serve->steps);
    serve->status.reload = reload_create(serve->settings->rules_path, serve->runs, error);
    return serve->status.reload != NULL;
}

static bool begin_serving(struct serve *serve, struct error *error)
{
    struct server_backend backend = status_backend(&serve->status);
    char suffix[128];

    if (!server_start(serve->server, &backend, error))
        return false;
    snprintf(suffix, sizeof suffix, "; listening on %s", server_url(serve->server));
    watch_announce(&serve->watch, suffix);
    return true;
}

static bool capture(struct serve *serve, struct error *error)
{
    bool whole = watch_run(&serve->watch, error);

    steps_finish(&serve->steps);
    runs_close(serve->runs);
    watch_log_losses(&serve->watch);
    return whole;
}

static bool serve_file(struct serve *serve, struct error *error)
{
    struct pollfd stop = {.fd = stop_descriptor(serve->watch.stop), .events = POLLIN};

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
    if (serve->runs)
        runs_close(serve->runs);
    server_destroy(serve->server);
    reload_destroy(serve->status.reload);
    tasks_destroy(serve->status.tasks);
    /* While the watch is open, a second signal still ends a wait for the disk. */
    if (serve->status.store)
        store_flush(serve->status.store);
    watch_close(&serve->watch);
    runs_destroy(serve->runs);
    metrics_destroy(serve->status.metrics);
    store_close(serve->status.store);
}

static enum exit_status run_serve(void *argument, const struct operands *operands, struct error *error)
{
    struct serve_settings *settings = argument;
    struct serve serve = {.settings = settings};
    struct rules *rules = NULL;
    enum exit_status status = STATUS_DONE;

    (void)operands;
    if (settings->rules_path)
        status = files_load_rules(settings->rules_path, &rules, error);
    if (status == STATUS_DONE)
        status = complete_settings(settings, error);
    if (status != STATUS_DONE) {
        rules_destroy(rules);
        return status;
    }
    block_signals();
    if (claim(&serve, error))
        serve.runs = runs_create(&serve.sampling, rules, error);
    else
        rules_destroy(rules);
    bool done = serve.runs && open_capture(&serve, error) && open_tasks(&serve, error) &&
                (is_live(&serve) ? begin_serving(&serve, error) && capture(&serve, error) : serve_file(&serve, error));
    close_all(&serve);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static const struct flag_group SERVE_GROUPS[] = {
    {"The API", API_FLAGS, 0},
    {"History", HISTORY_FLAGS, 0},
    WATCH_FLAG_GROUPS(offsetof(struct serve_settings, watch)),
    {0},
};

static const struct example SERVE_EXAMPLES[] = {
    {"sudo talkmap serve", "The whole machine, on " SERVER_DEFAULT_LISTEN},
    {"sudo talkmap serve --rules rules.yaml --retention 7d --max-disk 200M", "With samples, and a smaller history"},
    {"talkmap serve -r capture.pcap --data data", "A capture file, through the same API"},
    {0},
};

const struct command SERVE_COMMAND = {
    .name = "serve",
    .summary = "Keep history, run tasks, and serve the API and metrics",
    .description = "Runs until SIGINT or SIGTERM. It keeps the map's history, takes sampling tasks, and serves\n"
                   "both with Prometheus metrics over HTTP. Requests need a token from the data folder:\n"
                   "metrics.token, viewer.token or operator.token.\n",
    .groups = SERVE_GROUPS,
    .examples = SERVE_EXAMPLES,
    .settings_size = sizeof(struct serve_settings),
    .run = run_serve,
};
