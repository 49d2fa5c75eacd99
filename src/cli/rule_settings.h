#ifndef TALKMAP_CLI_RULE_SETTINGS_H
#define TALKMAP_CLI_RULE_SETTINGS_H

#include "cli/command.h"
#include "sample/rules/rules.h"

/* The flags that say which calls to sample. */
struct rule_settings {
    const char *path;
    struct rule_flags rule;
};

extern const struct flag RULE_FLAGS[];

bool rule_settings_given(const struct rule_settings *settings);

/* With no rule in the flags or the file, the rules select every call. The caller destroys them. */
enum exit_status rule_settings_load(const struct rule_settings *settings, struct rules **rules, struct error *error);
/* The same, but a file with no rule selects nothing. */
enum exit_status rule_settings_read(const struct rule_settings *settings, struct rules **rules, struct error *error);

#endif
