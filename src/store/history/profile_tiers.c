#include "store/history/profile_tiers.h"

#include <stdlib.h>

#include "store/history/history.h"

#define TOP_TIER 3
#define MAX_PARTS 64
#define GRACE_S MINUTE_S       /* for a recording that is under way as its period ends */
#define ROW_OVERHEAD_BYTES 400 /* its other columns, its indexes and the unused end of its page */

static const struct {
    int64_t period_s;
    int64_t keep_s; /* the top tier never expires, and has this only for `profile_tiers_evict` */
} TIERS[TOP_TIER + 1] = {{0, DAY_S}, {10 * MINUTE_S, 7 * DAY_S}, {HOUR_S, 30 * DAY_S}, {DAY_S, 365 * DAY_S}};

static int64_t to_ns(int64_t time_s)
{
    return MIN(time_s, (int64_t)(TIMESTAMP_LATEST_NS / SECOND_NS)) * (int64_t)SECOND_NS;
}

struct encoding profile_tiers_pack(struct database *database, const struct profile *profile)
{
    size_t length = 0;
    char *bytes = profile_encode(profile, &length);

    if (!bytes)
        database_fail(database, "out of memory");
    return (struct encoding){.data = bytes, .length = bytes ? length : 0};
}

/* For the row that was inserted last. */
static void add_body(struct database *database, struct slice packed)
{
    database_run(database, "INSERT INTO profile_bodies VALUES (last_insert_rowid(), ?)", "b", packed);
}

void profile_tiers_add(struct database *database, const struct profile_source *source, const struct profile *profile,
                       struct slice packed)
{
    static const char sql[] = "INSERT INTO profiles VALUES (NULL, ?, ?, ?, ?, 1, 0, 0, NULL, ?, ?)";
    const struct profile_facts *facts = profile_read_facts(profile);
    int64_t first_ns = database_time(facts->start_ns);
    int64_t last_ns = MAX(database_time(facts->end_ns), first_ns + 1);

    database_run(database, sql, "ttiitt", source->service, source->version, first_ns, last_ns, source->name,
                 profile_event(profile)->name);
    add_body(database, packed);
}

/* Replaces a profile by one whose stacks have no pid. It stays as it is if memory ran out. */
static void drop_pids(struct profile **profile)
{
    struct profile *copy = profile_create_for(profile_event(*profile));

    if (!copy)
        return;
    profile_merge_without_pids(copy, *profile);
    profile_note(copy, SLICE("Some stacks were summed without their pids, to save room."));
    profile_destroy(*profile);
    *profile = copy;
}

/* The words of an event depend on how it was taken. It stays as it is if memory ran out. */
static void adopt_event(struct profile **profile, const struct profile_event *event)
{
    struct profile *copy = profile_create_for(event);

    if (!copy)
        return;
    profile_merge(copy, *profile, 0);
    profile_destroy(*profile);
    *profile = copy;
}

bool profile_tiers_merge(struct database *database, int64_t id, struct profile_total *total)
{
    sqlite3_stmt *row = database_query(database, "SELECT profile FROM profile_bodies WHERE id = ?", "i", id);
    struct error ignored;

    if (!database_next(database, row))
        return false;
    struct profile *part = profile_decode(database_bytes(row, 0), &ignored);
    sqlite3_reset(row);
    /* How many stacks a damaged row held is unknown, but the sum must not claim to be whole. */
    if (!part) {
        profile_facts(total->profile)->lost++;
        profile_note(total->profile, SLICE("A stored profile is damaged, and was left out."));
        return true;
    }
    if (!profile_stack_count(total->profile))
        adopt_event(&total->profile, profile_event(part));
    if (!total->pid && !total->pids_dropped && profile_stack_count(total->profile) > PROFILE_TIERS_MAX_STACKS_BY_PID) {
        drop_pids(&total->profile);
        total->pids_dropped = true;
    }
    if (total->pids_dropped)
        profile_merge_without_pids(total->profile, part);
    else
        profile_merge(total->profile, part, total->pid);
    profile_destroy(part);
    return true;
}

int64_t profile_tiers_bytes(struct database *database)
{
    return database_number(database, 0, "SELECT bytes + count * ? FROM profile_totals", "i",
                           (int64_t)ROW_OVERHEAD_BYTES);
}

/* The rows of one tier, source, event and period that wait to be summed. */
struct parts {
    int64_t ids[MAX_PARTS];
    size_t count;
};

static struct parts find_parts(struct database *database, int64_t tier, int64_t now_s)
{
    static const char sql[] =
        "SELECT part.id FROM (SELECT * FROM profiles WHERE parent = 0 AND tier = ?1"
        " AND first_ns < ?2 ORDER BY first_ns LIMIT 1) AS oldest CROSS JOIN profiles AS part"
        " WHERE part.parent = 0 AND part.tier = ?1 AND part.first_ns < (oldest.first_ns / ?3 + 1) * ?3"
        " AND part.service = oldest.service AND part.version = oldest.version"
        " AND part.name = oldest.name AND part.event = oldest.event ORDER BY part.first_ns";
    int64_t period_s = TIERS[tier + 1].period_s;
    sqlite3_stmt *rows =
        database_query(database, sql, "iii", tier, to_ns(round_down(now_s - GRACE_S, period_s)), to_ns(period_s));
    struct parts parts = {0};

    while (parts.count < MAX_PARTS && database_next(database, rows))
        parts.ids[parts.count++] = sqlite3_column_int64(rows, 0);
    sqlite3_reset(rows);
    return parts;
}

