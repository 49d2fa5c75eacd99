#ifndef TALKMAP_RECORDER_PYTHON_PENDING_H
#define TALKMAP_RECORDER_PYTHON_PENDING_H

#include <stdint.h>

#include "base/list.h"
#include "python_records.h"
#include "talkmap/slice.h"

#define PYTHON_PENDING_MAX_BYTES ((size_t)16 << 20)

/* Python stacks that wait for their perf samples, which come through other rings. */
struct python_pending {
    struct list stacks; /* oldest first; it needs `list_init` */
    size_t bytes;
};

/* `record` is a `struct python_stack` without its unused frames. Past the cap it is dropped. */
void python_pending_add(struct python_pending *pending, struct slice record);
/* Moves a sample's stack to `stack`. Samples must come in the order of time. */
bool python_pending_take(struct python_pending *pending, uint64_t time_ns, uint64_t pc, uint64_t sp,
                         struct python_stack *stack);
void python_pending_clear(struct python_pending *pending);

#endif
