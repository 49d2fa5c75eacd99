/* Whom always-on profiling chooses, and whose each stack is. */
#include "base/macros.h"
#include "support/unit.h"
#include "task/recording/choice.h"
#include "task/recording/split.h"

static void only_the_busy_are_chosen_and_the_map_needs_less(void **state)
{
    struct roster_process before[] = {
        {.pid = 1, .cpu_ns = 9 * SECOND_NS}, {.pid = 2}, {.pid = 3}, {.pid = 4}, {.pid = 5, .cpu_ns = 9 * SECOND_NS}};
    struct roster_process now[] = {
        {.pid = 1, .cpu_ns = 9 * SECOND_NS},             /* on the map, and idle */
        {.pid = 2, .cpu_ns = 100 * MILLISECOND_NS},      /* on the map */
        {.pid = 3, .cpu_ns = 100 * MILLISECOND_NS},      /* the same, but off it */
        {.pid = 4, .cpu_ns = 30 * SECOND_NS},            /* talkmap */
        {.pid = 5, .birth = 7, .cpu_ns = 1 * SECOND_NS}, /* another with the same pid */
        {.pid = 6, .cpu_ns = 2 * SECOND_NS},             /* new */
    };
    const struct choice choice = always_on_choose(&(struct cpu_readings){
        .before = {before, 5}, .now = {now, 6}, .on_map = {now, 2}, .elapsed_ns = 60 * SECOND_NS, .own_pid = 4});

    assert_int_equal(choice.count, 3);
    assert_int_equal(choice.chosen[0].process->pid, 6);
    assert_int_equal(choice.chosen[1].process->pid, 5);
    assert_int_equal(choice.chosen[2].process->pid, 2);
    assert_int_equal(choice.left_out, 0);
}

static void past_the_cap_the_least_busy_are_counted(void **state)
{
    struct roster_process now[101];

    for (uint32_t index = 0; index < 101; index++)
        now[index] = (struct roster_process){.pid = index + 1, .cpu_ns = (index * 37 % 101 + 1) * SECOND_NS};
    const struct choice choice =
        always_on_choose(&(struct cpu_readings){.now = {now, 101}, .elapsed_ns = 60 * SECOND_NS});
    assert_int_equal(choice.count, ALWAYS_ON_MAX_PROCESSES);
    assert_int_equal(choice.left_out, 101 - ALWAYS_ON_MAX_PROCESSES);
    for (size_t index = 0; index < choice.count; index++)
        assert_int_equal(choice.chosen[index].used_ns, (101 - index) * SECOND_NS);
}

static void add_stack(struct profile *profile, uint32_t pid, const char *process, uint64_t count)
{
    const struct profile_frame frame = {.name = SLICE("main")};

    profile_add(profile, &(struct profile_stack){pid, slice_of(process), &frame, 1, {count, count}});
}

static void assert_share(const struct profile *recording, struct program program, uint64_t count, uint64_t lost)
{
    static const struct recorded_process processes[] = {
        {1, {"web", "aa", "web"}, {"web", "aa", "web"}}, {2, {"web", "aa", "web"}, {"", "", ""}},
        {3, {"web", "bb", "web"}, {"web", "bb", "web"}}, {4, {"start.sh", "cc", "start.sh"}, {"db", "dd", "db"}},
        {5, {"web", "bb", "web"}, {"web", "ee", "web"}},
    };
    struct profile *profile = always_on_split(recording, processes, ARRAY_LENGTH(processes), &program);

    assert_int_equal(profile_total_count(profile), count);
    assert_int_equal(profile_facts(profile)->lost, lost);
    assert_int_equal(profile_facts(profile)->end_ns, 5);
    profile_destroy(profile);
}

static void a_stack_goes_to_the_program_that_ran_it_or_is_lost(void **state)
{
    struct profile *recording = profile_create(PROFILE_ON_CPU);

    profile_facts(recording)->end_ns = 5;
    add_stack(recording, 1, "web", 1);
    add_stack(recording, 2, "web", 2);
    add_stack(recording, 2, "gzip", 4);
    add_stack(recording, 3, "web", 8);
    add_stack(recording, 4, "start.sh", 16);
    add_stack(recording, 4, "db", 32);
    add_stack(recording, 5, "web", 64);
    add_stack(recording, 6, "web", 129);
    assert_share(recording, (struct program){"web", "aa", "web"}, 3, 4);
    assert_share(recording, (struct program){"web", "bb", "web"}, 8, 64);
    assert_share(recording, (struct program){"web", "ee", "web"}, 0, 0);
    assert_share(recording, (struct program){"start.sh", "cc", "start.sh"}, 16, 0);
    profile_facts(recording)->lost = 80;
    assert_share(recording, (struct program){"db", "dd", "db"}, 32, 10);
    profile_destroy(recording);
}

static void a_note_about_one_program_stays_with_it(void **state)
{
    static const struct recorded_process processes[] = {{7, {"java", "aa", "shop"}, {"java", "aa", "shop"}},
                                                        {8, {"java", "aa", "mail"}, {"java", "aa", "mail"}}};
    struct profile *recording = profile_create(PROFILE_ON_CPU);

    profile_note(recording, SLICE("The kernel paused."));
    profile_note(recording, SLICE("Its version is unknown: pid 7 has native frames."));
    for (size_t index = 0; index < 2; index++) {
        struct profile *profile = always_on_split(recording, processes, 2, &processes[index].before);
        assert_string_equal(profile_facts(profile)->notes,
                            index ? "The kernel paused.\n" : profile_facts(recording)->notes);
        profile_destroy(profile);
    }
    profile_destroy(recording);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_busy_are_chosen_and_the_map_needs_less),
        cmocka_unit_test(past_the_cap_the_least_busy_are_counted),
        cmocka_unit_test(a_stack_goes_to_the_program_that_ran_it_or_is_lost),
        cmocka_unit_test(a_note_about_one_program_stays_with_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
