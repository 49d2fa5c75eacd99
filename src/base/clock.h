#ifndef TALKMAP_BASE_CLOCK_H
#define TALKMAP_BASE_CLOCK_H

#include <time.h>

#include "talkmap/time.h"

/* For sources and commands only: stages take their time from events. */
static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

#endif
