#ifndef TALKMAP_PRIVILEGE_DESCRIPTORS_H
#define TALKMAP_PRIVILEGE_DESCRIPTORS_H

#include <stddef.h>

/* For a forked child, in which talkmap's probes, listeners and pipes would otherwise outlive it. It sorts `kept`, and
 * skips any that is -1. */
void descriptors_close_all_but(int *kept, size_t count);

#endif
