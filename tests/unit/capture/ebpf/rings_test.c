#include "base/macros.h"
#include "capture/ebpf/rings.h"
#include "support/unit.h"

static void check(struct ring_plan plan, size_t first_bytes, uint32_t count, size_t bytes, bool at_once)
{
    assert_int_equal(plan.first_bytes, first_bytes);
    assert_int_equal(plan.count, count);
    assert_int_equal(plan.bytes, bytes);
    assert_int_equal(plan.at_once, at_once);
}

static void by_default_at_most_four_cpus_share_a_ring_up_to_the_cap(void **state)
{
    check(rings_plan(0, false, 1), 8 * MIB, 1, 16 * MIB, false);
    check(rings_plan(0, false, 2), 8 * MIB, 2, 8 * MIB, false);
    check(rings_plan(0, false, 16), 8 * MIB, 4, 8 * MIB, false);
    check(rings_plan(0, false, 20), 8 * MIB, 5, 8 * MIB, false);
    check(rings_plan(0, false, 64), 8 * MIB, 16, 8 * MIB, false);
    check(rings_plan(0, false, 1024), 8 * MIB, RING_SLOTS - 1, 8 * MIB, false);
}

static void a_size_that_was_asked_for_is_there_at_once_and_not_exceeded(void **state)
{
    check(rings_plan(64 * KIB, false, 64), 256 * KIB, 0, 0, false);
    check(rings_plan(8 * MIB, false, 64), 8 * MIB, 0, 0, false);
    check(rings_plan(16 * MIB, false, 64), 256 * KIB, 2, 8 * MIB, true);
    check(rings_plan(64 * MIB, false, 3), 256 * KIB, 2, 32 * MIB, true);
    check(rings_plan(1024 * MIB, false, 1), 1024 * MIB, 0, 0, false);
}

static void whole_bodies_get_the_rings_of_a_busy_machine(void **state)
{
    check(rings_plan(0, true, 2), 256 * KIB, 2, 8 * MIB, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_at_most_four_cpus_share_a_ring_up_to_the_cap),
        cmocka_unit_test(a_size_that_was_asked_for_is_there_at_once_and_not_exceeded),
        cmocka_unit_test(whole_bodies_get_the_rings_of_a_busy_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