static void add_sum(struct database *database, const struct parts *parts)
{
    static const char begin[] = "INSERT INTO profiles SELECT NULL, service, version, first_ns, last_ns, 0, tier + 1, 0,"
                                " tier, name, event FROM profiles WHERE id = ?";
    static const char adopt[] = "UPDATE profiles SET parent = ? WHERE id = ?";
    static const char finish[] =
        "UPDATE profiles SET (last_ns, recordings) ="
        " (SELECT max(last_ns), sum(recordings) FROM profiles WHERE parent = ?1) WHERE id = ?1";
    struct profile_total total = {.profile = profile_create(PROFILE_ON_CPU)};

    if (!total.profile) {
        database_fail(database, "out of memory");
        return;
    }
    database_run(database, begin, "i", parts->ids[0]);
    int64_t id = sqlite3_last_insert_rowid(database->connection);
    for (size_t index = 0; index < parts->count; index++) {
        profile_tiers_merge(database, parts->ids[index], &total);
        database_run(database, adopt, "ii", id, parts->ids[index]);
    }
    database_run(database, finish, "i", id);
    struct encoding packed = profile_tiers_pack(database, total.profile);
    add_body(database, encoding_slice(&packed));
    free(packed.data);
    profile_destroy(total.profile);
}

bool profile_tiers_roll_up(struct database *database, int64_t now_s)
{
    static const char promote[] = "UPDATE profiles SET tier = tier + 1 WHERE id = ?";

    for (int64_t tier = 0; tier < TOP_TIER && now_s > GRACE_S; tier++) {
        struct parts parts = find_parts(database, tier, now_s);
        if (parts.count == 1)
            database_run(database, promote, "i", parts.ids[0]);
        else if (parts.count)
            add_sum(database, &parts);
        if (parts.count)
            return true;
    }
    return false;
}

/* A row that could be deleted. Its `id` is 0 if there is none. */
struct candidate {
    int64_t id;
    int64_t time_s;
};

static struct candidate first_candidate(struct database *database, sqlite3_stmt *row)
{
    struct candidate candidate = {0};

    if (database_next(database, row))
        candidate = (struct candidate){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1) / (int64_t)SECOND_NS};
    sqlite3_reset(row);
    return candidate;
}

static struct candidate oldest_with_parts(struct database *database, int64_t parts_tier)
{
    static const char sql[] = "SELECT id, last_ns FROM profiles WHERE parts_tier = ? ORDER BY last_ns LIMIT 1";

    return first_candidate(database, database_query(database, sql, "i", parts_tier));
}

static struct candidate oldest_root(struct database *database)
{
    /* Naming every tier lets the index give the order. */
    static const char sql[] = "SELECT id, first_ns FROM profiles WHERE " PROFILE_TIERS_IS_ROOT
                              " AND tier IN (0, 1, 2, 3) ORDER BY first_ns LIMIT 1";

    return first_candidate(database, database_query(database, sql, ""));
}

static bool delete_parts(struct database *database, int64_t id)
{
    static const char sql[] = "WITH RECURSIVE parts (id) AS (SELECT id FROM profiles WHERE parent = ? UNION"
                              " SELECT profiles.id FROM parts JOIN profiles ON parent = parts.id)"
                              " DELETE FROM profiles WHERE id IN parts";

    database_run(database, sql, "i", id);
    return database_run(database, "UPDATE profiles SET parts_tier = NULL WHERE id = ?", "i", id);
}

static bool delete_root(struct database *database, int64_t id)
{
    database_run(database, "UPDATE profiles SET parent = -1 WHERE parent = ?", "i", id);
    return database_run(database, "DELETE FROM profiles WHERE id = ?", "i", id);
}

bool profile_tiers_age(struct database *database, int64_t now_s)
{
    for (int64_t tier = 0; tier < TOP_TIER; tier++) {
        struct candidate sum = oldest_with_parts(database, tier);
        if (sum.id && now_s - sum.time_s > TIERS[tier].keep_s)
            return delete_parts(database, sum.id);
    }
    return false;
}

bool profile_tiers_forget(struct database *database, int64_t cutoff_s)
{
    static const char ended[] = "SELECT last_ns <= ? FROM profiles WHERE id = ?";
    struct candidate root = oldest_root(database);

    if (!root.id || root.time_s >= cutoff_s)
        return false;
    /* After a long stop there may be months to delete, which would take minutes row by row. */
    if (database_number(database, 0, ended, "ii", to_ns(cutoff_s), root.id))
        delete_parts(database, root.id);
    return delete_root(database, root.id);
}

bool profile_tiers_evict(struct database *database)
{
    /* The newest row stands in for the time, since the store can be too full before its first step gives it one. */
    static const char newest[] = "SELECT id, last_ns FROM profiles WHERE " PROFILE_TIERS_IS_ROOT
                                 " AND tier IN (0, 1, 2, 3) ORDER BY first_ns DESC LIMIT 1";
    int64_t now_s = first_candidate(database, database_query(database, newest, "")).time_s;
    struct candidate root = oldest_root(database);
    int64_t chosen = 0;
    double furthest = (double)(now_s - root.time_s) / (double)TIERS[TOP_TIER].keep_s;

    for (int64_t tier = 0; tier < TOP_TIER; tier++) {
        struct candidate sum = oldest_with_parts(database, tier);
        double spent = (double)(now_s - sum.time_s) / (double)TIERS[tier].keep_s;
        if (sum.id && spent >= furthest) {
            chosen = sum.id;
            furthest = spent;
        }
    }
    return chosen ? delete_parts(database, chosen) : root.id && delete_root(database, root.id);
}
