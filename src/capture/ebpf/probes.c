#include "capture/ebpf/probes.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "capture/ebpf/lengths.h"
#include "capture/ebpf/uprobes.h"
#include "capture/kernel_scope.h"
#include "capture/tls/attach.h"
#include "ebpf/loader.h"
#include "flow/flow.h"
#include "privilege/capabilities.h"
#include "sockets.skel.h"

#define OLD_UDP_SOCKETS 16384 /* with --pid, old TCP sockets need room too */
#define CGROUP_PROGRAMS 3
#define TRACING_PROGRAMS 12
#define LENGTH_PROGRAMS 3

struct probes {
    struct sockets_bpf *skeleton;
    struct attach_points points;
    struct bpf_link *links[SCOPE_MAX_VALUES * CGROUP_PROGRAMS + TRACING_PROGRAMS];
    size_t link_count;
    struct bpf_link *length_links[LENGTH_PROGRAMS];
    struct lengths lengths;
    bool lengths_have_failed;
    struct bpf_link *scan;
    struct ring_plan ring_plan;
    bool drops_failed_connects; /* the kernel does, for Unix sockets */
    bool reads_tls;
    struct tls_attach *tls;
};

static bool check_privileges(struct error *error)
{
    const char *bpf = capability_held(CAP_BPF) ? "" : " CAP_BPF";
    const char *perfmon = capability_held(CAP_PERFMON) ? "" : " CAP_PERFMON";
    /* To load a program, though for nothing else, the kernel takes CAP_SYS_ADMIN in its place. */
    const char *net_admin = capability_held(CAP_NET_ADMIN) || capability_held(CAP_SYS_ADMIN) ? "" : " CAP_NET_ADMIN";

    if (!*bpf && !*perfmon && !*net_admin)
        return true;
    return error_set(error, "eBPF needs root, or CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN (missing:%s%s%s)", bpf, perfmon,
                     net_admin);
}

static bool has_drop_reason(const struct btf *types, const char *name)
{
    int id = btf__find_by_name_kind(types, "skb_drop_reason", BTF_KIND_ENUM);
    const struct btf_type *reasons = id > 0 ? btf__type_by_id(types, (__u32)id) : NULL;

    for (size_t index = 0; reasons && index < btf_vlen(reasons); index++) {
        if (!strcmp(btf__name_by_offset(types, btf_enum(reasons)[index].name_off), name))
            return true;
    }
    return false;
}

static bool find_hooks(struct probes *probes, struct settings *settings, struct error *error)
{
    struct btf *types = btf__load_vmlinux_btf();

    if (!types)
        return error_set(error, "the kernel has no BTF at /sys/kernel/btf/vmlinux (CONFIG_DEBUG_INFO_BTF)");
    settings->unix_by_reader = btf__find_by_name_kind(types, "btf_trace_sock_send_length", BTF_KIND_TYPEDEF) <= 0;
    /* Linux 6.14 gave the drops on Unix sockets their reasons, and ceased to count a failed connect among them. */
    probes->drops_failed_connects = !has_drop_reason(types, "SKB_DROP_REASON_UNIX_DISCONNECT");
    btf__free(types);
    return true;
}

DEFINE_OPEN_SKELETON(sockets_bpf);

static void shrink_unused_maps(struct sockets_bpf *skeleton, const struct settings *settings)
{
    if (!settings->pid_count) {
        bpf_map__set_max_entries(skeleton->maps.descendants, 1);
        bpf_map__set_max_entries(skeleton->maps.chosen_listeners, 1);
        bpf_map__set_max_entries(skeleton->maps.old_owners, OLD_UDP_SOCKETS);
    }
    if (!settings->pid_count && !settings->port_count)
        bpf_map__set_max_entries(skeleton->maps.in_flight, 1);
    if (!settings->unix_payload || settings->unix_by_reader)
        bpf_map__set_max_entries(skeleton->maps.unix_readers, 1);
    if (!settings->unix_payload || !settings->unix_by_reader)
        bpf_map__set_max_entries(skeleton->maps.pending_reads, 1);
}

/* Returns 0 or an errno value. */
static int load(struct probes *probes, const struct settings *settings)
{
    struct sockets_bpf *skeleton = open_skeleton();

    sockets_bpf__destroy(probes->skeleton);
    probes->skeleton = skeleton;
    if (!skeleton)
        return errno;
    bool by_reader = settings->unix_by_reader;
    skeleton->rodata->settings = *settings;
    bpf_map__set_max_entries(skeleton->maps.first_ring, probes->ring_plan.first_bytes);
    shrink_unused_maps(skeleton, settings);
    bpf_program__set_autoload(skeleton->progs.on_fork, settings->pid_count);
    bpf_program__set_autoload(skeleton->progs.on_receive, !by_reader);
    bpf_program__set_autoload(skeleton->progs.on_send, !by_reader && settings->unix_sockets);
    bpf_program__set_autoload(skeleton->progs.on_tcp_read, by_reader);
    bpf_program__set_autoload(skeleton->progs.on_buffer_consumed,
                              settings->unix_sockets && (by_reader || !settings->unix_payload));
    bpf_program__set_autoload(skeleton->progs.on_buffer_copy, by_reader && settings->unix_payload);
    bpf_program__set_autoload(skeleton->progs.on_call_return, by_reader && settings->unix_payload);
    bpf_program__set_autoload(skeleton->progs.on_buffer_read, !by_reader && settings->unix_payload);
    bpf_program__set_autoload(skeleton->progs.on_buffer_dropped,
                              probes->drops_failed_connects && settings->unix_sockets);
    uprobes_prepare(skeleton, probes->reads_tls, !by_reader);
    loader_fit_maps(skeleton->obj);
    return -sockets_bpf__load(skeleton);
}

