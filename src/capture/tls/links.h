#ifndef TALKMAP_CAPTURE_TLS_LINKS_H
#define TALKMAP_CAPTURE_TLS_LINKS_H

#include "capture/tls/sites.h"

/* The uprobes in one file. The kernel removes them when the process ends, however it ends. */
struct tls_links {
    size_t count;
    struct tls_link {
        struct bpf_link *single; /* a probe through a perf event, or NULL */
        int multiple;            /* else a link that holds all of a role's */
    } links[TLS_MAX_SITES];
};

/* Whether these programs can be attached here. */
bool tls_links_check(const struct bpf_program *const programs[TLS_ROLE_COUNT], struct error *error);
/* False on the few kernels where a return probe crashes a program that has a seccomp filter. */
bool tls_links_returns_are_safe(void);

/* All or none; a failure leaves errno. */
bool tls_links_attach(struct tls_links *links, int descriptor, const struct tls_sites *sites, uint64_t cookie,
                      const struct bpf_program *const programs[TLS_ROLE_COUNT]);
/* Empties several at once, since the kernel waits tens of milliseconds for each link and the waits can overlap. */
void tls_links_detach(struct tls_links *const *sets, size_t count);

#endif
