#include "tui/draw.h"

#include <curses.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/histogram.h"
#include "graph/trouble.h"
#include "output/topology/notes.h"
#include "output/topology/reasons.h"
#include "talkmap/time.h"
#include "tui/terminal.h"

/* A screen with fewer lines leaves out the figures of the selected edge. */
#define LINES_FOR_DETAILS 10
#define STATEMENT_LINES 4
#define WRAP_INDENT 2
#define LEAST_REASON_COLUMNS 48

static const char KEYS[] = "Keys\n"
                           "  Up, Down, k, j      Move or scroll\n"
                           "  PgUp, PgDn          A page at a time\n"
                           "  Home, End, g, G     To the first or last line\n"
                           "  Enter               Open: edge, then endpoints, then a sample's bodies\n"
                           "  Esc, Backspace      Clear the filter, or go back\n"
                           "  Right, Left, n, N   Next or previous sample\n"
                           "  t                   A SQL edge's statements, in place of its endpoints\n"
                           "  s                   Sort by errors, rate, p50, p99, bytes or name\n"
                           "  r                   Reverse the order\n"
                           "  /                   Filter by name, port or protocol\n"
                           "  p, Space            Pause or resume; capture goes on\n"
                           "  w                   Window of a live run: 30s, 60s or 10s\n"
                           "  L                   Losses, limits and what can't be seen\n"
                           "  ?                   This help\n"
                           "  q, Ctrl-C           Quit\n"
                           "\n"
                           "Columns\n"
                           "  !, ERRORS           Requests and connects in trouble; the selected edge says why\n"
                           "  *                   Failures begin here; the others only pass them on\n"
                           "  BYTES               Sent both ways in the window\n"
                           "  TREND               Calls over the window, or bytes if there are none\n";

static const char *const ORDER_NAMES[ORDER_COUNT] = {"errors", "rate", "p50", "p99", "bytes", "name"};

/* The lines from `top` up to `bottom` that are still free. */
struct area {
    int top;
    int bottom;
};

/* Takes what fits on one line off `line`: up to a space, if one is near the end, and never nothing. */
static struct slice take_piece(struct slice *line, int width)
{
    struct slice piece = terminal_fit_text(*line, width);
    const char *space = piece.length < line->length ? memrchr(piece.data, ' ', piece.length) : NULL;

    if (space && (size_t)(space - piece.data) > piece.length / 2)
        piece.length = (size_t)(space - piece.data) + 1;
    *line = slice_skip(*line, MAX(piece.length, 1));
    return piece;
}

/* Draws wrapped text from its line `first` on, and gives the number of its lines. */
static size_t draw_wrapped(struct slice text, size_t first, struct area area)
{
    size_t count = 0;

    while (text.length) {
        struct slice line = slice_head(text, ascii_find(text, 0, "\n"));
        enum style style = slice_starts_with(line, SLICE(" ")) ? STYLE_PLAIN : STYLE_TITLE;
        int indent = 0;

        text = slice_skip(text, line.length + 1);
        do {
            struct slice piece = take_piece(&line, COLS - indent);
            if (count >= first && count - first < (size_t)(area.bottom - area.top))
                terminal_write(area.top + (int)(count - first), indent, COLS, style, piece);
            count++;
            indent = WRAP_INDENT;
        } while (line.length);
    }
    return count;
}

static void draw_page(struct view *view, struct slice text, size_t *first, struct area area)
{
    size_t count = draw_wrapped(text, 0, (struct area){0});

    view->page_lines = (size_t)(area.bottom - area.top);
    *first = MIN(*first, count - MIN(count, view->page_lines));
    draw_wrapped(text, *first, area);
    if (count > view->page_lines && area.bottom < LINES) {
        char place[64];
        int width =
            snprintf(place, sizeof place, " lines %zu-%zu of %zu", *first + 1, *first + view->page_lines, count);
        terminal_print(LINES - 1, COLS - width, STYLE_STRONG, "%s", place);
    }
}

