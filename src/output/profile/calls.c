#include "output/profile/calls.h"

#include <stdlib.h>

#include "base/macros.h"
#include "profile/numbered.h"

#define LOWEST_FLOOR 1e-6

/* A use of a name: a frame, or the process of a stack. */
struct mention {
    struct call_label label;
    uint32_t *number; /* where its label's number goes */
};

static const struct profile *profile_of(const struct profile_view *view, size_t side)
{
    return side == PROFILE_OLD ? view->base : view->profile;
}

static int compare_text(struct slice one, struct slice other)
{
    int order = one.length && other.length ? memcmp(one.data, other.data, MIN(one.length, other.length)) : 0;

    return order ? order : COMPARE(one.length, other.length);
}

static int compare_mentions(const void *left, const void *right)
{
    const struct call_label *one = &((const struct mention *)left)->label;
    const struct call_label *other = &((const struct mention *)right)->label;
    int order = compare_text(one->name, other->name);

    order = order ? order : one->kernel - other->kernel;
    order = order ? order : compare_text(one->file, other->file);
    return order ? order : COMPARE(one->line, other->line);
}

static int compare_rows(const void *left, const void *right)
{
    const struct call_row *one = left;
    const struct call_row *other = right;

    for (size_t level = 0; level < MIN(one->depth, other->depth); level++) {
        if (one->labels[level] != other->labels[level])
            return COMPARE(one->labels[level], other->labels[level]);
    }
    return COMPARE(one->depth, other->depth);
}

static void add_weights(uint64_t into[PROFILE_SIDES], const uint64_t weights[PROFILE_SIDES])
{
    for (size_t side = 0; side < PROFILE_SIDES; side++)
        into[side] = profile_sum(into[side], weights[side]);
}

/* A profile's frames come first in its mentions, and then its stacks' processes. */
static size_t count_mentions(const struct profile *profile)
{
    return profile ? profile_frame_count(profile) + profile_stack_count(profile) : 0;
}

static struct call_label label_mention(const struct profile *profile, size_t index, bool by_line)
{
    size_t frame_count = profile_frame_count(profile);
    struct profile_frame frame =
        index < frame_count ? profile_frame_at(profile, (uint32_t)index)
                            : (struct profile_frame){.name = profile_numbered_at(profile, index - frame_count).process};

    return (struct call_label){frame.name.length ? frame.name : SLICE("[unknown]"), frame.kernel,
                               by_line ? frame.line : 0, by_line ? frame.file : SLICE("")};
}

/* Numbers the distinct labels in the order of their names, and gives each mention's number, the old side's first. */
static uint32_t *number_labels(struct profile_calls *calls)
{
    size_t room = count_mentions(calls->view->base) + count_mentions(calls->view->profile) + 1;
    struct mention *mentions = calloc(room, sizeof *mentions);
    uint32_t *numbers = calloc(room, sizeof *numbers);
    size_t count = 0;

    calls->labels = calloc(room, sizeof *calls->labels);
    if (!mentions || !numbers || !calls->labels) {
        free(mentions);
        free(numbers);
        return NULL;
    }
    for (size_t side = 0; side < PROFILE_SIDES; side++) {
        const struct profile *profile = profile_of(calls->view, side);
        for (size_t index = 0; index < count_mentions(profile); index++, count++)
            mentions[count] = (struct mention){label_mention(profile, index, calls->by_line), &numbers[count]};
    }
    qsort(mentions, count, sizeof *mentions, compare_mentions);
    for (size_t index = 0; index < count; index++) {
        if (!index || compare_mentions(&mentions[index - 1], &mentions[index]))
            calls->labels[calls->label_count++] = mentions[index].label;
        *mentions[index].number = (uint32_t)calls->label_count - 1;
    }
    free(mentions);
    return numbers;
}

static bool make_room_for_rows(struct profile_calls *calls)
{
    size_t rows = 1;
    size_t numbers = 1;

    for (size_t side = 0; side < PROFILE_SIDES; side++) {
        const struct profile *profile = profile_of(calls->view, side);
        for (size_t index = 0; profile && index < profile_stack_count(profile); index++, rows++)
            numbers += 1 + profile_numbered_at(profile, index).depth;
    }
    calls->rows = calloc(rows, sizeof *calls->rows);
    calls->numbers = calloc(numbers, sizeof *calls->numbers);
    return calls->rows && calls->numbers;
}

static void fill_rows(struct profile_calls *calls, const uint32_t *mentioned)
{
    uint32_t *next = calls->numbers;

    for (size_t side = 0; side < PROFILE_SIDES; side++) {
        const struct profile *profile = profile_of(calls->view, side);
        for (size_t index = 0; profile && index < profile_stack_count(profile); index++) {
            const struct numbered_stack stack = profile_numbered_at(profile, index);
            struct call_row row = {.labels = next, .depth = 1 + stack.depth};
            row.weights[side] = stack.values[calls->column];
            if (!row.weights[side])
                continue;
            *next++ = mentioned[profile_frame_count(profile) + index];
            for (size_t level = 0; level < stack.depth; level++)
                *next++ = mentioned[stack.frames[level]];
            add_weights(calls->totals, row.weights);
            calls->rows[calls->row_count++] = row;
        }
        mentioned += count_mentions(profile);
    }
}

