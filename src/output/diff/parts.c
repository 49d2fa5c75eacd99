/* Matches the endpoints and the statements of an edge by name. */
#include "output/diff/parts.h"

#include <math.h>
#include <stdlib.h>

#include "base/macros.h"
#include "output/diff/judge.h"

struct mention {
    const struct diff_part *part;
    enum diff_side_name side;
};

/* The parts of one kind of both files, by name. */
struct mentions {
    struct mention *items;
    size_t count;
    bool listed[DIFF_SIDES];
    double other_calls[DIFF_SIDES];
};

int diff_compare_names(struct slice one, struct slice other)
{
    int order = memcmp(one.data, other.data, MIN(one.length, other.length));

    return order ? order : COMPARE(one.length, other.length);
}

static int compare_mentions(const void *left, const void *right)
{
    return diff_compare_names(((const struct mention *)left)->part->name, ((const struct mention *)right)->part->name);
}

static bool list_mentions(struct mentions *mentions, const struct diff_entry *entries, size_t count, size_t kind)
{
    size_t total = 0;

    for (size_t index = 0; index < count; index++)
        total += entries[index].edge->parts[kind].count;
    mentions->items = calloc(total + 1, sizeof *mentions->items);
    if (!mentions->items)
        return false;
    for (const struct diff_entry *entry = entries; entry < entries + count; entry++) {
        const struct diff_parts *parts = &entry->edge->parts[kind];
        for (size_t index = 0; index < parts->count; index++) {
            mentions->items[mentions->count++] = (struct mention){&parts->items[index], entry->side};
            mentions->listed[entry->side] = true;
            if (slice_equals(parts->items[index].name, SLICE(SNAPSHOT_OTHER)))
                mentions->other_calls[entry->side] += parts->items[index].counts.calls;
        }
    }
    qsort(mentions->items, total, sizeof *mentions->items, compare_mentions);
    return true;
}

static struct diff_row begin_part(const struct diff_row *edge, struct slice name)
{
    struct diff_row row = {.kind = DIFF_CHANGED, .part_name = name};

    for (size_t side = 0; side < DIFF_SIDES; side++) {
        row.sides[side].busiest = edge->sides[side].busiest;
        for (size_t index = 0; index < DIFF_LATENCIES; index++)
            row.sides[side].values[MEASURE_LATENCY + index] = NAN;
    }
    return row;
}

/* A part that a file lacks may have been counted there under `other`, unless that is too small to hold it. */
static bool may_be_in_other(const struct diff_row *row, const struct mentions *mentions,
                            const double seconds[DIFF_SIDES], const struct diff_thresholds *limits)
{
    size_t lacking = row->sides[DIFF_OLD].counts.calls > 0 ? DIFF_NEW : DIFF_OLD;
    struct diff_row supposed = *row;

    if (row->sides[lacking].counts.calls > 0 || slice_equals(row->part_name, SLICE(SNAPSHOT_OTHER)))
        return false;
    supposed.sides[lacking].counts.calls = mentions->other_calls[lacking];
    return !judge_row(&supposed, seconds, limits) ||
           supposed.sides[lacking].values[MEASURE_CALL_RATE] > supposed.sides[!lacking].values[MEASURE_CALL_RATE];
}

/* The largest factor by which a figure changed. One call, or one percent, is added, so that 0 has a factor too. */
static double size_of_change(const struct diff_row *row, const double seconds[DIFF_SIDES])
{
    double largest = 0;

    for (size_t measure = 0; measure < MEASURE_PROTOCOL; measure++) {
        double old = row->sides[DIFF_OLD].values[measure];
        double new = row->sides[DIFF_NEW].values[measure];
        double added =
            measure == MEASURE_CALL_RATE ? 1 / fmin(seconds[DIFF_OLD], seconds[DIFF_NEW]) : measure == MEASURE_ERRORS;
        if (row->changed[measure])
            largest = fmax(largest, (fmax(old, new) + added) / (fmin(old, new) + added));
    }
    return largest;
}

static int compare_changes(const void *left, const void *right, void *seconds)
{
    const struct diff_row *one = left;
    const struct diff_row *other = right;
    int order = COMPARE(size_of_change(other, seconds), size_of_change(one, seconds));

    return order ? order : diff_compare_names(one->part_name, other->part_name);
}

static bool append(struct diff_part_rows *rows, const struct diff_row *row)
{
    /* The room doubles at each power of two. */
    if (!(rows->count & (rows->count - 1))) {
        struct diff_row *items = reallocarray(rows->items, MAX(2 * rows->count, 1), sizeof *items);
        if (!items)
            return false;
        rows->items = items;
    }
    rows->items[rows->count++] = *row;
    return true;
}

static bool keep_changed(struct diff_part_rows *rows, const struct diff_row *edge, const struct mentions *mentions,
                         const double seconds[DIFF_SIDES], const struct diff_thresholds *limits)
{
    const struct mention *end = mentions->items + mentions->count;

    /* A file of the first release has calls and no statements. */
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        if (!mentions->listed[side] && edge->sides[side].counts.calls > 0)
            return true;
    }
    for (const struct mention *mention = mentions->items; mention < end;) {
        struct diff_row row = begin_part(edge, mention->part->name);
        for (; mention < end && slice_equals(mention->part->name, row.part_name); mention++)
            judge_add_calls(&row.sides[mention->side], &mention->part->counts, mention->part->latency_ms);
        if (judge_row(&row, seconds, limits) && !may_be_in_other(&row, mentions, seconds, limits) &&
            !append(rows, &row))
            return false;
    }
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_changes, (void *)seconds);
    return true;
}

bool diff_parts_compare(struct diff_row *row, const struct diff_entry *entries, size_t count,
                        const double seconds[DIFF_SIDES], const struct diff_thresholds *limits)
{
    bool whole = true;

    for (size_t kind = 0; whole && kind < DIFF_PART_KINDS; kind++) {
        struct mentions mentions = {0};
        whole = list_mentions(&mentions, entries, count, kind) &&
                keep_changed(&row->parts[kind], row, &mentions, seconds, limits);
        free(mentions.items);
    }
    return whole;
}
