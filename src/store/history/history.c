/* Writes steps and rolls them up. */
#include "store/history/history.h"

#include <stdlib.h>

#include "graph/merge.h"

struct history history_load(struct database *database)
{
    struct history history = {database,
                              {{.seconds = 1, .keep_s = HOUR_S},
                               {.seconds = 10, .keep_s = 6 * HOUR_S},
                               {.seconds = 60, .keep_s = DAY_S},
                               {.seconds = 600, .keep_s = 7 * DAY_S},
                               {.seconds = HOUR_S, .keep_s = 90 * DAY_S},
                               {.seconds = DAY_S, .keep_s = HISTORY_NEVER}}};
    sqlite3_stmt *rows = database_query(database, "SELECT floor_s, rolled_s, bytes FROM tiers ORDER BY seconds", "");

    for (size_t index = 0; database_next(database, rows) && index < HISTORY_TIERS; index++) {
        history.tiers[index].floor_s = sqlite3_column_int64(rows, 0);
        history.tiers[index].rolled_s = sqlite3_column_int64(rows, 1);
        history.tiers[index].bytes = sqlite3_column_int64(rows, 2);
    }
    history.tiers[0].rolled_s = HISTORY_NEVER;
    return history;
}

void history_save(const struct history *history)
{
    static const char sql[] = "UPDATE tiers SET floor_s = ?2, rolled_s = ?3"
                              " WHERE seconds = ?1 AND (floor_s, rolled_s) != (?2, ?3)";

    for (const struct tier *tier = history->tiers; tier < history->tiers + HISTORY_TIERS; tier++) {
        int64_t rolled_s = tier == history->tiers ? 0 : tier->rolled_s;
        database_run(history->database, sql, "iii", tier->seconds, tier->floor_s, rolled_s);
    }
}

int64_t history_first_row(const struct history *history, const struct tier *tier, int64_t from_s)
{
    static const char sql[] = "SELECT min(start_s) FROM steps WHERE seconds = ? AND start_s >= ?";

    return database_number(history->database, HISTORY_NEVER, sql, "ii", tier->seconds, from_s);
}

size_t history_deepest_tier(const struct history *history)
{
    size_t deepest = 0;

    for (size_t index = 1; index < HISTORY_TIERS; index++) {
        if (history->tiers[index].floor_s < history->tiers[deepest].floor_s)
            deepest = index;
    }
    return deepest;
}

void history_insert(const struct history *history, const struct tier *tier, int64_t start_s,
                    const struct snapshot *snapshot)
{
    struct encoding figures = {0};

    if (snapshot)
        codec_write_figures(&figures, snapshot);
    if (!snapshot || figures.failed) {
        database_fail(history->database, "out of memory");
    } else {
        struct encoding packed = database_pack(history->database, snapshot);
        database_run(history->database, "INSERT INTO steps VALUES (?, ?, ?, ?)", "iibb", tier->seconds, start_s,
                     encoding_slice(&figures), encoding_slice(&packed));
        free(packed.data);
    }
    free(figures.data);
}

static void delete_rows(const struct history *history, const struct tier *tier, int64_t from_s, int64_t to_s)
{
    static const char sql[] = "DELETE FROM steps WHERE seconds = ? AND start_s >= ? AND start_s < ?";

    database_run(history->database, sql, "iii", tier->seconds, from_s, to_s);
}

/* The row exists already if a task cut the second in two, after a restart within one second, or if the clock was set
 * back. */
static void add_to_row(const struct history *history, size_t index, int64_t time_s, const struct snapshot *step)
{
    const struct tier *tier = &history->tiers[index];
    int64_t start_s = round_down(time_s, tier->seconds);

    if (history_first_row(history, tier, start_s) != start_s) {
        history_insert(history, tier, start_s, step);
        return;
    }
    struct snapshot *row = history_sum(history, index + 1, (struct window){start_s, start_s + tier->seconds});
    struct merge *merge = merge_create();
    struct snapshot *sum =
        row && merge && merge_add(merge, row) && merge_add(merge, step) ? merge_snapshot(merge) : NULL;
    delete_rows(history, tier, start_s, start_s + 1);
    history_insert(history, tier, start_s, sum);
    snapshot_destroy(sum);
    merge_destroy(merge);
    snapshot_destroy(row);
}

/* For a step older than every tier's floor, after the clock was set back. The tier that reaches furthest back is
 * extended to it. The coarser tiers lack their first period, so they are emptied and rolled up again. */
static void reach_back(struct history *history, int64_t time_s)
{
    size_t deepest = history_deepest_tier(history);
    struct tier *tier = &history->tiers[deepest];

    if (time_s >= tier->floor_s)
        return;
    delete_rows(history, tier, 0, tier->floor_s);
    tier->rolled_s = MAX(tier->rolled_s, tier->floor_s);
    tier->floor_s = 0;
    for (tier++; tier < history->tiers + HISTORY_TIERS; tier++) {
        delete_rows(history, tier, 0, HISTORY_NEVER);
        tier->floor_s = tier->rolled_s = 0;
    }
}

void history_add_step(struct history *history, const struct snapshot *step)
{
    int64_t time_s = (int64_t)(step->start_ns / SECOND_NS);

    reach_back(history, time_s);
    for (size_t index = 0; index < HISTORY_TIERS; index++) {
        if (time_s >= history->tiers[index].floor_s && time_s < history->tiers[index].rolled_s)
            add_to_row(history, index, time_s, step);
    }
}

void history_roll_up(struct history *history, int64_t now_s)
{
    for (size_t index = 1; index < HISTORY_TIERS; index++) {
        struct tier *tier = &history->tiers[index];
        int64_t goal_s = round_down(now_s, tier->seconds);

        while (tier->rolled_s < goal_s) {
            int64_t start_s = history_first_row(history, tier - 1, MAX(tier->rolled_s, tier->floor_s));
            start_s = round_down(start_s, tier->seconds);
            if (start_s < goal_s) {
                struct snapshot *sum = history_sum(history, index, (struct window){start_s, start_s + tier->seconds});
                history_insert(history, tier, start_s, sum);
                snapshot_destroy(sum);
            }
            tier->rolled_s = MIN(start_s + tier->seconds, goal_s);
        }
    }
}
