#include <stdlib.h>

#include "capture/ebpf/lengths.h"
#include "support/unit.h"
#include "talkmap/time.h"

#define TICKS_IN_A_SECOND 10

struct machine {
    struct shared shared;
    struct lengths lengths;
    uint64_t now_ns;
};

static int set_up(void **state)
{
    *state = calloc(1, sizeof(struct machine));
    return 0;
}

static int tear_down(void **state)
{
    free(*state);
    return 0;
}

static bool tick(struct machine *machine, uint32_t rate, bool needed)
{
    machine->now_ns += SECOND_NS / TICKS_IN_A_SECOND;
    machine->shared.sent_segments += rate / TICKS_IN_A_SECOND;
    return lengths_review(&machine->lengths, &machine->shared, needed, machine->now_ns);
}

static int busy_ticks_until_rest(struct machine *machine)
{
    int ticks = 1;

    while (!tick(machine, LENGTHS_BUSY_RATE, false))
        assert_in_range(++ticks, 0, 10000);
    return ticks;
}

static void they_rest_only_while_tcp_is_busy(void **state)
{
    struct machine *machine = *state;

    machine->lengths.segments = machine->shared.sent_segments = UINT32_MAX - 3000;
    assert_false(tick(machine, LENGTHS_BUSY_RATE - 10, false));
    assert_true(tick(machine, LENGTHS_BUSY_RATE, false));
    assert_true(tick(machine, LENGTHS_BUSY_RATE / 2, false));
    assert_false(tick(machine, LENGTHS_BUSY_RATE / 2 - 10, false));
    assert_int_equal(busy_ticks_until_rest(machine), LENGTHS_BRIEFLY * TICKS_IN_A_SECOND);
}

static void they_stay_for_the_longest_time_that_was_asked(void **state)
{
    struct machine *machine = *state;

    assert_int_equal(busy_ticks_until_rest(machine), 1);
    machine->shared.lengths_wanted = LENGTHS_FOR_LONG;
    assert_false(tick(machine, LENGTHS_BUSY_RATE, false));
    machine->shared.lengths_wanted = LENGTHS_BRIEFLY;
    assert_int_equal(busy_ticks_until_rest(machine), LENGTHS_FOR_LONG * TICKS_IN_A_SECOND);
}

static void they_never_rest_while_calls_are_linked(void **state)
{
    struct machine *machine = *state;

    assert_int_equal(busy_ticks_until_rest(machine), 1);
    for (int count = 0; count < 1000; count++)
        assert_false(tick(machine, 100 * LENGTHS_BUSY_RATE, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(they_rest_only_while_tcp_is_busy, set_up, tear_down),
        cmocka_unit_test_setup_teardown(they_stay_for_the_longest_time_that_was_asked, set_up, tear_down),
        cmocka_unit_test_setup_teardown(they_never_rest_while_calls_are_linked, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
