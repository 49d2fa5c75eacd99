/* Compares what an edge's endpoints call for each request, which shows an N+1 whatever the load. */
#include "output/diff/calls_out.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/macros.h"
#include "talkmap/time.h"

#define LEAST_CALLS_CHANGE 0.5 /* for each request */
#define LEAST_SHARE_CHANGE 0.25

/* A line of `calls_out`; or, with no `out`, only the endpoint that has such a list. */
struct mention {
    const struct diff_part *part;
    const struct diff_call_out *out;
    enum diff_side_name side;
};

/* An endpoint's requests in one file, and their time. */
struct requests {
    double count;
    double milliseconds;
};

static int compare_mentions(const void *left, const void *right)
{
    const struct mention *one = left;
    const struct mention *other = right;
    int order = diff_compare_names(one->part->name, other->part->name);

    if (order || !one->out || !other->out)
        return order ? order : !!one->out - !!other->out;
    order = strcmp(one->out->callee, other->out->callee);
    return order ? order : diff_compare_names(one->out->endpoint, other->out->endpoint);
}

/* With NULL it only counts them. */
static size_t list_mentions(struct mention *mentions, const struct diff_entry *entries, size_t count)
{
    size_t total = 0;

    for (const struct diff_entry *entry = entries; entry < entries + count; entry++) {
        const struct diff_parts *parts = &entry->edge->parts[DIFF_ENDPOINTS];
        for (size_t index = 0; index < parts->count; index++) {
            const struct diff_part *part = &parts->items[index];
            for (size_t line = 0; part->calls_out && line <= part->call_out_count; line++, total++) {
                if (mentions)
                    mentions[total] = (struct mention){part, line ? &part->calls_out[line - 1] : NULL, entry->side};
            }
        }
    }
    return total;
}

static double milliseconds_of(const struct diff_part *part)
{
    return part->counts.calls * fmax(part->latency_ms[DIFF_MEAN], 0);
}

/* Turns the sums of `change` into ratios. */
static bool judge(struct call_out_change *change, const struct requests requests[DIFF_SIDES],
                  const struct diff_thresholds *limits)
{
    double each_ms[DIFF_SIDES];

    for (size_t side = 0; side < DIFF_SIDES; side++) {
        if (requests[side].count < MAX(limits->least_calls, 1))
            return false;
        each_ms[side] = change->time_share[side] / requests[side].count;
        change->per_call[side] /= requests[side].count;
        change->time_share[side] =
            requests[side].milliseconds > 0 ? change->time_share[side] / requests[side].milliseconds : 0;
    }
    double fewer = fmin(change->per_call[DIFF_OLD], change->per_call[DIFF_NEW]);
    change->per_call_changed = fabs(change->per_call[DIFF_NEW] - change->per_call[DIFF_OLD]) >=
                               fmax(LEAST_CALLS_CHANGE, fewer * limits->rate_percent / 100);
    change->time_share_changed =
        fabs(change->time_share[DIFF_NEW] - change->time_share[DIFF_OLD]) >= LEAST_SHARE_CHANGE &&
        fabs(each_ms[DIFF_NEW] - each_ms[DIFF_OLD]) * MILLISECOND_NS >= (double)limits->least_latency_ns;
    return change->per_call_changed || change->time_share_changed;
}

static bool keep_changed(struct diff_row *row, const struct mention *mention, const struct mention *end,
                         const struct diff_thresholds *limits)
{
    struct requests requests[DIFF_SIDES] = {{0}};
    size_t capacity = 0;

    while (mention < end) {
        const struct mention *first = mention;
        struct call_out_change change = {.endpoint = first->part->name, .called = first->out};

        if (!first->out)
            memset(requests, 0, sizeof requests);
        for (; mention < end && !compare_mentions(first, mention); mention++) {
            if (mention->out) {
                change.per_call[mention->side] += mention->out->per_call * mention->part->counts.calls;
                change.time_share[mention->side] += mention->out->time_share * milliseconds_of(mention->part);
            } else {
                requests[mention->side].count += mention->part->counts.calls;
                requests[mention->side].milliseconds += milliseconds_of(mention->part);
            }
        }
        if (!first->out || !judge(&change, requests, limits))
            continue;
        if (!array_reserve(&row->calls_out, &capacity, row->call_out_count + 1, sizeof change))
            return false;
        row->calls_out[row->call_out_count++] = change;
    }
    return true;
}

static double size_of_change(const struct call_out_change *change)
{
    return fabs(change->per_call[DIFF_NEW] - change->per_call[DIFF_OLD]);
}

static int compare_changes(const void *left, const void *right)
{
    return COMPARE(size_of_change(right), size_of_change(left));
}

bool diff_calls_out_compare(struct diff_row *row, const struct diff_entry *entries, size_t count,
                            const struct diff_thresholds *limits)
{
    struct mention *mentions = calloc(list_mentions(NULL, entries, count) + 1, sizeof *mentions);

    if (!mentions)
        return false;
    size_t total = list_mentions(mentions, entries, count);
    qsort(mentions, total, sizeof *mentions, compare_mentions);
    bool whole = keep_changed(row, mentions, mentions + total, limits);
    free(mentions);
    if (row->call_out_count)
        qsort(row->calls_out, row->call_out_count, sizeof *row->calls_out, compare_changes);
    return whole;
}
