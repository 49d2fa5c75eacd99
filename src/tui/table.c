#include <curses.h>
#include <math.h>

#include "base/text.h"
#include "tui/draw.h"
#include "tui/terminal.h"

#define MARK_WIDTH 2
#define LEAST_NAME_WIDTH 28
#define LEAST_PART_WIDTH 8
#define LEAST_TREND_WIDTH 10
#define TREND_LEVELS 7 /* with no full block, so that rows stay apart */
#define WIDE_COLUMNS 110
#define ARROW " -> "

enum field {
    FIELD_PROTOCOL,
    FIELD_RATE,
    FIELD_ERRORS,
    FIELD_P50,
    FIELD_P99,
    FIELD_BYTES,
    FIELD_CALLS,
    FIELD_SAMPLES,
    FIELD_TREND,
    FIELD_COUNT,
};

static const struct {
    const char *title;
    int width;
    enum order order; /* ORDER_COUNT if none sorts by it */
} FIELDS[FIELD_COUNT] = {
    [FIELD_PROTOCOL] = {"PROTOCOL", 10, ORDER_COUNT},
    [FIELD_RATE] = {"RATE/s", 6, ORDER_RATE},
    [FIELD_ERRORS] = {"ERRORS", 6, ORDER_FAILING},
    [FIELD_P50] = {"P50", 6, ORDER_P50},
    [FIELD_P99] = {"P99", 6, ORDER_P99},
    [FIELD_BYTES] = {"BYTES", 6, ORDER_BYTES},
    [FIELD_CALLS] = {"CALLS", 6, ORDER_COUNT},
    [FIELD_SAMPLES] = {"SAMPLES", 7, ORDER_COUNT},
    [FIELD_TREND] = {"TREND", LEAST_TREND_WIDTH, ORDER_COUNT},
};

/* A narrow screen loses the last ones first. */
static const enum field EDGE_FIELDS[] = {FIELD_ERRORS, FIELD_RATE,     FIELD_P99,   FIELD_P50,  FIELD_BYTES,
                                         FIELD_TREND,  FIELD_PROTOCOL, FIELD_CALLS, FIELD_COUNT};
static const enum field ENDPOINT_FIELDS[] = {FIELD_ERRORS,  FIELD_RATE,  FIELD_P99,  FIELD_P50,
                                             FIELD_SAMPLES, FIELD_CALLS, FIELD_COUNT};
static const enum field STATEMENT_FIELDS[] = {FIELD_ERRORS, FIELD_RATE, FIELD_P99, FIELD_P50, FIELD_CALLS, FIELD_COUNT};

struct layout {
    int name_width;
    int gap;                 /* between fields */
    int widths[FIELD_COUNT]; /* 0 for a field that is left out */
};

static struct layout lay_out(const struct rows *rows, const enum field *fields)
{
    static const int trend_widths[] = {ROW_SLOTS, 30, 20, 15, LEAST_TREND_WIDTH};
    struct layout layout = {.gap = COLS >= WIDE_COLUMNS ? 2 : 1};
    int room = COLS - MARK_WIDTH;
    int wanted = LEAST_NAME_WIDTH;

    for (size_t index = 0; index < rows->count; index++) {
        int width = terminal_text_width(slice_of(row_name(&rows->items[index]).text));
        wanted = MAX(wanted, width);
    }
    for (; *fields != FIELD_COUNT; fields++) {
        int reserved = *fields == FIELD_ERRORS || *fields == FIELD_RATE ? LEAST_NAME_WIDTH / 2 : LEAST_NAME_WIDTH;
        if (layout.widths[FIELD_TREND])
            reserved = MIN(wanted, 2 * LEAST_NAME_WIDTH);
        if (room - FIELDS[*fields].width - layout.gap < reserved)
            break;
        layout.widths[*fields] = FIELDS[*fields].width;
        room -= FIELDS[*fields].width + layout.gap;
    }
    for (size_t index = 0; layout.widths[FIELD_PROTOCOL] && index < rows->count; index++) {
        int lacking = (int)words_width(words_protocol(rows->items[index].edge).text) - layout.widths[FIELD_PROTOCOL];
        layout.widths[FIELD_PROTOCOL] += MAX(lacking, 0);
        room -= MAX(lacking, 0);
    }
    for (size_t index = 0; layout.widths[FIELD_TREND] == LEAST_TREND_WIDTH && index < ARRAY_LENGTH(trend_widths);
         index++) {
        if (room - (trend_widths[index] - LEAST_TREND_WIDTH) < wanted)
            continue;
        layout.widths[FIELD_TREND] = trend_widths[index];
        room -= trend_widths[index] - LEAST_TREND_WIDTH;
    }
    layout.name_width = MIN(room, wanted + LEAST_NAME_WIDTH / 2);
    return layout;
}

static const char *format_field(const struct view *view, const struct row *row, enum field field,
                                char text[UNITS_TEXT_SIZE])
{
    switch (field) {
    case FIELD_PROTOCOL:
        return text_printable(slice_of(words_protocol(row->edge).text), text, UNITS_TEXT_SIZE);
    case FIELD_RATE:
        return row->calls ? units_format_count(snapshot_rate(view->window.sum, row->calls), text) : "-";
    case FIELD_ERRORS:
        return row->attempts ? words_percent(row->failures, row->attempts, text) : "-";
    case FIELD_P50:
    case FIELD_P99:
        return row->calls ? units_format_duration(field == FIELD_P50 ? row->p50_ns : row->p99_ns, text) : "-";
    case FIELD_BYTES:
        return units_format_size(row->bytes, text);
    default:
        return units_format_count((double)(field == FIELD_CALLS ? row->calls : row->samples), text);
    }
}

