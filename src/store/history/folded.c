/* Finds the parts of a folded edge, or of an endpoint. What a sum folds depends on all that came before it, so this
 * makes the sum again and notes which edges and endpoints of each row went into the one that is wanted. A row that
 * spans several points is itself a sum of shorter ones, and is taken apart in the same way. */
#include "base/array.h"
#include "base/hash.h"
#include "graph/lineage.h"
#include "store/history/history.h"

struct member {
    uint64_t key;
    uint64_t mark; /* of an endpoint, in the sum's lineage */
};

/* Sorted by key, once it is complete. */
struct members {
    struct member *items;
    size_t count;
    size_t capacity;
};

/* Some edges of one row and, if the query is for an endpoint, some of their endpoints. */
struct part {
    size_t tier;
    struct window window;
    struct members edges;
    struct members endpoints;
};

struct replay {
    struct walk walk;
    const struct folded_query *query;
    const struct part *sum; /* what is wanted of it */
    struct merge *merge;
    struct lineage lineage;
    struct part *parts;
    size_t count;
    size_t capacity;
};

static uint64_t key_of(const char *id)
{
    return hash_bytes(0, id, strlen(id));
}

static bool members_have(const struct members *members, uint64_t key)
{
    size_t at = array_count_below(members->items, members->count, sizeof *members->items, key);

    return at < members->count && members->items[at].key == key;
}

static bool members_add(struct members *members, uint64_t key, uint64_t mark)
{
    if (!array_reserve(&members->items, &members->capacity, members->count + 1, sizeof *members->items))
        return false;
    members->items[members->count++] = (struct member){key, mark};
    return true;
}

static int compare_members(const void *one, const void *other)
{
    return COMPARE(((const struct member *)one)->key, ((const struct member *)other)->key);
}

static void members_sort(struct members *members)
{
    if (members->count)
        qsort(members->items, members->count, sizeof *members->items, compare_members);
}

static const struct snapshot_endpoint *endpoints_of(const struct snapshot_edge *edge, bool statements, size_t *count)
{
    *count = statements ? edge->statement_count : edge->endpoint_count;
    return statements ? edge->statements : edge->endpoints;
}

/* `marks` are the edge's. */
static bool note_endpoints(struct part *part, const struct snapshot_edge *edge, bool statements, const uint64_t *marks)
{
    size_t count;
    const struct snapshot_endpoint *endpoints = endpoints_of(edge, statements, &count);

    marks += statements ? edge->endpoint_count : 0;
    for (size_t index = 0; index < count; index++) {
        if (!members_add(&part->endpoints, lineage_key(edge->id, statements, endpoints[index].name), marks[index]))
            return false;
    }
    return true;
}

static bool note_part(struct replay *replay, const struct snapshot *row, const char *const *places,
                      const uint64_t *marks)
{
    const struct walk *walk = &replay->walk;
    const struct folded_query *query = replay->query;

    if (!array_reserve(&replay->parts, &replay->capacity, replay->count + 1, sizeof *replay->parts))
        return false;
    struct part *part = &replay->parts[replay->count++];
    *part = (struct part){.tier = walk->tier, .window = walk_row_window(walk)};
    for (size_t index = 0; index < row->edge_count; index++) {
        const struct snapshot_edge *edge = &row->edges[index];
        if (members_have(&replay->sum->edges, key_of(places[index])) &&
            !(members_add(&part->edges, key_of(edge->id), 0) &&
              (!query->endpoint || note_endpoints(part, edge, query->statement, marks))))
            return false;
        marks += edge->endpoint_count + edge->statement_count;
    }
    members_sort(&part->edges);
    return true;
}

static bool add_row(struct replay *replay, struct snapshot *row)
{
    size_t mark_count = 0;

    for (size_t index = 0; index < row->edge_count; index++)
        mark_count += row->edges[index].endpoint_count + row->edges[index].statement_count;
    const char **places = snapshot_allocate(row, row->edge_count * sizeof *places);
    uint64_t *marks = replay->lineage.marks = snapshot_allocate(row, mark_count * sizeof *marks);

    return places && marks && merge_add_placed(replay->merge, row, places) && note_part(replay, row, places, marks);
}

static void replay_row(struct walk *walk, struct slice blob)
{
    struct snapshot *row = database_unpack(walk->history->database, blob);

    if (row && !add_row(CONTAINER_OF(walk, struct replay, walk), row))
        database_fail(walk->history->database, "out of memory");
    snapshot_destroy(row);
}

/* Where a row's endpoints end up is known only after the last row. */
static void keep_wanted_endpoints(const struct replay *replay, struct members *endpoints)
{
    size_t kept = 0;

    for (size_t index = 0; index < endpoints->count; index++) {
        if (members_have(&replay->sum->endpoints, lineage_find(&replay->lineage, endpoints->items[index].mark)))
            endpoints->items[kept++] = endpoints->items[index];
    }
    endpoints->count = kept;
    members_sort(endpoints);
}

static void find_parts(struct replay *replay)
{
    struct database *database = replay->walk.history->database;
    bool traced = replay->query->endpoint;

    replay->merge = merge_create();
    if (!replay->merge)
        database_fail(database, "out of memory");
    else if (traced)
        merge_trace(replay->merge, &replay->lineage);
    walk_rows(&replay->walk, replay->sum->tier, replay->sum->window.start_s, replay->sum->window.end_s);
    if (traced && !database->failed && !merge_settle(replay->merge))
        database_fail(database, "out of memory");
    for (size_t index = 0; !database->failed && index < replay->count; index++)
        keep_wanted_endpoints(replay, &replay->parts[index].endpoints);
    lineage_release(&replay->lineage);
    merge_destroy(replay->merge);
}

