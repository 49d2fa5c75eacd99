#include "base/bytes.h"
#include "flow/connection.h"

#define TEXT_MAX_LENGTH 107
#define BINARY_FIXED_LENGTH 16

size_t proxy_header_length(struct slice bytes)
{
    if (slice_starts_with(bytes, SLICE("PROXY TCP")) || slice_starts_with(bytes, SLICE("PROXY UNKNOWN"))) {
        const char *end = memchr(bytes.data, '\n', slice_head(bytes, TEXT_MAX_LENGTH).length);
        return end ? (size_t)(end - bytes.data) + 1 : 0;
    }
    if (bytes.length < BINARY_FIXED_LENGTH || !slice_starts_with(bytes, SLICE("\r\n\r\n\0\r\nQUIT\n")))
        return 0;
    size_t length = BINARY_FIXED_LENGTH + (size_t)read_big_16(bytes.data + BINARY_FIXED_LENGTH - 2);
    return length <= bytes.length ? length : 0;
}
