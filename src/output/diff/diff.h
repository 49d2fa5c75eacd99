#ifndef TALKMAP_OUTPUT_DIFF_DIFF_H
#define TALKMAP_OUTPUT_DIFF_DIFF_H

#include <stdio.h>

#include "output/diff/topology.h"

/* What counts as a change. docs/diff.md gives the rules. */
struct diff_thresholds {
    double rate_percent;
    double error_points;
    double latency_percent;
    uint64_t least_latency_ns;
    uint32_t least_calls;
};

enum diff_kind {
    DIFF_ADDED,
    DIFF_REMOVED,
    DIFF_CHANGED,
    DIFF_KINDS,
};

/* The figures that are compared. The latencies follow the order of `enum diff_latency`. */
enum diff_measure {
    MEASURE_CALL_RATE,
    MEASURE_BYTE_RATE,
    MEASURE_ERRORS,
    MEASURE_LATENCY,
    MEASURE_PROTOCOL = MEASURE_LATENCY + DIFF_LATENCIES,
    MEASURES,
};

/* One edge of one file, or several that cannot be told apart across the files. */
struct diff_side {
    const struct diff_edge *busiest; /* NULL if the file has none */
    size_t edge_count;
    bool several_callers; /* their services differ, so only the name holds for all */
    bool several_callees;
    struct diff_counts counts;
    struct edge_totals totals;
    const char *login_error;
    double values[MEASURE_PROTOCOL]; /* per second, percent or milliseconds; NaN where unknown */
};

struct diff_part_rows {
    struct diff_row *items; /* the largest change first */
    size_t count;
};

struct call_out_change {
    struct slice endpoint;              /* that makes the calls */
    const struct diff_call_out *called; /* for its names */
    double per_call[DIFF_SIDES];
    double time_share[DIFF_SIDES];
    bool per_call_changed;
    bool time_share_changed;
};

/* An edge, or one of its endpoints or statements. */
struct diff_row {
    enum diff_kind kind;
    struct diff_side sides[DIFF_SIDES];
    bool changed[MEASURES];
    bool shares_names;                            /* other edges have the same names and port */
    struct diff_part_rows parts[DIFF_PART_KINDS]; /* those that changed, of an edge that is in both files */
    struct slice part_name;
    struct call_out_change *calls_out; /* the largest change first */
    size_t call_out_count;
};

/* Borrows both topologies. */
struct diff {
    double seconds[DIFF_SIDES];
    struct diff_row *rows; /* by caller, callee and port */
    size_t row_count;
    size_t counts[DIFF_KINDS];
    size_t unchanged;
};

/* NULL if memory ran out. */
struct diff *diff_create(const struct diff_topology *old, const struct diff_topology *new,
                         const struct diff_thresholds *thresholds);
/* Accepts NULL. */
void diff_destroy(struct diff *diff);

/* Write errors show in ferror(stream). */
void diff_write_table(FILE *stream, const struct diff *diff);
void diff_write_json(FILE *stream, const struct diff *diff);

#endif
