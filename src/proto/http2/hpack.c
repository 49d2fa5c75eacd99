#include "proto/http2/hpack.h"

#include <stdalign.h>

#include "base/macros.h"

#define MAX_TABLE_SIZE ((uint32_t)(64 * KIB))
/* Where the sender's own size was missed. Most use 4 KiB. */
#define GUESSED_TABLE_SIZE ((uint32_t)(16 * KIB))
/* nghttp2 refuses a longer name or value. */
#define MAX_STRING (64 * KIB)
/* Holds the place of an entry whose name was missed. No valid field is called so. */
#define MISSED_NAME "?"

static enum hpack_result take_integer(struct slice *bytes, unsigned prefix_bits, uint32_t *number)
{
    uint32_t mask = (1U << prefix_bits) - 1;
    size_t used = 1;

    if (!bytes->length)
        return HPACK_SHORT;
    uint64_t sum = (uint8_t)bytes->data[0] & mask;
    for (bool more = sum == mask; more; used++) {
        if (used > 5)
            return HPACK_BAD;
        if (used == bytes->length)
            return HPACK_SHORT;
        sum += (uint64_t)(bytes->data[used] & 0x7f) << (7 * (used - 1));
        more = bytes->data[used] & 0x80;
    }
    *number = (uint32_t)sum;
    *bytes = (struct slice){bytes->data + used, bytes->length - used};
    return sum > UINT32_MAX ? HPACK_BAD : HPACK_WHOLE;
}

static enum hpack_result take_string(struct slice *bytes, struct slice *string)
{
    struct slice rest = *bytes;
    uint32_t length;
    enum hpack_result result = take_integer(&rest, 7, &length);

    if (result != HPACK_WHOLE)
        return result;
    if (length > rest.length)
        return HPACK_SHORT;
    *string = slice_head(*bytes, bytes->length - rest.length + length);
    *bytes = slice_skip(rest, length);
    return HPACK_WHOLE;
}

enum hpack_result hpack_split(struct slice *block, struct hpack_instruction *instruction)
{
    static const unsigned PREFIX_BITS[] = {
        [HPACK_INDEXED] = 7, [HPACK_INSERTED] = 6, [HPACK_RESIZE] = 5, [HPACK_LITERAL] = 4};
    struct slice rest = *block;

    if (!rest.length)
        return HPACK_SHORT;
    uint8_t first = (uint8_t)rest.data[0];
    enum hpack_kind kind = first & 0x80   ? HPACK_INDEXED
                           : first & 0x40 ? HPACK_INSERTED
                           : first & 0x20 ? HPACK_RESIZE
                                          : HPACK_LITERAL;
    *instruction = (struct hpack_instruction){.kind = kind};
    enum hpack_result result = take_integer(&rest, PREFIX_BITS[kind], &instruction->number);
    if (kind == HPACK_INSERTED || kind == HPACK_LITERAL) {
        if (result == HPACK_WHOLE && !instruction->number)
            result = take_string(&rest, &instruction->name);
        if (result == HPACK_WHOLE)
            result = take_string(&rest, &instruction->value);
    }
    if (result != HPACK_WHOLE)
        return result;
    if (kind == HPACK_INDEXED && !instruction->number)
        return HPACK_BAD;
    instruction->bytes = slice_head(*block, block->length - rest.length);
    *block = rest;
    return HPACK_WHOLE;
}

/* The pool wants to be told a block's size, which nghttp2 doesn't pass to `free`. */
struct sized_block {
    size_t size;
    alignas(max_align_t) char bytes[];
};

static void *take_block(size_t size, void *pool)
{
    struct sized_block *block = pool_take(pool, sizeof *block + size);

    if (!block)
        return NULL;
    block->size = size;
    return block->bytes;
}

static void give_block(void *bytes, void *pool)
{
    if (!bytes)
        return;
    struct sized_block *block = CONTAINER_OF(bytes, struct sized_block, bytes);
    pool_give(pool, block, sizeof *block + block->size);
}

