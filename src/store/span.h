#ifndef TALKMAP_STORE_SPAN_H
#define TALKMAP_STORE_SPAN_H

#include "store/store.h"

/* The start of the oldest stored step, or UINT64_MAX if there is none. For any thread. */
bool store_read_oldest(struct store *store, uint64_t *oldest_ns, struct error *error);

/* Moves the start of a window up to the first step in it, if no daemon was running before that: time that nobody
 * watched would make every rate read low. For any thread. */
bool store_skip_unwatched(struct store *store, uint64_t *from_ns, uint64_t to_ns, struct error *error);

#endif
