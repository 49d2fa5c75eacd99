#ifndef TALKMAP_RECORDER_NODE_LAYOUT_H
#define TALKMAP_RECORDER_NODE_LAYOUT_H

#include <limits.h>
#include <stdint.h>

#include "base/error.h"

/* What differs between versions of V8. Offsets count words from an object's start. */
enum v8_constant {
    V8_MAJOR,
    V8_MINOR,
    V8_TAGGED_SIZE,
    V8_TYPE_BYTECODE,
    V8_TYPE_CODE,
    V8_TYPE_SCOPE,
    V8_TYPE_SCRIPT,
    V8_TYPE_SHARED,
    V8_FUNCTION_SHARED,
    V8_SHARED_NAME,
    V8_SHARED_SCRIPT,
    V8_SCOPE_LOCALS,
    V8_CODE_DATA, /* baseline code's bytecode, or optimised code's deoptimisation data; its positions follow */
    V8_DATA_LITERALS,
    V8_DATA_SHARED,
    V8_DATA_INLININGS,
    V8_FRAME_REGEXP,
    V8_FRAME_WASM,
    V8_CONSTANTS,
};

struct v8_layout {
    uint32_t values[V8_CONSTANTS];
    char module[NAME_MAX + 1]; /* the base name of V8's file */
};

/* Reads what Node.js exports for debuggers. If that fails, `why` is empty for a process that has no V8. */
bool v8_layout_find(uint32_t pid, struct v8_layout *layout, struct error *why);

#endif
