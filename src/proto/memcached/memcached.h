#ifndef TALKMAP_PROTO_MEMCACHED_MEMCACHED_H
#define TALKMAP_PROTO_MEMCACHED_MEMCACHED_H

#include "talkmap/protocol.h"

extern const struct protocol MEMCACHED_PROTOCOL;

#endif
