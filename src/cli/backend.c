#include "cli/backend.h"

#include <string.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/units.h"
#include "cli/files.h"
#include "cli/scope.h"
#include "privilege/capabilities.h"

#define LEAST_BUFFER_BYTES (64 * KIB)
#define MOST_BUFFER_BYTES (1024 * MIB)

static const char *backend_choice(size_t index)
{
    static const char *const names[] = {[BACKEND_AUTO] = "auto", [BACKEND_EBPF] = "ebpf", [BACKEND_PCAP] = "pcap"};

    return index < ARRAY_LENGTH(names) ? names[index] : NULL;
}

static bool take_buffer_size(void *target, const char *text, struct error *error)
{
    uint64_t bytes = 0;

    if (!units_parse_size(text, &bytes) || bytes < LEAST_BUFFER_BYTES || bytes > MOST_BUFFER_BYTES)
        return error_set(error, "not a size from 64K to 1G");
    *(size_t *)target = (size_t)bytes;
    return true;
}

const struct flag BACKEND_FLAGS[] = {
    {.name = "--capture",
     .choice = backend_choice,
     .offset = offsetof(struct backend_settings, choice),
     .help = "auto (the default) tries eBPF, then pcap; the others never fall back"},
    {.name = "--interface",
     .letter = 'i',
     .value = "INTERFACE",
     .take = flag_take_text,
     .offset = offsetof(struct backend_settings, source.interface),
     .once = true,
     .help = "Capture through pcap, on this interface alone"},
    {.name = "--tls",
     .offset = offsetof(struct backend_settings, source.tls),
     .help = "Also read the calls inside TLS, from OpenSSL and Go (eBPF)"},
    {.name = "--unix-payload",
     .offset = offsetof(struct backend_settings, source.unix_payload),
     .help = "Also read the calls that cross Unix sockets (eBPF)"},
    {.name = "--buffer-size",
     .value = "SIZE",
     .take = take_buffer_size,
     .offset = offsetof(struct backend_settings, source.buffer_bytes),
     .help = "The kernel's buffer, from 64K to 1G; raise it if events are lost"},
    {0},
};

enum backend backend_wanted(const struct backend_settings *settings)
{
    return settings->choice == BACKEND_AUTO && settings->source.interface ? BACKEND_PCAP
                                                                          : (enum backend)settings->choice;
}

static bool check_file_flags(const struct backend_settings *settings, struct error *error)
{
    const struct source_options *source = &settings->source;
    const struct {
        bool given;
        const char *name;
    } live_flags[] = {
        {settings->choice != BACKEND_AUTO, "--capture"}, {source->interface != NULL, "-i"},
        {source->scope.netns_count > 0, "--netns"},      {source->scope.cgroup_count > 0, "--cgroup"},
        {source->scope.pid_count > 0, "--pid"},          {source->unix_payload, "--unix-payload"},
        {source->buffer_bytes > 0, "--buffer-size"},     {source->tls, "--tls"},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(live_flags); index++) {
        if (live_flags[index].given)
            return error_set(error, "%s is for live capture, so it cannot be used with -r", live_flags[index].name);
    }
    return true;
}

static bool check_live_flags(const struct backend_settings *settings, struct error *error)
{
    if (settings->source.interface && settings->choice == BACKEND_EBPF)
        return error_set(error, "-i is for pcap, so it cannot be used with --capture ebpf");
    if ((settings->source.tls || settings->source.unix_payload) && backend_wanted(settings) == BACKEND_PCAP)
        return error_set(error, "%s needs eBPF, so it cannot be used with %s",
                         settings->source.tls ? "--tls" : "--unix-payload",
                         settings->choice == BACKEND_PCAP ? "--capture pcap" : "-i");
    return true;
}

enum exit_status backend_verify(const struct backend_settings *settings, struct error *error)
{
    if (!(settings->source.files.count ? check_file_flags(settings, error) : check_live_flags(settings, error)))
        return STATUS_USAGE;
    return scope_verify(&settings->source.scope, error) ? files_install_names(settings->names_path, error)
                                                        : STATUS_FAILED;
}

