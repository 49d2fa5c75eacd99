#include "capture/tls/attach.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/thread.h"
#include "capture/tls/links.h"
#include "capture/tls/mmap_events.h"
#include "capture/tls/processes.h"
#include "capture/tls/reasons.h"
#include "proc/procfs/descriptors.h"

/* With mmap events, a periodic scan is needed only for processes that moved into the scope or ended. */
#define ROUND_NS (2 * SECOND_NS)
#define ROUND_WITHOUT_MMAP_EVENTS_NS (250 * MILLISECOND_NS)
#define EARLY_ROUND_NS (100 * MILLISECOND_NS)
/* A compiler at run time maps code thousands of times a second. Past so many wake-ups in a round they are batched. */
#define PROMPT_WAKES 2000
#define BATCH_PAUSE_US 10000
/* A file on a hung network or FUSE mount holds the thread, and must not hold the start or the end too. */
#define START_TIMEOUT_SECONDS 60
#define END_TIMEOUT_SECONDS 10

struct tls_attach {
    struct counters *counters;
    struct process_scan *scan;
    struct mmap_events *mmap_events; /* NULL where the kernel refuses them */
    struct tls_files *files;
    struct tls_processes *processes;
    struct scanned_process asked; /* of the last mmap event in this batch */
    int wake;
    atomic_bool stopping;
    atomic_bool round_wanted;
    sem_t first_round;
    bool has_thread;
    pthread_t thread;
};

static void take_process(void *taker, const struct scanned_process *entry)
{
    struct tls_attach *attach = taker;

    if (!attach->stopping)
        tls_processes_examine(attach->processes, entry);
}

static void take_mapping(void *taker, uint32_t pid, const struct code_mapping *mapping)
{
    struct tls_attach *attach = taker;

    if (attach->stopping)
        return;
    if (attach->asked.pid != pid && !process_scan_one(attach->scan, pid, &attach->asked))
        attach->asked = (struct scanned_process){.pid = pid};
    if (attach->asked.in_scope)
        tls_processes_add_mapping(attach->processes, &attach->asked, mapping);
}

static void run_round(struct tls_attach *attach)
{
    attach->round_wanted = false;
    tls_files_release_changed(attach->files);
    if (!process_scan_all(attach->scan) || attach->stopping)
        return;
    tls_processes_end_round(attach->processes);
    tls_files_release_unused(attach->files);
}

static void wait_and_take_events(struct tls_attach *attach, uint64_t wait_ns)
{
    struct pollfd waits[] = {
        {.fd = attach->wake, .events = POLLIN},
        {.fd = tls_files_writers(attach->files)->signals, .events = POLLIN},
        {.fd = tls_files_writers(attach->files)->inotify, .events = POLLIN},
        {.fd = process_scan_descriptor(attach->scan), .events = POLLIN},
        {.fd = attach->mmap_events ? mmap_events_descriptor(attach->mmap_events) : -1, .events = POLLIN},
    };
    eventfd_t ignored;

    poll(waits, ARRAY_LENGTH(waits), (int)(wait_ns / MILLISECOND_NS) + 1);
    if (waits[0].revents)
        eventfd_read(attach->wake, &ignored);
    if ((waits[1].revents || waits[2].revents) && tls_files_release_changed(attach->files))
        attach->round_wanted = true;
    if (waits[3].revents)
        process_scan_take_port_users(attach->scan);
    attach->asked.pid = 0;
    if (attach->mmap_events && !mmap_events_read(attach->mmap_events, take_mapping, attach))
        attach->round_wanted = true;
}

