#ifndef TALKMAP_SERVER_HTTP_PAYLOAD_H
#define TALKMAP_SERVER_HTTP_PAYLOAD_H

#include "server/http/connections.h"
#include "talkmap/slice.h"

/* The body of a request, within the API's cap on memory. It is mapped, not allocated, so a large one goes back to the
 * system. Start with `{.connections, .client}`. */
struct payload {
    struct connections *connections;
    struct client *client;
    char *data;
    size_t length;
    size_t capacity;
};

/* False, with the payload unchanged, if there is no room. */
bool payload_append(struct payload *payload, struct slice bytes);
/* Leaves it empty and usable. The client's share of the cap stays taken until the client is idle. */
void payload_release(struct payload *payload);

struct slice payload_slice(const struct payload *payload);

#endif
