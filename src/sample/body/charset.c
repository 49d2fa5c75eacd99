#include "sample/body/charset.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/headers.h"
#include "base/macros.h"
#include "base/text.h"

#define MARKUP_HEAD KIB
#define GUESSED_UNITS ((size_t)4)

/* Only these are opened, so traffic can't make a root process load any iconv module that it likes. A legacy label
 * stands for the superset that senders mean by it; iconv's own Shift_JIS would also turn `\` into a yen sign. */
static const struct {
    const char *labels; /* in lower case, letters and digits only */
    const char *name;
} CHARSETS[] = {
    {" utf16le ", "UTF-16LE"},
    {" utf16be ", "UTF-16BE"},
    {" utf32le ", "UTF-32LE"},
    {" utf32be ", "UTF-32BE"},
    {" iso88591 latin1 l1 ", "ISO-8859-1"},
    {" iso88592 latin2 ", "ISO-8859-2"},
    {" iso88593 latin3 ", "ISO-8859-3"},
    {" iso88594 latin4 ", "ISO-8859-4"},
    {" iso88595 ", "ISO-8859-5"},
    {" iso88596 ", "ISO-8859-6"},
    {" iso88597 ", "ISO-8859-7"},
    {" iso88598 iso88598i ", "ISO-8859-8"},
    {" iso88599 latin5 ", "ISO-8859-9"},
    {" iso885910 latin6 ", "ISO-8859-10"},
    {" iso885913 ", "ISO-8859-13"},
    {" iso885914 ", "ISO-8859-14"},
    {" iso885915 latin9 ", "ISO-8859-15"},
    {" iso885916 ", "ISO-8859-16"},
    {" windows1250 cp1250 ", "CP1250"},
    {" windows1251 cp1251 ", "CP1251"},
    {" windows1252 cp1252 ", "CP1252"},
    {" windows1253 cp1253 ", "CP1253"},
    {" windows1254 cp1254 ", "CP1254"},
    {" windows1255 cp1255 ", "CP1255"},
    {" windows1256 cp1256 ", "CP1256"},
    {" windows1257 cp1257 ", "CP1257"},
    {" windows1258 cp1258 ", "CP1258"},
    {" windows874 cp874 tis620 iso885911 ", "CP874"},
    {" ibm437 cp437 ", "IBM437"},
    {" ibm850 cp850 ", "IBM850"},
    {" ibm866 cp866 ", "IBM866"},
    {" koi8r ", "KOI8-R"},
    {" koi8u ", "KOI8-U"},
    {" macintosh macroman ", "MACINTOSH"},
    {" shiftjis sjis xsjis mskanji windows31j cp932 ms932 ", "CP932"},
    {" eucjp xeucjp ", "EUC-JP"},
    {" iso2022jp ", "ISO-2022-JP"},
    {" gbk xgbk gb2312 gb18030 cp936 euccn ", "GB18030"},
    {" big5 cp950 ", "BIG5"},
    {" big5hkscs ", "BIG5-HKSCS"},
    {" euckr ksc56011987 cp949 windows949 ", "CP949"},
};

/* The first rows of CHARSETS, and no row at all. */
enum {
    UTF_16LE,
    UTF_16BE,
    UTF_32LE,
    UTF_32BE,
    UTF_8 = ARRAY_LENGTH(CHARSETS),
};

struct charset {
    struct pool *pool;
    struct buffer converted;
    iconv_t converters[ARRAY_LENGTH(CHARSETS)]; /* NULL until it is needed */
};

struct charset *charset_create(struct pool *pool)
{
    struct charset *charset = calloc(1, sizeof *charset);

    if (charset)
        charset->pool = pool;
    return charset;
}

void charset_destroy(struct charset *charset)
{
    if (!charset)
        return;
    for (size_t index = 0; index < ARRAY_LENGTH(CHARSETS); index++) {
        if (charset->converters[index])
            iconv_close(charset->converters[index]);
    }
    buffer_release(&charset->converted, charset->pool);
    free(charset);
}

static bool is_cut_character(struct slice rest)
{
    unsigned char lead = (unsigned char)rest.data[0];
    size_t length = (size_t)2 + (lead >= 0xe0) + (lead >= 0xf0);

    for (size_t index = 1; index < MIN(rest.length, length); index++) {
        if ((rest.data[index] & 0xc0) != 0x80)
            return false;
    }
    return lead >= 0xc2 && lead <= 0xf4 && rest.length < length;
}

/* Controls that logs and terminals use are always text, NUL never is, and the others are if `declared_text`. */
static bool take_utf8(struct excerpt *body, size_t cap, bool declared_text)
{
    struct slice head = slice_head(body->bytes, cap);
    bool truncated = body->truncated || head.length < body->bytes.length;
    size_t at = 0;

    for (size_t length = 0; at < head.length; at += length) {
        uint32_t code = (unsigned char)head.data[at];
        length = code < 0x80 ? 1 : text_decode_utf8(slice_skip(head, at), &code);
        if (!length && truncated && is_cut_character(slice_skip(head, at)))
            break;
        if (!length || !code || (code < 0x20 && !declared_text && !ascii_is_one_of((char)code, "\t\n\r\f\a\b\x1b")))
            return false;
    }
    *body = (struct excerpt){slice_head(head, at), truncated};
    return true;
}

bool charset_is_plain_text(struct slice bytes)
{
    return take_utf8(&(struct excerpt){bytes, true}, bytes.length, false);
}

