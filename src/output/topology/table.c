#include <inttypes.h>
#include <stdlib.h>

#include "base/histogram.h"
#include "base/macros.h"
#include "graph/trouble.h"
#include "output/topology/notes.h"
#include "output/topology/reasons.h"
#include "output/topology/topology.h"
#include "output/topology/words.h"
#include "proto/protocols.h"
#include "talkmap/time.h"

#define COLUMNS 100
#define MARK_WIDTH 2
#define ARROW " -> "
#define ARROW_WIDTH 4
#define DETAIL_INDENT "      "
#define PATH_BELOW " (unix)"
#define FAILING_ENDPOINTS 3

enum figure {
    FIGURE_PROTOCOL,
    FIGURE_CALLS,
    FIGURE_RATE,
    FIGURE_ERRORS,
    FIGURE_P50,
    FIGURE_P99,
    FIGURE_SENT,
    FIGURE_RECEIVED,
    FIGURES,
};

struct cells {
    char text[FIGURES][UNITS_TEXT_SIZE];
};

static const struct cells HEADINGS = {{"PROTO", "CALLS", "RATE/s", "ERRORS", "P50", "P99", "SENT", "RECV"}};

struct row {
    const struct snapshot_edge *edge;
    size_t caller_width;
    size_t callee_width;
    bool path_below; /* its socket's path has a line of its own */
};

struct layout {
    const struct snapshot *snapshot;
    struct words *labels;
    struct row *rows; /* the idle ones last */
    size_t row_count; /* without those that are folded into one line */
    size_t caller_width;
    size_t callee_width;
    size_t figure_widths[FIGURES];
    size_t gap;
};

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static const char *label_of(const struct layout *layout, const struct snapshot_node *node)
{
    return layout->labels[node - layout->snapshot->nodes].text;
}

static struct words callee_of(const struct layout *layout, const struct snapshot_edge *edge)
{
    return words_callee(edge, label_of(layout, edge->target));
}

static struct words place_of(const struct row *row)
{
    return row->path_below ? (struct words){PATH_BELOW} : words_place(row->edge);
}

static bool is_idle(const struct snapshot_edge *edge)
{
    const struct edge_totals *totals = &edge->totals;

    return !totals->request_bytes && !totals->response_bytes && !totals->calls && !totals->one_way &&
           !trouble_count(totals);
}

static int compare_rows(const void *left, const void *right)
{
    const struct snapshot_edge *edges[] = {((const struct row *)left)->edge, ((const struct row *)right)->edge};
    uint64_t weights[2][7];

    for (size_t side = 0; side < 2; side++) {
        const struct edge_totals *totals = &edges[side]->totals;
        /* Refused connects alone come second, or one port scan would bury a failing service. */
        weights[side][0] = trouble_begins_here(totals);
        weights[side][1] = trouble_count(totals) - totals->failed_connects;
        weights[side][2] = totals->failed_connects;
        weights[side][3] = totals->calls;
        weights[side][4] = totals->request_bytes + totals->response_bytes;
        weights[side][5] = totals->one_way;
        weights[side][6] = totals->connections + totals->open_connections;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(weights[0]); index++) {
        if (weights[0][index] != weights[1][index])
            return COMPARE(weights[1][index], weights[0][index]);
    }
    return COMPARE(edges[0], edges[1]);
}

static struct cells cells_of(const struct snapshot *snapshot, const struct snapshot_edge *edge)
{
    const struct edge_totals *totals = &edge->totals;
    struct cells cells = {{"", "-", "-", "-", "-", "-", "", ""}};
    double rate = snapshot_rate(snapshot, totals->calls);

