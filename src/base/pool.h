#ifndef TALKMAP_BASE_POOL_H
#define TALKMAP_BASE_POOL_H

#include <stddef.h>

#include "talkmap/counters.h"
#include "talkmap/slice.h"

/* Memory with a cap. Freed blocks are kept for reuse, so steady traffic never calls malloc; past 4 MiB of them they
 * go back to the C library, and after a burst to the system. For one thread. */
struct pool;

/* `cap` is in bytes. Each refusal counts as the limit `limit`; both pointers must outlive the pool. */
struct pool *pool_create(size_t cap, struct counters *counters, enum limit limit);
/* Every block must have been given back. Accepts NULL. */
void pool_destroy(struct pool *pool);

/* NULL at the cap. */
void *pool_take(struct pool *pool, size_t size);
void *pool_take_zeroed(struct pool *pool, size_t size);
/* `size` is the one that it was taken with. Accepts NULL. */
void pool_give(struct pool *pool, void *block, size_t size);

/* Bytes taken and not given back. */
size_t pool_used(const struct pool *pool);

/* Bytes that grow within a pool. Starts zeroed. Set `length` to 0 to reuse it. */
struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

/* Makes room for `more` bytes behind `length`. False, with the buffer unchanged, if the pool refuses. */
bool buffer_reserve(struct buffer *buffer, struct pool *pool, size_t more);
void buffer_release(struct buffer *buffer, struct pool *pool);

static inline bool buffer_append(struct buffer *buffer, struct pool *pool, struct slice bytes)
{
    if (bytes.length > buffer->capacity - buffer->length && !buffer_reserve(buffer, pool, bytes.length))
        return false;
    if (bytes.length)
        memcpy(buffer->data + buffer->length, bytes.data, bytes.length);
    buffer->length += bytes.length;
    return true;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data ? buffer->data : "", buffer->length};
}

#endif
