#ifndef TALKMAP_PROTO_SOCKS_SOCKS_H
#define TALKMAP_PROTO_SOCKS_SOCKS_H

#include "talkmap/protocol.h"

/* The handshake of SOCKS 4, 4a and 5. It is a call only if it fails; otherwise the tunnel's contents take over. */
extern const struct protocol SOCKS_PROTOCOL;

#endif
