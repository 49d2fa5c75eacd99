#ifndef TALKMAP_CLI_COMMANDS_TOP_H
#define TALKMAP_CLI_COMMANDS_TOP_H

#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/rule_settings.h"
#include "cli/watch.h"

struct top_settings {
    struct watch_settings watch;
    struct remote_settings remote;
    struct rule_settings rules;
    struct filter_settings filter;
};

/* `top` for a daemon's history, as it grows or of a past window. */
enum exit_status top_daemon(const struct top_settings *settings, const struct operands *operands, struct error *error);

#endif
