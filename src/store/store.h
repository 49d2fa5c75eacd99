#ifndef TALKMAP_STORE_STORE_H
#define TALKMAP_STORE_STORE_H

#include "base/error.h"
#include "base/macros.h"
#include "graph/merge.h"
#include "store/history/series.h"
#include "talkmap/snapshot.h"
#include "talkmap/time.h"

/* The daemon's history, in SQLite. Any thread may call any function. Writes copy what they are given into a bounded
 * queue and never wait for the disk; a read sees every write before it, unless the disk is failing. The store's clock
 * is the end of the last step that it was given. */
struct store;

#define STORE_MIN_DISK (256 * KIB)
#define STORE_QUEUE_BYTES (8 * MIB) /* of steps that wait for the disk, and as much of tasks */
/* Samples and traces have a part of the queue to themselves. Capture hands over a whole kernel buffer of them faster
 * than any disk commits, so the part is twice that buffer, which allows for base64 and escapes. */
#define STORE_MIN_SAMPLE_QUEUE_BYTES (32 * MIB)
#define STORE_MAX_SAMPLE_QUEUE_BYTES (1024 * MIB)
/* While the disk is failing, and for a capture file, whose reader can wait. */
#define STORE_SMALL_SAMPLE_QUEUE_BYTES (2 * MIB)
#define STORE_MAX_SAMPLES 1000           /* in one answer */
#define STORE_MAX_SAMPLE_BYTES (4 * MIB) /* an answer ends with the sample that passes this */
/* A search by kind ends its page after so much, even with no match: the writer waits for it. */
#define STORE_MAX_SEARCHED_BYTES (64 * MIB)
#define STORE_SLOW_MS 250 /* a call of this length is slow, whatever its rule says */

struct store_options {
    const char *folder;  /* made if it is missing */
    const char *backend; /* for the topology of a window with no steps */
    uint64_t retention_ns;
    uint64_t max_disk_bytes;
    size_t capture_buffer_bytes; /* 0 for the default */
    /* How long a read waits for a step that is due: one that ends at most this long after the last. 0 never waits;
     * a live daemon wants two seconds. */
    uint64_t step_timeout_ns;
    /* For a capture file: a database of its own, made anew at each start, in which nothing ages.
     * Writes wait for room in the queue, unless the disk is failing. */
    bool replay;
};

/* Locks the folder until `store_close`. Refuses, with nothing in it changed, a folder that is in use and a database
 * that is newer, foreign or corrupt: so call it before writing anything else there. On a full disk it opens, unhealthy.
 * Its thread takes no signal. */
struct store *store_open(const struct store_options *options, struct error *error);
/* Writes what is queued, if the disk allows. No other call may be under way. Accepts NULL. */
void store_close(struct store *store);

/* Waits until all that is queued is written. False if the disk is failing or took over five seconds. */
bool store_flush(struct store *store);

struct store_status {
    bool healthy;      /* false from a failed write until one succeeds, and while one hangs */
    char problem[256]; /* the cause; empty when healthy */
    uint64_t first_ns; /* the start of the first step and the end of the last since `store_open`; 0 with none */
    uint64_t latest_ns;
    uint64_t step_age_ns; /* since the last step was given; 0 with none, and for a capture file */
    uint64_t disk_bytes;  /* of the database and its log */
    uint64_t queued_bytes;
    uint64_t written_steps; /* these count since `store_open` */
    uint64_t written_samples;
    uint64_t written_traces;
    uint64_t dropped_steps; /* for want of room in the queue */
    uint64_t dropped_samples;
    uint64_t dropped_traces;
    uint64_t write_errors;
    uint64_t evictions; /* deletions that `max_disk_bytes` forced */
};

/* Never waits for the disk. */
struct store_status store_status(struct store *store);

/* Steps */

#define TASK_ID_SIZE 24

/* A task that has a topology, and which edges belong in it. */
struct task_scope {
    char id[TASK_ID_SIZE];
    struct node_filter filter;
};

