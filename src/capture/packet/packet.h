#ifndef TALKMAP_CAPTURE_PACKET_PACKET_H
#define TALKMAP_CAPTURE_PACKET_PACKET_H

#include "talkmap/address.h"
#include "talkmap/counters.h"
#include "talkmap/slice.h"

enum tcp_flag {
    TCP_FIN = 0x01,
    TCP_SYN = 0x02,
    TCP_RST = 0x04,
    TCP_ACK = 0x10,
};

/* A TCP segment or UDP datagram, with its link layer and tunnels taken off. */
struct packet {
    uint64_t time_ns;
    enum transport transport;
    struct address source;
    struct address destination;
    uint32_t network;   /* the VXLAN or Geneve id of the innermost tunnel plus one; 0 outside any */
    uint32_t interface; /* the index, where the link layer tells it; else 0 */
    bool outgoing;      /* the link layer says that this host sent it */
    /* It stands for an ICMP error, which says that this packet did not arrive. It has no payload, and flags only if
     * they were quoted. */
    bool bounced;
    uint16_t ip_id; /* 0 for IPv6 */
    uint8_t tcp_flags;
    uint32_t sequence; /* as in the header */
    uint32_t acknowledgement;
    uint32_t length;      /* of the payload as it was sent */
    struct slice payload; /* as much of it as was captured; valid until the next frame is decoded */
};

/* A frame as libpcap gives it. */
struct frame {
    int link_type; /* a DLT_ value */
    uint64_t time_ns;
    struct slice bytes;
    uint32_t length; /* on the wire */
};

/* Decodes frames. It holds IP fragments until their datagram is whole. */
struct packet_decoder;

/* `counters` outlives it. NULL if memory ran out. */
struct packet_decoder *packet_decoder_create(struct counters *counters);
/* Accepts NULL. */
void packet_decoder_destroy(struct packet_decoder *decoder);
/* The watch is over: counts the datagrams that still lack a fragment. */
void packet_decoder_finish(struct packet_decoder *decoder);

bool packet_link_type_is_known(int link_type);

/* False if the frame gives no packet: another protocol, a fragment that completes nothing, or a broken header. */
bool packet_decode(struct packet_decoder *decoder, const struct frame *frame, struct packet *packet);

#endif
