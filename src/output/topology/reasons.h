#ifndef TALKMAP_OUTPUT_TOPOLOGY_REASONS_H
#define TALKMAP_OUTPUT_TOPOLOGY_REASONS_H

#include "graph/trouble.h"
#include "output/topology/words.h"

/* An edge's trouble in plain words. src/web/app/trouble.js says the same on the page. */

struct reasons {
    size_t count;
    size_t failing; /* so many of the first lines say why it fails; the rest only inform */
    struct words
        lines[TROUBLE_KINDS + 6]; /* with two details, two on where failures begin, resets and unknown statuses */
};

/* Lines of at most `columns` (48 to WORDS_MAX_COLUMNS). They leave out the number of errors, which each view shows in
 * its own way. */
void reasons_list(const struct snapshot_edge *edge, size_t columns, struct reasons *reasons);

/* The calls whose status was not seen, so that any of them may have failed. */
uint64_t reasons_unknown_statuses(const struct snapshot_edge *edge);

#endif
