#ifndef TALKMAP_TUI_ROWS_H
#define TALKMAP_TUI_ROWS_H

#include "output/topology/words.h"
#include "tui/view_data.h"

/* The figures of the time window on show, as the lines of a list. */

#define ROW_SLOTS 60
#define ROWS_FILTER_SIZE 128

enum order {
    ORDER_FAILING,
    ORDER_RATE,
    ORDER_P50,
    ORDER_P99,
    ORDER_BYTES,
    ORDER_NAME,
    ORDER_COUNT,
};

/* The steps of a time window, added up. It borrows `data`. */
struct window {
    const struct view_data *data;
    struct snapshot *sum;
    struct words *labels;   /* of its nodes */
    uint64_t trend_span_ns; /* the time that a row's trend covers, up to the window's end */
};

/* An edge, or an endpoint or statement. It borrows from the window. */
struct row {
    struct slice key;                 /* an edge's id, or an endpoint's name */
    const struct snapshot_edge *edge; /* NULL for an endpoint */
    const char *source;               /* of an edge: its nodes' labels */
    const char *target;
    uint64_t calls;
    uint64_t failures;
    bool is_origin;    /* some of them begin here */
    uint64_t attempts; /* what the failures are a share of */
    uint64_t bytes;
    uint64_t p50_ns;
    uint64_t p99_ns;
    size_t samples;         /* of an endpoint */
    float trend[ROW_SLOTS]; /* of an edge: calls, or bytes if it has none; oldest first */
};

/* Starts zeroed. The owner frees `items`. */
struct rows {
    struct row *items;
    size_t count;
};

/* For a file, the window is the whole file. False if memory ran out; the window must be destroyed either way. */
bool window_init(struct window *window, const struct view_data *data, uint64_t window_ns);
/* Accepts a zeroed window. */
void window_destroy(struct window *window);
/* NULL if the window doesn't hold it. */
const struct snapshot_edge *window_find_edge(const struct window *window, const char *edge_id);

/* Fills `found`, which has room for every sample, with an endpoint's samples: by kind, then newest first. */
size_t window_find_samples(const struct window *window, const char *edge_id, struct slice endpoint,
                           struct shared_sample **found);

/* Each replaces the rows, and is false if memory ran out. */
bool rows_of_edges(struct rows *rows, const struct window *window);
bool rows_of_endpoints(struct rows *rows, const struct window *window, const char *edge_id);
bool rows_of_statements(struct rows *rows, const struct window *window, const char *edge_id);

/* Keeps the rows whose name or protocol holds `text` in any letter case, and sorts them. */
void rows_arrange(struct rows *rows, const char *text, enum order order, bool reversed);

struct row_name {
    char text[3 * WORDS_SIZE];
};

/* `web -> api:8080` or `GET /orders`, printable. */
struct row_name row_name(const struct row *row);

#endif
