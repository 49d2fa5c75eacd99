#ifndef TALKMAP_PROTO_FASTCGI_FASTCGI_H
#define TALKMAP_PROTO_FASTCGI_FASTCGI_H

#include "talkmap/protocol.h"

extern const struct protocol FASTCGI_PROTOCOL;

#endif
