#ifndef TALKMAP_CLI_FLAGS_H
#define TALKMAP_CLI_FLAGS_H

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

#define FLAGS_MAX_PER_COMMAND 64
#define FLAGS_MAX_OPERANDS 4

/* One flag: all that parsing, help and (through the help) shell completion know of it. */
struct flag {
    const char *name; /* with its dashes */
    char letter;      /* of the short form; 0 if it has none */
    /* The value's name in the help. FILE, PATH, INTERFACE, EVENT and PID also tell the completion what to offer. */
    const char *value;
    /* For a flag with fixed values, in place of `value` and `take`: the value at `index`, or NULL behind the last.
     * The target is a size_t, which gets the index. */
    const char *(*choice)(size_t index);
    /* Checks `text`, which is not empty, and stores it. The error names neither. A flag with neither this nor
     * `choice` is a switch, and its target is a bool. */
    bool (*take)(void *target, const char *text, struct error *error);
    size_t offset; /* of the target, in the group's settings */
    bool once;     /* a second use is refused, since the first value would be ignored unnoticed */
    bool many;     /* the words that follow its value are values too, as a shell's glob gives them */
    const char *help;
};

/* A table of flags, ended by one with no name, as a command uses it. A list of groups ends with a zeroed one. */
struct flag_group {
    const char *title; /* NULL continues the group before */
    const struct flag *flags;
    size_t offset; /* of the group's settings, in the command's */
};

/* What a command line holds besides the flags' values. The strings are borrowed from it. */
struct operands {
    const char *values[FLAGS_MAX_OPERANDS + 1]; /* ended by NULL */
    size_t count;
    const struct flag *given[FLAGS_MAX_PER_COMMAND + 1]; /* the flags that were used; ended by NULL */
};

/* Reads `arguments` (ended by NULL) into `settings`. Names are never abbreviated, so a new flag breaks no script. */
bool flags_parse(const struct flag_group *groups, char *const *arguments, void *settings, struct operands *operands,
                 struct error *error);

/* The name of a flag that was used, is in `table` and is not called `except`, which may be NULL. Else NULL. */
const char *flags_find_given(const struct operands *operands, const struct flag *table, const char *except);

/* Whether `-h` or `--help` is among `arguments`. */
bool flags_ask_for_help(char *const *arguments);

void flags_write_help(FILE *stream, const struct flag_group *groups);

/* For `take`. Text is borrowed into a `const char *`. */
bool flag_take_text(void *target, const char *text, struct error *error);
/* Nanoseconds above 0, into a uint64_t. */
bool flag_take_duration(void *target, const char *text, struct error *error);

/* Reads a whole number from 1 to `most`, in decimal digits alone. */
bool flag_parse_number(const char *text, uint32_t most, uint32_t *number, struct error *error);

#endif
