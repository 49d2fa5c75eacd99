#ifndef TALKMAP_CAPTURE_TLS_REASONS_H
#define TALKMAP_CAPTURE_TLS_REASONS_H

/* Why a process's TLS can't be read. Users see these, and docs/tls.md explains each. */
#define TLS_REASON_NO_LIBRARY "no known TLS library"
#define TLS_REASON_GNUTLS "GnuTLS is not read"
#define TLS_REASON_NSS "NSS is not read"
#define TLS_REASON_JAVA "Java's TLS is not read"
#ifdef __aarch64__
#define TLS_REASON_OLD_GO "built with a Go older than 1.18"
#else
#define TLS_REASON_OLD_GO "built with a Go older than 1.17"
#endif
#define TLS_REASON_UNKNOWN_GO "built with an unknown Go, or obfuscated"
#define TLS_REASON_ARCHITECTURE "only 64-bit programs for this machine are read"
#define TLS_REASON_NOT_YET "its TLS library was not probed yet"
#define TLS_REASON_UNSEEN "the process is out of scope, or was not seen in time"
#define TLS_REASON_DENIED "no permission to read the process's files"
#define TLS_REASON_REFUSED "the kernel refused a probe on its TLS library"
#define TLS_REASON_UNSAFE_KERNEL "this kernel's return probes crash programs under seccomp"
#define TLS_REASON_FILE_LIMIT "the limit on probed files was reached"
#define TLS_REASON_PROBE_LIMIT "the limit on probes was reached"

#endif
