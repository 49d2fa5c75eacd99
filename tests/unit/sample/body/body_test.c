#include "support/unit.h"

#define ZLIB_CONST
#include <brotli/encode.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "base/macros.h"
#include "sample/body/body.h"

#define PACKED_SIZE (256 * KIB)

enum packing {
    GZIP,
    ZLIB,
    RAW_DEFLATE,
    BROTLI,
    ZSTD,
    PACKINGS
};

static const char *const HEADERS[PACKINGS] = {"Content-Encoding: GZIP", "Content-Encoding: deflate",
                                              "Content-Encoding: deflate", "content-encoding: br",
                                              "Content-Encoding: zstd"};

static struct counters counters;
static struct pool *pool;
static struct redactor *redactor;
static struct body_decoder *redacting;
static struct body_decoder *revealing;
static char packed[3][PACKED_SIZE];

static int set_up(void **state)
{
    pool = pool_create(64 * MIB, &counters, LIMIT_SAMPLE_MEMORY);
    redactor = redactor_create((const char *[]){NULL}, pool, &counters);
    redacting = body_decoder_create(redactor, pool, &counters);
    revealing = body_decoder_create(NULL, pool, &counters);
    return !redacting || !revealing;
}

static int tear_down(void **state)
{
    body_decoder_destroy(redacting);
    body_decoder_destroy(revealing);
    redactor_destroy(redactor);
    size_t used = pool_used(pool);
    pool_destroy(pool);
    return used != 0;
}

static struct slice pack(enum packing packing, struct slice plain, char *output)
{
    static const int window_bits[] = {31, 15, -15};
    size_t size = PACKED_SIZE;

    if (packing == ZSTD)
        return (struct slice){output, ZSTD_compress(output, size, plain.data, plain.length, 3)};
    if (packing == BROTLI) {
        assert_true(BrotliEncoderCompress(4, 22, BROTLI_MODE_GENERIC, plain.length, (const uint8_t *)plain.data, &size,
                                          (uint8_t *)output));
        return (struct slice){output, size};
    }
    z_stream zlib = {
        .next_in = (const Bytef *)plain.data, .avail_in = plain.length, .next_out = (Bytef *)output, .avail_out = size};
    deflateInit2(&zlib, 6, Z_DEFLATED, window_bits[packing], 8, Z_DEFAULT_STRATEGY);
    assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
    deflateEnd(&zlib);
    return (struct slice){output, zlib.total_out};
}

static struct sample_message decode(struct body_decoder *decoder, const char *headers, struct slice body, size_t cap)
{
    struct sample_message shown = {0};

    body_decode(decoder, &(struct message){slice_of(headers), body, body.length, false, {0}}, cap, &shown);
    return shown;
}

#define assert_text(headers, bytes, cap, wanted, cut)                                                                  \
    do {                                                                                                               \
        struct sample_message decoded = decode(redacting, headers, bytes, cap);                                        \
        assert_slice(decoded.body, wanted);                                                                            \
        assert_true(decoded.text);                                                                                     \
        assert_int_equal(decoded.truncated, cut);                                                                      \
    } while (0)

static void check_binary(struct sample_message shown, struct slice wanted)
{
    assert_false(shown.text);
    assert_true(slice_equals(shown.body, wanted));
}

static void every_coding_at_the_cap(void **state)
{
    for (enum packing packing = 0; packing < PACKINGS; packing++) {
        struct slice body = pack(packing, SLICE("pool exhausted"), packed[0]);
        assert_text(HEADERS[packing], body, 14, "pool exhausted", false);
        assert_text(HEADERS[packing], body, 13, "pool exhauste", true);
        assert_text(HEADERS[packing], body, 1, "p", true);
        assert_text(HEADERS[packing], SLICE(""), 14, "", false);
        assert_text(HEADERS[packing], SLICE("{\"token\":1}"), 99, "{\"token\":\"REDACTED\"}", false);
    }
}

static void members_and_stacked_codings(void **state)
{
    for (enum packing packing = GZIP; packing <= ZSTD; packing += ZSTD - GZIP) {
        size_t length = pack(packing, SLICE("one "), packed[0]).length;
        length += pack(packing, SLICE("two"), packed[0] + length).length;
        assert_text(HEADERS[packing], ((struct slice){packed[0], length}), 99, "one two", false);
    }
    struct slice body = pack(GZIP, pack(BROTLI, pack(ZSTD, SLICE("deep"), packed[0]), packed[1]), packed[2]);
    assert_text("Content-Encoding: zstd, identity\nTransfer-Encoding: gzip, chunked\nContent-Encoding: br\n", body, 99,
                "deep", false);
    counters = (struct counters){0};
    assert_text("Content-Encoding: br,br,br,br,gzip", body, 99, "", true);
    assert_int_equal(counters_limit(&counters, "sample_decompression"), 1);
}

