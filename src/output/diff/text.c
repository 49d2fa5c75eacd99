/* A comparison as a table and as JSON. */
#include <math.h>

#include "base/json_writer.h"
#include "base/macros.h"
#include "output/diff/diff.h"
#include "output/topology/json.h"
#include "output/topology/reasons.h"
#include "output/topology/words.h"
#include "talkmap/time.h"

#define SCHEMA 1
/* What 100 columns leave for a caller and a callee together. */
#define NAME_COLUMNS 52
#define VALUE_COLUMNS 10
#define REASON_COLUMNS 84
#define PART_INDENT "           "
#define SHOWN_PARTS 8

static const char *const KINDS[DIFF_KINDS] = {"added", "removed", "changed"};
static const char *const SIDES[DIFF_SIDES] = {"old", "new"};

static const struct {
    const char *key;
    const char *heading;
} MEASURE_NAMES[MEASURES] = {
    {"calls_per_second", "calls/s"},
    {"bytes_per_second", "bytes/s"},
    {"error_percent", "errors"},
    {"mean_ms", "mean"},
    {"p50_ms", "p50"},
    {"p95_ms", "p95"},
    {"p99_ms", "p99"},
    {"protocol", "protocol"},
};

struct layout {
    size_t caller;
    size_t callee;
};

static const struct diff_side *latest_side(const struct diff_row *row)
{
    return &row->sides[row->kind == DIFF_REMOVED ? DIFF_OLD : DIFF_NEW];
}

static const char *caller_service(const struct diff_side *side)
{
    return side->several_callers ? side->busiest->source.name : side->busiest->source.service;
}

static const char *callee_service(const struct diff_side *side)
{
    return side->several_callees ? side->busiest->target.name : side->busiest->target.service;
}

static struct words name_node(const struct diff_row *row, const struct diff_node *node, const char *service,
                              const char *place, size_t columns)
{
    const char *alias = node->is_address && strcmp(service, node->name) != 0 ? service : node->hostname;
    char text[1024];

    if (*alias)
        snprintf(text, sizeof text, "%.255s (%.255s)%.255s", alias, node->name, place);
    else if (row->shares_names && *node->container_or_unit && latest_side(row)->edge_count == 1)
        snprintf(text, sizeof text, "%.255s (%.255s)%.255s", service, node->container_or_unit, place);
    else
        snprintf(text, sizeof text, "%.255s%.255s", service, place);
    return words_fit(slice_of(text), columns);
}

static struct words name_caller(const struct diff_row *row, size_t columns)
{
    return name_node(row, &latest_side(row)->busiest->source, caller_service(latest_side(row)), "", columns);
}

static struct words name_callee(const struct diff_row *row, size_t columns)
{
    const struct diff_edge *edge = latest_side(row)->busiest;
    const char *udp = strcmp(edge->transport, "udp") ? "" : "/udp";
    bool named = edge->target.is_address && strcmp(edge->target.name, SNAPSHOT_OTHER) != 0;
    char place[256];

    if (!strcmp(edge->transport, "unix"))
        snprintf(place, sizeof place, " %s", *edge->path && !named ? edge->path : "(unix)");
    else if (named || !edge->port)
        snprintf(place, sizeof place, "%s%s", named ? "" : ":*", udp);
    else
        snprintf(place, sizeof place, ":%u%s", edge->port, udp);
    return name_node(row, &edge->target, callee_service(latest_side(row)), place, columns);
}

static struct layout measure_names(const struct diff *diff)
{
    struct layout layout = {8, 8};

    for (const struct diff_row *row = diff->rows; row < diff->rows + diff->row_count; row++) {
        size_t caller = words_width(name_caller(row, NAME_COLUMNS).text);
        size_t callee = words_width(name_callee(row, NAME_COLUMNS).text);
        layout = (struct layout){MAX(layout.caller, caller), MAX(layout.callee, callee)};
    }
    layout.caller = MIN(layout.caller, MAX(NAME_COLUMNS / 2, NAME_COLUMNS - layout.callee));
    layout.callee = MIN(layout.callee, NAME_COLUMNS - layout.caller);
    return layout;
}

static uint64_t to_whole(double value)
{
    return (uint64_t)fmin(round(value), 0x1p63);
}

static struct words show_value(const struct diff_side *side, size_t measure)
{
    char text[UNITS_TEXT_SIZE] = "-";

