#ifndef TALKMAP_CAPTURE_EBPF_RECENT_DATAGRAMS_H
#define TALKMAP_CAPTURE_EBPF_RECENT_DATAGRAMS_H

#include "capture/ebpf/owners.h"

#define RECENT_SETS 4096
#define RECENT_WAYS 8

/* A datagram that a watched socket sent, and that another may be about to receive. */
struct recent_datagram {
    uint64_t flow;
    uint64_t time_ns;
    uint32_t fingerprint;
    uint32_t netns;
    uint16_t source_port;
    uint16_t destination_port;
    bool loopback;
    bool delivered;
};

/* Zero it to begin. The oldest of a set gives way to a new one. */
struct recent_datagrams {
    struct recent_datagram sets[RECENT_SETS][RECENT_WAYS];
};

void recent_datagrams_add(struct recent_datagrams *recent, const struct datagram_record *record);

/* The sending of what `record` received, or NULL. It is borrowed until the next addition. */
struct recent_datagram *recent_datagrams_find(struct recent_datagrams *recent, const struct datagram_record *record);

#endif
