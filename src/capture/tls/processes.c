#include "capture/tls/processes.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/table.h"
#include "capture/tls/reasons.h"

#define REMEMBER_ENDED_NS (120 * SECOND_NS)

/* What the mappings of one process add up to. */
struct findings {
    size_t file_count;
    tls_file_handle files[TLS_MAX_FILES_IN_PROCESS];
    const char *obstacle;
    const char *other_library;
    bool short_of_room;
    bool unsettled;
};

struct tls_process {
    struct table_link link;
    struct list ended; /* in no list while it is in scope */
    uint64_t ended_ns;
    struct scanned_process entry;
    bool examined; /* at `entry.code_pages` */
    bool seen;     /* in this round */
    struct findings findings;
    const char *_Atomic reason;
};

struct tls_processes {
    struct tls_files *files;
    pthread_mutex_t lock; /* held to change `table`, and by other threads to read it */
    struct table table;
    struct list ended; /* the earliest first */
    atomic_uint_fast64_t refused_files;
    atomic_uint_fast64_t refused_probes;
    atomic_uint_fast64_t refused_processes;
};

struct examination {
    struct tls_processes *processes;
    struct findings *findings;
    uint32_t pid;
    size_t mappings;
};

static const struct {
    const char *name;
    const char *reason;
} other_libraries[] = {
    {"/libjvm.so", TLS_REASON_JAVA},
    {"/libgnutls.so", TLS_REASON_GNUTLS},
    {"/libssl3.so", TLS_REASON_NSS},
};

struct tls_processes *tls_processes_create(struct tls_files *files)
{
    struct tls_processes *processes = calloc(1, sizeof *processes);

    if (!processes || !table_init(&processes->table)) {
        free(processes);
        return NULL;
    }
    processes->files = files;
    pthread_mutex_init(&processes->lock, NULL);
    list_init(&processes->ended);
    return processes;
}

static struct tls_process *next_process(const struct tls_processes *processes, const struct tls_process *process)
{
    return table_item(table_next(&processes->table, process ? &process->link : NULL),
                      offsetof(struct tls_process, link));
}

static void forget(struct tls_processes *processes, struct tls_process *process)
{
    pthread_mutex_lock(&processes->lock);
    table_remove(&processes->table, &process->link);
    pthread_mutex_unlock(&processes->lock);
    list_remove(&process->ended);
    free(process);
}

void tls_processes_destroy(struct tls_processes *processes)
{
    if (!processes)
        return;
    for (struct tls_process *process = next_process(processes, NULL), *next; process; process = next) {
        next = next_process(processes, process);
        forget(processes, process);
    }
    table_destroy(&processes->table);
    pthread_mutex_destroy(&processes->lock);
    free(processes);
}

static struct tls_process *find(const struct tls_processes *processes, uint32_t pid)
{
    table_for_each_match (struct tls_process, process, link, &processes->table, hash_word(processes->table.seed, pid)) {
        if (process->entry.pid == pid)
            return process;
    }
    return NULL;
}

static struct tls_process *add(struct tls_processes *processes, uint32_t pid)
{
    if (processes->table.count == TLS_MAX_PROCESSES && !list_is_empty(&processes->ended))
        forget(processes, CONTAINER_OF(processes->ended.next, struct tls_process, ended));
    struct tls_process *process = processes->table.count < TLS_MAX_PROCESSES ? calloc(1, sizeof *process) : NULL;
    if (!process) {
        processes->refused_processes++;
        return NULL;
    }
    list_init(&process->ended);
    process->entry.pid = pid;
    process->reason = TLS_REASON_NOT_YET;
    pthread_mutex_lock(&processes->lock);
    table_insert(&processes->table, &process->link, hash_word(processes->table.seed, pid));
    pthread_mutex_unlock(&processes->lock);
    return process;
}

/* The record of this program in this process, or NULL at the cap. */
static struct tls_process *find_or_add(struct tls_processes *processes, const struct scanned_process *entry)
{
    struct tls_process *process = find(processes, entry->pid);

    if (!process && !(process = add(processes, entry->pid)))
        return NULL;
    if (process->entry.start_time != entry->start_time || process->entry.exec_count != entry->exec_count) {
        process->entry.start_time = entry->start_time;
        process->entry.exec_count = entry->exec_count;
        process->examined = false;
        process->findings = (struct findings){0};
        process->reason = TLS_REASON_NOT_YET;
    }
    process->seen = true;
    list_remove(&process->ended);
    return process;
}

static void add_file(struct tls_processes *processes, struct findings *findings, tls_file_handle file)
{
    for (size_t index = 0; index < findings->file_count; index++) {
        if (findings->files[index] == file)
            return;
    }
    if (findings->file_count < TLS_MAX_FILES_IN_PROCESS)
        findings->files[findings->file_count++] = file;
    else
        processes->refused_files++;
}

