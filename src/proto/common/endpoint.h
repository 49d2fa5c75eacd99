#ifndef TALKMAP_PROTO_COMMON_ENDPOINT_H
#define TALKMAP_PROTO_COMMON_ENDPOINT_H

#include "talkmap/slice.h"

/* The endpoint, or the status, that could not be learned. */
#define UNKNOWN_NAME SLICE("unknown")

#define ENDPOINT_MAX_LENGTH 200

/* Names an HTTP operation: `GET` and `/orders/17?full=1` give `GET /orders/{id}`. The result lies in `text`, has no
 * NUL at its end and is still untrusted. One that would not fit ends in `...`. */
struct slice endpoint_from_uri(struct slice method, struct slice target, char text[ENDPOINT_MAX_LENGTH]);

/* Joins a command and what it acts on, which may be empty: `find orders`. The result is as above. */
struct slice endpoint_from_name(struct slice method, struct slice name, char text[ENDPOINT_MAX_LENGTH]);

/* A status below 1000 in digits, which lie in `digits`. */
struct slice status_of_number(int code, char digits[3]);

#endif
