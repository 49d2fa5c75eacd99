/* Lists the stored samples. */
#include "base/hash.h"
#include "store/queue.h"
#include "store/sample_facts.h"

/* More than the sets of rules that can run at once. */
#define MAX_COPIES 64

#define SELECT_COLUMNS "SELECT id, time_ns, edge, reason, task, json FROM samples WHERE "
/* `leader` is the first condition, by which SQLite chooses its index. */
#define SELECT_SAMPLES(leader)                                                                                         \
    SELECT_COLUMNS leader                                                                                              \
        " time_ns BETWEEN ?5 AND ?6"                                                                                   \
        " AND (time_ns < ?6 OR id < ?7) AND (?2 IS NULL OR edge = ?2) AND (?3 IS NULL OR task = ?3)"                   \
        " AND (?4 IS NULL OR reason = ?4 OR (?4 = '5xx' AND reason IN ('aborted', 'abandoned', 'login')))"
#define NEWEST_FIRST " ORDER BY time_ns DESC, id DESC"
#define AND_THOSE_OF(reason) " UNION ALL " SELECT_SAMPLES("reason = '" reason "' AND")

static const char *choose_select(const struct sample_query *query)
{
    if (query->id)
        return SELECT_SAMPLES("id = ?1 AND") NEWEST_FIRST;
    if (query->task_id)
        return SELECT_SAMPLES("task = ?3 AND") NEWEST_FIRST;
    if (query->edge_id)
        return SELECT_SAMPLES("edge = ?2 AND") NEWEST_FIRST;
    if (!query->reason)
        return SELECT_SAMPLES("") NEWEST_FIRST;
    if (strcmp(query->reason, "5xx") != 0)
        return SELECT_SAMPLES("reason = ?4 AND") NEWEST_FIRST;
    /* SQLite merges these in the order of their index. With IN, it would sort every match. */
    return SELECT_SAMPLES("reason = ?4 AND") AND_THOSE_OF("aborted") AND_THOSE_OF("abandoned") AND_THOSE_OF("login")
        NEWEST_FIRST;
}

static sqlite3_stmt *select_samples(struct database *database, const struct sample_query *query,
                                    struct store_cursor after)
{
    const char *sql = choose_select(query);
    int64_t to_ns = database_time(query->to_ns);

    if (to_ns && to_ns <= after.time_ns)
        after = (struct store_cursor){to_ns, 0};
    return database_query(database, sql, "itttiii", (int64_t)query->id, query->edge_id, query->task_id, query->reason,
                          database_time(query->from_ns), after.time_ns, after.id);
}

static struct stored_sample sample_of(sqlite3_stmt *row)
{
    return (struct stored_sample){(uint64_t)sqlite3_column_int64(row, 0),
                                  (uint64_t)sqlite3_column_int64(row, 1),
                                  database_text(row, 2),
                                  database_text(row, 3),
                                  database_text(row, 4),
                                  database_bytes(row, 5)};
}

/* The rows that make one entry of the list. */
struct entry {
    bool is_wanted;
    uint64_t fullest_id;
    size_t fullness;
    uint64_t call; /* hashes */
    uint64_t tasks[MAX_COPIES];
    size_t count;
    struct store_cursor last;
    size_t bytes;
};

/* A call's copies are stored one after another, each for another task. Calls that only look alike share a task. */
static bool join_entry(struct entry *entry, const struct stored_sample *sample)
{
    uint64_t call = sample_hash_call(sample);
    uint64_t task = hash_bytes(0, sample->task_id, strlen(sample->task_id));

    if (entry->count == MAX_COPIES || (entry->count && call != entry->call))
        return false;
    for (size_t index = 0; index < entry->count; index++) {
        if (entry->tasks[index] == task)
            return false;
    }
    entry->call = call;
    entry->tasks[entry->count++] = task;
    return true;
}

/* Takes the present row and its copies. False if no row follows them. */
static bool take_entry(struct database *database, sqlite3_stmt *rows, const struct sample_query *query,
                       struct entry *entry)
{
    *entry = (struct entry){.is_wanted = !query->kind};
    do {
        struct stored_sample sample = sample_of(rows);
        if (query->distinct ? !join_entry(entry, &sample) : entry->fullest_id != 0)
            return true;
        size_t fullness = sample_fullness(&sample);
        if (fullness >= entry->fullness) {
            entry->fullest_id = sample.id;
            entry->fullness = fullness;
        }
        entry->is_wanted = entry->is_wanted || sample_is_of_kind(&sample, query->kind);
        entry->last = (struct store_cursor){(int64_t)sample.time_ns, (int64_t)sample.id};
        entry->bytes += sample.json.length;
    } while (database_next(database, rows));
    return false;
}

/* Returns how many bytes it gave. */
static size_t give_sample(struct database *database, const struct sample_query *query, uint64_t id)
{
    sqlite3_stmt *row = database_query(database, SELECT_COLUMNS "id = ?", "i", (int64_t)id);

    if (!database_next(database, row))
        return 0;
    struct stored_sample sample = sample_of(row);
    query->on_sample(query->listener, &sample);
    return sample.json.length;
}

bool store_read_samples(struct store *store, const struct sample_query *query, char next[STORE_CURSOR_SIZE],
                        struct error *error)
{
    struct database *database = &store->database;
    struct store_cursor cursor;
    size_t left = query->limit ? MIN(query->limit, STORE_MAX_SAMPLES) : STORE_MAX_SAMPLES;
    size_t bytes = 0;
    size_t searched = 0;

    if (!store_cursor_read(query->cursor, &cursor, error))
        return false;
    next[0] = '\0';
    store_begin(store);
    sqlite3_stmt *rows = select_samples(database, query, cursor);
    for (bool more = database_next(database, rows); more;) {
        struct entry entry;
        more = take_entry(database, rows, query, &entry);
        if (entry.is_wanted ? !left || bytes > STORE_MAX_SAMPLE_BYTES : searched > STORE_MAX_SEARCHED_BYTES) {
            store_cursor_write(cursor, next);
            break;
        }
        cursor = entry.last;
        searched += entry.bytes;
        if (entry.is_wanted) {
            bytes += give_sample(database, query, entry.fullest_id);
            left--;
        }
    }
    return store_end_read(store, error);
}
