#ifndef TALKMAP_FLOW_PROXY_HEADER_H
#define TALKMAP_FLOW_PROXY_HEADER_H

#include "talkmap/slice.h"

/* A load balancer may send a PROXY protocol header, version 1 or 2, in one piece before the real protocol begins.
 * Gives its length, or 0 if `bytes` does not start with a whole one. */
size_t proxy_header_length(struct slice bytes);

#endif
