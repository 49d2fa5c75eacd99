#include "cli/commands/serve_settings.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/files.h"
#include "profile/event.h"
#include "server/http/listener.h"
#include "store/store.h"

#define DEFAULT_RETENTION_NS (30 * SECOND_NS * 24 * 3600)
#define DEFAULT_MAX_DISK (1024 * MIB)
#define SYSTEM_DATA "/var/lib/talkmap"
#define DEFAULT_PROFILE_FOR_NS (10 * SECOND_NS)

static bool take_max_disk(void *target, const char *text, struct error *error)
{
    uint64_t *bytes = target;

    return (units_parse_size(text, bytes) && *bytes >= STORE_MIN_DISK) ||
           error_set(error, "expected a size of at least %zuK, such as 500M or 2G", STORE_MIN_DISK / KIB);
}

static bool take_policy(void *target, const char *text, struct error *error)
{
    struct policy_files *files = target;

    if (files->count == POLICIES_MAX_COUNT)
        return error_set(error, "at most %d policies can be armed", POLICIES_MAX_COUNT);
    files->paths[files->count++] = text;
    return true;
}

static bool take_profile_time(void *target, const char *text, struct error *error)
{
    const uint64_t *time_ns = target;

    return flag_take_duration(target, text, error) && ((*time_ns >= SECOND_NS && *time_ns <= POLICY_MAX_DURATION_NS) ||
                                                       error_set(error, "expected from 1s to 24h"));
}

/* Takes a list too. */
static bool take_profile_events(void *target, const char *text, struct error *error)
{
    unsigned *events = target;
    char word[PROFILE_WORDS_SIZE];

    for (;; text++) {
        enum profile_kind kind;
        size_t length = strcspn(text, ",");
        snprintf(word, sizeof word, "%.*s", (int)length, text);
        if (!profile_kind_parse(word, &kind, error) || kind > PROFILE_HEAP)
            return error_set(error, "beside cpu, always-on profiles can be off-cpu, wall or heap");
        *events |= kind == PROFILE_ON_CPU ? 0 : 1U << kind;
        text += length;
        if (!*text)
            return true;
    }
}

#define TEXT_FLAG(flag, kind, member, sentence)                                                                        \
    {                                                                                                                  \
        .name = (flag), .value = (kind), .take = flag_take_text, .offset = offsetof(struct serve_settings, member),    \
        .help = (sentence)                                                                                             \
    }

const struct flag SERVE_API_FLAGS[] = {
    TEXT_FLAG("--listen", "ADDRESS", listen, "Where to listen (default " SERVER_DEFAULT_LISTEN ")"),
    TEXT_FLAG("--tls-cert", "FILE", server.tls_certificate, "Serve HTTPS with this PEM certificate"),
    TEXT_FLAG("--tls-key", "FILE", server.tls_key, "Its private key"),
    {.name = "--public-metrics",
     .offset = offsetof(struct serve_settings, server.public_metrics),
     .help = "Let anybody read /metrics"},
    {0},
};

const struct flag SERVE_HISTORY_FLAGS[] = {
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
    {0},
};

const struct flag SERVE_TRACE_FLAGS[] = {
    TEXT_FLAG("--otlp-endpoint", "URL", export.url, "Post the kept traces to URL/v1/traces; implies --traces"),
    {0},
};

const struct flag SERVE_PROFILE_FLAGS[] = {
    {.name = "--policy",
     .value = "FILE",
     .take = take_policy,
     .offset = offsetof(struct serve_settings, policy_files),
     .help = "Start tasks by this policy (repeatable); SIGHUP reads it again"},
    {.name = "--profile-every",
     .value = "TIME",
     .take = take_profile_time,
     .offset = offsetof(struct serve_settings, profile_every_ns),
     .help = "Keep an on-CPU profile of each busy service this often"},
    {.name = "--profile-event",
     .value = "EVENT",
     .take = take_profile_events,
     .offset = offsetof(struct serve_settings, profile_events),
     .help = "Keep off-cpu, wall or heap profiles too (repeatable)"},
    {.name = "--profile-for",
     .value = "TIME",
     .take = take_profile_time,
     .offset = offsetof(struct serve_settings, profile_for_ns),
     .help = "How long each is taken (default 10s, or what fits)"},
    {.name = "--attach-jvm",
     .offset = offsetof(struct serve_settings, attach_jvm),
     .help = "Let policies and always-on profiles attach to a JVM"},
    ASYNC_PROFILER_FLAG(offsetof(struct serve_settings, async_profiler)),
    {0},
};

