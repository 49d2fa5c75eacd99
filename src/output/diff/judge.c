#include "output/diff/judge.h"

#include <math.h>
#include <string.h>

#include "talkmap/time.h"

/* A difference must be this many standard deviations from what chance gives. */
#define RATE_DEVIATIONS 3
#define ERROR_DEVIATIONS 2
#define LEAST_BYTES 100e3
/* So that a change of exactly the threshold counts, however it was rounded. */
#define ROUNDING 1e-9

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : (double)NAN;
}

void judge_add_calls(struct diff_side *side, const struct diff_counts *counts, const double latency_ms[DIFF_LATENCIES])
{
    double *sum_ms = &side->values[MEASURE_LATENCY];

    if (side->counts.calls <= 0) {
        memcpy(sum_ms, latency_ms, DIFF_LATENCIES * sizeof *latency_ms);
    } else if (counts->calls > 0) {
        double weight = counts->calls / (side->counts.calls + counts->calls);
        sum_ms[DIFF_MEAN] += (latency_ms[DIFF_MEAN] - sum_ms[DIFF_MEAN]) * weight;
        sum_ms[DIFF_P50] = sum_ms[DIFF_P95] = sum_ms[DIFF_P99] = NAN;
    }
    side->counts.calls += counts->calls;
    side->counts.attempts += counts->attempts;
    side->counts.failures += counts->failures;
    side->counts.bytes += counts->bytes;
}

static void derive_values(struct diff_side *side, double seconds)
{
    side->values[MEASURE_CALL_RATE] = ratio(side->counts.calls, seconds);
    side->values[MEASURE_BYTE_RATE] = ratio(side->counts.bytes, seconds);
    side->values[MEASURE_ERRORS] = 100 * ratio(side->counts.failures, side->counts.attempts);
}

/* These three are false where either value is unknown. */
static bool differs_by(const struct diff_row *row, size_t measure, double least)
{
    double distance = fabs(row->sides[DIFF_NEW].values[measure] - row->sides[DIFF_OLD].values[measure]);
    return distance > 0 && distance >= least * (1 - ROUNDING);
}

static bool differs_by_percent(const struct diff_row *row, size_t measure, double percent)
{
    double smaller = fmin(row->sides[DIFF_OLD].values[measure], row->sides[DIFF_NEW].values[measure]);
    return differs_by(row, measure, smaller * percent / 100);
}

/* `variance` is for one unit of exposure (a second or a call), assuming that the two sides do not differ. */
static bool beyond_chance(const struct diff_row *row, size_t measure, double deviations, double variance,
                          const double exposures[DIFF_SIDES])
{
    return differs_by(row, measure,
                      deviations * sqrt(ratio(variance, exposures[DIFF_OLD]) + ratio(variance, exposures[DIFF_NEW])));
}

static void judge_rates(struct diff_row *row, const double seconds[DIFF_SIDES], const struct diff_thresholds *limits)
{
    const struct diff_counts *old = &row->sides[DIFF_OLD].counts;
    const struct diff_counts *new = &row->sides[DIFF_NEW].counts;
    double common_rate = ratio(old->calls + new->calls, seconds[DIFF_OLD] + seconds[DIFF_NEW]);

    if (old->calls + new->calls > 0)
        row->changed[MEASURE_CALL_RATE] = fmax(old->calls, new->calls) >= limits->least_calls &&
                                          differs_by_percent(row, MEASURE_CALL_RATE, limits->rate_percent) &&
                                          beyond_chance(row, MEASURE_CALL_RATE, RATE_DEVIATIONS, common_rate, seconds);
    else
        row->changed[MEASURE_BYTE_RATE] =
            differs_by(row, MEASURE_BYTE_RATE, ratio(LEAST_BYTES, fmin(seconds[DIFF_OLD], seconds[DIFF_NEW]))) &&
            differs_by_percent(row, MEASURE_BYTE_RATE, limits->rate_percent);
}

static bool is_stopped(const struct diff_side *side)
{
    return !side->totals.calls && (side->totals.waiting || side->totals.refused_logins);
}

static void judge_errors(struct diff_row *row, const struct diff_thresholds *limits)
{
    const struct diff_counts *old = &row->sides[DIFF_OLD].counts;
    const struct diff_counts *new = &row->sides[DIFF_NEW].counts;
    const double attempts[DIFF_SIDES] = {old->attempts, new->attempts};
    double common_percent = 100 * ratio(old->failures + new->failures, old->attempts + new->attempts);
    /* Callers that are stuck or locked out send no more, so in such an outage there are never many attempts. */
    bool stopped = is_stopped(&row->sides[DIFF_OLD]) || is_stopped(&row->sides[DIFF_NEW]);

    row->changed[MEASURE_ERRORS] =
        (stopped || fmin(old->attempts, new->attempts) >= limits->least_calls) &&
        differs_by(row, MEASURE_ERRORS, limits->error_points) &&
        beyond_chance(row, MEASURE_ERRORS, ERROR_DEVIATIONS, common_percent * (100 - common_percent), attempts);
}

static void judge_latency(struct diff_row *row, const struct diff_thresholds *limits)
{
    /* Multiples of `least_calls`: p95 and p99 need that many calls slower than themselves. */
    static const double calls_needed[DIFF_LATENCIES] = {1, 1, 20, 100};
    const struct diff_side *old = &row->sides[DIFF_OLD];
    const struct diff_side *new = &row->sides[DIFF_NEW];
    bool has_median = !isnan(old->values[MEASURE_LATENCY + DIFF_P50] + new->values[MEASURE_LATENCY + DIFF_P50]);

    /* One slow call moves the mean, so that serves only where there is no median. */
    for (size_t index = has_median ? DIFF_P50 : DIFF_MEAN; index < DIFF_LATENCIES; index++) {
        size_t measure = MEASURE_LATENCY + index;
        row->changed[measure] =
            fmin(old->counts.calls, new->counts.calls) >= calls_needed[index] * limits->least_calls &&
            differs_by(row, measure, (double)limits->least_latency_ns / (double)MILLISECOND_NS) &&
            differs_by_percent(row, measure, limits->latency_percent);
    }
}

static bool is_known(const char *protocol)
{
    return *protocol && strcmp(protocol, "unknown") != 0;
}

bool judge_row(struct diff_row *row, const double seconds[DIFF_SIDES], const struct diff_thresholds *limits)
{
    const struct diff_edge *old = row->sides[DIFF_OLD].busiest;
    const struct diff_edge *new = row->sides[DIFF_NEW].busiest;
    bool changed = false;

    for (size_t side = 0; side < DIFF_SIDES; side++)
        derive_values(&row->sides[side], seconds[side]);
    if (!old || !new)
        return true;
    judge_rates(row, seconds, limits);
    judge_errors(row, limits);
    judge_latency(row, limits);
    row->changed[MEASURE_PROTOCOL] = !row->part_name.data && is_known(old->protocol) && is_known(new->protocol) &&
                                     strcmp(old->protocol, new->protocol) != 0;
    for (size_t measure = 0; measure < MEASURES; measure++)
        changed |= row->changed[measure];
    return changed;
}
