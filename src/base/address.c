#include "talkmap/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

static const uint8_t IPV4_PREFIX[12] = {[10] = 0xff, [11] = 0xff};

const char *transport_name(enum transport transport)
{
    static const char *const names[] = {[TRANSPORT_TCP] = "tcp", [TRANSPORT_UDP] = "udp", [TRANSPORT_UNIX] = "unix"};
    return names[transport];
}

struct address address_from_ipv4(const void *ip, uint16_t port)
{
    struct address address = {.port = port};
    memcpy(address.ip, IPV4_PREFIX, sizeof IPV4_PREFIX);
    memcpy(address.ip + sizeof IPV4_PREFIX, ip, 4);
    return address;
}

struct address address_from_ipv6(const void *ip, uint16_t port)
{
    struct address address = {.port = port};
    memcpy(address.ip, ip, sizeof address.ip);
    return address;
}

bool address_is_ipv4(const struct address *address)
{
    return !memcmp(address->ip, IPV4_PREFIX, sizeof IPV4_PREFIX);
}

bool address_is_loopback(const struct address *address)
{
    return address_is_ipv4(address) ? address->ip[12] == 127 : !memcmp(address->ip, &in6addr_loopback, 16);
}

bool address_is_wildcard(const struct address *address)
{
    size_t start = address_is_ipv4(address) ? sizeof IPV4_PREFIX : 0;
    return !memcmp(address->ip + start, &in6addr_any, sizeof address->ip - start);
}

bool address_is_group(const struct address *address)
{
    if (!address_is_ipv4(address))
        return address->ip[0] == 0xff;
    return (address->ip[12] & 0xf0) == 0xe0 || !memcmp(address->ip + 12, "\xff\xff\xff\xff", 4);
}

char *address_format(const struct address *address, bool with_port, char text[ADDRESS_TEXT_SIZE])
{
    char ip[INET6_ADDRSTRLEN];
    bool ipv4 = address_is_ipv4(address);

    inet_ntop(ipv4 ? AF_INET : AF_INET6, address->ip + (ipv4 ? sizeof IPV4_PREFIX : 0), ip, sizeof ip);
    if (with_port)
        snprintf(text, ADDRESS_TEXT_SIZE, ipv4 ? "%s:%u" : "[%s]:%u", ip, address->port);
    else
        snprintf(text, ADDRESS_TEXT_SIZE, "%s", ip);
    return text;
}
