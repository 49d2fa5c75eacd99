#ifndef TALKMAP_CAPTURE_EBPF_RING_MERGE_H
#define TALKMAP_CAPTURE_EBPF_RING_MERGE_H

#include <stdbool.h>
#include <stddef.h>

#include "records.h"

/* Reads several rings as one, in the order of their records' times. A record's time is taken after all that led to it
 * was written, so an effect never comes before its cause. */
struct ring_merge;

/* False if it wants no more for now. */
typedef bool ring_merge_taker(void *taker, const void *record, size_t size);

/* NULL if memory ran out. */
struct ring_merge *ring_merge_create(ring_merge_taker *take, void *taker);
/* Accepts NULL. */
void ring_merge_destroy(struct ring_merge *merge);

/* Borrows the map. It takes up to RING_SLOTS. */
bool ring_merge_add(struct ring_merge *merge, int ring);
/* True if all were read empty. */
bool ring_merge_read(struct ring_merge *merge);

#endif