static void a_cut_stream_gives_what_it_holds(void **state)
{
    struct slice plain = {packed[1], 200 * KIB};
    uint64_t seed = 1;

    for (size_t at = 0; at < plain.length; at++)
        packed[1][at] = (char)('0' + random_below(&seed, 10));
    for (enum packing packing = 0; packing < PACKINGS; packing++) {
        struct slice body = pack(packing, plain, packed[0]);
        struct sample_message shown = decode(redacting, HEADERS[packing], slice_head(body, body.length * 3 / 4), MIB);
        assert_true(shown.text && shown.truncated);
        assert_in_range(shown.body.length, plain.length / 2, plain.length - 1);
        assert_true(slice_starts_with(plain, shown.body));
    }
}

static void a_broken_stream_hides_no_secret(void **state)
{
    struct slice body = pack(GZIP, SLICE("token=hush"), packed[0]);
    struct slice noise = SLICE("\x1f\x8b\xff\x00\x01\x02");
    struct slice endless_header = SLICE("\x1f\x8b\x08\x08 not gzip at all");

    packed[0][body.length - 6] ^= 1; /* in the checksum */
    assert_text(HEADERS[GZIP], body, 99, "token=REDACTED", true);
    check_binary(decode(revealing, HEADERS[GZIP], body, 99), body);
    check_binary(decode(redacting, HEADERS[GZIP], noise, 99), noise);
    check_binary(decode(redacting, HEADERS[GZIP], endless_header, 99), endless_header);
}

static void bombs_and_huge_windows_count(void **state)
{
    char *letters = memset(test_malloc(4 * MIB), 'x', 4 * MIB);

    counters = (struct counters){0};
    for (enum packing packing = 0; packing < PACKINGS; packing++) {
        assert_text(HEADERS[packing], pack(packing, (struct slice){letters, 100000}, packed[0]), 2, "xx", true);
        assert_int_equal(counters_limit(&counters, "sample_decompression"), packing);
        assert_text(HEADERS[packing], pack(packing, (struct slice){letters, 4 * MIB}, packed[0]), 2, "xx", true);
        assert_int_equal(counters_limit(&counters, "sample_decompression"), packing + 1);
    }
    assert_text(HEADERS[ZSTD], SLICE("\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x"), 99, "", true); /* a window of 1 GiB */
    assert_int_equal(counters_limit(&counters, "sample_decompression"), PACKINGS + 1);
    test_free(letters);
}

#define TYPE(charset) "Content-Type: text/plain; charset=" charset

static void a_declared_charset_is_converted(void **state)
{
    assert_text(TYPE("ISO-8859-1"), SLICE("caf\xe9"), 5, "café", false);
    assert_text(TYPE("Shift_JIS"), SLICE("\x93\xfa\x96\x7b\\"), 99, "日本\\", false);
    assert_text(TYPE("windows-1258"), SLICE("ca"), 99, "ca", false);
    assert_text(TYPE("IBM037"), SLICE("\x88\x89"), 99, "hi", false);
    assert_text(TYPE("utf-16le"), SLICE("h\0i\0"), 2, "hi", false);
    assert_text(TYPE("utf-16le"), SLICE("\xff\xfeh\0i\0"), 99, "hi", false);
    assert_text(TYPE("utf-16"), SLICE("\xfe\xff\0h\xd8\x3d\xde\x00"), 99, "h😀", false);
    assert_text(TYPE("utf-32"), SLICE("\xff\xfe\0\0h\0\0\0"), 99, "h", false);
    assert_text("Content-Type: application/x-own; charset=koi8-r", SLICE("\xc4\xc1"), 99, "да", false);
}

static void any_other_body_is_utf8_or_binary(void **state)
{
    assert_text("", SLICE("\xef\xbb\xbfhé"), 3, "hé", false);
    assert_text("", SLICE("\x01é"), 99, "\x01é", false);
    assert_text("Content-Type: text/html", SLICE("<meta charset=latin1>\xe9"), 99, "<meta charset=latin1>\xe9", false);
    assert_text("Content-Type: application/problem+JSON; v=1", SLICE("\"\xe9\""), 99, "\"\xe9\"", false);
    assert_text(TYPE("us-ascii"), SLICE("café"), 99, "café", false); /* not valid in its charset */
    check_binary(decode(redacting, "Content-Type: application/vnd.openxmlformats", SLICE("\xe9"), 9), SLICE("\xe9"));
    check_binary(decode(redacting, "Content-Type: a/b; charset=utf-8", SLICE("\xe9"), 99), SLICE("\xe9"));
    check_binary(decode(redacting, "", SLICE("<?xml encoding='latin1'?>\xe9"), 99),
                 SLICE("<?xml encoding='latin1'?>\xe9"));
    check_binary(decode(redacting, "", SLICE("caf\xc3"), 99), SLICE("caf\xc3"));
    check_binary(decode(redacting, "", SLICE("\0\1\2\3"), 3), SLICE("\0\1\2"));
}

