#include "output/profile/changes.h"

#include <math.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "base/macros.h"
#include "output/profile/words.h"
#include "profile/numbered.h"

#define SCHEMA 1
/* So that a change of exactly the threshold counts, whichever way its shares were rounded. */
#define ROUNDING 1e-9

static const char *const SIDES[PROFILE_SIDES] = {"old", "new"};

/* `counted_in` holds the last row in which each label was counted, so that recursion counts once. */
static void count_row(struct function_change *functions, const struct call_row **counted_in, const struct call_row *row)
{
    for (size_t level = 0; level < row->depth; level++) {
        struct function_change *function = &functions[row->labels[level]];
        for (size_t side = 0; side < PROFILE_SIDES; side++) {
            if (counted_in[row->labels[level]] != row)
                function->total[side] = profile_sum(function->total[side], row->weights[side]);
            if (level + 1 == row->depth)
                function->self[side] = profile_sum(function->self[side], row->weights[side]);
        }
        counted_in[row->labels[level]] = row;
    }
}

static int compare_changes(const void *left, const void *right)
{
    const struct function_change *one = left;
    const struct function_change *other = right;

    if (one->grew != other->grew)
        return one->grew ? -1 : 1;
    if (one->rank != other->rank)
        return COMPARE(other->rank, one->rank);
    return COMPARE(one->label, other->label);
}

static void keep_changed(struct profile_changes *changes, double least_points)
{
    const struct profile_calls *calls = changes->calls;

    for (size_t index = 0; index < calls->label_count; index++) {
        struct function_change function = changes->rows[index];
        double self = profile_calls_change(calls, function.self);
        double total = profile_calls_change(calls, function.total);
        function.label = &calls->labels[index];
        function.grew = (fabs(self) >= fabs(total) ? self : total) > 0;
        function.rank = fabs(self) + fabs(total);
        if (fmax(fabs(self), fabs(total)) >= least_points) {
            changes->rows[changes->row_count++] = function;
            changes->grown += function.grew;
        } else if (function.total[PROFILE_OLD] || function.total[PROFILE_NEW]) {
            changes->unchanged++;
        }
    }
    qsort(changes->rows, changes->row_count, sizeof *changes->rows, compare_changes);
}

static bool find_changes(struct profile_changes *changes, double least_points)
{
    const struct profile_calls *calls = changes->calls;
    const struct call_row **counted_in = calloc(calls->label_count + 1, sizeof(struct call_row *));

    changes->rows = calloc(calls->label_count + 1, sizeof *changes->rows);
    bool ready = counted_in && changes->rows;
    for (size_t index = 0; ready && index < calls->row_count; index++)
        count_row(changes->rows, counted_in, &calls->rows[index]);
    if (ready)
        keep_changed(changes, least_points * (1 - ROUNDING));
    free(counted_in);
    return ready;
}

struct profile_changes *profile_changes_create(const struct profile_view *view, double least_points)
{
    struct profile_changes *changes = calloc(1, sizeof *changes);

    if (!changes)
        return NULL;
    changes->calls = profile_calls_create(view, false);
    if (changes->calls && find_changes(changes, least_points))
        return changes;
    profile_changes_destroy(changes);
    return NULL;
}

void profile_changes_destroy(struct profile_changes *changes)
{
    if (!changes)
        return;
    profile_calls_destroy(changes->calls);
    free(changes->rows);
    free(changes);
}

void profile_changes_write_table(FILE *stream, const struct profile_changes *changes)
{
    const struct profile_calls *calls = changes->calls;
    char totals[PROFILE_SIDES][UNITS_TEXT_SIZE];

    if (changes->row_count)
        fprintf(stream, "%zu grew, %zu shrank, ", changes->grown, changes->row_count - changes->grown);
    else
        fputs("No differences: ", stream);
    fprintf(stream, "%zu alike, as shares of %s and %s\n", changes->unchanged,
            profile_words_weight(calls, calls->totals[PROFILE_OLD], totals[PROFILE_OLD]),
            profile_words_weight(calls, calls->totals[PROFILE_NEW], totals[PROFILE_NEW]));
    if (!changes->row_count)
        return;
    fputs("\nCHANGE  ", stream);
    profile_words_write_share_headings(stream, calls, "SELF");
    profile_words_write_share_headings(stream, calls, "TOTAL");
    fputs("FUNCTION\n", stream);
    for (const struct function_change *row = changes->rows; row < changes->rows + changes->row_count; row++) {
        fprintf(stream, "%-6s  ", row->grew ? "grew" : "shrank");
        profile_words_write_shares(stream, calls, row->self);
        profile_words_write_shares(stream, calls, row->total);
        profile_words_write_label(stream, row->label);
    }
}

static void write_json_rows(struct json_writer *writer, const char *key, const struct profile_changes *changes,
                            size_t first, size_t end)
{
    json_write_open(writer, key, '[');
    for (const struct function_change *row = changes->rows + first; row < changes->rows + end; row++) {
        json_write_open(writer, NULL, '{');
        json_write_slice(writer, "name", row->label->name);
        json_write_boolean(writer, "kernel", row->label->kernel);
        for (enum profile_side side = PROFILE_OLD; side < PROFILE_SIDES; side++) {
            if (!row->total[side]) {
                json_write_null(writer, SIDES[side]);
                continue;
            }
            json_write_open(writer, SIDES[side], '{');
            json_write_real(writer, "self_percent", 100 * profile_calls_share(changes->calls, row->self, side));
            json_write_real(writer, "total_percent", 100 * profile_calls_share(changes->calls, row->total, side));
            json_write_close(writer, '}');
        }
        json_write_close(writer, '}');
    }
    json_write_close(writer, ']');
}

void profile_changes_write_json(FILE *stream, const struct profile_changes *changes)
{
    struct json_writer writer = {.stream = stream};
    double scale = changes->calls->unit == PROFILE_UNIT_FOLDED ? PROFILE_FOLDED_SCALE : 1;

    json_write_open(&writer, NULL, '{');
    json_write_count(&writer, "schema", SCHEMA);
    json_write_open(&writer, "weight", '{');
    for (size_t side = 0; side < PROFILE_SIDES; side++)
        json_write_real(&writer, SIDES[side], (double)changes->calls->totals[side] / scale);
    json_write_close(&writer, '}');
    write_json_rows(&writer, "grew", changes, 0, changes->grown);
    write_json_rows(&writer, "shrank", changes, changes->grown, changes->row_count);
    json_write_count(&writer, "unchanged", changes->unchanged);
    json_write_close(&writer, '}');
    fputc('\n', stream);
}
