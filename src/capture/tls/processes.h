#ifndef TALKMAP_CAPTURE_TLS_PROCESSES_H
#define TALKMAP_CAPTURE_TLS_PROCESSES_H

#include "capture/tls/files.h"

#define TLS_MAX_PROCESSES 32768
#define TLS_MAX_FILES_IN_PROCESS 16

/* What each process in scope maps, and so why its TLS can't be read. One thread changes it. */
struct tls_processes;

/* Borrows `files`. NULL if memory ran out. */
struct tls_processes *tls_processes_create(struct tls_files *files);
/* Accepts NULL. */
void tls_processes_destroy(struct tls_processes *processes);

/* Probes all that a process in scope maps, unless nothing has changed since the last time. */
void tls_processes_examine(struct tls_processes *processes, const struct scanned_process *entry);
/* Probes one new mapping of such a process, which may have ended since. */
void tls_processes_add_mapping(struct tls_processes *processes, const struct scanned_process *entry,
                               const struct code_mapping *mapping);
/* Call after examining all that are in scope: the others have ended or left it. */
void tls_processes_end_round(struct tls_processes *processes);

/* These two are for any thread. The first is false for a process that is not known. */
bool tls_processes_reason(struct tls_processes *processes, uint32_t pid, const char **reason);
void tls_processes_count(struct tls_processes *processes, struct counters *counters);

#endif