struct delivery {
    struct walk walk;
    const struct folded_query *query;
    const struct part *part;
};

static void deliver_endpoints(const struct delivery *delivery, const struct snapshot_edge *edge)
{
    const struct folded_query *query = delivery->query;
    size_t count;
    const struct snapshot_endpoint *endpoints = endpoints_of(edge, query->statement, &count);

    for (const struct snapshot_endpoint *endpoint = endpoints; endpoint < endpoints + count; endpoint++) {
        struct snapshot_edge figures = {
            .totals = {.calls = endpoint->calls, .errors = endpoint->errors, .one_way = endpoint->one_way},
            .latency = endpoint->latency};
        if (members_have(&delivery->part->endpoints, lineage_key(edge->id, query->statement, endpoint->name)))
            query->on_edge(query->listener, &figures);
    }
}

static void deliver_row(struct walk *walk, struct slice blob)
{
    const struct delivery *delivery = CONTAINER_OF(walk, struct delivery, walk);
    struct snapshot *row = database_unpack(walk->history->database, blob);

    for (size_t index = 0; row && index < row->edge_count; index++) {
        if (!members_have(&delivery->part->edges, key_of(row->edges[index].id)))
            continue;
        if (delivery->query->endpoint)
            deliver_endpoints(delivery, &row->edges[index]);
        else
            delivery->query->on_edge(delivery->query->listener, &row->edges[index]);
    }
    snapshot_destroy(row);
}

static bool lies_in_one_point(const struct folded_query *query, struct window row)
{
    return round_down(row.start_s - query->window.start_s, query->step_s) ==
           round_down(row.end_s - 1 - query->window.start_s, query->step_s);
}

/* False if nothing went into what is wanted. Each merge goes before the next is made. */
static bool take_apart(const struct history *history, const struct folded_query *query, const struct part *sum)
{
    struct replay replay = {.walk = WALK(history, "snapshot", replay_row), .query = query, .sum = sum};
    bool found = false;

    find_parts(&replay);
    for (size_t index = 0; index < replay.count; index++) {
        const struct part *part = &replay.parts[index];
        struct delivery delivery = {WALK(history, "snapshot", deliver_row), query, part};
        bool wanted = !history->database->failed && (query->endpoint ? part->endpoints.count : part->edges.count);
        found |= wanted;
        /* If the shorter rows are gone, the row counts at its start. */
        if (found && (!wanted || lies_in_one_point(query, part->window) || !take_apart(history, query, part))) {
            query->on_row(query->listener, part->window.start_s);
            walk_rows(&delivery.walk, wanted ? part->tier + 1 : 0, part->window.start_s, part->window.end_s);
        }
        free(part->edges.items);
        free(part->endpoints.items);
    }
    free(replay.parts);
    return found;
}

struct search {
    struct walk walk;
    const struct folded_query *query;
    bool found;
    bool is_folded;
};

static uint64_t wanted_key(const struct folded_query *query)
{
    return lineage_key(query->edge_id, query->statement, slice_of(query->endpoint));
}

static bool has_endpoint(const struct snapshot_edge *edge, const struct folded_query *query)
{
    size_t count;
    const struct snapshot_endpoint *endpoints = endpoints_of(edge, query->statement, &count);

    for (size_t index = 0; index < count; index++) {
        if (lineage_key(edge->id, query->statement, endpoints[index].name) == wanted_key(query))
            return true;
    }
    return false;
}

static void search_row(struct walk *walk, struct slice blob)
{
    struct search *search = CONTAINER_OF(walk, struct search, walk);
    const struct folded_query *query = search->query;
    struct snapshot *row = search->found ? NULL : database_unpack(walk->history->database, blob);

    for (size_t index = 0; row && index < row->edge_count && !search->found; index++) {
        const struct snapshot_edge *edge = &row->edges[index];
        search->found = !strcmp(edge->id, query->edge_id) && (!query->endpoint || has_endpoint(edge, query));
        search->is_folded = !strcmp(edge->source->id, SNAPSHOT_OTHER) || !strcmp(edge->target->id, SNAPSHOT_OTHER) ||
                            (!edge->port && !*edge->path);
    }
    snapshot_destroy(row);
}

static struct search search_window(const struct history *history, const struct folded_query *query,
                                   struct window window)
{
    struct search search = {.walk = WALK(history, "snapshot", search_row), .query = query};

    walk_rows(&search.walk, HISTORY_TIERS, window.start_s, window.end_s);
    return search;
}

bool history_read_folded(const struct history *history, const struct folded_query *query)
{
    struct member edge = {.key = key_of(query->edge_id)};
    struct member endpoint = {0};

    if (query->endpoint) {
        endpoint.key = wanted_key(query);
    } else {
        /* An edge that no row has may still come about as they are summed. */
        struct search search = search_window(history, query, query->window);
        if (search.found && !search.is_folded)
            return false;
    }
    return take_apart(history, query, &(struct part){HISTORY_TIERS, query->window, {&edge, 1, 1}, {&endpoint, 1, 1}});
}

bool history_has_endpoint_elsewhere(const struct history *history, const struct folded_query *query)
{
    return !search_window(history, query, query->window).found &&
           search_window(history, query, (struct window){0, HISTORY_NEVER}).found;
}
