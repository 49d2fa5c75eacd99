#ifndef TALKMAP_PROC_SOCKETS_NEIGHBOURS_H
#define TALKMAP_PROC_SOCKETS_NEIGHBOURS_H

#include <stddef.h>

#include "proc/sockets/sockets.h"
#include "talkmap/counters.h"

/* The other network namespaces that processes are in, by their addresses. It finds the containers behind the bridges
 * of talkmap's own namespace. Times are on the monotonic clock. */
struct neighbours;

struct neighbour {
    uint32_t netns;
    struct sockets *sockets; /* borrowed until the next call; NULL if it could not be entered */
};

/* `counters` outlives it. NULL if memory ran out. */
struct neighbours *neighbours_create(uint32_t own_netns, struct counters *counters, uint64_t now_ns);
/* Accepts NULL. */
void neighbours_destroy(struct neighbours *neighbours);

/* Walks those that have the IP of `address`, or all if that is NULL. `*cursor` starts at 0. False after the last. */
bool neighbours_next(struct neighbours *neighbours, const struct address *address, size_t *cursor, uint64_t now_ns,
                     struct neighbour *neighbour);

/* Lets go of the namespaces that were last asked over a second ago: an open socket would keep a stopped container's
 * interfaces alive. */
void neighbours_release(struct neighbours *neighbours, uint64_t now_ns);

#endif
