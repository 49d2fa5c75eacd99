#ifndef TALKMAP_CLI_SCOPE_H
#define TALKMAP_CLI_SCOPE_H

#include "cli/flags.h"
#include "talkmap/scope.h"

/* Their settings are a `struct scope`. */
extern const struct flag SCOPE_FLAGS[];
#define SCOPE_TITLE "Scope (different flags must all hold; a repeated one means any of its values)"

/* The `take` of --cgroup. */
bool scope_take_cgroup(void *target, const char *text, struct error *error);

/* Whether each namespace, cgroup and process exists and is one. Call it before any source opens, so that a typo
 * can't pass for a backend's failure. */
bool scope_verify(const struct scope *scope, struct error *error);

/* Writes `the whole machine`, or such as `netns /run/netns/a, port 80 or 443`. Cuts to fit, and returns `text`. */
char *scope_describe(const struct scope *scope, char *text, size_t size);

#endif
