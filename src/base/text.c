#include "base/text.h"

#define SHOWN_SIZE 12

size_t text_encode_utf8(uint32_t code_point, char *bytes)
{
    static const uint8_t LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    size_t length = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;

    for (size_t index = length - 1; index; index--, code_point >>= 6)
        bytes[index] = (char)(0x80 | (code_point & 0x3f));
    bytes[0] = (char)(LEADS[length - 1] | code_point);
    return length;
}

size_t text_decode_utf8(struct slice bytes, uint32_t *code_point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)bytes.data;

    if (!bytes.length)
        return 0;
    *code_point = at[0];
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc0 || at[0] >= 0xf8 || length > bytes.length)
        return 0;
    uint32_t value = at[0] & (0x7fU >> length);
    for (size_t index = 1; index < length; index++) {
        if ((at[index] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (at[index] & 0x3fU);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Takes one character off `bytes` and writes how it is shown. */
static size_t show_next(struct slice *bytes, char shown[SHOWN_SIZE])
{
    uint32_t code = 0;
    size_t length = text_decode_utf8(*bytes, &code);
    size_t written = length;

    if (!length || steers_terminal(code))
        written = (size_t)snprintf(shown, SHOWN_SIZE, length > 1 ? "\\u%04x" : "\\x%02x", code);
    else
        memcpy(shown, bytes->data, length);
    *bytes = slice_skip(*bytes, length ? length : 1);
    return written;
}

char *text_printable(struct slice bytes, char *text, size_t size)
{
    size_t used = 0;

    while (bytes.length) {
        char shown[SHOWN_SIZE];
        size_t length = show_next(&bytes, shown);
        if (used + length >= size)
            break;
        memcpy(text + used, shown, length);
        used += length;
    }
    text[used] = '\0';
    return text;
}

void text_write_printable(FILE *stream, struct slice bytes)
{
    while (bytes.length) {
        char shown[SHOWN_SIZE];
        size_t length = show_next(&bytes, shown);
        fwrite(shown, 1, length, stream);
    }
}
