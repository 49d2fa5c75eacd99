#ifndef TALKMAP_CLI_FILES_H
#define TALKMAP_CLI_FILES_H

#include "capture/source.h"
#include "cli/command.h"

struct naming;
struct policy;
struct rules;

/* `-o`. Its settings are a `const char *`, which stays NULL for standard output. */
extern const struct flag OUTPUT_FLAGS[];

/* Refuses an output that is also the file `input`, which may be NULL. */
bool files_keep_apart(const char *output, const char *input, struct error *error);
bool files_keep_all_apart(const char *output, const struct file_list *inputs, struct error *error);

/* Loads rules or a policy. Pass NULL for a kind that is not wanted; with both, the file's content decides.
 * A file that can't be read is a failure; one that holds bad rules or a bad policy is a usage error. */
enum exit_status files_load(const char *path, struct rules **rules, struct policy **policy, struct error *error);

/* The same for a file of any kind that `check` takes. */
enum exit_status files_load_any(const char *path, struct rules **rules, struct policy **policy, struct naming **naming,
                                struct error *error);
/* Puts a `--names` file in force. Accepts NULL. */
enum exit_status files_install_names(const char *path, struct error *error);

/* For `take`: the absolute path of a regular file that can be read, into a char[PATH_MAX]. */
bool files_take_existing(void *target, const char *text, struct error *error);

#define ASYNC_PROFILER_FLAG(target)                                                                                    \
    {                                                                                                                  \
        .name = "--async-profiler", .value = "PATH", .take = files_take_existing, .offset = (target),                  \
        .help = "Your libasyncProfiler.so, for all six events of Java"                                                 \
    }

#endif
