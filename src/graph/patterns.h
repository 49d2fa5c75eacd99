#ifndef TALKMAP_GRAPH_PATTERNS_H
#define TALKMAP_GRAPH_PATTERNS_H

#include <stdint.h>

#include "graph/graph.h"

/* Learns from an edge's HTTP endpoints which path segments are variables, such as slugs and user names. No single
 * request shows that, but many paths that differ in the same segments do. Such paths share a pattern, in which
 * `{name}` stands for those segments. It keeps no state: a pattern among the endpoints is what has been learned. */

#define PATTERNS_MAX_NAMES 256

struct pattern_member {
    struct slice name;
    uint64_t calls;
    uint64_t errors;
    uint16_t variables; /* the result: a bit for each segment to replace; 0 if it keeps its name */
};

/* `members` come most important first. `crowded`: they can't all keep a place, so less evidence is enough. */
void patterns_learn(struct pattern_member *members, size_t count, bool crowded);

/* The name of a member's pattern, which lies in `text`. */
struct slice pattern_name(const struct pattern_member *member, char text[GRAPH_MAX_ENDPOINT_NAME]);

/* Whether they are equal but for the pattern's `{name}` segments. */
bool pattern_covers(struct slice pattern, struct slice name);

#endif
