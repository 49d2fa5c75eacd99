#ifndef TALKMAP_PROTO_AMQP_AMQP_H
#define TALKMAP_PROTO_AMQP_AMQP_H

#include "talkmap/protocol.h"

extern const struct protocol AMQP_PROTOCOL;

#endif
