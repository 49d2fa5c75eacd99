#include "server/http/workers.h"

#include <stdlib.h>

#include "base/thread.h"

struct workers {
    workers_function *run;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct list queue;
    bool stopping;
    size_t count;
    pthread_t threads[WORKERS_COUNT];
};

static void *work(void *argument)
{
    struct workers *workers = argument;

    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping || !list_is_empty(&workers->queue)) {
        if (list_is_empty(&workers->queue)) {
            pthread_cond_wait(&workers->changed, &workers->lock);
            continue;
        }
        struct list *job = workers->queue.next;
        bool cancelled = workers->stopping;
        list_remove(job);
        pthread_mutex_unlock(&workers->lock);
        workers->run(job, cancelled);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

struct workers *workers_create(workers_function *run, struct error *error)
{
    struct workers *workers = calloc(1, sizeof *workers);

    if (!workers)
        return error_null(error, "out of memory");
    workers->run = run;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->changed, NULL);
    list_init(&workers->queue);
    for (; workers->count < WORKERS_COUNT; workers->count++) {
        if (!thread_start(&workers->threads[workers->count], "API's worker", work, workers, error)) {
            workers_destroy(workers);
            return NULL;
        }
    }
    return workers;
}

void workers_stop(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    while (workers->count)
        pthread_join(workers->threads[--workers->count], NULL);
}

void workers_destroy(struct workers *workers)
{
    if (!workers)
        return;
    workers_stop(workers);
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

bool workers_submit(struct workers *workers, struct list *job, void (*prepare)(struct list *job))
{
    pthread_mutex_lock(&workers->lock);
    bool accepted = !workers->stopping;
    if (accepted) {
        prepare(job);
        list_init(job);
        list_move_to_end(&workers->queue, job);
        pthread_cond_signal(&workers->changed);
    }
    pthread_mutex_unlock(&workers->lock);
    return accepted;
}
