#ifndef TALKMAP_RECORDER_NODE_CODE_H
#define TALKMAP_RECORDER_NODE_CODE_H

#include "recorder/node/functions.h"

#define V8_MAX_INLINED 12 /* deeper ones count as their caller */
#define V8_MAX_SITES 4096 /* past this many all are forgotten, and the busy ones soon come back */

/* The functions that an instruction of optimised code is part of: those that were inlined, innermost first, and then
 * the one that was compiled. For any other instruction there are none. */
struct v8_site {
    size_t count;
    const struct profile_frame *frames[V8_MAX_INLINED + 1];
};

/* `sites` remembers the answers; its items are freed with `table_free_items`. */
struct v8_site v8_site_find(struct v8_functions *functions, struct table *sites, uint64_t pc);

/* The source position that a table gives to the instruction `offset` bytes into its code. 0 if none. */
uint64_t v8_position_at(struct slice table, uint64_t offset);

#endif
