#include "task/network/own_api.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/headers.h"
#include "client/exporter.h"
#include "proc/procfs/procfs.h"

bool own_api_init(struct own_api *api, const struct address *listen, const char *data_directory, struct error *error)
{
    *api = (struct own_api){.listen = *listen, .pid = (uint32_t)getpid()};
    api->netns = (uint32_t)procfs_inode(PROCFS_SELF, "ns/net");
    return tokens_load(&api->tokens, data_directory, error);
}

/* Whether the address is one of this machine's at present, since only those can be bound. True if that can't be
 * told. */
static bool can_bind(const struct address *address)
{
    struct sockaddr_in four = {.sin_family = AF_INET};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6};
    bool is_four = address_is_ipv4(address);
    int probe = socket(is_four ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (probe < 0)
        return true;
    memcpy(&four.sin_addr, address->ip + sizeof address->ip - sizeof four.sin_addr, sizeof four.sin_addr);
    memcpy(&six.sin6_addr, address->ip, sizeof six.sin6_addr);
    int failed = is_four ? bind(probe, (void *)&four, sizeof four) : bind(probe, (void *)&six, sizeof six);
    bool local = !failed || errno != EADDRNOTAVAIL;
    close(probe);
    return local;
}

static bool is_listener(struct own_api *api, const struct party *server)
{
    const struct address *address = &server->address;

    if (server->process && server->process->pid)
        return server->process->pid == api->pid;
    if (address->port != api->listen.port)
        return false;
    if (address_is_loopback(address) && server->netns && api->netns && server->netns != api->netns)
        return false;
    if (!address_is_wildcard(&api->listen))
        return !memcmp(address, &api->listen, sizeof *address);
    if (memcmp(address, &api->probed, sizeof *address) != 0) {
        api->probed = *address;
        api->probed_is_local = can_bind(address);
    }
    return api->probed_is_local;
}

static bool carries_token(const struct own_api *api, struct slice headers)
{
    for (enum role role = ROLE_METRICS; role < ROLE_COUNT; role++) {
        if (ascii_search(headers, 0, slice_of(api->tokens.secrets[role])) < headers.length)
            return true;
    }
    return false;
}

bool own_api_has_call(struct own_api *api, const struct call_site *site, const struct call *call)
{
    if (api->listen.port && site->conversation->transport == TRANSPORT_TCP &&
        is_listener(api, &site->conversation->server))
        return true;
    return call->request &&
           (carries_token(api, call->request->headers) ||
            slice_equals(headers_find(call->request->headers, SLICE("user-agent")), SLICE(EXPORTER_AGENT)));
}
