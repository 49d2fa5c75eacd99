#include "recorder/perf/events.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"
#include "privilege/errands.h"
#include "proc/procfs/descriptors.h"
#include "recorder/perf/ring.h"
#include "talkmap/time.h"

#define MAX_TOTAL_RING_BYTES (64 * MIB)
#define MAX_RING_BYTES (16 * MIB)
/* However many CPUs there are, a ring of this size is tried, since a smaller one cuts deep stacks. */
#define WHOLE_STACKS_RING_BYTES MIB
#define MIN_RING_BYTES (64 * KIB)
#define MIN_STACK_BYTES (8 * KIB)
#define MIN_STACKS_IN_RING 16
#define SAMPLE_OVERHEAD_BYTES KIB
#define WANTED_FILE_LIMIT ((size_t)4 * PERF_EVENTS_MAX_DESCRIPTORS)

const struct perf_source PERF_SOURCES[] = {
    [PROFILE_ON_CPU] = {.config = PERF_COUNT_SW_CPU_CLOCK,
                        .timed = true,
                        .ring_bytes = 4 * MIB,
                        .wakeups = 3,
                        .stack_bytes = 60 * KIB,
                        .tick_ns = 250 * MILLISECOND_NS},
    [PROFILE_OFF_CPU] = {.config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                         .switches = true,
                         .ring_bytes = 8 * MIB,
                         .wakeups = 8,
                         .stack_bytes = 32 * KIB,
                         .tick_ns = 100 * MILLISECOND_NS},
    [PROFILE_WALL] = {.config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                      .timed = true,
                      .switches = true,
                      .ring_bytes = 8 * MIB,
                      .wakeups = 8,
                      .stack_bytes = 32 * KIB,
                      .tick_ns = 100 * MILLISECOND_NS},
    /* Unlike PERF_COUNT_SW_PAGE_FAULTS, it fires once the page is mapped, so the page's size is known. */
    [PROFILE_HEAP] = {.config = PERF_COUNT_SW_PAGE_FAULTS_MIN,
                      .faults = true,
                      .ring_bytes = 16 * MIB,
                      .wakeups = 16,
                      .stack_bytes = 32 * KIB,
                      .tick_ns = 100 * MILLISECOND_NS},
};

struct perf_events {
    struct perf_events_options options;
    struct perf_event_attr attributes[2]; /* of the events that each thread gets on each CPU */
    size_t attribute_count;
    size_t ring_bytes;
    size_t ring_count;
    struct perf_ring rings[PERF_EVENTS_MAX_CPUS];
    int hook; /* a BPF program, or -1 */
    int descriptor_ceiling;
    size_t descriptor_count;
    int descriptors[PERF_EVENTS_MAX_DESCRIPTORS];
    uint64_t reported_lost;
    struct joined_record joined;
};

/* Before Linux 6.0 an event doesn't count what it lost. Before 5.13 it also passes to child processes, and before 5.11
 * it can't tell a page's size. On-CPU profiles do without all three. */
static atomic_bool is_old_kernel;

static struct perf_event_attr software_event(uint64_t config, bool user_only)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = config,
                                    .disabled = 1,
                                    .exclude_kernel = user_only,
                                    .exclude_callchain_kernel = user_only,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

static struct perf_event_attr sampling_event(uint64_t config, bool user_only, uint32_t stack_bytes, bool for_old_kernel)
{
    struct perf_event_attr attributes = software_event(config, user_only);

    record_ask(&attributes, stack_bytes);
    attributes.inherit = 1;
    attributes.inherit_thread = !for_old_kernel;
    attributes.read_format = for_old_kernel ? 0 : PERF_FORMAT_LOST;
    if (for_old_kernel)
        attributes.sample_type &= ~(uint64_t)PERF_SAMPLE_DATA_PAGE_SIZE;
    return attributes;
}

static int try_event(bool user_only, bool for_old_kernel)
{
    struct perf_event_attr attributes =
        sampling_event(PERF_COUNT_SW_CPU_CLOCK, user_only, MIN_STACK_BYTES, for_old_kernel);
    int descriptor = errand_open_event(&attributes, gettid(), -1, false);

    if (descriptor < 0)
        return errno;
    close(descriptor);
    return 0;
}

int perf_events_try(bool user_only)
{
    int cause = try_event(user_only, false);

    if (cause == EINVAL && !(cause = try_event(user_only, true)))
        is_old_kernel = true;
    return cause;
}

bool perf_events_are_old(void)
{
    return is_old_kernel;
}

static void close_rings(struct perf_events *events)
{
    while (events->ring_count)
        perf_ring_close(&events->rings[--events->ring_count]);
}

