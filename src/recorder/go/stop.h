#ifndef TALKMAP_RECORDER_GO_STOP_H
#define TALKMAP_RECORDER_GO_STOP_H

#include "base/clock.h"
#include "base/macros.h"

/* What becomes of a deadline on CLOCK_MONOTONIC once a recording is stopped: the process may still give what it has. */
static inline uint64_t stop_deadline(uint64_t deadline_ns)
{
    uint64_t soon_ns = clock_read_ns(CLOCK_MONOTONIC) + 2 * SECOND_NS;

    return MIN(deadline_ns, soon_ns);
}

#endif
