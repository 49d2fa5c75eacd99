#ifndef TALKMAP_OUTPUT_TOPOLOGY_JSON_READER_H
#define TALKMAP_OUTPUT_TOPOLOGY_JSON_READER_H

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"
#include "talkmap/snapshot.h"

/* Reads what `topology_write_json` wrote, in any release. A figure that is absent counts as none, and one of the wrong
 * type is refused. Percentiles are the saved ones, and the bins of a latency are estimated from them. The snapshot
 * doesn't borrow from the document. */
struct snapshot *topology_json_read(const json_t *document, struct error *error);

/* Writes the document again, with every member, also those that a snapshot has no place for. */
void topology_json_copy(FILE *stream, json_t *document);

#endif
