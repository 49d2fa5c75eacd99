#ifndef TALKMAP_CLI_WATCH_H
#define TALKMAP_CLI_WATCH_H

#include <poll.h>

#include "cli/backend.h"
#include "cli/scope.h"
#include "cli/stop.h"
#include "privilege/confinement.h"
#include "talkmap/trace.h"

struct graph;
struct snapshot;

/* The flags of every command that watches traffic. Zero stands for each default. */
struct watch_settings {
    struct backend_settings backend;
    uint64_t request_timeout_ns;
    const char *keylog_path;
    bool per_pid;
    bool no_redact;
    bool metadata_only;
    bool traces;
};

extern const struct flag WATCH_FLAGS[];
/* For the commands that may link calls. */
extern const struct flag TRACES_FLAGS[];

/* Those flags as rows of a command's groups; `offset` is that of its `struct watch_settings`. */
/* clang-format off */
#define WATCH_FLAG_GROUPS(offset)                                                                                      \
    {"Capture", WATCH_FLAGS, (offset)},                                                                                \
    {NULL, BACKEND_FLAGS, (offset) + offsetof(struct watch_settings, backend)},                                        \
    {SCOPE_TITLE, SCOPE_FLAGS, (offset) + offsetof(struct watch_settings, backend.source.scope)}
/* clang-format on */

/* What a command adds to the run. Each function may be NULL. */
struct watch_hooks {
    void *listener;
    /* Gets each call, up to and including `watch_close`. */
    void (*on_call)(void *listener, const struct call_site *site, const struct call *call);
    struct message_limits messages;
    /* As in `struct linker_options`. With them there is a linker even without --traces, for `flow_link_calls`. */
    struct sample (*redact)(void *listener, const struct call *call);
    void (*on_trace)(void *listener, struct trace *trace);
    bool links_always;
    /* For `flow_set_alarm`. No sleep of a live run goes past an alarm. */
    void (*on_alarm)(void *listener, uint64_t now_ns);
    /* Called after each batch, before any sleep, and so at least four times a second. False ends the run. */
    bool (*on_turn)(void *listener);
    /* One more descriptor whose events end a sleep; -1 for none. Its error or hang-up ends the run. */
    struct pollfd wake;
    bool uses_terminal; /* the command writes to the terminal during the run, so no progress is drawn there */
    bool announces;     /* the command calls `watch_announce` itself */
};

/* The path from a source to the graph, and the loop that drives it. Starts zeroed and must not move. Commands may use
 * the stages between `watch_open` and `watch_close`. */
struct watch {
    const struct watch_settings *settings;
    struct watch_hooks hooks;
    struct counters counters;
    struct graph *graph;
    struct linker *linker; /* may be NULL */
    struct flow *flow;
    struct source *source;
    struct stop stop;
};

/* What a run with these settings needs. `watch_prepare` passes that to `confinement_prepare`, with the output's path.
 */
struct confinement_plan watch_plan(const struct watch_settings *settings);
bool watch_prepare(const struct watch_settings *settings, const char *output, struct error *error);

/* Starts capturing and enters the confinement; from here on SIGINT and SIGTERM end the run and not the process.
 * `settings` have passed `backend_verify` and outlive the watch. Call it before starting any thread. */
bool watch_open(struct watch *watch, const struct watch_settings *settings, const struct watch_hooks *hooks,
                struct error *error);

/* Writes the line that scripts wait for, with `suffix` behind the scope. */
void watch_announce(const struct watch *watch, const char *suffix);

/* Announces a live capture, and runs until the duration, a signal, the file's end or a hook ends it. Then it takes
 * in all that happened before that moment. False if the source failed; the graph holds what came before. */
bool watch_run(struct watch *watch, struct error *error);

/* The window so far, for the caller to free. NULL if memory ran out. */
struct snapshot *watch_snapshot(struct watch *watch);

/* Says on standard error what was lost and which limits were reached, if any. */
void watch_log_losses(const struct watch *watch);

/* Accepts a watch that is zeroed or failed to open. */
void watch_close(struct watch *watch);

#endif
