/* A flame graph as one SVG file. All of it is drawn here; its script, src/web/svg/flame.js, only moves it. */
#include <math.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/text.h"
#include "output/page.h"
#include "output/profile/words.h"

#define MAX_CALLS 20000

/* In pixels. The script reads what it needs of these from the document. */
#define WIDTH 1200
#define MARGIN 12
#define LINE_HEIGHT 18
#define ROW_HEIGHT 18
#define TITLE_BASELINE 26
#define CONTROLS_HEIGHT 34
#define CHARACTER_WIDTH 7.25
#define TEXT_INSET 3

#define HEADING_CHARACTERS 160
#define LEAST_CHARACTERS 4
/* The change that gets the full colour is never less than this, so that noise stays pale. */
#define LEAST_FULL_POINTS 5.0

struct colour {
    double red, green, blue;
};

static const struct colour NEUTRAL = {226, 228, 232};
static const struct colour USER_SHADES[] = {{250, 150, 95}, {253, 214, 110}};
static const struct colour KERNEL_SHADES[] = {{130, 200, 185}, {175, 222, 190}};
static const struct colour GREW = {248, 108, 96};
static const struct colour SHRANK = {96, 160, 248};

struct drawing {
    FILE *stream;
    const struct profile_calls *calls;
    double floor;
    size_t top;         /* of the root's row */
    double full_points; /* in a comparison */
};

/* Writes at most `most` characters of printable text, as the content of an element or an attribute. */
static void write_escaped(FILE *stream, struct slice text, size_t most)
{
    for (; text.length && most; most--) {
        uint32_t code = 0;
        size_t length = text_decode_utf8(text, &code);
        if (!length || code == 0xfffe || code == 0xffff) /* XML forbids these */
            fputs("&#xfffd;", stream);
        else if (code == '<' || code == '>' || code == '&' || code == '"')
            fprintf(stream, "&#%u;", code);
        else
            fwrite(text.data, 1, length, stream);
        text = slice_skip(text, MAX(length, 1));
    }
}

