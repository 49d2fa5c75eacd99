#ifndef TALKMAP_RECORDER_PYTHON_MERGE_H
#define TALKMAP_RECORDER_PYTHON_MERGE_H

#include "python_records.h"
#include "symbols/unwind/registers.h"

/* Without the Python frames a stack has several of the interpreter's for each of them. */
#define PYTHON_MAX_NATIVE_FRAMES 1024

/* What a native frame is to the interpreter. */
enum python_role {
    PYTHON_FOREIGN,   /* another file's */
    PYTHON_EVALUATOR, /* it runs Python frames */
    PYTHON_PLUMBING,  /* unnamed, in the C API, or a step of a call, a loop or a sum: the Python line says as much */
    PYTHON_BUILTIN,   /* the interpreter's other functions */
};

/* `module` is the base name of the interpreter's file. */
enum python_role python_role_of(struct slice module, struct slice frame_module, struct slice frame_name);

/* The two stacks of one sample, leaf first. */
struct python_merge {
    size_t native_count;
    bool native_whole;
    uint64_t native_places[PYTHON_MAX_NATIVE_FRAMES];
    struct frame_position positions[PYTHON_MAX_NATIVE_FRAMES];
    enum python_role roles[PYTHON_MAX_NATIVE_FRAMES];
    const struct python_stack *python;
    uint64_t python_places[PYTHON_MAX_FRAMES];
    bool anchored; /* its frames have anchors; else each has a run of the evaluator to itself */
};

/* Puts each Python frame in place of the evaluator that runs it, and leaves out the interpreter's own frames, but for
 * builtins under the innermost Python frame. Returns how many places it gives. */
size_t python_merge(const struct python_merge *merge, uint64_t *places, size_t room, bool *whole);

#endif
