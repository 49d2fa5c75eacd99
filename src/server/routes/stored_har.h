#ifndef TALKMAP_SERVER_ROUTES_STORED_HAR_H
#define TALKMAP_SERVER_ROUTES_STORED_HAR_H

#include <stdio.h>

#include "store/store.h"

/* Writes an HTTP Archive of one stored sample. The store keeps no HTTP version, address or scheme, so `httpVersion` is
 * empty, there is no `serverIPAddress`, and the URL begins with `http`. */
bool stored_har_write(FILE *stream, const struct stored_sample *stored, struct error *error);

#endif
