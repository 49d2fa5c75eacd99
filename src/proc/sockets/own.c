#include "proc/sockets/own.h"

#include <stdatomic.h>

#include "base/macros.h"
#include "talkmap/time.h"

/* Ports are used again, so a connection must also have opened about when it was added. */
#define SLACK_NS (500 * MILLISECOND_NS)

static struct {
    _Atomic uint64_t key;
    _Atomic uint64_t time_ns;
} ring[OWN_CONNECTIONS_KEPT];
static _Atomic size_t added;

static uint64_t key_of(uint32_t netns, uint16_t one, uint16_t other)
{
    return (uint64_t)netns << 32 | (uint64_t)MIN(one, other) << 16 | (uint64_t)MAX(one, other);
}

void own_connections_add(uint32_t netns, uint16_t client_port, uint16_t server_port, uint64_t now_ns)
{
    size_t index = added++ % OWN_CONNECTIONS_KEPT;

    ring[index].key = 0;
    ring[index].time_ns = now_ns;
    ring[index].key = key_of(netns, client_port, server_port);
}

bool own_connections_have(const struct conversation *conversation, uint64_t opened_ns)
{
    const struct party *client = &conversation->client;
    const struct party *server = &conversation->server;
    size_t count = added;

    for (size_t age = 1; conversation->transport == TRANSPORT_TCP && age <= MIN(count, OWN_CONNECTIONS_KEPT); age++) {
        size_t index = (count - age) % OWN_CONNECTIONS_KEPT;
        uint64_t key = ring[index].key;
        uint64_t time_ns = ring[index].time_ns;
        if (!key)
            continue;
        if (time_between(time_ns, opened_ns) > SLACK_NS)
            return false;
        if (time_between(opened_ns, time_ns) <= SLACK_NS &&
            key == key_of(server->netns ? server->netns : client->netns, client->address.port, server->address.port))
            return true;
    }
    return false;
}
