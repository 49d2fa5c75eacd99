#ifndef TALKMAP_STORE_QUEUE_H
#define TALKMAP_STORE_QUEUE_H

/* The store's insides: the queue between its callers (store.c) and its thread (writer.c). */

#include <pthread.h>
#include <stdatomic.h>

#include "store/history/database.h"
#include "store/history/upkeep.h"
#include "store/store.h"

struct profile;

enum write_kind {
    WRITE_STEP,
    WRITE_QUIET, /* a stretch of steps with nothing to store */
    WRITE_SAMPLE,
    WRITE_TRACE,
    WRITE_TASK,
    WRITE_TASK_TOPOLOGY,
    WRITE_TASK_DELETION,
};

/* Each part of the queue has its own cap, so that no kind of write crowds out another. */
enum queue_part {
    QUEUE_STEPS,
    QUEUE_SAMPLES,
    QUEUE_TASKS,
    QUEUE_PARTS,
};

static inline enum queue_part queue_part_of(enum write_kind kind)
{
    if (kind == WRITE_SAMPLE || kind == WRITE_TRACE)
        return QUEUE_SAMPLES;
    return kind == WRITE_STEP || kind == WRITE_QUIET || kind == WRITE_TASK_TOPOLOGY ? QUEUE_STEPS : QUEUE_TASKS;
}

#define WRITE_TEXTS 3

/* One block, which holds what it points at. */
struct write {
    struct write *next;
    size_t size;
    enum write_kind kind;
    uint64_t start_ns;
    uint64_t end_ns;
    const char *texts[WRITE_TEXTS]; /* a sample's edge, reason and task; a task's id, type and state */
    struct slice body;              /* JSON, or an encoded snapshot or trace */
    const struct task_scope *tasks; /* that run during a step */
    size_t task_count;
    bool idle; /* a step that the history leaves out */
};

struct store {
    int folder; /* holds the lock on it */
    char backend[16];
    bool replay;
    uint64_t step_timeout_ns;
    size_t sample_queue_bytes;
    struct disk_budget budget;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t database_lock; /* held across disk access, so never taken to queue a write */
    struct database database;
    _Atomic uint64_t writing_since_ns; /* monotonic; 0 unless the store's thread holds that lock */

    pthread_mutex_t lock;    /* guards the rest, and is never held across disk access */
    pthread_cond_t work;     /* a round of writer.c was asked for */
    pthread_cond_t progress; /* the clock moved, or a round ended */
    struct write *first;     /* a write stays here until it is committed */
    struct write **end;
    size_t part_bytes[QUEUE_PARTS];
    uint64_t rounds_asked;
    uint64_t rounds_done;
    uint64_t settled_ns; /* the clock as the last round began */
    uint64_t stepped_ns; /* monotonic: when the last step came, or 0 */
    bool closing;
    struct store_status status;
    uint64_t open_fingerprint; /* a hash of the last step's open connections */
    uint64_t quiet_ns;         /* how long before `latest_ns` the steps began that are in no write yet */
    uint64_t unreported_steps; /* drops that no stored step counts yet */
    uint64_t unreported_samples;
    uint64_t unreported_traces;
};

/* The body of the store's thread. */
void *writer_run(void *argument);

/* Needs `lock`. */
void store_ask_for_round(struct store *store);

/* A transaction on the caller's thread, which sees all that was queued before it. */
void store_begin(struct store *store);
bool store_end_read(struct store *store, struct error *error);
bool store_end_write(struct store *store, struct error *error);

/* Ends a read with the profile in the first column of a statement's row, or NULL if it has none. */
bool store_end_profile_read(struct store *store, sqlite3_stmt *row, struct profile **profile, struct error *error);

/* Copies a trace's write. NULL stands for one that memory ran out for. */
void store_queue_trace(struct store *store, const struct write *write);
void traces_apply(struct database *database, const struct write *write);

/* The place of the last sample or trace given, in the order of time and then id. */
struct store_cursor {
    int64_t time_ns;
    int64_t id;
};

/* NULL and empty text give the place before the newest. */
bool store_cursor_read(const char *text, struct store_cursor *cursor, struct error *error);
void store_cursor_write(struct store_cursor cursor, char text[STORE_CURSOR_SIZE]);

#endif
