/* The threads of a recording: finds them, and reads the stacks of those that stay blocked and so make no records. */

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "proc/procfs/procfs.h"
#include "proc/procfs/stat.h"
#include "recorder/internal.h"

/* A thread that starts while the events are being opened inherits none unless its parent had them already. */
#define MAX_PASSES 4
#define LONG_BLOCK_NS (20 * MILLISECOND_NS)

struct candidate {
    struct target *target;
    uint32_t tid;
    uint64_t rank;
};

struct candidates {
    struct candidate *items;
    size_t count;
    size_t capacity;
    size_t dropped;
};

struct thread *threads_find(const struct recorder *recorder, uint32_t tid)
{
    const struct table *threads = &recorder->threads;

    table_for_each_match (struct thread, thread, link, threads, hash_word(threads->seed, tid)) {
        if (thread->tid == tid)
            return thread;
    }
    return NULL;
}

struct thread *threads_get(struct recorder *recorder, struct target *target, uint32_t tid)
{
    struct thread *thread = threads_find(recorder, tid);

    if (thread || recorder->threads.count >= RECORDER_MAX_THREADS || !(thread = calloc(1, sizeof *thread)))
        return thread;
    thread->tid = thread->blocks.tid = tid;
    thread->target = target;
    target->thread_count++;
    table_insert(&recorder->threads, &thread->link, hash_word(recorder->threads.seed, tid));
    return thread;
}

void threads_remove(struct recorder *recorder, struct thread *thread)
{
    thread->target->thread_count--;
    table_remove(&recorder->threads, &thread->link);
    free(thread);
}

static void add_candidate(struct candidates *list, struct target *target, uint32_t tid)
{
    if (list->count < RECORDER_MAX_THREADS &&
        array_reserve(&list->items, &list->capacity, list->count + 1, sizeof *list->items))
        list->items[list->count++] = (struct candidate){.target = target, .tid = tid};
    else
        list->dropped++;
}

static void add_new_threads(const struct recorder *recorder, struct candidates *list, struct target *target)
{
    struct procfs_listing threads = procfs_listing_open(target->pid, "task");

    while (procfs_listing_next(&threads)) {
        if (!threads_find(recorder, threads.number))
            add_candidate(list, target, threads.number);
    }
    procfs_listing_close(&threads);
}

static int by_falling_rank(const void *one, const void *other)
{
    return COMPARE(((const struct candidate *)other)->rank, ((const struct candidate *)one)->rank);
}

/* Main threads come first, since they start most others; then those that have run most. */
static void rank(struct candidates *list)
{
    for (struct candidate *item = list->items; item < list->items + list->count; item++) {
        struct process_stat stat;

        if (item->tid == item->target->pid)
            item->rank = UINT64_MAX;
        else if (process_stat_read_thread(item->target->pid, item->tid, &stat))
            item->rank = stat.cpu_ticks;
    }
    qsort(list->items, list->count, sizeof *list->items, by_falling_rank);
}

/* False if it got no events. */
static bool follow(struct recorder *recorder, const struct candidate *candidate)
{
    struct target *target = candidate->target;

    /* If it inherited events, its fork record is in the rings, and a second set would count it twice. */
    recorder_drain(recorder);
    if (threads_find(recorder, candidate->tid))
        return false;
    int cause = perf_events_follow(recorder->events, candidate->tid, recorder->by_affinity);
    if (cause == ESRCH)
        return false;
    struct thread *thread = threads_get(recorder, target, candidate->tid);
    if (thread) {
        thread->left_out = cause != 0;
        thread->unknown = true;
        thread->blocks.counted_ns = clock_read_ns(CLOCK_MONOTONIC);
    }
    if (cause) {
        target->refusal = cause;
        recorder->threads_left_out += cause == EMFILE || target->followed;
        return false;
    }
    target->followed = true;
    return true;
}

void threads_follow(struct recorder *recorder, struct target *only)
{
    struct candidates list = {0};
    bool progress = true;

    for (int pass = 0; pass < MAX_PASSES && progress; pass++) {
        progress = false;
        list.count = list.dropped = 0;
        for (size_t index = 0; index < recorder->target_count; index++) {
            struct target *target = &recorder->targets[index];
            if (target->pidfd >= 0 && (!only || only == target))
                add_new_threads(recorder, &list, target);
        }
        if (list.count > perf_events_room(recorder->events)) {
            recorder->by_affinity = true;
            rank(&list);
        }
        for (size_t index = 0; index < list.count; index++)
            progress |= follow(recorder, &list.items[index]);
    }
    recorder->threads_left_out += list.dropped;
    free(list.items);
}

static void inspect(struct recorder *recorder, struct thread *thread)
{
    struct target *target = thread->target;
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);

    thread->unknown = false;
    if (target->pidfd >= 0 &&
        target_read_blocked(target->pid, thread->tid, recorder->options.probes, &recorder->inspected))
        blocks_see(&thread->blocks,
                   stack_table_find(&recorder->stacks, &target->program->owner, &recorder->inspected.stack), now_ns);
}

void threads_inspect(struct recorder *recorder, size_t most)
{
    uint64_t long_ago_ns = recorder_drain(recorder) - LONG_BLOCK_NS;
    /* Draining changes the table, so the choice is made first. */
    uint32_t *tids = calloc(MIN(most, recorder->threads.count) + 1, sizeof *tids);
    size_t count = 0;

    for (struct table_link *link = NULL; tids && count < most && (link = table_next(&recorder->threads, link));) {
        const struct thread *thread = CONTAINER_OF(link, struct thread, link);

        if (!thread->left_out && !thread->blocks.seen &&
            (thread->unknown || blocks_need_inspection(&thread->blocks, long_ago_ns)))
            tids[count++] = thread->tid;
    }
    for (size_t index = 0; index < count; index++) {
        struct thread *thread = threads_find(recorder, tids[index]);

        if (thread)
            inspect(recorder, thread);
        recorder_drain(recorder);
    }
    free(tids);
}