    snprintf(cells.text[FIGURE_PROTOCOL], UNITS_TEXT_SIZE, "%.*s", UNITS_TEXT_SIZE - 1, words_protocol(edge).text);
    if (totals->calls) {
        units_format_count((double)totals->calls, cells.text[FIGURE_CALLS]);
        words_percent(totals->errors, totals->calls, cells.text[FIGURE_ERRORS]);
        units_format_duration(latency_percentile_ns(&edge->latency, 50), cells.text[FIGURE_P50]);
        units_format_duration(latency_percentile_ns(&edge->latency, 99), cells.text[FIGURE_P99]);
    }
    if (rate >= 0.01)
        units_format_count(rate, cells.text[FIGURE_RATE]);
    else if (rate > 0)
        snprintf(cells.text[FIGURE_RATE], UNITS_TEXT_SIZE, "<0.01");
    units_format_size(totals->request_bytes, cells.text[FIGURE_SENT]);
    units_format_size(totals->response_bytes, cells.text[FIGURE_RECEIVED]);
    return cells;
}

static void widen_figures(struct layout *layout, const struct cells *cells)
{
    for (size_t figure = 0; figure < FIGURES; figure++)
        layout->figure_widths[figure] = MAX(layout->figure_widths[figure], strlen(cells->text[figure]));
}

/* The columns that the figures leave to the two names. */
static size_t room_for_names(const struct layout *layout)
{
    size_t room = COLUMNS - MARK_WIDTH - ARROW_WIDTH;

    for (size_t figure = 0; figure < FIGURES; figure++)
        room -= layout->figure_widths[figure] + layout->gap;
    return room;
}

static void measure_names(struct layout *layout, struct row *row)
{
    const struct snapshot_edge *edge = row->edge;
    size_t label_width = words_width(callee_of(layout, edge).text);
    struct words place = words_place(edge);
    size_t place_width = words_width(place.text);

    row->caller_width = words_width(label_of(layout, edge->source));
    row->path_below =
        edge->transport == TRANSPORT_UNIX && place_width > strlen(PATH_BELOW) &&
        (!strstr(place.text, edge->path) || row->caller_width + label_width + place_width > room_for_names(layout));
    row->callee_width = label_width + words_width(place_of(row).text);
    layout->caller_width = MAX(layout->caller_width, row->caller_width);
    layout->callee_width = MAX(layout->callee_width, row->callee_width);
}

static void fit_names(struct layout *layout)
{
    layout->caller_width = layout->callee_width = strlen("CALLER");
    layout->gap = 1;
    for (size_t index = 0; index < layout->row_count; index++)
        measure_names(layout, &layout->rows[index]);
    size_t wanted = layout->caller_width + layout->callee_width;
    if (wanted + FIGURES <= room_for_names(layout))
        layout->gap = 2;
    size_t room = room_for_names(layout);
    if (wanted > room) {
        size_t spare = room - MIN(layout->callee_width, room);
        layout->caller_width = MIN(layout->caller_width, MAX(spare, room * 2 / 5));
        layout->callee_width = room - layout->caller_width;
    }
}

static void lay_out(struct layout *layout)
{
    const struct snapshot *snapshot = layout->snapshot;

    for (size_t index = 0; index < snapshot->edge_count; index++) {
        layout->rows[index].edge = &snapshot->edges[index];
        layout->row_count += !is_idle(&snapshot->edges[index]);
    }
    qsort(layout->rows, snapshot->edge_count, sizeof *layout->rows, compare_rows);
    /* Folding a single one would save no line. */
    layout->row_count += layout->row_count + 1 == snapshot->edge_count;
    widen_figures(layout, &HEADINGS);
    for (size_t index = 0; index < layout->row_count; index++) {
        struct cells cells = cells_of(snapshot, layout->rows[index].edge);
        widen_figures(layout, &cells);
    }
    fit_names(layout);
}

static void pad(FILE *stream, size_t columns)
{
    fprintf(stream, "%*s", (int)columns, "");
}

static void write_figures(FILE *stream, const struct layout *layout, const struct cells *cells)
{
    for (size_t figure = 0; figure < FIGURES; figure++) {
        int width = (int)layout->figure_widths[figure];
        pad(stream, layout->gap);
        fprintf(stream, "%*s", figure == FIGURE_PROTOCOL ? -width : width, cells->text[figure]);
    }
    fputc('\n', stream);
}

