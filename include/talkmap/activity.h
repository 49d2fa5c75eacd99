#ifndef TALKMAP_ACTIVITY_H
#define TALKMAP_ACTIVITY_H

#include <stdbool.h>
#include <stdint.h>

/* A thread has read from a socket, written to it or begun to connect it. */
struct activity {
    uint64_t time_ns;
    uint64_t thread;    /* names it on the machine; never 0 */
    uint64_t goroutine; /* the same; 0 outside Go */
    uint64_t connect;   /* names a connect, and comes again with that socket's first write; else 0 */
    uint32_t tid;       /* in talkmap's pid namespace, on a server's socket; 0 if unknown */
    bool wrote;
    bool failed; /* that connect has; then only `connect` is known */
    bool blocks; /* the thread waits in the socket's own calls */
    bool polled; /* the socket is in an epoll set */
};

#endif
