#ifndef TALKMAP_TIME_H
#define TALKMAP_TIME_H

#include <stdint.h>

/* Times are nanoseconds since the Unix epoch and durations are nanoseconds, both in a uint64_t named `*_ns`.
 * A stage takes the time from its events and never reads a clock, so a file gives the same answer twice. */
#define MICROSECOND_NS UINT64_C(1000)
#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

struct time_range {
    uint64_t start_ns;
    uint64_t end_ns; /* not included */
};

/* Event times may step back (two CPUs, merged files), so an interval is never negative. */
static inline uint64_t time_between(uint64_t earlier_ns, uint64_t later_ns)
{
    return later_ns > earlier_ns ? later_ns - earlier_ns : 0;
}

#endif
