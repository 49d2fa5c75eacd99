#ifndef TALKMAP_RECORDER_PYTHON_INTERPRETER_H
#define TALKMAP_RECORDER_PYTHON_INTERPRETER_H

#include <limits.h>

#include "recorder/python/layout.h"

/* The CPython in a process: linked into its executable, or loaded as libpython. */
struct python_interpreter {
    struct python_layout layout;
    char module[NAME_MAX + 1]; /* its file's base name */
};

/* False if the process has none, which leaves `why` empty, or has one whose frames can't be read. */
bool python_interpreter_find(uint32_t pid, struct python_interpreter *interpreter, struct error *why);

#endif