static void *run(void *argument)
{
    struct tls_attach *attach = argument;
    uint64_t interval_ns = attach->mmap_events ? ROUND_NS : ROUND_WITHOUT_MMAP_EVENTS_NS;

    run_round(attach);
    /* Symbol tables leave megabytes freed in the heap. */
    malloc_trim(0);
    sem_post(&attach->first_round);
    while (!attach->stopping) {
        uint64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
        for (unsigned wakes = 0; !attach->stopping; wakes++) {
            uint64_t due_ns = start_ns + (attach->round_wanted ? EARLY_ROUND_NS : interval_ns);
            uint64_t wait_ns = time_between(clock_read_ns(CLOCK_MONOTONIC), due_ns);
            if (!wait_ns)
                break;
            if (wakes > PROMPT_WAKES)
                usleep(BATCH_PAUSE_US);
            wait_and_take_events(attach, wait_ns);
        }
        if (!attach->stopping)
            run_round(attach);
    }
    return NULL;
}

static struct timespec seconds_from_now(int seconds)
{
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += seconds;
    return time;
}

static bool start_thread(struct tls_attach *attach, struct error *error)
{
    struct timespec deadline = seconds_from_now(START_TIMEOUT_SECONDS);

    attach->has_thread = thread_start(&attach->thread, "TLS library search", run, attach, error);
    if (attach->has_thread && TEMP_FAILURE_RETRY(sem_timedwait(&attach->first_round, &deadline)))
        log_line("still looking for TLS libraries; some are not probed yet");
    return attach->has_thread;
}

static bool open_kernel_side(struct tls_attach *attach, const struct scope *scope, struct error *error)
{
    struct settings settings = {0};
    struct attach_points points = {0};
    struct counters already_noted = {0};

    if (kernel_scope_resolve(scope, &settings, &points, &already_noted, error))
        attach->scan = process_scan_open(&settings, take_process, attach, error);
    if (attach->scan)
        attach->mmap_events = mmap_events_open(settings.cgroup_count ? &points : NULL);
    attach_points_close(&points);
    return attach->scan;
}

struct tls_attach *tls_attach_open(const struct tls_attach_options *options, struct error *error)
{
    struct tls_attach *attach = calloc(1, sizeof *attach);

    if (!attach)
        return error_null(error, "out of memory");
    /* Each link is a descriptor, and the usual soft limit is 1,024. */
    descriptors_raise_limit((size_t)4 * TLS_MAX_PROBES);
    attach->counters = options->counters;
    attach->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sem_init(&attach->first_round, 0, 0);
    if (!tls_links_check(options->programs, error) || !open_kernel_side(attach, options->scope, error))
        goto failed;
    attach->files = tls_files_create(options, attach->scan);
    attach->processes = tls_processes_create(attach->files);
    if (attach->wake < 0 || !attach->files || !attach->processes) {
        error_set(error, "out of memory or descriptors");
        goto failed;
    }
    if (start_thread(attach, error))
        return attach;

failed:
    tls_attach_destroy(attach);
    return NULL;
}

void tls_attach_destroy(struct tls_attach *attach)
{
    struct timespec deadline = seconds_from_now(END_TIMEOUT_SECONDS);

    if (!attach)
        return;
    attach->stopping = true;
    if (attach->has_thread) {
        eventfd_write(attach->wake, 1);
        if (pthread_timedjoin_np(attach->thread, NULL, &deadline)) {
            /* The thread keeps its memory. The probes go when the process does. */
            tls_files_abandon(attach->files);
            pthread_detach(attach->thread);
            return;
        }
    }
    tls_processes_destroy(attach->processes);
    tls_files_destroy(attach->files);
    mmap_events_close(attach->mmap_events);
    process_scan_close(attach->scan);
    if (attach->wake >= 0)
        close(attach->wake);
    sem_destroy(&attach->first_round);
    free(attach);
}

void tls_attach_count(struct tls_attach *attach)
{
    tls_processes_count(attach->processes, attach->counters);
    tls_files_count(attach->files, attach->counters);
}

const char *tls_attach_reason(struct tls_attach *attach, uint32_t pid)
{
    const char *reason = TLS_REASON_UNSEEN;

    if (pid && !tls_processes_reason(attach->processes, pid, &reason) && !atomic_exchange(&attach->round_wanted, true))
        eventfd_write(attach->wake, 1);
    return reason;
}
