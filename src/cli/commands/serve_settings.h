#ifndef TALKMAP_CLI_COMMANDS_SERVE_SETTINGS_H
#define TALKMAP_CLI_COMMANDS_SERVE_SETTINGS_H

#include <limits.h>

#include "cli/rule_settings.h"
#include "cli/watch.h"
#include "client/exporter.h"
#include "daemon/policy_loader.h"
#include "server/server.h"

struct serve_settings {
    struct watch_settings watch;
    struct server_options server;
    const char *listen;
    struct rule_settings rules;
    uint64_t retention_ns;
    uint64_t max_disk_bytes;
    struct policy_files policy_files;
    uint64_t profile_every_ns;
    uint64_t profile_for_ns;
    unsigned profile_events; /* beside on-CPU: a bit for each kind */
    char async_profiler[PATH_MAX];
    bool attach_jvm;
    struct exporter_options export; /* it has no URL if there is none */
    char default_data[PATH_MAX];
};

extern const struct flag SERVE_API_FLAGS[];
extern const struct flag SERVE_HISTORY_FLAGS[];
extern const struct flag SERVE_TRACE_FLAGS[];
extern const struct flag SERVE_PROFILE_FLAGS[];

/* Refuses flags that contradict each other, fills in the defaults and reads the policy files. Whatever the result, the
 * caller ends with `policy_files_release`. */
enum exit_status serve_settings_complete(struct serve_settings *settings, struct error *error);

#endif