/* Each ring belongs to a dummy event on talkmap itself, so it outlasts any thread of the target. 0 or an errno. */
static int open_rings(struct perf_events *events, int cpu_count)
{
    struct perf_event_attr attributes = software_event(PERF_COUNT_SW_DUMMY, true);

    attributes.watermark = 1;
    attributes.wakeup_watermark = (uint32_t)(events->ring_bytes / events->options.source->wakeups);
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        int cause =
            perf_ring_open(&events->rings[events->ring_count], &attributes, getpid(), cpu, false, events->ring_bytes);

        if (cause && cause != ENODEV)
            return cause;
        events->ring_count += !cause;
    }
    return events->ring_count ? 0 : ENODEV;
}

/* With a timer, a ring should hold half a second of a busy CPU's stacks. */
static size_t wanted_ring_bytes(const struct perf_events_options *options)
{
    const struct perf_source *source = options->source;
    size_t bytes = source->ring_bytes;

    while (source->timed && bytes < MAX_RING_BYTES && bytes / source->stack_bytes * options->period_ns < SECOND_NS / 2)
        bytes *= 2;
    return bytes;
}

static bool open_largest_rings(struct perf_events *events, struct error *error)
{
    int cpu_count = (int)MIN(sysconf(_SC_NPROCESSORS_CONF), PERF_EVENTS_MAX_CPUS);
    size_t online = (size_t)MIN(sysconf(_SC_NPROCESSORS_ONLN), cpu_count);
    size_t least = MAX(MIN_RING_BYTES, (size_t)getpagesize());
    int cause;

    events->ring_bytes = wanted_ring_bytes(&events->options);
    while (events->ring_bytes > WHOLE_STACKS_RING_BYTES && events->ring_bytes * online > MAX_TOTAL_RING_BYTES)
        events->ring_bytes /= 2;
    while ((cause = open_rings(events, cpu_count))) {
        close_rings(events);
        errno = cause;
        if (cause != EPERM && cause != ENOMEM)
            return error_set(error, "can't open a perf ring: %m");
        if (events->ring_bytes == least)
            return error_set(error, "can't lock memory for the perf rings: grant CAP_IPC_LOCK, or raise "
                                    "kernel.perf_event_mlock_kb or `ulimit -l`");
        events->ring_bytes /= 2;
    }
    return true;
}

static bool is_timer(const struct perf_event_attr *attributes)
{
    return attributes->config == PERF_COUNT_SW_CPU_CLOCK;
}

static void describe_event(struct perf_events *events, const struct perf_source *source)
{
    size_t stack_bytes = MAX(MIN_STACK_BYTES, events->ring_bytes / MIN_STACKS_IN_RING);
    struct perf_event_attr *attributes = &events->attributes[events->attribute_count++];

    *attributes = sampling_event(source->config, events->options.user_only,
                                 (uint32_t)MIN(stack_bytes, source->stack_bytes), is_old_kernel);
    attributes->sample_period = is_timer(attributes) ? events->options.period_ns : 1;
    /* The kernel walks the call chains before it asks the filter, which would slow every fault. */
    if (source->faults)
        attributes->exclude_callchain_kernel = attributes->exclude_callchain_user = 1;
    attributes->context_switch = source->switches;
}

static void describe_events(struct perf_events *events)
{
    describe_event(events, events->options.source);
    record_ask_changes(events->attributes);
    if (events->options.source->timed && !is_timer(events->attributes))
        describe_event(events, &PERF_SOURCES[PROFILE_ON_CPU]);
}

/* Stacks may fill only part of a ring. The rest is for the switches, which carry the counts and the times. */
static void grant_room(struct perf_events *events, const struct perf_ring *ring)
{
    int64_t share = (int64_t)(events->ring_bytes / 8 * 5);
    int64_t unread = (int64_t)(__atomic_load_n(&ring->page->data_head, __ATOMIC_RELAXED) - ring->tail);
    int64_t sample_bytes = (int64_t)(events->attributes[0].sample_stack_user + SAMPLE_OVERHEAD_BYTES);

    block_probes_grant(events->options.probes, ring->cpu, (share - unread) / sample_bytes, share / sample_bytes / 4);
}

struct perf_events *perf_events_open(const struct perf_events_options *options, struct error *error)
{
    struct perf_events *events = calloc(1, sizeof *events);

    if (!events)
        return error_null(error, "out of memory");
    events->options = *options;
    events->hook = -1;
    /* Descriptors are given out lowest first, so a ceiling on their numbers leaves a quarter to the rest of the program
     * however many recordings run. */
    events->descriptor_ceiling = (int)(descriptors_raise_limit(WANTED_FILE_LIMIT) / 4 * 3);
    if (!open_largest_rings(events, error)) {
        free(events);
        return NULL;
    }
    describe_events(events);
    for (size_t index = 0; index < events->ring_count; index++)
        grant_room(events, &events->rings[index]);
    return events;
}

static void close_events_from(struct perf_events *events, size_t first)
{
    while (events->descriptor_count > first)
        close(events->descriptors[--events->descriptor_count]);
}

