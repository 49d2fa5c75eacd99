#ifndef TALKMAP_SERVER_HTTP_PAYLOAD_H
#define TALKMAP_SERVER_HTTP_PAYLOAD_H

#include <stdio.h>

#include "server/http/connections.h"
#include "talkmap/slice.h"

/* What a payload may hold whatever other clients do, so that errors and health checks always get through. */
#define PAYLOAD_FREE_SIZE (16 * KIB)

/* The body of a request or an answer, within the API's cap on memory. It is mapped, not allocated, so a large one goes
 * back to the system. Start with `{.connections, .client}`. */
struct payload {
    struct connections *connections;
    struct client *client;
    char *data;
    size_t length;
    size_t capacity;
    bool failed; /* its stream ran out of room */
};

/* False, with the payload unchanged, if there is no room. */
bool payload_append(struct payload *payload, struct slice bytes);
/* A stream that appends, for the caller to close; a lack of room shows in ferror. NULL if memory ran out. */
FILE *payload_open(struct payload *payload);
/* Leaves it empty and usable. The client's share of the cap stays taken until the client is idle. */
void payload_release(struct payload *payload);

struct slice payload_slice(const struct payload *payload);

#endif
