/* `trace` runs as `tail` does, and prints the tree around each call in place of the call. */
#include <unistd.h>

#include "cli/commands/tail.h"
#include "cli/files.h"

static const char *format_choice(size_t index)
{
    return TRACE_FORMATS[index] ? TRACE_FORMATS[index]->name : NULL;
}

static const struct flag FORMAT_FLAGS[] = {
    {.name = "--format",
     .choice = format_choice,
     .offset = offsetof(struct tail_settings, format),
     .help = "How to print traces; the first is the default"},
    {0},
};

static enum exit_status run_trace(void *argument, const struct operands *operands, struct error *error)
{
    struct tail_settings *settings = argument;

    settings->trace_format = TRACE_FORMATS[settings->format];
    if (settings->trace_format->binary && (!settings->output || !strcmp(settings->output, "-")) &&
        isatty(STDOUT_FILENO))
        return error_usage(error, "%s is binary, and not for a terminal; add -o FILE", settings->trace_format->name);
    return tail_run(settings, operands, error);
}

static const struct flag_group TRACE_GROUPS[] = {TAIL_FLAG_GROUPS(FORMAT_FLAGS), {0}};

static const struct example TRACE_EXAMPLES[] = {
    {"sudo talkmap trace --5xx", "Each failing request, down to the call that caused it"},
    {"sudo talkmap trace --uri '^/checkout' --min-duration 200ms --count 1", "Where one slow request's time goes"},
    {"sudo talkmap trace --5xx --tls --unix-payload", "Through TLS and Unix sockets too"},
    {"sudo talkmap trace --since 1h --service orders", "What a daemon with --traces kept in the last hour"},
    {"talkmap trace -r capture.pcap --format otlp -o traces.pb", "A capture file, for an OpenTelemetry collector"},
    {0},
};

const struct command TRACE_COMMAND = {
    .name = "trace",
    .summary = "Print the tree of calls behind a request",
    .description =
        "Prints, once, the whole tree of calls around each call that the rules and filters select. In the\n"
        "waterfall ! marks a failure, > the deepest one, and ~ a call whose parent is only inferred.\n"
        "With --since it prints the daemon's traces; with --daemon alone, those that it keeps from now on.\n",
    .groups = TRACE_GROUPS,
    .examples = TRACE_EXAMPLES,
    .settings_size = sizeof(struct tail_settings),
    .run = run_trace,
};
