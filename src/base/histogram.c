#include "base/histogram.h"

#include <math.h>
#include <stdlib.h>

#include "base/macros.h"

#define PAGE_BITS 5U
#define FINEST_BITS 3U /* the narrowest bucket is 8 ns wide */
#define LAST_BUCKET (HISTOGRAM_PAGES * HISTOGRAM_PAGE_BUCKETS - 1U)

bool histogram_slab_init(struct histogram_slab *slab, size_t capacity)
{
    *slab = (struct histogram_slab){.pages = malloc(capacity * sizeof *slab->pages), .capacity = capacity};
    return slab->pages != NULL;
}

void histogram_slab_destroy(struct histogram_slab *slab)
{
    free(slab->pages);
    *slab = (struct histogram_slab){0};
}

void histogram_slab_clear(struct histogram_slab *slab)
{
    slab->used = slab->spare = 0;
}

static unsigned bucket_of(uint64_t duration_ns)
{
    uint64_t steps = duration_ns >> FINEST_BITS;
    unsigned shift = 63U - PAGE_BITS - (unsigned)__builtin_clzll(steps | HISTOGRAM_PAGE_BUCKETS);

    return MIN((shift << PAGE_BITS) + (unsigned)(steps >> shift), LAST_BUCKET);
}

uint64_t histogram_bucket_ns(unsigned bucket)
{
    unsigned shift = MAX(bucket >> PAGE_BITS, 1U) - 1;
    uint64_t steps = bucket - (shift << PAGE_BITS);

    return (2 * steps + 1) << (shift + FINEST_BITS - 1);
}

static bool add_to_bucket(struct histogram *histogram, struct histogram_slab *slab, unsigned bucket, uint64_t count)
{
    uint16_t *place = &histogram->pages[bucket >> PAGE_BITS];

    if (!*place) {
        if (slab->spare) {
            *place = slab->spare;
            slab->spare = (uint16_t)slab->pages[*place - 1].counts[0];
        } else if (slab->used < slab->capacity) {
            *place = (uint16_t)++slab->used;
        } else {
            return false;
        }
        memset(&slab->pages[*place - 1], 0, sizeof *slab->pages);
    }
    slab->pages[*place - 1].counts[bucket % HISTOGRAM_PAGE_BUCKETS] += count;
    return true;
}

static void widen(struct histogram *histogram, uint64_t min_ns, uint64_t max_ns)
{
    histogram->min_ns = histogram->count ? MIN(histogram->min_ns, min_ns) : min_ns;
    histogram->max_ns = MAX(histogram->max_ns, max_ns);
}

bool histogram_add(struct histogram *histogram, struct histogram_slab *slab, uint64_t duration_ns)
{
    widen(histogram, duration_ns, duration_ns);
    histogram->count++;
    histogram->sum_ns += (double)duration_ns;
    return add_to_bucket(histogram, slab, bucket_of(duration_ns), 1);
}

bool histogram_merge(struct histogram *histogram, struct histogram_slab *slab, const struct latency *latency)
{
    bool whole = true;

    if (!latency->count)
        return true;
    widen(histogram, latency->min_ns, latency->max_ns);
    histogram->count += latency->count;
    histogram->sum_ns += latency->sum_ns;
    for (size_t index = 0; index < latency->bin_count; index++) {
        unsigned bucket = latency->bins[index].bucket;
        whole &= add_to_bucket(histogram, slab, MIN(bucket, LAST_BUCKET), latency->bins[index].count);
    }
    return whole;
}

void histogram_absorb(struct histogram *histogram, struct histogram_slab *slab, const struct histogram *absorbed)
{
    if (absorbed->count)
        widen(histogram, absorbed->min_ns, absorbed->max_ns);
    histogram->count += absorbed->count;
    histogram->sum_ns += absorbed->sum_ns;
    for (unsigned page = 0; page < HISTOGRAM_PAGES; page++) {
        uint16_t taken = absorbed->pages[page];
        if (!histogram->pages[page]) {
            histogram->pages[page] = taken;
        } else if (taken) {
            for (unsigned step = 0; step < HISTOGRAM_PAGE_BUCKETS; step++)
                slab->pages[histogram->pages[page] - 1].counts[step] += slab->pages[taken - 1].counts[step];
            slab->pages[taken - 1].counts[0] = slab->spare;
            slab->spare = taken;
        }
    }
}

