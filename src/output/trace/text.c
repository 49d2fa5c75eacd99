/* A trace as a waterfall for a terminal. */
#include <stdlib.h>

#include "base/macros.h"
#include "base/text.h"
#include "output/grpc_names.h"
#include "output/sample/text.h"
#include "output/topology/words.h"
#include "output/trace/traces.h"

#define DEFAULT_COLUMNS 100
#define LEAST_COLUMNS 60
#define MOST_COLUMNS 160
#define MARK_COLUMNS 3
#define STATUS_COLUMNS 12
#define DURATION_COLUMNS 7
#define LEAST_BAR 12
#define MOST_BAR 48
#define LEAST_LABEL 16
#define SERVICE_COLUMNS 24

/* Calls that are alike, and whose parents are in one row. */
struct row {
    const struct trace_span *first;
    size_t parent; /* a row, or TRACE_NO_SPAN */
    size_t count;
    uint64_t total_ns;
    bool has_origin;
    char bar[MOST_BAR + 1];
};

struct waterfall {
    const struct trace *trace;
    struct time_range range;
    struct row rows[TRACE_MAX_SPANS];
    size_t row_count;
    size_t row_of[TRACE_MAX_SPANS];
    size_t label_columns;
    size_t status_columns;
    size_t bar_columns;
    bool has_inference;
};

static bool is_alike(const struct trace_span *one, const struct trace_span *other)
{
    return one->certain == other->certain && !strcmp(one->sample.site->edge_id, other->sample.site->edge_id) &&
           slice_equals(one->sample.endpoint, other->sample.endpoint) &&
           slice_equals(one->sample.status, other->sample.status) &&
           sample_has_failed(&one->sample) == sample_has_failed(&other->sample);
}

static void fold(struct waterfall *fall)
{
    for (size_t index = 0; index < fall->trace->span_count; index++) {
        const struct trace_span *span = &fall->trace->spans[index];
        size_t parent = span->parent == TRACE_NO_SPAN ? TRACE_NO_SPAN : fall->row_of[span->parent];
        struct row *row = fall->rows;

        while (row < fall->rows + fall->row_count && (row->parent != parent || !is_alike(row->first, span)))
            row++;
        if (row == fall->rows + fall->row_count)
            fall->rows[fall->row_count++] = (struct row){.first = span, .parent = parent};
        row->count++;
        row->total_ns += span->sample.duration_ns;
        row->has_origin |= index == fall->trace->origin;
        fall->row_of[index] = (size_t)(row - fall->rows);
        fall->has_inference |= !span->certain;
    }
}

static struct words status_of(const struct sample *sample)
{
    if (!sample->answered)
        return (struct words){"no answer"};
    if (sample->abandoned)
        return (struct words){"abandoned"};
    if (sample->aborted)
        return (struct words){"cut off"};
    return words_fit(sample->grpc_status.length ? grpc_name_status(sample->grpc_status) : sample->status,
                     STATUS_COLUMNS);
}

/* The depth shows only as far as it leaves room for the words. */
static int indent_of(const struct row *row, size_t columns)
{
    return (int)MIN(2 * row->first->depth, columns - LEAST_LABEL);
}

static struct words label_of(const struct row *row, size_t columns)
{
    const struct sample *sample = &row->first->sample;
    const struct call_site *site = sample->site;
    bool by_hostname = site->target_hostname && !strcmp(site->target_service, site->target_name);
    struct words callee =
        words_fit(slice_of(by_hostname ? site->target_hostname : site->target_service), SERVICE_COLUMNS);
    char times[UNITS_TEXT_SIZE] = "";
    char text[2 * WORDS_SIZE + UNITS_TEXT_SIZE + 2];

    if (row->count > 1)
        snprintf(times, sizeof times, "%zu x ", row->count);
    snprintf(text, sizeof text, "%s  %s%s", callee.text, times, words_fit(sample->endpoint, WORDS_MAX_COLUMNS).text);
    return words_fit(slice_of(text), columns - (size_t)indent_of(row, columns));
}

static void lay_out(struct waterfall *fall, size_t columns)
{
    size_t label = LEAST_LABEL;

    for (const struct row *row = fall->rows; row < fall->rows + fall->row_count; row++) {
        size_t width = (size_t)indent_of(row, WORDS_MAX_COLUMNS) + words_width(label_of(row, WORDS_MAX_COLUMNS).text);
        label = MAX(label, width);
        fall->status_columns = MAX(fall->status_columns, words_width(status_of(&row->first->sample).text));
    }
    size_t room = columns - MARK_COLUMNS - fall->status_columns - DURATION_COLUMNS - 3 * strlen("  ");
    fall->label_columns = MIN(label, room - MAX(LEAST_BAR, room / 4));
    fall->bar_columns = MIN(room - fall->label_columns, MOST_BAR);
}

