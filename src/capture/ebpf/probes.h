#ifndef TALKMAP_CAPTURE_EBPF_PROBES_H
#define TALKMAP_CAPTURE_EBPF_PROBES_H

#include "capture/ebpf/rings.h"
#include "capture/source.h"

/* The socket probes in the kernel. They are held by links, so they vanish with the process however it ends. */
struct probes;

/* Loads the programs and attaches nothing. What they won't see is noted in the counters. */
struct probes *probes_load(const struct source_options *options, struct error *error);
/* They do nothing until `watching` is set. */
bool probes_attach(struct probes *probes, const struct source_options *options, struct error *error);
/* Accepts NULL. */
void probes_destroy(struct probes *probes);

struct probe_maps {
    struct ring_plan ring_plan;
    struct ring_maps rings;
    int overflow;
    int tls_streams; /* negative without --tls */
};
struct probe_maps probes_maps(const struct probes *probes);

/* Takes the hooks in every send and read off, or puts them back, as the probes' counts and wishes advise. */
void probes_review_lengths(struct probes *probes, bool needed);

/* How many changes of a TCP socket's state the kernel has not shown to the probes, because they were interrupted. */
__u64 probes_missed_changes(const struct probes *probes);
/* Adds the limits that the search for TLS libraries has reached to the counters. */
void probes_count_limits(struct probes *probes);

/* Gives `take` a record for each socket that a process in talkmap's pid namespace holds, once for each holder. */
bool probes_scan(struct probes *probes, void (*take)(void *taker, const void *record), void *taker,
                 struct error *error);

#endif
