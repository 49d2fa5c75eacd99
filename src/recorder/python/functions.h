#ifndef TALKMAP_RECORDER_PYTHON_FUNCTIONS_H
#define TALKMAP_RECORDER_PYTHON_FUNCTIONS_H

#include "base/table.h"
#include "recorder/python/walk.h"
#include "talkmap/frame.h"

/* What is known of one process's code objects. Each is read when it first shows in a stack. */
struct python_functions {
    struct table functions;
    struct table instructions;
    size_t *room; /* the bytes that may still be taken, which others may share */
};

/* False if memory ran out. */
bool python_functions_init(struct python_functions *functions, size_t *room);
/* Accepts a zeroed one. */
void python_functions_destroy(struct python_functions *functions);

/* The same pointer for each line of a function, until they are destroyed. NULL if the code object has been freed since
 * the frame was taken, or there is no room. It leaves `walk->stack` alone. */
const struct profile_frame *python_functions_find(struct python_functions *functions, struct python_walk *walk,
                                                  const struct python_frame *frame);

#endif
