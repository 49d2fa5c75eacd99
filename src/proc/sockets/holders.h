#ifndef TALKMAP_PROC_SOCKETS_HOLDERS_H
#define TALKMAP_PROC_SOCKETS_HOLDERS_H

#include <stdbool.h>
#include <stdint.h>

/* Finds the process that holds a socket, through /proc/PID/fd. It remembers every socket that a search passes and
 * tries likely processes first, so most questions cost one readlink. */
struct holders;

enum search_depth {
    SEARCH_CACHE,     /* the cache, and the next descriptors of recent holders */
    SEARCH_BUSIEST,   /* all descriptors of the last holders */
    SEARCH_RECENT,    /* other recent holders, and new processes */
    SEARCH_NAMESPACE, /* every process in the socket's namespace */
    SEARCH_ALL,
};

struct holder {
    uint32_t inode;
    uint32_t pid; /* 0: no process that /proc shows */
    uint32_t descriptor;
};

/* NULL if memory ran out. */
struct holders *holders_create(void);
/* Accepts NULL. */
void holders_destroy(struct holders *holders);

/* Looks only where `depth` adds to the depths before it. SEARCH_ALL always finds, if only that there is no holder. */
bool holders_find(struct holders *holders, uint32_t inode, uint32_t netns, enum search_depth depth,
                  struct holder *holder);

/* Of the processes that share a socket since a fork: the one that made it, and the one that it was last passed to. */
uint32_t holder_eldest(const struct holder *holder);
uint32_t holder_youngest(const struct holder *holder);

#endif