/* With no `bins` it only counts them. */
static size_t list_bins(const struct histogram *histogram, const struct histogram_slab *slab, struct latency_bin *bins)
{
    size_t listed = 0;

    for (unsigned page = 0; histogram->count && page < HISTOGRAM_PAGES; page++) {
        for (unsigned step = 0; histogram->pages[page] && step < HISTOGRAM_PAGE_BUCKETS; step++) {
            uint64_t count = slab->pages[histogram->pages[page] - 1].counts[step];
            if (count && bins)
                bins[listed] = (struct latency_bin){(uint16_t)(page << PAGE_BITS | step), count & (UINT64_MAX >> 16)};
            listed += count != 0;
        }
    }
    return listed;
}

size_t histogram_bin_count(const struct histogram *histogram, const struct histogram_slab *slab)
{
    return list_bins(histogram, slab, NULL);
}

struct latency histogram_export(const struct histogram *histogram, const struct histogram_slab *slab,
                                struct latency_bin *bins)
{
    return (struct latency){.count = histogram->count,
                            .min_ns = histogram->min_ns,
                            .max_ns = histogram->max_ns,
                            .sum_ns = histogram->sum_ns,
                            .bins = bins,
                            .bin_count = list_bins(histogram, slab, bins)};
}

static void add_to_last_bins(struct latency *latency, struct latency_bin *bins, uint64_t duration_ns, uint64_t count)
{
    unsigned bucket = bucket_of(duration_ns);

    if (!count)
        return;
    if (!latency->bin_count || bins[latency->bin_count - 1].bucket < bucket)
        bins[latency->bin_count++] = (struct latency_bin){.bucket = (uint16_t)bucket};
    struct latency_bin *last = &bins[latency->bin_count - 1];
    last->count = (last->count + count) & (UINT64_MAX >> 16);
}

void latency_estimate_bins(struct latency *latency, struct latency_bin bins[LATENCY_ESTIMATED_BINS])
{
    uint64_t lower_ns = latency->min_ns;
    uint64_t placed = 1;

    latency->bins = bins;
    latency->bin_count = 0;
    add_to_last_bins(latency, bins, lower_ns, 1);
    for (size_t index = 0; index <= LATENCY_PERCENT_COUNT; index++) {
        bool is_max = index == LATENCY_PERCENT_COUNT;
        uint64_t upper_ns = is_max ? latency->max_ns : latency->saved_ns[index];
        uint64_t rank = is_max ? latency->count : (latency->count * LATENCY_PERCENTS[index] + 99) / 100;
        double ratio = (double)upper_ns / (double)MAX(lower_ns, 1);
        /* One call took just this long. The others since the last percentile are spread evenly on a log scale. */
        uint64_t between = rank > placed ? rank - placed - 1 : 0;
        for (unsigned part = 0; part < LATENCY_ESTIMATED_PARTS; part++) {
            double duration_ns = (double)lower_ns * pow(ratio, (part + 0.5) / LATENCY_ESTIMATED_PARTS);
            add_to_last_bins(latency, bins, (uint64_t)duration_ns, (between + part) / LATENCY_ESTIMATED_PARTS);
        }
        add_to_last_bins(latency, bins, upper_ns, rank > placed);
        placed = MAX(placed, rank);
        lower_ns = upper_ns;
    }
}

static uint64_t clamp(const struct latency *latency, uint64_t duration_ns)
{
    return MIN(MAX(duration_ns, latency->min_ns), latency->max_ns);
}

uint64_t latency_percentile_ns(const struct latency *latency, unsigned percent)
{
    uint64_t binned = 0;

    for (size_t index = 0; latency->saved_ns && index < LATENCY_PERCENT_COUNT; index++) {
        if (LATENCY_PERCENTS[index] == percent)
            return latency->saved_ns[index];
    }
    for (size_t index = 0; index < latency->bin_count; index++)
        binned += latency->bins[index].count;
    if (!binned)
        return clamp(latency, (uint64_t)MIN(latency_mean_ns(latency), 0x1p63));

    uint64_t rank = (binned * percent + 99) / 100;
    if (binned == latency->count && (rank <= 1 || rank >= binned))
        return rank <= 1 ? latency->min_ns : latency->max_ns;
    size_t index = 0;
    for (uint64_t passed = latency->bins[0].count; passed < rank && index + 1 < latency->bin_count;)
        passed += latency->bins[++index].count;
    return clamp(latency, histogram_bucket_ns(latency->bins[index].bucket));
}

double latency_mean_ns(const struct latency *latency)
{
    double mean_ns = latency->count ? latency->sum_ns / (double)latency->count : 0;
    return MIN(MAX(mean_ns, (double)latency->min_ns), (double)latency->max_ns);
}
