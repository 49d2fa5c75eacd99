#include "store/history/watched.h"

#include "store/history/history.h"

/* Those that overlap or touch ?1 to ?2. Only one can begin before ?1, which lets the search start there. */
#define NEARBY                                                                                                         \
    " FROM watched WHERE start_ns BETWEEN coalesce((SELECT max(start_ns) FROM watched WHERE start_ns <= ?1), ?1)"      \
    " AND ?2 AND end_ns >= ?1"

void watched_add(struct database *database, uint64_t start_ns, uint64_t end_ns)
{
    int64_t start = database_time(start_ns);
    int64_t end = database_time(end_ns);

    if (start >= end)
        return;
    start = database_number(database, start, "SELECT min(min(start_ns), ?1)" NEARBY, "ii", start, end);
    end = database_number(database, end, "SELECT max(max(end_ns), ?2)" NEARBY, "ii", start, end);
    database_run(database, "DELETE FROM watched WHERE start_ns BETWEEN ? AND ?", "ii", start, end);
    database_run(database, "INSERT INTO watched VALUES (?, ?)", "ii", start, end);
}

uint64_t watched_between(struct database *database, uint64_t start_ns, uint64_t end_ns)
{
    if (start_ns >= end_ns)
        return 0;
    return (uint64_t)database_number(database, 0, "SELECT sum(min(end_ns, ?2) - max(start_ns, ?1))" NEARBY, "ii",
                                     database_time(start_ns), database_time(end_ns));
}

void watched_measure_usage(struct database *database, struct snapshot *sum)
{
    for (struct snapshot_node *node = sum->nodes; node < sum->nodes + sum->node_count; node++) {
        uint64_t since_ns = node->usage.since_ns;
        if (since_ns)
            node->usage.measured_ns = time_between(watched_between(database, sum->start_ns, since_ns), sum->watched_ns);
    }
}

bool watched_forget(struct database *database, int64_t before_s, int64_t most)
{
    static const char sql[] = "DELETE FROM watched WHERE start_ns IN"
                              " (SELECT start_ns FROM watched WHERE start_ns < ?1 AND end_ns <= ?1 LIMIT ?2)";

    return database_run(database, sql, "ii", database_time((uint64_t)before_s * SECOND_NS), most) > 0;
}

/* A running daemon stored a step in each heartbeat, so a row vouches for its own time and the rest of its heartbeat,
 * but for nothing after the newest. Each time is judged by the finest tier that still has it. */
void watched_infer(struct database *database)
{
    static const char sql[] = "SELECT start_s FROM steps WHERE seconds = ? AND start_s >= ? AND start_s < ?"
                              " ORDER BY start_s DESC";
    struct history history = history_load(database);
    int64_t finer_floor_s = HISTORY_NEVER;
    int64_t newest_end_s = 0;

    for (const struct tier *tier = history.tiers; tier < history.tiers + HISTORY_TIERS; tier++) {
        sqlite3_stmt *rows = database_query(database, sql, "iii", tier->seconds, tier->floor_s, finer_floor_s);
        while (database_next(database, rows)) {
            int64_t start_s = sqlite3_column_int64(rows, 0);
            newest_end_s = MAX(newest_end_s, start_s + tier->seconds);
            int64_t end_s = MIN(round_up(start_s + tier->seconds, HISTORY_HEARTBEAT_S), newest_end_s);
            watched_add(database, (uint64_t)start_s * SECOND_NS, (uint64_t)end_s * SECOND_NS);
        }
        finer_floor_s = MIN(finer_floor_s, tier->floor_s);
    }
}
