/* The eBPF source: reads the rings, the overflow table and the sweeps, in an order that keeps them consistent. */
#include <bpf/bpf.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/ebpf/datagrams.h"
#include "capture/ebpf/probes.h"

#define INTERVAL_MS 100
#define BATCH_RECORDS 16384
#define MAX_BUSY_BATCHES 256
/* A sweep walks every open file, so sweeps are spaced to take a thousandth of the time, or a fiftieth while
 * closed Unix connections pile up. */
#define SWEEP_SPACING 1000
#define HURRIED_SWEEP_SPACING 50
#define UNIX_GROWTH_TO_HURRY 2048
#define IDLE_SWEEP_NS (60 * SECOND_NS)

struct ebpf_source {
    struct source source;
    struct ebpf_context context;
    struct probes *probes;
    struct rings *rings;
    struct streams *streams;
    struct datagrams *datagrams;

    size_t batch_left;
    uint64_t stop_ns;      /* in the kernel's clock; 0 while running */
    uint64_t lost_records; /* how far each of the kernel's counters has been taken in */
    uint64_t overflowed;
    uint64_t lost_totals;
    uint64_t lost_sockets;
    uint64_t lost_plaintext;
    uint64_t missed_changes;

    uint64_t swept_ns;
    uint64_t sweep_cost_ns;
    size_t unix_count_at_sweep;
    size_t busy_batches; /* since the overflow table was read */
    bool unix_was_used;
    bool closes_were_lost;
    bool sweeping;
};

static uint64_t read_clock(const struct ebpf_source *ebpf)
{
    return clock_read_ns(CLOCK_MONOTONIC) + ebpf->context.boot_ns;
}

static void take_socket(struct ebpf_source *ebpf, const struct socket_record *record, const char *path)
{
    struct socket_record still_open;

    /* What closed after the run's end was open at it. */
    if (ebpf->stop_ns && record->time_ns > ebpf->stop_ns && (record->flags & SOCKET_CLOSED)) {
        if (record->flags & SOCKET_FAILED)
            return;
        still_open = *record;
        still_open.flags &= (__u16) ~(SOCKET_CLOSED | SOCKET_ENDING | SOCKET_RESET | SOCKET_PEER_LEFT);
        record = &still_open;
    }
    streams_add_socket(ebpf->streams, record, path);
}

static void take_activity(struct ebpf_source *ebpf, const struct activity_record *record)
{
    const struct activity activity = {
        .time_ns = record->time_ns + ebpf->context.boot_ns,
        .thread = record->thread,
        .goroutine = record->goroutine,
        .connect = record->connected_ns,
        .tid = record->visible_thread,
        .wrote = record->flags & ACTIVITY_WROTE,
        .failed = record->flags & ACTIVITY_FAILED,
        .blocks = record->flags & ACTIVITY_BLOCKS,
        .polled = record->flags & ACTIVITY_POLLED,
    };

    if (record->flags & ACTIVITY_CONNECT)
        flow_add_connect(ebpf->context.flow, &activity);
    else if (record->flags & ACTIVITY_DATAGRAM)
        datagrams_add_activity(ebpf->datagrams, record->conversation, &activity);
    else
        streams_add_activity(ebpf->streams, record->conversation, record->flags & ACTIVITY_SIDE, &activity);
}

static void take_record(void *taker, const void *record)
{
    struct ebpf_source *ebpf = taker;

    switch ((enum record_kind)(*(const __u8 *)record)) {
    case RECORD_DATA:
        streams_add_data(ebpf->streams, record);
        break;
    case RECORD_EARLY_DATA:
        streams_add_early_data(ebpf->streams, record);
        break;
    case RECORD_PLAINTEXT_START:
    case RECORD_PLAINTEXT:
        streams_add_plaintext(ebpf->streams, record);
        break;
    case RECORD_REFUSED_DATA:
        streams_add_refused_data(ebpf->streams, record);
        break;
    case RECORD_SOCKET:
        take_socket(ebpf, record, NULL);
        break;
    case RECORD_LISTENER:
        ebpf_owners_add_listener(ebpf->context.owners, record);
        break;
    case RECORD_UNIX_SOCKET:
        ebpf->unix_was_used = true;
        take_socket(ebpf, record, ((const struct unix_record *)record)->path);
        break;
    case RECORD_UNIX_TOTAL:
        ebpf->unix_was_used = true;
        streams_add_unix_total(ebpf->streams, record);
        break;
    case RECORD_DATAGRAM:
        datagrams_add(ebpf->datagrams, record);
        break;
    case RECORD_PROCESS:
        ebpf_owners_add_process(ebpf->context.owners, record);
        break;
    case RECORD_ACTIVITY:
        take_activity(ebpf, record);
        break;
    case RECORD_UNIX_BACKLOG:
        break;
    }
}

