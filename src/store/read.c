/* The store's reads. They take turns on the one connection, which bounds their memory and keeps the log short. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "store/history/history.h"
#include "store/queue.h"

/* Waits for the step that ends at `to_ns`, if one is due. A transaction that begins afterwards has every step up to
 * the `latest_ns` that it returns. */
static struct store_status await_step(struct store *store, uint64_t to_ns)
{
    uint64_t deadline_ns = clock_read_ns(CLOCK_MONOTONIC) + store->step_timeout_ns;
    const uint64_t *latest_ns = &store->status.latest_ns;

    pthread_mutex_lock(&store->lock);
    while (store->step_timeout_ns && *latest_ns < to_ns &&
           (!*latest_ns || to_ns - *latest_ns <= store->step_timeout_ns) &&
           thread_wait_until(&store->progress, &store->lock, deadline_ns))
        continue;
    struct store_status status = store->status;
    pthread_mutex_unlock(&store->lock);
    return status;
}

struct snapshot *store_read_topology(struct store *store, uint64_t from_ns, uint64_t to_ns, struct error *error)
{
    struct store_status status = await_step(store, to_ns);

    store_begin(store);
    struct history history = history_load(&store->database);
    struct window window = history_fit(&history, from_ns, to_ns, status.latest_ns);
    struct snapshot *snapshot = history_sum(&history, HISTORY_TIERS, window);

    if (snapshot && !*snapshot->backend) {
        const char *backend = snapshot_copy(snapshot, slice_of(store->backend));
        snapshot->backend = backend ? backend : "";
    }
    if (!store_end_read(store, error) || !snapshot) {
        snapshot_destroy(snapshot);
        return NULL;
    }
    /* A capture begins and ends in the middle of a second. */
    if (store->replay && status.first_ns > snapshot->start_ns && status.first_ns < snapshot->end_ns)
        snapshot->start_ns = status.first_ns;
    if (status.latest_ns >= snapshot->start_ns && status.latest_ns < snapshot->end_ns && store->replay)
        snapshot->end_ns = status.latest_ns;
    return snapshot;
}

bool store_read_series(struct store *store, const struct series_query *query, struct series_window *window,
                       struct error *error)
{
    struct store_status status = await_step(store, query->to_ns);

    store_begin(store);
    struct history history = history_load(&store->database);
    *window = history_series(&history, query, history_fit(&history, query->from_ns, query->to_ns, status.latest_ns));
    return store_end_read(store, error);
}

static bool take_number(const char **text, char follower, int64_t *number)
{
    char *end;

    if (**text < '0' || **text > '9')
        return false;
    errno = 0;
    *number = strtoll(*text, &end, 10);
    *text = end + 1;
    return !errno && *end == follower;
}

bool store_cursor_read(const char *text, struct store_cursor *cursor, struct error *error)
{
    *cursor = (struct store_cursor){INT64_MAX, INT64_MAX};
    return !text || !*text || (take_number(&text, '-', &cursor->time_ns) && take_number(&text, '\0', &cursor->id)) ||
           error_set(error, "the cursor is not one that an answer gave");
}

void store_cursor_write(struct store_cursor cursor, char text[STORE_CURSOR_SIZE])
{
    snprintf(text, STORE_CURSOR_SIZE, "%" PRId64 "-%" PRId64, cursor.time_ns, cursor.id);
}

bool store_cursor_is_valid(const char *cursor)
{
    return *cursor && store_cursor_read(cursor, &(struct store_cursor){0}, &(struct error){{0}});
}

/* `leader` is the first condition, by which SQLite chooses its index. */
#define SELECT_SAMPLES(leader)                                                                                         \
    "SELECT id, time_ns, edge, reason, task, json FROM samples WHERE " leader " time_ns BETWEEN ?5 AND ?6"             \
    " AND (time_ns < ?6 OR id < ?7) AND (?2 IS NULL OR edge = ?2) AND (?3 IS NULL OR task = ?3)"                       \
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

bool store_read_samples(struct store *store, const struct sample_query *query, char next[STORE_CURSOR_SIZE],
                        struct error *error)
{
    struct store_cursor cursor;
    size_t left = query->limit ? MIN(query->limit, STORE_MAX_SAMPLES) : STORE_MAX_SAMPLES;

    if (!store_cursor_read(query->cursor, &cursor, error))
        return false;
    next[0] = '\0';
    store_begin(store);
    sqlite3_stmt *rows = select_samples(&store->database, query, cursor);
    for (size_t bytes = 0; database_next(&store->database, rows); left--) {
        if (!left || bytes > STORE_MAX_SAMPLE_BYTES) {
            store_cursor_write(cursor, next);
            break;
        }
        cursor = (struct store_cursor){sqlite3_column_int64(rows, 1), sqlite3_column_int64(rows, 0)};
        struct stored_sample sample = {(uint64_t)cursor.id,    (uint64_t)cursor.time_ns, database_text(rows, 2),
                                       database_text(rows, 3), database_text(rows, 4),   database_bytes(rows, 5)};
        query->on_sample(query->listener, &sample);
        bytes += sample.json.length;
    }
    return store_end_read(store, error);
}

bool store_read_tasks(struct store *store, void (*on_task)(void *listener, const struct stored_task *task),
                      void *listener, struct error *error)
{
    store_begin(store);
    sqlite3_stmt *rows = database_query(
        &store->database, "SELECT id, type, state, start_ns, end_ns, json FROM tasks ORDER BY number", "");
    while (database_next(&store->database, rows)) {
        on_task(listener, &(struct stored_task){database_text(rows, 0), database_text(rows, 1), database_text(rows, 2),
                                                (uint64_t)sqlite3_column_int64(rows, 3),
                                                (uint64_t)sqlite3_column_int64(rows, 4), database_bytes(rows, 5)});
    }
    return store_end_read(store, error);
}
