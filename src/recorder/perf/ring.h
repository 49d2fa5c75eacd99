#ifndef TALKMAP_RECORDER_PERF_RING_H
#define TALKMAP_RECORDER_PERF_RING_H

#include "recorder/perf/records.h"

/* A perf event on one CPU, and the ring that the kernel writes its records to. */
struct perf_ring {
    int cpu;
    int descriptor;
    struct perf_event_mmap_page *page;
    const char *data;
    size_t bytes;
    uint64_t head; /* as of the last `perf_ring_refresh` */
    uint64_t tail;
    struct perf_event_header next; /* of the record at the tail */
    uint64_t next_ns;              /* UINT64_MAX if there is none */
};

/* Room for a record that wraps round its ring. */
struct joined_record {
    uint64_t words[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

/* `target` and `is_cgroup` are as for `errand_open_event`, and `bytes` is a power of two. 0 or an errno, which is
 * ENODEV if the CPU is offline. */
int perf_ring_open(struct perf_ring *ring, const struct perf_event_attr *attributes, int target, int cpu,
                   bool is_cgroup, size_t bytes);
void perf_ring_close(struct perf_ring *ring);

/* Takes in how far the kernel has written. */
void perf_ring_refresh(struct perf_ring *ring);
/* Decodes the record at the tail and moves past it. It is valid until the next one is taken or the ring is released. */
void perf_ring_take(struct perf_ring *ring, struct joined_record *joined, struct record *record);
/* Lets the kernel write over the records that were taken. */
void perf_ring_release(struct perf_ring *ring);

#endif
