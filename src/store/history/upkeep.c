#include "store/history/upkeep.h"

#include "store/history/history.h"
#include "store/history/profile_tiers.h"
#include "store/history/watched.h"

/* Once the database is full, samples and traces are deleted first if they take over a third of it, and a fine tier if
 * it takes over a twelfth. */
#define SAMPLES_SHARE 3
#define FINE_TIER_SHARE 12
#define FINE_TIERS 4
#define SAMPLE_OVERHEAD_BYTES 200 /* its other columns and its indexes */

struct upkeep {
    struct database *database;
    const struct disk_budget *budget;
    struct history history;
    int64_t batch; /* rows to delete at once */
};

struct disk_budget upkeep_budget(uint64_t retention_ns, uint64_t max_disk_bytes)
{
    int64_t disk_bytes = (int64_t)MIN(max_disk_bytes, (uint64_t)INT64_MAX);
    int64_t slack_bytes = MIN(MAX(disk_bytes / 16, (int64_t)(24 * KIB)), (int64_t)(4 * MIB));
    int64_t log_index_bytes = 32 * KIB;

    return (struct disk_budget){.retention_s = seconds_up(retention_ns),
                                .data_bytes = disk_bytes - 4 * slack_bytes - log_index_bytes,
                                .slack_bytes = slack_bytes};
}

static bool delete_before(const struct upkeep *upkeep, const char *sql, int64_t time_s)
{
    int64_t time_ns = time_s < INT64_MAX / (int64_t)SECOND_NS ? time_s * (int64_t)SECOND_NS : INT64_MAX;

    return database_run(upkeep->database, sql, "ii", time_ns, upkeep->batch) > 0;
}

static bool delete_samples(const struct upkeep *upkeep, int64_t before_s)
{
    return delete_before(
        upkeep, "DELETE FROM samples WHERE id IN (SELECT id FROM samples WHERE time_ns < ? ORDER BY time_ns LIMIT ?)",
        before_s);
}

static bool delete_traces(const struct upkeep *upkeep, int64_t before_s)
{
    return database_has_traces(upkeep->database) &&
           delete_before(upkeep,
                         "DELETE FROM traces WHERE number IN (SELECT number FROM traces WHERE time_ns < ? ORDER BY "
                         "time_ns LIMIT ?)",
                         before_s);
}

static bool delete_ended_tasks(const struct upkeep *upkeep, int64_t before_s)
{
    return delete_before(upkeep,
                         "DELETE FROM tasks WHERE number IN"
                         " (SELECT number FROM tasks WHERE end_ns > 0 AND end_ns < ? ORDER BY end_ns LIMIT min(?, 1))",
                         before_s);
}

static bool delete_rows_under_floors(const struct upkeep *upkeep)
{
    static const char sql[] = "DELETE FROM steps WHERE rowid IN"
                              " (SELECT rowid FROM steps WHERE seconds = ? AND start_s < ? LIMIT ?)";

    for (const struct tier *tier = upkeep->history.tiers; tier < upkeep->history.tiers + HISTORY_TIERS; tier++) {
        if (database_run(upkeep->database, sql, "iii", tier->seconds, tier->floor_s, upkeep->batch))
            return true;
    }
    return watched_forget(upkeep->database, upkeep->history.tiers[history_deepest_tier(&upkeep->history)].floor_s,
                          upkeep->batch);
}

static int64_t oldest_row(const struct history *history)
{
    int64_t oldest_s = HISTORY_NEVER;

    for (const struct tier *tier = history->tiers; tier < history->tiers + HISTORY_TIERS; tier++) {
        int64_t first_s = history_first_row(history, tier, tier->floor_s);
        oldest_s = MIN(oldest_s, first_s);
    }
    return oldest_s;
}

/* A floor rises only when there is a row to delete, so a new history can answer any window to the second. */
static bool forget_before(struct history *history, int64_t cutoff_s)
{
    if (oldest_row(history) >= cutoff_s)
        return false;
    for (struct tier *tier = history->tiers; tier < history->tiers + HISTORY_TIERS; tier++)
        tier->floor_s = MAX(tier->floor_s, round_up(cutoff_s, tier->seconds));
    return true;
}

/* Gives up a tier's rows before `cutoff_s`, as far as the next tier has summed them. */
static bool coarsen_before(struct history *history, struct tier *tier, int64_t cutoff_s)
{
    int64_t floor_s = MIN(round_down(cutoff_s, tier[1].seconds), tier[1].rolled_s);

    if (history_first_row(history, tier, tier->floor_s) >= floor_s)
        return false;
    tier->floor_s = floor_s;
    return true;
}

