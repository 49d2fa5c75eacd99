#ifndef TALKMAP_CLI_COMMAND_H
#define TALKMAP_CLI_COMMAND_H

#include "cli/flags.h"

enum exit_status {
    STATUS_DONE = 0,
    STATUS_FAILED = 1, /* it could not do the job */
    STATUS_USAGE = 2,  /* bad flags, rules or policy */
};

/* As `error_set`, for a function that returns an exit status. */
#define error_usage(...) (error_set(__VA_ARGS__), STATUS_USAGE)

struct example {
    const char *line;
    const char *purpose;
};

/* A command is one of these, in a file of its own, and a row in the table of command.c. */
struct command {
    const char *name;
    const char *summary;     /* one line, for the list of commands */
    const char *description; /* whole lines, for its help */
    const char *operands;    /* as the usage line shows them; NULL if it takes none */
    size_t least_operands;
    size_t most_operands;
    const struct flag_group *groups; /* NULL if it has no flags */
    const struct example *examples;  /* ended by a zeroed one */
    size_t settings_size;
    /* `settings` is zeroed but for what the flags stored. On failure it fills `error` for the caller to print.
     * What it leaves in `stdout` is flushed and checked for it. */
    enum exit_status (*run)(void *settings, const struct operands *operands, struct error *error);
};

/* Runs a command line, without the program's name, and prints its error. */
enum exit_status command_dispatch(char *const *arguments);

#endif
