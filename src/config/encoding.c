#include "config/encoding.h"

#include <stdlib.h>

#include "base/text.h"

#define BYTE_ORDER_MARK 0xfeff
#define DOS_END_OF_FILE 0x1a

struct encoding {
    size_t width; /* of a code unit, in bytes */
    bool big_endian;
};

static uint32_t read_unit(struct slice bytes, struct encoding encoding)
{
    uint32_t unit = 0;

    for (size_t index = 0; index < encoding.width; index++)
        unit = unit << 8 | (unsigned char)bytes.data[encoding.big_endian ? index : encoding.width - 1 - index];
    return unit;
}

/* A document starts with a mark or with ASCII, so its first unit gives a wide encoding away. */
static struct encoding detect(struct slice bytes)
{
    static const struct encoding wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};

    for (size_t index = 0; index < sizeof wide / sizeof *wide; index++) {
        uint32_t first = bytes.length >= wide[index].width ? read_unit(bytes, wide[index]) : 0;
        if (first == BYTE_ORDER_MARK || (first && first < 0x80))
            return wide[index];
    }
    return (struct encoding){1, false};
}

/* The length of the valid character that starts `bytes`, or 0. */
static size_t decode(struct slice bytes, struct encoding encoding, uint32_t *code)
{
    if (encoding.width == 1)
        return text_decode_utf8(bytes, code);
    if (bytes.length < encoding.width)
        return 0;
    *code = read_unit(bytes, encoding);
    if (*code < 0xd800 || *code > 0xdfff)
        return *code <= 0x10ffff ? encoding.width : 0;
    if (encoding.width != 2 || *code >= 0xdc00 || bytes.length < 4)
        return 0;
    uint32_t low = read_unit(slice_skip(bytes, 2), encoding) - 0xdc00;
    *code = 0x10000 + ((*code - 0xd800) << 10) + low;
    return low < 0x400 ? 4 : 0;
}

static char *write_utf8(char *out, uint32_t code)
{
    static const uint32_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *out++ = (char)(leads[following] | code >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    return out;
}

static bool convert(const char *name, struct slice bytes, char *out, struct error *error)
{
    const struct encoding encoding = detect(bytes);
    size_t line = 1;

    for (uint32_t code = 0, previous = '\n'; bytes.length; previous = code) {
        size_t length = decode(bytes, encoding, &code);
        if (!length)
            return error_set(error, "%s:%zu: not valid UTF-%zu; save it as UTF-8", name, line, encoding.width * 8);
        bytes = slice_skip(bytes, length);
        if (code == BYTE_ORDER_MARK && (previous == '\n' || previous == BYTE_ORDER_MARK))
            continue;
        if ((code == '\n' && previous == '\r') || (code == DOS_END_OF_FILE && !bytes.length))
            continue;
        if (code == '\r' || code == '\n') {
            *out++ = '\n';
            line++;
        } else if (code < ' ' && code != '\t') {
            return error_set(error, "%s:%zu: not JSON or YAML text: it holds the control character 0x%02x", name, line,
                             code);
        } else {
            out = write_utf8(out, code);
        }
    }
    return true;
}

/* YAML allows tabs on a line that is blank or only a comment, but libyaml takes them for indentation. */
static void replace_idle_tabs(char *text)
{
    while (*text) {
        size_t indent = strspn(text, " \t");
        if (!text[indent] || text[indent] == '\n' || text[indent] == '#')
            memset(text, ' ', indent);
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
}

char *encoding_normalize(const char *name, struct slice bytes, struct error *error)
{
    /* Two bytes of UTF-16 become at most three. */
    char *text = calloc(bytes.length + bytes.length / 2 + 1, 1);

    if (!text) {
        error_set(error, "out of memory");
        return NULL;
    }
    if (!convert(name, bytes, text, error)) {
        free(text);
        return NULL;
    }
    replace_idle_tabs(text);
    return text;
}
