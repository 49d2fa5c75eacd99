/* A list of endpoints or statements. It takes more than it may show, and is tidied when that room is used up and before
 * a snapshot: so the choice of which to fold, and which to count as `other`, is made from their figures and not their
 * order. */
#include <stdlib.h>

#include "base/hash.h"
#include "graph/lineage.h"
#include "graph/model.h"
#include "graph/patterns.h"

static size_t size_class(struct slice name)
{
    return name.length / ENDPOINT_NAME_STEP;
}

static uint64_t hash_endpoint(const struct graph *graph, const struct endpoint_list *list, struct slice name)
{
    return hash_bytes(graph->endpoints.seed ^ (uintptr_t)list, name.data, name.length);
}

struct endpoint *endpoints_find(const struct graph *graph, const struct endpoint_list *list, struct slice name)
{
    table_for_each_match (struct endpoint, endpoint, link, &graph->endpoints, hash_endpoint(graph, list, name)) {
        if (endpoint->list == list && slice_equals(endpoint->name, name))
            return endpoint;
    }
    return NULL;
}

static void link_endpoint(struct endpoint_list *list, struct endpoint *endpoint)
{
    endpoint->next = list->first;
    list->first = endpoint;
    list->count++;
}

/* NULL if the arena has no room. */
static struct endpoint *create_endpoint(struct graph *graph, struct endpoint_list *list, struct slice name)
{
    struct endpoint **spare = &graph->spare_endpoints[size_class(name)];
    struct endpoint *endpoint = *spare;
    size_t size = sizeof *endpoint + (size_class(name) + 1) * ENDPOINT_NAME_STEP;

    if (endpoint)
        *spare = endpoint->next;
    else if (graph->arena_used + size <= GRAPH_ENDPOINT_BYTES + graph->status_count * sizeof(struct status))
        endpoint = graph_take_from_arena(graph, size);
    else
        return NULL;
    *endpoint = (struct endpoint){.list = list, .serial = ++graph->endpoint_serial};
    endpoint->name = (struct slice){memcpy(endpoint + 1, name.data, name.length), name.length};
    link_endpoint(list, endpoint);
    table_insert(&graph->endpoints, &endpoint->link, hash_endpoint(graph, list, name));
    return endpoint;
}

/* Moves the figures of an endpoint that is off its list into another, and frees it. */
static void dissolve(struct graph *graph, struct endpoint *endpoint, struct endpoint *heir)
{
    struct endpoint **spare = &graph->spare_endpoints[size_class(endpoint->name)];

    lineage_note_folded(graph, endpoint, heir);
    heir->errors += endpoint->errors;
    heir->one_way += endpoint->one_way;
    calls_out_move(graph, endpoint, heir);
    histogram_absorb(&heir->latency, &graph->slab, &endpoint->latency);
    table_remove(&graph->endpoints, &endpoint->link);
    endpoint->next = *spare;
    *spare = endpoint;
}

/* Failing ones first, then the busiest. */
static int compare_importance(const void *left, const void *right)
{
    const struct endpoint *one = *(struct endpoint *const *)left;
    const struct endpoint *other = *(struct endpoint *const *)right;
    int order = COMPARE(other->errors, one->errors);

    order = order ? order : COMPARE(other->latency.count + other->one_way, one->latency.count + one->one_way);
    return order ? order : COMPARE(one->serial, other->serial);
}

/* Empties the list into `ranked`, the most important first. */
static size_t take_ranked(struct endpoint_list *list, struct endpoint *ranked[PATTERNS_MAX_NAMES])
{
    size_t count = 0;

    for (struct endpoint *endpoint = list->first; endpoint; endpoint = endpoint->next)
        ranked[count++] = endpoint;
    qsort(ranked, count, sizeof(struct endpoint *), compare_importance);
    list->first = list->latest = NULL;
    list->count = 0;
    return count;
}

static void fold_into_patterns(struct graph *graph, struct endpoint_list *list)
{
    struct endpoint *ranked[PATTERNS_MAX_NAMES];
    struct pattern_member members[PATTERNS_MAX_NAMES];
    size_t count = take_ranked(list, ranked);

    for (size_t index = 0; index < count; index++) {
        members[index] = (struct pattern_member){
            .name = ranked[index]->name, .calls = ranked[index]->latency.count, .errors = ranked[index]->errors};
    }
    patterns_learn(members, count, count > GRAPH_MAX_EDGE_ENDPOINTS);
    for (size_t index = 0; index < count; index++) {
        struct endpoint *heir = NULL;
        if (members[index].variables) {
            char text[GRAPH_MAX_ENDPOINT_NAME];
            struct slice name = pattern_name(&members[index], text);
            heir = endpoints_find(graph, list, name);
            heir = heir ? heir : create_endpoint(graph, list, name);
        }
        if (heir && heir != ranked[index])
            dissolve(graph, ranked[index], heir);
        else
            link_endpoint(list, ranked[index]);
    }
}

static void drop_surplus(struct graph *graph, struct endpoint_list *list)
{
    struct endpoint *ranked[PATTERNS_MAX_NAMES];
    size_t count = take_ranked(list, ranked);

    for (size_t index = 0; index < GRAPH_MAX_EDGE_ENDPOINTS; index++)
        link_endpoint(list, ranked[index]);
    for (size_t index = GRAPH_MAX_EDGE_ENDPOINTS; index < count; index++) {
        counters_hit_limit(graph->counters, LIMIT_ENDPOINTS, ranked[index]->latency.count + ranked[index]->one_way);
        dissolve(graph, ranked[index], &list->other);
    }
}

void endpoints_tidy(struct graph *graph, struct endpoint_list *list)
{
    if (list->count > 1)
        fold_into_patterns(graph, list);
    if (list->count > GRAPH_MAX_EDGE_ENDPOINTS)
        drop_surplus(graph, list);
}

static struct endpoint *add_endpoint(struct graph *graph, const struct edge *edge, struct endpoint_list *list,
                                     struct slice name, bool failing)
{
    if (!name.length || slice_equals(name, SLICE(SNAPSHOT_OTHER)))
        return &list->other;
    if (list->count == PATTERNS_MAX_NAMES) {
        endpoints_tidy(graph, list);
        struct endpoint *made = endpoints_find(graph, list, name);
        if (made)
            return made;
    }
    size_t cap = edge_share_of(edge, GRAPH_MAX_ENDPOINTS);
    if (failing)
        cap = GRAPH_MAX_ENDPOINTS + edge_share_of(edge, GRAPH_RESERVED_ENDPOINTS);
    struct endpoint *endpoint = graph->endpoints.count < cap ? create_endpoint(graph, list, name) : NULL;
    if (endpoint)
        return endpoint;
    counters_hit_limit(graph->counters, LIMIT_TOTAL_ENDPOINTS, 1);
    return &list->other;
}

struct endpoint *endpoints_take(struct graph *graph, const struct edge *edge, struct endpoint_list *list,
                                struct slice name, bool failing)
{
    struct endpoint *endpoint = list->latest;

    name = slice_head(name, GRAPH_MAX_ENDPOINT_NAME);
    if (!endpoint || !slice_equals(endpoint->name, name))
        endpoint = endpoints_find(graph, list, name);
    list->latest = endpoint ? endpoint : add_endpoint(graph, edge, list, name, failing);
    return list->latest;
}

void endpoints_forget(struct graph *graph, const struct endpoint_list *list)
{
    for (struct endpoint *endpoint = list->first; endpoint; endpoint = endpoint->next)
        table_remove(&graph->endpoints, &endpoint->link);
}
