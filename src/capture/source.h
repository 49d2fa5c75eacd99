#ifndef TALKMAP_CAPTURE_SOURCE_H
#define TALKMAP_CAPTURE_SOURCE_H

#include "base/error.h"
#include "talkmap/counters.h"
#include "talkmap/scope.h"

struct flow;

/* Capture files, in any order. `-` is standard input. */
struct file_list {
    const char *const *paths;
    size_t count;
};

/* The pointers outlive the source. */
struct source_options {
    struct flow *flow;
    struct counters *counters;
    struct scope scope;
    struct file_list files; /* none for a live source */
    uint64_t duration_ns;   /* for a file: it ends this long after its first packet; 0 for no such end */
    const char *interface;  /* for pcap; NULL for all */
    bool unix_payload;      /* for eBPF */
    bool tls;               /* for eBPF */
    bool traces;            /* for eBPF: the flow may link calls */
    size_t buffer_bytes;    /* of the kernel's buffer; 0 for the default */
};

enum source_state {
    SOURCE_IDLE,   /* nothing is waiting: poll `descriptor` */
    SOURCE_BUSY,   /* more is waiting: read again soon */
    SOURCE_ENDED,  /* the file is over */
    SOURCE_FAILED, /* see the error */
};

/* Where events come from. It is capturing from the moment that it is opened. */
struct source {
    const char *backend; /* `ebpf`, `pcap` or `file` */
    /* Readable when much is waiting; -1 if `read` never returns SOURCE_IDLE. A live source doesn't wake its reader
     * for each event, so `read` is also due every `interval_ms`. */
    int descriptor;
    int interval_ms;
    /* The window so far: from the opening (a file's first packet) up to where all events have been taken in. */
    uint64_t start_ns;
    uint64_t now_ns;
    uint64_t earlier_ns; /* a live source's `now_ns` before its latest move: it gave no event between the two */
    /* For a file whose size is known, the share that has been read, from 0 to 1; else negative. */
    double progress;

    /* Feeds the flow one batch, of some milliseconds' work at most, and advances it. */
    enum source_state (*read)(struct source *source, struct error *error);
    /* Stops capturing, takes in all that happened before this moment, and closes every connection.
     * After it `now_ns` is the window's end. */
    bool (*finish)(struct source *source, struct error *error);
    /* Frees the source, finished or not. */
    void (*destroy)(struct source *source);
};

/* For a live source, before each event and once it has caught up. After a stall one batch spans many seconds, so the
 * source advances the flow as soon as this time reaches its alarm. */
static inline void source_reach(struct source *source, uint64_t time_ns)
{
    if (time_ns <= source->now_ns)
        return;
    source->earlier_ns = source->now_ns;
    source->now_ns = time_ns;
}

struct source *ebpf_source_open(const struct source_options *options, struct error *error);
struct source *pcap_source_open(const struct source_options *options, struct error *error);
struct source *file_source_open(const struct source_options *options, struct error *error);

/* For `doctor`: whether the backend would open here. Neither attaches anything nor reads any traffic.
 * What it would miss is noted in `options->counters` as unseen; `options->flow` is not used. */
bool ebpf_source_check(const struct source_options *options, struct error *error);
bool pcap_source_check(const struct source_options *options, struct error *error);

#endif
