#ifndef TALKMAP_PROTO_PROTOCOLS_H
#define TALKMAP_PROTO_PROTOCOLS_H

#include "talkmap/protocol.h"

/* Every protocol, in the order in which they are probed, then NULL. */
extern const struct protocol *const PROTOCOLS[];

#endif