static void an_array_of_16_bit_integers_is_not_letters(void **state)
{
    static const uint16_t arrays[][6] = {{72, 101, 108, 108, 111, 33}, {0xfeff, 101, 108, 108, 111, 33}};

    for (size_t index = 0; index < ARRAY_LENGTH(arrays); index++) {
        struct slice bytes = {(const char *)arrays[index], sizeof arrays[index]};
        check_binary(decode(redacting, "", bytes, 99), bytes);
        check_binary(decode(revealing, "Content-Type: application/octet-stream", bytes, 99), bytes);
        check_binary(decode(revealing, "Content-Type: a/b; charset=latin1", bytes, 99), bytes);
    }
}

static void a_cut_falls_between_characters(void **state)
{
    static const char *const cut_on_the_wire[][2] = {{"", "中\xe6\x96"},
                                                     {TYPE("utf-8"), "中\xe6\x96"},
                                                     {TYPE("gb2312"), "\xd6\xd0\xce"},
                                                     {TYPE("utf-16be"), "\x4e\x2d\xd8\x3d"}};

    assert_text("", SLICE("a😀"), 4, "a", true);
    assert_text("Content-Type: text/plain", SLICE("\xff😀"), 4, "\xff", true);
    assert_text(TYPE("\"latin1\""), SLICE("caf\xe9"), 4, "caf", true);
    assert_text(TYPE("gb2312"), SLICE("\xd6\xd0\xce\xc4"), 5, "中", true);
    for (size_t index = 0; index < ARRAY_LENGTH(cut_on_the_wire); index++) {
        struct message message = {
            slice_of(cut_on_the_wire[index][0]), slice_of(cut_on_the_wire[index][1]), 9, true, {0}};
        struct sample_message shown = {0};
        body_decode(redacting, &message, 99, &shown);
        assert_slice(shown.body, "中");
        assert_true(shown.text && shown.truncated);
    }
}

static void only_a_plain_name_reaches_iconv(void **state)
{
    static const char *const names[] = {"no-such-charset",
                                        "../x",
                                        "latin1//IGNORE",
                                        "latin1/",
                                        "'latin1,x'",
                                        "lat!in1",
                                        "-",
                                        "",
                                        "latin1-latin1-latin1-latin1-latin1-latin1-latin1"};
    char headers[128];

    for (size_t index = 0; index < ARRAY_LENGTH(names); index++) {
        snprintf(headers, sizeof headers, "Content-Type: a/b; charset=%s", names[index]);
        check_binary(decode(redacting, headers, SLICE("caf\xe9"), 99), SLICE("caf\xe9"));
        assert_text(headers, SLICE("café"), 99, "café", false);
    }
}

static void no_charset_hides_a_secret(void **state)
{
    assert_text(TYPE("utf-16"), SLICE("token=hush"), 99, "token=REDACTED", false);
    assert_text(TYPE("IBM037"), SLICE("token=hush"), 99, "token=REDACTED", false);
    assert_text(TYPE("utf-16le"), SLICE("p\0w\0d\0=\0x\0"), 99, "pwd=REDACTED", false);
    assert_text(TYPE("utf-16be"), SLICE("p\0w\0d\0=\0x\0"), 99, "pwd=REDACTED", false);
    assert_text(TYPE("latin1"), SLICE("\xff\xfep\0w\0d\0=\0x\0"), 99, "pwd=REDACTED", false);
    assert_text(TYPE("latin1"), SLICE("\xef\xbb\xbfpwd=x"), 99, "pwd=REDACTED", false);
    assert_text(TYPE("latin1"), SLICE("\xe9 pwd=x"), 99, "é pwd=REDACTED", false);
    assert_text(TYPE("sjis"), SLICE("{\"pwd\":\"a\\\"b\"}"), 99, "{\"pwd\":\"REDACTED\"}", false);
    assert_text("Content-Type: text/plain", SLICE("\xfe\xff\0p\0w\0d\0=\0x"), 99, "pwd=REDACTED", false);
    check_binary(decode(redacting, "", SLICE("p\0w\0d\0=\0x\0"), 99), SLICE("pwd=REDACTED"));
    check_binary(decode(redacting, "", SLICE("\x01\x00\x20\x00p\0w\0d\0=\0x\0"), 99), SLICE("\x01 pwd=REDACTED"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_coding_at_the_cap),
        cmocka_unit_test(members_and_stacked_codings),
        cmocka_unit_test(a_cut_stream_gives_what_it_holds),
        cmocka_unit_test(a_broken_stream_hides_no_secret),
        cmocka_unit_test(bombs_and_huge_windows_count),
        cmocka_unit_test(a_declared_charset_is_converted),
        cmocka_unit_test(any_other_body_is_utf8_or_binary),
        cmocka_unit_test(an_array_of_16_bit_integers_is_not_letters),
        cmocka_unit_test(a_cut_falls_between_characters),
        cmocka_unit_test(only_a_plain_name_reaches_iconv),
        cmocka_unit_test(no_charset_hides_a_secret),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
