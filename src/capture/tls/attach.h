#ifndef TALKMAP_CAPTURE_TLS_ATTACH_H
#define TALKMAP_CAPTURE_TLS_ATTACH_H

#include "base/error.h"
#include "talkmap/counters.h"
#include "talkmap/scope.h"

struct bpf_program;

/* Keeps uprobes on the TLS code of the files that processes in scope map. A probe fires for every user of its file,
 * so the programs must check the scope themselves. A thread of its own finds, attaches and detaches. */
struct tls_attach;

/* Where a program runs. */
enum tls_role {
    TLS_SSL_READ,
    TLS_SSL_WRITE,
    TLS_SSL_READ_EX,
    TLS_SSL_WRITE_EX,
    TLS_SSL_WRITE_EX2,
    TLS_SSL_RETURN, /* of those five; the only return probe */
    TLS_SSL_FREE,
    /* These two run once for a call: behind the stack check and before the frame is made, so that the stack pointer
     * and the registers of the arguments are as the caller left them. */
    TLS_GO_WRITE,
    TLS_GO_READ,
    TLS_GO_READ_END, /* at each RET of Read */
    TLS_ROLE_COUNT,
};

#define TLS_MAX_FILES 256
#define TLS_MAX_PROBES 2048

/* A probe's BPF cookie is the number of its file, which is below TLS_MAX_FILES. */
struct tls_attach_options {
    const struct scope *scope; /* not used after `tls_attach_open` returns */
    struct counters *counters;
    /* Loaded, from SEC("uprobe"), and outliving the attachment. A NULL role is left out. */
    const struct bpf_program *programs[TLS_ROLE_COUNT];
    /* Called from the attachment's thread, or from `tls_attach_destroy`: with true once all of a file's probes are in
     * place, and with false before any is removed. The number may then go to another file. */
    void (*on_ready)(void *owner, uint32_t file, bool ready);
    void *owner;
};

/* Call it on each program between opening and loading. Where the kernel can, it lets one link hold all of a
 * program's probes in a file, which detaches much sooner. */
void tls_attach_prepare(struct bpf_program *program);

/* What is mapped now is probed before it returns. It fails if no uprobe can be made here at all. */
struct tls_attach *tls_attach_open(const struct tls_attach_options *options, struct error *error);
/* Detaches. Accepts NULL. */
void tls_attach_destroy(struct tls_attach *attach);

/* The rest are for the thread that owns the counters. None waits for a scan or an attachment. */

/* Adds the limits that were reached since the last call to the counters. Cheap: call it on each tick and at the end. */
void tls_attach_count(struct tls_attach *attach);

/* Why the TLS of a process can't be read, as a static string; NULL if it maps TLS code and all of that is probed.
 * It takes a lock, so ask once for a connection and not for each call. A process that has ended is remembered for a
 * while. Asking about a process that is not known has it looked at soon. */
const char *tls_attach_reason(struct tls_attach *attach, uint32_t pid);

#endif
