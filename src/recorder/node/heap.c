#include "recorder/node/heap.h"

#include <errno.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "recorder/common/foreign_memory.h"

#define WORD sizeof(uint64_t)
#define MAP_TYPE_OFFSET 12
#define MAX_STRING_NESTING 6

/* Bits of a string's type. */
enum {
    STRING_FLAT = 0,
    STRING_JOINED = 1,
    STRING_EXTERNAL = 2,
    STRING_SLICED = 3,
    STRING_FORWARDED = 5,
    STRING_FORM = 7,
    STRING_ONE_BYTE = 8,
    STRING_HAS_NO_DATA_POINTER = 16,
    FIRST_OTHER_TYPE = 128,
};

static uint64_t address_of(uint64_t pointer)
{
    return pointer & ~UINT64_C(3);
}

bool v8_read_bytes(const struct v8_heap *heap, uint64_t pointer, uint64_t offset, void *bytes, size_t size)
{
    return v8_is_pointer(pointer) &&
           foreign_memory_read(heap->pid, address_of(pointer) + offset, bytes, size).length == size;
}

/* The maps of all the types that matter here are read-only, so they are read once. */
static uint16_t read_type(struct v8_heap *heap, uint64_t map)
{
    size_t slot = hash_word(0, map) % V8_REMEMBERED;
    uint16_t type;

    if (map && heap->types[slot].map == map)
        return heap->types[slot].type;
    if (!v8_read_bytes(heap, map, MAP_TYPE_OFFSET, &type, sizeof type))
        return V8_NO_TYPE;
    heap->types[slot].map = map;
    return heap->types[slot].type = type;
}

struct v8_object v8_read(struct v8_heap *heap, uint64_t pointer)
{
    struct v8_object object = {.type = V8_NO_TYPE};
    size_t slot = hash_word(0, pointer) % V8_REMEMBERED;
    bool known = heap->objects[slot].pointer == pointer;

    if (!v8_is_pointer(pointer))
        return object;
    if (known && heap->objects[slot].read_ns > heap->sample_ns)
        return heap->objects[slot].object;
    if (!foreign_memory_read(heap->pid, address_of(pointer), object.words, sizeof object.words).length)
        return known && errno == ESRCH ? heap->objects[slot].object : object;
    object.type = read_type(heap, object.words[0]);
    heap->objects[slot].pointer = pointer;
    heap->objects[slot].read_ns = clock_read_ns(CLOCK_MONOTONIC);
    return heap->objects[slot].object = object;
}

uint64_t v8_read_element(struct v8_heap *heap, uint64_t array, uint64_t index)
{
    struct v8_object head = v8_read(heap, array);
    uint64_t element = 0;

    if (index >= (uint64_t)MAX(v8_integer(head.words[1]), 0))
        return 0;
    if (2 + index < V8_OBJECT_WORDS)
        return head.words[2 + index];
    return v8_read_bytes(heap, array, (2 + index) * WORD, &element, sizeof element) ? element : 0;
}

static size_t read_units(const struct v8_heap *heap, uint16_t type, uint64_t address, uint32_t from, uint16_t *units,
                         size_t count)
{
    char bytes[V8_MAX_CHARACTERS];

    if (!(type & STRING_ONE_BYTE))
        return foreign_memory_read(heap->pid, address + UINT64_C(2) * from, units, 2 * count).length / 2;
    count = foreign_memory_read(heap->pid, address + from, bytes, count).length;
    for (size_t index = 0; index < count; index++)
        units[index] = (uint8_t)bytes[index];
    return count;
}

static uint32_t length_of(const struct v8_object *string)
{
    return string->type < FIRST_OTHER_TYPE ? (uint32_t)(string->words[1] >> 32) : 0;
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_STRING_NESTING
static size_t read_part(struct v8_heap *heap, uint64_t pointer, uint32_t from, uint16_t *units, size_t count,
                        unsigned depth)
{
    const struct v8_object string = v8_read(heap, pointer);
    const uint64_t *fields = string.words + 2;

    if (from >= length_of(&string) || !count || depth++ == MAX_STRING_NESTING)
        return 0;
    count = MIN(count, length_of(&string) - from);
    switch (string.type & STRING_FORM) {
    case STRING_FLAT:
        return read_units(heap, string.type, address_of(pointer) + 2 * WORD, from, units, count);
    case STRING_EXTERNAL:
        return string.type & STRING_HAS_NO_DATA_POINTER ? 0
                                                        : read_units(heap, string.type, fields[1], from, units, count);
    case STRING_SLICED:
        return read_part(heap, fields[0], from + (uint32_t)v8_integer(fields[1]), units, count, depth);
    case STRING_FORWARDED:
        return read_part(heap, fields[0], from, units, count, depth);
    case STRING_JOINED: {
        const struct v8_object first = v8_read(heap, fields[0]);
        size_t done = read_part(heap, fields[0], from, units, count, depth);
        if (from + done < length_of(&first))
            return done;
        return done + read_part(heap, fields[1], (uint32_t)(from + done - length_of(&first)), units + done,
                                count - done, depth);
    }
    default:
        return 0;
    }
}

size_t v8_read_string(struct v8_heap *heap, uint64_t string, uint32_t from, uint16_t *units, size_t count)
{
    return read_part(heap, string, from, units, MIN(count, V8_MAX_CHARACTERS), 0);
}
