#include "support/unit.h"

#include "sample/trace_id.h"

/* Its id is `letters` times the letter A, which is base64 for zero bits. */
static size_t sw8_id_length(size_t letters)
{
    char header[1024] = "sw8: 1-";
    char id[TRACE_ID_SIZE];

    memset(header + strlen(header), 'A', letters);
    return trace_find_id(slice_of(header), id).length;
}

static void an_sw8_id_needs_no_padding_and_has_a_cap(void **state)
{
    char id[TRACE_ID_SIZE];

    assert_slice(trace_find_id(SLICE("sw8: 1-YS5iLjE-c2Vn"), id), "a.b.1");
    assert_slice(trace_find_id(SLICE("sw8: 1-YS5iLg-c2Vn"), id), "a.b.");
    assert_int_equal(sw8_id_length(342), TRACE_ID_SIZE);
    assert_int_equal(sw8_id_length(343), 0);
    assert_int_equal(sw8_id_length(1000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_sw8_id_needs_no_padding_and_has_a_cap)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
