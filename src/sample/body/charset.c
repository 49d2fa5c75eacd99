#include "sample/body/charset.h"

#include <errno.h>
#include <iconv.h>

#include "base/ascii.h"
#include "base/headers.h"
#include "base/macros.h"
#include "base/text.h"

#define NAME_SIZE 41   /* a registered name has at most 40 characters */
#define MOST_GROWTH 12 /* one byte of TSCII becomes four characters */

/* The name comes from traffic, so only a plain token passes: iconv reads options after a `/` or `,`, and takes a name
 * with no letter or digit for the locale's charset. */
static bool get_charset_name(struct slice content_type, char name[NAME_SIZE])
{
    struct slice label = headers_parameter(content_type, SLICE("charset"));

    if (!ascii_is_alphanumeric(ascii_at(label, 0)) || label.length >= NAME_SIZE)
        return false;
    for (size_t at = 0; at < label.length; at++) {
        if (!ascii_is_alphanumeric(label.data[at]) && !ascii_is_one_of(label.data[at], "-_"))
            return false;
    }
    /* iconv's Shift_JIS turns `\` into a yen sign, which would hide JSON's escapes from redaction. */
    if (slice_equals_folded(label, SLICE("shift_jis")) || slice_equals_folded(label, SLICE("shift-jis")) ||
        slice_equals_folded(label, SLICE("sjis")))
        label = SLICE("CP932");
    snprintf(name, NAME_SIZE, "%.*s", (int)label.length, label.data);
    return true;
}

static struct slice skip_byte_order_mark(struct slice utf8)
{
    return slice_starts_with(utf8, TEXT_BYTE_ORDER_MARK) ? slice_skip(utf8, TEXT_BYTE_ORDER_MARK.length) : utf8;
}

size_t charset_convert(struct slice content_type, size_t cap, struct excerpt *body, struct buffer *output,
                       struct pool *pool)
{
    const size_t size = MIN(cap, body->bytes.length * MOST_GROWTH);
    char name[NAME_SIZE];

    if (!size || !get_charset_name(content_type, name) || !buffer_reserve(output, pool, size))
        return 0;
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        return 0;

    struct slice input = skip_byte_order_mark(body->bytes);
    char *in = (char *)input.data;
    char *out = output->data;
    size_t left = input.length;
    size_t room = size;
    /* The call with no input flushes a letter that was held back in case an accent followed. */
    bool whole = iconv(converter, &in, &left, &out, &room) != (size_t)-1 &&
                 iconv(converter, NULL, NULL, &out, &room) != (size_t)-1;
    bool valid = whole || !room || errno == E2BIG || (errno == EINVAL && body->truncated);
    size_t converted = valid && !memchr(output->data, 0, size - room) ? body->bytes.length - left : 0;

    iconv_close(converter);
    if (converted)
        *body = (struct excerpt){skip_byte_order_mark((struct slice){output->data, size - room}),
                                 body->truncated || !whole};
    return converted;
}

static bool is_text_type(struct slice content_type)
{
    struct slice type = headers_next_item(&content_type, ';');
    const char *suffix = memrchr(type.data, '+', type.length); /* as in image/svg+xml */
    struct slice format = slice_skip(type, (suffix ? (size_t)(suffix - type.data) : ascii_find(type, 0, "/")) + 1);

    return ascii_has_folded(type, 0, SLICE("text/")) || slice_equals_folded(format, SLICE("json")) ||
           slice_equals_folded(format, SLICE("xml"));
}

/* Whether `rest` is the start of a UTF-8 character that lacks its end. */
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

bool charset_take_utf8(struct slice content_type, size_t cap, struct excerpt *body)
{
    const bool text_type = is_text_type(content_type);
    struct slice bytes = skip_byte_order_mark(body->bytes);
    struct slice head = slice_head(bytes, cap);
    bool truncated = body->truncated || bytes.length > cap;
    size_t at = 0;

    while (at < head.length) {
        uint32_t code = 0;
        size_t length = text_decode_utf8(slice_skip(head, at), &code);
        if (!length && truncated && is_cut_character(slice_skip(head, at)))
            break;
        if ((!length || !code) && !text_type)
            return false;
        at += MAX(length, 1);
    }
    *body = (struct excerpt){slice_head(head, at), truncated};
    return true;
}
