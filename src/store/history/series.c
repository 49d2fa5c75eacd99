/* Reads the figures of an edge or an endpoint over time. */
#include "graph/merge.h"
#include "store/history/history.h"
#include "store/history/watched.h"

#define CHOSEN_POINTS 300

struct series {
    struct walk walk;
    const struct series_query *query;
    struct window rest; /* from the point that is being summed */
    int64_t step_s;
    struct series_window covered;

    struct edge_totals totals;
    struct histogram latency;
    struct histogram connect_latency;
    struct histogram_slab slab;
    struct histogram_page pages[2 * HISTOGRAM_PAGES];
    struct edge_figures scratch;
};

static int64_t point_end(const struct series *series)
{
    return MIN(series->rest.start_s + series->step_s, series->rest.end_s);
}

static void end_point(struct series *series)
{
    uint64_t start_ns = (uint64_t)series->rest.start_s * SECOND_NS;
    struct series_point point = {
        .time_ns = start_ns,
        .watched_ns =
            watched_between(series->walk.history->database, start_ns, (uint64_t)point_end(series) * SECOND_NS),
        .totals = series->totals,
        .latency = histogram_export(&series->latency, &series->slab, series->scratch.bins),
        .connect_latency = histogram_export(&series->connect_latency, &series->slab, series->scratch.connect_bins),
    };

    series->query->on_point(series->query->listener, &point);
    series->covered.watched_ns += point.watched_ns;
    series->rest.start_s = point_end(series);
    series->totals = (struct edge_totals){0};
    series->latency = series->connect_latency = (struct histogram){0};
    series->slab = (struct histogram_slab){.pages = series->pages, .capacity = ARRAY_LENGTH(series->pages)};
}

/* Ends the points before it. A point's last row gives its `waiting`. */
static void begin_row(void *listener, int64_t start_s)
{
    struct series *series = listener;

    while (series->rest.start_s < series->rest.end_s && point_end(series) <= start_s)
        end_point(series);
    series->totals.waiting = 0;
}

static void add_edge(void *listener, const struct snapshot_edge *edge)
{
    struct series *series = listener;

    series->covered.edge_known = true;
    merge_totals(&series->totals, &edge->totals);
    series->totals.waiting += edge->totals.waiting;
    histogram_merge(&series->latency, &series->slab, &edge->latency);
    histogram_merge(&series->connect_latency, &series->slab, &edge->connect_latency);
}

static void add_figures(struct walk *walk, struct slice blob)
{
    struct series *series = CONTAINER_OF(walk, struct series, walk);
    struct edge_figures *found = &series->scratch;

    series->totals.waiting = 0;
    if (codec_find_figures(blob, slice_of(series->query->edge_id), found))
        add_edge(series, &(struct snapshot_edge){.totals = found->totals,
                                                 .latency = found->latency,
                                                 .connect_latency = found->connect_latency});
}

static int64_t choose_step(const struct history *history, uint64_t wanted_ns, struct window window)
{
    static const int64_t round_steps[] = {1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 43200, 86400};
    int64_t points = wanted_ns ? STORE_MAX_POINTS : CHOSEN_POINTS;
    int64_t least_s = MAX(round_up(window.end_s - window.start_s, points) / points, 1);
    int64_t step_s = seconds_up(wanted_ns);

    for (size_t index = 0; step_s < least_s; index++)
        step_s = index < ARRAY_LENGTH(round_steps) ? round_steps[index] : round_up(least_s, step_s);
    return round_up(step_s, history_resolution_at(history, window.start_s));
}

static void note_edge(struct walk *walk, struct slice blob)
{
    struct series *series = CONTAINER_OF(walk, struct series, walk);

    series->covered.edge_known |= codec_find_figures(blob, slice_of(series->query->edge_id), &series->scratch);
}

/* Calls `find` for the endpoint and then for the statement of that name, until it holds. */
static bool find_either(const struct series *series, struct folded_query query,
                        bool (*find)(const struct history *history, const struct folded_query *query))
{
    if (!series->query->only_statement && find(series->walk.history, &query))
        return true;
    query.statement = true;
    return find(series->walk.history, &query);
}

static void read_endpoint(struct series *series, struct folded_query query)
{
    series->covered.endpoint_known =
        find_either(series, query, history_read_folded) || find_either(series, query, history_has_endpoint_elsewhere);
    series->covered.edge_known = series->covered.endpoint_known;
    if (series->covered.endpoint_known) {
        begin_row(series, query.window.end_s);
        return;
    }
    series->walk.on_row = note_edge;
    walk_rows(&series->walk, HISTORY_TIERS, 0, HISTORY_NEVER);
}

struct series_window history_series(const struct history *history, const struct series_query *query,
                                    struct window window)
{
    int64_t step_s = choose_step(history, query->step_ns, window);
    struct series series = {
        .walk = WALK(history, "figures", add_figures),
        .query = query,
        .rest = window,
        .step_s = step_s,
        .covered = {.start_ns = (uint64_t)window.start_s * SECOND_NS,
                    .end_ns = (uint64_t)window.end_s * SECOND_NS,
                    .step_ns = (uint64_t)step_s * SECOND_NS},
        .slab = {.pages = series.pages, .capacity = ARRAY_LENGTH(series.pages)},
    };
    struct folded_query folded = {query->edge_id, window, step_s, begin_row, add_edge, &series, query->endpoint, false};

    if (query->endpoint) {
        read_endpoint(&series, folded);
        return series.covered;
    }
    if (history_read_folded(history, &folded))
        begin_row(&series, window.end_s);
    while (series.rest.start_s < window.end_s && !history->database->failed) {
        walk_rows(&series.walk, HISTORY_TIERS, series.rest.start_s, point_end(&series));
        end_point(&series);
    }
    if (!series.covered.edge_known)
        walk_rows(&series.walk, HISTORY_TIERS, 0, HISTORY_NEVER);
    return series.covered;
}
