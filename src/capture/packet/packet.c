#include "capture/packet/packet.h"

#include <linux/if_ether.h>
#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip_icmp.h>
#include <stdlib.h>

#include "capture/packet/fragments.h"

/* Link, IP and tunnel headers in one frame: room for four tunnels inside one another. */
#define MAX_LAYERS 16

enum {
    PROTOCOL_ETHERNET = 143,
    PROTOCOL_MPLS = 137,
};

struct packet_decoder {
    struct counters *counters;
    struct fragments *fragments;
};

/* The way through one frame. */
struct walk {
    struct packet_decoder *decoder;
    struct span span;
    struct packet *packet;
    /* Only its port says that a datagram is a tunnel. If its contents turn out broken, it is plain UDP after all. */
    struct packet *carrier;
    bool has_carrier;
};

struct packet_decoder *packet_decoder_create(struct counters *counters)
{
    struct packet_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;

    decoder->counters = counters;
    decoder->fragments = fragments_create(counters);
    if (decoder->fragments)
        return decoder;
    free(decoder);
    return NULL;
}

void packet_decoder_destroy(struct packet_decoder *decoder)
{
    if (decoder)
        fragments_destroy(decoder->fragments);
    free(decoder);
}

void packet_decoder_finish(struct packet_decoder *decoder)
{
    fragments_expire(decoder->fragments, UINT64_MAX);
}

/* In place: address_from_ipv4 would cost a call and a copy for each packet. */
static void set_ipv4(struct address *address, const uint8_t *ip)
{
    static const uint8_t prefix[12] = {[10] = 0xff, [11] = 0xff};
    memcpy(address->ip, prefix, sizeof prefix);
    memcpy(address->ip + sizeof prefix, ip, 4);
}

static enum layer follow_protocol(struct span *span, uint8_t protocol)
{
    if (protocol == IPPROTO_AH && span->captured >= 2) {
        protocol = span->data[0];
        if (!span_skip(span, (span->data[1] + 2U) * 4))
            return LAYER_BROKEN;
    }
    switch (protocol) {
    case IPPROTO_TCP:
        return LAYER_TCP;
    case IPPROTO_UDP:
        return LAYER_UDP;
    case IPPROTO_IPIP:
        return LAYER_IPV4;
    case IPPROTO_IPV6:
        return LAYER_IPV6;
    case IPPROTO_GRE:
        return LAYER_GRE;
    case IPPROTO_ICMP:
        return LAYER_ICMP;
    case IPPROTO_ICMPV6:
        return LAYER_ICMPV6;
    case PROTOCOL_ETHERNET:
        return LAYER_ETHERNET;
    case PROTOCOL_MPLS:
        return packet_link_follow_type(span, ETH_P_MPLS_UC);
    default:
        return LAYER_IGNORED;
    }
}

/* Offloaded segments and jumbograms say 0, and fill the frame. A length beyond the frame is believed, since mirror
 * ports and firewall logs cut packets without saying so; inside a tunnel it is not. */
static bool apply_ip_length(struct walk *walk, uint32_t length)
{
    if (walk->has_carrier && length > walk->span.length)
        return false;
    if (length)
        span_set_length(&walk->span, length);
    return true;
}

/* True if the datagram is whole now: the walk and `fragment->protocol` are then at its beginning. */
static bool add_fragment(struct walk *walk, struct fragment *fragment)
{
    const struct packet *packet = walk->packet;
    uint8_t protocol = fragment->protocol;

    if (packet->bounced || protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6 || protocol == IPPROTO_ESP)
        return false;
    memcpy(fragment->key.source, packet->source.ip, sizeof fragment->key.source);
    memcpy(fragment->key.destination, packet->destination.ip, sizeof fragment->key.destination);
    fragment->key.network = packet->network;
    fragment->time_ns = packet->time_ns;
    fragment->bytes = walk->span;
    if (!fragments_add(walk->decoder->fragments, fragment))
        return false;
    walk->span = fragment->bytes;
    walk->has_carrier = false; /* it may lie in the datagram that this one replaced */
    return true;
}

static enum layer take_ipv4(struct walk *walk)
{
    const uint8_t *header = walk->span.data;

