#ifndef TALKMAP_BPF_RING_H
#define TALKMAP_BPF_RING_H

/* How records reach user space: the ring, and the overflow table for when that is full. */

#include "kernel.h"
#include "records.h"

const volatile struct settings settings = {};
struct shared shared = {};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 24);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, OVERFLOW_ENTRIES);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u64);
    __type(value, union overflow_record);
} overflow SEC(".maps");

#define RING_HEADER_SIZE 8
#define RING_FULL 0

/* The flags to submit a record with, or RING_FULL. Waking the reader costs more than all else here, so it is woken
 * once, when much is waiting, and otherwise reads on a timer. */
static __always_inline __u64 ring_admit(void)
{
    __u64 fill = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

    if (fill < settings.wake_bytes)
        return BPF_RB_NO_WAKEUP;
    if (fill >= settings.full_bytes)
        return RING_FULL;
    if (shared.woken)
        return BPF_RB_NO_WAKEUP;
    shared.woken = 1;
    return BPF_RB_FORCE_WAKEUP;
}

static __always_inline void count_lost_record(void)
{
    __sync_fetch_and_add(&shared.lost_records, 1);
}

static __always_inline bool ring_write(void *record, __u64 size)
{
    __u64 wake = ring_admit();

    return wake != RING_FULL && !bpf_ringbuf_output(&ring, record, size, wake);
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
#define MAX_CHUNK PAYLOAD_ROOM(16384, struct data_record)

#endif
