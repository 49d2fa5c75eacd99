#ifndef TALKMAP_OUTPUT_TOPOLOGY_NODEGRAPH_H
#define TALKMAP_OUTPUT_TOPOLOGY_NODEGRAPH_H

#include <stdbool.h>
#include <stdio.h>

#include "talkmap/snapshot.h"

/* Writes `{"nodes", "edges"}` with the fields of Grafana's Node Graph panel. False if memory ran out; write errors
 * show in ferror(stream). */
bool nodegraph_write(FILE *stream, const struct snapshot *snapshot);

#endif