    if (walk->span.captured < 20 || header[0] < 0x45 || header[0] > 0x4f)
        return LAYER_BROKEN;
    if (!apply_ip_length(walk, read_big_16(header + 2)) || !span_skip(&walk->span, (header[0] & 0x0fU) * 4))
        return LAYER_BROKEN;
    set_ipv4(&walk->packet->source, header + 12);
    set_ipv4(&walk->packet->destination, header + 16);
    walk->packet->ip_id = read_big_16(header + 4);

    uint8_t protocol = header[9];
    uint16_t place = read_big_16(header + 6) & 0x3fff;
    if (place) {
        struct fragment fragment = {.key = {.id = walk->packet->ip_id, .protocol = protocol},
                                    .offset = (place & 0x1fffU) * 8,
                                    .last = !(place & 0x2000),
                                    .protocol = protocol};
        if (!add_fragment(walk, &fragment))
            return LAYER_IGNORED;
    }
    return follow_protocol(&walk->span, protocol);
}

/* While segments are left, the IPv6 header names the next stop and the routing header the destination. */
static void read_final_destination(struct walk *walk, uint32_t length)
{
    const uint8_t *header = walk->span.data;
    uint8_t type = header[2];

    if (header[3] && length >= 24 && length <= walk->span.captured && (type == 0 || type == 2 || type == 4))
        memcpy(walk->packet->destination.ip, type == 4 ? header + 8 : header + length - 16, 16);
}

static bool take_ipv6_fragment(struct walk *walk, uint8_t *protocol)
{
    const uint8_t *header = span_take(&walk->span, 8);
    uint16_t place = read_big_16(header + 2);
    struct fragment fragment = {
        .key.id = read_big_32(header + 4), .offset = place & 0xfff8U, .last = !(place & 1), .protocol = header[0]};

    if ((fragment.offset || !fragment.last) && !add_fragment(walk, &fragment))
        return false;
    *protocol = fragment.protocol;
    return true;
}

static enum layer take_ipv6(struct walk *walk)
{
    const uint8_t *header = span_take(&walk->span, 40);

    if (!header || header[0] >> 4 != 6 || !apply_ip_length(walk, read_big_16(header + 4)))
        return LAYER_BROKEN;
    memcpy(walk->packet->source.ip, header + 8, 16);
    memcpy(walk->packet->destination.ip, header + 24, 16);
    walk->packet->ip_id = 0;

    uint8_t protocol = header[6];
    while (protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_ROUTING ||
           protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_AH) {
        if (walk->span.captured < 8)
            return LAYER_BROKEN;
        if (protocol == IPPROTO_FRAGMENT) {
            if (!take_ipv6_fragment(walk, &protocol))
                return LAYER_IGNORED;
            continue;
        }
        header = walk->span.data;
        uint32_t length = protocol == IPPROTO_AH ? (header[1] + 2U) * 4 : (header[1] + 1U) * 8;
        if (protocol == IPPROTO_ROUTING)
            read_final_destination(walk, length);
        if (!span_skip(&walk->span, length))
            return LAYER_BROKEN;
        protocol = header[0];
    }
    return follow_protocol(&walk->span, protocol);
}

static void set_payload(struct walk *walk, enum transport transport, const uint8_t *ports)
{
    struct packet *packet = walk->packet;

    packet->transport = transport;
    packet->source.port = read_big_16(ports);
    packet->destination.port = read_big_16(ports + 2);
    packet->length = walk->span.length;
    packet->payload = (struct slice){(const char *)walk->span.data, walk->span.captured};
}

/* Needs the header only as far as its flags, which a short snap length may just have kept. */
static enum layer take_tcp(struct walk *walk)
{
    const uint8_t *header = walk->span.data;

    if (walk->span.captured < 14 || header[12] >> 4 < 5 || !span_skip(&walk->span, (header[12] >> 4) * 4U))
        return LAYER_BROKEN;
    set_payload(walk, TRANSPORT_TCP, header);
    walk->packet->sequence = read_big_32(header + 4);
    walk->packet->acknowledgement = read_big_32(header + 8);
    walk->packet->tcp_flags = header[13];
    return LAYER_PAYLOAD;
}

static enum layer take_udp(struct walk *walk)
{
    const uint8_t *header = span_take(&walk->span, 8);
    if (!header)
        return LAYER_BROKEN;

