#ifndef TALKMAP_PROTO_HTTP2_HTTP2_H
#define TALKMAP_PROTO_HTTP2_HTTP2_H

#include "talkmap/protocol.h"

extern const struct protocol HTTP2_PROTOCOL;

#endif
