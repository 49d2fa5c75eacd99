#ifndef TALKMAP_PROTO_MYSQL_MYSQL_H
#define TALKMAP_PROTO_MYSQL_MYSQL_H

#include "talkmap/protocol.h"

extern const struct protocol MYSQL_PROTOCOL;

#endif
