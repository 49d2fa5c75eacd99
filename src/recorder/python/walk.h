#ifndef TALKMAP_RECORDER_PYTHON_WALK_H
#define TALKMAP_RECORDER_PYTHON_WALK_H

/* bpf/python_walk.h, for reading another process. */

#include "python_walk.h"
#include "recorder/common/foreign_memory.h"

PYTHON_INLINE bool python_read(const struct python_walk *walk, __u64 address, void *bytes, __u64 size)
{
    return foreign_memory_read(walk->pid, address, bytes, size).length == size;
}

/* Fills `walk->stack` with the frames of a thread that is not running. */
static inline void python_walk_thread(struct python_walk *walk, uint64_t thread_pointer)
{
    python_begin(walk, thread_pointer);
    for (size_t steps = 0; steps < PYTHON_MAX_THREADS && python_step_to_thread(walk);)
        steps++;
    for (size_t steps = 0; steps < PYTHON_MAX_FRAME_STEPS && python_step_to_caller(walk);)
        steps++;
}

#endif
