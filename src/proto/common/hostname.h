#ifndef TALKMAP_PROTO_COMMON_HOSTNAME_H
#define TALKMAP_PROTO_COMMON_HOSTNAME_H

#include "talkmap/address.h"
#include "talkmap/slice.h"

/* The name in lower case and without a final dot, in `text`. Empty if it is an IP address, is too long, or has a byte
 * other than letters, digits, `-`, `_` and `.`. */
struct slice hostname_normalise(struct slice name, char text[HOSTNAME_MAX_LENGTH]);

#endif
