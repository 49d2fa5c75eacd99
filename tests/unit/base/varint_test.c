#include "base/varint.h"

#include <stdlib.h>

#include "support/unit.h"

static void the_bytes_are_the_stored_ones(void **state)
{
    struct encoding out = {0};

    encode_number(&out, 0);
    encode_number(&out, 127);
    encode_number(&out, 300);
    encode_text(&out, "ab");
    encode_number(&out, UINT64_MAX);
    assert_true(
        slice_equals(encoding_slice(&out), SLICE("\0\x7f\xac\x02\002ab\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")));
    free(out.data);
}

static void numbers_of_every_length_come_back_as_the_buffer_grows(void **state)
{
    struct encoding out = {0};

    for (unsigned index = 0; index < 6400; index++)
        encode_number(&out, UINT64_MAX >> index % 64);
    struct decoding in = {.rest = encoding_slice(&out)};
    for (unsigned index = 0; index < 6400; index++)
        assert_int_equal(decode_number(&in), UINT64_MAX >> index % 64);
    assert_false(out.failed || in.failed || in.rest.length);
    free(out.data);
}

static void a_number_that_is_cut_endless_or_too_large_fails_all_that_follows(void **state)
{
    const struct slice cases[] = {SLICE(""), SLICE("\x80"), SLICE("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01\x01"),
                                  SLICE("\x0a\x01")};

    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        struct decoding in = {.rest = cases[index]};
        assert_int_equal(decode_at_most(&in, 9), 0);
        assert_true(in.failed);
        assert_int_equal(decode_number(&in), 0);
    }
}

static void text_must_fit_both_the_input_and_its_room(void **state)
{
    struct decoding fits = {.rest = SLICE("\003abc")};
    struct decoding cut = {.rest = SLICE("\003ab")};
    struct decoding too_long = {.rest = SLICE("\004abcd")};
    char text[4];

    decode_text(&fits, text, sizeof text);
    assert_string_equal(text, "abc");
    decode_text(&too_long, text, sizeof text);
    assert_string_equal(text, "");
    assert_int_equal(decode_slice(&cut, SIZE_MAX).length, 0);
    assert_true(!fits.failed && cut.failed && too_long.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bytes_are_the_stored_ones),
        cmocka_unit_test(numbers_of_every_length_come_back_as_the_buffer_grows),
        cmocka_unit_test(a_number_that_is_cut_endless_or_too_large_fails_all_that_follows),
        cmocka_unit_test(text_must_fit_both_the_input_and_its_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
