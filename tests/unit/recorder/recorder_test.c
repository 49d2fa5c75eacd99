#include "base/macros.h"
#include "recorder/blocks.h"
#include "support/unit.h"
#include "talkmap/time.h"

#define MS MILLISECOND_NS

struct scene {
    struct thread_blocks thread;
    struct block_window window;
    struct stack_weight one, other, unsampled;
};

static void block(struct scene *scene, struct stack_weight *stack, bool typical, uint64_t from_ns, uint64_t to_ns)
{
    if (stack)
        blocks_sample(&scene->thread, stack, typical);
    blocks_leave(&scene->thread, true, from_ns);
    blocks_resume(&scene->thread, &scene->window, &scene->unsampled, to_ns);
}

static void assert_weight(struct stack_weight weight, uint64_t count, uint64_t duration_ns)
{
    assert_int_equal(weight.count, count);
    assert_int_equal(weight.amount, duration_ns);
}

static void blocks_are_clipped_to_the_window(void **state)
{
    struct scene scene = {.window.start_ns = 100 * MS};

    block(&scene, &scene.other, false, 10 * MS, 20 * MS);
    block(&scene, &scene.one, false, 90 * MS, 130 * MS);
    block(&scene, &scene.one, false, 140 * MS, 145 * MS);
    assert_weight(scene.one, 2, 35 * MS);
    assert_weight(scene.other, 0, 0);
}

static void a_preempted_thread_is_not_blocked(void **state)
{
    struct scene scene = {0};

    blocks_sample(&scene.thread, &scene.one, false);
    blocks_leave(&scene.thread, false, 10 * MS);
    assert_false(blocks_need_inspection(&scene.thread, 50 * MS));
    blocks_resume(&scene.thread, &scene.window, &scene.unsampled, 50 * MS);
    block(&scene, NULL, false, 60 * MS, 61 * MS);
    assert_weight(scene.one, 0, 0);
    assert_weight(scene.unsampled, 1, MS);
}

static void an_inspection_belongs_to_the_block_that_it_fell_in(void **state)
{
    struct scene scene = {0};

    blocks_see(&scene.thread, &scene.one, 50 * MS);
    block(&scene, &scene.other, false, 10 * MS, 20 * MS);
    block(&scene, NULL, false, 30 * MS, 80 * MS);
    blocks_see(&scene.thread, &scene.one, 85 * MS);
    block(&scene, &scene.other, false, 90 * MS, 95 * MS);
    assert_weight(scene.one, 1, 50 * MS);
    assert_weight(scene.other, 2, 15 * MS);
}

static void a_block_without_a_stack_takes_only_a_typical_one_of_like_length(void **state)
{
    struct scene scene = {0};

    block(&scene, &scene.one, true, 0, 5000);
    block(&scene, &scene.other, false, 10000, 15000);
    block(&scene, NULL, false, 20000, 27000);
    block(&scene, NULL, false, MS, 101 * MS);
    assert_weight(scene.one, 2, 12000);
    assert_weight(scene.other, 1, 5000);
    assert_weight(scene.unsampled, 1, 100 * MS);
    assert_int_equal(scene.window.estimated, 1);
    assert_int_equal(scene.window.unsampled, 1);
}

static void a_block_whose_end_was_lost_takes_in_no_running_time(void **state)
{
    struct scene scene = {0};

    blocks_sample(&scene.thread, &scene.one, false);
    blocks_leave(&scene.thread, true, 10 * MS);
    block(&scene, &scene.other, false, 500 * MS, 501 * MS);
    assert_weight(scene.one, 0, 0);
    assert_weight(scene.other, 1, MS);
}

static void the_time_between_blocks_goes_to_the_next_timer_sample(void **state)
{
    struct scene scene = {.window.start_ns = 100 * MS};

    block(&scene, &scene.one, false, 10 * MS, 20 * MS);
    block(&scene, &scene.one, false, 103 * MS, 130 * MS);
    blocks_leave(&scene.thread, false, 131 * MS);
    blocks_resume(&scene.thread, &scene.window, &scene.unsampled, 140 * MS);
    assert_int_equal(blocks_take_running(&scene.thread, &scene.window, 145 * MS), 18 * MS);
    assert_int_equal(blocks_take_running(&scene.thread, &scene.window, 155 * MS), 10 * MS);
    assert_weight(scene.one, 1, 27 * MS);
}

static void stacks_past_the_cap_keep_their_weight_and_count_as_cut(void **state)
{
    struct stack_owner program = {.pid = 1, .name = "busy"};
    struct profile *profile = profile_create(PROFILE_OFF_CPU);
    uint64_t addresses[32] = {0};
    const struct raw_stack stack = {.kernel = addresses, .kernel_depth = ARRAY_LENGTH(addresses)};
    struct stack_table table;

    assert_true(stack_table_init(&table));
    struct stack_weight *first = stack_table_find(&table, &program, &stack);
    while (!program.overflow.count) {
        addresses[0]++;
        stack_table_find(&table, &program, &stack)->count++;
    }
    assert_in_range(table.bytes, 16 * MIB, 16 * MIB + KIB);
    addresses[0] = 0;
    assert_ptr_equal(stack_table_find(&table, &program, &stack), first);
    stack_table_flush_owner(&program, profile);
    assert_int_equal(profile_stack_count(profile), 1);
    assert_int_equal(profile_facts(profile)->cut, 1);
    stack_table_destroy(&table);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_clipped_to_the_window),
        cmocka_unit_test(a_preempted_thread_is_not_blocked),
        cmocka_unit_test(an_inspection_belongs_to_the_block_that_it_fell_in),
        cmocka_unit_test(a_block_without_a_stack_takes_only_a_typical_one_of_like_length),
        cmocka_unit_test(a_block_whose_end_was_lost_takes_in_no_running_time),
        cmocka_unit_test(the_time_between_blocks_goes_to_the_next_timer_sample),
        cmocka_unit_test(stacks_past_the_cap_keep_their_weight_and_count_as_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
