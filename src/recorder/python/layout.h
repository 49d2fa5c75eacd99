#ifndef TALKMAP_RECORDER_PYTHON_LAYOUT_H
#define TALKMAP_RECORDER_PYTHON_LAYOUT_H

#include <stdint.h>

#include "base/error.h"
#include "python_records.h"

/* How much of the start of `_PyRuntime` is needed. From 3.13 the interpreter lists its offsets there. */
#define PYTHON_PUBLISHED_WORDS 96

struct python_build {
    uint32_t version; /* as PY_VERSION_HEX */
    uint64_t runtime; /* the address of `_PyRuntime` */
    uint64_t code_type;
    uint64_t published[PYTHON_PUBLISHED_WORDS];
};

/* False, with the cause, for a build whose frames can't be read. */
bool python_layout_choose(const struct python_build *build, struct python_layout *layout, struct error *error);

#endif
