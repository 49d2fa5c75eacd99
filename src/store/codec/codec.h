#ifndef TALKMAP_STORE_CODEC_CODEC_H
#define TALKMAP_STORE_CODEC_CODEC_H

#include "base/histogram.h"

/* Snapshots as bytes. They are stored, so the layout changes only with the schema's version. */

/* Begins a snapshot, before its layout's number. Layout 1 has neither, and its first number is never written so. */
#define CODEC_MARK SLICE("\x80\x00")
#define CODEC_LAYOUT 2

#define CODEC_MAX_BINS ((size_t)HISTOGRAM_PAGES * HISTOGRAM_PAGE_BUCKETS)

/* Starts zeroed, and the caller frees `data`. Once memory has run out, `failed` is set and nothing more is added. */
struct encoding {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
};

static inline struct slice encoding_slice(const struct encoding *encoding)
{
    return (struct slice){encoding->data ? encoding->data : "", encoding->length};
}

void codec_write_snapshot(struct encoding *encoding, const struct snapshot *snapshot);
/* Takes any bytes, and reads every layout. NULL if they are no snapshot, or with `*no_memory` set. */
struct snapshot *codec_read_snapshot(struct slice bytes, bool *no_memory);

/* Only the totals and latency of each edge, laid out so that one edge is found without reading the others. */
void codec_write_figures(struct encoding *encoding, const struct snapshot *snapshot);

struct edge_figures {
    struct edge_totals totals;
    struct latency latency; /* points at `bins` */
    struct latency_bin bins[CODEC_MAX_BINS];
};

/* Takes any bytes. False if they don't hold that edge. */
bool codec_find_figures(struct slice bytes, struct slice edge_id, struct edge_figures *figures);

#endif
