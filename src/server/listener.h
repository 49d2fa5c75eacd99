#ifndef TALKMAP_SERVER_LISTENER_H
#define TALKMAP_SERVER_LISTENER_H

#include "base/error.h"
#include "talkmap/address.h"

/* Gives a listening socket for the caller to close, and stores the port that it got in `address`. */
bool listener_open(struct address *address, int *descriptor, struct error *error);

#endif
