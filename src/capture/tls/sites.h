#ifndef TALKMAP_CAPTURE_TLS_SITES_H
#define TALKMAP_CAPTURE_TLS_SITES_H

#include <elf.h>

#include "capture/tls/attach.h"
#include "symbols/elf/elf_file.h"

#define TLS_MAX_SITES 64

/* The eBPF programs know the registers of this machine alone. */
#ifdef __aarch64__
#define TLS_MACHINE EM_AARCH64
#else
#define TLS_MACHINE EM_X86_64
#endif

struct tls_site {
    enum tls_role role;
    uint64_t offset; /* in the file */
};

/* Where a file's probes go. One with no TLS code has neither a site nor an obstacle. */
struct tls_sites {
    const char *obstacle; /* from reasons.h: it has TLS code that can't be probed */
    size_t count;
    struct tls_site sites[TLS_MAX_SITES];
};

void tls_sites_find(int descriptor, struct tls_sites *sites);

/* For openssl_sites.c and go_sites.c. False if the address is not code or there is no room. */
bool tls_sites_add(struct tls_sites *sites, const struct elf_file *file, enum tls_role role, uint64_t address);
/* False if the file has no OpenSSL. */
bool tls_sites_find_openssl(struct elf_file *file, struct tls_sites *sites);
/* Adds all the sites of Go's crypto/tls, or none. */
void tls_sites_find_go(struct elf_file *file, struct tls_sites *sites);

#endif
