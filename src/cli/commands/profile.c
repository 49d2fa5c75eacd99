#include <limits.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/files.h"
#include "cli/scope.h"
#include "cli/stop.h"
#include "output/file.h"
#include "output/profile/words.h"
#include "privilege/confinement.h"
#include "proc/roster/roster.h"
#include "recorder/profiling.h"
#include "recorder/recorder.h"
#include "talkmap/time.h"

#define MAX_FREQUENCY 10000
#define NAMED_PIDS 8
/* As long as the longest --duration, and so safe to add to a clock. */
#define UNTIL_STOPPED_NS (UINT64_C(100) * 365 * 24 * 3600 * SECOND_NS)

struct targets {
    uint32_t pids[RECORDER_MAX_PROCESSES];
    size_t count;
};

struct profile_settings {
    struct targets targets;
    const char *service;
    struct scope scope; /* only its cgroups */
    const char *names_path;
    uint64_t duration_ns;
    uint32_t frequency;
    bool off_cpu;
    bool has_event;
    enum profile_kind kind;
    const char *url;
    char async_profiler[PATH_MAX];
    enum profile_unit by;
    const struct profile_format *format; /* NULL if no flag gave one */
    const char *output;
};

static bool add_pid(struct targets *targets, const char *text, struct error *error)
{
    uint32_t pid = 0;

    if (!flag_parse_number(text, INT32_MAX, &pid, error))
        return false;
    for (size_t index = 0; index < targets->count; index++) {
        if (targets->pids[index] == pid)
            return true;
    }
    if (targets->count == ARRAY_LENGTH(targets->pids))
        return error_set(error, "at most %d processes can be profiled at once", RECORDER_MAX_PROCESSES);
    targets->pids[targets->count++] = pid;
    return true;
}

/* Takes a list too, as pidof and pgrep print it. */
static bool take_pids(void *target, const char *text, struct error *error)
{
    static const char separators[] = ", \n";
    char word[UNITS_TEXT_SIZE];

    do {
        size_t length = strcspn(text, separators);
        snprintf(word, sizeof word, "%.*s", (int)length, text);
        if (!add_pid(target, word, error))
            return false;
        text += length + strspn(text + length, separators);
    } while (*text);
    return true;
}

static bool take_frequency(void *target, const char *text, struct error *error)
{
    return flag_parse_number(text, MAX_FREQUENCY, target, error);
}

static bool take_event(void *target, const char *text, struct error *error)
{
    struct profile_settings *settings = target;

    settings->has_event = true;
    return profile_kind_parse(text, &settings->kind, error);
}

static bool take_weight(void *target, const char *text, struct error *error)
{
    return profile_weight_parse(text, target, error);
}

static bool take_format(void *target, const char *text, struct error *error)
{
    const struct profile_format **format = target;

    *format = profile_format_find(text, false, error);
    return *format;
}

static const struct flag RECORDING_FLAGS[] = {
    {.name = "--pid",
     .value = "PID",
     .take = take_pids,
     .offset = offsetof(struct profile_settings, targets),
     .help = "A process, with all its threads; repeat it, or use commas, for more"},
    {.name = "--service",
     .value = "NAME",
     .take = flag_take_text,
     .offset = offsetof(struct profile_settings, service),
     .once = true,
     .help = "Every process that has this service or name now"},
    {.name = "--cgroup",
     .value = "PATH",
     .take = scope_take_cgroup,
     .offset = offsetof(struct profile_settings, scope),
     .help = "Every process in or below this cgroup now; it narrows --service"},
    {.name = "--names",
     .value = "FILE",
     .take = flag_take_text,
     .offset = offsetof(struct profile_settings, names_path),
     .once = true,
     .help = "Your own names for services, for --service"},
    {.name = "--event", .value = "EVENT", .take = take_event, .once = true, .help = "What to weigh (cpu); see above"},
    {.name = "--duration",
     .value = "TIME",
     .take = flag_take_duration,
     .offset = offsetof(struct profile_settings, duration_ns),
     .help = "Stop after this long"},
    {.name = "--frequency",
     .value = "HZ",
     .take = take_frequency,
     .offset = offsetof(struct profile_settings, frequency),
     .help = "Stacks for each second of CPU (99)"},
    {.name = "--off-cpu", .offset = offsetof(struct profile_settings, off_cpu), .help = "The same as --event off-cpu"},
    {.name = "--url",
     .value = "URL",
     .take = flag_take_text,
     .offset = offsetof(struct profile_settings, url),
     .once = true,
     .help = "A Go program's own pprof endpoint, if it can't be found"},
    ASYNC_PROFILER_FLAG(offsetof(struct profile_settings, async_profiler)),
    {0},
};

