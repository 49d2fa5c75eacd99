#include "base/histogram.h"

#include <math.h>
#include <stdlib.h>

#include "base/macros.h"
#include "support/unit.h"
#include "talkmap/time.h"

#define ALL_BUCKETS (HISTOGRAM_PAGES * HISTOGRAM_PAGE_BUCKETS)

static int compare_durations(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) - (*(const uint64_t *)left < *(const uint64_t *)right);
}

static void percentiles_are_close_from_a_microsecond_to_a_day(void **state)
{
    static uint64_t durations[5000];
    struct latency_bin bins[ALL_BUCKETS];
    struct histogram_slab slab;
    uint64_t seed = 1;

    assert_true(histogram_slab_init(&slab, HISTOGRAM_PAGES));
    for (size_t count = 1; count <= ARRAY_LENGTH(durations); count += count / 2 + 1) {
        struct histogram histogram = {0};
        histogram_slab_clear(&slab);
        for (size_t index = 0; index < count; index++) {
            durations[index] = (uint64_t)(1000 * pow(10, random_below(&seed, 1100000) / 1e5));
            assert_true(histogram_add(&histogram, &slab, durations[index]));
        }
        qsort(durations, count, sizeof *durations, compare_durations);
        struct latency latency = histogram_export(&histogram, &slab, bins);
        for (unsigned percent = 1; percent <= 100; percent++) {
            uint64_t exact = durations[(count * percent + 99) / 100 - 1];
            uint64_t found = latency_percentile_ns(&latency, percent);
            assert_in_range(found, exact - exact / 62, exact + exact / 62);
            assert_in_range(found, durations[0], durations[count - 1]);
        }
    }
    histogram_slab_destroy(&slab);
}

static void merged_parts_equal_the_whole(void **state)
{
    struct histogram parts[2] = {0};
    struct histogram whole = {0};
    struct histogram merged = {0};
    struct latency_bin bins[2][ALL_BUCKETS];
    struct histogram_slab slab;

    assert_true(histogram_slab_init(&slab, 4 * HISTOGRAM_PAGES));
    for (uint64_t step = 1; step < 3000; step++) {
        histogram_add(&parts[step % 3 == 0], &slab, step * step * 77);
        histogram_add(&whole, &slab, step * step * 77);
    }
    for (size_t index = 0; index < 2; index++) {
        struct latency part = histogram_export(&parts[index], &slab, bins[0]);
        assert_true(histogram_merge(&merged, &slab, &part));
    }
    assert_true(histogram_merge(&merged, &slab, &(struct latency){0}));
    assert_memory_equal(&merged, &whole, offsetof(struct histogram, pages));
    size_t bin_count = histogram_export(&whole, &slab, bins[0]).bin_count;
    assert_int_equal(histogram_export(&merged, &slab, bins[1]).bin_count, bin_count);
    assert_memory_equal(bins[0], bins[1], bin_count * sizeof bins[0][0]);
    histogram_slab_destroy(&slab);
}

static void extremes_and_a_full_slab_keep_exact_totals(void **state)
{
    struct histogram histogram = {0};
    struct latency_bin bins[2];
    struct histogram_slab slab;

    assert_true(histogram_slab_init(&slab, 2));
    assert_true(histogram_add(&histogram, &slab, 0));
    assert_true(histogram_add(&histogram, &slab, UINT64_MAX));
    assert_false(histogram_add(&histogram, &slab, SECOND_NS));
    struct latency latency = histogram_export(&histogram, &slab, bins);
    assert_int_equal(latency.count, 3);
    assert_int_equal(latency.min_ns, 0);
    assert_int_equal(latency.max_ns, UINT64_MAX);
    assert_int_equal(bins[1].bucket, ALL_BUCKETS - 1);

    histogram = (struct histogram){0};
    assert_false(histogram_add(&histogram, &slab, SECOND_NS));
    latency = histogram_export(&histogram, &slab, bins);
    assert_int_equal(latency_percentile_ns(&latency, 99), SECOND_NS);
    histogram_slab_destroy(&slab);
}

static void estimated_bins_hold_every_call_and_give_the_saved_percentiles(void **state)
{
    static const uint64_t saved_ns[LATENCY_PERCENT_COUNT] = {2000000, 3000000, 3000000, 80000000, 900000000};
    struct latency_bin bins[LATENCY_ESTIMATED_BINS];

    for (uint64_t count = 1; count < UINT64_C(1) << 47; count = 3 * count + 1) {
        struct latency latency = {.count = count, .min_ns = 1000, .max_ns = SECOND_NS, .saved_ns = saved_ns};
        uint64_t binned = 0;
        latency_estimate_bins(&latency, bins);
        for (size_t index = 0; index < latency.bin_count; index++) {
            assert_true(bins[index].count && (!index || bins[index - 1].bucket < bins[index].bucket));
            binned += bins[index].count;
        }
        assert_int_equal(binned, count);
        assert_int_equal(latency_percentile_ns(&latency, 99), saved_ns[4]);
        latency.saved_ns = NULL;
        for (size_t index = 0; count > 100 && index < LATENCY_PERCENT_COUNT; index++)
            assert_in_range(latency_percentile_ns(&latency, LATENCY_PERCENTS[index]), saved_ns[index] / 100 * 98,
                            saved_ns[index] / 100 * 102);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_close_from_a_microsecond_to_a_day),
        cmocka_unit_test(merged_parts_equal_the_whole),
        cmocka_unit_test(extremes_and_a_full_slab_keep_exact_totals),
        cmocka_unit_test(estimated_bins_hold_every_call_and_give_the_saved_percentiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