static size_t column_at(const struct waterfall *fall, uint64_t time_ns)
{
    double share = (double)(time_ns - fall->range.start_ns) / (double)MAX(fall->range.end_ns - fall->range.start_ns, 1);

    return MIN((size_t)(share * (double)fall->bar_columns), fall->bar_columns - 1);
}

static void draw_bars(struct waterfall *fall)
{
    for (size_t index = 0; index < fall->trace->span_count; index++) {
        const struct sample *sample = &fall->trace->spans[index].sample;
        char *bar = fall->rows[fall->row_of[index]].bar;
        size_t first = column_at(fall, sample->start_ns);
        size_t drawn = strlen(bar);

        memset(bar + drawn, ' ', first - MIN(first, drawn));
        memset(bar + first, '=', column_at(fall, sample->start_ns + sample->duration_ns) + 1 - first);
    }
}

static void write_row(FILE *stream, const struct waterfall *fall, const struct row *row)
{
    const struct sample *sample = &row->first->sample;
    struct words label = label_of(row, fall->label_columns);
    struct words status = status_of(sample);
    int indent = indent_of(row, fall->label_columns);
    char duration[UNITS_TEXT_SIZE];

    fprintf(stream, "%c%c %*s%s%*s  %s%*s  %*s  %s\n",
            row->has_origin             ? '>'
            : sample_has_failed(sample) ? '!'
                                        : ' ',
            row->first->certain ? ' ' : '~', indent, "", label.text,
            (int)(fall->label_columns - words_width(label.text)) - indent, "", status.text,
            (int)(fall->status_columns - words_width(status.text)), "", DURATION_COLUMNS,
            units_format_duration(row->total_ns, duration), row->bar);
}

/* A row's children all come after it, though not always at once. */
static void write_rows(FILE *stream, const struct waterfall *fall)
{
    size_t parent = TRACE_NO_SPAN;

    for (size_t index = 0; index < fall->row_count || parent != TRACE_NO_SPAN; index++) {
        if (index == fall->row_count) {
            index = parent;
            parent = fall->rows[parent].parent;
        } else if (fall->rows[index].parent == parent) {
            write_row(stream, fall, &fall->rows[index]);
            parent = index;
        }
    }
}

static void write_heading(FILE *stream, const struct waterfall *fall, size_t columns)
{
    const struct trace *trace = fall->trace;
    const struct sample *root = &trace->spans->sample;
    char time[UNITS_TEXT_SIZE];
    char lead[3 * WORDS_SIZE];

    fprintf(stream, "%s  ", units_format_time(fall->range.start_ns, time));
    fprintf(stream, "%s %s\n", columns > LEAST_COLUMNS + strlen("trace ") ? "trace" : "",
            words_fit(trace->id, MIN(columns - strlen(time) - strlen("   "), WORDS_MAX_COLUMNS)).text);
    snprintf(lead, sizeof lead, "%zu call%s, from %s%s%s", trace->span_count, trace->span_count == 1 ? "" : "s",
             words_fit(slice_of(root->site->source_service), SERVICE_COLUMNS).text, root->uri.length ? " to " : "",
             words_fit(root->uri, WORDS_MAX_COLUMNS).text);
    fprintf(stream, "%*s%s\n", MARK_COLUMNS, "",
            words_fit(slice_of(lead), MIN(columns - MARK_COLUMNS, WORDS_MAX_COLUMNS)).text);
}

static void write_trace(FILE *stream, const struct trace *trace, uint64_t index, size_t columns)
{
    struct waterfall *fall = malloc(sizeof *fall);

    if (index)
        fputc('\n', stream);
    if (!fall) {
        fputs("[a trace is left out: out of memory]\n", stream);
        return;
    }
    fall->trace = trace;
    fall->range = trace_time_range(trace);
    fall->row_count = fall->status_columns = 0;
    fall->has_inference = false;
    columns = columns ? MIN(MAX(columns, LEAST_COLUMNS), MOST_COLUMNS) : DEFAULT_COLUMNS;
    fold(fall);
    lay_out(fall, columns);
    draw_bars(fall);
    write_heading(stream, fall, columns);
    write_rows(stream, fall);
    if (fall->has_inference)
        fputs(" ~ its parent is inferred, and may be another request\n", stream);
    if (trace->truncated)
        fputs("   [truncated: calls may be missing]\n", stream);
    if (trace->origin != TRACE_NO_SPAN)
        sample_text_write_cause(stream, ">  origin: ", &trace->spans[trace->origin].sample);
    if (trace->origin != TRACE_NO_SPAN && trace->spans[trace->origin].connect_failed)
        fputs("   the callee failed to connect; `talkmap map` shows where\n", stream);
    free(fall);
}

const struct trace_format TRACE_FORMAT_TEXT = {.name = "text", .write = write_trace};
