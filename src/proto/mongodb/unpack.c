#include <zlib.h>
#include <zstd.h>

#include "proto/common/cursor.h"
#include "proto/mongodb/wire.h"

#define LARGEST_WINDOW_LOG 26 /* a message has at most 48 MB, and only what is decoded is touched */
#define SNAPPY_SHORT_LITERALS 60

enum method {
    METHOD_NONE,
    METHOD_SNAPPY,
    METHOD_ZLIB,
    METHOD_ZSTD,
};

static size_t take_little(struct cursor *cursor, size_t size)
{
    return __builtin_bswap64(cursor_take_number(cursor, size)) >> (64 - 8 * size);
}

/* Snappy's library decodes only a whole message, into room for all of it. A tag's low bits tell a literal from the
 * three forms of a copy. */
static size_t unpack_snappy(struct slice packed, char *room, size_t size)
{
    struct cursor cursor = {packed, false};
    size_t used = 0;

    while (cursor_take_number(&cursor, 1) & 0x80) /* the length */
        continue;
    while (used < size && cursor.rest.length) {
        size_t tag = cursor_take_number(&cursor, 1);
        size_t form = tag & 3;
        size_t length = form == 1 ? (tag >> 2 & 7) + 4 : (tag >> 2) + 1;

        if (!form) {
            length = length > SNAPPY_SHORT_LITERALS ? take_little(&cursor, length - SNAPPY_SHORT_LITERALS) + 1 : length;
            struct slice literal = slice_head(cursor_take(&cursor, length), size - used);
            memcpy(room + used, literal.data, literal.length);
            used += literal.length;
            continue;
        }
        size_t back = form == 1 ? tag >> 5 << 8 | take_little(&cursor, 1) : take_little(&cursor, form == 2 ? 2 : 4);
        if (cursor.ran_out || !back || back > used)
            break;
        for (; length && used < size; length--, used++)
            room[used] = room[used - back];
    }
    return used;
}

static size_t unpack_zlib(struct slice packed, char *room, size_t size)
{
    uLongf used = size;

    uncompress((Bytef *)room, &used, (const Bytef *)packed.data, packed.length);
    return used;
}

static size_t unpack_zstd(struct slice packed, char *room, size_t size)
{
    ZSTD_DCtx *decoder = ZSTD_createDCtx();
    ZSTD_outBuffer output = {room, size, 0};

    if (decoder && !ZSTD_isError(ZSTD_DCtx_setParameter(decoder, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG)))
        ZSTD_decompressStream(decoder, &output, &(ZSTD_inBuffer){packed.data, packed.length, 0});
    ZSTD_freeDCtx(decoder);
    return output.pos;
}

struct slice wire_unpack(uint8_t method, struct slice packed, char *room, size_t size)
{
    static size_t (*const UNPACK[])(struct slice, char *, size_t) = {
        [METHOD_SNAPPY] = unpack_snappy, [METHOD_ZLIB] = unpack_zlib, [METHOD_ZSTD] = unpack_zstd};

    if (method == METHOD_NONE)
        return slice_head(packed, size);
    return (struct slice){room, method < ARRAY_LENGTH(UNPACK) ? UNPACK[method](packed, room, size) : 0};
}
