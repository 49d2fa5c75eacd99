#include "support/frames.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "base/macros.h"
#include "support/unit.h"
#include "talkmap/time.h"

struct block {
    struct block *next;
    int descriptor;
    char bytes[];
};

static struct block *blocks;

static char *allocate(size_t length)
{
    struct block *block = calloc(1, sizeof *block + length);
    if (!block)
        abort();
    block->next = blocks;
    block->descriptor = -1;
    blocks = block;
    return block->bytes;
}

void frames_release(void)
{
    for (struct block *next; blocks; blocks = next) {
        next = blocks->next;
        if (blocks->descriptor >= 0)
            close(blocks->descriptor);
        free(blocks);
    }
}

struct slice frames_join(struct slice first, struct slice second)
{
    char *bytes = allocate(first.length + second.length);
    memcpy(mempcpy(bytes, first.data, first.length), second.data, second.length);
    return (struct slice){bytes, first.length + second.length};
}

struct slice frames_wrap(struct slice inner, const char *hex, ...)
{
    char text[1024];
    char bytes[sizeof text / 2];
    size_t length = 0;
    va_list arguments;

    va_start(arguments, hex);
    vsnprintf(text, sizeof text, hex, arguments);
    va_end(arguments);
    for (const char *at = text; *(at += strspn(at, " ")); at += 2) {
        assert_true(strspn(at, "0123456789abcdef") >= 2);
        bytes[length++] = (char)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
    }
    return frames_join((struct slice){bytes, length}, inner);
}

struct slice frames_filler(size_t length)
{
    char *bytes = allocate(length);
    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)('a' + i % 23);
    return (struct slice){bytes, length};
}

static unsigned length_field(size_t length)
{
    return length > UINT16_MAX ? 0 : (unsigned)length;
}

struct slice frames_tcp(uint16_t from, uint16_t to, uint32_t sequence, uint8_t flags, struct slice payload)
{
    return frames_wrap(payload, "%04x %04x %08x 00000001 50 %02x ffff 0000 0000", from, to, sequence, flags);
}

struct slice frames_udp(uint16_t from, uint16_t to, struct slice payload)
{
    return frames_wrap(payload, "%04x %04x %04x 0000", from, to, length_field(payload.length + 8));
}

struct slice frames_ipv4(uint8_t from, uint8_t to, uint8_t protocol, struct slice payload)
{
    return frames_wrap(payload, "4500 %04x 0007 4000 40 %02x 0000 0a0000%02x 0a0000%02x",
                       length_field(payload.length + 20), protocol, from, to);
}

struct slice frames_ipv6(uint8_t from, uint8_t to, uint8_t protocol, struct slice payload)
{
    return frames_wrap(payload, "60000000 %04x %02x 40 20010db8%024x 20010db8%024x", length_field(payload.length),
                       protocol, from, to);
}

struct slice frames_fragment(int version, uint16_t id, struct slice datagram, size_t offset, size_t length)
{
    struct slice part = slice_head(slice_skip(datagram, offset), length);
    bool more = offset + length < datagram.length;

    if (version == 6)
        return frames_ipv6(1, 2, 44, frames_wrap(part, "1100 %04zx %08x", offset | more, id));
    return frames_wrap(part, "4500 %04zx %04x %04zx 4011 0000 0a000001 0a000002", part.length + 20, id,
                       offset / 8 | (more ? 0x2000 : 0));
}

struct slice frames_ethernet(uint16_t type, struct slice payload)
{
    return frames_wrap(payload, "020000000002 020000000001 %04x", type);
}

static struct slice words(struct file_style style, const uint32_t *values, size_t count)
{
    char *bytes = allocate(4 * count);
    for (size_t i = 0; i < 4 * count; i++)
        bytes[i] = (char)(values[i / 4] >> 8 * (style.big_endian ? 3 - i % 4 : i % 4));
    return (struct slice){bytes, 4 * count};
}

#define WORDS(style, ...) words(style, (uint32_t[]){__VA_ARGS__}, ARRAY_LENGTH(((uint32_t[]){__VA_ARGS__})))

/* The word that holds two 16-bit numbers in this order. */
static uint32_t halves(struct file_style style, uint32_t first, uint32_t second)
{
    return style.big_endian ? first << 16 | second : second << 16 | first;
}

static struct slice pcapng_block(struct file_style style, uint32_t type, struct slice body)
{
    body = frames_join(body, (struct slice){"\0\0\0", -body.length % 4});
    uint32_t length = (uint32_t)body.length + 12;
    return frames_join(frames_join(WORDS(style, type, length), body), WORDS(style, length));
}

struct slice frames_file_interface(struct file_style style, int link_type)
{
    struct slice body = WORDS(style, halves(style, link_type, 0), style.snap_length, halves(style, 9, 1));
    return pcapng_block(style, 1, frames_join(body, frames_wrap(SLICE(""), "%02x", style.microseconds ? 6 : 9)));
}

struct slice frames_file_header(struct file_style style, int link_type)
{
    if (!style.pcapng)
        return WORDS(style, style.microseconds ? 0xa1b2c3d4 : 0xa1b23c4d, halves(style, 2, 4), 0, 0, style.snap_length,
                     link_type);
    struct slice section = pcapng_block(style, 0x0a0d0d0a, WORDS(style, 0x1a2b3c4d, halves(style, 1, 0), ~0U, ~0U));
    return frames_join(section, frames_file_interface(style, link_type));
}

struct slice frames_file_packet(struct file_style style, uint32_t interface, uint64_t time_ns, struct slice frame)
{
    struct slice kept = slice_head(frame, style.snap_length ? style.snap_length : frame.length);
    struct slice rest = frames_join(WORDS(style, kept.length, frame.length), kept);
    uint64_t unit = style.microseconds ? MICROSECOND_NS : 1;

    if (!style.pcapng)
        return frames_join(WORDS(style, time_ns / SECOND_NS, time_ns % SECOND_NS / unit), rest);
    return pcapng_block(style, 6, frames_join(WORDS(style, interface, time_ns / unit >> 32, time_ns / unit), rest));
}

struct slice frames_gzip(struct slice bytes)
{
    size_t room = compressBound(bytes.length) + 32;
    char *packed = allocate(room);
    z_stream stream = {
        .next_in = (Bytef *)bytes.data, .avail_in = bytes.length, .next_out = (Bytef *)packed, .avail_out = room};

    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return (struct slice){packed, room - stream.avail_out};
}

const char *frames_save(struct slice bytes)
{
    char *path = allocate(32);

    blocks->descriptor = memfd_create("capture", MFD_CLOEXEC);
    assert_int_equal(write(blocks->descriptor, bytes.data, bytes.length), bytes.length);
    snprintf(path, 32, "/proc/self/fd/%d", blocks->descriptor);
    return path;
}