static void *take_zeroed_block(size_t count, size_t size, void *pool)
{
    void *bytes = take_block(count * size, pool);

    return bytes ? memset(bytes, 0, count * size) : NULL;
}

static void *resize_block(void *old, size_t size, void *pool)
{
    void *bytes = take_block(size, pool);

    if (bytes && old) {
        memcpy(bytes, old, MIN(size, CONTAINER_OF(old, struct sized_block, bytes)->size));
        give_block(old, pool);
    }
    return bytes;
}

void hpack_forget(struct hpack_decoder *decoder)
{
    if (decoder->inflater)
        nghttp2_hd_inflate_del(decoder->inflater);
    decoder->inflater = NULL;
    decoder->table_size = MAX(decoder->table_size, GUESSED_TABLE_SIZE);
}

/* Returns whether a field came of it. */
static bool inflate(struct hpack_decoder *decoder, struct slice bytes, nghttp2_nv *pair)
{
    int flags = 0;

    if (!decoder->inflater)
        return false;
    if (nghttp2_hd_inflate_hd2(decoder->inflater, pair, &flags, (const uint8_t *)bytes.data, bytes.length, 0) !=
        (ssize_t)bytes.length) {
        hpack_forget(decoder);
        return false;
    }
    return flags & NGHTTP2_HD_INFLATE_EMIT;
}

static void apply_size(struct hpack_decoder *decoder, uint32_t size)
{
    char instruction[4] = {(char)(0x20 | MIN(size, 31))};
    size_t length = 1;
    nghttp2_nv none;

    if (size >= 31) {
        for (size -= 31; size >= 0x80; size >>= 7)
            instruction[length++] = (char)(size | 0x80);
        instruction[length++] = (char)size;
    }
    nghttp2_hd_inflate_end_headers(decoder->inflater); /* it takes a size only at the start of a block */
    inflate(decoder, (struct slice){instruction, length}, &none);
}

static bool prepare(struct hpack_decoder *decoder, struct pool *pool)
{
    if (decoder->inflater)
        return true;
    decoder->memory = (nghttp2_mem){pool, take_block, give_block, take_zeroed_block, resize_block};
    if (nghttp2_hd_inflate_new2(&decoder->inflater, &decoder->memory) != 0 ||
        nghttp2_hd_inflate_change_table_size(decoder->inflater, MAX_TABLE_SIZE) != 0)
        hpack_forget(decoder);
    else if (decoder->table_size)
        apply_size(decoder, decoder->table_size);
    return decoder->inflater;
}

void hpack_resize(struct hpack_decoder *decoder, struct pool *pool, uint32_t size)
{
    decoder->table_size = MIN(size, MAX_TABLE_SIZE);
    if (prepare(decoder, pool))
        apply_size(decoder, MIN(size, MAX_TABLE_SIZE));
}

static bool take_pair(const nghttp2_nv *pair, struct hpack_field *field)
{
    field->name = (struct slice){(const char *)pair->name, pair->namelen};
    field->value = (struct slice){(const char *)pair->value, pair->valuelen};
    return !slice_equals(field->name, SLICE(MISSED_NAME));
}

bool hpack_decode(struct hpack_decoder *decoder, struct pool *pool, const struct hpack_instruction *instruction,
                  struct hpack_field *field)
{
    nghttp2_nv pair;

    if (!prepare(decoder, pool))
        return false;
    const nghttp2_nv *entry =
        instruction->number ? nghttp2_hd_inflate_get_table_entry(decoder->inflater, instruction->number) : NULL;
    if (instruction->kind == HPACK_INDEXED)
        return entry && take_pair(entry, field);

    bool too_long = instruction->name.length > MAX_STRING || instruction->value.length > MAX_STRING;
    if (!too_long && (entry || !instruction->number))
        return inflate(decoder, instruction->bytes, &pair) && take_pair(&pair, field);
    if (instruction->kind == HPACK_INSERTED) {
        inflate(decoder, SLICE("\x40\x01" MISSED_NAME), &pair);
        inflate(decoder, too_long ? SLICE("\0") : instruction->value, &pair);
    }
    return false;
}
