#ifndef TALKMAP_STORE_HISTORY_HISTORY_H
#define TALKMAP_STORE_HISTORY_HISTORY_H

#include "graph/merge.h"
#include "store/history/database.h"
#include "store/history/series.h"

/* Steps in tiers of rising length. Every tier holds all that happened from its floor to where it has been rolled up,
 * so a window is read from the few longest rows that tile it, and a finer row can go once a coarser one has its sum.
 * Times here are whole seconds since the epoch. Failures stick in the database. */

#define MINUTE_S INT64_C(60)
#define HOUR_S (60 * MINUTE_S)
#define DAY_S (24 * HOUR_S)

#define HISTORY_TIERS 6
#define HISTORY_NEVER (INT64_MAX / 2)
/* A step in which nothing changed is not stored, but for the first of each such period. So a row's open connections
 * hold until the next row, or the end of this period. */
#define HISTORY_HEARTBEAT_S 60

struct tier {
    int64_t seconds;
    int64_t keep_s;
    int64_t floor_s;  /* a multiple of `seconds`; rows before it are as good as deleted */
    int64_t rolled_s; /* the same; rows from here on are yet to be made */
    int64_t bytes;
};

/* Good for one transaction. */
struct history {
    struct database *database;
    struct tier tiers[HISTORY_TIERS];
};

static inline int64_t round_down(int64_t time_s, int64_t step_s)
{
    return time_s - time_s % step_s;
}

static inline int64_t round_up(int64_t time_s, int64_t step_s)
{
    return round_down(time_s + step_s - 1, step_s);
}

static inline int64_t seconds_up(uint64_t time_ns)
{
    return (int64_t)(time_ns / SECOND_NS) + (time_ns % SECOND_NS != 0);
}

/* history.c */
struct history history_load(struct database *database);
void history_save(const struct history *history);
/* The start of the tier's first row that is not before `from_s`, or HISTORY_NEVER. */
int64_t history_first_row(const struct history *history, const struct tier *tier, int64_t from_s);
/* The finest tier that reaches as far back as any. */
size_t history_deepest_tier(const struct history *history);

/* Takes a NULL snapshot for a lack of memory. */
void history_insert(const struct history *history, const struct tier *tier, int64_t start_s,
                    const struct snapshot *snapshot);
void history_add_step(struct history *history, const struct snapshot *step);
/* Makes the rows of every period that has ended by `now_s`. */
void history_roll_up(struct history *history, int64_t now_s);

/* window.c */
struct window {
    int64_t start_s;
    int64_t end_s;
};

/* The nearest window that stored rows can tile. `latest_ns` is the clock, or 0. */
struct window history_fit(const struct history *history, uint64_t from_ns, uint64_t to_ns, uint64_t latest_ns);
/* The sum of such a window, from the tiers below `tier_count`. NULL after a failure. */
struct snapshot *history_sum(const struct history *history, size_t tier_count, struct window window);
/* Adds the rows that lie wholly inside any window to `merge`. Returns how many were damaged. */
uint64_t history_add_rows(const struct history *history, struct window window, struct merge *merge,
                          const struct node_filter *filter);
/* The length of the finest rows that are kept for a time. */
int64_t history_resolution_at(const struct history *history, int64_t time_s);

struct walk {
    const struct history *history;
    const char *sql; /* of a start and a blob, for a tier and a range */
    void (*on_row)(struct walk *walk, struct slice blob);
    int64_t last_end_s; /* of the rows so far */
    size_t tier;        /* of the last */
};

static inline struct window walk_row_window(const struct walk *walk)
{
    return (struct window){walk->last_end_s - walk->history->tiers[walk->tier].seconds, walk->last_end_s};
}

/* Over the column `snapshot` or `figures`. */
#define WALK(rows, column, visit)                                                                                      \
    {                                                                                                                  \
        .history = (rows), .on_row = (visit),                                                                          \
        .sql = "SELECT start_s, " column                                                                               \
               " FROM steps WHERE seconds = ? AND start_s >= ? AND start_s < ? ORDER BY start_s"                       \
    }

/* Visits the longest rows of the tiers below `tier_count` that tile a window, oldest first. */
void walk_rows(struct walk *walk, size_t tier_count, int64_t start_s, int64_t end_s);

/* folded.c */
struct folded_query {
    const char *edge_id;
    struct window window;
    int64_t step_s; /* of the points, which begin with the window */
    /* For rows that each lie in one point, oldest first; and after each, for its edges that make up the folded one. */
    void (*on_row)(void *listener, int64_t start_s);
    void (*on_edge)(void *listener, const struct snapshot_edge *edge);
    void *listener;
    const char *endpoint; /* if not NULL, `on_edge` gets only the calls, errors and latency of this one's parts */
    bool statement;       /* it is among the edge's statements */
};

/* False, with nothing called, unless `history_sum` of that window has the endpoint, or, with none named, has the edge
 * and it is a folded one. */
bool history_read_folded(const struct history *history, const struct folded_query *query);
/* Whether the endpoint is in the history, but in no row of the window. */
bool history_has_endpoint_elsewhere(const struct history *history, const struct folded_query *query);

/* series.c */
struct series_window history_series(const struct history *history, const struct series_query *query,
                                    struct window window);

#endif
