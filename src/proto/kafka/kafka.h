#ifndef TALKMAP_PROTO_KAFKA_KAFKA_H
#define TALKMAP_PROTO_KAFKA_KAFKA_H

#include "talkmap/protocol.h"

extern const struct protocol KAFKA_PROTOCOL;

#endif
