#ifndef TALKMAP_RECORDER_GO_LISTENERS_H
#define TALKMAP_RECORDER_GO_LISTENERS_H

#include <stddef.h>

#include "base/error.h"
#include "proc/sockets/sockets.h"

/* Reaches the TCP listeners of one process, and nothing else. */

#define MAX_LISTENERS 64

struct listener {
    struct address address; /* where to connect: never a wildcard */
    bool is_wildcard;       /* it listens on all addresses */
    uint32_t inode;
    bool shared; /* another process holds it too, or has a socket of its own on the port */
};

struct listeners {
    uint32_t pid;
    uint32_t netns;
    int way_in; /* its descriptor, or OWN_NETNS; set while there are `sockets` */
    struct sockets *sockets;
    struct listener items[MAX_LISTENERS];
    size_t count;
};

/* Release them even if it fails. */
bool listeners_read(struct listeners *listeners, uint32_t pid, struct error *error);
void listeners_release(struct listeners *listeners);

/* The listener that a connection to `address` would reach. False, with the cause, if there is none. */
bool listeners_find(const struct listeners *listeners, const struct address *address, struct listener *found,
                    struct error *error);

/* A socket whose other end the process itself has accepted, or -1 with the cause. Nothing has been sent on it.
 * The deadline is on CLOCK_MONOTONIC, and `stop`, a descriptor or -1, brings it forward. */
int listeners_connect(const struct listeners *listeners, const struct listener *listener, uint64_t deadline_ns,
                      int stop, struct error *error);

#endif
