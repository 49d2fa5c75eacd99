/* Reads a window of history, as one sum or as an edge's series. */
#include <stdlib.h>

#include "graph/merge.h"
#include "store/history.h"

#define CHOSEN_POINTS 300

struct walk {
    const struct history *history;
    const char *sql; /* of a start and a blob, for a tier and a range */
    void (*on_row)(struct walk *walk, struct slice blob);
    int64_t last_end_s; /* of the rows so far */
};

#define SELECT_ROWS(blob)                                                                                              \
    "SELECT start_s, " blob " FROM steps WHERE seconds = ? AND start_s >= ? AND start_s < ? ORDER BY start_s"

/* Visits the longest rows that tile a window, oldest first. */
static void walk_rows(struct walk *walk, size_t tier_count, int64_t start_s, int64_t end_s)
{
    if (!tier_count || start_s >= end_s)
        return;
    struct database *database = walk->history->database;
    const struct tier *tier = &walk->history->tiers[tier_count - 1];
    int64_t inner_start_s = MAX(round_up(start_s, tier->seconds), tier->floor_s);
    int64_t inner_end_s = MIN(round_down(end_s, tier->seconds), tier->rolled_s);

    if (inner_start_s >= inner_end_s) {
        walk_rows(walk, tier_count - 1, start_s, end_s);
        return;
    }
    walk_rows(walk, tier_count - 1, start_s, inner_start_s);
    sqlite3_stmt *rows = database_query(database, walk->sql, "iii", tier->seconds, inner_start_s, inner_end_s);
    while (database_next(database, rows)) {
        walk->last_end_s = sqlite3_column_int64(rows, 0) + tier->seconds;
        walk->on_row(walk, database_bytes(rows, 1));
    }
    walk_rows(walk, tier_count - 1, inner_end_s, end_s);
}

/* The length of the finest rows that are kept for a time. */
static int64_t resolution_at(const struct history *history, int64_t time_s)
{
    size_t index = 0;

    while (index < HISTORY_TIERS && history->tiers[index].floor_s > time_s)
        index++;
    return index < HISTORY_TIERS ? history->tiers[index].seconds : 1;
}

struct window history_fit(const struct history *history, uint64_t from_ns, uint64_t to_ns, uint64_t latest_ns)
{
    to_ns = MIN(to_ns, TIMESTAMP_LATEST_NS);
    int64_t horizon_s = history->tiers[history_deepest_tier(history)].floor_s;
    int64_t end_s = seconds_up(latest_ns ? MIN(to_ns, latest_ns) : to_ns);
    int64_t start_s = MAX((int64_t)(from_ns / SECOND_NS), horizon_s);

    if (start_s >= end_s || from_ns >= to_ns) {
        start_s = MIN(start_s, seconds_up(to_ns));
        return (struct window){start_s, start_s};
    }
    return (struct window){round_down(start_s, resolution_at(history, start_s)),
                           round_up(end_s, resolution_at(history, end_s - 1))};
}

struct sum {
    struct walk walk;
    struct merge *merge;
    const struct node_filter *filter; /* or NULL */
    bool open_only;                   /* the row lies before the window */
    uint64_t damaged_rows;
};

static void keep_only_open(struct snapshot *row)
{
    row->counters.lost_events = row->counters.gaps = row->counters.limit_count = 0;
    for (struct snapshot_edge *edge = row->edges; edge < row->edges + row->edge_count; edge++) {
        edge->totals = (struct edge_totals){.open_connections = edge->totals.open_connections};
        edge->latency = (struct latency){0};
        edge->protocol_count = edge->status_count = edge->grpc_status_count = edge->endpoint_count = 0;
    }
}

static void add_row(struct walk *walk, struct slice blob)
{
    struct sum *sum = CONTAINER_OF(walk, struct sum, walk);
    struct snapshot *row = database_unpack(walk->history->database, blob);

    sum->damaged_rows += !row;
    if (row && sum->open_only)
        keep_only_open(row);
    if (row && !merge_add_filtered(sum->merge, row, sum->filter))
        database_fail(walk->history->database, "out of memory");
    snapshot_destroy(row);
}

uint64_t history_add_rows(const struct history *history, struct window window, struct merge *merge,
                          const struct node_filter *filter)
{
    struct sum sum = {.walk = {history, SELECT_ROWS("snapshot"), add_row, 0}, .merge = merge, .filter = filter};

    walk_rows(&sum.walk, HISTORY_TIERS, window.start_s, window.end_s);
    return sum.damaged_rows;
}