/* A kernel that refuses the TLS or the Unix socket programs costs only those. */
static bool load_what_fits(struct probes *probes, struct settings *settings, const struct source_options *options,
                           struct error *error)
{
    /* A Unix socket has no port. */
    bool wants_unix = !settings->port_count;

    probes->ring_plan = rings_plan(options->buffer_bytes, options->tls || options->unix_payload,
                                   (unsigned)sysconf(_SC_NPROCESSORS_ONLN));
    settings->unix_sockets = wants_unix;
    settings->unix_payload = settings->unix_sockets && options->unix_payload;
    settings->traces = options->traces;
    /* With --pid, a read can bring a socket into scope. */
    settings->lengths_may_rest = !settings->unix_payload && !settings->pid_count;
    probes->reads_tls = options->tls;
    int failure = load(probes, settings);
    if (failure && probes->reads_tls) {
        probes->reads_tls = false;
        failure = load(probes, settings);
    }
    while (failure && failure != EPERM && settings->unix_sockets) {
        settings->unix_sockets = settings->unix_payload;
        settings->unix_payload = false;
        failure = load(probes, settings);
    }
    if (failure && loader_kernel_is_before(5, 15))
        return error_set(error, "this kernel is too old: the eBPF programs need Linux 5.15");
    if (failure == EPERM || failure == ENOSYS)
        return error_set(error,
                         "the kernel refuses eBPF here (a user namespace, a seccomp filter or a security module)");
    if (failure)
        return error_set(error, "the kernel refused the eBPF programs: %s (TALKMAP_DEBUG=1 shows its reasons)",
                         strerror(failure));
    if (options->tls && !probes->reads_tls)
        counters_note_unseen(options->counters, "tls");
    if (wants_unix && !settings->unix_sockets)
        counters_note_unseen(options->counters, "unix");
    else if (wants_unix && options->unix_payload && !settings->unix_payload)
        counters_note_unseen(options->counters, "unix_payload");
    return true;
}

struct probes *probes_load(const struct source_options *options, struct error *error)
{
    struct probes *probes = calloc(1, sizeof *probes);
    struct settings settings = {0};

    if (!probes)
        return error_null(error, "out of memory");
    loader_quieten_libbpf();
    if (!check_privileges(error) || !find_hooks(probes, &settings, error) ||
        !kernel_scope_resolve(&options->scope, &settings, &probes->points, options->counters, error))
        goto failed;
    if (!load_what_fits(probes, &settings, options, error))
        goto failed;
    /* Loading leaves megabytes of the kernel's types freed in the heap. */
    malloc_trim(0);
    return probes;

failed:
    probes_destroy(probes);
    return NULL;
}

static bool keep_link(struct bpf_link **place, struct bpf_link *link, const struct bpf_program *program,
                      struct error *error)
{
    *place = link;
    return link || error_set(error, "cannot attach to %s: %m", bpf_program__section_name(program));
}

static bool attach_lengths(struct probes *probes, struct error *error)
{
    const struct sockets_bpf *skeleton = probes->skeleton;
    const struct bpf_program *const programs[LENGTH_PROGRAMS] = {skeleton->progs.on_receive, skeleton->progs.on_send,
                                                                 skeleton->progs.on_tcp_read};

    for (size_t index = 0; index < LENGTH_PROGRAMS; index++) {
        if (bpf_program__autoload(programs[index]) &&
            !keep_link(&probes->length_links[index], bpf_program__attach(programs[index]), programs[index], error))
            return false;
    }
    return true;
}

static void detach_lengths(struct probes *probes)
{
    for (size_t index = 0; index < LENGTH_PROGRAMS; index++) {
        bpf_link__destroy(probes->length_links[index]);
        probes->length_links[index] = NULL;
    }
}

void probes_review_lengths(struct probes *probes, bool needed)
{
    struct shared *shared = &probes->skeleton->bss->shared;
    bool rested = probes->lengths.resting;
    struct error error;

    if (!probes->skeleton->rodata->settings.lengths_may_rest ||
        lengths_review(&probes->lengths, shared, needed, clock_read_ns(CLOCK_MONOTONIC)) == rested)
        return;
    if (rested && attach_lengths(probes, &error)) {
        shared->lengths = LENGTHS_BACK;
        return;
    }
    /* They rest on, and the next review tries again. */
    if (rested && !probes->lengths_have_failed)
        log_line("%s; traces and Unix sockets may be incomplete until that works", error.text);
    probes->lengths_have_failed |= rested;
    probes->lengths.resting = true;
    __atomic_store_n(&shared->lengths, LENGTHS_RESTING, __ATOMIC_SEQ_CST);
    detach_lengths(probes);
}

