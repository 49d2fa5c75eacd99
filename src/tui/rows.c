#include "tui/rows.h"

#include <stdlib.h>

#include "base/histogram.h"
#include "base/macros.h"
#include "base/text.h"
#include "graph/merge.h"
#include "graph/patterns.h"
#include "graph/trouble.h"
#include "talkmap/time.h"

bool window_init(struct window *window, const struct view_data *data, uint64_t window_ns)
{
    uint64_t start_ns = data->start_ns;
    struct merge *merge = merge_create();
    bool whole = merge != NULL;

    if (data->live)
        start_ns = MAX(start_ns, time_between(window_ns, data->end_ns));
    *window = (struct window){
        .data = data,
        .trend_span_ns = data->live ? window_ns : time_between(start_ns, data->end_ns),
    };
    for (size_t index = 0; whole && index < data->step_count; index++) {
        if (data->steps[index]->snapshot->start_ns >= start_ns)
            whole = merge_add(merge, data->steps[index]->snapshot);
    }
    window->sum = whole ? merge_snapshot(merge) : NULL;
    merge_destroy(merge);
    if (!window->sum)
        return false;
    struct counters merged = window->sum->counters;
    window->sum->counters = data->counters;
    counters_add_limits(&window->sum->counters, &merged);
    window->sum->start_ns = start_ns;
    window->sum->end_ns = data->end_ns;
    /* A stretch with no events has no step, and was watched all the same. */
    window->sum->watched_ns = time_between(start_ns, data->end_ns);
    window->labels = words_label_nodes(window->sum);
    return window->labels != NULL;
}

void window_destroy(struct window *window)
{
    snapshot_destroy(window->sum);
    free(window->labels);
    *window = (struct window){0};
}

const struct snapshot_edge *window_find_edge(const struct window *window, const char *edge_id)
{
    for (size_t index = 0; index < window->sum->edge_count; index++) {
        if (!strcmp(window->sum->edges[index].id, edge_id))
            return &window->sum->edges[index];
    }
    return NULL;
}

/* The endpoint under which a sample is listed: a pattern or `other`, if that is where its call was counted. */
static struct slice listed_endpoint(const struct snapshot_edge *edge, const struct shared_sample *sample)
{
    if (!edge || !edge->endpoint_count || !sample->answered || sample->refused_login)
        return sample->endpoint;
    for (size_t index = 0; index < edge->endpoint_count; index++) {
        if (slice_equals(edge->endpoints[index].name, sample->endpoint))
            return sample->endpoint;
    }
    for (size_t index = 0; index < edge->endpoint_count; index++) {
        if (pattern_covers(edge->endpoints[index].name, sample->endpoint))
            return edge->endpoints[index].name;
    }
    struct slice last = edge->endpoints[edge->endpoint_count - 1].name;
    return slice_equals(last, SLICE(SNAPSHOT_OTHER)) ? last : sample->endpoint;
}

static int compare_samples(const void *left, const void *right)
{
    const struct shared_sample *one = *(struct shared_sample *const *)left;
    const struct shared_sample *other = *(struct shared_sample *const *)right;

    if (one->kind != other->kind)
        return COMPARE(one->kind, other->kind);
    /* A failure with a response explains more than one without. */
    if (one->answered != other->answered)
        return COMPARE(other->answered, one->answered);
    return COMPARE(other->serial, one->serial);
}

size_t window_find_samples(const struct window *window, const char *edge_id, struct slice endpoint,
                           struct shared_sample **found)
{
    const struct snapshot_edge *edge = window_find_edge(window, edge_id);
    size_t count = 0;

    for (size_t index = 0; index < window->data->sample_count; index++) {
        struct shared_sample *sample = window->data->samples[index];
        if (!strcmp(sample->edge_id, edge_id) && slice_equals(listed_endpoint(edge, sample), endpoint))
            found[count++] = sample;
    }
    qsort(found, count, sizeof(struct shared_sample *), compare_samples);
    return count;
}

static bool make_room(struct rows *rows, size_t count)
{
    free(rows->items);
    *rows = (struct rows){.items = calloc(count + 1, sizeof *rows->items)};
    return rows->items != NULL;
}

