#ifndef TALKMAP_STORE_CODEC_CODEC_H
#define TALKMAP_STORE_CODEC_CODEC_H

#include "base/histogram.h"
#include "base/varint.h"

/* Snapshots as bytes. They are stored, so the layout changes only with the schema's version. */

/* A snapshot begins with this mark and its layout's number. One of layout 1 has neither, and can't be mistaken for one
 * that does: the mark is a zero in two bytes, which `encode_number` never writes. */
#define CODEC_MARK SLICE("\x80\x00")
#define CODEC_LAYOUT 3

#define CODEC_MAX_BINS ((size_t)HISTOGRAM_PAGES * HISTOGRAM_PAGE_BUCKETS)

void codec_write_snapshot(struct encoding *encoding, const struct snapshot *snapshot);
/* Takes any bytes, and reads every layout. NULL if they are no snapshot, or with `*no_memory` set. */
struct snapshot *codec_read_snapshot(struct slice bytes, bool *no_memory);

/* Only the totals and latency of each edge, laid out so that one edge is found without reading the others. */
void codec_write_figures(struct encoding *encoding, const struct snapshot *snapshot);

struct edge_figures {
    struct edge_totals totals;
    struct latency latency; /* these two point at the bins */
    struct latency connect_latency;
    struct latency_bin bins[CODEC_MAX_BINS];
    struct latency_bin connect_bins[CODEC_MAX_BINS];
};

/* Takes any bytes. False if they don't hold that edge. */
bool codec_find_figures(struct slice bytes, struct slice edge_id, struct edge_figures *figures);

#endif
