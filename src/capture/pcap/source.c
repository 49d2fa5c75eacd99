/* Live capture through libpcap: one handle for each namespace, merged in time order into the tracker. */
#include <net/if.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "capture/pcap/handle.h"
#include "capture/source.h"
#include "capture/tracker/tracker.h"
#include "flow/flow.h"
#include "proc/procfs/namespaces.h"
#include "proc/sockets/owners.h"

#define DEFAULT_BUFFER_BYTES (64 * MIB) /* shared among the namespaces */
#define LEAST_SHARE_BYTES (8 * MIB)
#define BATCH_FRAMES 4096
#define IDLE_INTERVAL_MS 250
#define MAX_PAYLOAD_BYTES (256 * KIB)
/* A block comes within two of its timer's ticks. Frames that take much longer were skipped inside libpcap. */
#define OVERDUE_NS (500 * MILLISECOND_NS)

/* The capture in one watched namespace. */
struct tap {
    struct pcap_source *live;
    struct handle *handle; /* NULL if the namespace lacks the interface, or once that has gone */
    uint32_t netns;
    uint64_t complete_ns;      /* all its packets before this have been read */
    uint64_t waiting_since_ns; /* monotonic; 0 unless it is behind and no block has come */
    bool has_next;
    struct packet next; /* read, and waiting for its turn */
    char *payload;      /* holds the bytes of `next`; NULL for a tap that is alone */
};

struct pcap_source {
    struct source source;
    struct counters *counters;
    struct owners *owners;
    struct flow *flow;
    struct tracker *tracker;
    uint64_t end_ns;    /* later packets are left out */
    bool has_interface; /* some namespace has the one that was asked for */
    size_t tap_count;
    struct tap taps[SCOPE_MAX_VALUES];
};

static struct pcap_source *live_of(struct source *source)
{
    return CONTAINER_OF(source, struct pcap_source, source);
}

static void track_packet(void *context, const struct packet *packet)
{
    struct tap *tap = context;
    struct pcap_source *live = tap->live;

    tap->complete_ns = packet->time_ns;
    if (packet->time_ns > live->end_ns)
        return;
    source_reach(&live->source, packet->time_ns);
    if (live->source.now_ns >= flow_alarm(live->flow))
        tracker_advance(live->tracker, live->source.now_ns);
    tracker_add_packet(live->tracker, tap->netns, packet);
}

/* The kernel gets a block back as soon as its last frame has been read, so a waiting packet needs its own bytes. */
static void keep_packet(void *context, const struct packet *packet)
{
    struct tap *tap = context;
    struct slice payload = slice_head(packet->payload, MAX_PAYLOAD_BYTES);

    if (payload.length)
        memcpy(tap->payload, payload.data, payload.length);
    tap->next = *packet;
    tap->next.payload = (struct slice){tap->payload, payload.length};
    tap->has_next = true;
    tap->complete_ns = packet->time_ns;
}

/* What was seen until an interface went is still a result, so the run goes on. */
static int read_tap(struct tap *tap, int limit)
{
    struct error error;
    int frames =
        tap->handle ? handle_read(tap->handle, limit, tap->payload ? keep_packet : track_packet, tap, &error) : 0;

    if (frames > 0)
        tap->waiting_since_ns = 0;
    if (frames >= 0)
        return frames;
    log_line("capture has stopped on an interface: %s", error.text);
    counters_note_unseen(tap->live->counters, "interface");
    handle_read_stats(tap->handle);
    handle_close(tap->handle);
    tap->handle = NULL;
    return 0;
}

static bool is_behind(const struct tap *tap)
{
    return tap->handle && handle_is_behind(tap->handle);
}

/* The tap has nothing ready. Unless the kernel holds frames in an open block, it is complete up to `stats_ns`. */
static void note_empty(struct tap *tap, uint64_t stats_ns)
{
    if (is_behind(tap)) {
        uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
        if (!tap->waiting_since_ns)
            tap->waiting_since_ns = now_ns;
        if (now_ns - tap->waiting_since_ns < OVERDUE_NS)
            return;
        handle_stop_waiting(tap->handle);
    }
    tap->waiting_since_ns = 0;
    tap->complete_ns = stats_ns;
}

static bool read_alone(struct tap *tap, uint64_t stats_ns)
{
    for (int total = 0, frames = 0; total < BATCH_FRAMES; total += frames) {
        frames = read_tap(tap, BATCH_FRAMES - total);
        if (!frames) {
            note_empty(tap, stats_ns);
            return false;
        }
    }
    return true;
}