void perf_events_close(struct perf_events *events)
{
    if (!events)
        return;
    close_events_from(events, 0);
    close_rings(events);
    free(events);
}

void perf_events_hook(struct perf_events *events, int program)
{
    events->hook = program;
    block_probes_hook(events->options.probes, program);
    /* An event that has a filter refuses it. */
    for (size_t index = 0; index < events->descriptor_count; index++)
        ioctl(events->descriptors[index], PERF_EVENT_IOC_SET_BPF, program);
}

size_t perf_events_room(const struct perf_events *events)
{
    int highest = events->descriptor_count ? events->descriptors[events->descriptor_count - 1]
                                           : events->rings[events->ring_count - 1].descriptor;
    size_t below_ceiling = (size_t)MAX(events->descriptor_ceiling - highest - 1, 0);

    return MIN(below_ceiling, PERF_EVENTS_MAX_DESCRIPTORS - events->descriptor_count) / events->ring_count /
           events->attribute_count;
}

static int follow_on(struct perf_events *events, const struct perf_event_attr *attributes, uint32_t tid,
                     const struct perf_ring *ring)
{
    int filter = is_timer(attributes) ? -1 : block_probes_filter(events->options.probes);
    int program = filter >= 0 ? filter : events->hook;

    if (events->descriptor_count == PERF_EVENTS_MAX_DESCRIPTORS)
        return EMFILE;
    int descriptor = errand_open_event(attributes, (pid_t)tid, ring->cpu, false);
    if (descriptor < 0)
        return errno;
    events->descriptors[events->descriptor_count++] = descriptor;
    if (descriptor >= events->descriptor_ceiling)
        return EMFILE;
    if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) ||
        (program >= 0 && ioctl(descriptor, PERF_EVENT_IOC_SET_BPF, program)) ||
        ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0))
        return errno == ENODEV ? ESRCH : errno;
    return 0;
}

int perf_events_follow(struct perf_events *events, uint32_t tid, bool by_affinity)
{
    size_t first = events->descriptor_count;
    cpu_set_t allowed;
    int cause = 0;

    if (by_affinity && sched_getaffinity((pid_t)tid, sizeof allowed, &allowed))
        by_affinity = false;
    for (size_t index = 0; index < events->ring_count && !cause; index++) {
        if (by_affinity && !CPU_ISSET((size_t)events->rings[index].cpu, &allowed))
            continue;
        for (size_t event = 0; event < events->attribute_count && !cause; event++)
            cause = follow_on(events, &events->attributes[event], tid, &events->rings[index]);
    }
    if (cause)
        close_events_from(events, first);
    return cause;
}

size_t perf_events_watch(const struct perf_events *events, struct pollfd watched[PERF_EVENTS_MAX_CPUS])
{
    for (size_t index = 0; index < events->ring_count; index++)
        watched[index] = (struct pollfd){.fd = events->rings[index].descriptor, .events = POLLIN};
    return events->ring_count;
}

void perf_events_drain(struct perf_events *events, uint64_t until_ns, record_taker *take, void *context)
{
    struct perf_ring *waiting[PERF_EVENTS_MAX_CPUS];
    size_t count = 0;

    for (size_t index = 0; index < events->ring_count; index++) {
        struct perf_ring *ring = &events->rings[index];

        perf_ring_refresh(ring);
        if (ring->next_ns <= until_ns)
            waiting[count++] = ring;
    }
    while (count) {
        size_t first = 0;

        for (size_t index = 1; index < count; index++) {
            if (waiting[index]->next_ns < waiting[first]->next_ns)
                first = index;
        }
        struct perf_ring *ring = waiting[first];
        struct record record;
        perf_ring_take(ring, &events->joined, &record);
        events->reported_lost += record.type == RECORD_LOSS ? record.lost : 0;
        take(context, &record);
        /* The kernel reads the tail at each record, so writing it after each small one would cost the target. */
        if (record.type == RECORD_STACK || ring->next_ns > until_ns)
            perf_ring_release(ring);
        if (ring->next_ns > until_ns) {
            grant_room(events, ring);
            waiting[first] = waiting[--count];
        }
    }
}

struct perf_events_totals perf_events_stop(struct perf_events *events)
{
    struct perf_events_totals totals = {.lost_records = is_old_kernel ? events->reported_lost : 0};

    for (size_t index = 0; index < events->descriptor_count; index++) {
        struct {
            uint64_t value, lost;
        } counts;

        ioctl(events->descriptors[index], PERF_EVENT_IOC_DISABLE, 0);
        if (read(events->descriptors[index], &counts, sizeof counts) == sizeof counts) {
            totals.counted += index % events->attribute_count ? 0 : counts.value;
            totals.lost_records += counts.lost;
        }
    }
    return totals;
}
