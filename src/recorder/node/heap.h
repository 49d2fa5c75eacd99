#ifndef TALKMAP_RECORDER_NODE_HEAP_H
#define TALKMAP_RECORDER_NODE_HEAP_H

#include <stddef.h>

#include "recorder/node/layout.h"

/* Reads the objects of a V8 that runs on. A word is a small integer in its upper half, or an object's address plus 1
 * (plus 3 for a weak reference). Whatever can't be read is an object of no type whose words are 0. */

#define V8_OBJECT_WORDS 8
#define V8_REMEMBERED 256
#define V8_NO_TYPE UINT16_MAX

struct v8_object {
    uint64_t words[V8_OBJECT_WORDS]; /* the first is its map */
    uint16_t type;
};

struct v8_heap {
    uint32_t pid;
    struct v8_layout layout;
    uint64_t sample_ns; /* what was read since then is not read again */
    struct {
        uint64_t pointer;
        uint64_t read_ns;
        struct v8_object object;
    } objects[V8_REMEMBERED];
    struct {
        uint64_t map;
        uint16_t type;
    } types[V8_REMEMBERED];
};

static inline bool v8_is_pointer(uint64_t word)
{
    return (word & 5) == 1 && !(word >> 56);
}

static inline int32_t v8_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

static inline bool v8_has_type(const struct v8_heap *heap, const struct v8_object *object, enum v8_constant type)
{
    return object->type == heap->layout.values[type];
}

static inline uint64_t v8_field(const struct v8_heap *heap, const struct v8_object *object, enum v8_constant field)
{
    return heap->layout.values[field] < V8_OBJECT_WORDS ? object->words[heap->layout.values[field]] : 0;
}

/* Once the process has gone, it gives what was last read there. */
struct v8_object v8_read(struct v8_heap *heap, uint64_t pointer);
/* `offset` counts from the object's start. */
bool v8_read_bytes(const struct v8_heap *heap, uint64_t pointer, uint64_t offset, void *bytes, size_t size);
/* Of any array of words. 0 past its end. */
uint64_t v8_read_element(struct v8_heap *heap, uint64_t array, uint64_t index);

#define V8_MAX_CHARACTERS 4096

/* Copies up to `count` UTF-16 units of a string, and at most V8_MAX_CHARACTERS. Returns how many. */
size_t v8_read_string(struct v8_heap *heap, uint64_t string, uint32_t from, uint16_t *units, size_t count);

#endif
