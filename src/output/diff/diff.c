/* Matches the edges of two topologies, and judges what changed. */
#include "output/diff/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/merge.h"
#include "talkmap/time.h"

/* A difference must be this many standard deviations from what chance gives. */
#define RATE_DEVIATIONS 3
#define ERROR_DEVIATIONS 2
#define LEAST_BYTES 100e3
/* So that a change of exactly the threshold counts, however it was rounded. */
#define ROUNDING 1e-9

struct entry {
    const struct diff_edge *edge;
    enum diff_side_name side;
};

/* Edges are matched by name, since ids can depend on a pid or a container's id, which change between runs. */
static int compare_names(const struct diff_edge *one, const struct diff_edge *other)
{
    int order = strcmp(one->source.name, other->source.name);

    order = order ? order : strcmp(one->target.name, other->target.name);
    order = order ? order : strcmp(one->transport, other->transport);
    order = order ? order : (int)one->port - (int)other->port;
    return order ? order : strcmp(one->path, other->path);
}

static int compare_ids(const struct diff_edge *one, const struct diff_edge *other)
{
    int order = strcmp(one->source.id, other->source.id);
    return order ? order : strcmp(one->target.id, other->target.id);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *one = left;
    const struct entry *other = right;
    int order = compare_names(one->edge, other->edge);

    order = order ? order : compare_ids(one->edge, other->edge);
    return order ? order : (int)one->side - (int)other->side;
}

/* Means add up exactly; percentiles don't, so several edges together have none. */
static void add_entry(struct diff_row *row, const struct entry *entry)
{
    struct diff_side *side = &row->sides[entry->side];
    const struct diff_edge *edge = entry->edge;
    double *latency_ms = &side->values[MEASURE_LATENCY];

    if (!side->busiest || side->counts.calls <= 0) {
        memcpy(latency_ms, edge->latency_ms, sizeof edge->latency_ms);
    } else if (edge->counts.calls > 0) {
        double weight = edge->counts.calls / (side->counts.calls + edge->counts.calls);
        latency_ms[DIFF_MEAN] += (edge->latency_ms[DIFF_MEAN] - latency_ms[DIFF_MEAN]) * weight;
        latency_ms[DIFF_P50] = latency_ms[DIFF_P95] = latency_ms[DIFF_P99] = NAN;
    }
    if (!side->busiest || edge->counts.calls > side->busiest->counts.calls)
        side->busiest = edge;
    if (!side->login_error || *edge->login_error)
        side->login_error = edge->login_error;
    side->edge_count++;
    merge_totals(&side->totals, &edge->totals);
    side->totals.waiting += edge->totals.waiting;
    side->counts.calls += edge->counts.calls;
    side->counts.attempts += edge->counts.attempts;
    side->counts.failures += edge->counts.failures;
    side->counts.bytes += edge->counts.bytes;
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : (double)NAN;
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

static bool judge(struct diff_row *row, const double seconds[DIFF_SIDES], const struct diff_thresholds *limits)
{
    const char *old = row->sides[DIFF_OLD].busiest->protocol;
    const char *new = row->sides[DIFF_NEW].busiest->protocol;
    bool changed = false;

    judge_rates(row, seconds, limits);
    judge_errors(row, limits);
    judge_latency(row, limits);
    row->changed[MEASURE_PROTOCOL] = is_known(old) && is_known(new) && strcmp(old, new) != 0;
    for (size_t measure = 0; measure < MEASURES; measure++)
        changed |= row->changed[measure];
    return changed;
}

static void add_row(struct diff *diff, struct diff_row *row, const struct diff_thresholds *limits)
{
    bool in_old = row->sides[DIFF_OLD].busiest != NULL;
    bool in_new = row->sides[DIFF_NEW].busiest != NULL;

    if (!in_old && !in_new)
        return;
    for (size_t side = 0; side < DIFF_SIDES; side++)
        derive_values(&row->sides[side], diff->seconds[side]);
    if (in_old && in_new && !judge(row, diff->seconds, limits)) {
        diff->unchanged++;
        return;
    }
    if (in_old && in_new)
        row->kind = DIFF_CHANGED;
    else
        row->kind = in_new ? DIFF_ADDED : DIFF_REMOVED;
    diff->counts[row->kind]++;
    diff->rows[diff->row_count++] = *row;
}

/* Of edges with the same names, those whose nodes kept their ids are compared one by one, and the rest as one. If any
 * node is a single pid, whose id changes with every run, all are compared as one. */
static void compare_same_named(struct diff *diff, const struct entry *entries, size_t count,
                               const struct diff_thresholds *limits)
{
    struct diff_row rest = {0};
    bool by_id = true;

    for (size_t index = 0; index < count; index++)
        by_id &= !entries[index].edge->source.is_one_pid && !entries[index].edge->target.is_one_pid;
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        if (by_id && entry + 1 < entries + count && entry->side != entry[1].side &&
            !compare_ids(entry->edge, entry[1].edge)) {
            struct diff_row row = {.shares_names = count > DIFF_SIDES};
            add_entry(&row, entry++);
            add_entry(&row, entry);
            add_row(diff, &row, limits);
            rest.shares_names = true;
        } else {
            add_entry(&rest, entry);
        }
    }
    add_row(diff, &rest, limits);
}

struct diff *diff_create(const struct diff_topology *old, const struct diff_topology *new,
                         const struct diff_thresholds *thresholds)
{
    size_t count = old->edge_count + new->edge_count;
    struct diff *diff = malloc(sizeof *diff);
    struct diff_row *rows = calloc(count + 1, sizeof *rows);
    struct entry *entries = calloc(count + 1, sizeof *entries);

    if (!diff || !rows || !entries) {
        free(diff);
        free(rows);
        free(entries);
        return NULL;
    }
    *diff = (struct diff){.seconds = {old->seconds, new->seconds}, .rows = rows};
    for (size_t index = 0; index < count; index++)
        entries[index] = index < old->edge_count ? (struct entry){&old->edges[index], DIFF_OLD}
                                                 : (struct entry){&new->edges[index - old->edge_count], DIFF_NEW};
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && !compare_names(entries[first].edge, entries[end].edge))
            end++;
        compare_same_named(diff, entries + first, end - first, thresholds);
    }
    free(entries);
    return diff;
}

void diff_destroy(struct diff *diff)
{
    if (diff)
        free(diff->rows);
    free(diff);
}
