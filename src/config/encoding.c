#include "config/encoding.h"

#include <iconv.h>
#include <stdlib.h>

#include "base/text.h"

#define DOS_END_OF_FILE 0x1a

/* The table in section 5.2 of YAML 1.2. A `?` stands for any byte. */
static const char *encoding_of(struct slice bytes)
{
    static const struct {
        char start[5];
        size_t length;
        const char *encoding;
    } table[] = {
        {"\0\0\xfe\xff", 4, "UTF-32BE"}, {"\0\0\0?", 4, "UTF-32BE"},  {"\xff\xfe\0\0", 4, "UTF-32LE"},
        {"?\0\0\0", 4, "UTF-32LE"},      {"\xfe\xff", 2, "UTF-16BE"}, {"\0?", 2, "UTF-16BE"},
        {"\xff\xfe", 2, "UTF-16LE"},     {"?\0", 2, "UTF-16LE"},      {"", 0, "UTF-8"},
    };

    for (size_t row = 0;; row++) {
        size_t at = 0;
        while (at < bytes.length && at < table[row].length &&
               (table[row].start[at] == '?' || table[row].start[at] == bytes.data[at]))
            at++;
        if (at == table[row].length)
            return table[row].encoding;
    }
}

/* Makes every line end in LF, and drops a DOS end-of-file byte and byte order marks. Files joined by `cat` can have a
 * mark on any line. Stops at a control character and returns what is left. `line` counts the lines that it passed. */
static struct slice clean_lines(char *text, size_t length, size_t *line)
{
    struct slice rest = {text, length - (length && text[length - 1] == DOS_END_OF_FILE)};
    char *out = text;

    while (rest.length) {
        char byte = rest.data[0];
        if ((out == text || out[-1] == '\n') && slice_starts_with(rest, TEXT_BYTE_ORDER_MARK)) {
            rest = slice_skip(rest, TEXT_BYTE_ORDER_MARK.length);
        } else if (byte == '\r' || byte == '\n') {
            rest = slice_skip(rest, slice_starts_with(rest, SLICE("\r\n")) ? 2 : 1);
            *out++ = '\n';
            ++*line;
        } else if ((unsigned char)byte >= ' ' || byte == '\t') {
            rest = slice_skip(rest, 1);
            *out++ = byte;
        } else {
            return rest;
        }
    }
    *out = '\0';
    return rest;
}

/* `text` has room for `size` bytes and a NUL. */
static bool convert(const char *name, struct slice bytes, char *text, size_t size, struct error *error)
{
    const char *encoding = encoding_of(bytes);
    iconv_t converter = iconv_open("UTF-8", encoding);
    char *in = (char *)bytes.data;
    char *out = text;
    size_t line = 1;

    if ((intptr_t)converter == -1)
        return error_set(error, "%s: cannot convert from %s: %m", name, encoding);
    iconv(converter, &in, &bytes.length, &out, &size);
    iconv_close(converter);
    struct slice control = clean_lines(text, (size_t)(out - text), &line);
    if (control.length)
        return error_set(error, "%s:%zu: not JSON or YAML text: it holds the control character 0x%02x", name, line,
                         control.data[0]);
    return !bytes.length || error_set(error, "%s:%zu: not valid %.6s; save it as UTF-8", name, line, encoding);
}

/* YAML allows tabs on a line that is blank or only a comment, but libyaml takes them for indentation. */
static void untab_blank_lines(char *text)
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
    const size_t size = bytes.length + bytes.length / 2; /* two bytes of UTF-16 become at most three */
    char *text = calloc(size + 1, 1);

    if (!text)
        return error_null(error, "out of memory");
    if (!convert(name, bytes, text, size, error)) {
        free(text);
        return NULL;
    }
    untab_blank_lines(text);
    return text;
}
