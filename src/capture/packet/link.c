#include "capture/packet/layer.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <pcap/dlt.h>

enum {
    TYPE_PPP = 0x880b,
    TYPE_VN_TAG = 0x8926,
    TYPE_LLDP = 0x88cc,
    /* Files call raw IP 101, or by the number that the writer's system has for DLT_RAW. */
    LINK_RAW_IN_FILES = 101,
    LINK_RAW_OPENBSD = 14,
    BROKEN_WRAPPER = -1,
    NFLOG_INPUT_INTERFACE = 4,
    NFLOG_OUTPUT_INTERFACE = 5,
    NFLOG_PAYLOAD = 9,
};

static uint16_t little_16(const void *bytes)
{
    const uint8_t *at = bytes;

    return (uint16_t)(at[1] << 8 | at[0]);
}

static enum layer follow_version(const struct span *span)
{
    int version = span->captured ? span->data[0] >> 4 : 0;
    if (version == 4)
        return LAYER_IPV4;
    return version == 6 ? LAYER_IPV6 : LAYER_BROKEN;
}

static enum layer take_labels(struct span *span)
{
    const uint8_t *label;
    do {
        label = span_take(span, 4);
    } while (label && !(label[2] & 1));
    if (!label)
        return LAYER_BROKEN;

    /* Labels don't say what they carry: IP, or Ethernet with or without a control word. */
    enum layer next = follow_version(span);
    if (next != LAYER_BROKEN)
        return next;
    if (span->captured >= 4 && read_big_16(span->data) == 0)
        span_skip(span, 4);
    return LAYER_ETHERNET;
}

static enum layer take_ppp(struct span *span)
{
    if (span->captured >= 2 && read_big_16(span->data) == 0xff03)
        span_skip(span, 2);
    if (span->captured < 2)
        return LAYER_BROKEN;

    bool compressed = span->data[0] & 1;
    uint16_t protocol = compressed ? span->data[0] : read_big_16(span->data);
    span_skip(span, compressed ? 1 : 2);
    if (protocol == 0x21 || protocol == 0x57)
        return follow_version(span);
    return protocol == 0x281 ? take_labels(span) : LAYER_IGNORED;
}

static bool take_snap(struct span *span, uint16_t *type)
{
    const uint8_t *header = span_take(span, 8);
    if (!header || memcmp(header, "\xaa\xaa\x03\0\0\0", 6) != 0)
        return false;
    *type = read_big_16(header + 6);
    return true;
}

enum layer packet_link_follow_type(struct span *span, uint16_t type)
{
    for (;;) {
        uint32_t tag_length = 4;

        switch (type) {
        case ETH_P_IP:
            return LAYER_IPV4;
        case ETH_P_IPV6:
            return LAYER_IPV6;
        case ETH_P_TEB:
            return LAYER_ETHERNET;
        case ETH_P_MPLS_UC:
        case ETH_P_MPLS_MC:
            return take_labels(span);
        case ETH_P_PPP_SES:
            return span_skip(span, 6) ? take_ppp(span) : LAYER_BROKEN;
        case TYPE_PPP:
            return take_ppp(span);
        case ETH_P_ARP:
        case ETH_P_RARP:
        case ETH_P_SLOW:
        case TYPE_LLDP:
            return LAYER_IGNORED;
        case TYPE_VN_TAG:
            tag_length = 6;
            break;
        case ETH_P_8021Q:
        case ETH_P_8021AD:
        case ETH_P_QINQ1:
        case ETH_P_QINQ2:
            break;
        default: /* a small number is an 802.3 length */
            if (type > ETH_DATA_LEN || !take_snap(span, &type))
                return LAYER_BROKEN;
            continue;
        }

        const uint8_t *tag = span_take(span, tag_length);
        if (!tag)
            return LAYER_BROKEN;
        type = read_big_16(tag + tag_length - 2);
    }
}

/* For a header of `length` bytes that ends in an Ethernet type. */
static enum layer take_typed(struct span *span, uint32_t length)
{
    const uint8_t *header = span_take(span, length);
    return header ? packet_link_follow_type(span, read_big_16(header + length - 2)) : LAYER_BROKEN;
}

enum layer packet_link_take_ethernet(struct span *span)
{
    return take_typed(span, ETH_HLEN);
}

static enum layer take_cooked(struct span *span, struct packet *packet)
{
    packet->outgoing = span->captured >= 2 && read_big_16(span->data) == PACKET_OUTGOING;
    return take_typed(span, 16);
}

