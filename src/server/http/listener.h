#ifndef TALKMAP_SERVER_HTTP_LISTENER_H
#define TALKMAP_SERVER_HTTP_LISTENER_H

#include "base/error.h"
#include "talkmap/address.h"

/* Reads `127.0.0.1:7117`, `[::1]:7117`, `localhost:7117` or `:7117` (every IPv4 address). Port 0 means any free one.
 * A failure is a bad flag. */
bool listener_parse(const char *text, struct address *address, struct error *error);

/* Gives a listening socket for the caller to close, and stores the port that it got in `address`. */
bool listener_open(struct address *address, int *descriptor, struct error *error);

#endif