/* A window with no rows has the open connections of the last row since the heartbeat. */
static void carry_open_connections(struct sum *sum, int64_t heartbeat_s, int64_t start_s)
{
    static const char sql[] = "SELECT max(start_s) FROM steps WHERE seconds = ? AND start_s >= ? AND start_s < ?";
    const struct history *history = sum->walk.history;

    sum->open_only = true;
    for (size_t index = 0; history->tiers[index].seconds < HISTORY_HEARTBEAT_S && !sum->walk.last_end_s; index++) {
        int64_t seconds = history->tiers[index].seconds;
        int64_t row_s = database_number(history->database, -1, sql, "iii", seconds, heartbeat_s, start_s - seconds + 1);
        if (row_s >= 0)
            walk_rows(&sum->walk, index + 1, row_s, row_s + seconds);
    }
}

struct snapshot *history_sum(const struct history *history, size_t tier_count, struct window window)
{
    static const struct snapshot nothing_open = {.backend = ""};
    struct sum sum = {.walk = {history, SELECT_ROWS("snapshot"), add_row, 0}, .merge = merge_create()};
    int64_t heartbeat_s = round_down(window.end_s - 1, HISTORY_HEARTBEAT_S);
    struct snapshot *snapshot = NULL;

    if (sum.merge) {
        walk_rows(&sum.walk, tier_count, window.start_s, window.end_s);
        if (!sum.walk.last_end_s && window.start_s < window.end_s)
            carry_open_connections(&sum, heartbeat_s, window.start_s);
        if (sum.walk.last_end_s <= heartbeat_s)
            merge_add(sum.merge, &nothing_open);
        snapshot = history->database->failed ? NULL : merge_snapshot(sum.merge);
    }
    merge_destroy(sum.merge);
    if (!snapshot) {
        database_fail(history->database, "out of memory");
        return NULL;
    }
    snapshot->start_ns = (uint64_t)window.start_s * SECOND_NS;
    snapshot->end_ns = (uint64_t)window.end_s * SECOND_NS;
    counters_hit_limit(&snapshot->counters, LIMIT_HISTORY_DAMAGED, sum.damaged_rows);
    return snapshot;
}

struct series {
    struct walk walk;
    struct slice edge_id;
    bool edge_known;
    struct edge_totals totals;
    struct histogram latency;
    struct histogram_slab slab;
    struct histogram_page pages[HISTOGRAM_PAGES];
    struct edge_figures scratch;
};

static void add_figures(struct walk *walk, struct slice blob)
{
    struct series *series = CONTAINER_OF(walk, struct series, walk);

    if (!codec_find_figures(blob, series->edge_id, &series->scratch))
        return;
    series->edge_known = true;
    merge_totals(&series->totals, &series->scratch.totals);
    histogram_merge(&series->latency, &series->slab, &series->scratch.latency);
}

static int64_t choose_step(const struct history *history, uint64_t wanted_ns, struct window window)
{
    static const int64_t round_steps[] = {1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 43200, 86400};
    int64_t points = wanted_ns ? STORE_MAX_POINTS : CHOSEN_POINTS;
    int64_t least_s = MAX(round_up(window.end_s - window.start_s, points) / points, 1);
    int64_t step_s = seconds_up(wanted_ns);

    for (size_t index = 0; step_s < least_s; index++)
        step_s = index < ARRAY_LENGTH(round_steps) ? round_steps[index] : round_up(least_s, step_s);
    return round_up(step_s, resolution_at(history, window.start_s));
}

struct series_window history_series(const struct history *history, const struct series_query *query,
                                    struct window window)
{
    struct series series = {.walk = {history, SELECT_ROWS("figures"), add_figures, 0},
                            .edge_id = slice_of(query->edge_id)};
    int64_t step_s = choose_step(history, query->step_ns, window);

    for (int64_t time_s = window.start_s; time_s < window.end_s && !history->database->failed; time_s += step_s) {
        series.totals = (struct edge_totals){0};
        series.latency = (struct histogram){0};
        series.slab = (struct histogram_slab){.pages = series.pages, .capacity = HISTOGRAM_PAGES};
        walk_rows(&series.walk, HISTORY_TIERS, time_s, MIN(time_s + step_s, window.end_s));
        struct series_point point = {(uint64_t)time_s * SECOND_NS, series.totals,
                                     histogram_export(&series.latency, &series.slab, series.scratch.bins)};
        query->on_point(query->listener, &point);
    }
    if (!series.edge_known)
        walk_rows(&series.walk, HISTORY_TIERS, 0, HISTORY_NEVER);
    return (struct series_window){(uint64_t)window.start_s * SECOND_NS, (uint64_t)window.end_s * SECOND_NS,
                                  (uint64_t)step_s * SECOND_NS, series.edge_known};
}
