#ifndef TALKMAP_OUTPUT_TOPOLOGY_NOTES_H
#define TALKMAP_OUTPUT_TOPOLOGY_NOTES_H

#include <stdbool.h>
#include <stdio.h>

#include "talkmap/snapshot.h"

/* Writes a sentence or two for unwatched time and each loss, limit, unseen thing and reason for unread TLS, wrapped to
 * 100 columns. Each note begins with `prefix` and each further line of it with `indent`, which is as long. */
void notes_write(FILE *stream, const struct snapshot *snapshot, const char *prefix, const char *indent);

bool notes_exist(const struct snapshot *snapshot);

/* Whether it is a Unix edge with bytes that no parser has read. */
bool notes_unix_is_unread(const struct snapshot_edge *edge);

/* The part of the window that was not watched, or 0 if that is under a second. */
uint64_t notes_unwatched_ns(const struct snapshot *snapshot);

#endif