static uint64_t take_increase(const __u64 *counter, uint64_t *taken)
{
    uint64_t increase = __atomic_load_n(counter, __ATOMIC_RELAXED) - *taken;

    *taken += increase;
    return increase;
}

static void take_counters(struct ebpf_source *ebpf)
{
    const struct shared *shared = ebpf->context.shared;
    struct counters *counters = ebpf->context.counters;
    uint64_t lost_totals = take_increase(&shared->lost_totals, &ebpf->lost_totals);

    probes_count_limits(ebpf->probes);
    counters->lost_events += take_increase(&shared->lost_records, &ebpf->lost_records);
    counters_hit_limit(counters, LIMIT_KERNEL_SOCKET_MEMORY, take_increase(&shared->lost_sockets, &ebpf->lost_sockets));
    counters_hit_limit(counters, LIMIT_TLS_PLAINTEXT, take_increase(&shared->lost_plaintext, &ebpf->lost_plaintext));
    counters_hit_limit(counters, LIMIT_CLOSING_TOTALS, lost_totals);
    ebpf->closes_were_lost |= lost_totals > 0;
}

static void advance(struct ebpf_source *ebpf)
{
    take_counters(ebpf);
    streams_expire(ebpf->streams, ebpf->source.now_ns);
    datagrams_expire(ebpf->datagrams, ebpf->source.now_ns);
    flow_advance(ebpf->context.flow, ebpf->source.now_ns);
}

static bool take_from_ring(void *taker, const void *record, size_t size)
{
    struct ebpf_source *ebpf = taker;
    uint64_t time_ns = record_time(record);

    if (!ebpf->stop_ns || time_ns <= ebpf->stop_ns)
        source_reach(&ebpf->source, time_ns + ebpf->context.boot_ns);
    if (ebpf->source.now_ns >= flow_alarm(ebpf->context.flow))
        advance(ebpf);
    take_record(ebpf, record);
    ebpf->batch_left -= MIN(ebpf->batch_left, 1 + size / 512);
    return ebpf->batch_left;
}

/* True if they were read empty. */
static bool read_rings(struct ebpf_source *ebpf)
{
    ebpf->batch_left = BATCH_RECORDS;
    return rings_read(ebpf->rings);
}

/* A datagram's sender is taken in before its receiver, as in the ring. */
static void take_overflow_pass(struct ebpf_source *ebpf, bool received_too)
{
    int map = probes_maps(ebpf->probes).overflow;
    union overflow_record record;
    __u64 next = 0;
    bool more = !bpf_map_get_next_key(map, NULL, &next);

    for (size_t count = 0; more && count < OVERFLOW_ENTRIES; count++) {
        __u64 key = next;
        more = !bpf_map_get_next_key(map, &key, &next);
        if (!received_too && (bpf_map_lookup_elem(map, &key, &record) ||
                              (record.kind == RECORD_DATAGRAM && !(record.datagram.flags & DATAGRAM_SENT))))
            continue;
        if (!bpf_map_lookup_and_delete_elem(map, &key, &record))
            take_record(ebpf, &record);
    }
}

static void take_overflow(struct ebpf_source *ebpf)
{
    ebpf->busy_batches = 0;
    if (!take_increase(&ebpf->context.shared->overflowed, &ebpf->overflowed))
        return;
    take_overflow_pass(ebpf, false);
    take_overflow_pass(ebpf, true);
}

