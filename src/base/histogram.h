#ifndef TALKMAP_BASE_HISTOGRAM_H
#define TALKMAP_BASE_HISTOGRAM_H

#include "talkmap/snapshot.h"

/* Durations in 32 buckets for each power of two, so a bucket's middle is within 1.6% of all that it holds, from 256 ns
 * to 39 hours. Longer ones share the last bucket. Bucket numbers may be stored: they never change. */
#define HISTOGRAM_PAGE_BUCKETS 32
#define HISTOGRAM_PAGES 40

/* The buckets of one power of two. */
struct histogram_page {
    uint64_t counts[HISTOGRAM_PAGE_BUCKETS];
};

/* Pages for many histograms, from one allocation that takes up memory only as far as it is used. */
struct histogram_slab {
    struct histogram_page *pages;
    size_t capacity;
    size_t used;
    uint16_t spare; /* the first page that was given back, plus 1; its first count names the next */
};

/* Starts zeroed, and belongs to one slab. */
struct histogram {
    uint64_t count;
    uint64_t min_ns;
    uint64_t max_ns;
    double sum_ns;
    uint16_t pages[HISTOGRAM_PAGES]; /* indexes into the slab, plus 1; 0 for no page */
};

/* `capacity` is in pages, at most UINT16_MAX. False if memory ran out. */
bool histogram_slab_init(struct histogram_slab *slab, size_t capacity);
/* Accepts a zeroed slab. */
void histogram_slab_destroy(struct histogram_slab *slab);
/* Takes back every page. Its histograms must be zeroed before they are used again. */
void histogram_slab_clear(struct histogram_slab *slab);

/* Both are false if the slab had no page left. The count, sum, minimum and maximum are still exact then, and
 * percentiles come from the durations that were put in a bucket. */
bool histogram_add(struct histogram *histogram, struct histogram_slab *slab, uint64_t duration_ns);
bool histogram_merge(struct histogram *histogram, struct histogram_slab *slab, const struct latency *latency);
/* Adds a histogram of the same slab, which is left without pages and must not be used again. */
void histogram_absorb(struct histogram *histogram, struct histogram_slab *slab, const struct histogram *absorbed);

/* Gives the compact form, which borrows `bins`. They need room for `histogram_bin_count`. */
size_t histogram_bin_count(const struct histogram *histogram, const struct histogram_slab *slab);
struct latency histogram_export(const struct histogram *histogram, const struct histogram_slab *slab,
                                struct latency_bin *bins);

/* The duration that represents a bucket. */
uint64_t histogram_bucket_ns(unsigned bucket);

#define LATENCY_ESTIMATED_PARTS 6
#define LATENCY_ESTIMATED_BINS (1 + (LATENCY_PERCENT_COUNT + 1) * (LATENCY_ESTIMATED_PARTS + 1))

/* Gives a latency that has `saved_ns`, and a count below 2^48, the bins that it needs to be merged. It borrows them. */
void latency_estimate_bins(struct latency *latency, struct latency_bin bins[LATENCY_ESTIMATED_BINS]);

/* By nearest rank, and between the least and the greatest. `percent` is 0 to 100. Both give 0 with no durations. */
uint64_t latency_percentile_ns(const struct latency *latency, unsigned percent);
double latency_mean_ns(const struct latency *latency);

#endif
