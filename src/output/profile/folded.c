/* Folded stacks, written and read: `process;caller;callee WEIGHT`, a stack to a line. */
#include "output/profile/folded.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/text.h"
#include "output/profile/words.h"
#include "output/topology/words.h"

/* flamegraph.pl's mark of a kernel frame. */
#define KERNEL_SUFFIX "_[k]"
#define MAX_TOTAL 1e16
#define MAX_PARSED_MIB 512
#define QUOTED_COLUMNS 60

static const struct profile_event FOLDED_EVENT = {
    "FOLDED",
    "Folded",
    PROFILE_UNIT_FOLDED,
    {{"lines", PROFILE_UNIT_COUNT, "line"}, {"weight", PROFILE_UNIT_FOLDED, "in all"}}};

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static struct slice trim(struct slice text)
{
    while (text.length && is_blank(text.data[0]))
        text = slice_skip(text, 1);
    while (text.length && is_blank(text.data[text.length - 1]))
        text.length--;
    return text;
}

/* Where a number at the end of `text` begins, if a blank is before it; else 0. */
static size_t find_weight(struct slice text)
{
    size_t at = text.length;
    size_t points = 0;

    for (; at && (text.data[at - 1] == '.' || (text.data[at - 1] >= '0' && text.data[at - 1] <= '9')); at--)
        points += text.data[at - 1] == '.';
    return at && is_blank(text.data[at - 1]) && points <= 1 && text.length - at > points ? at : 0;
}

static void write_label(FILE *stream, const struct call_label *label, bool root, bool leaf)
{
    char text[PROFILE_PRINTABLE_SIZE];
    struct slice name = trim(label->name);

    text_printable(name.length ? name : SLICE("[unknown]"), text, sizeof text);
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ':';
    if (root && *text == '#')
        *text = '_'; /* or it would be a comment */
    /* flamegraph.pl takes `worker 2 50` for the two weights of a comparison. */
    size_t number = leaf ? find_weight(slice_of(text)) : 0;
    if (number)
        text[number - 1] = '_';
    fprintf(stream, "%s%s%c", text, label->kernel ? KERNEL_SUFFIX : "", leaf ? ' ' : ';');
}

bool profile_write_folded(FILE *stream, const struct profile_view *view)
{
    const struct profile_view alone = {.profile = view->profile, .by = view->by};
    struct profile_calls *calls = profile_calls_create(&alone, false);

    if (!calls)
        return false;
    uint64_t scale = PROFILE_UNIT_STYLES[calls->unit].folded_scale;
    for (const struct call_row *row = calls->rows; row < calls->rows + calls->row_count; row++) {
        uint64_t weight = row->weights[PROFILE_NEW];
        weight = MAX(1, weight / scale + (2 * (weight % scale) >= scale));
        for (size_t level = 0; level < row->depth; level++)
            write_label(stream, &calls->labels[row->labels[level]], !level, level + 1 == row->depth);
        fprintf(stream, "%" PRIu64 "\n", weight);
    }
    profile_calls_destroy(calls);
    return true;
}

struct lines {
    const char *rest;
    size_t number;
    struct slice line;
};

/* Another tool's stack may begin with `#` too. */
static bool is_comment(struct slice line)
{
    return line.data[0] == '#' && (!find_weight(line) || is_blank(line.data[1]));
}

/* Skips blank lines and comments. */
static bool next_line(struct lines *lines)
{
    while (*lines->rest) {
        size_t length = strcspn(lines->rest, "\n");
        lines->line = trim((struct slice){lines->rest, length});
        lines->rest += length + (lines->rest[length] == '\n');
        lines->number++;
        if (lines->line.length && !is_comment(lines->line))
            return true;
    }
    return false;
}

bool profile_folded_recognize(const char *text)
{
    struct lines lines = {.rest = text};

    return next_line(&lines) && find_weight(lines.line) && !slice_starts_with(lines.line, SLICE("{\""));
}

static struct profile_frame read_frame(struct slice name)
{
    const struct slice suffix = SLICE(KERNEL_SUFFIX);
    bool kernel = name.length > suffix.length && slice_equals(slice_skip(name, name.length - suffix.length), suffix);

    return (struct profile_frame){.name = slice_head(name, name.length - (kernel ? suffix.length : 0)),
                                  .kernel = kernel};
}

/* Reads from the leaf, since it is the root end that a deep stack loses. */
static void add_stack(struct profile *profile, struct slice text, double weight)
{
    struct profile_frame frames[PROFILE_MAX_DEPTH + 1]; /* one more than fits, so that it counts as cut */
    size_t first = ARRAY_LENGTH(frames);

    for (const char *mark; (mark = memrchr(text.data, ';', text.length)); text.length = (size_t)(mark - text.data)) {
        struct slice name = trim(slice_skip(text, (size_t)(mark - text.data) + 1));
        if (first && name.length)
            frames[--first] = read_frame(name);
    }
    const struct profile_stack stack = {
        .process = trim(text),
        .frames = frames + first,
        .depth = ARRAY_LENGTH(frames) - first,
        .values = {1, (uint64_t)round(weight * PROFILE_FOLDED_SCALE)},
    };
    profile_add(profile, &stack);
}

static bool read_stacks(struct profile *profile, const char *name, const char *text, struct error *error)
{
    size_t with_two_weights = 0;
    double total = 0;

    for (struct lines lines = {.rest = text}; next_line(&lines);) {
        size_t at = find_weight(lines.line);
        if (!at)
            return error_set(error,
                             "%s:%zu: not a folded stack, which ends in a space and a weight, as in "
                             "`main;work 12`: %s",
                             name, lines.number, words_fit(lines.line, QUOTED_COLUMNS).text);
        double weight = strtod(lines.line.data + at, NULL);
        total += weight;
        if (total > MAX_TOTAL)
            return error_set(error, "%s:%zu: the weights add up to more than %g", name, lines.number, MAX_TOTAL);
        struct slice stack = trim(slice_head(lines.line, at));
        with_two_weights += find_weight(stack) > 0;
        add_stack(profile, stack, weight);
    }
    if (total * PROFILE_FOLDED_SCALE < 1)
        return error_set(error, "%s: no stack in it has any weight", name);
    if (with_two_weights == profile_total_count(profile))
        return error_set(error, "%s: each line has two weights, so it is a comparison already", name);
    return true;
}

struct profile *profile_folded_parse(const char *name, const char *text, struct error *error)
{
    struct profile *profile = profile_create_for(&FOLDED_EVENT);
    char note[PROFILE_LINE_SIZE];

    if (!profile)
        return error_null(error, "out of memory");
    profile_set_cap(profile, MAX_PARSED_MIB * MIB);
    if (!read_stacks(profile, name, text, error)) {
        profile_destroy(profile);
        return NULL;
    }
    uint64_t cut = profile_facts(profile)->cut;
    if (cut) {
        snprintf(note, sizeof note, "stacks cut: %" PRIu64 ", for being over %d frames deep or past %d MiB of memory",
                 cut, PROFILE_MAX_DEPTH, MAX_PARSED_MIB);
        profile_note(profile, slice_of(note));
    }
    return profile;
}
