#ifndef TALKMAP_RECORDER_JVM_HEAP_H
#define TALKMAP_RECORDER_JVM_HEAP_H

#include "profile/profile.h"

/* A JVM tells its live bytes by class, with no stacks, and its recorder tells the stacks of a sample of new objects
 * that still live, with no weights. */

/* Reads the text of GC.class_histogram as stacks of one frame, the class. NULL if it is none, or memory ran out. */
struct profile *heap_read_classes(const char *histogram);

/* Adds all of `after` to `heap`. What a class has grown since `before` is shared among the `survivors` of that class,
 * and the rest goes under `[no stack]`. `owner` gives the process. False if memory ran out. */
bool heap_attribute(struct profile *heap, const struct profile_stack *owner, const struct profile *before,
                    const struct profile *after, const struct profile *survivors);

#endif
