/* Who gets the last places among the edges, in a graph and in a merge: not those who took the others. */
#include "graph/model.h"

#define MANY_EDGES 64

static bool is_noisy(enum edge_class category, const struct node *node)
{
    return node && node->class_edge_counts[category] >= MANY_EDGES;
}

bool pair_is_noisy(enum edge_class category, const struct node *source, const struct node *target)
{
    return category <= EDGE_CLASS_INBOUND && is_noisy(category, source) && is_noisy(category, target);
}

bool edge_class_has_room(const struct graph *graph, enum edge_class category, const struct node *source,
                         const struct node *target, bool all_ports)
{
    size_t reserve = GRAPH_RESERVED_EDGES_OF_CLASS;

    if (pair_is_noisy(category, source, target))
        reserve = all_ports ? reserve / 2 : 0;
    else if (is_noisy(category, source) || is_noisy(category, target))
        reserve = category == EDGE_CLASS_LOCAL ? reserve / 2 : 0; /* a process says more than one address of many */
    return graph->edge_counts[category] < GRAPH_MAX_EDGES_OF_CLASS + reserve;
}

void edge_count_in_class(struct graph *graph, const struct edge *edge, int change)
{
    graph->edge_counts[edge->category] += (size_t)change;
    if (edge->category > EDGE_CLASS_INBOUND)
        return;
    edge->source->class_edge_counts[edge->category] += change;
    edge->target->class_edge_counts[edge->category] += change;
}
