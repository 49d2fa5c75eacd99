#ifndef TALKMAP_PROTO_POSTGRESQL_POSTGRESQL_H
#define TALKMAP_PROTO_POSTGRESQL_POSTGRESQL_H

#include "talkmap/protocol.h"

extern const struct protocol POSTGRESQL_PROTOCOL;

#endif
