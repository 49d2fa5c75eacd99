#ifndef TALKMAP_PROC_IDENTITY_INTERPRETER_H
#define TALKMAP_PROC_IDENTITY_INTERPRETER_H

#include "proc/identity/words.h"

/* The command-line grammar of a program that runs another. Lists are separated by spaces and may be NULL. */
struct interpreter {
    const char *name;
    const char *aliases;
    const char *valued;      /* options whose value is the rest of the word, else the next word */
    const char *attached;    /* one-letter options whose value, if any, is the rest of the word */
    const char *code;        /* options that give the program's text in place of a file */
    const char *script;      /* options whose value is the program's path */
    const char *module;      /* options whose value is the program's name */
    const char *subcommands; /* words that may stand before the program */
    bool whole_words;        /* `-abc` is one option, not three */
    bool shell;              /* with no script it is a program in its own right */
};

struct interpreted {
    enum {
        INTERPRETED_NOTHING,
        INTERPRETED_SCRIPT,
        INTERPRETED_MODULE,
        INTERPRETED_CODE
    } kind;
    struct slice text; /* the path, the module, or the option that gave the code */
};

/* Knows versioned names, such as `python3.11` and `ruby-3.2`. NULL for any other program. */
const struct interpreter *interpreter_find(struct slice program);

/* `arguments` are those behind the interpreter's own name. */
struct interpreted interpreter_parse(const struct interpreter *interpreter, struct words arguments);

#endif
