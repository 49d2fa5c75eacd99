#include "output/topology.h"

static const struct topology_format JSON = {"json", topology_write_json};

const struct topology_format *const TOPOLOGY_FORMATS[] = {&JSON, NULL};