static int compare_keys(const void *left, const void *right)
{
    struct slice one = ((const struct row *)left)->key;
    struct slice other = ((const struct row *)right)->key;
    int order = memcmp(one.data, other.data, MIN(one.length, other.length));

    return order ? order : COMPARE(one.length, other.length);
}

/* Where a time lies among the slots, from 0 to ROW_SLOTS. */
static double slot_of(const struct window *window, uint64_t time_ns)
{
    uint64_t age_ns = MIN(time_between(time_ns, window->sum->end_ns), window->trend_span_ns);

    return ROW_SLOTS - (double)age_ns * ROW_SLOTS / (double)MAX(window->trend_span_ns, 1);
}

static void spread(struct row *row, double from, double to, uint64_t amount)
{
    if (to <= from) {
        row->trend[MIN((size_t)from, ROW_SLOTS - 1)] += (float)amount;
        return;
    }
    for (size_t slot = (size_t)from; (double)slot < to; slot++) {
        double overlap = MIN(to, (double)slot + 1) - MAX(from, (double)slot);
        row->trend[slot] += (float)((double)amount * overlap / (to - from));
    }
}

/* The rows must be sorted by key. */
static void add_to_trends(struct rows *rows, const struct window *window, const struct snapshot *step)
{
    struct row wanted = {0};

    for (const struct snapshot_edge *edge = step->edges; edge < step->edges + step->edge_count; edge++) {
        wanted.key = slice_of(edge->id);
        struct row *row = bsearch(&wanted, rows->items, rows->count, sizeof *row, compare_keys);
        if (row)
            spread(row, slot_of(window, step->start_ns), slot_of(window, step->end_ns),
                   row->calls ? edge->totals.calls : edge->totals.request_bytes + edge->totals.response_bytes);
    }
}

bool rows_of_edges(struct rows *rows, const struct window *window)
{
    const struct snapshot *sum = window->sum;

    if (!make_room(rows, sum->edge_count))
        return false;
    for (size_t index = 0; index < sum->edge_count; index++) {
        const struct snapshot_edge *edge = &sum->edges[index];
        rows->items[rows->count++] = (struct row){
            .key = slice_of(edge->id),
            .edge = edge,
            .source = window->labels[edge->source - sum->nodes].text,
            .target = window->labels[edge->target - sum->nodes].text,
            .calls = edge->totals.calls,
            .failures = trouble_count(&edge->totals),
            .is_origin = trouble_begins_here(&edge->totals),
            .attempts = edge->totals.calls || trouble_count(&edge->totals) ? trouble_attempts(&edge->totals) : 0,
            .bytes = edge->totals.request_bytes + edge->totals.response_bytes,
            .p50_ns = latency_percentile_ns(&edge->latency, 50),
            .p99_ns = latency_percentile_ns(&edge->latency, 99),
        };
    }
    qsort(rows->items, rows->count, sizeof *rows->items, compare_keys);
    for (size_t index = 0; index < window->data->step_count; index++) {
        const struct snapshot *step = window->data->steps[index]->snapshot;
        if (step->edge_count && step->start_ns >= sum->start_ns)
            add_to_trends(rows, window, step);
    }
    return true;
}

/* Of all failures the graph counts only errors by endpoint, so the others come from the samples. */
static void add_sample(struct rows *rows, const struct window *window, const struct snapshot_edge *edge,
                       const struct shared_sample *sample)
{
    struct slice endpoint = listed_endpoint(edge, sample);
    bool is_call = sample->answered && !sample->refused_login;
    struct row *row = rows->items;

    while (row < rows->items + rows->count && !slice_equals(row->key, endpoint))
        row++;
    if (row == rows->items + rows->count)
        rows->items[rows->count++].key = endpoint;
    row->samples++;
    if (sample->end_ns < window->sum->start_ns)
        return;
    row->failures += !is_call || sample->abandoned;
    row->attempts += !is_call;
}

