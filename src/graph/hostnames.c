#include "graph/graph.h"

void graph_name_host(struct graph *graph, const struct address *address, struct slice name)
{
    (void)graph, (void)address, (void)name;
}