static int fill(struct tap *tap, uint64_t stats_ns)
{
    int frames = 0;

    while (!tap->has_next && frames < BATCH_FRAMES) {
        if (!read_tap(tap, 1)) {
            note_empty(tap, stats_ns);
            break;
        }
        frames++;
    }
    return frames;
}

static struct tap *earliest_tap(struct pcap_source *live)
{
    struct tap *earliest = live->taps;

    for (struct tap *tap = live->taps + 1; tap < live->taps + live->tap_count; tap++) {
        if (tap->complete_ns < earliest->complete_ns)
            earliest = tap;
    }
    return earliest;
}

/* A packet's turn comes when no tap can still bring an earlier one. */
static bool read_merged(struct pcap_source *live, uint64_t stats_ns)
{
    bool any_waiting = false;
    int frames = 0;

    for (size_t index = 0; index < live->tap_count; index++)
        frames += fill(&live->taps[index], stats_ns);
    struct tap *tap = earliest_tap(live);
    for (; tap->has_next && frames < BATCH_FRAMES; tap = earliest_tap(live)) {
        tap->has_next = false;
        track_packet(tap, &tap->next);
        frames += fill(tap, stats_ns);
    }
    for (size_t index = 0; index < live->tap_count; index++)
        any_waiting |= live->taps[index].has_next;
    /* If the earliest tap is behind, its next block wakes the reader. If not, fresh statistics let the others go on. */
    return frames >= BATCH_FRAMES || (any_waiting && !is_behind(tap));
}

/* Returns whether more can be read at once. */
static bool read_batch(struct pcap_source *live, uint64_t stats_ns)
{
    struct epoll_event events[SCOPE_MAX_VALUES];

    (void)epoll_wait(live->source.descriptor, events, SCOPE_MAX_VALUES, 0);
    bool busy = live->tap_count == 1 ? read_alone(live->taps, stats_ns) : read_merged(live, stats_ns);
    uint64_t complete_ns = MIN(earliest_tap(live)->complete_ns, live->end_ns);

    source_reach(&live->source, complete_ns);
    tracker_advance(live->tracker, live->source.now_ns);
    return busy;
}

/* Returns the time up to which every captured frame has been counted. */
static uint64_t read_stats(struct pcap_source *live)
{
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);

    for (size_t index = 0; index < live->tap_count; index++) {
        if (live->taps[index].handle)
            handle_read_stats(live->taps[index].handle);
    }
    return now_ns;
}

static enum source_state read_source(struct source *source, struct error *error)
{
    struct pcap_source *live = live_of(source);

    (void)error;
    owners_release_idle(live->owners);
    return read_batch(live, read_stats(live)) ? SOURCE_BUSY : SOURCE_IDLE;
}

static bool has_more_before_end(const struct pcap_source *live)
{
    for (const struct tap *tap = live->taps; tap < live->taps + live->tap_count; tap++) {
        if (is_behind(tap) || (tap->has_next && tap->next.time_ns <= live->end_ns))
            return true;
    }
    return false;
}

static bool finish_source(struct source *source, struct error *error)
{
    struct pcap_source *live = live_of(source);
    struct epoll_event event;

    (void)error;
    live->end_ns = MAX(read_stats(live), source->now_ns);
    /* No packet after the end is wanted, so a tap that has caught up holds no other back. */
    while (has_more_before_end(live)) {
        if (!read_batch(live, UINT64_MAX) && has_more_before_end(live))
            (void)epoll_wait(source->descriptor, &event, 1, HANDLE_BATCH_MS);
    }
    source_reach(source, live->end_ns);
    for (size_t index = 0; index < live->tap_count; index++) {
        if (live->taps[index].handle)
            handle_finish(live->taps[index].handle);
    }
    tracker_finish(live->tracker, source->now_ns);
    return true;
}

static void destroy_source(struct source *source)
{
    struct pcap_source *live = live_of(source);

    tracker_destroy(live->tracker);
    owners_destroy(live->owners);
    for (size_t index = 0; index < live->tap_count; index++) {
        handle_close(live->taps[index].handle);
        free(live->taps[index].payload);
    }
    if (source->descriptor >= 0)
        close(source->descriptor);
    free(live);
}

static const char *interface_of(const struct source_options *options)
{
    return options->interface && strcmp(options->interface, "any") != 0 ? options->interface : NULL;
}