static void merge_rows(struct profile_calls *calls)
{
    size_t kept = 0;

    qsort(calls->rows, calls->row_count, sizeof *calls->rows, compare_rows);
    for (size_t index = 0; index < calls->row_count; index++) {
        if (kept && !compare_rows(&calls->rows[kept - 1], &calls->rows[index]))
            add_weights(calls->rows[kept - 1].weights, calls->rows[index].weights);
        else
            calls->rows[kept++] = calls->rows[index];
    }
    calls->row_count = kept;
}

struct profile_calls *profile_calls_create(const struct profile_view *view, bool by_line)
{
    struct profile_calls *calls = calloc(1, sizeof *calls);

    if (!calls)
        return NULL;
    calls->view = view;
    calls->column = profile_view_column(view);
    calls->unit = profile_event(view->profile)->columns[calls->column].unit;
    calls->by_line = by_line;
    uint32_t *mentioned = number_labels(calls);
    if (mentioned && make_room_for_rows(calls)) {
        fill_rows(calls, mentioned);
        merge_rows(calls);
    } else {
        profile_calls_destroy(calls);
        calls = NULL;
    }
    free(mentioned);
    return calls;
}

void profile_calls_destroy(struct profile_calls *calls)
{
    if (!calls)
        return;
    free(calls->labels);
    free(calls->rows);
    free(calls->numbers);
    free(calls);
}

void profile_calls_join_roots(struct profile_calls *calls)
{
    const struct profile_call root = profile_calls_root(calls);
    const struct call_label *roots[PROFILE_SIDES] = {0};

    for (struct profile_call child = {0}; profile_calls_next(calls, &root, &child);) {
        size_t side = child.total[PROFILE_NEW] ? PROFILE_NEW : PROFILE_OLD;
        /* In a folded file, a root that calls nothing is a function and no process. */
        if (roots[side] || (side == PROFILE_NEW && child.total[PROFILE_OLD]) || child.self[side] == child.total[side])
            return;
        roots[side] = child.label;
    }
    if (!roots[PROFILE_OLD] || !roots[PROFILE_NEW])
        return;
    calls->old_root = roots[PROFILE_OLD];
    for (size_t index = 0; index < calls->row_count; index++)
        calls->rows[index].labels[0] = (uint32_t)(roots[PROFILE_NEW] - calls->labels);
    merge_rows(calls);
}

struct profile_call profile_calls_root(const struct profile_calls *calls)
{
    struct profile_call root = {.end_row = calls->row_count};

    add_weights(root.total, calls->totals);
    return root;
}

bool profile_calls_next(const struct profile_calls *calls, const struct profile_call *parent,
                        struct profile_call *child)
{
    const struct call_row *rows = calls->rows;
    size_t level = parent->depth;
    size_t at = child->label ? child->end_row : parent->first_row;

    if (at < parent->end_row && rows[at].depth == level)
        at++; /* the parent's own weight sorts first */
    if (at == parent->end_row)
        return false;
    uint32_t label = rows[at].labels[level];
    *child = (struct profile_call){.label = &calls->labels[label], .depth = level + 1, .first_row = at};
    if (rows[at].depth == child->depth)
        add_weights(child->self, rows[at].weights);
    for (; at < parent->end_row && rows[at].labels[level] == label; at++)
        add_weights(child->total, rows[at].weights);
    child->end_row = at;
    return true;
}

double profile_calls_share(const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES],
                           enum profile_side side)
{
    return calls->totals[side] ? (double)weights[side] / (double)calls->totals[side] : 0;
}

double profile_calls_change(const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES])
{
    return 100 * (profile_calls_share(calls, weights, PROFILE_NEW) - profile_calls_share(calls, weights, PROFILE_OLD));
}

double profile_calls_width(const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES])
{
    double sum = profile_calls_share(calls, weights, PROFILE_OLD) + profile_calls_share(calls, weights, PROFILE_NEW);

    return calls->totals[PROFILE_OLD] && calls->totals[PROFILE_NEW] ? sum / 2 : sum;
}

/* Gives up once there are more than `most`. */
static void count_calls(const struct profile_calls *calls, const struct profile_call *parent, size_t most,
                        struct call_floor *floor)
{
    for (struct profile_call child = {0}; floor->count <= most && profile_calls_next(calls, parent, &child);) {
        if (profile_calls_width(calls, child.total) < floor->width)
            continue;
        floor->count++;
        floor->depth = MAX(floor->depth, child.depth);
        count_calls(calls, &child, most, floor);
    }
}

struct call_floor profile_calls_floor(const struct profile_calls *calls, size_t most)
{
    const struct profile_call root = profile_calls_root(calls);
    struct call_floor floor = {0};

    for (;;) {
        count_calls(calls, &root, most, &floor);
        if (floor.count <= most)
            return floor;
        floor = (struct call_floor){.width = MAX(2 * floor.width, LOWEST_FLOOR)};
    }
}
