/* Opens the store, and queues writes for its thread. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"
#include "store/history/history.h"
#include "store/queue.h"

#define FLUSH_TIMEOUT_NS (5 * SECOND_NS)
#define HUNG_WRITE_NS (60 * SECOND_NS)
#define SAMPLE_QUEUE_PER_BUFFER 2
/* So much quiet time may read as unwatched after a crash. */
#define LONGEST_QUIET_NS (5 * SECOND_NS)

static void queue_quiet_time(struct store *store);

struct store *store_open(const struct store_options *options, struct error *error)
{
    if (options->max_disk_bytes < STORE_MIN_DISK)
        return error_null(error, "the history needs at least %zuK of disk", STORE_MIN_DISK / KIB);
    struct store *store = malloc(sizeof *store);
    if (!store)
        return error_null(error, "out of memory");
    *store =
        (struct store){.replay = options->replay,
                       .step_timeout_ns = options->step_timeout_ns,
                       .budget = upkeep_budget(options->replay ? 0 : options->retention_ns, options->max_disk_bytes),
                       .database_lock = PTHREAD_MUTEX_INITIALIZER,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .work = PTHREAD_COND_INITIALIZER,
                       .progress = PTHREAD_COND_INITIALIZER,
                       .end = &store->first,
                       .rounds_asked = 1,
                       .status = {.healthy = true}};
    size_t buffer_bytes = MIN(options->capture_buffer_bytes, STORE_MAX_SAMPLE_QUEUE_BYTES / SAMPLE_QUEUE_PER_BUFFER);
    store->sample_queue_bytes = MAX(SAMPLE_QUEUE_PER_BUFFER * buffer_bytes, STORE_MIN_SAMPLE_QUEUE_BYTES);
    snprintf(store->backend, sizeof store->backend, "%s", options->backend ? options->backend : "");
    store->folder = folder_open(options->folder, options->replay, &store->database, error);
    bool stands_in = store->database.stands_in;
    store->has_thread = store->folder >= 0 && thread_start(&store->thread, "history's", writer_run, store, error);
    if (!store->has_thread) {
        store_close(store);
        return NULL;
    }
    /* Its first round tells how the disk is. */
    if (stands_in)
        store_flush(store);
    return store;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->has_thread) {
        pthread_mutex_lock(&store->lock);
        queue_quiet_time(store);
        store->closing = true;
        store_ask_for_round(store);
        pthread_mutex_unlock(&store->lock);
        pthread_join(store->thread, NULL);
    }
    for (struct write *write = store->first, *next; write; write = next) {
        next = write->next;
        free(write);
    }
    database_close(&store->database);
    if (store->folder >= 0)
        close(store->folder);
    free(store);
}

void store_ask_for_round(struct store *store)
{
    store->rounds_asked++;
    pthread_cond_signal(&store->work);
}

bool store_flush(struct store *store)
{
    uint64_t deadline_ns = clock_read_ns(CLOCK_MONOTONIC) + FLUSH_TIMEOUT_NS;

    pthread_mutex_lock(&store->lock);
    queue_quiet_time(store);
    if (store->first || store->settled_ns != store->status.latest_ns)
        store_ask_for_round(store);
    uint64_t round = store->rounds_asked;
    while (store->status.healthy && store->rounds_done < round &&
           thread_wait_until(&store->progress, &store->lock, deadline_ns))
        continue;
    bool flushed = store->status.healthy && store->rounds_done >= round;
    pthread_mutex_unlock(&store->lock);
    return flushed;
}

void store_begin(struct store *store)
{
    store_flush(store);
    pthread_mutex_lock(&store->database_lock);
    database_begin(&store->database);
}

bool store_end_read(struct store *store, struct error *error)
{
    bool read = database_finish(&store->database, error);

    pthread_mutex_unlock(&store->database_lock);
    return read || error_set(error, "can't read the history: %s", error->text);
}

bool store_end_write(struct store *store, struct error *error)
{
    database_check_files(&store->database);
    bool written = database_finish(&store->database, error);

    pthread_mutex_unlock(&store->database_lock);
    /* The store's thread then deletes whatever exceeds the disk budget. */
    pthread_mutex_lock(&store->lock);
    store_ask_for_round(store);
    pthread_mutex_unlock(&store->lock);
    return written || error_set(error, "can't write the history: %s", error->text);
}

struct store_status store_status(struct store *store)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    uint64_t writing_since_ns = store->writing_since_ns;

    pthread_mutex_lock(&store->lock);
    struct store_status status = store->status;
    status.step_age_ns = store->stepped_ns && !store->replay ? time_between(store->stepped_ns, now_ns) : 0;
    pthread_mutex_unlock(&store->lock);
    if (writing_since_ns && time_between(writing_since_ns, now_ns) > HUNG_WRITE_NS) {
        status.healthy = false;
        snprintf(status.problem, sizeof status.problem, "can't write the history: a write has hung for over a minute");
    }
    return status;
}

