#ifndef TALKMAP_CAPTURE_PCAP_HANDLE_H
#define TALKMAP_CAPTURE_PCAP_HANDLE_H

#include "base/error.h"
#include "capture/packet/packet.h"

/* A live libpcap capture in one namespace. The kernel hands packets over in blocks, when one is full or has been
 * open for HANDLE_BATCH_MS. */
struct handle;

#define HANDLE_BATCH_MS 8

/* Whether this process may capture at all. It reads nothing. */
bool handle_is_permitted(struct error *error);

/* Captures in the calling thread's present namespace. `interface` is NULL for all. `counters` outlives it. */
struct handle *handle_open(const char *interface, size_t buffer_bytes, struct counters *counters, struct error *error);
/* Accepts NULL. */
void handle_close(struct handle *handle);

/* Becomes readable when a block is handed over. */
int handle_descriptor(const struct handle *handle);
/* The index of its one interface; 0 for all. */
uint32_t handle_interface(const struct handle *handle);

/* Gives `take` the packets of at most `limit` frames, and returns the number of frames: 0 if none is ready, -1 on
 * failure. A packet's payload is borrowed until `take` returns. */
int handle_read(struct handle *handle, int limit, void (*take)(void *context, const struct packet *packet),
                void *context, struct error *error);

/* Adds the kernel's drops to `lost_events`, and notes how many frames it has captured so far. */
void handle_read_stats(struct handle *handle);
/* Whether frames that were captured before the last `handle_read_stats` are still to be read. */
bool handle_is_behind(const struct handle *handle);
/* Stops waiting for those frames. */
void handle_stop_waiting(struct handle *handle);

/* The watch is over: counts the datagrams that still lack a fragment. */
void handle_finish(struct handle *handle);

#endif