static bool begin_sweep(struct ebpf_source *ebpf, struct error *error)
{
    uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    __u64 missed_changes = probes_missed_changes(ebpf->probes);

    ebpf->closes_were_lost |= take_increase(&missed_changes, &ebpf->missed_changes) > 0;
    ebpf->context.shared->scan_inet = ebpf->closes_were_lost;
    streams_begin_sweep(ebpf->streams, ebpf->closes_were_lost);
    ebpf->closes_were_lost = ebpf->unix_was_used = false;
    ebpf->sweeping = probes_scan(ebpf->probes, streams_add_swept, ebpf->streams, error);
    ebpf->sweep_cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    ebpf->swept_ns = read_clock(ebpf);
    return ebpf->sweeping;
}

static bool sweep_is_due(const struct ebpf_source *ebpf, uint64_t now_ns)
{
    uint64_t since_ns = time_between(ebpf->swept_ns, now_ns);

    if (ebpf->closes_were_lost || streams_unix_count(ebpf->streams) > ebpf->unix_count_at_sweep + UNIX_GROWTH_TO_HURRY)
        return since_ns >= ebpf->sweep_cost_ns * HURRIED_SWEEP_SPACING;
    return since_ns >= MAX(ebpf->unix_was_used ? SECOND_NS : IDLE_SWEEP_NS, ebpf->sweep_cost_ns * SWEEP_SPACING);
}

static void end_sweep(struct ebpf_source *ebpf, uint64_t now_ns)
{
    if (!ebpf->sweeping)
        return;
    streams_end_sweep(ebpf->streams, now_ns);
    ebpf->unix_count_at_sweep = streams_unix_count(ebpf->streams);
    ebpf->sweeping = false;
}

static void tell_needs(struct ebpf_source *ebpf)
{
    struct message_limits limits = flow_message_limits(ebpf->context.flow);
    __u32 bytes = limits.keep ? (__u32)(MAX(limits.request_body, limits.response_body) + MESSAGE_ENCODED_SLACK) : 0;

    if (ebpf->context.shared->body_bytes != bytes)
        ebpf->context.shared->body_bytes = bytes;
    if (ebpf->context.shared->linking != flow_is_linking(ebpf->context.flow))
        ebpf->context.shared->linking = flow_is_linking(ebpf->context.flow);
}

/* The monotonic clock stands still in a suspend, and the date may be set after boot. Event time follows the date
 * forward and never back. */
static void follow_date(struct ebpf_source *ebpf)
{
    uint64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_MONOTONIC);

    if (boot_ns > ebpf->context.boot_ns + SECOND_NS)
        ebpf->context.boot_ns = boot_ns;
}

static enum source_state read_source(struct source *source, struct error *error)
{
    struct ebpf_source *ebpf = CONTAINER_OF(source, struct ebpf_source, source);
    uint64_t now_ns = read_clock(ebpf);

    probes_review_lengths(ebpf->probes, flow_is_linking(ebpf->context.flow));
    tell_needs(ebpf);
    if (!ebpf->sweeping && sweep_is_due(ebpf, now_ns) && !begin_sweep(ebpf, error))
        return SOURCE_FAILED;
    bool empty = read_rings(ebpf);
    if (empty)
        follow_date(ebpf);
    /* The overflow table has closing totals, so it is read after the ring's earlier data, unless the ring never
     * empties. */
    if (empty || ++ebpf->busy_batches == MAX_BUSY_BATCHES)
        take_overflow(ebpf);
    if (empty) {
        end_sweep(ebpf, now_ns);
        source_reach(source, now_ns);
    }
    advance(ebpf);
    return empty ? SOURCE_IDLE : SOURCE_BUSY;
}

static void close_conversations(struct ebpf_source *ebpf)
{
    streams_destroy(ebpf->streams, ebpf->source.now_ns);
    datagrams_destroy(ebpf->datagrams, ebpf->source.now_ns);
    ebpf->streams = NULL;
    ebpf->datagrams = NULL;
}

static void drain(struct ebpf_source *ebpf)
{
    while (!read_rings(ebpf))
        ;
    take_overflow(ebpf);
}

