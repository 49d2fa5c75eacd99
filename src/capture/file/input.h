#ifndef TALKMAP_CAPTURE_FILE_INPUT_H
#define TALKMAP_CAPTURE_FILE_INPUT_H

#include <stdint.h>

#include "base/error.h"
#include "base/macros.h"

/* The most that is held at once. */
#define FILE_INPUT_MAX_BYTES (32 * MIB)

enum file_state {
    FILE_READY,   /* go on */
    FILE_WAITING, /* a pipe has nothing just now */
    FILE_ENDED,
    FILE_EMPTY,   /* it ended before its header did: see the error */
    FILE_CUT,     /* it ended in the middle of something */
    FILE_DAMAGED, /* the rest makes no sense: see the error */
    FILE_FAILED,  /* see the error */
};

/* The bytes of a file or pipe, gunzipped if need be. It never blocks on a pipe. Errors don't name the file. */
struct file_input;

/* `-` is standard input. */
struct file_input *file_input_open(const char *path, struct error *error);
/* Accepts NULL. */
void file_input_close(struct file_input *input);

/* What has been read and not consumed. The caller may change it; it is valid until the next fill. */
uint8_t *file_input_bytes(struct file_input *input, size_t *length);
void file_input_consume(struct file_input *input, size_t length);

/* Reads once. FILE_READY may have added nothing. */
enum file_state file_input_fill(struct file_input *input, struct error *error);

/* From now on a pipe gives only what it holds at this moment. */
void file_input_stop(struct file_input *input);

/* To poll after FILE_WAITING; -1 for a regular file. */
int file_input_descriptor(const struct file_input *input);
uint64_t file_input_size(const struct file_input *input);
/* The share that has been read; negative for a pipe. */
double file_input_progress(const struct file_input *input);

#endif
