#include "recorder/stack_log.h"
#include <stdlib.h>

#include "support/unit.h"

static const struct stack_weight STACKS[3] = {{.in_table = true}, {.in_table = true}, {.in_table = true}};

static void add(struct stack_log *log, uint32_t tid, uint64_t start_ns, uint64_t end_ns, size_t stack)
{
    stack_log_add(log, &(struct moment){{start_ns, end_ns}, &STACKS[stack], tid});
}

static void check(struct excerpt excerpt, const uint64_t amounts[3], uint64_t stackless_ns, bool is_late)
{
    uint64_t found[3] = {0};

    for (size_t index = 0; index < excerpt.count; index++)
        found[excerpt.shares[index].stack - STACKS] = excerpt.shares[index].amount;
    assert_memory_equal(found, amounts, sizeof found);
    assert_int_equal(excerpt.stackless_ns, stackless_ns);
    assert_int_equal(excerpt.is_late, is_late);
    free(excerpt.shares);
}

static void blocks_have_their_own_time_and_samples_share_the_rest(void **state)
{
    struct stack_log *log = stack_log_create();

    add(log, 1, 0, 110, 2);
    add(log, 1, 120, 120, 0);
    add(log, 2, 100, 200, 2);
    add(log, 1, 140, 140, 0);
    add(log, 1, 150, 190, 1);
    add(log, 1, 210, 210, 2);
    check(stack_log_cut(log, 1, &(struct time_range){100, 200}, 1, NULL), (uint64_t[]){50, 40, 10}, 0, false);
    check(stack_log_cut(log, 1, (struct time_range[]){{100, 155}, {185, 200}}, 2, NULL), (uint64_t[]){50, 10, 10}, 0,
          false);
    check(stack_log_cut(log, 1, &(struct time_range){180, 205}, 1, NULL), (uint64_t[]){0, 10, 0}, 15, false);
    check(stack_log_cut(log, 3, &(struct time_range){100, 200}, 1, &(struct moment){{150, 300}, STACKS, 3}),
          (uint64_t[]){50, 0, 0}, 50, false);
    stack_log_destroy(log);
}

static void time_that_was_overwritten_has_no_stack(void **state)
{
    struct stack_log *log = stack_log_create();

    add(log, 1, 100, 160, 1);
    add(log, 1, 170, 170, 0);
    for (size_t count = 1; count < STACK_LOG_MAX_MOMENTS; count++)
        add(log, 2, 180, 180, 2);
    check(stack_log_cut(log, 1, &(struct time_range){100, 200}, 1, NULL), (uint64_t[]){40, 0, 0}, 60, true);
    stack_log_destroy(log);
}

static void the_excerpts_of_a_log_have_a_cap(void **state)
{
    const size_t count = STACK_LOG_MAX_SHARES / 2 + 1;
    struct stack_weight *stacks = calloc(count, sizeof *stacks);
    struct stack_log *log = stack_log_create();

    for (size_t index = 0; index < count; index++) {
        stacks[index].in_table = true;
        stack_log_add(log, &(struct moment){{index, index + 1}, &stacks[index], 1});
    }
    for (size_t round = 0; round < 2; round++) {
        struct excerpt excerpt = stack_log_cut(log, 1, &(struct time_range){0, count}, 1, NULL);
        assert_int_equal(excerpt.stackless_ns, 2 * round);
        assert_int_equal(excerpt.is_late, round);
        free(excerpt.shares);
    }
    stack_log_destroy(log);
    free(stacks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_have_their_own_time_and_samples_share_the_rest),
        cmocka_unit_test(time_that_was_overwritten_has_no_stack),
        cmocka_unit_test(the_excerpts_of_a_log_have_a_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