static const struct flag FORMAT_FLAGS[] = {
    {.name = "--format",
     .value = "tree|svg|folded|pprof|json",
     .take = take_format,
     .offset = offsetof(struct profile_settings, format),
     .help = "By default, what the extension of -o says, or else tree"},
    {.name = "--by",
     .value = "count|duration|bytes",
     .take = take_weight,
     .offset = offsetof(struct profile_settings, by),
     .help = "How to weigh stacks; by default as suits the event"},
    {0},
};

static void log_start(const struct profile_settings *settings, bool is_snapshot)
{
    const struct targets *targets = &settings->targets;
    char text[256];
    size_t used = 0;

    if (settings->kind != PROFILE_ON_CPU)
        used += (size_t)snprintf(text, sizeof text, "%s stacks: pid",
                                 settings->kind == PROFILE_OFF_CPU ? "off-CPU" : profile_kind_name(settings->kind));
    else
        used += (size_t)snprintf(text, sizeof text, "on-CPU stacks at %u Hz: pid",
                                 settings->frequency ? settings->frequency : PROFILER_DEFAULT_FREQUENCY);
    for (size_t index = 0; index < MIN(targets->count, NAMED_PIDS); index++)
        used += (size_t)snprintf(text + used, sizeof text - used, "%s %u", index ? "," : "", targets->pids[index]);
    if (targets->count > NAMED_PIDS)
        snprintf(text + used, sizeof text - used, " and %zu more", targets->count - NAMED_PIDS);
    log_line("capturing %s%s", text,
             !is_snapshot && !settings->duration_ns && isatty(STDERR_FILENO) ? " (Ctrl-C ends the run)" : "");
}

static void log_result(const struct profile_settings *settings, const struct profile *profile)
{
    const struct profile_facts *facts = profile_read_facts(profile);
    char summary[PROFILE_LINE_SIZE];

    log_line("%s", profile_words_summary(profile, summary));
    if (profile_words_method(profile, summary))
        log_line("%s", summary);
    for (struct slice notes = slice_of(facts->notes), sentence; profile_next_note(&notes, &sentence);)
        log_line("%.*s", (int)sentence.length, sentence.data);
    if (profile_words_too_few(profile, summary))
        log_line("%s", summary);
    else if (!profile_stack_count(profile) && !facts->lost && settings->kind == PROFILE_OFF_CPU)
        log_line("no thread blocked; without --off-cpu it shows where they run");
}

static struct profile *record(const struct profile_settings *settings, const struct stop *stop, struct error *error)
{
    const struct profile_request request = {
        .kinds = {settings->kind},
        .kind_count = 1,
        .pids = settings->targets.pids,
        .pid_count = settings->targets.count,
        .frequency = settings->frequency,
        .duration_ns = settings->duration_ns ? settings->duration_ns : UNTIL_STOPPED_NS,
        .url = settings->url,
        .async_profiler = *settings->async_profiler ? settings->async_profiler : NULL,
        .may_attach = true,
    };
    struct profiling *profiling = profiling_open(&request, error);
    struct profile *profiles[PROFILER_MAX_EVENTS];

    if (!profiling)
        return NULL;
    log_start(settings, profiling_is_snapshot(profiling));
    return profiling_run(profiling, stop->descriptor, profiles, error) ? profiles[0] : NULL;
}

static bool write_profile(const struct profile_view *view, const struct profile_format *format,
                          struct output_file *output, struct error *error)
{
    FILE *stream = output_file_begin(output, error);

    if (!stream)
        return false;
    return format->write(stream, view) ? output_file_finish(output, error) : error_set(error, "out of memory");
}

static bool profile_into(const struct profile_settings *settings, const struct profile_format *format,
                         struct output_file *output, struct error *error)
{
    struct stop stop = {0};
    struct profile *profile = stop_open(&stop, error) ? record(settings, &stop, error) : NULL;
    const struct profile_view view = {.profile = profile, .by = settings->by};
    bool done = profile && profile_view_check(&view, error) && write_profile(&view, format, output, error);

    if (done && !output_file_reader_left(output))
        log_result(settings, profile);
    profile_destroy(profile);
    stop_close(&stop);
    return done;
}

static bool is_timed(enum profile_kind kind)
{
    return kind == PROFILE_ON_CPU || kind == PROFILE_WALL || kind == PROFILE_ITIMER || kind == PROFILE_CTIMER;
}

static bool check_settings(struct profile_settings *settings, struct error *error)
{
    bool searches = settings->service || settings->scope.cgroup_count;

    if (!settings->targets.count && !searches)
        return error_set(error, "profile needs --pid PID, --service NAME or --cgroup PATH");
    if (settings->targets.count && searches)
        return error_set(error, "%s can't go with --pid", settings->service ? "--service" : "--cgroup");
    if (settings->off_cpu && settings->has_event && settings->kind != PROFILE_OFF_CPU)
        return error_set(error, "--off-cpu can't go with --event %s", profile_kind_name(settings->kind));
    if (settings->off_cpu)
        settings->kind = PROFILE_OFF_CPU;
    if (settings->frequency && !is_timed(settings->kind))
        return error_set(error, "--frequency can't go with --%s%s, which is not sampled by a clock",
                         settings->off_cpu ? "" : "event ", profile_kind_name(settings->kind));
    if (settings->by && profile_event_column(&PROFILE_EVENTS[settings->kind], settings->by) == PROFILE_COLUMNS)
        return error_set(error, "the event %s can't be weighed --by %s", profile_kind_name(settings->kind),
                         PROFILE_UNIT_STYLES[settings->by].by);
    return true;
}

