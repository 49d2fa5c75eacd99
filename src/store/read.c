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
