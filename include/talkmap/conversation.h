#ifndef TALKMAP_CONVERSATION_H
#define TALKMAP_CONVERSATION_H

#include "talkmap/address.h"
#include "talkmap/process.h"

/* One end of a connection. */
struct party {
    struct process *process; /* NULL: no local process is known to own it */
    struct address address;  /* the socket's own, where that is known: the server's port is the one it listens on */
    uint32_t netns;          /* inode of the namespace in which `address` holds; 0 in a file */
};

/* Who calls whom: all that selects an edge. */
struct conversation {
    enum transport transport;
    struct party client;
    struct party server;
    const char *path; /* of a Unix socket, `@name` if abstract; else NULL */
};

/* What a connection adds to its edge besides calls. Every figure is an increment. */
struct traffic {
    const char *protocol; /* a static string that the bytes belong to; NULL if unknown */
    bool tls;
    const char *tls_unread; /* with --tls, a static string: why its plaintext is not read; else NULL */
    uint64_t request_bytes;
    uint64_t response_bytes;
    uint64_t connections;
    int64_t open_connections;
    uint64_t failed_connects;
    uint64_t slow_connects;
    uint64_t connect_ns; /* how long one connection took to establish; 0 for none */
    uint64_t resets;
    int64_t waiting;       /* like `open_connections`, it lasts from window to window */
    uint64_t left_waiting; /* on a connection that is watched no longer, so for this window alone */
    uint64_t retransmits;
    uint64_t rtt_sum_ns;
    uint64_t rtt_count;
};

#endif
