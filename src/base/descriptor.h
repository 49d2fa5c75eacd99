#ifndef TALKMAP_BASE_DESCRIPTOR_H
#define TALKMAP_BASE_DESCRIPTOR_H

#include <poll.h>
#include <stdbool.h>

/* Without waiting. */
static inline bool descriptor_is_readable(int descriptor)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) > 0;
}

#endif
