#ifndef TALKMAP_CAPTURE_FILE_READER_H
#define TALKMAP_CAPTURE_FILE_READER_H

#include "capture/file/input.h"
#include "capture/packet/packet.h"

/* Reads the frames of a pcap or pcapng file through libpcap, a batch at a time. Errors don't name the file. */
struct file_reader;
struct flow;

/* `input` and `flow`, which gets the TLS secrets in the file and may be NULL, outlive it. NULL if memory ran out. */
struct file_reader *file_reader_create(struct file_input *input, struct flow *flow);
/* Accepts NULL. */
void file_reader_destroy(struct file_reader *reader);

/* Prepares a batch, unless one is left. With FILE_READY it may still be empty; with all else it is. */
enum file_state file_reader_load(struct file_reader *reader, struct error *error);

/* The batch's next frame, valid until the next call. False when there is none. */
bool file_reader_next(struct file_reader *reader, struct frame *frame);

#endif
