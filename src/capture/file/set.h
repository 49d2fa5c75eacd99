#ifndef TALKMAP_CAPTURE_FILE_SET_H
#define TALKMAP_CAPTURE_FILE_SET_H

#include "capture/file/input.h"
#include "capture/packet/packet.h"
#include "capture/source.h"

/* Files whose times overlap are open together. */
#define FILE_SET_MAX_OPEN 512

/* Reads several captures as one, in order of time. A frame that several hold with the same time is given once.
 * It warns of, and counts, a file that breaks off. Errors name their file. */
struct file_set;

/* Refuses what is no capture. The arguments outlive the set. */
struct file_set *file_set_open(const struct source_options *options, struct error *error);
/* Accepts NULL. */
void file_set_close(struct file_set *set);

/* Prepares a batch, which may be empty: FILE_READY, FILE_WAITING, FILE_ENDED or FILE_FAILED. */
enum file_state file_set_load(struct file_set *set, struct error *error);
/* The batch's next frame and the name of its file, valid until the next call. NULL when there is none. */
const struct frame *file_set_next(struct file_set *set, const char **name);

/* From now on a pipe gives only what it holds at this moment. False if more than pipes is left. */
bool file_set_stop(struct file_set *set);

/* To poll after FILE_WAITING. */
int file_set_descriptor(const struct file_set *set);
/* The share that has been read; negative if there is a pipe. */
double file_set_progress(const struct file_set *set);

#endif
