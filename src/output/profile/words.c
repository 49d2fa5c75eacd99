#include "output/profile/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "base/text.h"
#include "output/topology/words.h"
#include "profile/numbered.h"

#define TITLE_COLUMNS 60
#define NAMED_PROCESSES 3
/* With fewer, a share can be off by 20 points. */
#define ENOUGH_SAMPLES 25
#define SHARES_FORMAT "%9s %7s %7s  "

/* What the sides of a comparison are called. A base that began later can't be called old. */
struct side_names {
    const char *prefixes[PROFILE_SIDES];
    const char *columns[PROFILE_SIDES];
    const char *roots[PROFILE_SIDES];
};

static void append(char text[PROFILE_LINE_SIZE], const char *format, ...) __attribute__((format(printf, 2, 3)));

static void append(char text[PROFILE_LINE_SIZE], const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text + used, PROFILE_LINE_SIZE - used, format, arguments);
    va_end(arguments);
}

static void append_printable(char text[PROFILE_LINE_SIZE], struct slice bytes)
{
    size_t used = strlen(text);

    text_printable(bytes, text + used, PROFILE_LINE_SIZE - used);
}

static char *format_counted(const struct profile *profile, uint64_t count, char text[PROFILE_LINE_SIZE])
{
    const char *noun = profile_event(profile)->columns[PROFILE_COUNT].words;

    snprintf(text, PROFILE_LINE_SIZE, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
    return text;
}

char *profile_words_summary(const struct profile *profile, char text[PROFILE_LINE_SIZE])
{
    const struct profile_facts *facts = profile_read_facts(profile);
    const struct profile_column *column = &profile_event(profile)->columns[PROFILE_AMOUNT];
    uint64_t amount = 0;
    char figure[UNITS_TEXT_SIZE];

    for (size_t index = 0; column->unit && index < profile_stack_count(profile); index++)
        amount = profile_sum(amount, profile_numbered_at(profile, index).values[PROFILE_AMOUNT]);
    format_counted(profile, profile_total_count(profile), text);
    if (facts->frequency)
        append(text, " at %" PRIu32 " Hz", facts->frequency);
    if (amount)
        append(text, " (%s %s)", PROFILE_UNIT_STYLES[column->unit].format(amount, figure), column->words);
    if (facts->start_ns && facts->end_ns >= facts->start_ns) {
        append(text, " in %s", units_format_duration(facts->end_ns - facts->start_ns, figure));
        append(text, " from %s", units_format_time(facts->start_ns, figure));
    }
    append(text, "; %" PRIu64 " %s lost, %" PRIu64 " cut", facts->lost, facts->lost == 1 ? "stack" : "stacks",
           facts->cut);
    return text;
}

char *profile_words_method(const struct profile *profile, char text[PROFILE_LINE_SIZE])
{
    const char *method = profile_read_facts(profile)->method;

    snprintf(text, PROFILE_LINE_SIZE, "Taken with %s.", method);
    return *method ? text : NULL;
}

char *profile_words_too_few(const struct profile *profile, char text[PROFILE_LINE_SIZE])
{
    const struct profile_event *event = profile_event(profile);
    uint64_t count = profile_total_count(profile);

    if (strcmp(event->columns[PROFILE_AMOUNT].type, "cpu") != 0 || count >= ENOUGH_SAMPLES)
        return NULL;
    snprintf(text, PROFILE_LINE_SIZE,
             "Too few samples to %s. Profile it for longer, under load or at a higher frequency; a wall or off-CPU "
             "profile shows where it waits.",
             count ? "rely on the shares" : "show where it runs");
    return text;
}

char *profile_words_weight(const struct profile_calls *calls, uint64_t weight, char text[UNITS_TEXT_SIZE])
{
    /* A weight of 0 is written with no unit. */
    return PROFILE_UNIT_STYLES[weight ? calls->unit : PROFILE_UNIT_COUNT].format(weight, text);
}

char *profile_words_weight_and_noun(const struct profile_calls *calls, uint64_t weight, char text[PROFILE_LINE_SIZE])
{
    return calls->column == PROFILE_COUNT ? format_counted(calls->view->profile, weight, text)
                                          : profile_words_weight(calls, weight, text);
}

char *profile_words_share(const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES],
                          enum profile_side side, char text[UNITS_TEXT_SIZE])
{
    double percent = 100 * profile_calls_share(calls, weights, side);

    if (percent < 0.05)
        snprintf(text, UNITS_TEXT_SIZE, "%s", weights[side] ? "<0.1%" : "-");
    else
        snprintf(text, UNITS_TEXT_SIZE, "%.1f%%", percent);
    return text;
}

char *profile_words_change(const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES],
                           char text[UNITS_TEXT_SIZE])
{
    double change = profile_calls_change(calls, weights);

    if (fabs(change) < 0.05)
        snprintf(text, UNITS_TEXT_SIZE, "0.0");
    else
        snprintf(text, UNITS_TEXT_SIZE, "%+.1f", change);
    return text;
}

void profile_words_write_shares(FILE *stream, const struct profile_calls *calls, const uint64_t weights[PROFILE_SIDES])
{
    char texts[3][UNITS_TEXT_SIZE];

    fprintf(stream, SHARES_FORMAT, profile_words_share(calls, weights, PROFILE_OLD, texts[0]),
            profile_words_share(calls, weights, PROFILE_NEW, texts[1]), profile_words_change(calls, weights, texts[2]));
}