static bool finish_source(struct source *source, struct error *error)
{
    struct ebpf_source *ebpf = CONTAINER_OF(source, struct ebpf_source, source);

    __atomic_store_n(&ebpf->context.shared->watching, 0, __ATOMIC_SEQ_CST);
    ebpf->stop_ns = clock_read_ns(CLOCK_MONOTONIC);
    drain(ebpf);
    source_reach(source, ebpf->stop_ns + ebpf->context.boot_ns);
    take_counters(ebpf);
    end_sweep(ebpf, source->now_ns);
    bool swept = begin_sweep(ebpf, error);
    drain(ebpf);
    end_sweep(ebpf, source->now_ns);
    close_conversations(ebpf);
    return swept;
}

static void destroy_source(struct source *source)
{
    struct ebpf_source *ebpf = CONTAINER_OF(source, struct ebpf_source, source);

    close_conversations(ebpf);
    if (ebpf->context.flow)
        flow_explain_tls(ebpf->context.flow, NULL, NULL);
    ebpf_owners_destroy(ebpf->context.owners);
    rings_destroy(ebpf->rings);
    probes_destroy(ebpf->probes);
    free(ebpf);
}

static bool open_rings(struct ebpf_source *ebpf, struct error *error)
{
    struct probe_maps maps = probes_maps(ebpf->probes);

    ebpf->rings = rings_open(&maps.ring_plan, &maps.rings, take_from_ring, ebpf, error);
    if (ebpf->rings)
        ebpf->source.descriptor = rings_descriptor(ebpf->rings);
    return ebpf->rings;
}

static bool start_watching(struct ebpf_source *ebpf, const struct scope *scope, struct error *error)
{
    struct source *source = &ebpf->source;

    tell_needs(ebpf);
    flow_expect_activity(ebpf->context.flow);
    source->start_ns = source->now_ns = read_clock(ebpf);
    ebpf->swept_ns = source->start_ns;
    ebpf->context.shared->scan_inet = 1;
    __atomic_store_n(&ebpf->context.shared->watching, 1, __ATOMIC_SEQ_CST);
    /* A socket that is of interest only for its peer's sake may be listed before that peer, so it scans twice. */
    for (int passes = scope->pid_count || scope->port_count ? 2 : 1; passes > 0; passes--) {
        if (!probes_scan(ebpf->probes, take_record, ebpf, error))
            return false;
    }
    ebpf->context.shared->scanned = 1;
    return true;
}

struct source *ebpf_source_open(const struct source_options *options, struct error *error)
{
    struct ebpf_source *ebpf = calloc(1, sizeof *ebpf);

    if (!ebpf)
        return error_null(error, "out of memory");
    ebpf->source = (struct source){
        .backend = "ebpf",
        .descriptor = -1,
        .interval_ms = INTERVAL_MS,
        .progress = -1,
        .read = read_source,
        .finish = finish_source,
        .destroy = destroy_source,
    };
    ebpf->probes = probes_load(options, error);
    if (!ebpf->probes)
        goto failed;
    ebpf->context = (struct ebpf_context){
        .flow = options->flow,
        .counters = options->counters,
        .owners = ebpf_owners_create(options->counters),
        .shared = probes_maps(ebpf->probes).rings.shared,
        .tls_streams = probes_maps(ebpf->probes).tls_streams,
        .boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_MONOTONIC),
    };
    ebpf->streams = streams_create(&ebpf->context);
    ebpf->datagrams = datagrams_create(&ebpf->context);
    if (!ebpf->context.owners || !ebpf->streams || !ebpf->datagrams) {
        error_set(error, "out of memory");
        goto failed;
    }
    if (open_rings(ebpf, error) && probes_attach(ebpf->probes, options, error) &&
        start_watching(ebpf, &options->scope, error))
        return &ebpf->source;

failed:
    destroy_source(&ebpf->source);
    return NULL;
}

bool ebpf_source_check(const struct source_options *options, struct error *error)
{
    struct probes *probes = probes_load(options, error);
    bool loaded = probes != NULL;

    probes_destroy(probes);
    return loaded;
}
