#include "output/topology/topology.h"

static const struct topology_format TABLE = {"table", topology_write_table};
static const struct topology_format JSON = {"json", topology_write_json};
static const struct topology_format DOT = {"dot", topology_write_dot};
static const struct topology_format MERMAID = {"mermaid", topology_write_mermaid};
static const struct topology_format HTML = {"html", topology_write_html};
static const struct topology_format PROMETHEUS = {"prometheus", topology_write_prometheus};

const struct topology_format *const TOPOLOGY_FORMATS[] = {&TABLE, &JSON, &DOT, &MERMAID, &HTML, &PROMETHEUS, NULL};
