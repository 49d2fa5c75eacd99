/* Finds the parts of a folded edge. What a sum folds depends on all that came before it, so this makes the sum again
 * and notes which edges of each row went into the one that is wanted. A row that spans several points is itself a sum
 * of shorter ones, and is taken apart in the same way. */
#include "base/array.h"
#include "base/hash.h"
#include "store/history.h"

/* Some edges of one row. */
struct part {
    size_t tier;
    struct window window;
    uint64_t *keys; /* hashes of their ids, sorted */
    size_t count;
};

struct replay {
    struct walk walk;
    const struct part *sum; /* what is wanted of it */
    struct merge *merge;
    struct part *parts;
    size_t count;
    size_t capacity;
};

static uint64_t key_of(const char *id)
{
    return hash_bytes(0, id, strlen(id));
}

static bool part_has(const struct part *part, const char *id)
{
    uint64_t key = key_of(id);
    size_t at = array_count_below(part->keys, part->count, sizeof key, key);

    return at < part->count && part->keys[at] == key;
}

static int compare_keys(const void *one, const void *other)
{
    return COMPARE(*(const uint64_t *)one, *(const uint64_t *)other);
}

static bool note_part(struct replay *replay, const struct snapshot *row, const char *const *places)
{
    const struct walk *walk = &replay->walk;
    size_t capacity = 0;

    if (!array_reserve(&replay->parts, &replay->capacity, replay->count + 1, sizeof *replay->parts))
        return false;
    struct part *part = &replay->parts[replay->count++];
    *part = (struct part){.tier = walk->tier, .window = walk_row_window(walk)};
    for (size_t index = 0; index < row->edge_count; index++) {
        if (!part_has(replay->sum, places[index]))
            continue;
        if (!array_reserve(&part->keys, &capacity, part->count + 1, sizeof *part->keys))
            return false;
        part->keys[part->count++] = key_of(row->edges[index].id);
    }
    if (part->count)
        qsort(part->keys, part->count, sizeof *part->keys, compare_keys);
    return true;
}

static void replay_row(struct walk *walk, struct slice blob)
{
    struct replay *replay = CONTAINER_OF(walk, struct replay, walk);
    struct snapshot *row = database_unpack(walk->history->database, blob);
    const char **places = row ? snapshot_allocate(row, row->edge_count * sizeof *places) : NULL;

    if (row && !(places && merge_add_placed(replay->merge, row, places) && note_part(replay, row, places)))
        database_fail(walk->history->database, "out of memory");
    snapshot_destroy(row);
}

struct delivery {
    struct walk walk;
    const struct folded_query *query;
    const struct part *part;
};

static void deliver_row(struct walk *walk, struct slice blob)
{
    const struct delivery *delivery = CONTAINER_OF(walk, struct delivery, walk);
    struct snapshot *row = database_unpack(walk->history->database, blob);

    for (size_t index = 0; row && index < row->edge_count; index++) {
        if (part_has(delivery->part, row->edges[index].id))
            delivery->query->on_edge(delivery->query->listener, &row->edges[index]);
    }
    snapshot_destroy(row);
}

static bool lies_in_one_point(const struct folded_query *query, struct window row)
{
    return round_down(row.start_s - query->window.start_s, query->step_s) ==
           round_down(row.end_s - 1 - query->window.start_s, query->step_s);
}

/* False if nothing went into the wanted edges. Each merge goes before the next is made. */
static bool take_apart(const struct history *history, const struct folded_query *query, const struct part *sum)
{
    struct replay replay = {.walk = WALK(history, "snapshot", replay_row), .sum = sum, .merge = merge_create()};
    bool found = false;

    if (!replay.merge)
        database_fail(history->database, "out of memory");
    walk_rows(&replay.walk, sum->tier, sum->window.start_s, sum->window.end_s);
    merge_destroy(replay.merge);
    for (size_t index = 0; index < replay.count; index++) {
        const struct part *part = &replay.parts[index];
        struct delivery delivery = {WALK(history, "snapshot", deliver_row), query, part};
        found |= part->count > 0;
        /* If the shorter rows are gone, the row counts at its start. */
        if (found && (!part->count || lies_in_one_point(query, part->window) || !take_apart(history, query, part))) {
            query->on_row(query->listener, part->window.start_s);
            walk_rows(&delivery.walk, part->count ? part->tier + 1 : 0, part->window.start_s, part->window.end_s);
        }
        free(part->keys);
    }
    free(replay.parts);
    return found;
}

struct search {
    struct walk walk;
    const char *edge_id;
    bool found;
    bool is_folded;
};

static void search_row(struct walk *walk, struct slice blob)
{
    struct search *search = CONTAINER_OF(walk, struct search, walk);
    struct snapshot *row = search->found ? NULL : database_unpack(walk->history->database, blob);

    for (size_t index = 0; row && index < row->edge_count && !search->found; index++) {
        const struct snapshot_edge *edge = &row->edges[index];
        search->found = !strcmp(edge->id, search->edge_id);
        search->is_folded = !strcmp(edge->source->id, SNAPSHOT_OTHER) || !strcmp(edge->target->id, SNAPSHOT_OTHER) ||
                            (!edge->port && !*edge->path);
    }
    snapshot_destroy(row);
}

bool history_read_folded(const struct history *history, const struct folded_query *query)
{
    struct search search = {.walk = WALK(history, "snapshot", search_row), .edge_id = query->edge_id};
    uint64_t key = key_of(query->edge_id);

    /* An edge that no row has may still come about as they are summed. */
    walk_rows(&search.walk, HISTORY_TIERS, query->window.start_s, query->window.end_s);
    return (!search.found || search.is_folded) &&
           take_apart(history, query, &(struct part){HISTORY_TIERS, query->window, &key, 1});
}