static void draw_cell(int line, int column, int width, enum field field, enum style style, const char *text)
{
    int indent = field == FIELD_PROTOCOL || field == FIELD_TREND ? 0 : MAX(width - (int)strlen(text), 0);

    terminal_write(line, column + indent, width - indent, style, slice_of(text));
}

/* Each row has its own scale, from 0 to its highest bar. */
static void draw_trend(int line, int column, int width, enum style style, const struct row *row)
{
    static const char *const blocks[TREND_LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇"};
    static const char *const marks[TREND_LEVELS] = {"_", ".", ":", "-", "=", "*", "#"};
    float bars[ROW_SLOTS] = {0};
    float highest = 0;

    for (int slot = 0; slot < ROW_SLOTS; slot++) {
        float *bar = &bars[slot * width / ROW_SLOTS];
        *bar += row->trend[slot];
        highest = MAX(highest, *bar);
    }
    for (int index = 0; index < width; index++) {
        const char *bar = " ";
        if (bars[index] > 0)
            bar = (terminal_has_unicode() ? blocks : marks)[lroundf(bars[index] / highest * (TREND_LEVELS - 1))];
        terminal_write(line, column + index, 1, style, slice_of(bar));
    }
}

static struct words shorten(const char *text, int width)
{
    return words_fit(slice_of(text), (size_t)MIN(MAX(width, LEAST_PART_WIDTH), WORDS_MAX_COLUMNS));
}

/* Where both don't fit, the longer of caller and callee loses its middle first. */
static void draw_name(int line, int width, enum style style, const struct row *row)
{
    struct row_name name = row_name(row);
    bool fits = terminal_text_width(slice_of(name.text)) <= width;

    if (!fits && row->edge) {
        const char *callee = name.text + strlen(row->source) + strlen(ARROW);
        int room = width - (int)strlen(ARROW);
        int beside_callee = room - terminal_text_width(slice_of(callee));
        struct words source = shorten(row->source, MAX(room * 2 / 5, beside_callee));
        struct words target = shorten(callee, room - terminal_text_width(slice_of(source.text)));
        snprintf(name.text, sizeof name.text, "%s" ARROW "%s", source.text, target.text);
    } else if (!fits) {
        snprintf(name.text, sizeof name.text, "%s", shorten(name.text, width).text);
    }
    terminal_write(line, MARK_WIDTH, width, style, slice_of(name.text));
}

static void draw_row(const struct view *view, const struct layout *layout, int line, const struct row *row,
                     bool selected)
{
    enum style style = row->failures ? STYLE_FAILING : STYLE_PLAIN;
    int column = MARK_WIDTH + layout->name_width + layout->gap;
    char text[UNITS_TEXT_SIZE];

    if (selected) {
        style = row->failures ? STYLE_SELECTED_FAILING : STYLE_SELECTED;
        terminal_fill(line, style);
    }
    terminal_print(line, 0, style, "%c%c", selected ? '>' : ' ', row->is_origin ? '*' : row->failures ? '!' : ' ');
    draw_name(line, layout->name_width, style, row);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        int width = layout->widths[field];
        if (!width)
            continue;
        if (field == FIELD_TREND)
            draw_trend(line, column, width, row->failures ? STYLE_FAILING : STYLE_TREND, row);
        else
            draw_cell(line, column, width, field, style, format_field(view, row, field, text));
        column += width + layout->gap;
    }
}

static void draw_titles(const struct layout *layout, int line, const char *name, enum order order)
{
    int column = MARK_WIDTH + layout->name_width + layout->gap;

    terminal_write(line, MARK_WIDTH, layout->name_width, order == ORDER_NAME ? STYLE_TITLE : STYLE_STRONG,
                   slice_of(name));
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        int width = layout->widths[field];
        if (!width)
            continue;
        draw_cell(line, column, width, field, FIELDS[field].order == order ? STYLE_TITLE : STYLE_STRONG,
                  FIELDS[field].title);
        column += width + layout->gap;
    }
}

void draw_table(struct view *view, int line, int height)
{
    struct listing *listing = view_listing(view);
    bool of_edges = view->level == LEVEL_EDGES;
    const enum field *detail_fields = view->of_statements ? STATEMENT_FIELDS : ENDPOINT_FIELDS;
    const char *detail_title = view->of_statements ? "STATEMENT" : "ENDPOINT";
    struct layout layout = lay_out(&listing->rows, of_edges ? EDGE_FIELDS : detail_fields);
    size_t room = (size_t)MAX(height - 1, 1);
    size_t first =
        MIN(listing->first_shown, MIN(listing->selected, listing->rows.count - MIN(listing->rows.count, room)));

    listing->first_shown = listing->selected >= first + room ? listing->selected - room + 1 : first;
    view->page_lines = room;
    if (height > 1)
        draw_titles(&layout, line++, of_edges ? "CALLER" ARROW "CALLEE" : detail_title, listing->order);
    for (size_t index = listing->first_shown; index < MIN(listing->rows.count, listing->first_shown + room); index++)
        draw_row(view, &layout, line++, &listing->rows.items[index], index == listing->selected);
}
