#ifndef TALKMAP_STORE_SPAN_H
#define TALKMAP_STORE_SPAN_H

#include "store/store.h"

/* The start of the oldest stored step, or UINT64_MAX if there is none. For any thread. */
bool store_read_oldest(struct store *store, uint64_t *oldest_ns, struct error *error);

#endif
