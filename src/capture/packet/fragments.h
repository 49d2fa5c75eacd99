#ifndef TALKMAP_CAPTURE_PACKET_FRAGMENTS_H
#define TALKMAP_CAPTURE_PACKET_FRAGMENTS_H

#include "base/macros.h"
#include "capture/packet/layer.h"
#include "talkmap/time.h"

/* Past either cap the oldest datagram is given up: the limits `fragment_datagrams` and `fragment_memory`. */
#define FRAGMENTS_MAX_DATAGRAMS 4096
#define FRAGMENTS_MAX_MEMORY (16 * MIB)
/* A datagram that is not whole by then, or at the end, counts as `fragment_timeout`. */
#define FRAGMENTS_TIMEOUT_NS (30 * SECOND_NS)

/* Puts IP datagrams together from fragments in any order, with duplicates and overlaps. */
struct fragments;

/* No padding: it is hashed and compared as bytes. */
struct fragment_key {
    uint8_t source[16];
    uint8_t destination[16];
    uint32_t network;
    uint32_t id;
    uint32_t protocol; /* 0 for IPv6, where only the first fragment's counts */
};

struct fragment {
    struct fragment_key key;
    uint64_t time_ns;
    uint32_t offset; /* in bytes, a multiple of 8 */
    bool last;
    uint8_t protocol;
    struct span bytes;
};

/* `counters` outlives it. NULL if memory ran out. */
struct fragments *fragments_create(struct counters *counters);
/* Accepts NULL. */
void fragments_destroy(struct fragments *fragments);

/* True if `fragment` completes its datagram. Its `protocol` and `bytes` are then the whole datagram's, valid until
 * the next datagram is completed. */
bool fragments_add(struct fragments *fragments, struct fragment *fragment);

/* Gives up the datagrams that are too old at `now_ns`; UINT64_MAX gives up all. */
void fragments_expire(struct fragments *fragments, uint64_t now_ns);

#endif
