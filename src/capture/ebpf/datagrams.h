#ifndef TALKMAP_CAPTURE_EBPF_DATAGRAMS_H
#define TALKMAP_CAPTURE_EBPF_DATAGRAMS_H

#include "capture/ebpf/streams.h"

/* Turns UDP records into the flow's connections. A datagram between two watched sockets counts once. */
struct datagrams;

/* NULL if memory ran out. */
struct datagrams *datagrams_create(const struct ebpf_context *context);
/* Closes all that is open, as of `now_ns`. Accepts NULL. */
void datagrams_destroy(struct datagrams *datagrams, uint64_t now_ns);

void datagrams_add(struct datagrams *datagrams, const struct datagram_record *record);
void datagrams_add_activity(struct datagrams *datagrams, uint64_t flow, const struct activity *activity);

/* Takes in the records from the overflow table, which wait for this, and ends the conversations that have fallen
 * silent. */
void datagrams_expire(struct datagrams *datagrams, uint64_t now_ns);

#endif
