#include "redact/escape.h"

#include <stdio.h>

#include "base/ascii.h"
#include "base/text.h"

static const char JSON_LETTERS[] = "\"\\bfnrt/";
static const char JSON_BYTES[] = "\"\\\b\f\n\r\t/";

static void put_utf8(struct buffer *output, int code)
{
    output->length += text_encode_utf8((uint32_t)code, output->data + output->length);
}

/* The UTF-16 unit of the `\uXXXX` at `at`, or -1. */
static int json_unit(struct slice text, size_t at)
{
    return ascii_at(text, at) == '\\' && ascii_at(text, at + 1) == 'u' ? ascii_hex(text, at + 2, 4) : -1;
}

/* Each decodes one character into room that is already there, and returns how many bytes it took. */
static size_t decode_json(struct slice text, size_t at, struct buffer *output)
{
    int unit = json_unit(text, at);

    if (unit < 0) {
        char letter = ascii_at(text, at + 1);
        const char *known = text.data[at] == '\\' && letter ? strchr(JSON_LETTERS, letter) : NULL;
        output->data[output->length++] = *(known ? &JSON_BYTES[known - JSON_LETTERS] : &text.data[at]);
        return known ? 2 : 1;
    }
    int low = json_unit(text, at + 6);
    if ((unit & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00) {
        put_utf8(output, 0x10000 + ((unit & 0x3ff) << 10) + (low & 0x3ff));
        return 12;
    }
    put_utf8(output, (unit & 0xf800) == 0xd800 ? 0xfffd : unit);
    return 6;
}

static size_t decode_percent(struct slice text, size_t at, struct buffer *output)
{
    int escaped = text.data[at] == '%' ? ascii_hex(text, at + 1, 2) : -1;
    int plain = text.data[at] == '+' ? ' ' : text.data[at];

    output->data[output->length++] = (char)(escaped < 0 ? plain : escaped);
    return escaped < 0 ? 1 : 3;
}

bool escape_decode(enum escaping escaping, struct slice text, struct buffer *output, struct pool *pool)
{
    if (!buffer_reserve(output, pool, text.length))
        return false;
    for (size_t at = 0; at < text.length;)
        at += escaping == ESCAPING_JSON ? decode_json(text, at, output) : decode_percent(text, at, output);
    return true;
}

bool escape_encode(enum escaping escaping, struct slice text, struct buffer *output, struct pool *pool)
{
    for (size_t at = 0; at < text.length; at++) {
        char byte = text.data[at];
        char shown[8] = {byte};
        int length = 1;

        if (escaping == ESCAPING_PERCENT) {
            if (!ascii_is_alphanumeric(byte) && !ascii_is_one_of(byte, "-._~"))
                length = snprintf(shown, sizeof shown, "%%%02X", (unsigned char)byte);
        } else if (byte != '/' && ascii_is_one_of(byte, JSON_BYTES)) {
            length = snprintf(shown, sizeof shown, "\\%c", JSON_LETTERS[strchr(JSON_BYTES, byte) - JSON_BYTES]);
        } else if ((unsigned char)byte < 0x20) {
            length = snprintf(shown, sizeof shown, "\\u%04x", (unsigned char)byte);
        }
        if (!buffer_append(output, pool, (struct slice){shown, (size_t)length}))
            return false;
    }
    return true;
}