static void draw_loss_notes(struct view *view, struct area area)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    if (!stream)
        return;
    fputs("Losses and limits since the start\n", stream);
    if (view->data && notes_exist(view->window.sum))
        notes_write(stream, view->window.sum, "  ", "\t ");
    else
        fputs("  Nothing was lost.\n", stream);
    if (fclose(stream) == 0) {
        /* Each note becomes one line again, to be wrapped to the screen. */
        for (char *fold = text; (fold = strstr(fold, "\n\t ")); length -= 2)
            memmove(fold, fold + 2, strlen(fold + 2) + 1);
        draw_page(view, (struct slice){text, length}, &view->overlay_line, area);
    }
    free(text);
}

static void draw_summary(struct view *view, int line)
{
    int column = terminal_print(line, 0, STYLE_TITLE, "talkmap top");
    char text[UNITS_TEXT_SIZE];
    size_t failing = 0;

    if (view->paused)
        column = terminal_print(line, column + 2, STYLE_WARNING, "PAUSED");
    if (!view->data)
        return;
    const struct snapshot *sum = view->window.sum;
    uint64_t span_ns = time_between(sum->start_ns, sum->end_ns);
    for (size_t index = 0; index < sum->edge_count; index++)
        failing += trouble_count(&sum->edges[index].totals) > 0;
    if (view->data->live)
        column = terminal_print(line, column + 2, STYLE_PLAIN, "%s, last %" PRIu64 "s", view->data->backend,
                                span_ns / SECOND_NS);
    else
        column = terminal_print(line, column + 2, STYLE_PLAIN, "%s, %s",
                                view->data->complete ? view->data->backend : "reading",
                                units_format_duration(span_ns, text));
    column =
        terminal_print(line, column + 2, STYLE_PLAIN, "%zu edge%s", sum->edge_count, sum->edge_count == 1 ? "" : "s");
    if (failing)
        column = terminal_print(line, column + 2, STYLE_FAILING, "%zu failing", failing);
    const struct listing *listing = view_listing(view);
    terminal_print(line, column + 2, STYLE_PLAIN, "sort: %s%s", ORDER_NAMES[listing->order],
                   listing->reversed ? ", reversed" : "");
}

static void draw_losses(const struct counters *counters, struct area *area)
{
    if (!counters->lost_events && !counters->gaps && !counters->limit_count)
        return;
    int line = area->top++;
    int column = terminal_print(line, 0, STYLE_WARNING, "Incomplete (L says why):");
    if (counters->lost_events)
        column = terminal_print(line, column, STYLE_WARNING, " %" PRIu64 " events lost;", counters->lost_events);
    if (counters->gaps)
        column = terminal_print(line, column, STYLE_WARNING, " %" PRIu64 " gaps;", counters->gaps);
    for (size_t index = 0; index < counters->limit_count; index++)
        column = terminal_print(line, column, STYLE_WARNING, " limit %s;", counters->limits[index].name);
    if (column < COLS)
        terminal_print(line, column - 1, STYLE_PLAIN, " ");
}

static int draw_count(int line, int column, enum style style, uint64_t count, const char *noun, const char *plural)
{
    return count ? terminal_print(line, column + 2, style, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : plural)
                 : column;
}

