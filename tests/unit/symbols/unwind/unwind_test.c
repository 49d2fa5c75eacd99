#include <stdlib.h>

#include "base/macros.h"
#include "support/tracee.h"
#include "support/unit.h"

#define BUILD "gcc -fno-optimize-sibling-calls -fno-ipa-cp -fno-ipa-sra $PROGRAMS/traps.c "

static int set_up(void **state)
{
    *state = symbol_cache_create(SYMBOL_CACHE_DEFAULT_BYTES);
    return tracee_enter_folder(state);
}

static int tear_down(void **state)
{
    symbol_cache_destroy(*state);
    return tracee_leave_folder(state);
}

static void keep_only_sp_and_pc(struct tracee *tracee)
{
    tracee->sample.known = 1U << REGISTER_SP;
    tracee->sample.registers[REGISTER_FP] = 0;
    tracee->sample.chain_length = 0;
}

static void assert_whole(struct tracee *tracee, const char *part)
{
    assert_contains(tracee_stack(tracee), part);
    if (!tracee->whole)
        fail_msg("cut: %s", tracee->text);
}

static void every_instruction_of_c_has_a_whole_stack(void **state)
{
    static const char *const styles[] = {"-O2 -fomit-frame-pointer -Wl,-z,lazy", "-O0 -no-pie",
                                         "-O2 -g -gz -fno-asynchronous-unwind-tables"};

    for (size_t index = 0; index < ARRAY_LENGTH(styles); index++) {
        size_t in_callback = 0;
        size_t in_vdso = 0;
        shell(BUILD "%s -o tour%zu && ln -sf tour%zu tour", styles[index], index, index);
        struct tracee *tracee = tracee_start(*state, "./tour tour", false);
        do {
            assert_whole(tracee, ";main;outer;tour;");
            assert_memory_equal(tracee->text, "_start;", strlen("_start;"));
            in_callback += strstr(tracee->text, ";compare;") != NULL;
            in_vdso += strstr(tracee->text, "clock_gettime;[vdso];") || strstr(tracee->text, "gettime;clock_gettime;");
        } while (tracee_step(tracee));
        assert_true(in_callback && in_vdso);
        tracee_close(tracee);
    }
}

static void code_with_only_frame_pointers_keeps_its_callers(void **state)
{
    shell(BUILD "-O0 -fno-asynchronous-unwind-tables -Wl,-z,now -o pointers");
    struct tracee *tracee = tracee_start(*state, "./pointers tour", false);
    size_t in_callback = 0;

    while (tracee_step(tracee) && !strstr(tracee_stack(tracee), "aligned")) {
        assert_whole(tracee, ";main;outer;tour;");
        in_callback += strstr(tracee->text, ";compare;") != NULL;
    }
    assert_true(in_callback);
    tracee_close(tracee);
}

static void a_signal_handler_leads_to_what_it_interrupted(void **state)
{
    shell(BUILD "-O2 -static -o static");
    struct tracee *tracee = tracee_start(*state, "./static signal", false);

    assert_whole(tracee, ";main;outer;raise;");
    assert_contains(tracee->text, ";__restore_rt;handler;");
    tracee_close(tracee);
}

