#ifndef TALKMAP_OUTPUT_TOPOLOGY_TOPOLOGY_H
#define TALKMAP_OUTPUT_TOPOLOGY_TOPOLOGY_H

#include <stdbool.h>
#include <stdio.h>

#include "talkmap/snapshot.h"

/* A way to print a snapshot. `write` is false if memory ran out; write errors show in ferror(stream). */
struct topology_format {
    const char *name;
    bool (*write)(FILE *stream, const struct snapshot *snapshot);
};

/* The default first, then the others, then one with no name. */
extern const struct topology_format TOPOLOGY_FORMATS[];

bool topology_write_table(FILE *stream, const struct snapshot *snapshot);
bool topology_write_json(FILE *stream, const struct snapshot *snapshot);
bool topology_write_dot(FILE *stream, const struct snapshot *snapshot);
bool topology_write_mermaid(FILE *stream, const struct snapshot *snapshot);
bool topology_write_html(FILE *stream, const struct snapshot *snapshot);
bool topology_write_prometheus(FILE *stream, const struct snapshot *snapshot);

#endif