static struct write *copy_write(struct write model)
{
    size_t task_bytes = model.task_count * sizeof *model.tasks;

    model.size = sizeof model + task_bytes + model.body.length;
    for (size_t index = 0; index < WRITE_TEXTS; index++) {
        model.texts[index] = model.texts[index] ? model.texts[index] : "";
        model.size += strlen(model.texts[index]) + 1;
    }
    struct write *write = malloc(model.size);
    if (!write)
        return NULL;
    *write = model;
    write->tasks = task_bytes ? memcpy(write + 1, model.tasks, task_bytes) : NULL;
    char *at = (char *)(write + 1) + task_bytes;
    for (size_t index = 0; index < WRITE_TEXTS; index++) {
        write->texts[index] = at;
        at = stpcpy(at, model.texts[index]) + 1;
    }
    write->body.data = model.body.length ? memcpy(at, model.body.data, model.body.length) : at;
    return write;
}

static struct write *copy_snapshot(struct write model, const struct snapshot *snapshot)
{
    struct encoding encoded = {0};

    codec_write_snapshot(&encoded, snapshot);
    model.start_ns = snapshot->start_ns;
    model.end_ns = snapshot->end_ns;
    model.body = encoding_slice(&encoded);
    struct write *write = encoded.failed ? NULL : copy_write(model);
    free(encoded.data);
    return write;
}

static size_t part_cap(const struct store *store, enum queue_part part)
{
    if (part != QUEUE_SAMPLES)
        return STORE_QUEUE_BYTES;
    return store->status.healthy && !store->replay ? store->sample_queue_bytes : STORE_SMALL_SAMPLE_QUEUE_BYTES;
}

/* A write so large that it might never fit is taken while its part is at most half full. */
static bool has_room(const struct store *store, const struct write *write)
{
    enum queue_part part = queue_part_of(write->kind);
    size_t cap = part_cap(store, part);

    return store->part_bytes[part] + MIN(write->size, cap / 2) <= cap;
}

/* Needs the lock. Takes the write, which may be NULL for want of memory. */
static bool enqueue(struct store *store, struct write *write)
{
    while (write && store->replay && store->status.healthy && !has_room(store, write)) {
        store_ask_for_round(store);
        pthread_cond_wait(&store->progress, &store->lock);
    }
    if (!write || !has_room(store, write)) {
        free(write);
        return false;
    }
    *store->end = write;
    store->end = &write->next;
    store->status.queued_bytes += write->size;
    store->part_bytes[queue_part_of(write->kind)] += write->size;
    /* Samples wait for their second's step, and share its commit. */
    if (queue_part_of(write->kind) != QUEUE_SAMPLES || store->status.queued_bytes > STORE_QUEUE_BYTES / 16)
        store_ask_for_round(store);
    return true;
}

/* Needs the lock. */
static void queue_quiet_time(struct store *store)
{
    uint64_t end_ns = store->status.latest_ns;
    uint64_t start_ns = end_ns - store->quiet_ns;

    store->quiet_ns = 0;
    if (start_ns < end_ns)
        enqueue(store, copy_write((struct write){.kind = WRITE_QUIET, .start_ns = start_ns, .end_ns = end_ns}));
}

static bool submit(struct store *store, struct write *write)
{
    pthread_mutex_lock(&store->lock);
    bool queued = enqueue(store, write);
    pthread_mutex_unlock(&store->lock);
    return queued;
}

static bool has_figures(const struct snapshot *step)
{
    for (size_t index = 0; index < step->edge_count; index++) {
        struct edge_totals only_open = {.open_connections = step->edges[index].totals.open_connections};
        if (memcmp(&only_open, &step->edges[index].totals, sizeof only_open) != 0)
            return true;
    }
    for (size_t index = 0; index < step->node_count; index++) {
        if (step->nodes[index].usage.cpu_ns)
            return true;
    }
    return step->off_map_count || step->counters.lost_events || step->counters.gaps || step->counters.limit_count;
}

/* A hash of what readers assume to hold through the idle seconds after a row: its open connections. Never 0. */
static uint64_t fingerprint_open(const struct snapshot *step)
{
    uint64_t hash = hash_word(step->counters.unseen_count, step->start_ns / SECOND_NS / HISTORY_HEARTBEAT_S);

    for (const struct snapshot_edge *edge = step->edges; edge < step->edges + step->edge_count; edge++) {
        if (!edge->totals.open_connections && !edge->totals.waiting)
            continue;
        hash = hash_word(hash, edge->totals.waiting);
        hash = hash_word(hash_bytes(hash, edge->id, strlen(edge->id)), edge->totals.open_connections);
        hash = hash_bytes(hash, edge->source->pids, edge->source->pid_count * sizeof(uint32_t));
        hash = hash_bytes(hash, edge->target->pids, edge->target->pid_count * sizeof(uint32_t));
    }
    return hash | 1;
}

