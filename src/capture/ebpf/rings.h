#ifndef TALKMAP_CAPTURE_EBPF_RINGS_H
#define TALKMAP_CAPTURE_EBPF_RINGS_H

#include <stdint.h>

#include "base/error.h"
#include "capture/ebpf/ring_merge.h"

/* All CPUs share one ring while the machine is quiet. Once it is busy, at most four share each, so that a writer's cost
 * doesn't grow with their number. */
struct rings;

struct ring_plan {
    uint32_t first_bytes;
    uint32_t count; /* of the CPUs' rings; 0 if the first is all that there will be */
    uint32_t bytes; /* of each of those */
    bool at_once;
};

/* `wanted_bytes` is for all rings together; 0 for the default. With `bursts`, whole bodies are copied. */
struct ring_plan rings_plan(size_t wanted_bytes, bool bursts, unsigned cpus);

struct ring_maps {
    struct shared *shared;
    int first;
    int slots;
};

/* Borrows the maps. */
struct rings *rings_open(const struct ring_plan *plan, const struct ring_maps *maps, ring_merge_taker *take,
                         void *taker, struct error *error);
/* Accepts NULL. */
void rings_destroy(struct rings *rings);

/* Readable when much is waiting. */
int rings_descriptor(const struct rings *rings);
/* True if all were read empty. */
bool rings_read(struct rings *rings);

#endif