/* A step lies within one second of the clock (the first and last of a run may be shorter), and its counters are its
 * own increase. Give every step, idle ones too: they move the clock and cost next to nothing. A longer step counts
 * in the second of its start. `tasks` are those that run during it, each of which must have been put; a step ends
 * wherever one begins or ends. A step's watched time lies at its start. */
void store_add_step(struct store *store, const struct snapshot *step, const struct task_scope *tasks,
                    size_t task_count);
/* Whether the history would leave this next step out. CPU time in a step is a reason to keep it. */
bool store_step_is_idle(struct store *store, const struct snapshot *step);

/* The start of the oldest stored step, or UINT64_MAX if there is none, and the watched time from there to `to_ns`. */
bool store_read_oldest(struct store *store, uint64_t to_ns, uint64_t *oldest_ns, uint64_t *watched_ns,
                       struct error *error);
/* Moves the start of a window up to the first step in it, if no daemon was running before that. */
bool store_skip_unwatched(struct store *store, uint64_t *from_ns, uint64_t to_ns, struct error *error);

/* The window is widened to whole stored steps, and narrowed to leave out what has been deleted or has yet to happen;
 * the snapshot states the outcome. The caller frees it. */
struct snapshot *store_read_topology(struct store *store, uint64_t from_ns, uint64_t to_ns, struct error *error);

bool store_read_series(struct store *store, const struct series_query *query, struct series_window *window,
                       struct error *error);

/* Samples */

struct stored_sample {
    uint64_t id; /* given by the store: from 1, rising, never used again */
    uint64_t time_ns;
    const char *edge_id;
    const char *reason;
    const char *task_id; /* NULL or empty for the daemon's own rules */
    struct slice json;   /* one redacted object, with no newline */
};

void store_add_sample(struct store *store, const struct stored_sample *sample);

#define STORE_CURSOR_SIZE 40

/* A filter that is NULL or 0 lets all through. */
struct sample_query {
    uint64_t id;
    const char *edge_id;
    const char *task_id;
    const char *reason; /* `5xx` also finds `aborted`, `abandoned` and `login` */
    const char *kind;   /* of the call, whichever rule kept it; see sample_facts.h */
    bool distinct;      /* of a call that several tasks kept, only the fullest copy */
    uint64_t from_ns;
    uint64_t to_ns;     /* not included */
    const char *cursor; /* an earlier answer's `next` */
    size_t limit;       /* 0, or more than STORE_MAX_SAMPLES, means that many */
    /* Called newest first. It borrows the sample, and must not call the store. */
    void (*on_sample)(void *listener, const struct stored_sample *sample);
    void *listener;
};

bool store_cursor_is_valid(const char *cursor);
/* `next` is empty on the last page. Samples that arrive between pages neither repeat nor hide any other. */
bool store_read_samples(struct store *store, const struct sample_query *query, char next[STORE_CURSOR_SIZE],
                        struct error *error);

/* Tasks */

struct stored_task {
    const char *id;
    const char *type;
    const char *state;
    uint64_t start_ns;
    uint64_t end_ns;   /* 0 until it has ended; from then on the retention runs */
    struct slice json; /* whatever else its owner needs */
};

/* Each replaces what was there for that id, and is written at once. A topology is kept only for
 * a task that was put before it. False if it was not queued. */
bool store_put_task(struct store *store, const struct stored_task *task);
bool store_put_task_topology(struct store *store, const char *task_id, const struct snapshot *topology);
/* With its topology, profile and samples. */
bool store_delete_task(struct store *store, const char *task_id);

/* In the order in which they were first put. `on_task` borrows the task, and must not call the store. */
bool store_read_tasks(struct store *store, void (*on_task)(void *listener, const struct stored_task *task),
                      void *listener, struct error *error);
/* The sum of the task's steps, with the whole seconds before `until_ns`, at which it must not have ended yet.
 * `*topology` is NULL if the task has none; else the caller frees it. */
bool store_read_task_topology(struct store *store, const struct task_scope *task, uint64_t until_ns,
                              struct snapshot **topology, struct error *error);

#endif
