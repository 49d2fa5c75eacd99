#ifndef TALKMAP_TESTS_MEMCACHED_PACKETS_H
#define TALKMAP_TESTS_MEMCACHED_PACKETS_H

#include "talkmap/protocol.h"

struct memcached_packet {
    enum direction from;
    uint8_t opcode;
    uint16_t status;
    uint8_t opaque;
    uint8_t extras;
    const char *key; /* either may be NULL */
    const char *value;
};

/* Writes a packet of the binary protocol, whose body must be shorter than 256 bytes. */
static inline struct slice memcached_encode(char room[24 + 256], struct memcached_packet packet)
{
    struct slice key = slice_of(packet.key ? packet.key : "");
    struct slice value = slice_of(packet.value ? packet.value : "");

    memset(room, 0, 24 + packet.extras);
    room[0] = (char)(0x80 + packet.from);
    room[1] = (char)packet.opcode;
    room[3] = (char)key.length;
    room[4] = (char)packet.extras;
    room[6] = (char)(packet.status >> 8);
    room[7] = (char)packet.status;
    room[11] = (char)(packet.extras + key.length + value.length);
    room[15] = (char)packet.opaque;
    memcpy(mempcpy(room + 24 + packet.extras, key.data, key.length), value.data, value.length);
    return (struct slice){room, 24 + (uint8_t)room[11]};
}

#endif
