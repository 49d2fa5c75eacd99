#include "talkmap/snapshot.h"

#include <stdlib.h>

#include "base/macros.h"
#include "talkmap/time.h"

#define LATER_BLOCK_SIZE (64 * KIB)

struct snapshot_block {
    struct snapshot_block *next;
    size_t size;
    size_t used;
    char bytes[];
};

static bool add_block(struct snapshot *snapshot, size_t size)
{
    struct snapshot_block *block = malloc(sizeof *block + size);

    if (!block)
        return false;
    block->next = snapshot->blocks;
    block->size = size;
    block->used = 0;
    snapshot->blocks = block;
    return true;
}

struct snapshot *snapshot_create(size_t expected_bytes)
{
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);

    if (!snapshot || !add_block(snapshot, expected_bytes)) {
        free(snapshot);
        return NULL;
    }
    snapshot->backend = "";
    return snapshot;
}

void snapshot_destroy(struct snapshot *snapshot)
{
    for (struct snapshot_block *block = snapshot ? snapshot->blocks : NULL, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(snapshot);
}

void *snapshot_allocate(struct snapshot *snapshot, size_t size)
{
    size = roundup(size, sizeof(uint64_t));
    if (size > snapshot->blocks->size - snapshot->blocks->used && !add_block(snapshot, MAX(size, LATER_BLOCK_SIZE)))
        return NULL;
    struct snapshot_block *block = snapshot->blocks;
    block->used += size;
    return block->bytes + block->used - size;
}

const char *snapshot_copy(struct snapshot *snapshot, struct slice bytes)
{
    if (!bytes.length)
        return "";
    char *copy = snapshot_allocate(snapshot, bytes.length + 1);
    if (!copy)
        return NULL;
    memcpy(copy, bytes.data, bytes.length);
    copy[bytes.length] = '\0';
    return copy;
}

double snapshot_seconds(const struct snapshot *snapshot)
{
    return (double)time_between(snapshot->start_ns, snapshot->end_ns) / (double)SECOND_NS;
}

double snapshot_watched_seconds(const struct snapshot *snapshot)
{
    return (double)snapshot->watched_ns / (double)SECOND_NS;
}

double snapshot_rate(const struct snapshot *snapshot, uint64_t count)
{
    double seconds = snapshot_watched_seconds(snapshot);
    return seconds > 0 ? (double)count / seconds : 0;
}
