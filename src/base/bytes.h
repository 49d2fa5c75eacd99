#ifndef TALKMAP_BASE_BYTES_H
#define TALKMAP_BASE_BYTES_H

#include <stdint.h>

/* Numbers at any alignment. */

static inline uint16_t read_big_16(const void *bytes)
{
    const uint8_t *at = bytes;

    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t read_big_32(const void *bytes)
{
    return (uint32_t)read_big_16(bytes) << 16 | read_big_16((const uint8_t *)bytes + 2);
}

static inline uint32_t read_little_32(const void *bytes)
{
    return __builtin_bswap32(read_big_32(bytes));
}

#endif
