#ifndef TALKMAP_OUTPUT_METRICS_TOTALS_H
#define TALKMAP_OUTPUT_METRICS_TOTALS_H

/* What metrics.c keeps and text.c prints, shared with their tests. */

#include "output/metrics/prometheus.h"
#include "output/metrics/status_classes.h"
#include "talkmap/counters.h"
#include "talkmap/time.h"

#define METRICS_MAX_LOCAL_PAIRS 512
#define METRICS_MAX_OUTBOUND_PAIRS 192
#define METRICS_MAX_INBOUND_PAIRS 192
#define METRICS_MAX_FOLDED_PAIRS 128
#define METRICS_MAX_PAIRS                                                                                              \
    (METRICS_MAX_LOCAL_PAIRS + METRICS_MAX_OUTBOUND_PAIRS + METRICS_MAX_INBOUND_PAIRS + METRICS_MAX_FOLDED_PAIRS +     \
     SEEN_AT_KINDS)

/* How long a pair must have been idle before a new one may take its place. */
#define METRICS_IDLE_NS (3600 * SECOND_NS)

/* Upper bounds. Queries add buckets up across machines and releases, so these never change. */
#define METRICS_BOUNDS 20
extern const uint64_t METRICS_BOUNDS_NS[METRICS_BOUNDS];

enum seen_at {
    SEEN_AT_CLIENT,
    SEEN_AT_SERVER,
    SEEN_AT_BOTH,
    SEEN_AT_KINDS,
};

enum connection_type {
    CONNECTION_PLAIN,
    CONNECTION_DATABASE,
    CONNECTION_MESSAGING,
    CONNECTION_TYPES,
};

enum pair_figure {
    PAIR_REQUEST_BYTES,
    PAIR_RESPONSE_BYTES,
    PAIR_CONNECTIONS,
    PAIR_OPEN_CONNECTIONS,
    PAIR_FAILED_CONNECTS,
    PAIR_RETRANSMITS,
    PAIR_UNANSWERED,
    PAIR_ONE_WAY,
    PAIR_ABORTED,
    PAIR_ABANDONED,
    PAIR_REFUSED_LOGINS,
    PAIR_WAITING,
    PAIR_RESETS,
    PAIR_SLOW_CONNECTS,
    PAIR_CALLER_ERRORS,
    PAIR_FIGURES,
};

struct pair_end {
    struct prometheus_label name;
    struct prometheus_label service;
};

struct request_totals {
    uint64_t requests;
    uint64_t failed;
    double sum_ns;
    uint64_t buckets[METRICS_BOUNDS + 1]; /* not cumulative */
};

/* All that passed between two services. A connection's protocol is known only once it has carried bytes, so only
 * requests are split by type. */
struct pair_totals {
    struct pair_end client;
    struct pair_end server;
    enum seen_at seen_at;
    uint64_t figures[PAIR_FIGURES];
    uint64_t calls[STATUS_CLASSES];
    uint64_t timed_connects;
    double connect_sum_ns;
    struct request_totals types[CONNECTION_TYPES];
};

/* Holds no pointer, and may be copied up to the end of its last pair. */
struct metrics_totals {
    char backend[16]; /* empty before the first step */
    uint64_t watched_ns;
    struct counters counters;
    size_t pair_count;
    struct pair_totals pairs[METRICS_MAX_PAIRS];
};

void metrics_write_totals(FILE *stream, const struct metrics_totals *totals);

#endif
