#include "capture/ebpf/ring_merge.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/macros.h"

#define STOP (-EAGAIN)
#define NOTHING_HELD UINT64_MAX

/* libbpf can't leave a record in its ring, so one whose turn has not come is held here. */
struct input {
    struct ring_merge *merge;
    struct ring_buffer *ring;
    int map;
    uint64_t *held_ns;
    size_t held_size;
    _Alignas(uint64_t) char held[LARGEST_RECORD];
};

struct ring_merge {
    ring_merge_taker *take;
    void *taker;
    bool wants_more;
    uint64_t limit_ns; /* later records are held */
    size_t count;
    uint64_t held_ns[RING_SLOTS];
    struct input *inputs[RING_SLOTS];
};

struct ring_merge *ring_merge_create(ring_merge_taker *take, void *taker)
{
    struct ring_merge *merge = calloc(1, sizeof *merge);

    if (merge)
        *merge = (struct ring_merge){.take = take, .taker = taker};
    return merge;
}

void ring_merge_destroy(struct ring_merge *merge)
{
    for (size_t index = 0; merge && index < merge->count; index++) {
        ring_buffer__free(merge->inputs[index]->ring);
        free(merge->inputs[index]);
    }
    free(merge);
}

static int take_or_hold(void *context, void *record, size_t size)
{
    struct input *input = context;
    struct ring_merge *merge = input->merge;

    /* Another core wrote the ring. It is mapped twice in a row, so what lies ahead is always there. */
    for (size_t ahead = 512; ahead < 512 + 256; ahead += 64)
        __builtin_prefetch((const char *)record + ahead);
    if (merge->wants_more && record_time(record) <= merge->limit_ns) {
        merge->wants_more = merge->take(merge->taker, record, size);
        return 0;
    }
    *input->held_ns = record_time(record);
    input->held_size = MIN(size, sizeof input->held);
    memcpy(input->held, record, input->held_size);
    return STOP;
}

bool ring_merge_add(struct ring_merge *merge, int ring)
{
    struct input *input = malloc(sizeof *input);

    if (!input)
        return false;
    input->merge = merge;
    input->map = ring;
    input->held_ns = &merge->held_ns[merge->count];
    input->ring = ring_buffer__new(ring, take_or_hold, input, NULL);
    if (!input->ring) {
        free(input);
        return false;
    }
    *input->held_ns = NOTHING_HELD;
    merge->inputs[merge->count++] = input;
    return true;
}

/* Takes a ring's records up to a time, and holds the next. False if the ring is stuck at one that is still being
 * written, behind which may lie the causes of what other rings have. */
static bool pull(struct input *input, uint64_t limit_ns)
{
    input->merge->limit_ns = limit_ns;
    for (int tries = 0; tries < 2; tries++) {
        if (ring_buffer__consume(input->ring) == STOP || !descriptor_is_readable(input->map))
            return true;
    }
    return false;
}

/* Takes all records up to `horizon_ns`, which is past. False if it had to stop short. */
static bool read_until(struct ring_merge *merge, uint64_t horizon_ns)
{
    for (size_t index = 0; index < merge->count; index++) {
        if (merge->held_ns[index] == NOTHING_HELD && !pull(merge->inputs[index], 0))
            return false;
    }
    while (merge->wants_more) {
        size_t first = 0;
        uint64_t second_ns = horizon_ns;
        for (size_t index = 1; index < merge->count; index++) {
            second_ns = MIN(second_ns, MAX(merge->held_ns[index], merge->held_ns[first]));
            first = merge->held_ns[index] < merge->held_ns[first] ? index : first;
        }
        if (merge->held_ns[first] > horizon_ns)
            return true;
        struct input *input = merge->inputs[first];
        merge->held_ns[first] = NOTHING_HELD;
        merge->wants_more = merge->take(merge->taker, input->held, input->held_size);
        if (!pull(input, second_ns))
            break;
    }
    return false;
}

static uint64_t earliest_held(const struct ring_merge *merge)
{
    uint64_t earliest_ns = NOTHING_HELD;

    for (size_t index = 0; index < merge->count; index++)
        earliest_ns = MIN(earliest_ns, merge->held_ns[index]);
    return earliest_ns;
}

/* What is held was written in the past, whatever the clock of a time namespace says. */
bool ring_merge_read(struct ring_merge *merge)
{
    merge->wants_more = true;
    for (uint64_t held_ns = 0; held_ns != NOTHING_HELD; held_ns = earliest_held(merge)) {
        uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
        if (!read_until(merge, MAX(now_ns, held_ns)))
            return false;
    }
    return true;
}
