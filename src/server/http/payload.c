#include "server/http/payload.h"

#include <sys/mman.h>

#define MAX_GROWTH MIB

static bool grow(struct payload *payload)
{
    size_t more = payload->data ? MIN(payload->capacity, MAX_GROWTH) : CONNECTIONS_FREE_MEMORY;
    void *data;

    if (!payload->data)
        data = mmap(NULL, more, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else if (connections_reserve(payload->connections, payload->client, more))
        data = mremap(payload->data, payload->capacity, payload->capacity + more, MREMAP_MAYMOVE);
    else
        return false;
    if (data == MAP_FAILED)
        return false;
    payload->data = data;
    payload->capacity += more;
    return true;
}

bool payload_append(struct payload *payload, struct slice bytes)
{
    while (!payload->data || bytes.length > payload->capacity - payload->length) {
        if (!grow(payload))
            return false;
    }
    memcpy(payload->data + payload->length, bytes.data, bytes.length);
    payload->length += bytes.length;
    return true;
}

void payload_release(struct payload *payload)
{
    if (payload->data)
        munmap(payload->data, payload->capacity);
    *payload = (struct payload){.connections = payload->connections, .client = payload->client};
}

struct slice payload_slice(const struct payload *payload)
{
    return (struct slice){payload->data ? payload->data : "", payload->length};
}