static const struct {
    const char *name;
    int number;
    enum backend_need need;
} CAPABILITIES[] = {
    {"CAP_BPF", CAP_BPF, NEED_EBPF},
    {"CAP_PERFMON", CAP_PERFMON, NEED_EBPF},
    {"CAP_NET_ADMIN", CAP_NET_ADMIN, NEED_EBPF},
    {"CAP_NET_RAW", CAP_NET_RAW, NEED_PCAP},
    {"CAP_SYS_ADMIN", CAP_SYS_ADMIN, NEED_NETNS},
    {"CAP_SYS_PTRACE", CAP_SYS_PTRACE, NEED_OWNERS},
    {"CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, NEED_OWNERS},
};

bool backend_lacks_capabilities(unsigned needs, char text[CAPABILITIES_TEXT_SIZE])
{
    size_t length = 0;

    text[0] = '\0';
    for (size_t index = 0; index < ARRAY_LENGTH(CAPABILITIES); index++) {
        if ((needs & CAPABILITIES[index].need) && !capability_held(CAPABILITIES[index].number))
            length += (size_t)snprintf(text + length, CAPABILITIES_TEXT_SIZE - length, "%s%s", length ? ", " : "",
                                       CAPABILITIES[index].name);
    }
    return length > 0;
}

unsigned backend_needs(const struct backend_settings *settings, enum backend backend)
{
    if (backend == BACKEND_EBPF)
        return NEED_EBPF;
    return settings->source.scope.netns_count ? NEED_PCAP | NEED_NETNS : NEED_PCAP;
}

/* A backend names only the first thing that was refused, if any; the user needs the whole list. */
static void add_missing_capabilities(const struct backend_settings *settings, enum backend backend, struct error *error)
{
    char missing[CAPABILITIES_TEXT_SIZE];
    char names[CAPABILITIES_TEXT_SIZE];
    char *rest = NULL;

    if (!backend_lacks_capabilities(backend_needs(settings, backend), missing))
        return;
    memcpy(names, missing, sizeof names);
    for (const char *name = strtok_r(names, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
        if (!strstr(error->text, name)) {
            error_set(error, "%s (it needs root or %s)", error->text, missing);
            return;
        }
    }
}

static struct source *open_live(const struct backend_settings *settings, enum backend backend,
                                const struct source_options *options, struct error *error)
{
    struct counters before = *options->counters;
    struct source *source =
        backend == BACKEND_EBPF ? ebpf_source_open(options, error) : pcap_source_open(options, error);

    if (!source) {
        *options->counters = before;
        add_missing_capabilities(settings, backend, error);
    }
    return source;
}

static const char *lost_with_pcap(const struct source_options *source)
{
    if (source->tls)
        return source->unix_payload ? ", where --tls and --unix-payload have no effect" : ", where --tls has no effect";
    return source->unix_payload ? ", where --unix-payload has no effect" : "";
}

static struct source *open_either(const struct backend_settings *settings, struct source_options *options,
                                  struct error *error)
{
    struct error ebpf_error;
    struct source *source = open_live(settings, BACKEND_EBPF, options, &ebpf_error);

    if (source)
        return source;
    options->unix_payload = options->tls = false;
    source = open_live(settings, BACKEND_PCAP, options, error);
    if (source && settings->source.tls)
        counters_note_unseen(options->counters, "tls");
    if (source)
        log_line("falling back to pcap%s, because eBPF failed: %s", lost_with_pcap(&settings->source), ebpf_error.text);
    else
        error_set(error, "cannot capture through eBPF: %s; nor through pcap: %s", ebpf_error.text, error->text);
    return source;
}

struct source *backend_open(const struct backend_settings *settings, struct flow *flow, struct counters *counters,
                            struct error *error)
{
    struct source_options options = settings->source;
    enum backend wanted = backend_wanted(settings);

    options.flow = flow;
    options.counters = counters;
    if (options.files.count)
        return file_source_open(&options, error);
    return wanted == BACKEND_AUTO ? open_either(settings, &options, error)
                                  : open_live(settings, wanted, &options, error);
}

bool backend_check(const struct backend_settings *settings, enum backend backend, struct counters *counters,
                   struct error *error)
{
    struct source_options options = settings->source;

    options.counters = counters;
    options.unix_payload = options.unix_payload && backend == BACKEND_EBPF;
    return backend == BACKEND_EBPF ? ebpf_source_check(&options, error) : pcap_source_check(&options, error);
}
