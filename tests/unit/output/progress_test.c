#include "support/unit.h"

#include "output/progress.h"
#include "talkmap/time.h"

#define ERASE "\r\033[K"

static void a_short_read_draws_nothing(void **state)
{
    struct progress progress = {.stream = tmpfile()};

    progress_update(&progress, 0.9, 499 * MILLISECOND_NS);
    progress_clear(&progress);
    assert_int_equal(ftell(progress.stream), 0);
    fclose(progress.stream);
}

static void a_long_read_is_drawn_sparingly_and_erased_once(void **state)
{
    char screen[256] = "";
    struct progress progress = {.stream = fmemopen(screen, sizeof screen, "w")};

    progress_update(&progress, 0.25, 1000 * MILLISECOND_NS);
    progress_update(&progress, 0.5, 1100 * MILLISECOND_NS);
    progress_update(&progress, -1, 2000 * MILLISECOND_NS);
    progress_clear(&progress);
    progress_clear(&progress);
    fclose(progress.stream);
    assert_string_equal(screen, ERASE "reading: 25% after 1s\r" ERASE "reading: 2s\r" ERASE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_read_draws_nothing),
        cmocka_unit_test(a_long_read_is_drawn_sparingly_and_erased_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