static size_t count_characters(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void write_fitted(FILE *stream, const char *text, size_t room)
{
    if (count_characters(text) <= room) {
        write_escaped(stream, slice_of(text), room);
    } else if (room >= LEAST_CHARACTERS) {
        write_escaped(stream, slice_of(text), room - 1);
        fputs("…", stream);
    }
}

static struct colour blend(struct colour from, struct colour to, double part)
{
    return (struct colour){from.red + part * (to.red - from.red), from.green + part * (to.green - from.green),
                           from.blue + part * (to.blue - from.blue)};
}

static void write_fill(FILE *stream, struct colour colour)
{
    fprintf(stream, " fill=\"#%02x%02x%02x\"", (unsigned)colour.red, (unsigned)colour.green, (unsigned)colour.blue);
}

static struct colour choose_colour(const struct drawing *drawing, const struct profile_call *call)
{
    if (drawing->calls->view->base) {
        double change = profile_calls_change(drawing->calls, call->total);
        return blend(NEUTRAL, change > 0 ? GREW : SHRANK, sqrt(fmin(fabs(change) / drawing->full_points, 1)));
    }
    if (!call->label || call->depth == 1)
        return NEUTRAL;
    /* By name, so that a function looks the same everywhere. */
    const struct colour *shades = call->label->kernel ? KERNEL_SHADES : USER_SHADES;
    uint64_t hash = hash_bytes(0, call->label->name.data, call->label->name.length);
    return blend(shades[0], shades[1], (double)(hash % 256) / 255);
}

static double find_greatest_change(const struct drawing *drawing, const struct profile_call *call)
{
    double greatest = fabs(profile_calls_change(drawing->calls, call->total));

    for (struct profile_call child = {0}; profile_calls_next(drawing->calls, call, &child);) {
        if (profile_calls_width(drawing->calls, child.total) >= drawing->floor)
            greatest = fmax(greatest, find_greatest_change(drawing, &child));
    }
    return greatest;
}

static void write_figure(const struct drawing *drawing, const char *name, const uint64_t weights[PROFILE_SIDES])
{
    const struct profile_calls *calls = drawing->calls;
    char texts[3][UNITS_TEXT_SIZE];
    char weight[PROFILE_LINE_SIZE];
    char figure[2 * PROFILE_LINE_SIZE];

    profile_words_share(calls, weights, PROFILE_NEW, texts[0]);
    if (!weights[PROFILE_OLD] && !weights[PROFILE_NEW])
        snprintf(figure, sizeof figure, "0");
    else if (calls->view->base)
        snprintf(figure, sizeof figure, "%s → %s, %s points",
                 weights[PROFILE_OLD] ? profile_words_share(calls, weights, PROFILE_OLD, texts[1]) : "0",
                 weights[PROFILE_NEW] ? texts[0] : "0", profile_words_change(calls, weights, texts[2]));
    else
        snprintf(figure, sizeof figure, "%s, %s", profile_words_weight_and_noun(calls, weights[PROFILE_NEW], weight),
                 texts[0]);
    fputs(name, drawing->stream);
    write_escaped(drawing->stream, slice_of(figure), SIZE_MAX);
}

/* What follows a name in its box, so that colour is not the only sign. */
static void make_remark(const struct profile_calls *calls, const struct profile_call *call, char *text, size_t size)
{
    const char *mark = call->label && call->label->kernel ? PROFILE_KERNEL_MARK : "";
    bool compared = calls->view->base && call->label;
    char change[UNITS_TEXT_SIZE];

    if (compared && (!call->total[PROFILE_OLD] || !call->total[PROFILE_NEW]))
        snprintf(text, size, "%s (%s)", mark, call->total[PROFILE_NEW] ? "new" : "gone");
    else if (compared && strcmp(profile_words_change(calls, call->total, change), "0.0") != 0)
        snprintf(text, size, "%s (%s)", mark, change);
    else
        snprintf(text, size, "%s", mark);
}

static void write_call(const struct drawing *drawing, const struct profile_call *call, double start)
{
    const struct profile_calls *calls = drawing->calls;
    FILE *stream = drawing->stream;
    char name[PROFILE_PRINTABLE_SIZE + 2 * UNITS_TEXT_SIZE];
    double share = profile_calls_width(calls, call->total);
    double left = MARGIN + start * (WIDTH - 2 * MARGIN);
    double width = share * (WIDTH - 2 * MARGIN);
    size_t top = drawing->top + call->depth * ROW_HEIGHT;
    size_t length =
        strlen(text_printable(call->label ? call->label->name : SLICE("all"), name, PROFILE_PRINTABLE_SIZE));

    fprintf(stream, "<g class=\"frame%s%s\" data-depth=\"%zu\" data-start=\"%.12g\" data-width=\"%.12g\"",
            call->label && call->label->kernel ? " kernel" : "", call->total[PROFILE_NEW] ? "" : " gone", call->depth,
            start, share);
    if (calls->view->base)
        fprintf(stream, " data-old=\"%.6g\" data-new=\"%.6g\"", profile_calls_share(calls, call->total, PROFILE_OLD),
                profile_calls_share(calls, call->total, PROFILE_NEW));
    fputs(" data-name=\"", stream);
    write_escaped(stream, slice_of(name), SIZE_MAX);
    make_remark(calls, call, name + length, sizeof name - length);
    fprintf(stream, "\" data-remark=\"%s\"><title>", name + length);
    write_escaped(stream, slice_of(name), SIZE_MAX);
    write_figure(drawing, "\ntotal ", call->total);
    write_figure(drawing, "\nself ", call->self);
    fprintf(stream, "</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\"", left, top, width,
            ROW_HEIGHT - 1);
    write_fill(stream, choose_colour(drawing, call));
    fprintf(stream, "/><text x=\"%.2f\" y=\"%zu\">", left + TEXT_INSET, top + ROW_HEIGHT - 5);
    write_fitted(stream, name, (size_t)(fmax(width - 2 * TEXT_INSET, 0) / CHARACTER_WIDTH));
    fputs("</text></g>\n", stream);
}

/* Callers come before their callees, which the script relies on. */
static void write_calls(const struct drawing *drawing, const struct profile_call *call, double start)
{
    write_call(drawing, call, start);
    for (struct profile_call child = {0}; profile_calls_next(drawing->calls, call, &child);) {
        double width = profile_calls_width(drawing->calls, child.total);
        if (width >= drawing->floor)
            write_calls(drawing, &child, start);
        start += width;
    }
}

/* Returns the left edge of the next key. */
static double write_key(FILE *stream, double left, size_t baseline, struct colour colour, const char *text)
{
    fprintf(stream, "<rect x=\"%.0f\" y=\"%zu\" width=\"11\" height=\"11\"", left, baseline - 10);
    write_fill(stream, colour);
    fprintf(stream, "/><text x=\"%.0f\" y=\"%zu\">%s</text>\n", left + 16, baseline, text);
    return left + 32 + CHARACTER_WIDTH * (double)strlen(text);
}

static void write_legend(FILE *stream, bool comparing, size_t baseline)
{
    double left = write_key(stream, MARGIN, baseline, comparing ? GREW : USER_SHADES[0], comparing ? "grew" : "user");

    left = write_key(stream, left, baseline, comparing ? SHRANK : KERNEL_SHADES[0], comparing ? "shrank" : "kernel");
    fprintf(stream, "<text x=\"%.0f\" y=\"%zu\">Callees are below their callers. %s</text>\n", left, baseline,
            comparing ? "Width is the mean of both shares; changes are in percentage points. [k] is the kernel."
                      : "Width is the share of the whole; the order is by name, not by time.");
}

static size_t count_wrapped(const char *line)
{
    return (count_characters(line) + HEADING_CHARACTERS - 1) / HEADING_CHARACTERS;
}

static void write_heading(FILE *stream, const struct profile_heading *heading, bool comparing)
{
    size_t baseline = TITLE_BASELINE + 4;

    fprintf(stream, "<g id=\"heading\"><text id=\"title\" x=\"%d\" y=\"%d\">", MARGIN, TITLE_BASELINE);
    write_escaped(stream, slice_of(heading->lines[0]), SIZE_MAX);
    fputs("</text>\n", stream);
    for (size_t index = 1; index < heading->count; index++) {
        const char *rest = heading->lines[index];
        while (*rest) {
            fprintf(stream, "<text x=\"%d\" y=\"%zu\">", MARGIN, baseline += LINE_HEIGHT);
            write_escaped(stream, slice_of(rest), HEADING_CHARACTERS);
            fputs("</text>\n", stream);
            for (size_t skipped = 0; *rest && skipped < HEADING_CHARACTERS;)
                skipped += (*++rest & 0xc0) != 0x80;
        }
    }
    write_legend(stream, comparing, baseline + LINE_HEIGHT);
    fputs("</g>\n", stream);
}

static void write_embedded(FILE *stream, const char *element, const char *name)
{
    for (const struct page_file *file = PAGE_FILES; file->name; file++) {
        if (!strcmp(file->name, name))
            fprintf(stream, "<%s><![CDATA[\n%.*s]]></%s>\n", element, (int)file->bytes.length, file->bytes.data,
                    element);
    }
}

static void write_document(FILE *stream, const struct profile_calls *calls)
{
    const struct call_floor floor = profile_calls_floor(calls, MAX_CALLS);
    const struct profile_call root = profile_calls_root(calls);
    struct drawing drawing = {.stream = stream, .calls = calls, .floor = floor.width};
    struct profile_heading heading;
    size_t controls = TITLE_BASELINE + 14 + LINE_HEIGHT;

    profile_words_heading(calls, floor.width, &heading);
    for (size_t index = 1; index < heading.count; index++)
        controls += LINE_HEIGHT * count_wrapped(heading.lines[index]);
    drawing.top = controls + CONTROLS_HEIGHT;
    drawing.full_points = fmax(find_greatest_change(&drawing, &root), LEAST_FULL_POINTS);

    fprintf(
        stream,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" font-family=\"monospace\" "
        "font-size=\"12\" data-margin=\"%d\" data-inset=\"%d\" data-character=\"%g\" data-controls=\"%zu\">\n<title>",
        WIDTH, drawing.top + (floor.depth + 1) * ROW_HEIGHT + MARGIN, MARGIN, TEXT_INSET, CHARACTER_WIDTH, controls);
    write_escaped(stream, slice_of(heading.lines[0]), SIZE_MAX);
    fputs("</title>\n", stream);
    write_embedded(stream, "style", "svg/flame.css");
    fputs("<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n", stream);
    write_heading(stream, &heading, calls->view->base);
    if (calls->row_count) {
        write_calls(&drawing, &root, 0);
        write_embedded(stream, "script", "svg/flame.js");
    } else {
        fprintf(stream, "<text x=\"%d\" y=\"%zu\">No stacks.</text>\n", MARGIN, drawing.top);
    }
    fputs("</svg>\n", stream);
}

bool profile_write_svg(FILE *stream, const struct profile_view *view)
{
    struct profile_calls *calls = profile_calls_create(view, false);

    if (!calls)
        return false;
    profile_calls_join_roots(calls);
    write_document(stream, calls);
    profile_calls_destroy(calls);
    return true;
}
