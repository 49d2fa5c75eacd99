#include "capture/ebpf/rings.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/thread.h"

#define SMALLEST_RING_BYTES (256 * KIB)
#define LARGEST_RING_BYTES (1024 * MIB)
#define RING_BYTES (8 * MIB) /* the first, and the least that a CPU gets */
#define CPUS_FOR_A_RING 4

enum growth {
    GROWTH_AHEAD,
    GROWTH_UNDER_WAY,
    GROWTH_OVER,
};

struct rings {
    struct ring_plan plan;
    struct ring_maps maps;
    struct ring_merge *merge;
    int epoll;
    enum growth growth;
    pthread_t maker;

    /* The maker's, until it is done. */
    atomic_bool maker_is_done;
    uint32_t made_count;
    int made[RING_SLOTS];
    int failure;
};

static uint32_t ring_size(size_t wanted)
{
    size_t size = SMALLEST_RING_BYTES;

    while (size < wanted && size < LARGEST_RING_BYTES)
        size *= 2;
    return (uint32_t)size;
}

struct ring_plan rings_plan(size_t wanted_bytes, bool bursts, unsigned cpus)
{
    uint32_t count = cpus < 2 ? 1 : MIN(MAX(2, (cpus + CPUS_FOR_A_RING - 1) / CPUS_FOR_A_RING), RING_SLOTS - 1);
    uint32_t total = wanted_bytes ? ring_size(wanted_bytes) : (uint32_t)(MAX(count, 2) * RING_BYTES);
    uint32_t bytes = MIN(total, ring_size(MAX(RING_BYTES, total / count)));
    bool at_once = wanted_bytes || bursts;

    count = MIN(count, total / bytes);
    if (at_once && count == 1)
        return (struct ring_plan){.first_bytes = total};
    return (struct ring_plan){at_once ? SMALLEST_RING_BYTES : RING_BYTES, count, bytes, at_once};
}

static void set_levels(struct shared *shared, uint32_t ring_bytes)
{
    shared->wake_bytes = (uint32_t)MIN(ring_bytes, RING_BYTES) / 16;
    shared->full_bytes = ring_bytes - ring_bytes / 8;
}

/* The ring's own descriptor is readable whenever it holds anything. An edge-triggered one is only when woken. */
static bool listen_to(struct rings *rings, int ring)
{
    return ring_merge_add(rings->merge, ring) &&
           !epoll_ctl(rings->epoll, EPOLL_CTL_ADD, ring, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

/* The kernel takes tens of milliseconds to fill each slot, which a reader under load can't spare. */
static void *make_rings(void *argument)
{
    struct rings *rings = argument;

    for (uint32_t slot = 1; slot <= rings->plan.count && !rings->failure; slot++) {
        int ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "cpu_ring", 0, 0, rings->plan.bytes, NULL);
        if (ring >= 0)
            rings->made[rings->made_count++] = ring;
        if (ring < 0 || bpf_map_update_elem(rings->maps.slots, &slot, &ring, BPF_ANY))
            rings->failure = errno;
    }
    rings->maker_is_done = true;
    return NULL;
}

static bool move_writers(struct rings *rings, struct error *error)
{
    rings->growth = GROWTH_OVER;
    for (uint32_t index = 0; index < rings->made_count && !rings->failure; index++)
        rings->failure = listen_to(rings, rings->made[index]) ? 0 : errno;
    if (rings->failure)
        return error_set(error, "cannot make the eBPF rings: %s", strerror(rings->failure));
    __atomic_store_n(&rings->maps.shared->cpu_rings, rings->made_count, __ATOMIC_SEQ_CST);
    set_levels(rings->maps.shared, rings->plan.bytes);
    return true;
}

static void grow(struct rings *rings)
{
    struct error error;
    bool well = true;

    if (rings->growth == GROWTH_AHEAD && rings->maps.shared->woken) {
        well = thread_start(&rings->maker, "making rings", make_rings, rings, &error);
        rings->growth = well ? GROWTH_UNDER_WAY : GROWTH_OVER;
    } else if (rings->growth == GROWTH_UNDER_WAY && rings->maker_is_done) {
        pthread_join(rings->maker, NULL);
        well = move_writers(rings, &error);
    }
    if (!well)
        log_line("%s; going on with one ring", error.text);
}

struct rings *rings_open(const struct ring_plan *plan, const struct ring_maps *maps, ring_merge_taker *take,
                         void *taker, struct error *error)
{
    struct rings *rings = calloc(1, sizeof *rings);

    if (!rings)
        return error_null(error, "out of memory");
    rings->plan = *plan;
    rings->maps = *maps;
    rings->growth = plan->count ? GROWTH_AHEAD : GROWTH_OVER;
    rings->merge = ring_merge_create(take, taker);
    rings->epoll = epoll_create1(EPOLL_CLOEXEC);
    set_levels(maps->shared, plan->first_bytes);
    if (plan->at_once)
        make_rings(rings);
    if (!rings->merge || rings->epoll < 0 || !listen_to(rings, maps->first))
        error_set(error, "cannot map the eBPF ring: %m");
    else if (!plan->at_once || move_writers(rings, error))
        return rings;
    rings_destroy(rings);
    return NULL;
}

void rings_destroy(struct rings *rings)
{
    if (!rings)
        return;
    if (rings->growth == GROWTH_UNDER_WAY)
        pthread_join(rings->maker, NULL);
    ring_merge_destroy(rings->merge);
    while (rings->made_count)
        close(rings->made[--rings->made_count]);
    if (rings->epoll >= 0)
        close(rings->epoll);
    free(rings);
}

int rings_descriptor(const struct rings *rings)
{
    return rings->epoll;
}

bool rings_read(struct rings *rings)
{
    struct epoll_event events[RING_SLOTS];

    grow(rings);
    bool empty = ring_merge_read(rings->merge);
    if (rings->maps.shared->full)
        rings->maps.shared->full = false;
    if (!empty)
        return false;
    epoll_wait(rings->epoll, events, RING_SLOTS, 0);
    rings->maps.shared->woken = 0;
    return true;
}
