#ifndef TALKMAP_CAPTURE_EBPF_LENGTHS_H
#define TALKMAP_CAPTURE_EBPF_LENGTHS_H

#include <stdbool.h>
#include <stdint.h>

#include "records.h"

/* Decides when the hooks in every send and read rest: while TCP is busy, and nothing has asked for them lately. */
struct lengths {
    uint64_t counted_ns;
    uint64_t wanted_until_ns;
    uint32_t segments; /* as of `counted_ns` */
    bool busy;
    bool resting;
};

#define LENGTHS_BUSY_RATE 20000 /* segments sent in a second */

/* Takes what the probes have counted and asked for, and returns `resting`. */
bool lengths_review(struct lengths *lengths, struct shared *shared, bool needed, uint64_t now_ns);

#endif
