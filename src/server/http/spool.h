#ifndef TALKMAP_SERVER_HTTP_SPOOL_H
#define TALKMAP_SERVER_HTTP_SPOOL_H

#include <stdio.h>

#include "server/http/connections.h"

/* The body of an answer, written whole and then sent. It counts at its full length against the API's cap on memory, but
 * all except its last part waits compressed: a full graph's topology is 30 MB of JSON, and 2 MB like this. Start with
 * `{.connections, .client}`. */
struct spool {
    struct connections *connections;
    struct client *client;
    size_t length;
    size_t reserved;
    struct spool_part *first, *last;
    char *tail;  /* what follows the parts */
    bool failed; /* its stream ran out of room */
};

#define SPOOL_PART_SIZE (64 * KIB)

/* A stream that appends, for the caller to close; a lack of room shows in ferror. NULL if memory ran out. */
FILE *spool_open(struct spool *spool);
/* Takes the answer's next part, which is SPOOL_PART_SIZE long unless it is the last. Returns its length, or 0 if it
 * doesn't fit or memory ran out. */
size_t spool_take_part(struct spool *spool, char *part, size_t room);
/* Leaves it empty and usable. The client's share of the cap stays taken until the client is idle. */
void spool_release(struct spool *spool);

#endif
