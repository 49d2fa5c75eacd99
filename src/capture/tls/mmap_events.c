#include "capture/tls/mmap_events.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/macros.h"

#define RING_PAGES 16
/* Each event takes a descriptor, of which a process often may have only 1,024. */
#define MAX_EVENTS 512

struct mmap_events {
    int epoll;
    size_t ring_bytes;
    size_t event_count;
    int descriptors[MAX_EVENTS];
    size_t ring_count;
    struct perf_event_mmap_page *rings[MAX_EVENTS];
};

struct mapping_record {
    struct perf_event_header header;
    uint32_t pid;
    uint32_t thread;
    uint64_t start;
    uint64_t length;
    uint64_t offset;
    uint32_t major_number;
    uint32_t minor_number;
    uint64_t inode;
    uint64_t generation;
    uint32_t protection;
    uint32_t flags;
    char path[PATH_MAX + 8];
};

static int open_event(struct mmap_events *events, int cgroup, int processor)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .mmap = 1,
        .mmap2 = 1,
        .exclude_kernel = 1,
        .watermark = 1,
        .wakeup_watermark = 1,
    };

    errno = EMFILE;
    if (events->event_count == MAX_EVENTS)
        return -1;
    int event = (int)syscall(SYS_perf_event_open, &attributes, cgroup, processor, -1,
                             PERF_FLAG_FD_CLOEXEC | (cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0));
    if (event >= 0)
        events->descriptors[events->event_count++] = event;
    return event;
}

static bool listen_on(struct mmap_events *events, int cgroup, int number)
{
    struct epoll_event wanted = {.events = EPOLLIN};

    int event = open_event(events, cgroup, number);
    if (event < 0)
        return errno == ENODEV; /* it is offline */
    void *ring = mmap(NULL, events->ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (ring == MAP_FAILED)
        return false;
    events->rings[events->ring_count++] = ring;
    return !epoll_ctl(events->epoll, EPOLL_CTL_ADD, event, &wanted);
}

struct mmap_events *mmap_events_open(const struct attach_points *cgroups)
{
    struct mmap_events *events = calloc(1, sizeof *events);
    long processors = sysconf(_SC_NPROCESSORS_CONF);

    if (!events)
        return NULL;
    events->ring_bytes = (1 + RING_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    events->epoll = epoll_create1(EPOLL_CLOEXEC);
    bool listening = events->epoll >= 0;
    for (size_t index = 0; index < (cgroups ? cgroups->count : 1); index++) {
        for (int number = 0; listening && number < processors; number++)
            listening = listen_on(events, cgroups ? cgroups->descriptors[index] : -1, number);
    }
    if (listening && events->ring_count)
        return events;
    mmap_events_close(events);
    return NULL;
}

void mmap_events_close(struct mmap_events *events)
{
    if (!events)
        return;
    for (size_t index = 0; index < events->ring_count; index++)
        munmap(events->rings[index], events->ring_bytes);
    for (size_t index = 0; index < events->event_count; index++)
        close(events->descriptors[index]);
    if (events->epoll >= 0)
        close(events->epoll);
    free(events);
}

int mmap_events_descriptor(const struct mmap_events *events)
{
    return events->epoll;
}

static void copy_out(const struct perf_event_mmap_page *ring, uint64_t position, void *bytes, size_t size)
{
    const char *data = (const char *)ring + ring->data_offset;
    size_t start = position % ring->data_size;
    size_t first = MIN(size, ring->data_size - start);

    memcpy(bytes, data + start, first);
    memcpy((char *)bytes + first, data, size - first);
}

static bool read_ring(struct perf_event_mmap_page *ring, mmap_taker *take, void *taker)
{
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    struct mapping_record record;
    bool whole = true;

    for (uint64_t tail = ring->data_tail; tail < head;) {
        copy_out(ring, tail, &record.header, sizeof record.header);
        size_t size = record.header.size;
        bool is_mapping = record.header.type == PERF_RECORD_MMAP2 && size > offsetof(struct mapping_record, path) &&
                          size < sizeof record;
        if (is_mapping) {
            copy_out(ring, tail, &record, size);
            ((char *)&record)[size] = '\0';
        }
        whole &= record.header.type != PERF_RECORD_LOST;
        tail += MAX(size, sizeof record.header);
        __atomic_store_n(&ring->data_tail, tail, __ATOMIC_RELEASE);
        if (is_mapping && record.inode)
            take(taker, record.pid,
                 &(struct code_mapping){.start = record.start,
                                        .length = record.length,
                                        .device = makedev(record.major_number, record.minor_number),
                                        .inode = record.inode,
                                        .path = record.path});
    }
    return whole;
}

bool mmap_events_read(struct mmap_events *events, mmap_taker *take, void *taker)
{
    bool whole = true;

    for (size_t index = 0; index < events->ring_count; index++)
        whole &= read_ring(events->rings[index], take, taker);
    return whole;
}