static bool age(struct upkeep *upkeep, int64_t now_s)
{
    struct history *history = &upkeep->history;
    int64_t cutoff_s = MAX(now_s - upkeep->budget->retention_s, 0);
    bool changed = forget_before(history, cutoff_s);

    for (struct tier *tier = history->tiers; tier < history->tiers + HISTORY_TIERS - 1; tier++)
        changed |= coarsen_before(history, tier, now_s - tier->keep_s);
    return changed || delete_samples(upkeep, cutoff_s) || delete_traces(upkeep, cutoff_s) ||
           delete_ended_tasks(upkeep, cutoff_s) || profile_tiers_forget(upkeep->database, cutoff_s) ||
           profile_tiers_age(upkeep->database, now_s);
}

static bool evict(struct upkeep *upkeep)
{
    struct history *history = &upkeep->history;
    struct database *database = upkeep->database;
    int64_t room = upkeep->budget->data_bytes;
    int64_t sample_bytes = database_number(database, 0, "SELECT bytes + count * ? FROM sample_totals", "i",
                                           (int64_t)SAMPLE_OVERHEAD_BYTES);
    int64_t trace_bytes = !database_has_traces(database)
                              ? 0
                              : database_number(database, 0, "SELECT bytes + count * ? FROM trace_totals", "i",
                                                (int64_t)SAMPLE_OVERHEAD_BYTES);

    if (sample_bytes + trace_bytes > room / SAMPLES_SHARE &&
        (sample_bytes > trace_bytes ? delete_samples : delete_traces)(upkeep, HISTORY_NEVER))
        return true;
    if (profile_tiers_bytes(database) > room / UPKEEP_RECORDS_SHARE && profile_tiers_evict(database))
        return true;
    for (struct tier *tier = history->tiers; tier < history->tiers + FINE_TIERS; tier++) {
        if (tier->bytes > room / FINE_TIER_SHARE &&
            coarsen_before(history, tier, history_first_row(history, tier, tier->floor_s) + tier[1].seconds))
            return true;
    }
    int64_t task_bytes = database_number(database, 0, "SELECT sum(length(json)) FROM tasks", "") +
                         database_number(database, 0, "SELECT sum(length(snapshot)) FROM task_topologies", "") +
                         database_number(database, 0, "SELECT sum(length(profile)) FROM task_profiles", "") +
                         database_number(database, 0, "SELECT sum(length(profile)) FROM further_task_profiles", "");
    if (task_bytes > room / UPKEEP_RECORDS_SHARE && delete_ended_tasks(upkeep, HISTORY_NEVER))
        return true;
    int64_t oldest_s = oldest_row(history);
    return delete_samples(upkeep, oldest_s) || delete_traces(upkeep, oldest_s) ||
           profile_tiers_forget(database, oldest_s) ||
           (oldest_s != HISTORY_NEVER && forget_before(history, oldest_s + 1)) ||
           delete_ended_tasks(upkeep, HISTORY_NEVER);
}

/* Free pages are used again, so the file is cut only when it is too long or largely empty. */
static bool shrink(const struct upkeep *upkeep, int64_t file_bytes, int64_t free_bytes)
{
    const struct disk_budget *budget = upkeep->budget;
    bool too_long = file_bytes > budget->data_bytes + budget->slack_bytes / 2;
    bool largely_empty = free_bytes > file_bytes / 4 && free_bytes > (int64_t)(64 * KIB);

    if (!free_bytes || !(too_long || largely_empty))
        return false;
    for (int64_t page = 0; page < upkeep->batch; page++)
        database_run(upkeep->database, "PRAGMA incremental_vacuum(1)", "");
    return database_number(upkeep->database, 0, "PRAGMA page_count", "") * DATABASE_PAGE_BYTES < file_bytes;
}

bool upkeep_advance(struct database *database, const struct disk_budget *budget, int64_t now_s, uint64_t *evictions)
{
    struct upkeep upkeep = {database, budget, history_load(database),
                            MAX(budget->slack_bytes / DATABASE_PAGE_BYTES / 4, 2)};

    if (delete_rows_under_floors(&upkeep))
        return true;
    int64_t file_bytes = database_number(database, 0, "PRAGMA page_count", "") * DATABASE_PAGE_BYTES;
    int64_t free_bytes = database_number(database, 0, "PRAGMA freelist_count", "") * DATABASE_PAGE_BYTES;
    bool changed = budget->retention_s && now_s && age(&upkeep, now_s);
    if (!changed && file_bytes - free_bytes > budget->data_bytes && evict(&upkeep)) {
        ++*evictions;
        changed = true;
    }
    if (changed)
        history_save(&upkeep.history);
    return changed || shrink(&upkeep, file_bytes, free_bytes);
}