    if (side->busiest && measure == MEASURE_PROTOCOL)
        return words_fit(slice_of(side->busiest->protocol), VALUE_COLUMNS);
    if (!side->busiest || isnan(side->values[measure]))
        return words_fit(slice_of(text), VALUE_COLUMNS);
    if (measure == MEASURE_CALL_RATE)
        units_format_count(fmin(side->values[measure], 0x1p63), text);
    else if (measure == MEASURE_BYTE_RATE)
        units_format_size(to_whole(side->values[measure]), text);
    else if (measure == MEASURE_ERRORS)
        words_percent(to_whole(side->counts.failures), to_whole(side->counts.attempts), text);
    else
        units_format_duration(to_whole(side->values[measure] * (double)MILLISECOND_NS), text);
    return words_fit(slice_of(text), VALUE_COLUMNS);
}

/* Any edge shows its failures. One that came or went, or changed only in its parts, shows how busy it is. */
static bool is_shown(const struct diff_row *row, size_t measure)
{
    const struct diff_counts *counts = &latest_side(row)->counts;

    if (measure == MEASURE_ERRORS && counts->failures > 0)
        return true;
    for (size_t other = 0; other < MEASURES; other++) {
        if (row->changed[other])
            return row->changed[measure];
    }
    return measure == (counts->calls > 0 ? MEASURE_CALL_RATE : MEASURE_BYTE_RATE);
}

static int padding(const char *text, size_t columns)
{
    return (int)columns - (int)words_width(text);
}

static void write_names(FILE *stream, const struct layout *layout, const char *kind, const char *caller,
                        const char *arrow, const char *callee)
{
    fprintf(stream, "%-7s  %s%*s %2s %s%*s  ", kind, caller, padding(caller, layout->caller), "", arrow, callee,
            padding(callee, layout->callee), "");
}

static void write_values(FILE *stream, const char *heading, const char *old, const char *new, bool marked)
{
    fprintf(stream, "%-8s %*s%s %*s%s%s\n", heading, padding(old, VALUE_COLUMNS), "", old, padding(new, VALUE_COLUMNS),
            "", new, marked ? " !" : "");
}

static bool is_failing(const struct diff_row *row)
{
    return row->sides[DIFF_NEW].counts.failures > 0;
}

static void write_reasons(FILE *stream, const struct diff_row *row)
{
    struct reasons reasons;

    for (size_t name = 0; name < DIFF_SIDES; name++) {
        const struct diff_side *side = &row->sides[name];
        reasons_list(&(struct snapshot_edge){.totals = side->totals, .login_error = side->login_error}, REASON_COLUMNS,
                     &reasons);
        for (size_t index = 0; index < reasons.count; index++)
            fprintf(stream, "%14s%s%s\n", index ? "" : SIDES[name], index ? "  " : ": ", reasons.lines[index].text);
    }
}

static void write_measure(FILE *stream, const struct diff_row *row, size_t measure)
{
    write_values(stream, MEASURE_NAMES[measure].heading, show_value(&row->sides[DIFF_OLD], measure).text,
                 show_value(&row->sides[DIFF_NEW], measure).text, measure == MEASURE_ERRORS && is_failing(row));
}

/* A name that is too long to stand before its figures has a line of its own. */
static void write_part(FILE *stream, const struct layout *layout, const struct diff_row *part)
{
    struct words name = words_fit(part->part_name, 100 - strlen(PART_INDENT));
    size_t columns = layout->caller + layout->callee + strlen("  ");

    if (words_width(name.text) > columns) {
        fprintf(stream, PART_INDENT "%s\n", name.text);
        *name.text = '\0';
    }
    for (size_t measure = 0; measure < MEASURES; measure++) {
        if (!is_shown(part, measure))
            continue;
        fprintf(stream, PART_INDENT "%s%*s  ", name.text, padding(name.text, columns), "");
        write_measure(stream, part, measure);
        *name.text = '\0';
    }
}

static void write_parts(FILE *stream, const struct layout *layout, const struct diff_row *row)
{
    for (size_t kind = 0; kind < DIFF_PART_KINDS; kind++) {
        const struct diff_part_rows *parts = &row->parts[kind];
        /* The line that tells of the rest is never for one alone. */
        size_t shown = parts->count > SHOWN_PARTS + 1 ? SHOWN_PARTS : parts->count;
        for (size_t index = 0; index < shown; index++)
            write_part(stream, layout, &parts->items[index]);
        if (shown < parts->count)
            fprintf(stream, PART_INDENT "%zu more %s changed; --format json lists them\n", parts->count - shown,
                    DIFF_PART_KEYS[kind]);
    }
}

