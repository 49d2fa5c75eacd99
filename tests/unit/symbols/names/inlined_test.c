#include <stdlib.h>

#include "base/macros.h"
#include "support/tracee.h"
#include "support/unit.h"

#define INLINED "main;shop::Cart::total;taxes;"

static void assert_stacks(size_t cache_bytes, const char *command, const char *first, const char *second)
{
    struct symbol_cache *cache = symbol_cache_create(cache_bytes);
    struct tracee *tracee = tracee_start(cache, command, false);

    assert_contains(tracee_stack(tracee), first);
    if (second) {
        tracee_continue(tracee);
        assert_contains(tracee_stack(tracee), second);
    }
    tracee_close(tracee);
    symbol_cache_destroy(cache);
}

static void dwarf_names_inlined_functions_at_the_leaf_and_below_it(void **state)
{
    static const char *const compilers[] = {"g++ -gdwarf-5", "g++ -gdwarf-4 -gz", "clang++ -gdwarf-5", "g++ -g -flto"};

    need_command("g++");
    for (size_t index = 0; index < ARRAY_LENGTH(compilers); index++) {
        shell("%s -O2 $PROGRAMS/inlined.cc -o cart", compilers[index]);
        assert_stacks(SYMBOL_CACHE_DEFAULT_BYTES, "./cart", INLINED, INLINED "called;");
    }
    shell("objcopy --only-keep-debug cart cart.debug && objcopy --strip-all --add-gnu-debuglink=cart.debug cart");
    assert_stacks(SYMBOL_CACHE_DEFAULT_BYTES, "./cart", INLINED, INLINED "called;");
}

static void without_room_for_its_dwarf_a_file_keeps_its_other_names(void **state)
{
    need_command("g++");
    shell("g++ -g -O2 $PROGRAMS/inlined.cc -o large && objcopy --dump-section .debug_str=strings large &&"
          "truncate -s 12M strings && objcopy --update-section .debug_str=strings large");
    assert_stacks(SYMBOL_CACHE_DEFAULT_BYTES, "./large", INLINED, NULL);
    assert_stacks(20 * MIB, "./large", "main;", "main;called;");
}

static void stripped_go_names_them_from_its_own_table(void **state)
{
    need_command("go");
    shell("GOCACHE=${GOCACHE:-$FOLDER/cache} CGO_ENABLED=0 go build -ldflags='-s -w' -o gopher $PROGRAMS/inlined.go");
    assert_stacks(SYMBOL_CACHE_DEFAULT_BYTES, "./gopher", "main.main;main.Cart.Total;main.taxes;main.called;", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dwarf_names_inlined_functions_at_the_leaf_and_below_it),
        cmocka_unit_test(without_room_for_its_dwarf_a_file_keeps_its_other_names),
        cmocka_unit_test(stripped_go_names_them_from_its_own_table),
    };
    return cmocka_run_group_tests(tests, tracee_enter_folder, tracee_leave_folder);
}
