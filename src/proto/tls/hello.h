#ifndef TALKMAP_PROTO_TLS_HELLO_H
#define TALKMAP_PROTO_TLS_HELLO_H

#include "talkmap/slice.h"

/* Looks for the server name in the start of a client's handshake, without its record headers. Returns false if more
 * bytes are needed to tell. Otherwise `name` is the name as sent, or empty if there is none. */
bool hello_find_server_name(struct slice handshake, struct slice *name);

#endif
