#ifndef TALKMAP_OUTPUT_FILE_H
#define TALKMAP_OUTPUT_FILE_H

#include <stdio.h>

#include "base/error.h"

/* Where a result goes: standard output, a file, a FIFO or a device. It is opened before the work, so that a bad path
 * fails early, and changed only by `output_file_begin`, so that work that fails to start destroys nothing.
 * For one thread at a time. SIGPIPE must be ignored. */
struct output_file;

/* NULL and `-` mean standard output; `path` outlives the file. A `secret` file gets mode 0600, even if it existed.
 * For a FIFO this waits for the reader. */
struct output_file *output_file_open(const char *path, bool secret, struct error *error);

/* Empties a regular file and gives the stream to write to, which belongs to the file. After a first write error the
 * stream takes nothing more. */
FILE *output_file_begin(struct output_file *file, struct error *error);

/* Flushes and closes. False if any of the result was not written, unless that is because the reader has left. */
bool output_file_finish(struct output_file *file, struct error *error);

/* Removes a file that was created and never begun. Accepts NULL. */
void output_file_destroy(struct output_file *file);

/* For poll, which reports an error on it once a pipe's reader has left. */
int output_file_descriptor(const struct output_file *file);
/* The width of its terminal, or 0 if it has none. */
size_t output_file_columns(const struct output_file *file);
bool output_file_reader_left(const struct output_file *file);

/* Whether writing to `path`, as `output_file_open` takes it, would change the regular file `input`, for which `-` is
 * standard input. False for a NULL `input`. */
bool output_file_overwrites(const char *path, const char *input);

#endif
