#include "sample/trace_id.h"

#include "base/ascii.h"
#include "base/base64.h"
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

struct slice trace_find_id(struct slice headers, char storage[TRACE_ID_SIZE])
{
    struct slice id = second_field(headers_find(headers, SLICE("traceparent")));

    if (!is_hex_id(id, 32))
        id = base64_decode(second_field(headers_find(headers, SLICE("sw8"))), storage, TRACE_ID_SIZE);
    if (!id.length)
        id = b3_id(headers_find(headers, SLICE("b3")));
    if (!id.length)
        id = b3_id(headers_find(headers, SLICE("x-b3-traceid")));
    return id;
}
