/* A profile, or a comparison, as an indented tree with the heaviest callee first. The hottest functions lead. */
#include <stdlib.h>

#include "base/macros.h"
#include "output/profile/hottest.h"
#include "output/profile/words.h"

#define MAX_CALLS 50000
#define FIGURE_FORMAT "%8s %6s  "

static int compare_calls(const void *left, const void *right, void *calls)
{
    const struct profile_call *one = left;
    const struct profile_call *other = right;
    double difference = profile_calls_width(calls, one->total) - profile_calls_width(calls, other->total);

    return difference != 0 ? COMPARE(0, difference) : COMPARE(one->label, other->label);
}

static void write_figure(FILE *stream, const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES])
{
    char weight[UNITS_TEXT_SIZE];
    char share[UNITS_TEXT_SIZE];

    if (calls->view->base)
        profile_words_write_shares(stream, calls, weights);
    else
        fprintf(stream, FIGURE_FORMAT, profile_words_weight(calls, weights[PROFILE_NEW], weight),
                profile_words_share(calls, weights, PROFILE_NEW, share));
}

static void write_column_headings(FILE *stream, const struct profile_calls *calls)
{
    if (calls->view->base) {
        profile_words_write_share_headings(stream, calls, "TOTAL");
        profile_words_write_share_headings(stream, calls, "SELF");
    } else {
        fprintf(stream, FIGURE_FORMAT FIGURE_FORMAT, "TOTAL", "%", "SELF", "%");
    }
    fputs("FUNCTION\n", stream);
}

/* `room` has a place for every call above the floor. Each level sorts its callees there, and passes the rest down. */
static void write_callees(FILE *stream, struct profile_calls *calls, const struct profile_call *parent, double floor,
                          struct profile_call *room)
{
    size_t count = 0;

    for (struct profile_call child = {0}; profile_calls_next(calls, parent, &child);) {
        if (profile_calls_width(calls, child.total) >= floor)
            room[count++] = child;
    }
    qsort_r(room, count, sizeof *room, compare_calls, calls);
    for (const struct profile_call *call = room; call < room + count; call++) {
        write_figure(stream, calls, call->total);
        write_figure(stream, calls, call->self);
        fprintf(stream, "%*s", 2 * (int)parent->depth, "");
        profile_words_write_label(stream, call->label);
        write_callees(stream, calls, call, floor, room + count);
    }
}

static void write_hottest(FILE *stream, const struct profile_calls *calls, const struct profile_hottest *hottest)
{
    if (!hottest->count)
        return;
    fprintf(stream, FIGURE_FORMAT FIGURE_FORMAT "HOTTEST", "SELF", "%", "TOTAL", "%");
    if (hottest->has_scripts)
        fputs(" (a script's function includes the native code that it calls)", stream);
    else if (hottest->skips_kernel)
        fputs(" (a function includes its system calls and faults)", stream);
    fputc('\n', stream);
    for (const struct hot_function *hot = hottest->functions; hot < hottest->functions + hottest->count; hot++) {
        write_figure(stream, calls, hot->self);
        write_figure(stream, calls, hot->total);
        profile_words_write_label(stream, &hot->label);
    }
    fputc('\n', stream);
}

static bool write_calls(FILE *stream, struct profile_calls *calls)
{
    profile_calls_join_roots(calls);
    const struct call_floor floor = profile_calls_floor(calls, MAX_CALLS);
    const struct profile_call root = profile_calls_root(calls);
    struct profile_call *room = calloc(floor.count + 1, sizeof *room);
    struct profile_hottest hottest = {0};

    if (!room || (!calls->view->base && !profile_find_hottest(calls->view, &hottest))) {
        free(room);
        return false;
    }
    profile_words_write_heading(stream, calls, floor.width);
    write_hottest(stream, calls, &hottest);
    if (calls->row_count)
        write_column_headings(stream, calls);
    else
        fputs("No stacks.\n", stream);
    write_callees(stream, calls, &root, floor.width, room);
    free(room);
    return true;
}

bool profile_write_tree(FILE *stream, const struct profile_view *view)
{
    /* Lines move from one version to the next, so a comparison goes by function. */
    struct profile_calls *calls = profile_calls_create(view, !view->base);
    bool written = calls && write_calls(stream, calls);

    profile_calls_destroy(calls);
    return written;
}
