/* The store's thread. In each round it commits what is queued, rolls it up and deletes what must go. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/history/history.h"
#include "store/history/profile_tiers.h"
#include "store/history/watched.h"
#include "store/queue.h"
#include "store/task_topology.h"

#define RETRY_NS SECOND_NS

static int64_t signed_time(uint64_t time_ns)
{
    return (int64_t)MIN(time_ns, (uint64_t)INT64_MAX - 1);
}

static void write_step(struct history *history, const struct disk_budget *budget, const struct write *write)
{
    bool no_memory;
    struct snapshot *step = codec_read_snapshot(write->body, &no_memory);

    if (!step && no_memory)
        database_fail(history->database, "out of memory");
    if (step && write->task_count && task_topology_is_due(history, step, budget->retention_s)) {
        for (size_t index = 0; index < write->task_count; index++)
            task_topology_advance(history, &write->tasks[index], step);
    }
    if (step && !write->idle)
        history_add_step(history, step);
    if (step)
        watched_add(history->database, step->start_ns, step->start_ns + step->watched_ns);
    snapshot_destroy(step);
}

static void apply(struct history *history, const struct disk_budget *budget, const struct write *write)
{
    static const char add_sample[] = "INSERT INTO samples (time_ns, edge, reason, task, json) VALUES (?, ?, ?, ?, ?)";
    static const char put_task[] =
        "INSERT INTO tasks (id, type, state, start_ns, end_ns, json) VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
        " ON CONFLICT (id) DO UPDATE SET type = ?2, state = ?3, start_ns = ?4, end_ns = ?5, json = ?6";
    struct database *database = history->database;
    const char *const *texts = write->texts;

    switch (write->kind) {
    case WRITE_STEP:
        write_step(history, budget, write);
        break;
    case WRITE_QUIET:
        watched_add(database, write->start_ns, write->end_ns);
        break;
    case WRITE_SAMPLE:
        database_run(database, add_sample, "ittts", signed_time(write->start_ns), texts[0], texts[1], texts[2],
                     write->body);
        break;
    case WRITE_TRACE:
        traces_apply(database, write);
        break;
    case WRITE_TASK:
        database_run(database, put_task, "tttiis", texts[0], texts[1], texts[2], signed_time(write->start_ns),
                     signed_time(write->end_ns), write->body);
        break;
    case WRITE_TASK_TOPOLOGY:
        task_topology_write(database, texts[0], database_compress(database, write->body));
        break;
    case WRITE_TASK_DELETION:
        database_run(database, "DELETE FROM tasks WHERE id = ?", "t", texts[0]);
        database_run(database, "DELETE FROM samples WHERE task = ? AND task != ''", "t", texts[0]);
        break;
    }
}

/* The writes of one transaction, from the head of the queue. */
struct batch {
    const struct write *first;
    size_t count;
    uint64_t now_ns; /* every step before this time is in the batch or written; 0 if unknown */
};

static struct batch next_batch(struct store *store, uint64_t *bytes_left)
{
    uint64_t most = MIN(*bytes_left, (uint64_t)store->budget.slack_bytes / 4);
    uint64_t bytes = 0;

    pthread_mutex_lock(&store->lock);
    struct batch batch = {.first = store->first};
    const struct write *write = store->first;
    for (; write && bytes < most; write = write->next) {
        bytes += write->size;
        batch.count++;
        if (write->kind == WRITE_STEP)
            batch.now_ns = write->end_ns;
    }
    if (!write)
        batch.now_ns = store->status.latest_ns;
    pthread_mutex_unlock(&store->lock);
    *bytes_left -= MIN(bytes, *bytes_left);
    return batch;
}

static void retire(struct store *store, size_t count)
{
    pthread_mutex_lock(&store->lock);
    for (; count; count--) {
        struct write *write = store->first;
        store->first = write->next;
        store->status.queued_bytes -= write->size;
        store->part_bytes[queue_part_of(write->kind)] -= write->size;
        store->status.written_steps += write->kind == WRITE_STEP;
        store->status.written_samples += write->kind == WRITE_SAMPLE;
        store->status.written_traces += write->kind == WRITE_TRACE;
        free(write);
    }
    if (!store->first)
        store->end = &store->first;
    pthread_mutex_unlock(&store->lock);
}