/* A long name borrows from the other's column. Two that are too long together push the figures to the next line. */
static void write_names(FILE *stream, const struct layout *layout, const struct row *row)
{
    size_t room = layout->caller_width + layout->callee_width;
    size_t caller_width = MAX(row->caller_width, MIN(layout->caller_width, room - MIN(row->callee_width, room)));
    size_t used = MARK_WIDTH + caller_width + ARROW_WIDTH + row->callee_width;
    size_t figures_start = MARK_WIDTH + ARROW_WIDTH + room;

    fprintf(stream, "%s %s", trouble_count(&row->edge->totals) ? "!" : " ", label_of(layout, row->edge->source));
    if (used > COLUMNS)
        fputs("\n   ", stream);
    else
        pad(stream, caller_width - row->caller_width);
    fprintf(stream, ARROW "%s%s", callee_of(layout, row->edge).text, place_of(row).text);
    if (used > figures_start)
        fputc('\n', stream);
    pad(stream, used > figures_start ? figures_start : figures_start - used);
}

/* The endpoint with most errors among those that rank below `earlier`; NULL if no other has any. */
static const struct snapshot_endpoint *next_failing(const struct snapshot_edge *edge,
                                                    const struct snapshot_endpoint *earlier)
{
    const struct snapshot_endpoint *worst = NULL;

    for (size_t index = 0; index < edge->endpoint_count; index++) {
        const struct snapshot_endpoint *endpoint = &edge->endpoints[index];
        bool below = !earlier || endpoint->errors < earlier->errors ||
                     (endpoint->errors == earlier->errors && endpoint > earlier);
        if (below && endpoint->errors > (worst ? worst->errors : 0))
            worst = endpoint;
    }
    return worst;
}

static void write_failures(FILE *stream, const struct snapshot_edge *edge)
{
    const struct edge_totals *totals = &edge->totals;
    const struct snapshot_endpoint *endpoint = next_failing(edge, NULL);
    uint64_t untold = totals->errors;
    struct reasons reasons;

    for (size_t shown = 0; endpoint && shown < FAILING_ENDPOINTS; shown++, endpoint = next_failing(edge, endpoint)) {
        char lead[COLUMNS];
        int width = snprintf(lead, sizeof lead, DETAIL_INDENT "%" PRIu64 " of %" PRIu64 " failed: ", endpoint->errors,
                             endpoint->calls);
        fprintf(stream, "%s%s\n", lead, words_fit(endpoint->name, COLUMNS - (size_t)width).text);
        untold -= endpoint->errors;
    }
    if (untold)
        fprintf(stream, DETAIL_INDENT "%" PRIu64 " more failed on other endpoints\n", untold);
    /* A protocol's own error code is the best hint at the cause. */
    const struct protocol *protocol = protocol_named(edge->protocol);
    if (totals->errors && !(protocol && protocol->errors_are_5xx))
        fprintf(stream, DETAIL_INDENT "%s\n", words_statuses(edge, COLUMNS - strlen(DETAIL_INDENT)).text);
    reasons_list(edge, COLUMNS - strlen(DETAIL_INDENT), &reasons);
    for (size_t index = 0; index < reasons.count; index++)
        fprintf(stream, DETAIL_INDENT "%s\n", reasons.lines[index].text);
}

static void write_row(FILE *stream, const struct layout *layout, const struct row *row)
{
    const struct snapshot_edge *edge = row->edge;
    struct cells cells = cells_of(layout->snapshot, edge);

    write_names(stream, layout, row);
    write_figures(stream, layout, &cells);
    if (row->path_below)
        fprintf(stream, DETAIL_INDENT "%s\n", words_fit(slice_of(edge->path), COLUMNS - strlen(DETAIL_INDENT)).text);
    write_failures(stream, edge);
    if (edge->totals.one_way)
        fprintf(stream, DETAIL_INDENT "%" PRIu64 " one-way message%s\n", edge->totals.one_way,
                plural(edge->totals.one_way));
}

