/* Reads an edge's figures over time. */
#include "graph/merge.h"
#include "store/history.h"
#include "store/watched.h"

#define CHOSEN_POINTS 300

/* The sum of the point that is being read. */
struct series {
    struct walk walk;
    struct slice edge_id;
    bool edge_known;
    struct edge_totals totals;
    struct histogram latency;
    struct histogram connect_latency;
    struct histogram_slab slab;
    struct histogram_page pages[2 * HISTOGRAM_PAGES];
    struct edge_figures scratch;
};

static void add_figures(struct walk *walk, struct slice blob)
{
    struct series *series = CONTAINER_OF(walk, struct series, walk);
    const struct edge_figures *figures = &series->scratch;

    series->totals.waiting = 0;
    if (!codec_find_figures(blob, series->edge_id, &series->scratch))
        return;
    series->edge_known = true;
    merge_totals(&series->totals, &figures->totals);
    series->totals.waiting = figures->totals.waiting;
    histogram_merge(&series->latency, &series->slab, &figures->latency);
    histogram_merge(&series->connect_latency, &series->slab, &figures->connect_latency);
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

static struct series_point read_point(struct series *series, int64_t start_s, int64_t end_s)
{
    uint64_t start_ns = (uint64_t)start_s * SECOND_NS;

    series->totals = (struct edge_totals){0};
    series->latency = series->connect_latency = (struct histogram){0};
    series->slab = (struct histogram_slab){.pages = series->pages, .capacity = ARRAY_LENGTH(series->pages)};
    walk_rows(&series->walk, HISTORY_TIERS, start_s, end_s);
    return (struct series_point){
        .time_ns = start_ns,
        .watched_ns = watched_between(series->walk.history->database, start_ns, (uint64_t)end_s * SECOND_NS),
        .totals = series->totals,
        .latency = histogram_export(&series->latency, &series->slab, series->scratch.bins),
        .connect_latency = histogram_export(&series->connect_latency, &series->slab, series->scratch.connect_bins),
    };
}

struct series_window history_series(const struct history *history, const struct series_query *query,
                                    struct window window)
{
    struct series series = {.walk = {history, SELECT_ROWS("figures"), add_figures, 0},
                            .edge_id = slice_of(query->edge_id)};
    int64_t step_s = choose_step(history, query->step_ns, window);
    struct series_window covered = {.start_ns = (uint64_t)window.start_s * SECOND_NS,
                                    .end_ns = (uint64_t)window.end_s * SECOND_NS,
                                    .step_ns = (uint64_t)step_s * SECOND_NS};

    for (int64_t time_s = window.start_s; time_s < window.end_s && !history->database->failed; time_s += step_s) {
        struct series_point point = read_point(&series, time_s, MIN(time_s + step_s, window.end_s));
        covered.watched_ns += point.watched_ns;
        query->on_point(query->listener, &point);
    }
    if (!series.edge_known)
        walk_rows(&series.walk, HISTORY_TIERS, 0, HISTORY_NEVER);
    covered.edge_known = series.edge_known;
    return covered;
}
