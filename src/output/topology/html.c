#include "output/page.h"
#include "output/topology/topology.h"

/* The JSON writer escapes `<`, so no name can end the script element that holds it. */
bool topology_write_html(FILE *stream, const struct snapshot *snapshot)
{
    fwrite(PAGE_BEFORE_TOPOLOGY.data, 1, PAGE_BEFORE_TOPOLOGY.length, stream);
    bool written = topology_write_json(stream, snapshot);
    fwrite(PAGE_AFTER_TOPOLOGY.data, 1, PAGE_AFTER_TOPOLOGY.length, stream);
    return written;
}