static const struct side_names *name_sides(const struct profile_view *view)
{
    static const struct side_names in_order = {{"Old: ", "New: "}, {"OLD", "NEW"}, {"old root", "new one's"}};
    static const struct side_names reversed = {
        {"Baseline (later): ", "Profile (earlier): "}, {"REF", "THIS"}, {"baseline's root", "profile's"}};
    uint64_t start_ns = profile_read_facts(view->profile)->start_ns;

    return start_ns && profile_read_facts(view->base)->start_ns > start_ns ? &reversed : &in_order;
}

void profile_words_write_share_headings(FILE *stream, const struct profile_calls *calls, const char *figure)
{
    const struct side_names *names = name_sides(calls->view);
    char first[UNITS_TEXT_SIZE];

    snprintf(first, sizeof first, "%s %s", figure, names->columns[PROFILE_OLD]);
    fprintf(stream, SHARES_FORMAT, first, names->columns[PROFILE_NEW], "POINTS");
}

void profile_words_write_label(FILE *stream, const struct call_label *label)
{
    text_write_printable(stream, label->name);
    if (label->file.length || label->line) {
        fputs(" (", stream);
        text_write_printable(stream, label->file.length ? label->file : SLICE("?"));
        if (label->line)
            fprintf(stream, ":%" PRIu32, label->line);
        fputc(')', stream);
    }
    fputs(label->kernel ? PROFILE_KERNEL_MARK "\n" : "\n", stream);
}

static void append_processes(const struct profile_calls *calls, char line[PROFILE_LINE_SIZE])
{
    const struct profile_call root = profile_calls_root(calls);
    size_t count = 0;

    for (struct profile_call child = {0}; profile_calls_next(calls, &root, &child); count++) {
        if (count < NAMED_PROCESSES)
            append(line, "%s%s", count ? ", " : " of ", words_fit(child.label->name, TITLE_COLUMNS / 2).text);
    }
    if (count > NAMED_PROCESSES)
        append(line, " and %zu more", count - NAMED_PROCESSES);
}

static void make_title(const struct profile_calls *calls, char line[PROFILE_LINE_SIZE])
{
    const struct profile_view *view = calls->view;

    if (calls->unit == PROFILE_UNIT_FOLDED)
        append(line, "Comparison");
    else
        append(line, "%s %s", profile_event(view->profile)->title, view->base ? "comparison" : "profile");
    if (view->title)
        append(line, " of %s", words_fit(slice_of(view->title), WORDS_MAX_COLUMNS).text);
    else
        append_processes(calls, line);
    if (calls->unit != PROFILE_UNIT_FOLDED)
        append(line, ", by %s", PROFILE_UNIT_STYLES[calls->unit].by);
}

/* Returns an empty line to fill. In a full heading that is the last one again. */
static char *add_line(struct profile_heading *heading)
{
    heading->count += heading->count < PROFILE_HEADING_LINES;
    char *line = heading->lines[heading->count - 1];
    *line = '\0';
    return line;
}

static void describe_side(const struct profile_calls *calls, enum profile_side side, struct profile_heading *heading)
{
    const struct profile *profile = side == PROFILE_OLD ? calls->view->base : calls->view->profile;
    const char *prefix = calls->view->base ? name_sides(calls->view)->prefixes[side] : "";
    struct slice notes = slice_of(profile_read_facts(profile)->notes);
    char text[PROFILE_LINE_SIZE];
    char *line = add_line(heading);

    if (calls->unit == PROFILE_UNIT_FOLDED)
        append(line, "%sa total weight of %s", prefix, profile_words_weight(calls, calls->totals[side], text));
    else
        append(line, "%s%s", prefix, profile_words_summary(profile, text));
    if (profile_words_method(profile, text))
        append(add_line(heading), "%s%s", prefix, text);
    if (profile_words_too_few(profile, text))
        append(add_line(heading), "%s%s", prefix, text);
    /* Five lines are kept for the other side and what follows. */
    for (struct slice sentence; heading->count + 5 < PROFILE_HEADING_LINES && profile_next_note(&notes, &sentence);) {
        line = add_line(heading);
        append(line, "%s", prefix);
        append_printable(line, sentence);
    }
}

void profile_words_heading(const struct profile_calls *calls, double floor, struct profile_heading *heading)
{
    heading->count = 0;
    make_title(calls, add_line(heading));
    if (calls->view->base)
        describe_side(calls, PROFILE_OLD, heading);
    describe_side(calls, PROFILE_NEW, heading);
    if (calls->old_root) {
        const char *const *roots = name_sides(calls->view)->roots;

        append(add_line(heading), "The %s, %s, is shown under the %s name", roots[PROFILE_OLD],
               words_fit(calls->old_root->name, TITLE_COLUMNS).text, roots[PROFILE_NEW]);
    }
    if (floor > 0)
        append(add_line(heading), "Calls under %.2g%% are left out, and count in their callers' totals", 100 * floor);
}

void profile_words_write_heading(FILE *stream, const struct profile_calls *calls, double floor)
{
    struct profile_heading heading;

    profile_words_heading(calls, floor, &heading);
    for (size_t index = 0; index < heading.count; index++)
        fprintf(stream, "%s\n", heading.lines[index]);
    fputc('\n', stream);
}
