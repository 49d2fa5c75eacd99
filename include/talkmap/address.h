#ifndef TALKMAP_ADDRESS_H
#define TALKMAP_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

enum transport {
    TRANSPORT_TCP,
    TRANSPORT_UDP,
    TRANSPORT_UNIX,
};

/* An IP address and port. IPv4 is kept as ::ffff:a.b.c.d, so a dual-stack socket and its IPv4 peer agree.
 * There is no padding: it can be hashed and compared as bytes. */
struct address {
    uint8_t ip[16];
    uint16_t port; /* host byte order */
};

#define ADDRESS_TEXT_SIZE 56
#define HOSTNAME_MAX_LENGTH 253

const char *transport_name(enum transport transport);

/* `ip` points at 4 or 16 bytes in network order, at any alignment. */
struct address address_from_ipv4(const void *ip, uint16_t port);
struct address address_from_ipv6(const void *ip, uint16_t port);

bool address_is_ipv4(const struct address *address);
bool address_is_loopback(const struct address *address);
/* 0.0.0.0 or ::, as a listener on every interface has. */
bool address_is_wildcard(const struct address *address);
/* Multicast, or the IPv4 limited broadcast. */
bool address_is_group(const struct address *address);

/* Writes `192.0.2.7` or `2001:db8::7`; with the port, `192.0.2.7:80` or `[2001:db8::7]:80`. Returns `text`. */
char *address_format(const struct address *address, bool with_port, char text[ADDRESS_TEXT_SIZE]);

#endif
