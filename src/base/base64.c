#include "base/base64.h"

#include <stdint.h>

static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_write(FILE *stream, struct slice bytes)
{
    for (; bytes.length; bytes = slice_skip(bytes, 3)) {
        char digits[4] = {'=', '=', '=', '='};
        uint32_t bits = 0;

        for (size_t index = 0; index < 3; index++)
            bits = bits << 8 | (index < bytes.length ? (unsigned char)bytes.data[index] : 0U);
        for (size_t index = 0; index < 4 && index <= bytes.length; index++)
            digits[index] = ALPHABET[bits >> (18 - 6 * index) & 0x3f];
        fwrite(digits, 1, sizeof digits, stream);
    }
}

struct slice base64_decode(struct slice text, char *bytes, size_t size)
{
    uint32_t bits = 0;
    size_t bit_count = 0;
    size_t length = 0;

    for (size_t at = 0; at < text.length && text.data[at] != '='; at++) {
        const char *digit = memchr(ALPHABET, text.data[at], sizeof ALPHABET - 1);
        if (!digit)
            return SLICE("");
        bits = bits << 6 | (uint32_t)(digit - ALPHABET);
        bit_count += 6;
        if (bit_count < 8)
            continue;
        if (length == size)
            return SLICE("");
        bit_count -= 8;
        bytes[length++] = (char)(bits >> bit_count);
    }
    return (struct slice){bytes, length};
}
