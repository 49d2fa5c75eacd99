/* Reads a window of history as one sum. */
#include <stdlib.h>

#include "graph/merge.h"
#include "store/history/history.h"
#include "store/history/watched.h"

void walk_rows(struct walk *walk, size_t tier_count, int64_t start_s, int64_t end_s)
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
        walk->tier = tier_count - 1;
        walk->on_row(walk, database_bytes(rows, 1));
    }
    walk_rows(walk, tier_count - 1, inner_end_s, end_s);
}

int64_t history_resolution_at(const struct history *history, int64_t time_s)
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
    return (struct window){round_down(start_s, history_resolution_at(history, start_s)),
                           round_up(end_s, history_resolution_at(history, end_s - 1))};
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
    row->counters.lost_events = row->counters.gaps = row->counters.limit_count = row->off_map_count = 0;
    for (struct snapshot_node *node = row->nodes; node < row->nodes + row->node_count; node++)
        node->usage.cpu_ns = 0;
    for (struct snapshot_edge *edge = row->edges; edge < row->edges + row->edge_count; edge++) {
        edge->totals = (struct edge_totals){.open_connections = edge->totals.open_connections};
        edge->latency = (struct latency){0};
        edge->protocol_count = edge->status_count = edge->grpc_status_count = edge->endpoint_count = 0;
        edge->statement_count = 0;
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
    struct sum sum = {.walk = WALK(history, "snapshot", add_row), .merge = merge, .filter = filter};

    walk_rows(&sum.walk, HISTORY_TIERS, window.start_s, window.end_s);
    return sum.damaged_rows;
}

/* A watched window with no rows has the open connections of the last row since the heartbeat. */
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
    struct sum sum = {.walk = WALK(history, "snapshot", add_row), .merge = merge_create()};
    int64_t heartbeat_s = round_down(window.end_s - 1, HISTORY_HEARTBEAT_S);
    uint64_t watched_ns =
        watched_between(history->database, (uint64_t)window.start_s * SECOND_NS, (uint64_t)window.end_s * SECOND_NS);
    struct snapshot *snapshot = NULL;

    if (sum.merge) {
        walk_rows(&sum.walk, tier_count, window.start_s, window.end_s);
        if (!sum.walk.last_end_s && watched_ns)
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
    snapshot->watched_ns = watched_ns;
    watched_measure_usage(history->database, snapshot);
    counters_hit_limit(&snapshot->counters, LIMIT_HISTORY_DAMAGED, sum.damaged_rows);
    return snapshot;
}