static void draw_edge_figures(int line, const struct snapshot_edge *edge)
{
    int column = terminal_print(line, 2, STYLE_PLAIN, "%s", words_protocol(edge).text);
    char text[UNITS_TEXT_SIZE];

    column = draw_count(line, column, STYLE_PLAIN, edge->totals.calls, "call", "s");
    column = draw_count(line, column, STYLE_PLAIN, edge->totals.one_way, "one-way", "");
    column = draw_count(line, column, STYLE_FAILING, edge->totals.errors, "error", "s");
    if (*edge->tls_unread)
        column = terminal_print(line, column + 2, STYLE_WARNING, "not read: %s", edge->tls_unread);
    else if (edge->totals.calls)
        column = terminal_print(line, column + 2, STYLE_PLAIN, "%s", words_statuses(edge, WORDS_MAX_COLUMNS).text);
    if (edge->connect_latency.count)
        column = terminal_print(line, column + 2, STYLE_PLAIN, "connect p99 %s",
                                units_format_duration(latency_percentile_ns(&edge->connect_latency, 99), text));
    if (!trouble_count(&edge->totals))
        draw_count(line, column, STYLE_PLAIN, edge->totals.resets, "reset", "s");
}

/* As many of an edge's reasons as leave the list its room. */
static void choose_reasons(const struct snapshot_edge *edge, struct reasons *reasons)
{
    reasons_list(edge, (size_t)MIN(MAX(COLS - WRAP_INDENT, LEAST_REASON_COLUMNS), WORDS_MAX_COLUMNS), reasons);
    reasons->count = MIN(reasons->count, (size_t)(LINES - LINES_FOR_DETAILS) / 2 + 1);
}

static void draw_reasons(int line, const struct reasons *reasons)
{
    for (size_t index = 0; index < reasons->count; index++)
        terminal_print(line++, WRAP_INDENT, index < reasons->failing ? STYLE_FAILING : STYLE_PLAIN, "%s",
                       reasons->lines[index].text);
}

static const char *why_empty(struct view *view)
{
    if (*view_listing(view)->filter)
        return "  Nothing matches the filter. Esc clears it.";
    if (view->level == LEVEL_EDGES && view->data && view->data->complete)
        return "  The file holds no traffic to show.";
    if (view->level == LEVEL_EDGES)
        return "  Waiting for traffic. Edges appear as processes in the scope talk.";
    const struct snapshot_edge *edge = window_find_edge(&view->window, view->edge_id);
    if (!edge)
        return "  This edge has had no traffic in the window.";
    if (view->of_statements)
        return "  No SQL statements were read on this edge. t lists its endpoints.";
    if (notes_unix_is_unread(edge))
        return "  No endpoints: on a Unix socket they take --unix-payload, and a protocol that talkmap reads.";
    if (edge->totals.waiting)
        return "  No endpoints yet: the callee has answered nothing. Is it hung?";
    if (edge->totals.refused_logins)
        return "  No endpoints: the callee refused the logins.";
    if (edge->totals.failed_connects)
        return "  No endpoints: connects were refused or timed out. Is the callee listening?";
    if (*edge->tls_unread)
        return "  No endpoints: the edge is encrypted, and its TLS can't be read. L says why.";
    return "  No endpoints: the edge is idle or encrypted, or its protocol is not one that talkmap reads.";
}

/* The list has room for only a part of a long one. It takes a fixed share of the screen, so that the list stays still.
 */
static void draw_statement(const struct row *row, struct area *area)
{
    int lines = MIN(STATEMENT_LINES, (area->bottom - area->top) / 3);

    draw_wrapped(slice_of(row_name(row).text), 0, (struct area){area->bottom - lines, area->bottom});
    area->bottom -= lines;
}

static void draw_list(struct view *view, struct area area)
{
    const struct listing *listing = view_listing(view);
    struct reasons reasons;

    if (LINES >= LINES_FOR_DETAILS && view->level == LEVEL_ENDPOINTS) {
        const struct snapshot_edge *edge = window_find_edge(&view->window, view->edge_id);
        terminal_print(area.top++, 0, STYLE_STRONG, "%s", view->edge_name.text);
        if (edge) {
            draw_edge_figures(area.top, edge);
            choose_reasons(edge, &reasons);
            draw_reasons(area.top + 1, &reasons);
            area.top += (int)reasons.count;
        }
        area.top += 2;
        if (view->of_statements && listing->rows.count)
            draw_statement(&listing->rows.items[listing->selected], &area);
    } else if (LINES >= LINES_FOR_DETAILS && listing->rows.count) {
        const struct row *row = &listing->rows.items[listing->selected];
        choose_reasons(row->edge, &reasons);
        area.bottom -= (int)reasons.count;
        draw_reasons(area.bottom, &reasons);
        draw_edge_figures(--area.bottom, row->edge);
        terminal_print(--area.bottom, 0, STYLE_STRONG, "%s", row_name(row).text);
        area.bottom--;
    }
    draw_table(view, area.top, area.bottom - area.top);
    if (!listing->rows.count && ++area.top < area.bottom)
        draw_wrapped(slice_of(why_empty(view)), 0, area);
}

