#ifndef TALKMAP_TUI_SAMPLE_CACHE_H
#define TALKMAP_TUI_SAMPLE_CACHE_H

#include "base/macros.h"
#include "talkmap/sample.h"
#include "tui/view_data.h"

#define SAMPLE_CACHE_MAX_SAMPLES 4096
#define SAMPLE_CACHE_MAX_BYTES (32 * MIB)
#define SAMPLE_CACHE_DEPTH 16       /* samples in one bucket */
#define SAMPLE_CACHE_PER_SECOND 250 /* for each kind; new buckets and existing ones each get this many */

/* The samples that `top` keeps: a bucket of the newest for each edge, endpoint and kind, so that a busy endpoint never
 * pushes out a rare failure. For one thread. */
struct sample_cache;

struct sample_cache_options {
    struct counters *counters; /* outlives the cache */
    bool thinned;              /* buckets hold fewer samples, and a full one takes a new sample only at intervals */
    bool rate_limited;         /* at most SAMPLE_CACHE_PER_SECOND are taken */
};

/* NULL if memory ran out. */
struct sample_cache *sample_cache_create(const struct sample_cache_options *options);
/* Accepts NULL. */
void sample_cache_destroy(struct sample_cache *cache);

/* Whether a sample of `call` is worth making. Allocates nothing. */
bool sample_cache_want(struct sample_cache *cache, const char *edge_id, const struct call *call);
/* Copies `sample`, which was made of `call`. */
void sample_cache_add(struct sample_cache *cache, const struct call *call, const struct sample *sample);

/* New view data with a reference to every sample; the caller fills in the rest. NULL if memory ran out. */
struct view_data *sample_cache_share(const struct sample_cache *cache);

#endif
