#ifndef TALKMAP_OUTPUT_TOPOLOGY_NOTES_H
#define TALKMAP_OUTPUT_TOPOLOGY_NOTES_H

#include <stdbool.h>
#include <stdio.h>

#include "talkmap/counters.h"

/* Writes a sentence or two for each loss, limit and unseen thing, wrapped to 100 columns. Each note begins with
 * `prefix` and each further line of it with `indent`, which is as long. Writes nothing if the figures are exact. */
void notes_write(FILE *stream, const struct counters *counters, const char *prefix, const char *indent);

bool notes_exist(const struct counters *counters);

#endif
