#include "store/profiles.h"

#include <stdlib.h>

#include "store/queue.h"

#define READ_ATTEMPTS 3

/* Refuses a profile over its share of the disk, which would evict the others and then be evicted itself. */
static struct encoding pack_to_fit(struct store *store, const struct profile *profile)
{
    struct encoding packed = profile_tiers_pack(&store->database, profile);
    struct error cause;

    if ((int64_t)packed.length > store->budget.data_bytes / UPKEEP_RECORDS_SHARE) {
        error_set(&cause, "a profile of %zuK would take more than an eighth of --max-disk", packed.length / KIB + 1);
        database_fail(&store->database, cause.text);
    }
    return packed;
}

bool store_put_task_profile(struct store *store, const char *task_id, size_t place, const struct profile *profile,
                            struct error *error)
{
    static const char first[] = "REPLACE INTO task_profiles SELECT number, ?2 FROM tasks WHERE id = ?3";
    static const char further[] = "REPLACE INTO further_task_profiles SELECT number, ?1, ?2 FROM tasks WHERE id = ?3";
    struct database *database = &store->database;

    store_begin(store);
    struct encoding packed = pack_to_fit(store, profile);
    if (!database_run(database, place ? further : first, "ibt", (int64_t)place, encoding_slice(&packed), task_id))
        database_fail(database, "the profile's task is not stored");
    bool written = store_end_write(store, error);
    free(packed.data);
    return written;
}

bool store_read_task_profile(struct store *store, const char *task_id, size_t place, struct profile **profile,
                             struct error *error)
{
    static const char first[] = "SELECT profile FROM task_profiles JOIN tasks ON task = number WHERE id = ?2";
    static const char further[] =
        "SELECT profile FROM further_task_profiles JOIN tasks ON task = number WHERE place = ?1 AND id = ?2";

    store_begin(store);
    return store_end_profile_read(
        store, database_query(&store->database, place ? further : first, "it", (int64_t)place, task_id), profile,
        error);
}

bool store_end_profile_read(struct store *store, sqlite3_stmt *row, struct profile **profile, struct error *error)
{
    struct database *database = &store->database;

    *profile = NULL;
    if (database_next(database, row)) {
        *profile = profile_decode(database_bytes(row, 0), error);
        if (!*profile)
            database_fail(database, error->text);
    }
    if (store_end_read(store, error))
        return true;
    profile_destroy(*profile);
    *profile = NULL;
    return false;
}

bool store_add_profile(struct store *store, const struct profile_source *source, const struct profile *profile,
                       struct error *error)
{
    store_begin(store);
    struct encoding packed = pack_to_fit(store, profile);
    profile_tiers_add(&store->database, source, profile, encoding_slice(&packed));
    bool written = store_end_write(store, error);
    free(packed.data);
    return written;
}

/* Selects the fewest rows that cover a window. It starts from the roots, and replaces a sum by its parts only if the
 * window's start or end falls inside it and the parts still exist. */
#define OVERLAPS "profiles.first_ns < ?4 AND profiles.last_ns > ?3"
#define IS_CUT "profiles.parts_tier NOT NULL AND (profiles.first_ns < ?3 OR profiles.last_ns > ?4)"
#define WITH_WINDOW_ROWS                                                                                               \
    "WITH RECURSIVE walk (id, cut) AS (SELECT id, " IS_CUT " FROM profiles WHERE " PROFILE_TIERS_IS_ROOT               \
    " AND (?1 IS NULL OR ?1 IN (service, name)) AND (?2 IS NULL OR version = ?2)"                                      \
    " AND (?5 IS NULL OR event = ?5) AND " OVERLAPS " UNION SELECT profiles.id, " IS_CUT                               \
    " FROM walk JOIN profiles ON parent = walk.id WHERE cut AND " OVERLAPS "),"                                        \
    " window_rows AS (SELECT profiles.* FROM walk CROSS JOIN profiles USING (id) WHERE NOT cut) "

static sqlite3_stmt *select_window_rows(struct database *database, const char *sql, const struct profile_query *query,
                                        const char *event)
{
    return database_query(database, sql, "ttiit", query->service, query->version, database_time(query->from_ns),
                          database_time(query->to_ns ? query->to_ns : UINT64_MAX), event);
}

bool store_read_versions(struct store *store, const struct profile_query *query,
                         void (*on_version)(void *listener, const struct stored_version *version), void *listener,
                         struct error *error)
{
    static const char sql[] =
        WITH_WINDOW_ROWS "SELECT service, version, min(first_ns), max(last_ns), sum(recordings),"
                         " group_concat(DISTINCT event) FROM window_rows GROUP BY 1, 2 ORDER BY 1, 3, 2";
    struct database *database = &store->database;

    store_begin(store);
    sqlite3_stmt *rows = select_window_rows(database, sql, query, NULL);
    for (size_t count = 0; database_next(database, rows); count++) {
        if (count == STORE_MAX_VERSIONS) {
            database_fail(database, "the window has too many versions to list: ask for a shorter one");
            break;
        }
        on_version(listener, &(struct stored_version){.service = database_text(rows, 0),
                                                      .version = database_text(rows, 1),
                                                      .first_ns = (uint64_t)sqlite3_column_int64(rows, 2),
                                                      .last_ns = (uint64_t)sqlite3_column_int64(rows, 3),
                                                      .profiles = (uint64_t)sqlite3_column_int64(rows, 4),
                                                      .events = database_text(rows, 5)});
    }
    return store_end_read(store, error);
}

struct row_ids {
    int64_t ids[STORE_MAX_MERGED_PROFILES];
    size_t count;
};

/* Newest first, so that if the sum reaches its cap the oldest stacks go to `[other]`. */
static bool find_window_rows(struct store *store, const struct profile_query *query, struct row_ids *found,
                             struct error *error)
{
    struct database *database = &store->database;

    store_begin(store);
    sqlite3_stmt *rows =
        select_window_rows(database, WITH_WINDOW_ROWS "SELECT id FROM window_rows ORDER BY first_ns DESC", query,
                           PROFILE_EVENTS[query->event].name);
    for (found->count = 0; database_next(database, rows); found->count++) {
        if (found->count == STORE_MAX_MERGED_PROFILES) {
            database_fail(database, "the window has too many profiles to sum: ask for a shorter one, or one version");
            break;
        }
        found->ids[found->count] = sqlite3_column_int64(rows, 0);
    }
    return store_end_read(store, error);
}

/* Unlocks the database between rows, so that a long sum delays no write. Sets `*gone` if one was deleted meanwhile. */
static bool merge_window_rows(struct store *store, const struct row_ids *found, struct profile_total *total, bool *gone,
                              struct error *error)
{
    *gone = false;
    for (size_t index = 0; index < found->count && !*gone; index++) {
        store_begin(store);
        *gone = !profile_tiers_merge(&store->database, found->ids[index], total);
        if (!store_end_read(store, error))
            return false;
    }
    return true;
}

bool store_read_profile(struct store *store, const struct profile_query *query, struct profile **profile,
                        struct error *error)
{
    struct row_ids found;

    *profile = NULL;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        if (!find_window_rows(store, query, &found, error))
            return false;
        if (!found.count)
            return true;
        struct profile_total total = {.profile = profile_create(query->event), .pid = query->pid};
        if (!total.profile)
            return error_set(error, "out of memory");
        bool gone;
        bool read = merge_window_rows(store, &found, &total, &gone, error);
        if (read && !gone) {
            *profile = total.profile;
            return true;
        }
        profile_destroy(total.profile);
        if (!read)
            return false;
    }
    return error_set(error, "the window's profiles are being deleted: ask again");
}
