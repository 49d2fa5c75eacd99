#ifndef TALKMAP_BPF_RING_H
#define TALKMAP_BPF_RING_H

/* How records reach user space: a ring, and the overflow table for when that is full. */

#include "kernel.h"
#include "records.h"

const volatile struct settings settings = {};
struct shared shared __attribute__((aligned(64))) = {};

struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 18);
} first_ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, RING_SLOTS);
    __type(key, __u32);
    __array(values, struct ring);
} rings SEC(".maps") = {.values = {&first_ring}};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, OVERFLOW_ENTRIES);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u64);
    __type(value, union overflow_record);
} overflow SEC(".maps");

#define RING_HEADER_SIZE 8

static __always_inline void *own_ring(void)
{
    __u32 count = shared.cpu_rings;
    __u32 slot = count ? 1 + bpf_get_smp_processor_id() % count : 0;

    return bpf_map_lookup_elem(&rings, &slot);
}

/* Where a record goes, and the flags to submit it with. */
struct outlet {
    void *ring; /* NULL if it is full */
    __u64 wake;
};

/* Waking the reader costs more than all else here, so it is woken once, when much is waiting, and otherwise reads on a
 * timer. One full ring closes all, or a trickle in the others would make a stall look like a watched time. */
static __always_inline struct outlet ring_admit(void)
{
    struct outlet outlet = {shared.full ? NULL : own_ring(), BPF_RB_NO_WAKEUP};
    __u64 fill = outlet.ring ? bpf_ringbuf_query(outlet.ring, BPF_RB_AVAIL_DATA) : 0;

    if (fill < shared.wake_bytes)
        return outlet;
    if (fill >= shared.full_bytes) {
        shared.full = true;
        outlet.ring = NULL;
    } else if (!shared.woken) {
        shared.woken = 1;
        outlet.wake = BPF_RB_FORCE_WAKEUP;
    }
    return outlet;
}

static __always_inline void *ring_reserve(void *ring, const __u64 size)
{
    return ring ? bpf_ringbuf_reserve(ring, size, 0) : NULL;
}

static __always_inline void count_lost_record(void)
{
    __sync_fetch_and_add(&shared.lost_records, 1);
}

static __always_inline bool ring_write(void *record, __u64 size)
{
    struct outlet outlet = ring_admit();

    return outlet.ring && !bpf_ringbuf_output(outlet.ring, record, size, outlet.wake);
}

static __always_inline void overflow_write(__u64 key, union overflow_record *record)
{
    if (bpf_map_update_elem(&overflow, &key, record, BPF_ANY))
        __sync_fetch_and_add(&shared.lost_totals, 1);
    else
        __sync_fetch_and_add(&shared.overflowed, 1);
}

static __always_inline struct slot *slot_of(__u64 conversation)
{
    __u32 index = slot_index(conversation);

    pin_value(index);
    return &shared.slots[index & (SLOT_COUNT - 1)];
}

/* A reservation has a constant size, so records come in a few, each of whole cache lines. */
#define PAYLOAD_ROOM(total, type) ((total)-RING_HEADER_SIZE - sizeof(type))
#define MAX_CHUNK PAYLOAD_ROOM(LARGEST_RECORD, struct data_record)

#endif
