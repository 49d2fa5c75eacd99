#include "recorder/python/pending.h"

#include <stdlib.h>

#include "base/macros.h"
#include "talkmap/time.h"

/* The kernel dates a sample just before its program runs, or in Linux 6.1 just after. */
#define MAX_DISTANCE_NS (2 * MILLISECOND_NS)

struct waiting {
    struct list link;
    uint64_t time_ns;
    uint64_t pc;
    uint64_t sp;
    size_t size;
    char record[];
};

void python_pending_add(struct python_pending *pending, struct slice record)
{
    const struct python_stack *stack = (const void *)record.data;
    size_t size = sizeof(struct waiting) + record.length;
    struct waiting *waiting = pending->bytes + size <= PYTHON_PENDING_MAX_BYTES ? malloc(size) : NULL;

    if (!waiting)
        return;
    *waiting = (struct waiting){.time_ns = stack->time_ns, .pc = stack->pc, .sp = stack->sp, .size = record.length};
    memcpy(waiting->record, record.data, record.length);
    list_init(&waiting->link);
    list_move_to_end(&pending->stacks, &waiting->link);
    pending->bytes += size;
}

static void drop(struct python_pending *pending, struct waiting *waiting)
{
    pending->bytes -= sizeof *waiting + waiting->size;
    list_remove(&waiting->link);
    free(waiting);
}

bool python_pending_take(struct python_pending *pending, uint64_t time_ns, uint64_t pc, uint64_t sp,
                         struct python_stack *stack)
{
    struct waiting *nearest = NULL;
    uint64_t least_ns = MAX_DISTANCE_NS + 1;

    list_for_each (link, &pending->stacks) {
        struct waiting *waiting = CONTAINER_OF(link, struct waiting, link);
        uint64_t distance_ns = MAX(waiting->time_ns, time_ns) - MIN(waiting->time_ns, time_ns);

        if (waiting->time_ns > time_ns + MAX_DISTANCE_NS)
            break;
        if (distance_ns > MAX_DISTANCE_NS) {
            drop(pending, waiting);
        } else if (waiting->pc == pc && waiting->sp == sp && distance_ns < least_ns) {
            nearest = waiting;
            least_ns = distance_ns;
        }
    }
    if (!nearest)
        return false;
    memcpy(stack, nearest->record, nearest->size);
    drop(pending, nearest);
    return true;
}

void python_pending_clear(struct python_pending *pending)
{
    list_for_each (link, &pending->stacks)
        drop(pending, CONTAINER_OF(link, struct waiting, link));
}