static size_t take_byte_order_mark(struct slice *bytes)
{
    const struct {
        struct slice mark;
        size_t charset;
    } marks[] = {
        {SLICE("\xff\xfe\0\0"), UTF_32LE},
        {SLICE("\0\0\xfe\xff"), UTF_32BE},
        {SLICE("\xff\xfe"), UTF_16LE},
        {SLICE("\xfe\xff"), UTF_16BE},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(marks); index++) {
        if (slice_starts_with(*bytes, marks[index].mark)) {
            *bytes = slice_skip(*bytes, marks[index].mark.length);
            return marks[index].charset;
        }
    }
    return UTF_8;
}

/* Unmarked UTF-16 shows in the NULs between its first letters. */
static size_t guess_utf16(struct slice bytes)
{
    for (size_t low = 0; low < 2 && bytes.length >= 2 * GUESSED_UNITS; low++) {
        size_t at = 0;
        while (at < 2 * GUESSED_UNITS && !bytes.data[at + 1 - low] &&
               (bytes.data[at + low] >= ' ' || ascii_is_one_of(bytes.data[at + low], ASCII_SPACES)))
            at += 2;
        if (at == 2 * GUESSED_UNITS)
            return low ? UTF_16BE : UTF_16LE;
    }
    return UTF_8;
}

static size_t look_up(struct slice label, struct slice bytes)
{
    char key[32] = " ";
    size_t length = 1;

    for (size_t at = 0; at < label.length && length < sizeof key - 2; at++) {
        if (ascii_is_alphanumeric(label.data[at]))
            key[length++] = (char)(label.data[at] | 0x20);
    }
    key[length] = ' ';
    size_t first_nul = bytes.length ? strnlen(bytes.data, bytes.length) : 0;
    if (!strcmp(key, " utf16 "))
        return first_nul % 2 ? UTF_16LE : UTF_16BE;
    if (!strcmp(key, " utf32 "))
        return first_nul ? UTF_32LE : UTF_32BE;
    size_t index = 0;
    while (index < UTF_8 && !strstr(CHARSETS[index].labels, key))
        index++;
    return index;
}

/* Read as UTF-16, mislabelled `key=value` text would become ideographs that hide its secrets from redaction. */
static bool is_narrow_text(struct slice bytes)
{
    return bytes.length >= 2 * GUESSED_UNITS && ascii_find(bytes, 0, "=:<") < bytes.length &&
           charset_is_plain_text(bytes);
}

/* Moves `bytes` past a byte order mark. */
static size_t choose(struct slice content_type, struct slice *bytes)
{
    if (slice_starts_with(*bytes, SLICE("\xef\xbb\xbf"))) {
        *bytes = slice_skip(*bytes, 3);
        return UTF_8;
    }
    size_t chosen = take_byte_order_mark(bytes);
    if (chosen == UTF_8)
        chosen = look_up(headers_parameter(content_type, SLICE("charset")), *bytes);
    if (chosen == UTF_8)
        return guess_utf16(*bytes);
    return chosen <= UTF_32BE && is_narrow_text(*bytes) ? UTF_8 : chosen;
}

/* What a `<meta>` element or an XML declaration names. */
static size_t declared_in_markup(struct slice bytes)
{
    struct slice head = slice_head(bytes, MARKUP_HEAD);
    struct slice label = headers_parameter(head, SLICE("charset"));

    if (ascii_at(head, ascii_skip(head, 0, ASCII_SPACES)) != '<')
        return UTF_8;
    size_t chosen = look_up(label.length ? label : headers_parameter(head, SLICE("encoding")), bytes);
    return chosen <= UTF_32BE ? UTF_8 : chosen;
}

static bool convert(struct charset *charset, size_t chosen, size_t cap, struct excerpt *body)
{
    iconv_t converter = charset->converters[chosen];
    size_t size = MIN(cap, body->bytes.length * 4); /* no byte makes more than four */

    if (!converter)
        converter = iconv_open("UTF-8", CHARSETS[chosen].name);
    if ((intptr_t)converter == -1)
        return false;
    charset->converters[chosen] = converter;
    if (!size || !buffer_reserve(&charset->converted, charset->pool, size))
        return !body->bytes.length;

    char *input = (char *)body->bytes.data;
    char *output = charset->converted.data;
    size_t left = body->bytes.length;
    size_t room = size;
    iconv(converter, NULL, NULL, NULL, NULL);
    /* The second call gives up a letter that was held back in case an accent followed. */
    bool whole = iconv(converter, &input, &left, &output, &room) != (size_t)-1 &&
                 iconv(converter, NULL, NULL, &output, &room) != (size_t)-1;
    if (!whole && room && errno != E2BIG && !(errno == EINVAL && body->truncated))
        return false;
    *body = (struct excerpt){{charset->converted.data, size - room}, body->truncated || !whole};
    return true;
}

static bool declares_text(struct slice content_type)
{
    return ascii_has_folded(content_type, 0, SLICE("text/")) ||
           ascii_search(content_type, 0, SLICE("json")) < content_type.length ||
           ascii_search(content_type, 0, SLICE("xml")) < content_type.length;
}

bool charset_decode(struct charset *charset, struct slice content_type, size_t cap, struct excerpt *body)
{
    struct excerpt unmarked = *body;
    size_t chosen = choose(content_type, &unmarked.bytes);
    bool declared_text = declares_text(content_type);
    struct excerpt text = unmarked;
    bool is_text = chosen != UTF_8 && convert(charset, chosen, cap, &text) && take_utf8(&text, cap, declared_text);

    if (!is_text) {
        text = unmarked;
        is_text = take_utf8(&text, cap, declared_text);
    }
    if (!is_text) {
        chosen = declared_in_markup(text.bytes);
        is_text = chosen != UTF_8 && convert(charset, chosen, cap, &text) && take_utf8(&text, cap, declared_text);
    }
    if (is_text)
        *body = text;
    return is_text;
}
