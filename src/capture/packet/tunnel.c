/* The headers of tunnels: VXLAN, VXLAN-GPE, Geneve, and GRE over IP or UDP. */
#include <linux/if_ether.h>

#include "capture/packet/layer.h"

enum {
    PORT_GRE = 4754,
    PORT_VXLAN = 4789,
    PORT_VXLAN_GPE = 4790,
    PORT_GENEVE = 6081,
    PORT_VXLAN_LINUX = 8472,
    VXLAN_POLICY = 0x80,
    VXLAN_NETWORK = 0x08,
    GPE_NEXT_PROTOCOL = 0x04,
    GPE_BROADCAST = 0x02,
    GRE_CHECKSUM = 0x8000,
    GRE_ROUTING = 0x4000,
    GRE_KEY = 0x2000,
    GRE_SEQUENCE = 0x1000,
    GRE_ACKNOWLEDGEMENT = 0x0080,
    GRE_VERSION = 0x0007,
};

enum gpe_protocol {
    GPE_IPV4 = 1,
    GPE_IPV6 = 2,
    GPE_ETHERNET = 3,
    GPE_SERVICE_HEADER = 4,
    GPE_MPLS = 5,
};

enum layer packet_tunnel_take_gre(struct span *span)
{
    const uint8_t *header = span_take(span, 4);
    if (!header)
        return LAYER_BROKEN;

    uint16_t flags = read_big_16(header);
    uint16_t type = read_big_16(header + 2);
    unsigned fields = flags & (GRE_CHECKSUM | GRE_KEY | GRE_SEQUENCE | (flags & GRE_VERSION ? GRE_ACKNOWLEDGEMENT : 0));
    if (flags & GRE_ROUTING || !span_skip(span, 4 * (uint32_t)__builtin_popcount(fields)))
        return LAYER_BROKEN;

    if (type == ETH_P_ERSPAN) /* type I has neither a sequence number nor a header */
        return span_skip(span, flags & GRE_SEQUENCE ? 8 : 0) ? LAYER_ETHERNET : LAYER_BROKEN;
    if (type == ETH_P_ERSPAN2) { /* type III, whose last bit announces eight bytes more */
        header = span_take(span, 12);
        return header && span_skip(span, header[11] & 1 ? 8 : 0) ? LAYER_ETHERNET : LAYER_BROKEN;
    }
    return packet_link_follow_type(span, type);
}

static enum layer follow_gpe_protocol(struct span *span, uint8_t protocol)
{
    if (protocol == GPE_SERVICE_HEADER && span->captured >= 4) { /* NSH, which uses the same numbers */
        protocol = span->data[3];
        if (!span_skip(span, (span->data[1] & 0x3fU) * 4))
            return LAYER_BROKEN;
    }
    switch (protocol) {
    case GPE_IPV4:
        return LAYER_IPV4;
    case GPE_IPV6:
        return LAYER_IPV6;
    case GPE_ETHERNET:
        return LAYER_ETHERNET;
    case GPE_MPLS:
        return packet_link_follow_type(span, ETH_P_MPLS_UC);
    default:
        return LAYER_BROKEN;
    }
}

/* VXLAN and Geneve both have eight bytes, with the network's id in the same place. */
static const uint8_t *take_overlay(struct span *span, uint32_t *network)
{
    const uint8_t *header = span_take(span, 8);

    if (!header || header[7])
        return NULL;
    *network = (read_big_32(header + 4) >> 8) + 1;
    return header;
}

static enum layer take_vxlan(struct span *span, uint32_t *network)
{
    const uint8_t *header = take_overlay(span, network);

    if (!header || (header[0] & ~(VXLAN_POLICY | GPE_NEXT_PROTOCOL | GPE_BROADCAST)) != VXLAN_NETWORK)
        return LAYER_PAYLOAD;
    return header[0] & GPE_NEXT_PROTOCOL ? follow_gpe_protocol(span, header[3]) : LAYER_ETHERNET;
}

static enum layer take_geneve(struct span *span, uint32_t *network)
{
    const uint8_t *header = take_overlay(span, network);

    if (!header || header[0] >> 6 || !span_skip(span, header[0] * 4U))
        return LAYER_PAYLOAD;
    return packet_link_follow_type(span, read_big_16(header + 2));
}

enum layer packet_tunnel_take_udp(uint16_t port, struct span *span, uint32_t *network)
{
    switch (port) {
    case PORT_VXLAN:
    case PORT_VXLAN_GPE:
    case PORT_VXLAN_LINUX:
        return take_vxlan(span, network);
    case PORT_GENEVE:
        return take_geneve(span, network);
    case PORT_GRE:
        return packet_tunnel_take_gre(span);
    default:
        return LAYER_PAYLOAD;
    }
}
