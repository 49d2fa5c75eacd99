#ifndef TALKMAP_OUTPUT_TOPOLOGY_JSON_H
#define TALKMAP_OUTPUT_TOPOLOGY_JSON_H

#include "base/json_writer.h"
#include "talkmap/snapshot.h"

/* The members `window`, `latency_ms` and `trouble`, for other documents that give them as a topology does. */
void topology_json_write_window(struct json_writer *writer, uint64_t start_ns, uint64_t end_ns, uint64_t watched_ns);
void topology_json_write_latency(struct json_writer *writer, const char *key, const struct latency *latency);
void topology_json_write_trouble(struct json_writer *writer, const struct edge_totals *totals);

#endif
