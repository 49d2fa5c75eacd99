#ifndef TALKMAP_CLI_SAVED_MAP_H
#define TALKMAP_CLI_SAVED_MAP_H

#include "client/client.h"
#include "output/file.h"
#include "output/topology/topology.h"

/* A topology that came as JSON, from a file or a daemon. Starts zeroed, and is released whatever fails. */
struct saved_map {
    json_t *document; /* NULL if the snapshot is not all of it */
    struct snapshot *snapshot;
};

/* Whether `path` holds JSON and not a capture. It takes nothing out of a pipe, and so leaves a named one alone. While
 * it waits for a pipe's first bytes, it gives up at SIGINT or SIGTERM, which stay pending and blocked, or once `output`
 * has no reader. */
bool saved_map_recognize(const char *path, const struct output_file *output);

bool saved_map_load(struct saved_map *map, const char *path, struct error *error);
bool saved_map_fetch(struct saved_map *map, struct client *client, const char *path, struct error *error);

/* False if memory ran out. */
bool saved_map_write(const struct saved_map *map, const struct topology_format *format, FILE *stream);

void saved_map_release(struct saved_map *map);

#endif
