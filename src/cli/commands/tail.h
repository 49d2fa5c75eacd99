#ifndef TALKMAP_CLI_COMMANDS_TAIL_H
#define TALKMAP_CLI_COMMANDS_TAIL_H

#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/rule_settings.h"
#include "cli/watch.h"

struct tail_settings {
    struct watch_settings watch;
    struct remote_settings remote;
    const char *output;
    size_t format;
    struct rule_settings rules;
    struct filter_settings filter;
};

/* `tail` for a daemon's samples. */
enum exit_status tail_daemon(const struct tail_settings *settings, const struct operands *operands,
                             struct error *error);

#endif
