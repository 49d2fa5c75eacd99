#include "store/span.h"

#include "store/history.h"
#include "store/queue.h"

static int64_t find_oldest(struct database *database)
{
    struct history history = history_load(database);
    int64_t oldest_s = HISTORY_NEVER;

    /* The deepest tier may have no row yet, while finer ones wait to be rolled up. */
    for (size_t count = history_deepest_tier(&history) + 1; count && oldest_s == HISTORY_NEVER; count--)
        oldest_s = history_first_row(&history, &history.tiers[count - 1], history.tiers[count - 1].floor_s);
    return oldest_s;
}

bool store_read_oldest(struct store *store, uint64_t *oldest_ns, struct error *error)
{
    store_flush(store);
    pthread_mutex_lock(&store->database_lock);
    database_begin(&store->database);
    int64_t oldest_s = find_oldest(&store->database);
    bool read = database_finish(&store->database, error);
    pthread_mutex_unlock(&store->database_lock);

    *oldest_ns = oldest_s == HISTORY_NEVER ? UINT64_MAX : (uint64_t)oldest_s * SECOND_NS;
    return read || error_set(error, "cannot read the history: %s", error->text);
}
