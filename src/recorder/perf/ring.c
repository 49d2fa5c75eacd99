#include "recorder/perf/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "privilege/errands.h"

int perf_ring_open(struct perf_ring *ring, const struct perf_event_attr *attributes, int target, int cpu,
                   bool is_cgroup, size_t bytes)
{
    int descriptor = errand_open_event(attributes, target, cpu, is_cgroup);

    if (descriptor < 0)
        return errno;
    void *page = mmap(NULL, (size_t)getpagesize() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (page == MAP_FAILED) {
        int cause = errno;
        close(descriptor);
        return cause;
    }
    *ring = (struct perf_ring){
        .cpu = cpu, .descriptor = descriptor, .page = page, .data = (char *)page + getpagesize(), .bytes = bytes};
    return 0;
}

void perf_ring_close(struct perf_ring *ring)
{
    munmap(ring->page, (size_t)getpagesize() + ring->bytes);
    close(ring->descriptor);
}

static const char *ring_at(const struct perf_ring *ring, uint64_t position)
{
    return ring->data + (position & (ring->bytes - 1));
}

/* Records are multiples of 8 bytes, so neither the header nor the time can wrap. */
static void peek(struct perf_ring *ring)
{
    ring->next_ns = UINT64_MAX;
    if (ring->tail >= ring->head)
        return;
    memcpy(&ring->next, ring_at(ring, ring->tail), sizeof ring->next);
    if (ring->next.size >= sizeof ring->next)
        memcpy(&ring->next_ns, ring_at(ring, ring->tail + record_time_offset(&ring->next)), sizeof(uint64_t));
}

void perf_ring_refresh(struct perf_ring *ring)
{
    ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    peek(ring);
}

void perf_ring_take(struct perf_ring *ring, struct joined_record *joined, struct record *record)
{
    size_t before_end = ring->bytes - (ring->tail & (ring->bytes - 1));
    const void *bytes = ring_at(ring, ring->tail);

    if (ring->next.size > before_end) {
        memcpy(joined, bytes, before_end);
        memcpy((char *)joined + before_end, ring->data, ring->next.size - before_end);
        bytes = joined;
    }
    record_decode(bytes, record);
    ring->tail += ring->next.size;
    peek(ring);
}

void perf_ring_release(struct perf_ring *ring)
{
    __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}
