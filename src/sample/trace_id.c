#include "sample/trace_id.h"

#include <gnutls/gnutls.h>

#include "base/ascii.h"
#include "base/headers.h"

/* An id of zeros alone means that there is no trace. */
static bool is_hex_id(struct slice id, size_t digits)
{
    return id.length == digits && ascii_skip(id, 0, ASCII_DIGITS "abcdefABCDEF") == digits &&
           ascii_skip(id, 0, "0") < digits;
}

static struct slice second_field(struct slice value)
{
    headers_next_item(&value, '-');
    return headers_next_item(&value, '-');
}

static struct slice b3_id(struct slice value)
{
    struct slice id = slice_head(value, ascii_find(value, 0, "-,"));
    return is_hex_id(id, 32) || is_hex_id(id, 16) ? id : SLICE("");
}

/* SkyWalking's id is in base64. GnuTLS wants the padding that some agents leave out. */
static struct slice sw8_id(struct slice value, char storage[TRACE_ID_SIZE])
{
    struct slice field = second_field(value);
    char padded[2 * TRACE_ID_SIZE];
    gnutls_datum_t text = {(unsigned char *)padded, (unsigned)(field.length + 3) / 4 * 4};
    gnutls_datum_t id;

    if (!field.length || field.length > sizeof padded)
        return SLICE("");
    memcpy(memset(padded, '=', sizeof padded), field.data, field.length);
    if (gnutls_base64_decode2(&text, &id))
        return SLICE("");
    size_t length = id.size <= TRACE_ID_SIZE ? id.size : 0;
    memcpy(storage, id.data, length);
    gnutls_free(id.data);
    return (struct slice){storage, length};
}

struct slice trace_find_id(struct slice headers, char storage[TRACE_ID_SIZE])
{
    struct slice id = second_field(headers_find(headers, SLICE("traceparent")));

    if (!is_hex_id(id, 32))
        id = sw8_id(headers_find(headers, SLICE("sw8")), storage);
    if (!id.length)
        id = b3_id(headers_find(headers, SLICE("b3")));
    if (!id.length)
        id = b3_id(headers_find(headers, SLICE("x-b3-traceid")));
    return id;
}

bool trace_is_id_header(struct slice name)
{
    return slice_equals_folded(name, SLICE("traceparent")) || slice_equals_folded(name, SLICE("sw8")) ||
           slice_equals_folded(name, SLICE("b3")) || slice_equals_folded(name, SLICE("x-b3-traceid"));
}

bool trace_id_is_plain(struct slice id)
{
    size_t at = 0;

    while (at < id.length && (ascii_is_alphanumeric(id.data[at]) || (at && ascii_is_one_of(id.data[at], "._-"))))
        at++;
    return at && at == id.length && at < TRACE_ID_SIZE;
}