static bool start_tap(struct pcap_source *live, struct tap *tap, const struct source_options *options,
                      struct error *error)
{
    size_t sharers = MAX(options->scope.netns_count, 1);
    size_t buffer_bytes = options->buffer_bytes ? options->buffer_bytes / sharers
                                                : MAX(DEFAULT_BUFFER_BYTES / sharers, LEAST_SHARE_BYTES);
    /* Edge-triggered, since a tap whose packet is waiting for its turn stays readable. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};

    tap->handle = handle_open(interface_of(options), buffer_bytes, options->counters, error);
    return tap->handle && (!epoll_ctl(live->source.descriptor, EPOLL_CTL_ADD, handle_descriptor(tap->handle), &event) ||
                           error_set(error, "cannot wait for packets: %m"));
}

/* Runs inside the namespace. */
static bool add_tap(struct pcap_source *live, uint32_t netns, const struct source_options *options, bool capture,
                    struct error *error)
{
    const char *interface = interface_of(options);

    for (size_t index = 0; index < live->tap_count; index++) {
        if (live->taps[index].netns == netns)
            return true;
    }
    if (!handle_is_permitted(error) || !owners_add_netns(live->owners, netns, error))
        return false;
    struct tap *tap = &live->taps[live->tap_count++];
    *tap = (struct tap){.live = live, .netns = netns};
    if (interface && !if_nametoindex(interface))
        return true;
    live->has_interface = true;
    return !capture || start_tap(live, tap, options, error);
}

static bool add_taps(struct pcap_source *live, const struct source_options *options, bool capture, struct error *error)
{
    const struct scope *scope = &options->scope;

    for (size_t index = 0; index < MAX(scope->netns_count, 1); index++) {
        struct netns_visit visit;

        if (!netns_enter(scope->netns_count ? scope->netns_paths[index] : NULL, &visit, error))
            return false;
        bool added = add_tap(live, visit.inode, options, capture, error);
        if (!netns_leave(&visit, error) || !added)
            return false;
    }
    if (!live->has_interface)
        return error_set(error, "-i %s: no such interface%s", options->interface,
                         scope->netns_count ? " in any namespace that --netns names" : "");
    for (size_t index = 0; live->tap_count > 1 && index < live->tap_count; index++) {
        if (!(live->taps[index].payload = malloc(MAX_PAYLOAD_BYTES)))
            return error_set(error, "out of memory");
    }
    return scope->netns_count || owners_add_neighbours(live->owners, error);
}

static struct pcap_source *prepare(const struct source_options *options, bool capture, struct error *error)
{
    struct pcap_source *live = calloc(1, sizeof *live);

    if (!live)
        return error_null(error, "out of memory");
    live->counters = options->counters;
    live->flow = options->flow;
    live->end_ns = UINT64_MAX;
    live->source = (struct source){.backend = "pcap",
                                   .descriptor = epoll_create1(EPOLL_CLOEXEC),
                                   .interval_ms = IDLE_INTERVAL_MS,
                                   .progress = -1,
                                   .read = read_source,
                                   .finish = finish_source,
                                   .destroy = destroy_source};
    if (live->source.descriptor < 0)
        error_set(error, "cannot wait for packets: %m");
    else
        live->owners = owners_create(&options->scope, options->counters, error);
    if (!live->owners || !add_taps(live, options, capture, error)) {
        destroy_source(&live->source);
        return NULL;
    }
    counters_note_unseen(options->counters, "unix");
    return live;
}

/* The handles are open already, so no connection falls between this list and its first packet. */
static void adopt_old_sockets(struct pcap_source *live)
{
    struct old_sockets list = {.limit = 2 * (size_t)FLOW_MAX_CONNECTIONS};

    for (const struct tap *tap = live->taps; tap < live->taps + live->tap_count; tap++) {
        if (tap->handle)
            owners_list_sockets(live->owners, tap->netns, handle_interface(tap->handle), &list);
    }
    owners_set_unlimited(live->owners, true);
    tracker_adopt(live->tracker, list.sockets, list.count, live->source.start_ns);
    owners_set_unlimited(live->owners, false);
    free(list.sockets);
}

struct source *pcap_source_open(const struct source_options *options, struct error *error)
{
    struct pcap_source *live = prepare(options, true, error);

    if (!live)
        return NULL;
    live->source.start_ns = live->source.now_ns = clock_read_ns(CLOCK_REALTIME);
    live->tracker = tracker_create(&(struct tracker_options){.flow = options->flow,
                                                             .counters = options->counters,
                                                             .scope = options->scope,
                                                             .finder = owners_finder(live->owners)});
    if (!live->tracker) {
        destroy_source(&live->source);
        return error_null(error, "out of memory");
    }
    adopt_old_sockets(live);
    return &live->source;
}

bool pcap_source_check(const struct source_options *options, struct error *error)
{
    struct pcap_source *live = prepare(options, false, error);

    if (live)
        destroy_source(&live->source);
    return live != NULL;
}
