#include "capture/tls/process_scan.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "ebpf/loader.h"
#include "tls_files.skel.h"

/* After this a pid may be another process's. */
#define EXEC_MEMORY_NS (10 * SECOND_NS)
/* Walking every open file is costly, and finds only those that inherited a socket or were passed one. */
#define HOLDER_SEARCH_NS (10 * SECOND_NS)
#define INODE_TRIES 50
#define INODE_PAUSE_US 200

struct process_scan {
    struct tls_files_bpf *skeleton;
    struct ring_buffer *new_port_users;
    process_scan_taker *take;
    void *taker;
    uint32_t own_pid;
    uint64_t next_holder_search_ns;
};

DEFINE_OPEN_SKELETON(tls_files_bpf);

static bool load(struct tls_files_bpf *skeleton, const struct settings *settings, bool by_port)
{
    struct bpf_map *map;

    skeleton->rodata->settings = *settings;
    skeleton->rodata->by_port = by_port;
    /* The scope's header brings the capture's own maps along. */
    bpf_object__for_each_map(map, skeleton->obj)
    {
        bpf_map__set_autocreate(map, bpf_map__is_internal(map) || map == skeleton->maps.descendants ||
                                         map == skeleton->maps.recent_execs || map == skeleton->maps.port_holders ||
                                         (by_port && map == skeleton->maps.new_port_users));
    }
    if (!settings->pid_count)
        bpf_map__set_max_entries(skeleton->maps.descendants, 1);
    if (!by_port)
        bpf_map__set_max_entries(skeleton->maps.port_holders, 1);
    bpf_program__set_autoload(skeleton->progs.on_fork, settings->pid_count);
    bpf_program__set_autoload(skeleton->progs.on_port_use, by_port);
    bpf_program__set_autoload(skeleton->progs.find_port_holders, by_port);
    loader_fit_maps(skeleton->obj);
    return !tls_files_bpf__load(skeleton) && !tls_files_bpf__attach(skeleton);
}

static int take_port_user(void *context, void *record, size_t size)
{
    struct process_scan *scan = context;
    struct scanned_process entry;

    if (size >= sizeof(uint32_t) && process_scan_one(scan, *(const uint32_t *)record, &entry))
        scan->take(scan->taker, &entry);
    return 0;
}

struct process_scan *process_scan_open(const struct settings *settings, process_scan_taker *take, void *taker,
                                       struct error *error)
{
    struct process_scan *scan = calloc(1, sizeof *scan);
    bool by_port =
        settings->port_count && !settings->cgroup_count && !settings->namespace_count && !settings->pid_count;

    if (!scan)
        return error_null(error, "out of memory");
    *scan =
        (struct process_scan){.skeleton = open_skeleton(), .take = take, .taker = taker, .own_pid = (uint32_t)getpid()};
    bool ready = scan->skeleton && load(scan->skeleton, settings, by_port);
    if (ready && by_port) {
        scan->new_port_users =
            ring_buffer__new(bpf_map__fd(scan->skeleton->maps.new_port_users), take_port_user, scan, NULL);
        ready = scan->new_port_users;
    }
    if (ready)
        return scan;
    error_set(error, "the kernel refused the programs that find TLS libraries: %m (TALKMAP_DEBUG=1 shows its reasons)");
    process_scan_close(scan);
    return NULL;
}

void process_scan_close(struct process_scan *scan)
{
    if (!scan)
        return;
    ring_buffer__free(scan->new_port_users);
    tls_files_bpf__destroy(scan->skeleton);
    free(scan);
}

static size_t pass_if_in_scope(void *taker, const void *bytes, size_t length)
{
    const struct process_scan *scan = taker;
    const struct scanned_process *entry = bytes;

    if (length < sizeof *entry)
        return 0;
    if (entry->in_scope && entry->pid != scan->own_pid)
        scan->take(scan->taker, entry);
    return sizeof *entry;
}

bool process_scan_all(struct process_scan *scan)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);

    if (scan->new_port_users && now_ns >= scan->next_holder_search_ns) {
        loader_iterate(bpf_link__fd(scan->skeleton->links.find_port_holders), pass_if_in_scope, scan);
        scan->next_holder_search_ns = now_ns + HOLDER_SEARCH_NS;
    }
    return loader_iterate(bpf_link__fd(scan->skeleton->links.list_processes), pass_if_in_scope, scan);
}

static size_t keep_if_wanted(void *taker, const void *bytes, size_t length)
{
    struct scanned_process *wanted = taker;
    const struct scanned_process *entry = bytes;

    if (length < sizeof *entry)
        return 0;
    if (entry->pid == wanted->pid)
        *wanted = *entry;
    return sizeof *entry;
}

bool process_scan_one(struct process_scan *scan, uint32_t pid, struct scanned_process *entry)
{
    const struct tls_files_bpf *skeleton = scan->skeleton;
    struct scanned_exec exec;

    if (!pid || pid == scan->own_pid)
        return false;
    *entry = (struct scanned_process){.pid = pid};
    /* Before Linux 6.1 an iterator walks all tasks or none. */
    int link = loader_link_to_thread(skeleton->progs.list_processes, pid);
    loader_iterate(link >= 0 ? link : bpf_link__fd(skeleton->links.list_processes), keep_if_wanted, entry);
    if (link >= 0)
        close(link);
    if (!entry->start_time && !bpf_map_lookup_elem(bpf_map__fd(skeleton->maps.recent_execs), &pid, &exec) &&
        time_between(exec.time_ns, clock_read_ns(CLOCK_MONOTONIC)) < EXEC_MEMORY_NS)
        *entry = exec.entry;
    return entry->in_scope;
}

int process_scan_descriptor(const struct process_scan *scan)
{
    return scan->new_port_users ? ring_buffer__epoll_fd(scan->new_port_users) : -1;
}

void process_scan_take_port_users(struct process_scan *scan)
{
    if (scan->new_port_users)
        ring_buffer__consume(scan->new_port_users);
}

uint64_t process_scan_inode(struct process_scan *scan, int descriptor)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, descriptor, 0);
    uint64_t address = (uintptr_t)page;
    uint64_t inode = 0;

    if (page == MAP_FAILED)
        return 0;
    /* The kernel doesn't wait while another thread changes this process's mappings. */
    for (int tries = 0; !inode && tries < INODE_TRIES; tries++) {
        LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &address, .ctx_size_in = sizeof address);
        if (tries)
            usleep(INODE_PAUSE_US);
        if (bpf_prog_test_run_opts(bpf_program__fd(scan->skeleton->progs.find_inode), &options))
            break;
        inode = scan->skeleton->bss->found_inode;
    }
    munmap(page, 1);
    return inode;
}