/* Makes the data folder's parents; the store makes the folder itself. */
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

static bool complete_profiling(struct serve_settings *settings, struct error *error)
{
    unsigned turns = 1 + (unsigned)__builtin_popcount(settings->profile_events);

    if ((settings->profile_for_ns || settings->profile_events) && !settings->profile_every_ns)
        return error_set(error, "--profile-%s needs --profile-every", settings->profile_for_ns ? "for" : "event");
    if (settings->profile_for_ns > settings->profile_every_ns)
        return error_set(error, "--profile-for must not be longer than --profile-every");
    if (settings->profile_for_ns * turns > settings->profile_every_ns)
        return error_set(error, "the %u events take turns, so --profile-every must be at least %u times --profile-for",
                         turns, turns);
    if (settings->watch.backend.source.files.count && (settings->policy_files.count || settings->profile_every_ns))
        return error_set(error, "%s needs running processes, which a capture file doesn't have",
                         settings->policy_files.count ? "--policy" : "--profile-every");
    if (!settings->profile_for_ns)
        settings->profile_for_ns = MIN(DEFAULT_PROFILE_FOR_NS, settings->profile_every_ns / turns);
    return true;
}

/* NULL if it is missing or empty. */
static const char *otel_variable(const char *signal, const char *name)
{
    char whole[sizeof "OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE"];

    snprintf(whole, sizeof whole, "OTEL_EXPORTER_OTLP_%s%s", signal, name);
    const char *value = getenv(whole);
    return value && *value ? value : NULL;
}

static const char *otel_setting(const char *name)
{
    const char *value = otel_variable("TRACES_", name);

    return value ? value : otel_variable("", name);
}

/* An endpoint in the environment may be meant for other programs, so it starts no export by itself. */
static void complete_export(struct serve_settings *settings)
{
    struct exporter_options *export = &settings->export;

    if (!export->url && settings->watch.traces) {
        export->url = otel_setting("ENDPOINT");
        export->url_is_whole = otel_variable("TRACES_", "ENDPOINT") != NULL;
    }
    settings->watch.traces |= export->url != NULL;
    export->headers = otel_setting("HEADERS");
    export->ca_file = otel_setting("CERTIFICATE");
}

static enum exit_status load_policies(struct policy_files *files, struct error *error)
{
    for (size_t index = 0; index < files->count; index++) {
        enum exit_status status = files_load(files->paths[index], NULL, &files->policies[index], error);
        if (status != STATUS_DONE)
            return status;
    }
    return policy_files_verify(files, error) ? STATUS_DONE : STATUS_USAGE;
}

enum exit_status serve_settings_complete(struct serve_settings *settings, struct error *error)
{
    const char *listen = settings->listen ? settings->listen : SERVER_DEFAULT_LISTEN;

    if (!listener_parse(listen, &settings->server.listen, error))
        return error_usage(error, "--listen %.200s: %s", listen, error->text);
    if (!settings->server.tls_certificate != !settings->server.tls_key)
        return error_usage(error, "--tls-cert and --tls-key go together");
    settings->retention_ns = settings->retention_ns ? settings->retention_ns : DEFAULT_RETENTION_NS;
    settings->max_disk_bytes = settings->max_disk_bytes ? settings->max_disk_bytes : DEFAULT_MAX_DISK;
    complete_export(settings);
    enum exit_status status = load_policies(&settings->policy_files, error);
    if (status == STATUS_DONE && !complete_profiling(settings, error))
        return STATUS_USAGE;
    if (status == STATUS_DONE)
        status = backend_verify(&settings->watch.backend, error);
    if (status == STATUS_DONE && !settings->server.data_directory && !choose_data(settings, error))
        return STATUS_USAGE;
    return status;
}
