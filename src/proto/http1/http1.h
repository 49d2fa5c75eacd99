#ifndef TALKMAP_PROTO_HTTP1_HTTP1_H
#define TALKMAP_PROTO_HTTP1_HTTP1_H

#include "talkmap/protocol.h"

/* HTTP/1.0 and 1.1. After a gap or a late start it holds calls back until their pairing is borne out (pairing.h), so
 * those come from a later `feed`, `gap`, `expire` or `close`, with their own times. */
extern const struct protocol HTTP1_PROTOCOL;

#endif
