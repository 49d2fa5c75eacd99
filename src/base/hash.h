#ifndef TALKMAP_BASE_HASH_H
#define TALKMAP_BASE_HASH_H

#include <stdint.h>
#include <string.h>

/* Not cryptographic. A table passes its own random seed, so traffic can't be shaped to collide. */
static inline uint64_t hash_word(uint64_t seed, uint64_t word)
{
    __uint128_t product = (__uint128_t)(word ^ seed) * ((seed + 0x9e3779b97f4a7c15) | 1);
    uint64_t mixed = ((uint64_t)product ^ (uint64_t)(product >> 64) ^ seed) * 0xd6e8feb86659fd93;
    return mixed ^ (mixed >> 32);
}

static inline uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length)
{
    const unsigned char *at = bytes;
    uint64_t word = 0;

    for (seed += length; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        seed = hash_word(seed, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | *at++;
    return hash_word(seed, word);
}

#endif
