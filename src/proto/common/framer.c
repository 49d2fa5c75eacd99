#include "proto/common/framer.h"

#include "base/macros.h"

/* Takes the body up to the position `stop`. */
static bool gather_until(struct framer *framer, struct pool *pool, size_t wanted, uint32_t stop, struct slice *bytes,
                         struct slice *head)
{
    uint32_t position = framer->position;
    struct slice piece = slice_head(*bytes, stop - MIN(position, stop));

    *bytes = slice_skip(*bytes, piece.length);
    framer->position += (uint32_t)piece.length;
    if (!position && piece.length == stop) {
        *head = piece;
        return true;
    }
    /* After a gap or a refusal, `gathered` is shorter than the position, and takes no more. */
    if (framer->gathered.length == position && position < wanted)
        buffer_append(&framer->gathered, pool, slice_head(piece, wanted - position));
    *head = buffer_slice(&framer->gathered);
    return framer->position >= stop;
}

bool framer_gather(struct framer *framer, struct pool *pool, size_t wanted, struct slice *bytes, struct slice *head)
{
    framer->in_body = !gather_until(framer, pool, wanted, framer->length, bytes, head);
    return !framer->in_body;
}

bool framer_gather_head(struct framer *framer, struct pool *pool, size_t wanted, struct slice *bytes,
                        struct slice *head)
{
    return gather_until(framer, pool, wanted, (uint32_t)MIN(wanted, framer->length), bytes, head) ||
           framer->gathered.length < framer->position;
}

bool framer_skip(struct framer *framer, uint64_t length)
{
    if (!framer->in_body || length > framer_remaining(framer))
        return false;
    framer->position += (uint32_t)length;
    return true;
}

void framer_reset(struct framer *framer, struct pool *pool)
{
    if (framer->gathered.data)
        buffer_release(&framer->gathered, pool);
    framer->in_body = false;
    framer->header_length = 0;
}