static void take_mapping(void *taker, const struct code_mapping *mapping)
{
    struct examination *examination = taker;
    struct tls_processes *processes = examination->processes;
    struct findings *findings = examination->findings;

    if (!mapping->inode)
        return;
    struct tls_verdict verdict = tls_files_probe(processes->files, examination->pid, mapping);
    examination->mappings++;
    if (verdict.file)
        add_file(processes, findings, verdict.file);
    processes->refused_files += verdict.shortage == TLS_SHORT_OF_FILES;
    processes->refused_probes += verdict.shortage == TLS_SHORT_OF_PROBES;
    findings->short_of_room |= verdict.shortage != TLS_SHORT_OF_NOTHING;
    if (!verdict.shortage && tls_verdict_may_change(&verdict))
        findings->unsettled = true;
    else if (!findings->obstacle)
        findings->obstacle = verdict.obstacle;
    for (size_t index = 0; index < ARRAY_LENGTH(other_libraries) && !findings->other_library; index++) {
        if (strstr(mapping->path, other_libraries[index].name))
            findings->other_library = other_libraries[index].reason;
    }
}

/* Many programs that use OpenSSL also map another library, for LDAP or the like, so that alone is no reason. */
static const char *reason_from(const struct findings *findings)
{
    if (findings->obstacle || findings->file_count)
        return findings->obstacle;
    if (findings->unsettled)
        return TLS_REASON_NOT_YET;
    return findings->other_library ? findings->other_library : TLS_REASON_NO_LIBRARY;
}

/* It also marks the process's files as still in use. */
static bool is_up_to_date(struct tls_processes *processes, const struct tls_process *process,
                          const struct scanned_process *entry)
{
    const struct findings *findings = &process->findings;
    bool current = process->examined && process->entry.code_pages == entry->code_pages && !findings->unsettled &&
                   !(findings->short_of_room && tls_files_have_room(processes->files));

    for (size_t index = 0; current && index < findings->file_count; index++)
        current = tls_files_keep(processes->files, findings->files[index]);
    return current;
}

void tls_processes_examine(struct tls_processes *processes, const struct scanned_process *entry)
{
    struct tls_process *process = find_or_add(processes, entry);
    struct findings findings = {0};
    struct examination examination = {.processes = processes, .findings = &findings, .pid = entry->pid};

    if (!process || is_up_to_date(processes, process, entry))
        return;
    if (!maps_read(entry->pid, take_mapping, &examination) && (errno == EACCES || errno == EPERM))
        findings.obstacle = TLS_REASON_DENIED;
    /* An exiting process shows few mappings or none, so the earlier findings are kept. */
    else if (!examination.mappings || (findings.unsettled && findings.file_count < process->findings.file_count))
        return;
    process->findings = findings;
    process->entry.code_pages = entry->code_pages;
    process->examined = true;
    process->reason = reason_from(&findings);
}

void tls_processes_add_mapping(struct tls_processes *processes, const struct scanned_process *entry,
                               const struct code_mapping *mapping)
{
    struct tls_process *process = find_or_add(processes, entry);

    if (!process)
        return;
    take_mapping(&(struct examination){.processes = processes, .findings = &process->findings, .pid = entry->pid},
                 mapping);
    process->reason = reason_from(&process->findings);
}

void tls_processes_end_round(struct tls_processes *processes)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);

    for (struct tls_process *process = NULL; (process = next_process(processes, process));) {
        if (!process->seen && list_is_empty(&process->ended)) {
            process->ended_ns = now_ns;
            list_move_to_end(&processes->ended, &process->ended);
        }
        process->seen = false;
    }
    list_for_each (link, &processes->ended) {
        struct tls_process *process = CONTAINER_OF(link, struct tls_process, ended);
        if (now_ns - process->ended_ns < REMEMBER_ENDED_NS)
            break;
        forget(processes, process);
    }
}

bool tls_processes_reason(struct tls_processes *processes, uint32_t pid, const char **reason)
{
    pthread_mutex_lock(&processes->lock);
    const struct tls_process *process = find(processes, pid);
    if (process)
        *reason = process->reason;
    pthread_mutex_unlock(&processes->lock);
    return process;
}

void tls_processes_count(struct tls_processes *processes, struct counters *counters)
{
    counters_hit_limit(counters, LIMIT_TLS_FILES, atomic_exchange(&processes->refused_files, 0));
    counters_hit_limit(counters, LIMIT_TLS_PROBES, atomic_exchange(&processes->refused_probes, 0));
    counters_hit_limit(counters, LIMIT_TLS_PROCESSES, atomic_exchange(&processes->refused_processes, 0));
}
