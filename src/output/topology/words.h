#ifndef TALKMAP_OUTPUT_TOPOLOGY_WORDS_H
#define TALKMAP_OUTPUT_TOPOLOGY_WORDS_H

#include "base/units.h"
#include "talkmap/snapshot.h"

/* How the formats for people name nodes and edges. All text from here is valid UTF-8 with no control character. */

#define WORDS_MAX_COLUMNS 96
#define WORDS_SIZE (4 * WORDS_MAX_COLUMNS + 1)

struct words {
    char text[WORDS_SIZE];
};

/* The terminal columns that printable text takes at most. */
size_t words_width(const char *text);

/* Makes untrusted bytes printable within `columns` (8 to WORDS_MAX_COLUMNS), with `...` for a middle that is left out.
 */
struct words words_fit(struct slice bytes, size_t columns);

/* For each node, in the snapshot's order, its host name; empty if it has none or its callers know it by different ones.
 * The caller frees the array. NULL if memory ran out. */
const char **words_agreed_hostnames(const struct snapshot *snapshot);

/* What stands before an address: its service, else `hostname`, which may be empty. Untrusted bytes. */
const char *words_alias(const struct snapshot_node *address, const char *hostname);

/* A label of at most 60 columns for each node, in the snapshot's order; equal services get what tells them apart.
 * The caller frees the array. NULL if memory ran out. */
struct words *words_label_nodes(const struct snapshot *snapshot);

/* The label of an edge's callee, given that of its node: an address goes by the name that this caller asked for. */
struct words words_callee(const struct snapshot_edge *edge, const char *node_label);

/* What follows the callee's label, in at most 32 columns: `:8080`, `:53/udp`, ` /run/app.sock`. It leaves out what
 * an address's name has said. */
struct words words_place(const struct snapshot_edge *edge);

/* `http1`, or `http1+tls` where it was read inside TLS. */
struct words words_protocol(const struct snapshot_edge *edge);

/* Calls by code within `columns`, as for `words_fit`: `status OK x9  42P01 x1` or `gRPC OK x9  UNAVAILABLE x1`. */
struct words words_statuses(const struct snapshot_edge *edge, size_t columns);

/* `part` of `whole` as `1.2%`; never rounded to 0% or 100%. */
char *words_percent(uint64_t part, uint64_t whole, char text[UNITS_TEXT_SIZE]);

#endif