static bool find_processes(struct profile_settings *settings, struct error *error)
{
    const char *service = settings->service;
    struct targets *targets = &settings->targets;
    struct roster *roster = scope_verify(&settings->scope, error) ? roster_create(&settings->scope, error) : NULL;
    struct roster_process found[RECORDER_MAX_PROCESSES];
    char scope[256];

    if (!roster)
        return false;
    size_t count =
        roster_list(roster, &(struct roster_query){.name = service, .thorough = true}, found, ARRAY_LENGTH(found));
    roster_destroy(roster);
    scope_describe(&settings->scope, scope, sizeof scope);
    if (count > ARRAY_LENGTH(found))
        return error_set(error, "'%s' has %zu processes, and at most %d can be profiled at once",
                         service ? service : scope, count, RECORDER_MAX_PROCESSES);
    for (size_t index = 0; index < count; index++) {
        if (found[index].pid != (uint32_t)getpid())
            targets->pids[targets->count++] = found[index].pid;
    }
    if (targets->count)
        return true;
    if (!service)
        return error_set(error, "no such process: %s has none", scope);
    return error_set(error, "no such process: none%s%s is named '%s'; `talkmap map` shows the names",
                     settings->scope.cgroup_count ? " in " : "", settings->scope.cgroup_count ? scope : "", service);
}

static bool confine(const struct profile_settings *settings, struct error *error)
{
    return confinement_begin(
        &(struct confinement_plan){.work = WORK_PROCESSES | WORK_PROFILES, .output = settings->output}, error);
}

static enum exit_status run_profile(void *argument, const struct operands *operands, struct error *error)
{
    struct profile_settings *settings = argument;
    const struct profile_format *format = settings->format ? settings->format : profile_format_for(settings->output);
    enum exit_status status =
        check_settings(settings, error) ? files_install_names(settings->names_path, error) : STATUS_USAGE;

    (void)operands;
    if (status != STATUS_DONE)
        return status;
    if (!settings->targets.count && !find_processes(settings, error))
        return STATUS_FAILED;
    status = STATUS_USAGE;
    struct output_file *output = output_file_open(settings->output, false, error);
    if (!output)
        return STATUS_FAILED;
    if (format->binary && isatty(output_file_descriptor(output)))
        error_set(error, "%s is binary, and not for a terminal; add -o FILE", format->name);
    else
        status =
            confine(settings, error) && profile_into(settings, format, output, error) ? STATUS_DONE : STATUS_FAILED;
    output_file_destroy(output);
    return status;
}

static const struct flag_group PROFILE_GROUPS[] = {
    {"What to record", RECORDING_FLAGS, 0},
    {"Output", FORMAT_FLAGS, 0},
    {NULL, OUTPUT_FLAGS, offsetof(struct profile_settings, output)},
    {0},
};

static const struct example PROFILE_EXAMPLES[] = {
    {"sudo talkmap profile --pid 1234 --duration 10s", "Where its CPU time goes, as a tree"},
    {"sudo talkmap profile --pid 1234 --duration 30s -o flame.svg", "A flame graph, for a browser"},
    {"sudo talkmap profile --service orders --duration 10s", "All the workers of a service"},
    {"sudo talkmap profile --pid 1234 --off-cpu", "Where it waits, until Ctrl-C"},
    {"sudo talkmap profile --pid 1234 --event heap --duration 1m", "Which functions grow its memory"},
    {"sudo talkmap profile --pid 1234,1235 -o before.folded", "Several processes, for `talkmap diff`"},
    {"sudo talkmap profile --pid 1234 --duration 30s -o cpu.pprof", "For `go tool pprof`"},
    {0},
};

const struct command PROFILE_COMMAND = {
    .name = "profile",
    .summary = "Show in which functions a process runs or waits",
    .description =
        "Takes stacks from running processes until --duration is over, SIGINT or SIGTERM arrives, or they\n"
        "have all exited. Then it prints where their time went. They need no agent, no restart and no frame\n"
        "pointers.\n\n"
        "Events of any process: cpu, off-cpu, wall, heap\n"
        "  Java also has:       alloc, lock, itimer, ctimer\n"
        "  Go also has:         alloc, block, mutex, goroutine, threadcreate\n",
    .groups = PROFILE_GROUPS,
    .examples = PROFILE_EXAMPLES,
    .settings_size = sizeof(struct profile_settings),
    .run = run_profile,
};
