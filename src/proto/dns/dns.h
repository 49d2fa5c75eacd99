#ifndef TALKMAP_PROTO_DNS_DNS_H
#define TALKMAP_PROTO_DNS_DNS_H

#include "talkmap/protocol.h"

extern const struct protocol DNS_PROTOCOL;

#endif
