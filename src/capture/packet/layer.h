#ifndef TALKMAP_CAPTURE_PACKET_LAYER_H
#define TALKMAP_CAPTURE_PACKET_LAYER_H

#include "base/bytes.h"
#include "capture/packet/packet.h"

/* What the decoder meets next. Each step takes one header off and names what follows it. */
enum layer {
    LAYER_ETHERNET,
    LAYER_IPV4,
    LAYER_IPV6,
    LAYER_TCP,
    LAYER_UDP,
    LAYER_GRE,
    LAYER_ICMP,
    LAYER_ICMPV6,
    /* These end the walk. */
    LAYER_PAYLOAD,
    LAYER_IGNORED, /* well formed, but gives no packet */
    LAYER_BROKEN,  /* unknown, malformed or cut */
    LAYER_UNKNOWN_LINK_TYPE,
};

/* What is left of a frame: `length` bytes on the wire, of which the first `captured` are at `data`. */
struct span {
    const uint8_t *data;
    uint32_t captured;
    uint32_t length;
};

/* False if fewer bytes were on the wire. */
static inline bool span_skip(struct span *span, uint32_t length)
{
    uint32_t present = length < span->captured ? length : span->captured;
    if (length > span->length)
        return false;
    *span = (struct span){span->data + present, span->captured - present, span->length - length};
    return true;
}

/* Takes off a header of which every byte is needed. NULL if it was not captured. */
static inline const uint8_t *span_take(struct span *span, uint32_t length)
{
    const uint8_t *header = span->data;
    if (length > span->captured)
        return NULL;
    *span = (struct span){header + length, span->captured - length, span->length - length};
    return header;
}

/* A header says how long its contents are: what follows them is padding. */
static inline void span_set_length(struct span *span, uint32_t length)
{
    span->length = length;
    if (span->captured > length)
        span->captured = length;
}

/* Takes off a frame's first header, and notes the interface and direction where it tells them. */
enum layer packet_link_take(int link_type, struct span *span, struct packet *packet);
enum layer packet_link_take_ethernet(struct span *span);
/* Takes off the tags, labels and PPP headers that an Ethernet type announces. */
enum layer packet_link_follow_type(struct span *span, uint16_t type);

/* tunnel.c. If `span`, the payload of a datagram to `port`, begins with a tunnel's header, takes that off and sets
 * `network` where the header names one. LAYER_PAYLOAD if it is no tunnel. */
enum layer packet_tunnel_take_udp(uint16_t port, struct span *span, uint32_t *network);
enum layer packet_tunnel_take_gre(struct span *span);

#endif