bool store_step_is_idle(struct store *store, const struct snapshot *step)
{
    if (has_figures(step))
        return false;
    uint64_t fingerprint = fingerprint_open(step);

    pthread_mutex_lock(&store->lock);
    bool unchanged = fingerprint == store->open_fingerprint;
    pthread_mutex_unlock(&store->lock);
    return unchanged;
}

void store_add_step(struct store *store, const struct snapshot *step, const struct task_scope *tasks, size_t task_count)
{
    struct snapshot counted = *step;
    uint64_t fingerprint = fingerprint_open(step);

    pthread_mutex_lock(&store->lock);
    uint64_t lost_steps = store->unreported_steps;
    uint64_t lost_samples = store->unreported_samples;
    uint64_t lost_traces = store->unreported_traces;
    bool unchanged = fingerprint == store->open_fingerprint;
    store->unreported_steps = store->unreported_samples = store->unreported_traces = 0;
    pthread_mutex_unlock(&store->lock);

    counters_hit_limit(&counted.counters, LIMIT_HISTORY_STEPS, lost_steps);
    counters_hit_limit(&counted.counters, LIMIT_HISTORY_SAMPLES, lost_samples);
    counters_hit_limit(&counted.counters, LIMIT_HISTORY_TRACES, lost_traces);
    struct write model = {
        .kind = WRITE_STEP, .tasks = tasks, .task_count = task_count, .idle = unchanged && !has_figures(&counted)};
    bool wanted = !model.idle || task_count || step->watched_ns != step->end_ns - step->start_ns;
    struct write *write = wanted ? copy_snapshot(model, &counted) : NULL;

    pthread_mutex_lock(&store->lock);
    store->open_fingerprint = fingerprint;
    if (wanted || step->start_ns != store->status.latest_ns)
        queue_quiet_time(store);
    if (wanted && !enqueue(store, write)) {
        store->status.dropped_steps++;
        store->unreported_steps += lost_steps + 1;
        store->unreported_samples += lost_samples;
        store->unreported_traces += lost_traces;
    }
    if (!store->status.latest_ns)
        store->status.first_ns = step->start_ns;
    store->status.latest_ns = step->end_ns;
    store->stepped_ns = clock_read_ns(CLOCK_MONOTONIC);
    store->quiet_ns += wanted ? 0 : step->watched_ns;
    if (store->quiet_ns >= LONGEST_QUIET_NS)
        queue_quiet_time(store);
    if (!wanted && store->first)
        store_ask_for_round(store);
    pthread_cond_broadcast(&store->progress);
    pthread_mutex_unlock(&store->lock);
}

void store_add_sample(struct store *store, const struct stored_sample *sample)
{
    struct write *write = copy_write((struct write){.kind = WRITE_SAMPLE,
                                                    .start_ns = sample->time_ns,
                                                    .texts = {sample->edge_id, sample->reason, sample->task_id},
                                                    .body = sample->json});

    pthread_mutex_lock(&store->lock);
    if (!enqueue(store, write)) {
        store->status.dropped_samples++;
        store->unreported_samples++;
    }
    pthread_mutex_unlock(&store->lock);
}

void store_queue_trace(struct store *store, const struct write *write)
{
    struct write *copy = write ? copy_write(*write) : NULL;

    pthread_mutex_lock(&store->lock);
    if (!enqueue(store, copy)) {
        store->status.dropped_traces++;
        store->unreported_traces++;
    }
    pthread_mutex_unlock(&store->lock);
}

bool store_put_task(struct store *store, const struct stored_task *task)
{
    return submit(store, copy_write((struct write){.kind = WRITE_TASK,
                                                   .start_ns = task->start_ns,
                                                   .end_ns = task->end_ns,
                                                   .texts = {task->id, task->type, task->state},
                                                   .body = task->json}));
}

bool store_put_task_topology(struct store *store, const char *task_id, const struct snapshot *topology)
{
    return submit(store, copy_snapshot((struct write){.kind = WRITE_TASK_TOPOLOGY, .texts = {task_id}}, topology));
}

bool store_delete_task(struct store *store, const char *task_id)
{
    return submit(store, copy_write((struct write){.kind = WRITE_TASK_DELETION, .texts = {task_id}}));
}
