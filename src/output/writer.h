#ifndef TALKMAP_OUTPUT_WRITER_H
#define TALKMAP_OUTPUT_WRITER_H

#include <stdio.h>

#include "base/error.h"

/* A bounded queue of records before a stream. A thread of its own does the writing, so that a slow reader or disk
 * can't hold up the caller. It holds two batches, each of at most `batch_bytes` and one record. For one thread. */
struct writer;

struct writer_options {
    FILE *stream; /* the writer's alone until `writer_finish`; write errors show in its ferror */
    size_t batch_bytes;
    bool lossless; /* a full queue waits for the reader, in place of refusing a record */
};

struct writer *writer_create(const struct writer_options *options, struct error *error);

/* The stream to print one whole record to, valid until the next call into the writer. NULL if the queue is full. */
FILE *writer_record(struct writer *writer);

/* Sends what is queued on its way, or, if the last batch is still being written, leaves it for the next call (a
 * lossless writer waits). False once writing has failed. */
bool writer_flush(struct writer *writer);

/* Waits until all is written, and frees the writer. False if memory ran out on the way. */
bool writer_finish(struct writer *writer, struct error *error);

#endif
