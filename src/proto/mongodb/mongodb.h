#ifndef TALKMAP_PROTO_MONGODB_MONGODB_H
#define TALKMAP_PROTO_MONGODB_MONGODB_H

#include "talkmap/protocol.h"

extern const struct protocol MONGODB_PROTOCOL;

#endif