static void add_endpoints(struct rows *rows, const struct snapshot_endpoint *endpoints, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const struct snapshot_endpoint *endpoint = &endpoints[index];
        rows->items[rows->count++] = (struct row){
            .key = endpoint->name,
            .calls = endpoint->calls + endpoint->one_way,
            .failures = endpoint->errors,
            .attempts = endpoint->calls,
            .p50_ns = latency_percentile_ns(&endpoint->latency, 50),
            .p99_ns = latency_percentile_ns(&endpoint->latency, 99),
        };
    }
}

bool rows_of_statements(struct rows *rows, const struct window *window, const char *edge_id)
{
    const struct snapshot_edge *edge = window_find_edge(window, edge_id);

    if (!make_room(rows, edge ? edge->statement_count : 0))
        return false;
    if (edge)
        add_endpoints(rows, edge->statements, edge->statement_count);
    return true;
}

bool rows_of_endpoints(struct rows *rows, const struct window *window, const char *edge_id)
{
    const struct snapshot_edge *edge = window_find_edge(window, edge_id);
    size_t count = edge ? edge->endpoint_count : 0;

    if (!make_room(rows, count + window->data->sample_count))
        return false;
    if (edge)
        add_endpoints(rows, edge->endpoints, count);
    for (size_t index = 0; index < window->data->sample_count; index++) {
        if (!strcmp(window->data->samples[index]->edge_id, edge_id))
            add_sample(rows, window, edge, window->data->samples[index]);
    }
    return true;
}

struct row_name row_name(const struct row *row)
{
    struct row_name name;

    if (row->edge)
        snprintf(name.text, sizeof name.text, "%s -> %s%s", row->source, words_callee(row->edge, row->target).text,
                 words_place(row->edge).text);
    else
        text_printable(row->key, name.text, sizeof name.text);
    return name;
}

static bool only_connects_fail(const struct row *row)
{
    return row->edge && row->failures == row->edge->totals.failed_connects;
}

static int compare_by(const struct row *one, const struct row *other, enum order order)
{
    switch (order) {
    case ORDER_FAILING:
        if (one->is_origin != other->is_origin)
            return COMPARE(other->is_origin, one->is_origin);
        /* Failed calls come before failed connects, which have no response to read. */
        if (one->failures && other->failures && only_connects_fail(one) != only_connects_fail(other))
            return COMPARE(only_connects_fail(one), only_connects_fail(other));
        return COMPARE(other->failures, one->failures);
    case ORDER_RATE:
        return COMPARE(other->calls, one->calls);
    case ORDER_P50:
        return COMPARE(other->p50_ns, one->p50_ns);
    case ORDER_P99:
        return COMPARE(other->p99_ns, one->p99_ns);
    case ORDER_BYTES:
        return COMPARE(other->bytes, one->bytes);
    default:
        if (!one->edge)
            return compare_keys(one, other);
        int by_source = strcasecmp(one->source, other->source);
        return by_source ? by_source : strcasecmp(one->target, other->target);
    }
}

static int compare_rows(const void *left, const void *right, void *chosen)
{
    const enum order orders[] = {*(enum order *)chosen, ORDER_RATE, ORDER_BYTES, ORDER_NAME};

    for (size_t index = 0; index < ARRAY_LENGTH(orders); index++) {
        int order = compare_by(left, right, orders[index]);
        if (order)
            return order;
    }
    return compare_keys(left, right);
}

static bool matches(const struct row *row, const char *text)
{
    return !*text || strcasestr(row_name(row).text, text) ||
           (row->edge && strcasestr(words_protocol(row->edge).text, text));
}

void rows_arrange(struct rows *rows, const char *text, enum order order, bool reversed)
{
    size_t kept = 0;

    for (size_t index = 0; index < rows->count; index++) {
        if (matches(&rows->items[index], text))
            rows->items[kept++] = rows->items[index];
    }
    rows->count = kept;
    qsort_r(rows->items, kept, sizeof *rows->items, compare_rows, &order);
    for (size_t index = 0; reversed && index < kept / 2; index++) {
        struct row row = rows->items[index];
        rows->items[index] = rows->items[kept - 1 - index];
        rows->items[kept - 1 - index] = row;
    }
}