/* A failure here costs only the plaintext. */
static void attach_to_tls(struct probes *probes, const struct source_options *options)
{
    struct error error;

    if (probes->reads_tls)
        probes->tls = uprobes_attach(probes->skeleton, options, &error);
    else
        error_set(&error, "the kernel refused its programs (TALKMAP_DEBUG=1 shows the reasons)");
    if (!probes->tls) {
        log_line("--tls has no effect: %s", error.text);
        counters_note_unseen(options->counters, "tls");
    }
    flow_explain_tls(options->flow, uprobes_explain, probes->tls);
}

bool probes_attach(struct probes *probes, const struct source_options *options, struct error *error)
{
    const struct sockets_bpf *skeleton = probes->skeleton;
    const struct bpf_program *const tracing[TRACING_PROGRAMS] = {
        skeleton->progs.on_fork,        skeleton->progs.on_tcp_state,   skeleton->progs.on_buffer_consumed,
        skeleton->progs.on_call_return, skeleton->progs.on_buffer_copy, skeleton->progs.on_buffer_read,
        skeleton->progs.on_tls_send,    skeleton->progs.on_tls_receive, skeleton->progs.on_tls_call,
        skeleton->progs.on_tls_close,   skeleton->progs.on_retransmit,  skeleton->progs.on_buffer_dropped,
    };
    const struct bpf_program *const per_cgroup[CGROUP_PROGRAMS] = {
        skeleton->progs.on_socket_create, skeleton->progs.on_packet_out, skeleton->progs.on_packet_in};

    for (size_t index = 0; index < TRACING_PROGRAMS; index++) {
        if (bpf_program__autoload(tracing[index]) &&
            !keep_link(&probes->links[probes->link_count++], bpf_program__attach(tracing[index]), tracing[index],
                       error))
            return false;
    }
    if (!attach_lengths(probes, error))
        return false;
    for (size_t index = 0; index < probes->points.count * CGROUP_PROGRAMS; index++) {
        const struct bpf_program *program = per_cgroup[index % CGROUP_PROGRAMS];
        struct bpf_link *link =
            bpf_program__attach_cgroup(program, probes->points.descriptors[index / CGROUP_PROGRAMS]);
        if (!keep_link(&probes->links[probes->link_count++], link, program, error))
            return false;
    }
    attach_points_close(&probes->points);
    if (probes->points.container_only)
        log_line("only this container's cgroup can be seen; for the whole machine, start it with --cgroupns=host");
    if (options->tls)
        attach_to_tls(probes, options);
    const struct bpf_program *scan = skeleton->progs.scan_files;
    return keep_link(&probes->scan, bpf_program__attach_iter(scan, NULL), scan, error);
}

void probes_destroy(struct probes *probes)
{
    if (!probes)
        return;
    tls_attach_destroy(probes->tls);
    while (probes->link_count)
        bpf_link__destroy(probes->links[--probes->link_count]);
    detach_lengths(probes);
    bpf_link__destroy(probes->scan);
    attach_points_close(&probes->points);
    sockets_bpf__destroy(probes->skeleton);
    free(probes);
}

struct probe_maps probes_maps(const struct probes *probes)
{
    const struct sockets_bpf *skeleton = probes->skeleton;

    return (struct probe_maps){
        .ring_plan = probes->ring_plan,
        .rings = {&skeleton->bss->shared, bpf_map__fd(skeleton->maps.first_ring), bpf_map__fd(skeleton->maps.rings)},
        .overflow = bpf_map__fd(skeleton->maps.overflow),
        .tls_streams = probes->reads_tls ? bpf_map__fd(skeleton->maps.tls_streams) : -1};
}

__u64 probes_missed_changes(const struct probes *probes)
{
    struct bpf_prog_info info = {0};
    __u32 size = sizeof info;

    bpf_obj_get_info_by_fd(bpf_program__fd(probes->skeleton->progs.on_tcp_state), &info, &size);
    return info.recursion_misses;
}

void probes_count_limits(struct probes *probes)
{
    if (probes->tls)
        tls_attach_count(probes->tls);
}

struct socket_taker {
    void (*take)(void *taker, const void *record);
    void *taker;
};

static size_t take_socket_record(void *taker, const void *record, size_t length)
{
    const struct socket_taker *caller = taker;
    size_t size =
        *(const __u8 *)record == RECORD_UNIX_SOCKET ? sizeof(struct unix_record) : sizeof(struct socket_record);

    if (length < size)
        return 0;
    caller->take(caller->taker, record);
    return size;
}

bool probes_scan(struct probes *probes, void (*take)(void *taker, const void *record), void *taker, struct error *error)
{
    return loader_iterate(bpf_link__fd(probes->scan), take_socket_record, &(struct socket_taker){take, taker}) ||
           error_set(error, "cannot list the kernel's sockets: %m");
}
