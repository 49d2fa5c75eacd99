#include "output/writer.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

struct batch {
    FILE *stream; /* in memory; it keeps its buffer when it is rewound */
    char *bytes;
    size_t length;
};

/* The caller fills one batch while the thread writes the other. The semaphores pass `writing` between them. */
struct writer {
    struct writer_options options;
    struct batch batches[2];
    struct batch *filling;
    struct batch *writing; /* NULL tells the thread to end */
    sem_t idle;
    sem_t work;
    pthread_t thread;
    atomic_bool write_failed;
    bool out_of_memory;
};

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) && errno == EINTR)
        continue;
}

static void *write_batches(void *argument)
{
    struct writer *writer = argument;
    FILE *stream = writer->options.stream;

    for (wait_for(&writer->work); writer->writing; wait_for(&writer->work)) {
        const struct batch *batch = writer->writing;
        if (fwrite(batch->bytes, 1, batch->length, stream) != batch->length || fflush(stream))
            atomic_store(&writer->write_failed, true);
        sem_post(&writer->idle);
    }
    return NULL;
}

static void free_writer(struct writer *writer)
{
    for (size_t index = 0; index < 2; index++) {
        if (writer->batches[index].stream)
            fclose(writer->batches[index].stream);
        free(writer->batches[index].bytes);
    }
    sem_destroy(&writer->idle);
    sem_destroy(&writer->work);
    free(writer);
}

struct writer *writer_create(const struct writer_options *options, struct error *error)
{
    struct writer *writer = calloc(1, sizeof *writer);

    if (!writer)
        return error_null(error, "out of memory");
    writer->options = *options;
    writer->filling = &writer->batches[0];
    writer->writing = &writer->batches[1];
    sem_init(&writer->idle, 0, 1);
    sem_init(&writer->work, 0, 0);
    writer->filling->stream = open_memstream(&writer->filling->bytes, &writer->filling->length);
    writer->writing->stream = open_memstream(&writer->writing->bytes, &writer->writing->length);
    if (writer->filling->stream && writer->writing->stream) {
        /* Not `thread_start`: with SIGTTOU blocked, a background job would write to a terminal that has `tostop`. */
        errno = pthread_create(&writer->thread, NULL, write_batches, writer);
        if (!errno)
            return writer;
    }
    error_set(error, "cannot start the output's thread: %m");
    free_writer(writer);
    return NULL;
}

static size_t queued_bytes(const struct writer *writer)
{
    return (size_t)ftell(writer->filling->stream);
}

/* False if the thread is still busy and `wait` is not set. */
static bool hand_over(struct writer *writer, bool wait)
{
    struct batch *full = writer->filling;

    if (wait)
        wait_for(&writer->idle);
    else if (sem_trywait(&writer->idle))
        return false;
    if (fflush(full->stream) || ferror(full->stream))
        writer->out_of_memory = true;
    writer->filling = writer->writing;
    writer->writing = full;
    if (fseek(writer->filling->stream, 0, SEEK_SET))
        writer->out_of_memory = true;
    sem_post(&writer->work);
    return true;
}

FILE *writer_record(struct writer *writer)
{
    if (queued_bytes(writer) >= writer->options.batch_bytes && !hand_over(writer, writer->options.lossless))
        return NULL;
    return writer->filling->stream;
}

bool writer_flush(struct writer *writer)
{
    if (queued_bytes(writer))
        hand_over(writer, writer->options.lossless);
    return !writer->out_of_memory && !atomic_load(&writer->write_failed);
}

bool writer_finish(struct writer *writer, struct error *error)
{
    hand_over(writer, true);
    wait_for(&writer->idle);
    writer->writing = NULL;
    sem_post(&writer->work);
    pthread_join(writer->thread, NULL);
    bool whole = !writer->out_of_memory;
    free_writer(writer);
    return whole || error_set(error, "out of memory for the output");
}
