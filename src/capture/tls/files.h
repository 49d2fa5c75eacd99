#ifndef TALKMAP_CAPTURE_TLS_FILES_H
#define TALKMAP_CAPTURE_TLS_FILES_H

#include "capture/tls/attach.h"
#include "capture/tls/process_scan.h"
#include "capture/tls/writers.h"
#include "proc/procfs/maps.h"

/* The files that have probes, and a cache of those that need none. */
struct tls_files;

/* A file's number combined with a generation count, so that it never stands for a later file. 0 is no file. */
typedef uint32_t tls_file_handle;

enum tls_shortage {
    TLS_SHORT_OF_NOTHING,
    TLS_SHORT_OF_FILES,
    TLS_SHORT_OF_PROBES,
};

/* A file with no TLS code has all of it zero. */
struct tls_verdict {
    tls_file_handle file;
    const char *obstacle; /* from reasons.h */
    enum tls_shortage shortage;
};

/* Whether the same file may fare better later. */
bool tls_verdict_may_change(const struct tls_verdict *verdict);

/* Copies `options`, and borrows `scan`. NULL if memory ran out. */
struct tls_files *tls_files_create(const struct tls_attach_options *options, struct process_scan *scan);
/* Detaches. Accepts NULL. */
void tls_files_destroy(struct tls_files *files);
/* For another thread, while the one that uses `files` is stuck: the programs and the owner are not touched again. */
void tls_files_abandon(struct tls_files *files);

/* Probes the mapped file if it has TLS code and no probes yet. */
struct tls_verdict tls_files_probe(struct tls_files *files, uint32_t pid, const struct code_mapping *mapping);

/* Notes that a process maps the file. False if it has lost its probes. */
bool tls_files_keep(struct tls_files *files, tls_file_handle handle);
/* Lets go of files that have not been kept since the last call: at once if they are deleted, and otherwise after some
 * minutes, so that the next run of a short-lived program is read. */
void tls_files_release_unused(struct tls_files *files);
/* Whether a file that met a limit might fit now. */
bool tls_files_have_room(const struct tls_files *files);

const struct writers *tls_files_writers(const struct tls_files *files);
/* Lets go of files that have been written to, or are about to be. Returns whether there were any. */
bool tls_files_release_changed(struct tls_files *files);
/* For any thread: counts the files that have lost their probes while in use, since the last call. */
void tls_files_count(struct tls_files *files, struct counters *counters);

#endif