static void write_calls_out(FILE *stream, const struct layout *layout, const struct diff_row *row)
{
    for (size_t index = 0; index < MIN(row->call_out_count, SHOWN_PARTS); index++) {
        const struct call_out_change *change = &row->calls_out[index];
        char texts[2][DIFF_SIDES][UNITS_TEXT_SIZE];

        fprintf(stream, PART_INDENT "%s calls %s: %s\n", words_fit(change->endpoint, 30).text,
                words_fit(slice_of(change->called->callee), 20).text, words_fit(change->called->endpoint, 30).text);
        for (size_t side = 0; side < DIFF_SIDES; side++) {
            units_format_count(change->per_call[side], texts[0][side]);
            words_percent(to_whole(change->time_share[side] * 1e6), 1000000, texts[1][side]);
        }
        for (size_t figure = 0; figure < ARRAY_LENGTH(texts); figure++) {
            write_names(stream, layout, "", "", "", "");
            write_values(stream, figure ? "of time" : "per call", texts[figure][DIFF_OLD], texts[figure][DIFF_NEW],
                         false);
        }
    }
    if (row->call_out_count > SHOWN_PARTS)
        fprintf(stream, PART_INDENT "%zu more of its calls changed; --format json lists them\n",
                row->call_out_count - SHOWN_PARTS);
}

static void write_table_row(FILE *stream, const struct layout *layout, const struct diff_row *row)
{
    bool first = true;

    for (size_t measure = 0; measure < MEASURES; measure++) {
        if (!is_shown(row, measure))
            continue;
        if (first)
            write_names(stream, layout, KINDS[row->kind], name_caller(row, layout->caller).text, "->",
                        name_callee(row, layout->callee).text);
        else
            write_names(stream, layout, "", "", "", "");
        first = false;
        write_measure(stream, row, measure);
    }
    write_reasons(stream, row);
    write_parts(stream, layout, row);
    write_calls_out(stream, layout, row);
}

static void write_table_rows(FILE *stream, const struct layout *layout, const struct diff *diff, bool failing)
{
    for (size_t kind = 0; kind < DIFF_KINDS; kind++) {
        for (const struct diff_row *row = diff->rows; row < diff->rows + diff->row_count; row++) {
            if (row->kind == kind && is_failing(row) == failing)
                write_table_row(stream, layout, row);
        }
    }
}

void diff_write_table(FILE *stream, const struct diff *diff)
{
    char windows[DIFF_SIDES][UNITS_TEXT_SIZE];
    struct layout layout = measure_names(diff);

    for (size_t side = 0; side < DIFF_SIDES; side++)
        units_format_duration(to_whole(diff->seconds[side] * (double)SECOND_NS), windows[side]);
    if (!diff->row_count)
        fputs("No differences: ", stream);
    for (size_t kind = 0; kind < DIFF_KINDS; kind++) {
        if (diff->counts[kind])
            fprintf(stream, "%zu %s, ", diff->counts[kind], KINDS[kind]);
    }
    fprintf(stream, "%zu alike, in windows of %s and %s\n", diff->unchanged, windows[DIFF_OLD], windows[DIFF_NEW]);
    if (!diff->row_count)
        return;
    fputc('\n', stream);
    write_names(stream, &layout, "EDGE", "CALLER", "", "CALLEE");
    write_values(stream, "FIGURE", "OLD", "NEW", false);
    write_table_rows(stream, &layout, diff, true);
    write_table_rows(stream, &layout, diff, false);
}

static void write_json_changes(struct json_writer *writer, const struct diff_row *row)
{
    json_write_open(writer, "changes", '[');
    for (size_t measure = 0; measure < MEASURES; measure++) {
        if (row->changed[measure])
            json_write_string(writer, NULL, MEASURE_NAMES[measure].key);
    }
    json_write_close(writer, ']');
}

static void write_json_part(struct json_writer *writer, const struct diff_row *part)
{
    json_write_open(writer, NULL, '{');
    json_write_slice(writer, "name", part->part_name);
    write_json_changes(writer, part);
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        json_write_open(writer, SIDES[side], '{');
        json_write_count(writer, "calls", to_whole(part->sides[side].counts.calls));
        for (size_t measure = 0; measure < MEASURE_PROTOCOL; measure++) {
            if (measure != MEASURE_BYTE_RATE)
                json_write_real(writer, MEASURE_NAMES[measure].key, part->sides[side].values[measure]);
        }
        json_write_close(writer, '}');
    }
    json_write_close(writer, '}');
}

