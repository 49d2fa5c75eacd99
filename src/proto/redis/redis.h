#ifndef TALKMAP_PROTO_REDIS_REDIS_H
#define TALKMAP_PROTO_REDIS_REDIS_H

#include "talkmap/protocol.h"

extern const struct protocol REDIS_PROTOCOL;

#endif
