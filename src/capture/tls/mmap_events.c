#include "capture/tls/mmap_events.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "recorder/perf/ring.h"

#define RING_PAGES 16
/* Each event takes a descriptor, of which a process often may have only 1,024. */
#define MAX_EVENTS 512

struct mmap_events {
    int epoll;
    size_t count;
    struct perf_ring rings[MAX_EVENTS];
    struct joined_record joined;
};

static bool listen_on(struct mmap_events *events, int cgroup, int cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME, /* `record_decode` expects them on every record */
        .sample_id_all = 1,
        .mmap = 1,
        .mmap2 = 1,
        .exclude_kernel = 1,
        .watermark = 1,
        .wakeup_watermark = 1,
    };

    if (events->count == MAX_EVENTS)
        return false;
    struct perf_ring *ring = &events->rings[events->count];
    int cause = perf_ring_open(ring, &attributes, cgroup, cpu, cgroup >= 0, RING_PAGES * (size_t)getpagesize());
    if (cause)
        return cause == ENODEV;
    events->count++;
    return !epoll_ctl(events->epoll, EPOLL_CTL_ADD, ring->descriptor, &(struct epoll_event){.events = EPOLLIN});
}

struct mmap_events *mmap_events_open(const struct attach_points *cgroups)
{
    struct mmap_events *events = calloc(1, sizeof *events);
    long processors = sysconf(_SC_NPROCESSORS_CONF);

    if (!events)
        return NULL;
    events->epoll = epoll_create1(EPOLL_CLOEXEC);
    bool listening = events->epoll >= 0;
    for (size_t index = 0; index < (cgroups ? cgroups->count : 1); index++) {
        for (int number = 0; listening && number < processors; number++)
            listening = listen_on(events, cgroups ? cgroups->descriptors[index] : -1, number);
    }
    if (listening && events->count)
        return events;
    mmap_events_close(events);
    return NULL;
}

void mmap_events_close(struct mmap_events *events)
{
    if (!events)
        return;
    while (events->count)
        perf_ring_close(&events->rings[--events->count]);
    if (events->epoll >= 0)
        close(events->epoll);
    free(events);
}

int mmap_events_descriptor(const struct mmap_events *events)
{
    return events->epoll;
}

bool mmap_events_read(struct mmap_events *events, mmap_taker *take, void *taker)
{
    struct record record;
    bool whole = true;

    for (struct perf_ring *ring = events->rings; ring < events->rings + events->count; ring++) {
        perf_ring_refresh(ring);
        while (ring->next_ns != UINT64_MAX) {
            perf_ring_take(ring, &events->joined, &record);
            whole &= record.type != RECORD_LOSS;
            if (record.type == RECORD_MAPPING && record.mapping.inode)
                take(taker, record.pid, &record.mapping);
            perf_ring_release(ring);
        }
    }
    return whole;
}