static void write_json_call_out(struct json_writer *writer, const struct call_out_change *change)
{
    json_write_open(writer, NULL, '{');
    json_write_slice(writer, "name", change->endpoint);
    json_write_string(writer, "target_service", change->called->callee);
    json_write_slice(writer, "endpoint", change->called->endpoint);
    json_write_open(writer, "changes", '[');
    if (change->per_call_changed)
        json_write_string(writer, NULL, "per_call");
    if (change->time_share_changed)
        json_write_string(writer, NULL, "time_share");
    json_write_close(writer, ']');
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        json_write_open(writer, SIDES[side], '{');
        json_write_real(writer, "per_call", change->per_call[side]);
        json_write_real(writer, "time_share", change->time_share[side]);
        json_write_close(writer, '}');
    }
    json_write_close(writer, '}');
}

static void write_json_side(struct json_writer *writer, const char *key, const struct diff_side *side)
{
    if (!side->busiest) {
        json_write_null(writer, key);
        return;
    }
    json_write_open(writer, key, '{');
    json_write_string(writer, "id", side->busiest->id);
    json_write_count(writer, "edges", side->edge_count);
    json_write_count(writer, "calls", to_whole(side->counts.calls));
    for (size_t measure = 0; measure < MEASURE_PROTOCOL; measure++)
        json_write_real(writer, MEASURE_NAMES[measure].key, side->values[measure]);
    json_write_string(writer, MEASURE_NAMES[MEASURE_PROTOCOL].key, side->busiest->protocol);
    topology_json_write_trouble(writer, &side->totals);
    json_write_close(writer, '}');
}

static void write_json_row(struct json_writer *writer, const struct diff_row *row)
{
    const struct diff_edge *edge = latest_side(row)->busiest;

    json_write_open(writer, NULL, '{');
    json_write_string(writer, "source", edge->source.name);
    json_write_string(writer, "target", edge->target.name);
    json_write_string(writer, "source_service", caller_service(latest_side(row)));
    json_write_string(writer, "target_service", callee_service(latest_side(row)));
    if (*edge->source.hostname)
        json_write_string(writer, "source_hostname", edge->source.hostname);
    if (*edge->target.hostname)
        json_write_string(writer, "target_hostname", edge->target.hostname);
    json_write_string(writer, "transport", edge->transport);
    if (!strcmp(edge->transport, "unix"))
        json_write_string(writer, "path", edge->path);
    else
        json_write_count(writer, "port", edge->port);
    write_json_changes(writer, row);
    for (size_t side = 0; side < DIFF_SIDES; side++)
        write_json_side(writer, SIDES[side], &row->sides[side]);
    for (size_t kind = 0; kind < DIFF_PART_KINDS; kind++) {
        json_write_open(writer, DIFF_PART_KEYS[kind], '[');
        for (size_t index = 0; index < row->parts[kind].count; index++)
            write_json_part(writer, &row->parts[kind].items[index]);
        json_write_close(writer, ']');
    }
    if (row->call_out_count) {
        json_write_open(writer, "calls_out", '[');
        for (size_t index = 0; index < row->call_out_count; index++)
            write_json_call_out(writer, &row->calls_out[index]);
        json_write_close(writer, ']');
    }
    json_write_close(writer, '}');
}

void diff_write_json(FILE *stream, const struct diff *diff)
{
    struct json_writer writer = {.stream = stream};

    json_write_open(&writer, NULL, '{');
    json_write_count(&writer, "schema", SCHEMA);
    json_write_open(&writer, "seconds", '{');
    for (size_t side = 0; side < DIFF_SIDES; side++)
        json_write_real(&writer, SIDES[side], diff->seconds[side]);
    json_write_close(&writer, '}');
    for (size_t kind = 0; kind < DIFF_KINDS; kind++) {
        json_write_open(&writer, KINDS[kind], '[');
        for (const struct diff_row *row = diff->rows; row < diff->rows + diff->row_count; row++) {
            if (row->kind == kind)
                write_json_row(&writer, row);
        }
        json_write_close(&writer, ']');
    }
    json_write_count(&writer, "unchanged", diff->unchanged);
    json_write_close(&writer, '}');
    fputc('\n', stream);
}
