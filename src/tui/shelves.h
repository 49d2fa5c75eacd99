#ifndef TALKMAP_TUI_SHELVES_H
#define TALKMAP_TUI_SHELVES_H

#include "base/macros.h"
#include "talkmap/sample.h"
#include "tui/reading.h"

#define SHELVES_MAX_SAMPLES 4096
#define SHELVES_MAX_BYTES (32 * MIB)
#define SHELVES_DEPTH 16       /* the newest that a shelf keeps */
#define SHELVES_PER_SECOND 250 /* when rationed: for each kind, once for new shelves and once for the others */

/* The samples that `top` keeps: a shelf for each edge, endpoint and kind, so that a busy endpoint never pushes out a
 * rare failure. For one thread. */
struct shelves;

struct shelves_options {
    struct counters *counters; /* outlives the shelves */
    bool paced;                /* a shelf that has enough takes a sample only now and then */
    bool rationed;             /* SHELVES_PER_SECOND holds */
};

/* NULL if memory ran out. */
struct shelves *shelves_create(const struct shelves_options *options);
/* Accepts NULL. */
void shelves_destroy(struct shelves *shelves);

/* Whether a sample of `call` is worth making. Allocates nothing. */
bool shelves_want(struct shelves *shelves, const char *edge_id, const struct call *call);
/* Copies `sample`, which was made of `call`. */
void shelves_add(struct shelves *shelves, const struct call *call, const struct sample *sample);

/* A reading that holds every sample and nothing else yet. NULL if memory ran out. */
struct reading *shelves_share(const struct shelves *shelves);

#endif
