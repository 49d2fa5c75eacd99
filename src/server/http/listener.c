#include "server/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/ascii.h"

union socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

static bool parse_host(struct slice host, uint16_t port, struct address *address)
{
    bool ipv6 = host.length > 2 && host.data[0] == '[' && host.data[host.length - 1] == ']';
    char text[INET6_ADDRSTRLEN] = {0};
    struct in6_addr ip;

    if (ipv6)
        host = ascii_between(host, 1, host.length - 1);
    else if (slice_equals_folded(host, SLICE("localhost")))
        host = SLICE("127.0.0.1");
    else if (!host.length)
        host = SLICE("0.0.0.0");
    if (host.length >= sizeof text)
        return false;
    memcpy(text, host.data, host.length);
    if (inet_pton(ipv6 ? AF_INET6 : AF_INET, text, &ip) != 1)
        return false;
    *address = ipv6 ? address_from_ipv6(&ip, port) : address_from_ipv4(&ip, port);
    return true;
}

bool listener_parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    size_t digits = colon ? strspn(colon + 1, ASCII_DIGITS) : 0;

    if (!digits || colon[1 + digits])
        return error_set(error, "expected an address and a port, such as 127.0.0.1:7117 or [::1]:7117");
    unsigned long port = strtoul(colon + 1, NULL, 10);
    if (port > UINT16_MAX)
        return error_set(error, "expected a port up to 65535");
    if (!parse_host((struct slice){text, (size_t)(colon - text)}, (uint16_t)port, address))
        return error_set(error, "expected an IPv4 address, an IPv6 address in brackets, or localhost");
    return true;
}

static bool bind_and_listen(int descriptor, struct address *address)
{
    union socket_address local = {.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(address->port)}};
    socklen_t length = sizeof local;

    if (address_is_ipv4(address)) {
        local.any.sa_family = AF_INET;
        memcpy(&local.ipv4.sin_addr, address->ip + sizeof address->ip - 4, 4);
    } else {
        memcpy(&local.ipv6.sin6_addr, address->ip, sizeof address->ip);
        /* [::] means both families, whatever the machine's default. */
        if (setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)))
            return false;
    }
    if (setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(descriptor, &local.any, length) || listen(descriptor, SOMAXCONN) ||
        getsockname(descriptor, &local.any, &length))
        return false;
    address->port = ntohs(local.ipv4.sin_port); /* both families keep it in the same place */
    return true;
}

bool listener_open(struct address *address, int *descriptor, struct error *error)
{
    char text[ADDRESS_TEXT_SIZE];

    address_format(address, true, text);
    *descriptor = socket(address_is_ipv4(address) ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*descriptor >= 0 && bind_and_listen(*descriptor, address))
        return true;
    error_set(error, "cannot listen on %s: %m%s", text, errno == EADDRINUSE ? "; choose another with --listen" : "");
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    return false;
}
