#include "base/pool.h"

#include <malloc.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#include "base/macros.h"

#define SMALLEST_BLOCK ((size_t)32)
#define SIZE_CLASSES 256
#define SPARE_CAP (4 * MIB)
#define SMALLEST_BURST (2 * MIB)

struct spare {
    struct spare *next;
};

struct pool {
    size_t cap;
    size_t used;
    size_t spare_bytes;
    size_t weight;      /* the sum of `weight_of` over the blocks in use */
    size_t peak_weight; /* since the heap was last trimmed */
    struct counters *counters;
    enum limit limit;
    struct spare *spares[SIZE_CLASSES];
};

/* Rounds `size` up to one of four steps in each power of two, which wastes at most a fifth. */
static size_t size_class(size_t *size)
{
    size_t below = MAX(*size, SMALLEST_BLOCK) - 1;
    size_t shift = MAX(61 - (size_t)__builtin_clzl(below), 2);
    size_t steps = below >> shift;

    *size = (steps + 1) << shift;
    return shift * 4 + steps - 4;
}

struct pool *pool_create(size_t cap, struct counters *counters, enum limit limit)
{
    struct pool *pool = malloc(sizeof *pool);

    if (pool)
        *pool = (struct pool){.cap = cap, .counters = counters, .limit = limit};
    return pool;
}

static void free_spares(struct pool *pool)
{
    for (size_t index = 0; index < SIZE_CLASSES; index++) {
        for (struct spare *spare = pool->spares[index], *next; spare; spare = next) {
            ASAN_UNPOISON_MEMORY_REGION(spare, sizeof *spare);
            next = spare->next;
            free(spare);
        }
        pool->spares[index] = NULL;
    }
    pool->spare_bytes = 0;
}

void pool_destroy(struct pool *pool)
{
    if (pool)
        free_spares(pool);
    free(pool);
}

/* How much a block counts towards trimming the heap. A small one counts extra, since it can keep a whole page in use.
 * A huge one doesn't count, since it is scratch space that will soon be needed again. */
static size_t weight_of(size_t size)
{
    return size > 256 * KIB ? 0 : MAX(size, KIB);
}

/* The C library keeps the pages of freed blocks until it is told otherwise. Telling it walks the heap, so that waits
 * until the pool has shrunk to a quarter. */
static void note_shrinking(struct pool *pool, size_t size)
{
    pool->weight -= weight_of(size);
    if (pool->peak_weight < SMALLEST_BURST || pool->weight > pool->peak_weight / 4)
        return;
    free_spares(pool);
    malloc_trim(0);
    pool->peak_weight = pool->weight;
}

void *pool_take(struct pool *pool, size_t size)
{
    size_t rounded = MIN(size, pool->cap + 1);
    struct spare **spares = &pool->spares[size_class(&rounded)];
    struct spare *spare = *spares;
    struct spare *block = NULL;

    if (rounded <= pool->cap - pool->used)
        block = spare ? spare : malloc(rounded);
    if (!block) {
        counters_hit_limit(pool->counters, pool->limit, 1);
        return NULL;
    }
    ASAN_UNPOISON_MEMORY_REGION(block, rounded);
    if (spare) {
        *spares = block->next;
        pool->spare_bytes -= rounded;
    }
    ASAN_POISON_MEMORY_REGION((char *)block + size, rounded - size);
    pool->used += rounded;
    pool->weight += weight_of(rounded);
    pool->peak_weight = MAX(pool->peak_weight, pool->weight);
    return block;
}

void *pool_take_zeroed(struct pool *pool, size_t size)
{
    void *block = pool_take(pool, size);
    return block ? memset(block, 0, size) : NULL;
}

void pool_give(struct pool *pool, void *block, size_t size)
{
    if (!block)
        return;
    struct spare **spares = &pool->spares[size_class(&size)];
    struct spare *spare = block;

    pool->used -= size;
    note_shrinking(pool, size);
    if (pool->spare_bytes + size > SPARE_CAP) {
        free(block);
        return;
    }
    ASAN_UNPOISON_MEMORY_REGION(spare, sizeof *spare);
    spare->next = *spares;
    *spares = spare;
    pool->spare_bytes += size;
    ASAN_POISON_MEMORY_REGION(block, size);
}

size_t pool_used(const struct pool *pool)
{
    return pool->used;
}

bool buffer_reserve(struct buffer *buffer, struct pool *pool, size_t more)
{
    if (more <= buffer->capacity - buffer->length)
        return true;
    size_t capacity = MAX(buffer->length + MIN(more, pool->cap + 1), buffer->capacity * 2);
    size_class(&capacity);
    char *data = pool_take(pool, capacity);
    if (!data)
        return false;
    if (buffer->length)
        memcpy(data, buffer->data, buffer->length);
    pool_give(pool, buffer->data, buffer->capacity);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_release(struct buffer *buffer, struct pool *pool)
{
    pool_give(pool, buffer->data, buffer->capacity);
    *buffer = (struct buffer){0};
}
