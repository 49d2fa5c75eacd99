#ifndef TALKMAP_RECORDER_NODE_FUNCTIONS_H
#define TALKMAP_RECORDER_NODE_FUNCTIONS_H

#include "base/table.h"
#include "recorder/node/heap.h"
#include "talkmap/frame.h"

/* The names of one process's functions. Each is read when it first shows in a stack. */
struct v8_functions {
    struct v8_heap heap;
    struct table known;
    struct table sources;
    size_t *room; /* the bytes that may still be taken, which others may share */
};

/* Takes a zeroed one, whose `heap` and `room` are set. False if memory ran out. */
bool v8_functions_init(struct v8_functions *functions);
void v8_functions_destroy(struct v8_functions *functions);

/* `shared` is V8's SharedFunctionInfo, which all the closures of a function have in common. The frame has the line at
 * which the function starts, and lasts until they are destroyed. NULL if there is none there, or no room. */
const struct profile_frame *v8_functions_find(struct v8_functions *functions, uint64_t shared);

/* 0 if the function has none, as a builtin hasn't. */
uint64_t v8_bytecode_of(struct v8_heap *heap, uint64_t shared);

#endif
