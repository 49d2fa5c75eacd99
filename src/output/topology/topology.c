#include "output/topology/topology.h"

#include "output/page.h"

const struct topology_format TOPOLOGY_FORMATS[] = {
    {"table", topology_write_table},
    {"json", topology_write_json},
    {"dot", topology_write_dot},
    {"mermaid", topology_write_mermaid},
    {"html", topology_write_html},
    {"prometheus", topology_write_prometheus},
    {0},
};

/* The JSON writer escapes `<`, so no name can end the script element that holds it. */
bool topology_write_html(FILE *stream, const struct snapshot *snapshot)
{
    fwrite(PAGE_BEFORE_TOPOLOGY.data, 1, PAGE_BEFORE_TOPOLOGY.length, stream);
    bool written = topology_write_json(stream, snapshot);
    fwrite(PAGE_AFTER_TOPOLOGY.data, 1, PAGE_AFTER_TOPOLOGY.length, stream);
    return written;
}