static bool commit_batch(struct store *store, struct batch batch, struct error *error)
{
    struct database *database = &store->database;
    const struct write *write = batch.first;

    database_begin(database);
    database_check_files(database);
    struct history history = history_load(database);
    for (size_t index = 0; index < batch.count; index++) {
        /* The last write's `next` is not read: another thread may be appending to it. */
        write = index ? write->next : write;
        apply(&history, &store->budget, write);
    }
    history_roll_up(&history, (int64_t)(batch.now_ns / SECOND_NS));
    history_save(&history);
    if (!database_finish(database, error))
        return false;
    retire(store, batch.count);
    return true;
}

static bool keep_up(struct store *store, uint64_t now_ns, uint64_t *evictions, struct error *error)
{
    struct database *database = &store->database;

    for (bool more = true; more;) {
        if (!database_checkpoint(database, (uint64_t)store->budget.slack_bytes, error))
            return false;
        database_begin(database);
        more = upkeep_advance(database, &store->budget, (int64_t)(now_ns / SECOND_NS), evictions);
        if (!database_finish(database, error))
            return false;
    }
    return true;
}

/* Rolls up one profile at most, and asks for another round for the next, so that steps and reads run in between. */
static bool sum_profiles(struct store *store, uint64_t now_ns, struct error *error)
{
    database_begin(&store->database);
    bool summed = profile_tiers_roll_up(&store->database, (int64_t)(now_ns / SECOND_NS));
    if (!database_finish(&store->database, error))
        return false;
    pthread_mutex_lock(&store->lock);
    if (summed)
        store_ask_for_round(store);
    pthread_mutex_unlock(&store->lock);
    return true;
}

static bool leave_stand_in(struct database *database, struct error *error)
{
    char path[PATH_MAX];

    if (!database->stands_in)
        return true;
    memcpy(path, database->path, sizeof path);
    return database_open_or_stand_in(database, path, error);
}

/* Takes only the bytes that were queued as it began, so that it ends however fast more come. */
static bool run_round(struct store *store, uint64_t bytes, uint64_t *evictions, struct error *error)
{
    struct error ignored;
    bool written;

    do {
        struct batch batch = next_batch(store, &bytes);
        pthread_mutex_lock(&store->database_lock);
        store->writing_since_ns = clock_read_ns(CLOCK_MONOTONIC);
        written = leave_stand_in(&store->database, error) && commit_batch(store, batch, error) &&
                  keep_up(store, batch.now_ns, evictions, error) && sum_profiles(store, batch.now_ns, error);
        /* The log may be what fills the disk. And one that is left behind would damage a file put in this one's place.
         */
        if (!written)
            database_checkpoint(&store->database, 0, &ignored);
        store->writing_since_ns = 0;
        pthread_mutex_unlock(&store->database_lock);
    } while (written && bytes);
    return written;
}

static void note_outcome(struct store_status *status, bool written, const struct error *error)
{
    status->healthy = written;
    status->write_errors += !written;
    status->problem[0] = '\0';
    if (!written)
        snprintf(status->problem, sizeof status->problem, "can't write the history: %.200s", error->text);
}

static void wait_for_work(struct store *store)
{
    uint64_t retry_ns = clock_read_ns(CLOCK_MONOTONIC) + RETRY_NS;

    while (!store->status.healthy && !store->closing && thread_wait_until(&store->work, &store->lock, retry_ns))
        continue;
    while (store->status.healthy && store->rounds_done == store->rounds_asked)
        pthread_cond_wait(&store->work, &store->lock);
}

void *writer_run(void *argument)
{
    struct store *store = argument;

    for (bool last = false; !last;) {
        struct error error;

        pthread_mutex_lock(&store->lock);
        wait_for_work(store);
        uint64_t round = store->rounds_asked;
        struct store_status before = store->status;
        last = store->closing;
        pthread_mutex_unlock(&store->lock);

        uint64_t evictions = 0;
        bool written = run_round(store, before.queued_bytes, &evictions, &error);
        uint64_t disk_bytes = database_disk_bytes(&store->database);

        pthread_mutex_lock(&store->lock);
        note_outcome(&store->status, written, &error);
        store->status.evictions += evictions;
        store->status.disk_bytes = disk_bytes;
        store->rounds_done = round;
        store->settled_ns = before.latest_ns;
        pthread_cond_broadcast(&store->progress);
        pthread_mutex_unlock(&store->lock);

        /* A burst of samples would otherwise stay in the heap. */
        if (written && before.queued_bytes > STORE_QUEUE_BYTES)
            malloc_trim(0);
        if (!written && (before.healthy || last))
            log_line("can't write the history: %s; %s", error.text, last ? "its latest part is lost" : "trying again");
        else if (written && !before.healthy)
            log_line("the history is being written again");
    }
    return NULL;
}