static void draw_sample(struct view *view, struct area area)
{
    if (!view->sample_count) {
        terminal_print(area.top, 0, STYLE_STRONG, "%s", view->endpoint_name.text);
        if (++area.top < area.bottom)
            draw_wrapped(
                SLICE("  No sample of this endpoint: the rules chose none of its calls, or the store was full."), 0,
                area);
        return;
    }
    if (LINES >= LINES_FOR_DETAILS)
        terminal_print(area.top++, 0, STYLE_STRONG, "Sample %zu of %zu  %s", view->sample_index + 1, view->sample_count,
                       view->endpoint_name.text);
    draw_page(view, view->samples[view->sample_index]->text, &view->sample_line, area);
}

static const char *choose_hints(const struct view *view)
{
    static const char *const hints[] = {
        [LEVEL_EDGES] = "? keys  q quit  Enter endpoints  s sort  / filter  p pause",
        [LEVEL_ENDPOINTS] = "? keys  q quit  Enter sample  Esc back  s sort  / filter",
        [LEVEL_SAMPLE] = "? keys  q quit  Esc back  n next sample  Up/Down scroll",
    };

    if (view->level != LEVEL_ENDPOINTS)
        return hints[view->level];
    if (view->of_statements)
        return "? keys  q quit  t endpoints  Esc back  s sort  / filter";
    const struct snapshot_edge *edge = window_find_edge(&view->window, view->edge_id);
    return edge && edge->statement_count ? "? keys  q quit  Enter sample  t statements  Esc back  s sort  / filter"
                                         : hints[view->level];
}

static void draw_hints(struct view *view, int line)
{
    const struct listing *listing = view_listing(view);
    int column = 0;

    if (view->overlay) {
        terminal_print(line, 0, STYLE_TREND, "Esc back  q quit");
        return;
    }
    if (view->typing || (view->level != LEVEL_SAMPLE && *listing->filter))
        column = terminal_print(line, 0, STYLE_WARNING, "Filter: %s%s  ", listing->filter, view->typing ? "_" : "");
    column = terminal_print(line, column, STYLE_TREND, "%s",
                            view->typing ? "Enter keeps it  Esc clears it" : choose_hints(view));
    if (view->level != LEVEL_SAMPLE && listing->rows.count > view->page_lines)
        terminal_print(line, column + 2, STYLE_STRONG, "row %zu of %zu", listing->selected + 1, listing->rows.count);
}

void draw_view(struct view *view)
{
    struct area area = {0, LINES};
    bool lists = !view->overlay && view->level != LEVEL_SAMPLE;

    erase();
    if (LINES > 2) {
        draw_summary(view, area.top++);
        area.bottom--;
    }
    if (LINES > 4 && view->data)
        draw_losses(&view->window.sum->counters, &area);
    if (lists)
        draw_list(view, area);
    if (area.bottom < LINES)
        draw_hints(view, area.bottom);
    if (view->overlay == OVERLAY_KEYS)
        draw_page(view, slice_of(KEYS), &view->overlay_line, area);
    else if (view->overlay == OVERLAY_LOSSES)
        draw_loss_notes(view, area);
    else if (!lists)
        draw_sample(view, area);
    refresh();
}
