#include "server/http/spool.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

struct spool_part {
    struct spool_part *next;
    size_t size;
    char packed[];
};

static bool pack_tail(struct spool *spool)
{
    char packed[ZSTD_COMPRESSBOUND(SPOOL_PART_SIZE)];
    size_t size = ZSTD_compress(packed, sizeof packed, spool->tail, SPOOL_PART_SIZE, 1);
    struct spool_part *part = ZSTD_isError(size) ? NULL : malloc(sizeof *part + size);

    if (!part)
        return false;
    *part = (struct spool_part){.size = size};
    memcpy(part->packed, packed, size);
    *(spool->last ? &spool->last->next : &spool->first) = part;
    spool->last = part;
    return true;
}

static bool append(struct spool *spool, const char *bytes, size_t length)
{
    for (; spool->length + length > CONNECTIONS_FREE_MEMORY + spool->reserved; spool->reserved += SPOOL_PART_SIZE) {
        if (!connections_reserve(spool->connections, spool->client, SPOOL_PART_SIZE))
            return false;
    }
    while (length) {
        size_t filled = spool->length % SPOOL_PART_SIZE;
        size_t taken = MIN(length, SPOOL_PART_SIZE - filled);
        memcpy(spool->tail + filled, bytes, taken);
        spool->length += taken;
        bytes += taken;
        length -= taken;
        if (filled + taken == SPOOL_PART_SIZE && !pack_tail(spool))
            return false;
    }
    return true;
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t length)
{
    struct spool *spool = cookie;

    /* After one failure the answer is useless, so later writes are neither tried nor counted. */
    spool->failed = spool->failed || !append(spool, bytes, length);
    return spool->failed ? 0 : (ssize_t)length;
}

FILE *spool_open(struct spool *spool)
{
    spool->tail = malloc(SPOOL_PART_SIZE);
    return spool->tail ? fopencookie(spool, "w", (cookie_io_functions_t){.write = write_bytes}) : NULL;
}

static void drop_first(struct spool *spool)
{
    struct spool_part *part = spool->first;

    spool->first = part->next;
    free(part);
}

size_t spool_take_part(struct spool *spool, char *part, size_t room)
{
    size_t length = spool->length % SPOOL_PART_SIZE;

    if (spool->first) {
        length = ZSTD_decompress(part, room, spool->first->packed, spool->first->size);
        drop_first(spool);
        return ZSTD_isError(length) ? 0 : length;
    }
    if (length > room)
        return 0;
    memcpy(part, spool->tail, length);
    return length;
}

void spool_release(struct spool *spool)
{
    while (spool->first)
        drop_first(spool);
    free(spool->tail);
    *spool = (struct spool){.connections = spool->connections, .client = spool->client};
}
