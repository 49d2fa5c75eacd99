#ifndef TALKMAP_BASE_ARRAY_H
#define TALKMAP_BASE_ARRAY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for `needed` items of `size` bytes in a heap array, by doubling. `array` is the address of its pointer.
 * False, with the array unchanged, if memory ran out. The caller holds it to its cap. */
static inline bool array_reserve(void *array, size_t *capacity, size_t needed, size_t size)
{
    size_t grown = needed > 2 * *capacity ? needed : 2 * *capacity;
    void *items;

    if (needed <= *capacity)
        return true;
    memcpy(&items, array, sizeof items);
    items = reallocarray(items, grown, size);
    if (!items)
        return false;
    memcpy(array, &items, sizeof items);
    *capacity = grown;
    return true;
}

/* How many of `count` items have a key below `key`. Each item begins with its key, a uint64_t, and they are sorted. */
static inline size_t array_count_below(const void *items, size_t count, size_t size, uint64_t key)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = (low + count) / 2;
        if (*(const uint64_t *)(const void *)((const char *)items + middle * size) < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#endif
