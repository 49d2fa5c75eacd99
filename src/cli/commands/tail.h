#ifndef TALKMAP_CLI_COMMANDS_TAIL_H
#define TALKMAP_CLI_COMMANDS_TAIL_H

#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/rule_settings.h"
#include "cli/watch.h"
#include "output/sample/samples.h"
#include "output/trace/traces.h"

/* What `tail` and `trace` share. */

struct tail_settings {
    struct watch_settings watch;
    struct remote_settings remote;
    const char *output;
    size_t format;
    const struct trace_format *trace_format; /* NULL for `tail` */
    struct rule_settings rules;
    struct filter_settings filter;
};

/* clang-format off */
#define TAIL_FLAG_GROUPS(format_flags)                                                                                 \
    {"Which calls (with none of these, every call)", RULE_FLAGS, offsetof(struct tail_settings, rules)},               \
    {"Filters (all must hold; a list or a repeated flag means any of its values)", SERVICE_FILTER_FLAGS,               \
     offsetof(struct tail_settings, filter)},                                                                          \
    {NULL, CALL_FILTER_FLAGS, offsetof(struct tail_settings, filter)},                                                 \
    {"Output", (format_flags), 0},                                                                                     \
    {NULL, OUTPUT_FLAGS, offsetof(struct tail_settings, output)},                                                      \
    REMOTE_FLAG_GROUPS(offsetof(struct tail_settings, remote)),                                                        \
    WATCH_FLAG_GROUPS(offsetof(struct tail_settings, watch))
/* clang-format on */

/* For `trace`, one that writes nothing. */
static inline const struct sample_format *tail_sample_format(const struct tail_settings *settings)
{
    static const struct sample_format none = {0};

    return settings->trace_format ? &none : SAMPLE_FORMATS[settings->format];
}

static inline const char *tail_noun(const struct tail_settings *settings)
{
    return settings->trace_format ? "trace" : "sample";
}

enum exit_status tail_run(void *argument, const struct operands *operands, struct error *error);
/* The same for what a daemon has kept. */
enum exit_status tail_daemon(const struct tail_settings *settings, const struct operands *operands,
                             struct error *error);

#endif