static enum layer take_cooked_v2(struct span *span, struct packet *packet)
{
    const uint8_t *header = span_take(span, 20);
    if (!header)
        return LAYER_BROKEN;
    packet->interface = read_big_32(header + 4);
    packet->outgoing = header[10] == PACKET_OUTGOING;
    return packet_link_follow_type(span, read_big_16(header));
}

/* The address family is in the writer's byte order, and IPv6 has another number on every system. */
static enum layer take_loopback(struct span *span)
{
    const uint8_t *header = span_take(span, 4);
    return header && (header[0] | header[3]) && !header[1] && !header[2] ? follow_version(span) : LAYER_BROKEN;
}

static enum layer take_nflog(struct span *span, struct packet *packet)
{
    const uint8_t *attribute;

    span_skip(span, 4);
    while ((attribute = span_take(span, 4))) {
        /* Attributes are in the writer's byte order, which their small type numbers give away. */
        uint16_t (*number)(const void *) = attribute[2] ? little_16 : read_big_16;
        uint32_t length = number(attribute);
        uint16_t type = number(attribute + 2);

        if (type == NFLOG_PAYLOAD) {
            if (length > 4)
                span_set_length(span, length - 4);
            return follow_version(span);
        }
        if ((type == NFLOG_INPUT_INTERFACE || type == NFLOG_OUTPUT_INTERFACE) && span->captured >= 4) {
            packet->interface = read_big_32(span->data);
            packet->outgoing = type == NFLOG_OUTPUT_INTERFACE;
        }
        if (length < 4 || !span_skip(span, (length - 1) & ~3U))
            break;
    }
    return LAYER_BROKEN;
}

/* Only data frames in the clear. */
static enum layer take_wireless(struct span *span)
{
    const uint8_t *header = span_take(span, 24);
    uint16_t type;

    if (!header || (header[0] & 0x4c) != 0x08 || header[1] & 0x40)
        return LAYER_IGNORED;
    if ((header[1] & 3) == 3)
        span_skip(span, 6); /* a fourth address */
    if (header[0] & 0x80)
        span_skip(span, header[1] & 0x80 ? 6 : 2); /* QoS and HT control */
    if (span->captured >= 4 && read_big_16(span->data) != 0xaaaa)
        span_skip(span, 2); /* some drivers pad the header */
    return take_snap(span, &type) ? packet_link_follow_type(span, type) : LAYER_BROKEN;
}

/* These put facts about the capture before a frame of another link type. Returns that type. */
static int take_wrapper(int link_type, struct span *span)
{
    const uint8_t *header = span->data;

    if (span->captured < 12 || !span_skip(span, little_16(link_type == DLT_PKTAP ? header : header + 2)))
        return BROKEN_WRAPPER;
    if (link_type == DLT_IEEE802_11_RADIO)
        return DLT_IEEE802_11;
    return little_16(link_type == DLT_PKTAP ? header + 8 : header + 4);
}

enum layer packet_link_take(int link_type, struct span *span, struct packet *packet)
{
    if (link_type == DLT_PPI || link_type == DLT_PKTAP || link_type == DLT_IEEE802_11_RADIO)
        link_type = take_wrapper(link_type, span);

    switch (link_type) {
    case DLT_EN10MB:
        return packet_link_take_ethernet(span);
    case DLT_LINUX_SLL:
        return take_cooked(span, packet);
    case DLT_LINUX_SLL2:
        return take_cooked_v2(span, packet);
    case DLT_NULL:
    case DLT_LOOP:
        return take_loopback(span);
    case DLT_RAW:
    case LINK_RAW_IN_FILES:
    case LINK_RAW_OPENBSD:
    case DLT_IPV4:
    case DLT_IPV6:
        return follow_version(span);
    case DLT_NFLOG:
        return take_nflog(span, packet);
    case DLT_PPP:
    case DLT_PPP_SERIAL: /* Cisco's HDLC is saved under these types too */
        return span->captured && (span->data[0] & 0x7f) == 0x0f ? take_typed(span, 4) : take_ppp(span);
    case DLT_PPP_ETHER:
        return packet_link_follow_type(span, ETH_P_PPP_SES);
    case DLT_C_HDLC:
        return take_typed(span, 4);
    case DLT_IEEE802_11:
        return take_wireless(span);
    case BROKEN_WRAPPER:
        return LAYER_BROKEN;
    default:
        return LAYER_UNKNOWN_LINK_TYPE;
    }
}

bool packet_link_type_is_known(int link_type)
{
    struct span empty = {.data = (const uint8_t *)""};

    return link_type >= 0 && packet_link_take(link_type, &empty, &(struct packet){0}) != LAYER_UNKNOWN_LINK_TYPE;
}
