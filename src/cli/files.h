#ifndef TALKMAP_CLI_FILES_H
#define TALKMAP_CLI_FILES_H

#include "cli/command.h"

struct policy;
struct rules;

/* `-o`. Its settings are a `const char *`, which stays NULL for standard output. */
extern const struct flag OUTPUT_FLAGS[];

/* Refuses an output that is also the file `input`, which may be NULL. */
bool files_keep_apart(const char *output, const char *input, struct error *error);

/* A file that can't be read is a failure; one that holds bad rules or a bad policy is a usage error. */
enum exit_status files_load_rules(const char *path, struct rules **rules, struct error *error);
enum exit_status files_load_policy(const char *path, struct policy **policy, struct error *error);
/* Loads the file as rules or as a policy, whichever it is meant to be. */
enum exit_status files_load_either(const char *path, struct rules **rules, struct policy **policy, struct error *error);

#endif
