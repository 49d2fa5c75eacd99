#include "base/varint.h"

#include <stdlib.h>

#include "base/macros.h"

#define MAX_NUMBER_BYTES 10

static bool reserve(struct encoding *out, size_t more)
{
    if (!out->failed && more > out->capacity - out->length) {
        size_t capacity = MAX(2 * out->capacity, out->length + more + KIB);
        char *data = realloc(out->data, capacity);
        out->failed = !data;
        if (data) {
            out->data = data;
            out->capacity = capacity;
        }
    }
    return !out->failed;
}

void encode_number(struct encoding *out, uint64_t number)
{
    if (!reserve(out, MAX_NUMBER_BYTES))
        return;
    for (; number >= 0x80; number >>= 7)
        out->data[out->length++] = (char)(number | 0x80);
    out->data[out->length++] = (char)number;
}

void encode_bytes(struct encoding *out, struct slice bytes)
{
    if (bytes.length && reserve(out, bytes.length)) {
        memcpy(out->data + out->length, bytes.data, bytes.length);
        out->length += bytes.length;
    }
}

void encode_slice(struct encoding *out, struct slice bytes)
{
    encode_number(out, bytes.length);
    encode_bytes(out, bytes);
}

void encode_text(struct encoding *out, const char *text)
{
    encode_slice(out, slice_of(text));
}

uint64_t decode_fail(struct decoding *in)
{
    in->failed = true;
    in->rest.length = 0;
    return 0;
}

uint64_t decode_number(struct decoding *in)
{
    uint64_t number = 0;

    for (unsigned shift = 0; in->rest.length && shift < 64; shift += 7) {
        unsigned char byte = (unsigned char)*in->rest.data++;
        in->rest.length--;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return decode_fail(in);
}

uint64_t decode_at_most(struct decoding *in, uint64_t most)
{
    uint64_t number = decode_number(in);

    return number <= most ? number : decode_fail(in);
}

size_t decode_count(struct decoding *in, size_t most)
{
    size_t count = decode_at_most(in, most);

    return count <= in->rest.length ? count : decode_fail(in);
}

struct slice decode_slice(struct decoding *in, size_t most)
{
    size_t length = decode_count(in, most);
    struct slice bytes = slice_head(in->rest, length);

    in->rest = slice_skip(in->rest, length);
    return bytes;
}

void decode_text(struct decoding *in, char *text, size_t size)
{
    struct slice bytes = decode_slice(in, size - 1);

    memset(text, 0, size);
    if (bytes.length)
        memcpy(text, bytes.data, bytes.length);
}