static void a_sleeping_thread_needs_only_sp_and_pc(void **state)
{
    static const char *const styles[] = {"-O2", "-O0", "-O2 -fno-omit-frame-pointer"};

    for (size_t index = 0; index < ARRAY_LENGTH(styles); index++) {
        shell(BUILD "%s -o sleeper%zu && ln -sf sleeper%zu sleeper", styles[index], index, index);
        struct tracee *tracee = tracee_start(*state, "./sleeper sleeper", false);
        keep_only_sp_and_pc(tracee);
        assert_whole(tracee, ";main;outer;sleeper;kill;");
        tracee_close(tracee);
    }
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void the_kernels_chain_goes_on_where_the_copy_ends(void **state)
{
    shell(BUILD "-O0 -o chained");
    struct tracee *tracee = tracee_start(*state, "./chained deep", false);

    for (size_t length = 2000; length < 4000; length -= 100) {
        tracee->sample.stack.length = length;
        assert_contains(tracee_stack(tracee), "main;outer;deep;");
        assert_int_equal(count_of(tracee->text, "deep;"), 51);
    }
    tracee_close(tracee);
}

static void a_stack_is_cut_by_a_short_copy_or_little_room(void **state)
{
    uint64_t places[5];
    bool whole;

    shell(BUILD "-O2 -o deep");
    struct tracee *tracee = tracee_start(*state, "./deep deep", false);
    assert_whole(tracee, "main;outer;deep;");
    assert_int_equal(address_space_unwind(tracee->space, &tracee->sample, places, 5, &whole), 5);
    assert_false(whole);
    tracee->sample.stack.length = 2000;
    assert_contains(tracee_stack(tracee), "deep;deep;");
    assert_int_equal(count_of(tracee->text, "deep;"), count_of(tracee->text, ";"));
    assert_false(tracee->whole);
    tracee_close(tracee);
}

static void a_stack_of_noise_ends(void **state)
{
    uint64_t seed = 1;

    shell(BUILD "-O0 -o noise");
    struct tracee *tracee = tracee_start(*state, "./noise signal", false);
    uint64_t *words = (uint64_t *)(void *)tracee->stack;
    uint32_t count = (uint32_t)MIN(tracee->sample.stack.length / sizeof *words, 400);
    for (int round = 0; round < 3000; round++) {
        words[random_below(&seed, count)] = words[random_below(&seed, count)] + random_below(&seed, 3) * 8;
        assert_contains(tracee_stack(tracee), "handler;");
    }
    tracee_close(tracee);
}

static void rules_that_would_take_gigabytes_are_left_out(void **state)
{
    static const char *const rules[] = {".cfi_undefined 100000000", ".rept 99999\n.cfi_remember_state\n.endr"};

    for (size_t index = 0; index < ARRAY_LENGTH(rules); index++) {
        shell("echo '.globl main\nmain: .cfi_startproc\n%s\nint3\nnop\n.cfi_endproc\n.size main, 2' |"
              "gcc -x assembler -z noexecstack -o greedy%zu - && ln -sf greedy%zu greedy",
              rules[index], index, index);
        struct tracee *tracee = tracee_start(*state, "./greedy", false);
        assert_string_equal(tracee_stack(tracee), "main;");
        tracee_close(tracee);
    }
}

static void a_stack_pointer_kept_under_sp_is_found_above(void **state)
{
    /* The escape says that the CFA is 8 more than the word under sp. */
    shell(
        "echo '.globl main; main: .cfi_startproc; mov %%rsp, %%rax; push %%rax; push $7; push $7; mov %%rax, -8(%%rsp);"
        ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8; int3; nop; .cfi_endproc; .size main, . - main' |"
        "gcc -x assembler -z noexecstack -o hasher -");
    struct tracee *tracee = tracee_start(*state, "./hasher", false);

    assert_whole(tracee, ";main;");
    tracee_close(tracee);
}

static void every_instruction_of_stripped_go_has_a_whole_stack(void **state)
{
    size_t in_leaf = 0;
    size_t switched = 0;

    need_command("go");
    shell("GOCACHE=${GOCACHE:-$FOLDER/cache} CGO_ENABLED=0 go build -ldflags='-s -w' -o gopher $PROGRAMS/traps.go");
    struct tracee *tracee = tracee_start(*state, "./gopher", false);
    while (tracee_step(tracee)) {
        assert_whole(tracee, "runtime.goexit;runtime.main;main.main;main.tour;");
        in_leaf += strstr(tracee->text, "main.tour;main.leaf;") != NULL;
        if (strstr(tracee->text, "systemstack") || strstr(tracee->text, "nanotime1")) {
            switched++;
            continue;
        }
        keep_only_sp_and_pc(tracee);
        assert_whole(tracee, "runtime.goexit;runtime.main;main.main;main.tour;");
    }
    assert_true(in_leaf && switched);
    tracee_close(tracee);
}

static void javascript_is_named_between_native_frames(void **state)
{
    need_command("node");
    struct tracee *tracee =
        tracee_start(*state, "node --perf-basic-prof --interpreted-frames-native-stack $PROGRAMS/traps.js", false);
    tracee_stack(tracee);
    shell("rm /tmp/perf-%d.map", tracee->pid);

    assert_whole(tracee, ";node::Start;");
    const char *outer = strstr(tracee->text, "outer /");
    assert_non_null(outer);
    assert_contains(outer, "inner /");
    assert_contains(outer, "kill;");
    assert_in_range(symbol_cache_counters(*state).bytes, 1, 32 * MIB);
    tracee_close(tracee);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_c_has_a_whole_stack),
        cmocka_unit_test(code_with_only_frame_pointers_keeps_its_callers),
        cmocka_unit_test(a_signal_handler_leads_to_what_it_interrupted),
        cmocka_unit_test(a_sleeping_thread_needs_only_sp_and_pc),
        cmocka_unit_test(the_kernels_chain_goes_on_where_the_copy_ends),
        cmocka_unit_test(a_stack_is_cut_by_a_short_copy_or_little_room),
        cmocka_unit_test(a_stack_of_noise_ends),
        cmocka_unit_test(rules_that_would_take_gigabytes_are_left_out),
        cmocka_unit_test(a_stack_pointer_kept_under_sp_is_found_above),
        cmocka_unit_test(every_instruction_of_stripped_go_has_a_whole_stack),
        cmocka_unit_test(javascript_is_named_between_native_frames),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
