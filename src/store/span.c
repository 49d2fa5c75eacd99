/* How far back the history goes. */
#include "store/history/history.h"
#include "store/history/watched.h"
#include "store/queue.h"

#define FIRST_STEP_S 2

static int64_t find_oldest(struct database *database)
{
    struct history history = history_load(database);
    int64_t oldest_s = HISTORY_NEVER;

    /* Finer tiers are tried too: the deepest may have no row yet, and a long row starts earlier than its first step. */
    for (size_t count = history_deepest_tier(&history) + 1; count; count--) {
        const struct tier *tier = &history.tiers[count - 1];
        int64_t first_s = tier->floor_s <= oldest_s ? history_first_row(&history, tier, tier->floor_s) : HISTORY_NEVER;
        if (first_s != HISTORY_NEVER)
            oldest_s = first_s;
    }
    return oldest_s;
}

/* A running daemon stores a step in each heartbeat, so a stretch without one was not watched. */
static int64_t find_first_run(struct database *database, int64_t from_s, int64_t to_s)
{
    struct history history = history_load(database);
    int64_t heartbeat_s = round_down(from_s, HISTORY_HEARTBEAT_S);
    int64_t first_s = MAX(heartbeat_s, history.tiers[history_deepest_tier(&history)].floor_s);

    if (history.tiers[0].floor_s > first_s)
        return from_s;
    /* With no step yet, the first may be on its way. */
    first_s = history_first_row(&history, &history.tiers[0], first_s);
    return MAX(from_s, first_s == HISTORY_NEVER ? to_s - FIRST_STEP_S : MIN(first_s, to_s));
}

bool store_skip_unwatched(struct store *store, uint64_t *from_ns, uint64_t to_ns, struct error *error)
{
    if (store->replay)
        return true;
    store_begin(store);
    int64_t from_s = find_first_run(&store->database, (int64_t)(*from_ns / SECOND_NS), (int64_t)(to_ns / SECOND_NS));
    *from_ns = MAX(*from_ns, (uint64_t)from_s * SECOND_NS);
    return store_end_read(store, error);
}

bool store_read_oldest(struct store *store, uint64_t to_ns, uint64_t *oldest_ns, uint64_t *watched_ns,
                       struct error *error)
{
    store_begin(store);
    int64_t oldest_s = find_oldest(&store->database);
    *oldest_ns = oldest_s == HISTORY_NEVER ? UINT64_MAX : (uint64_t)oldest_s * SECOND_NS;
    *watched_ns = watched_between(&store->database, *oldest_ns, to_ns);
    return store_end_read(store, error);
}
