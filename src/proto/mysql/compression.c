#include "proto/mysql/compression.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/macros.h"
#include "proto/mysql/wire.h"

/* zlib frees without a size, and the pool needs one. */
union block {
    size_t size;
    max_align_t alignment;
};

static void *take_block(void *pool, unsigned count, unsigned size)
{
    size_t total = sizeof(union block) + (size_t)count * size;
    union block *block = pool_take(pool, total);

    if (!block)
        return NULL;
    block->size = total;
    return block + 1;
}

static void give_block(void *pool, void *memory)
{
    union block *block = (union block *)memory - 1;

    pool_give(pool, block, block->size);
}

void mysql_frames_reset(struct mysql_frames *frames, struct pool *pool)
{
    if (frames->stream) {
        inflateEnd(frames->stream);
        pool_give(pool, frames->stream, sizeof *frames->stream);
    }
    frames->stream = NULL;
    framer_reset(&frames->framer, pool);
}

static bool begin_frame(struct mysql_frames *frames, struct pool *pool)
{
    struct slice header = {frames->framer.header, MYSQL_FRAME_HEADER_SIZE};

    framer_begin_body(&frames->framer, mysql_integer_at(header, 0, 3));
    frames->plain_remaining = mysql_integer_at(header, 4, 3);
    if (!frames->plain_remaining)
        return true;
    frames->stream = pool_take(pool, sizeof *frames->stream);
    if (!frames->stream)
        return false;
    *frames->stream = (z_stream){.zalloc = take_block, .zfree = give_block, .opaque = pool};
    return inflateInit(frames->stream) == Z_OK;
}

static bool inflate_some(struct mysql_frames *frames, struct pool *pool, struct slice *bytes,
                         char room[MYSQL_INFLATE_ROOM], struct slice *plain)
{
    z_stream *stream = frames->stream;
    uint32_t offered = (uint32_t)MIN(bytes->length, framer_remaining(&frames->framer));

    stream->next_in = (const Bytef *)bytes->data;
    stream->avail_in = offered;
    stream->next_out = (Bytef *)room;
    stream->avail_out = MYSQL_INFLATE_ROOM;
    int result = inflate(stream, Z_NO_FLUSH);

    *bytes = slice_skip(*bytes, offered - stream->avail_in);
    framer_skip(&frames->framer, offered - stream->avail_in);
    *plain = (struct slice){room, MYSQL_INFLATE_ROOM - stream->avail_out};
    if (plain->length > frames->plain_remaining)
        return false;
    frames->plain_remaining -= (uint32_t)plain->length;
    if (result != Z_STREAM_END)
        return result == Z_OK || (result == Z_BUF_ERROR && framer_remaining(&frames->framer));
    bool as_declared = !framer_remaining(&frames->framer) && !frames->plain_remaining;
    mysql_frames_reset(frames, pool);
    return as_declared;
}

bool mysql_frames_next(struct mysql_frames *frames, struct pool *pool, struct slice *bytes,
                       char room[MYSQL_INFLATE_ROOM], struct slice *plain)
{
    *plain = SLICE("");
    do {
        if (frames->stream) {
            if (!inflate_some(frames, pool, bytes, room, plain))
                return false;
        } else if (frames->framer.in_body) {
            *plain = framer_take_piece(&frames->framer, bytes);
        } else if (framer_take_header(&frames->framer, MYSQL_FRAME_HEADER_SIZE, bytes, 0) &&
                   !begin_frame(frames, pool)) {
            return false;
        }
    } while (!plain->length && bytes->length);
    return true;
}