    uint32_t length = read_big_16(header + 4);
    if (length && length < 8)
        return LAYER_BROKEN;
    if (length && length - 8 < walk->span.length)
        span_set_length(&walk->span, length - 8);
    set_payload(walk, TRANSPORT_UDP, header);

    uint32_t network = walk->packet->network;
    enum layer inner = packet_tunnel_take_udp(walk->packet->destination.port, &walk->span, &network);
    if (inner != LAYER_PAYLOAD) {
        *walk->carrier = *walk->packet;
        walk->has_carrier = true;
        walk->packet->network = network;
    }
    return inner;
}

/* An error quotes the packet that caused it. One that only asks for smaller packets is no failure. */
static enum layer take_icmp(struct walk *walk, bool version_6)
{
    const uint8_t *header = span_take(&walk->span, 8);

    if (!header)
        return LAYER_IGNORED;
    bool unreachable =
        version_6 ? header[0] == ICMP6_DST_UNREACH : header[0] == ICMP_DEST_UNREACH && header[1] != ICMP_FRAG_NEEDED;
    bool out_of_hops = header[0] == (version_6 ? ICMP6_TIME_EXCEEDED : ICMP_TIME_EXCEEDED) && header[1] == ICMP_EXC_TTL;
    if (!unreachable && !out_of_hops)
        return LAYER_IGNORED;
    walk->packet->bounced = true;
    walk->has_carrier = false;
    return version_6 ? LAYER_IPV6 : LAYER_IPV4;
}

/* Only eight bytes behind the IP header are sure to be quoted. */
static enum layer take_quote(struct walk *walk, enum layer layer)
{
    const uint8_t *header = span_take(&walk->span, 8);

    if (!header || (layer != LAYER_TCP && layer != LAYER_UDP))
        return LAYER_IGNORED;
    if (layer == LAYER_TCP && walk->span.captured >= 6)
        walk->packet->tcp_flags = header[13];
    span_set_length(&walk->span, 0);
    set_payload(walk, layer == LAYER_TCP ? TRANSPORT_TCP : TRANSPORT_UDP, header);
    walk->packet->sequence = layer == LAYER_TCP ? read_big_32(header + 4) : 0;
    return LAYER_PAYLOAD;
}

static enum layer take_layer(struct walk *walk, enum layer layer)
{
    if (walk->packet->bounced && layer != LAYER_IPV4 && layer != LAYER_IPV6)
        return take_quote(walk, layer);
    switch (layer) {
    case LAYER_IPV4:
        return take_ipv4(walk);
    case LAYER_TCP:
        return take_tcp(walk);
    case LAYER_IPV6:
        return take_ipv6(walk);
    case LAYER_UDP:
        return take_udp(walk);
    case LAYER_GRE:
        return packet_tunnel_take_gre(&walk->span);
    case LAYER_ICMP:
    case LAYER_ICMPV6:
        return take_icmp(walk, layer == LAYER_ICMPV6);
    default:
        return packet_link_take_ethernet(&walk->span);
    }
}

bool packet_decode(struct packet_decoder *decoder, const struct frame *frame, struct packet *packet)
{
    uint32_t captured = (uint32_t)frame->bytes.length;
    struct packet carrier;
    struct walk walk = {.decoder = decoder,
                        .span = {(const uint8_t *)frame->bytes.data, captured, MAX(captured, frame->length)},
                        .packet = packet,
                        .carrier = &carrier};

    packet->time_ns = frame->time_ns;
    packet->network = packet->interface = packet->sequence = packet->acknowledgement = 0;
    packet->tcp_flags = 0;
    packet->outgoing = packet->bounced = false;

    enum layer layer = packet_link_take(frame->link_type, &walk.span, packet);
    for (int depth = 0; layer < LAYER_PAYLOAD; depth++) {
        if (depth == MAX_LAYERS) {
            counters_hit_limit(decoder->counters, LIMIT_TUNNEL_DEPTH, 1);
            return false;
        }
        layer = take_layer(&walk, layer);
    }
    if (layer == LAYER_BROKEN && walk.has_carrier) {
        *packet = carrier;
        return true;
    }
    return layer == LAYER_PAYLOAD;
}