/* Names as many as fit, those with most connections first. */
static void write_idle(FILE *stream, const struct layout *layout)
{
    static const char rest[] = ", ...";
    const struct row *row = layout->rows + layout->row_count;
    const struct row *end = layout->rows + layout->snapshot->edge_count;
    size_t used = (size_t)fprintf(stream, "  %td idle edges with no bytes", end - row);

    for (const char *separator = ": "; row < end; row++, separator = ", ") {
        char name[3 * WORDS_SIZE + 8];
        snprintf(name, sizeof name, "%s%s" ARROW "%s%s", separator, label_of(layout, row->edge->source),
                 callee_of(layout, row->edge).text, words_place(row->edge).text);
        used += words_width(name);
        if (used + (row + 1 < end ? strlen(rest) : 0) > COLUMNS) {
            fputs(*separator == ',' ? rest : "", stream);
            break;
        }
        fputs(name, stream);
    }
    fputc('\n', stream);
}

static void write_window(FILE *stream, const struct snapshot *snapshot)
{
    char text[UNITS_TEXT_SIZE];

    if (notes_unwatched_ns(snapshot))
        fprintf(stream, "the %s watched of ", units_format_duration(snapshot->watched_ns, text));
    fprintf(stream, "%s (%s)", units_format_duration(time_between(snapshot->start_ns, snapshot->end_ns), text),
            snapshot->backend);
}

static void write_summary(FILE *stream, const struct snapshot *snapshot)
{
    char calls_text[UNITS_TEXT_SIZE];
    uint64_t calls = 0;
    size_t failing = 0;

    for (size_t index = 0; index < snapshot->edge_count; index++) {
        calls += snapshot->edges[index].totals.calls;
        failing += trouble_count(&snapshot->edges[index].totals) != 0;
    }
    fprintf(stream, "%zu edge%s", snapshot->edge_count, plural(snapshot->edge_count));
    if (failing)
        fprintf(stream, ", %zu failing (!)", failing);
    fprintf(stream, ", %s call%s in ", units_format_count((double)calls, calls_text), plural(calls));
    write_window(stream, snapshot);
    fputs("\n\n", stream);
}

static bool write_edges(FILE *stream, const struct snapshot *snapshot)
{
    struct layout layout = {.snapshot = snapshot,
                            .labels = words_label_nodes(snapshot),
                            .rows = calloc(snapshot->edge_count, sizeof *layout.rows)};
    bool ready = layout.labels && layout.rows;

    if (!ready)
        goto cleanup;
    lay_out(&layout);
    write_summary(stream, snapshot);
    pad(stream, MARK_WIDTH);
    fprintf(stream, "%-*s%-*s", (int)layout.caller_width + ARROW_WIDTH, "CALLER", (int)layout.callee_width, "CALLEE");
    write_figures(stream, &layout, &HEADINGS);
    for (size_t index = 0; index < layout.row_count; index++)
        write_row(stream, &layout, &layout.rows[index]);
    if (layout.row_count < snapshot->edge_count)
        write_idle(stream, &layout);
cleanup:
    free(layout.labels);
    free(layout.rows);
    return ready;
}

static void write_nothing_seen(FILE *stream, const struct snapshot *snapshot)
{
    if (!strcmp(snapshot->backend, "file")) {
        fputs("No traffic seen in this capture.\n"
              "Check that it holds TCP or UDP packets, and that --port does not leave them out.\n",
              stream);
        return;
    }
    fputs("No traffic seen in ", stream);
    write_window(stream, snapshot);
    fputs(".\nTry a longer --duration or a wider scope; `talkmap doctor` says what this capture can't see.\n", stream);
}

bool topology_write_table(FILE *stream, const struct snapshot *snapshot)
{
    if (!snapshot->edge_count)
        write_nothing_seen(stream, snapshot);
    else if (!write_edges(stream, snapshot))
        return false;
    if (notes_exist(snapshot))
        fputc('\n', stream);
    notes_write(stream, snapshot, "Note: ", "      ");
    return true;
}
