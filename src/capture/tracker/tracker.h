#ifndef TALKMAP_CAPTURE_TRACKER_TRACKER_H
#define TALKMAP_CAPTURE_TRACKER_TRACKER_H

#include "capture/packet/packet.h"
#include "proc/sockets/finder.h"
#include "talkmap/scope.h"

/* Turns packets into the flow's connections: it decides what a connection is, who its client is and when it is over.
 * It serves capture files and live pcap alike, and takes its time from the packets. For one thread. */
struct tracker;
struct flow;

struct tracker_options {
    struct flow *flow; /* the pointers outlive the tracker */
    struct counters *counters;
    struct scope scope;          /* the paths are not read: `finder` says which processes are in scope */
    struct owner_finder *finder; /* NULL for a file */
};

/* NULL if memory ran out. */
struct tracker *tracker_create(const struct tracker_options *options);
/* Closes what `tracker_finish` has not. Accepts NULL. */
void tracker_destroy(struct tracker *tracker);

/* Puts old sockets on the map, with one connection for two that are each other's peers. Call it before any packet. */
void tracker_adopt(struct tracker *tracker, const struct old_socket *sockets, size_t count, uint64_t now_ns);

/* Takes one packet. `netns` is the inode of the namespace in which it was seen; 0 in a file. */
void tracker_add_packet(struct tracker *tracker, uint32_t netns, const struct packet *packet);

/* All packets before `now_ns` have been given: times connections out, and advances the flow.
 * Cheap enough to call for each packet. */
void tracker_advance(struct tracker *tracker, uint64_t now_ns);

/* The watch is over: closes every connection. */
void tracker_finish(struct tracker *tracker, uint64_t now_ns);

#endif
