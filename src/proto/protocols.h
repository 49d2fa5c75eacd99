#ifndef TALKMAP_PROTO_PROTOCOLS_H
#define TALKMAP_PROTO_PROTOCOLS_H

#include "talkmap/protocol.h"

/* Every protocol, in the order in which they are probed, then NULL. */
extern const struct protocol *const PROTOCOLS[];

/* The protocol that has this name or variant; NULL if none has. */
const struct protocol *protocol_named(const char *name);
enum protocol_family protocol_family(const char *name);

#endif
