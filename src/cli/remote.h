#ifndef TALKMAP_CLI_REMOTE_H
#define TALKMAP_CLI_REMOTE_H

#include "cli/command.h"
#include "cli/rule_settings.h"
#include "client/client.h"
#include "config/tokens.h"
#include "talkmap/sample.h"

#define REMOTE_NO_SAMPLES                                                                                              \
    "the daemon holds no samples yet; it keeps none unless it runs with rules, such as `talkmap serve --5xx`, or has " \
    "a task, from `talkmap task start NETWORK`"

/* The flags that make a command ask a daemon, in place of watching. */
struct remote_settings {
    const char *url;
    const char *token_path;
    const char *ca_path;
    uint64_t since_ns; /* both are 0 if not given */
    uint64_t until_ns;
};

extern const struct flag HISTORY_FLAGS[];
extern const struct flag DAEMON_FLAGS[];

/* Both as rows of a command's groups; `offset` is that of its `struct remote_settings`. */
/* clang-format off */
#define REMOTE_FLAG_GROUPS(offset)                                                                                     \
    {"Asking a daemon, in place of capturing", HISTORY_FLAGS, (offset)},                                               \
    {NULL, DAEMON_FLAGS, (offset)}
/* clang-format on */

bool remote_is_wanted(const struct remote_settings *settings);

/* Refuses flags that contradict asking a daemon. --duration is allowed if the command `can_follow`, and does. */
bool remote_verify(const struct remote_settings *settings, const struct operands *operands, bool can_follow,
                   struct error *error);

/* As `rule_settings_load`, for choosing among stored samples. It refuses a file, whose sizes and `redact` could not be
 * honoured. */
enum exit_status remote_load_rules(const struct rule_settings *settings, struct rules **rules, struct error *error);

/* Gives a client with the token, which by default is that of `role` in the local data folder. The caller destroys it.
 * `options` needs only its hook. */
enum exit_status remote_open(const struct remote_settings *settings, enum role role, struct client_options options,
                             struct client **client, struct error *error);

/* Writes the path that asks for the topology of a window. A time of 0 leaves that end to the daemon. */
char *remote_topology_path(uint64_t from_ns, uint64_t to_ns, char path[CLIENT_PATH_SIZE]);

/* The call that a stored sample was made of, without its messages, for rules to judge. It borrows from the sample. */
struct call remote_call_of(const struct sample *sample);

#endif
